#include "client/cli/cases.h"

#include <iostream>
#include <thread>

#include "common/error_info.h"
#include "common/text/quote.h"

namespace orrery::cli {

bool IsLackOfRoom(const absl::Status& status) {
  return absl::IsResourceExhausted(status) && InfoOf(status).limit() != v1::LIMIT_SUBSTEPS;
}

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
      std::cerr << Printable(
                       Describe(context_.options, file, problem.path(), "warning: " + problem.message())) +
                       '\n';
  };
  const auto attempt = [&] {
    const absl::StatusOr<v1::Session> session =
        CreateSession({context_.options, context_.scenes, context_.client, stop()}, file, warn);
    if (!session.ok()) return session.status();
    absl::Status status = use(*session);
    context_.client.DeleteSession(session->id()).IgnoreError();
    return status;
  };
  {
    const std::shared_lock beside_others(room_);
    if (absl::Status status = attempt(); !IsLackOfRoom(status)) return status;
  }
  const std::unique_lock alone(room_);
  return attempt();
}

}  // namespace orrery::cli
