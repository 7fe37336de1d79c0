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

  // The memory that it needs beyond its plan, with what has been prepared.
  double ExtraBytes() const;

  void Describe(v1::ShapesDrawing& drawing) const;

  static void CheckRays(const google::protobuf::RepeatedPtrField<v1::Ray>& rays, SceneCheck& check);
  v1::RayHit CastRay(const v1::Ray& ray) const;

 private:
  const BodyCatalog& catalog() const { return draft_ ? *draft_ : catalog_; }
  BodyCatalog& Draft() { return draft_ ? *draft_ : draft_.emplace(catalog_); }
  const rigid::Joint* FindJoint(const std::string& path, const std::string& name, SceneCheck& check) const;

  void Prepare(const std::string& path, const v1::PushBody& push, SceneCheck& check);
  void Prepare(const std::string& path, const v1::SetBody& set, SceneCheck& check);
  void Prepare(const std::string& path, const v1::DriveJoint& drive, SceneCheck& check);
  void Prepare(const std::string& path, const v1::SetJoints& set, SceneCheck& check);
  void Prepare(const std::string& path, const v1::Body& body, SceneCheck& check);
  void Prepare(const std::string& path, const v1::RemoveBody& remove, SceneCheck& check);

  rigid::RigidSolver& solver_;
  BodyCatalog catalog_;
  const double planned_bytes_;
  std::optional<BodyCatalog> draft_;  // once a batch adds or removes a body
  std::vector<std::function<void()>> edits_;
  size_t posing_work_ = 0;
};

}  // namespace orrery
