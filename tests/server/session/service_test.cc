// The session layer with no transport, so that ThreadSanitizer can see all of it.
#include "server/session/service.h"

#include <gmock/gmock.h>

#include <future>
#include <random>
#include <set>

#include "tests/support/process.h"
#include "tests/support/snapshots.h"
#include "tests/support/temp_dir.h"

namespace orrery::test {
namespace {

template <typename Response, typename Request>
absl::StatusOr<Response> Await(Service& service,
                               Service::Abandon (Service::*method)(const Caller&, const Request&,
                                                                   Service::Reply<Response>),
                               const Caller& caller, const Request& request, bool leaves = false) {
  const auto answer = std::make_shared<std::promise<absl::StatusOr<Response>>>();
  auto future = answer->get_future();
  const Service::Abandon abandon =
      (service.*method)(caller, request, [answer](auto response) { answer->set_value(std::move(response)); });
  if (leaves && abandon) abandon();
  absl::StatusOr<Response> response = future.get();
  service.WhenKept([](const absl::Status& status) { Must(status); });
  return response;
}

template <typename Request>
Request For(const std::string& id) {
  Request request;
  request.set_session_id(id);
  return request;
}

// Does one random thing after another, to the sessions of its tenant.
class Visitor {
 public:
  Visitor(Service& service, const std::string& token, unsigned seed)
      : service_(service), caller_(service.Authenticate("Bearer " + token).value()), random_(seed) {}

  void Act() {
    const auto list = service_.ListSessions(caller_, {});
    if (!list.ok()) return;
    if (list->sessions_size() < 3) return Create();
    const std::string id = list->sessions(static_cast<int>(random_() % list->sessions_size())).id();
    switch (random_() % 15) {
      case 13:
      case 14:
        return StepAll(*list);
      case 12:
        return Note(
            Await(service_, &Service::ResetSession, caller_, For<v1::ResetSessionRequest>(id)).status());
      case 0:
        return Note(
            Await(service_, &Service::DeleteSession, caller_, For<v1::DeleteSessionRequest>(id)).status());
      case 1:
        return Note(Await(service_, &Service::ForkSession, caller_, For<v1::ForkSessionRequest>(id), Flip())
                        .status());
      case 2:
        return SaveAndRestore(id);
      case 3:
        return Note(Await(service_, &Service::Play, caller_, For<v1::PlayRequest>(id)).status());
      case 4:
      case 5:
        return Note(Await(service_, &Service::Pause, caller_, For<v1::PauseRequest>(id)).status());
      case 6:
        return Read(&Service::Watch, For<v1::WatchRequest>(id));
      case 7:
        return Read(&Service::Run, For<v1::RunRequest>(id));
      case 8:
        return Share(id);
      default: {
        auto request = For<v1::StepRequest>(id);
        request.set_steps(static_cast<int64_t>(random_() % 3));
        return Read(&Service::Step, request);
      }
    }
  }

  std::set<absl::StatusCode> codes;
  std::map<int64_t, std::set<std::string>> hashes;  // by step

 private:
  bool Flip() { return random_() % 3 == 0; }
  void Note(const absl::Status& status) { codes.insert(status.code()); }

  void Create() {
    v1::CreateSessionRequest request;
    *request.mutable_scene() = SnapshotScene("liquids");
    Note(Await(service_, &Service::CreateSession, caller_, request, Flip()).status());
  }

  void StepAll(const v1::ListSessionsResponse& list) {
    v1::StepManyRequest request;
    for (const v1::Session& session : list.sessions()) request.add_session_ids(session.id());
    request.set_steps(static_cast<int64_t>(random_() % 3));
    request.set_summaries(true);
    request.add_own()->set_reset(Flip());
    if (Flip()) request.set_reset_from(list.sessions(1).id());
    const auto answer = Await(service_, &Service::StepMany, caller_, request, Flip());
    Note(answer.status());
    for (int i = 0; answer.ok() && i < answer->steps_size(); ++i) {
      if (answer->steps(i) >= 0) hashes[answer->steps(i)].insert(answer->summaries(i).hash());
    }
  }

  void Share(const std::string& id) {
    auto request = For<v1::ShareSessionRequest>(id);
    request.set_renew(true);
    const auto shared = service_.ShareSession(caller_, request);
    if (shared.ok()) service_.Authenticate("Bearer " + shared->watch_token()).IgnoreError();
    service_.MetricsText();
  }

  void SaveAndRestore(const std::string& id) {
    const auto saved =
        Await(service_, &Service::SaveSnapshot, caller_, For<v1::SaveSnapshotRequest>(id), Flip());
    auto upload = saved.ok() ? Service::StartUpload(caller_) : saved.status();
    if (!upload.ok()) return Note(upload.status());
    v1::RestoreSnapshotRequest part;
    part.set_data((*saved)->bytes);
    Note(service_.AddPart(**upload, part));
    const auto answer = std::make_shared<std::promise<absl::Status>>();
    auto future = answer->get_future();
    service_.RestoreSnapshot(*std::move(upload),
                             [answer](const auto& response) { answer->set_value(response.status()); });
    Note(future.get());
  }

  // Leaves after a few frames, or when none comes.
  template <typename Request>
  void Read(Service::Feed (Service::*method)(const Caller&, const Request&, std::function<void()>),
            const Request& request) {
    const auto news = std::make_shared<std::atomic<bool>>();
    const Service::Feed feed = (service_.*method)(caller_, request, [news] { *news = true; });
    Note(feed.status());
    for (int frames = 0, waits = static_cast<int>(random_() % 60); feed.ok() && frames < 3 && waits > 0;) {
      const Delivery delivery = (*feed)->Take();
      if (delivery.end) return Note(*delivery.end);
      if (delivery.frame) hashes[delivery.frame->step()].insert(delivery.frame->hash());
      if (delivery.frame) ++frames;
      for (; !delivery.frame && !news->exchange(false) && waits > 0; --waits)
        std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
  }

  Service& service_;
  const Caller caller_;
  std::mt19937 random_;
};

TEST(Service, AnyMixOfCallsAndRestartsGivesTheSameBitsAndLeaksNothing) {
  const TempDir folder;
  const ServiceOptions options{.threads = 3,
                               .tenant = {.sessions = 6},
                               .token_file = folder.Write("tokens", "first a\nsecond b\n"),
                               .data_dir = folder.Path("data"),
                               .checkpoint_seconds = 0.02,
                               .idle_seconds = 0.5};
  std::map<int64_t, std::set<std::string>> hashes;
  for (unsigned life = 0; life < 3; ++life) {
    Service service(options);
    Must(service.ReadTokens());
    Must(service.Start());
    std::vector<Visitor> visitors;
    for (unsigned i = 0; i < 6; ++i)
      visitors.emplace_back(service, i % 2 == 0 ? "first" : "second", 10 * life + i);
    {
      std::atomic<int> acts = 0;
      std::vector<std::jthread> threads;
      for (Visitor& visitor : visitors) {
        threads.emplace_back([&](const std::stop_token& stop) {
          for (; !stop.stop_requested(); ++acts) visitor.Act();
        });
      }
      ASSERT_TRUE(Eventually([&] { return acts > 600; }, std::chrono::seconds(300)));
      Must(service.Close());
    }
    for (const Visitor& visitor : visitors) {
      using enum absl::StatusCode;
      EXPECT_THAT(visitor.codes, testing::IsSubsetOf({kOk, kCancelled, kNotFound, kFailedPrecondition,
                                                      kResourceExhausted, kUnavailable}));
      for (const auto& [step, seen] : visitor.hashes) hashes[step].insert(seen.begin(), seen.end());
    }
    for (const char* line : {"\norrery_sessions 0\n", "\norrery_streams 0\n", "\norrery_memory_bytes 0\n",
                             "\norrery_busy_cores 0\n", "\norrery_failed_checkpoints_total 0\n",
                             "\norrery_unreadable_checkpoints_total 0\n"})
      EXPECT_TRUE(Eventually([&] { return service.MetricsText().find(line) != std::string::npos; })) << line;
  }
  EXPECT_GT(hashes.size(), 4);
  for (const auto& [step, seen] : hashes) EXPECT_EQ(seen.size(), 1) << step;
}

}  // namespace
}  // namespace orrery::test
