// Many callers at once: turns, cancellation, slow readers, and the same bits throughout.
#include <list>
#include <random>

#include "tests/end_to_end/service/fixture.h"

namespace orrery::test {
namespace {

const std::string kMedium = "liquids[0].spacing=0.004";

// One step of this takes minutes.
const std::vector<std::string> kHeavy = {"liquids[0].spacing=0.002", "dt=100"};

TEST(Sharing, TheBitsDependOnNeitherThreadsNorHowStepsAreSplit) {
  std::set<std::string> hashes;
  for (const int threads : {1, 2, 3, 8}) {
    const Served served({"--threads", std::to_string(threads)});
    const std::string id = served.Create({kMedium});
    for (int done = 0; done < 12; done += std::min(threads, 6))
      ASSERT_TRUE(served.Step(id, std::min(threads, 6)).ok());
    hashes.insert(served.Step(id, 0).value().hash());
    const auto keep_last = [&](const v1::Layout&, const v1::Frame& frame) {
      if (frame.step() == 12) hashes.insert(frame.hash());
      return absl::OkStatus();
    };
    ASSERT_TRUE(served.client.Run(RunOf(served.Create({kMedium}), 12, {"pressure"}), keep_last).ok());
  }
  EXPECT_EQ(hashes.size(), 1);
}

TEST(Sharing, StepsOnOneSessionTakeTurnsAmongOtherSessions) {
  const Served served({"--threads", "2"});
  const std::string expected = served.Step(served.Create(), 20).value().hash();
  std::vector<std::string> ids(6);
  std::list<BackgroundStep> calls;
  for (std::string& id : ids) {
    id = served.Create();
    for (int i = 0; i < 4; ++i) calls.emplace_back(served, id, 5);
  }
  for (BackgroundStep& call : calls) EXPECT_EQ(call.Join().value().step() % 5, 0);
  for (const std::string& id : ids) EXPECT_EQ(served.Step(id, 0).value().hash(), expected);
}

TEST(Sharing, ASmallSessionDoesNotWaitForALargeOnesStep) {
  const Served served({"--threads", "1"});
  const std::string large = served.Create(kHeavy);
  const BackgroundStep busy(served, large, 1);
  ASSERT_TRUE(served.Becomes(large, v1::SESSION_STATE_RUNNING));
  EXPECT_TRUE(served.Step(served.Create(), 10).ok());
  EXPECT_EQ(served.StepOf(large), 0);
}

TEST(Sharing, CancellingInMidStepStopsAllWork) {
  Served served;
  const std::string id = served.Create(kHeavy);
  {
    const BackgroundStep busy(served, id, 1);
    ASSERT_TRUE(served.Becomes(id, v1::SESSION_STATE_RUNNING));
  }
  EXPECT_TRUE(served.FallsIdle());
  EXPECT_EQ(served.StepOf(id), 0);
  EXPECT_TRUE(served.client.DeleteSession(id).ok());
}

TEST(Sharing, DeletingInMidStepEndsTheCallAndStopsAllWork) {
  Served served;
  const std::string id = served.Create(kHeavy);
  BackgroundStep busy(served, id, 1);
  ASSERT_TRUE(served.Becomes(id, v1::SESSION_STATE_RUNNING));
  EXPECT_TRUE(served.client.DeleteSession(id).ok());
  EXPECT_TRUE(absl::IsNotFound(busy.Join().status()));
  EXPECT_TRUE(served.FallsIdle());
}

TEST(Sharing, AStepThatWasCancelledIsFinishedWithTheSameBits) {
  const Served served;
  const std::string id = served.Create({kMedium});
  std::mt19937 random(5);
  for (int round = 0; round < 10; ++round) {
    const BackgroundStep busy(served, id, kEndless);
    std::this_thread::sleep_for(std::chrono::milliseconds(2 + random() % 30));
  }
  const v1::Frame frame = served.Step(id, 1).value();
  EXPECT_EQ(served.Step(served.Create({kMedium}), frame.step()).value().hash(), frame.hash());
}

TEST(Sharing, AStepDuringARunIsRefusedButNotAfterItsCancellation) {
  const Served served;
  const std::string id = served.Create();
  for (int round = 0; round < 50; ++round) {
    const absl::Status status =
        served.client.Run(RunOf(id, kEndless), [&](auto&&...) { return served.Step(id, 1).status(); });
    ASSERT_TRUE(absl::IsFailedPrecondition(status)) << status;
    // gRPC may hand the server the next call before the news of the cancellation.
    ASSERT_TRUE(Eventually([&] { return served.Step(id, 1).ok(); }));
  }
}

TEST(Sharing, AStalledRunStopsItsOwnSessionOnlyAndLosesNoFrame) {
  Served served;
  const std::string id = served.Create({"liquids[0].spacing=0.002", "gravity=[0, 0, 0]"});
  grpc::ClientContext context;
  const auto stream = served.stock->Run(&context, RunOf(id, 100));
  ASSERT_TRUE(served.Becomes(id, v1::SESSION_STATE_RUNNING));
  ASSERT_TRUE(served.FallsIdle());
  EXPECT_LT(served.StepOf(id), 30);  // A frame is 1.4 MB.
  EXPECT_TRUE(served.Step(served.Create(), 5).ok());

  int64_t next = 0;
  for (v1::RunResponse part; stream->Read(&part); next += part.frame().more() ? 0 : 1)
    ASSERT_EQ(part.frame().step(), next);
  EXPECT_TRUE(stream->Finish().ok());
  EXPECT_EQ(next, 101);
}

TEST(Sharing, FramesThatNobodyReadsCountAgainstTheMemoryLimit) {
  const Served served({"--max-memory", "256MiB"});
  const std::string id = served.Create({"liquids[0].spacing=0.001", "gravity=[0, 0, 0]"});
  const int64_t alone = served.client.GetServerInfo().value().memory_bytes();
  std::list<grpc::ClientContext> contexts;
  std::vector<std::unique_ptr<grpc::ClientReader<v1::RunResponse>>> streams;
  v1::RunResponse part;
  do {
    ASSERT_LT(streams.size(), 20);  // A frame is 11 MB.
    streams.push_back(served.stock->Run(&contexts.emplace_back(), RunOf(id, 0)));
  } while (streams.back()->Read(&part));
  EXPECT_GT(streams.size(), 2);
  EXPECT_EQ(streams.back()->Finish().error_code(), grpc::RESOURCE_EXHAUSTED);

  for (grpc::ClientContext& context : contexts) context.TryCancel();
  EXPECT_TRUE(Eventually([&] { return served.client.GetServerInfo().value().memory_bytes() == alone; }));
}

TEST(Sharing, AStalledWatcherHoldsNobodyUpAndThenGetsTheNewestFrame) {
  const Served served;
  const std::string id = served.Create({"liquids[0].spacing=0.002", "gravity=[0, 0, 0]"});
  grpc::ClientContext context;
  const auto stream = served.stock->Watch(&context, RequestFor<v1::WatchRequest>(id));
  v1::WatchResponse part;
  ASSERT_TRUE(stream->Read(&part));
  EXPECT_TRUE(part.has_layout());
  ASSERT_TRUE(served.Step(id, 100).ok());

  int frames = 0;
  while (part.frame().step() < 100 || part.frame().more()) {
    ASSERT_TRUE(stream->Read(&part));
    frames += part.frame().more() ? 0 : 1;
  }
  EXPECT_LT(frames, 30);
  ASSERT_TRUE(served.client.DeleteSession(id).ok());
  EXPECT_FALSE(stream->Read(&part));
  EXPECT_TRUE(stream->Finish().ok());
}

TEST(Sharing, AStormOfCallsLeavesNothingBehind) {
  Served served({"--threads", "8"});
  const auto storm = [&](unsigned seed) {
    std::mt19937 random(seed);
    for (int round = 0; round < 150; ++round) {
      const auto list = served.client.ListSessions().value();
      const std::string id = list.sessions().empty()
                                 ? served.Create()
                                 : list.sessions(static_cast<int>(random() % list.sessions_size())).id();
      grpc::ClientContext context;
      context.set_deadline(std::chrono::system_clock::now() + std::chrono::microseconds(random() % 8000));
      const auto drain = [](const auto& stream, auto response) {
        while (stream->Read(&response)) {
        }
        stream->Finish();
      };
      const auto action = random() % 6;
      if (action == 0) served.client.DeleteSession(id).IgnoreError();
      if (action == 1) served.Step(id, 1).IgnoreError();
      if (action == 2 || action == 3)
        drain(served.stock->Run(&context, RunOf(id, kEndless)), v1::RunResponse());
      if (action == 4)
        drain(served.stock->Watch(&context, RequestFor<v1::WatchRequest>(id)), v1::WatchResponse());
      if (action == 5) {
        v1::CreateSessionRequest request;
        *request.mutable_scene() = SmallDamBreak();
        v1::CreateSessionResponse response;
        served.stock->CreateSession(&context, request, &response);
      }
    }
  };
  {
    std::vector<std::jthread> callers(6);
    for (size_t i = 0; i < callers.size(); ++i) callers[i] = std::jthread(storm, i);
  }
  ASSERT_TRUE(served.FallsIdle());
  const auto list = served.client.ListSessions().value();
  for (const v1::Session& session : list.sessions())
    EXPECT_TRUE(served.client.DeleteSession(session.id()).ok());
  EXPECT_EQ(served.client.GetServerInfo().value().memory_bytes(), 0);
  EXPECT_EQ(served.server.Stop().exit_code, 0);
}

}  // namespace
}  // namespace orrery::test
