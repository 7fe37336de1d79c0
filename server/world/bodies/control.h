// A client's commands and questions for the rigid bodies, and their part of the layout.
#pragma once

#include <functional>

#include "orrery/v1/layout.pb.h"
#include "server/world/bodies/catalog.h"

namespace orrery {

class BodyControl {
 public:
  BodyControl(rigid::RigidSolver& solver, BodyCatalog catalog)
      : solver_(solver), catalog_(std::move(catalog)), planned_bytes_(catalog_.bytes) {}

  static bool Takes(const v1::Command& command) { return command.kind_case() >= v1::Command::kPushBody; }

  // Checks a command as if those before it had been applied, and keeps it for Commit. Abort drops them all.
  void Prepare(const std::string& path, const v1::Command& command, SceneCheck& check);
  void Abort();

  // Says whether the layout has changed.
  bool Commit(Executor& executor);

  // The memory that it needs beyond its plan, with what has been prepared, and without what is metered.
  double ExtraBytes() const;

  // Which bodies have come and gone. A load repeats that, and calls `claim` as ExtraBytes grows. The solver's
  // load must follow.
  void VisitState(Archive& archive, absl::FunctionRef<void()> claim, Executor& executor);

  void Describe(v1::ShapesDrawing& drawing) const;

  static void CheckRays(const google::protobuf::RepeatedPtrField<v1::Ray>& rays, SceneCheck& check);
  v1::RayHit CastRay(const v1::Ray& ray) const;

 private:
  const BodyCatalog& catalog() const { return draft_ ? *draft_ : catalog_; }
  BodyCatalog& Draft() { return draft_ ? *draft_ : draft_.emplace(catalog_.Copy()); }
  const rigid::Joint* FindJoint(const std::string& path, const std::string& name, SceneCheck& check) const;

  void Prepare(const std::string& path, const v1::PushBody& push, SceneCheck& check);
  void Prepare(const std::string& path, const v1::SetBody& set, SceneCheck& check);
  void Prepare(const std::string& path, const v1::DriveJoint& drive, SceneCheck& check);
  void Prepare(const std::string& path, const v1::SetJoints& set, SceneCheck& check);
  void Prepare(const std::string& path, const v1::Body& body, SceneCheck& check);
  void Prepare(const std::string& path, const v1::RemoveBody& remove, SceneCheck& check);

  // These are in roster.cc.
  static std::vector<rigid::BodyDef> Enter(const std::string& path, const v1::Body& body,
                                           BodyCatalog& catalog, SceneCheck& check);
  void Strike(uint32_t id, BodyCatalog& catalog) const;
  void Repeat(uint32_t first_id, std::string_view body, const std::vector<uint32_t>& remaining);

  rigid::RigidSolver& solver_;
  BodyCatalog catalog_;
  const double planned_bytes_;
  std::optional<BodyCatalog> draft_;  // once a batch adds or removes a body
  std::vector<std::function<void()>> edits_;
  size_t posing_work_ = 0;
};

}  // namespace orrery
