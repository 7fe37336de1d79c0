// Builds sessions from scenes and from snapshots, within their tenants' limits.
#pragma once

#include "server/session/session.h"

namespace orrery {

class SessionFactory {
 public:
  struct Product {
    std::vector<std::shared_ptr<Session>> sessions;  // They are copies of each other.
    google::protobuf::RepeatedPtrField<v1::Problem> warnings;
  };

  explicit SessionFactory(const ServerContext& context) : context_(context) {}

  // With a new id.
  v1::SessionRecord NewRecord(const Tenant& tenant, double keep_seconds);

  absl::StatusOr<Product> FromScene(const v1::Scene& scene, Tenant& tenant, v1::SessionRecord record,
                                    Executor& executor);
  absl::StatusOr<Product> FromSnapshot(OpenedSnapshot& snapshot, Tenant& tenant, v1::SessionRecord record,
                                       Executor& executor, Occasion occasion = Occasion::kCall);

 private:
  absl::StatusOr<Product> Build(const ScenePlan& plan, std::string scene, OpenedSnapshot* snapshot,
                                Tenant& tenant, v1::SessionRecord record, Executor& executor);

  const ServerContext& context_;
  std::atomic<int64_t> last_serial_ = 0;
};

}  // namespace orrery
