// Builds sessions from scenes and from snapshots, within their tenants' limits.
#pragma once

#include "server/session/session.h"

namespace orrery {

class Workshop {
 public:
  struct Product {
    std::vector<std::shared_ptr<Session>> sessions;  // copies of each other
    google::protobuf::RepeatedPtrField<v1::Problem> warnings;
  };

  // A snapshot, read as far as its state.
  struct Opened {
    snapshot::Reader reader;
    snapshot::Reader::Opening opening;
  };

  explicit Workshop(const Commons& commons) : commons_(commons) {}

  ScenePlan Plan(const v1::Scene& scene, const Tenant& tenant) const;
  ScenePlan Plan(const std::string& serialised, const Tenant& tenant) const;

  // With a new id.
  v1::SessionRecord NewRecord(const Tenant& tenant, double keep_seconds);

  absl::StatusOr<Product> FromScene(const v1::Scene& scene, Tenant& tenant, v1::SessionRecord record,
                                    Executor& executor);

  // One that a caller has sent is held to the limits on sizes. The bytes and the executor must outlive the
  // result.
  enum class Source { kCaller, kServer };
  absl::StatusOr<Opened> Open(std::string_view bytes, Source source, Executor& executor) const;
  absl::StatusOr<Product> FromSnapshot(Opened& opened, Tenant& tenant, v1::SessionRecord record,
                                       Executor& executor);

  // Gives them a new world of their scene's plan, at step 0 or from a snapshot of the server's own. The old
  // one goes first, so that no more memory is needed.
  absl::Status Rebuild(Session::Holdings& holdings, const ScenePlan& plan, const std::string* state,
                       Tenant& tenant, Executor& executor) const;

 private:
  absl::StatusOr<Product> Build(const ScenePlan& plan, std::string scene, Opened* opened, Tenant& tenant,
                                v1::SessionRecord record, Executor& executor);

  const Commons commons_;
  std::atomic<int64_t> last_serial_ = 0;
};

// RESOURCE_EXHAUSTED if it is over the limit.
absl::Status CheckSnapshotSize(int64_t bytes, const ServiceOptions& options);

}  // namespace orrery
