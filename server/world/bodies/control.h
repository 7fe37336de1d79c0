// A client's commands and questions for the rigid bodies, and their part of the layout.
#pragma once

#include <functional>

#include "orrery/v1/layout.pb.h"
#include "server/world/bodies/catalog.h"
#include "server/world/solver_control.h"

namespace orrery {

class BodyControl final : public SolverControl {
 public:
  // The solver is a RigidSolver, with the catalog's bodies.
  BodyControl(std::unique_ptr<Solver> solver, std::shared_ptr<const BodyCatalog> catalog);

  void SetMemorySource(const MemorySource& source) override { memory_source_ = source; }
  absl::Status Prepare(const std::string& path, const v1::Command& command, size_t group) override;
  absl::Status CheckPrepared() override;
  bool Commit(Executor& executor) override;
  void Abort() override;
  absl::Status FinishStep() override { return AskForMemory(); }
  void Describe(size_t group, v1::GroupLayout& layout) const override;
  v1::RayHit CastRay(const v1::Ray& ray) const override;

  // Also records which bodies have been added and removed. A load replays that.
  void VisitState(Archive& archive, const StepTime& now) override;

 private:
  const BodyCatalog& catalog() const { return draft_ ? *draft_ : *catalog_; }
  BodyCatalog& Draft() {
    if (!draft_) draft_ = std::make_shared<BodyCatalog>(catalog_->Copy());
    return *draft_;
  }

  // The bytes needed beyond the plan, including prepared commands and excluding metered memory.
  int64_t ExtraBytes() const { return static_cast<int64_t>(std::max(catalog().bytes - planned_bytes_, 0.0)); }
  absl::Status AskForMemory() const;
  void DropRemovedJoints();

  void Prepare(const std::string& path, const v1::Command& command, SceneCheck& check);
  const rigid::Joint* FindJoint(const std::string& path, const std::string& name, SceneCheck& check) const;

  void Prepare(const std::string& path, const v1::PushBody& push, SceneCheck& check);
  void Prepare(const std::string& path, const v1::SetBody& set, SceneCheck& check);
  void Prepare(const std::string& path, const v1::DriveJoint& drive, SceneCheck& check);
  void Prepare(const std::string& path, const v1::SetJoints& set, SceneCheck& check);
  void Prepare(const std::string& path, const v1::Body& body, SceneCheck& check);
  void Prepare(const std::string& path, const v1::RemoveBody& remove, SceneCheck& check);

  // These are in body_registry.cc.
  static std::vector<rigid::BodyDef> Register(const std::string& path, const v1::Body& body,
                                              BodyCatalog& catalog, SceneCheck& check);
  void Unregister(uint32_t id, BodyCatalog& catalog) const;
  bool ReplayAddition(uint32_t first_id, std::string_view body, const std::vector<uint32_t>& remaining);

  rigid::RigidSolver& solver_;
  MemorySource memory_source_;
  std::shared_ptr<const BodyCatalog> catalog_;  // It is the model's until a body comes or goes.
  const double planned_bytes_;
  std::shared_ptr<BodyCatalog> draft_;  // A working copy, made once a batch adds or removes a body.
  std::vector<std::function<void()>>
      edits_;  // An empty one finishes those before it, so that removed joints are gone.
  std::vector<std::pair<uint32_t, rigid::Placement>> placements_;
  std::map<uint32_t, std::string> placement_paths_;
  std::vector<uint32_t> removals_;
  bool has_dropped_joints_ = false;
  size_t posing_work_ = 0;
};

}  // namespace orrery
