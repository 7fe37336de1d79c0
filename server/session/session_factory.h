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

  // A copy of the session that the state was saved from.
  absl::StatusOr<Product> FromState(const SavedState& state, Tenant& tenant, v1::SessionRecord record,
                                    Executor& executor);

 private:
  // `bytes` is the scene, serialised.
  absl::StatusOr<std::shared_ptr<const Model>> ModelOf(const v1::Scene& scene, std::string bytes,
                                                       Tenant& tenant, Executor& executor,
                                                       Occasion occasion) const;
  absl::StatusOr<Product> Build(std::shared_ptr<const Model> model, OpenedSnapshot* snapshot, Tenant& tenant,
                                v1::SessionRecord record, Executor& executor);

  const ServerContext& context_;
  std::atomic<int64_t> last_serial_ = 0;
};

}  // namespace orrery
