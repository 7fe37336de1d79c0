#include "client/cli/cases.h"

#include <iostream>
#include <thread>

#include "common/text/quote.h"

namespace orrery::cli {

absl::Status Cases::ForEach(int64_t count, absl::FunctionRef<absl::Status(int64_t)> body) {
  const auto info = context_.client.GetServerInfo(stop());
  if (!info.ok()) return info.status();
  std::atomic<int64_t> next = 0;
  absl::Status first;
  const auto work = [&] {
    for (int64_t index = next++; index < count && !stop_.stop_requested(); index = next++) {
      const absl::Status status = body(index);
      if (!status.ok() && stop_.request_stop()) first = status;
    }
  };
  // One more than there are cores, so that none waits for a round trip.
  std::vector<std::thread> threads(std::min(count, context_.options.jobs.value_or(info->threads() + 1)));
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();
  return first.ok() && stop_.stop_requested() ? absl::CancelledError() : first;
}

absl::Status Cases::WithSession(const SceneFile& file,
                                absl::FunctionRef<absl::Status(const v1::Session&)> use) {
  // Most cases have the same ones.
  const auto warn = [&](const v1::Problem& problem) {
    const std::lock_guard lock(mutex_);
    if (warned_.insert(problem.path()).second)
      std::cerr << Printable(file.Describe(problem.path(), "warning: " + problem.message())) + '\n';
  };
  std::unique_lock lock(mutex_);
  while (true) {
    ++sessions_;
    const int64_t deleted = deleted_;
    lock.unlock();
    const absl::StatusOr<v1::Session> session =
        CreateSession({context_.options, context_.scenes, context_.client, stop()}, file, warn);
    absl::Status status = session.ok() ? use(*session) : session.status();
    if (session.ok()) context_.client.DeleteSession(session->id()).IgnoreError();
    lock.lock();
    --sessions_;
    deleted_ += session.ok() ? 1 : 0;
    changed_.notify_all();
    if (!absl::IsResourceExhausted(session.status())) return status;
    changed_.wait(lock, stop(), [&] { return deleted_ != deleted || sessions_ == 0; });
    if (deleted_ == deleted) return status;
  }
}

}  // namespace orrery::cli
