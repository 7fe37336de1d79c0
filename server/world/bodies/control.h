// A client's commands and questions for the rigid bodies, and their part of the layout.
#pragma once

#include <functional>

#include "orrery/v1/layout.pb.h"
#include "server/physics/rigid/robot/robot_solver.h"
#include "server/world/bodies/catalog.h"
#include "server/world/solver_control.h"

namespace orrery {

class BodyControl final : public SolverControl {
 public:
  // The solver is a RigidSolver or a RobotSolver, with the catalog's bodies.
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
  // The bodies and joints that the commands of one call may walk over.
  static constexpr size_t kMostPosingWork = 20'000'000;

  // As a RobotSolver's methods of these names.
  const rigid::RigidSolver& Structure() const { return robots_ != nullptr ? robots_->Structure() : *bodies_; }
  rigid::RigidSolver& View() const { return robots_ != nullptr ? robots_->View() : *bodies_; }
  rigid::RigidSolver& Edit() { return robots_ != nullptr ? robots_->Edit() : *bodies_; }
  void FinishEdits(Executor& executor);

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
  void Prepare(const std::string& path, const v1::AddKeyframes& add, SceneCheck& check);
  void Prepare(const std::string& path, const v1::DriveJoint& drive, SceneCheck& check);
  void Apply(uint32_t joint_id, const v1::DriveJoint& drive);
  void Prepare(const std::string& path, const v1::SetJoints& set, SceneCheck& check);
  void Prepare(const std::string& path, const v1::Body& body, SceneCheck& check);
  void Prepare(const std::string& path, const v1::RemoveBody& remove, SceneCheck& check);

  // These are in robot_commands.cc. PrepareQuickly takes a drive_robot that has no fault, with none of the
  // cost of wording one, and returns whether it has.
  bool PrepareQuickly(const v1::Command& command);
  void Prepare(const std::string& path, const v1::DriveRobot& drive, SceneCheck& check);
  void Prepare(const std::string& path, const v1::SetRobot& set, SceneCheck& check);
  void Prepare(const std::string& path, const v1::SetProperties& set, SceneCheck& check);
  const rigid::Articulation* FindRobot(const std::string& name) const;
  const rigid::Articulation* FindRobot(const std::string& path, const std::string& name,
                                       SceneCheck& check) const;
  bool HasAllLinks(const rigid::Articulation& robot) const;
  void Apply(const v1::DriveRobot& drive);
  void Apply(const v1::SetRobot& set);

  // These are in body_registry.cc.
  static std::vector<rigid::BodyDef> Register(const std::string& path, const v1::Body& body,
                                              BodyCatalog& catalog, SceneCheck& check);
  void Unregister(uint32_t id, BodyCatalog& catalog) const;
  bool ReplayAddition(uint32_t first_id, std::string_view body, const std::vector<uint32_t>& remaining);

  rigid::RobotSolver* const robots_;  // One of these two is null.
  rigid::RigidSolver* const bodies_;
  MemorySource memory_source_;
  std::shared_ptr<const BodyCatalog> catalog_;  // It is the model's until a body comes or goes.
  const double planned_bytes_;
  std::shared_ptr<BodyCatalog> draft_;  // A working copy, made once a batch adds or removes a body.
  std::vector<std::function<void()>>
      edits_;  // An empty one finishes those before it, so that removed joints are gone.
  std::vector<std::pair<uint32_t, rigid::Placement>> placements_;
  std::map<uint32_t, std::string> placement_paths_;
  std::map<uint32_t, std::shared_ptr<const Track>> tracks_;  // As the prepared commands leave them.
  std::vector<uint32_t> removals_;
  bool has_dropped_joints_ = false, has_new_properties_ = false;
  size_t posing_work_ = 0;
};

}  // namespace orrery
