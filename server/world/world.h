// A scene's solvers, stepped together and read as frames.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/selection.h"
#include "orrery/v1/frame.pb.h"
#include "orrery/v1/layout.pb.h"
#include "server/physics/solver/solver.h"
#include "server/world/held_commands.h"
#include "server/world/load/scene_plan.h"

namespace orrery {

class Exchange;
class SolverControl;

namespace rigid {
class RobotSolver;
}

// The error that ends a simulation in the step with this number, which began at `start_time`.
absl::Status FailureInStep(int64_t step, double start_time, const absl::Status& cause);

// One thread at a time may call it. A method that takes an Executor may pause or be abandoned, as a Solver's
// may.
class World {
 public:
  // The plan's status must be OK. The world asks `memory` for what it needs beyond the plan, including its
  // first contacts, and throws NoRoom if that is refused. Without a source, nothing is refused. `layout` is
  // that of another world of the plan at step 0, if there has been one. It may also throw BadFillField.
  World(const ScenePlan& plan, Executor& executor, MemorySource memory = nullptr,
        std::shared_ptr<const v1::Layout> layout = nullptr);
  ~World();

  void SetMemorySource(MemorySource source) { memory_source_ = std::move(source); }

  // A failure is ABORTED, or RESOURCE_EXHAUSTED at a limit, and gives step, time, group and likely cause. The
  // world is then of no more use.
  absl::Status Step(Executor& executor);

  // Does the part of the next Step of each that they can do side by side, with the same result. That Step
  // must be the next call of each. It takes a short time. If it runs out of memory, they can still go on.
  static void StartStepsTogether(std::span<World* const> worlds, Executor& executor);

  // Whether it gains from that.
  bool steps_side_by_side() const;

  // Applies all the commands, or refuses and applies none. The layout may change, but never its groups and
  // arrays. It throws NoRoom if the contacts that they make do not fit, and the world is then of no more use.
  absl::Status Apply(const google::protobuf::RepeatedPtrField<v1::Command>& commands, Executor& executor);

  using Rays = google::protobuf::RepeatedPtrField<v1::Ray>;
  absl::Status CheckRays(const Rays& rays) const;
  // The rays must have passed CheckRays.
  std::vector<v1::RayHit> CastRays(const Rays& rays, Executor& executor) const;

  // Returns a frame with the selected arrays. It leaves out `compute_seconds`, which the session counts.
  v1::Frame Read(const Selection& selection, Executor& executor);

  // Reads all of an array whose rows do not vary. `out` has exactly its size.
  void ReadWhole(const Selection::Pick& pick, std::span<std::byte> out, Executor& executor) const;

  // Returns the current frame without arrays: its step, time, hash and diagnostics.
  const v1::Frame& Summary(Executor& executor);

  // Saves or loads the world's state, as Solver::VisitState does. It may throw ImpossibleState or NoRoom.
  void VisitState(Archive& archive);

  // The size of the state in memory. A snapshot's arrays take a little more.
  int64_t StateBytes() const;

  int64_t step() const { return step_; }
  double time() const { return static_cast<double>(step_) * dt_; }
  const std::shared_ptr<const v1::Layout>& layout() const { return layout_; }

  // Call this when the world replaces one whose layout had `version`. Unless both layouts are the first, this
  // one gets a version later than both.
  void FollowLayout(int64_t version);

 private:
  // Where a group of the layout lives.
  struct GroupOwner {
    SolverControl* control;
    size_t group;
  };

  void OrderGroups(const std::vector<std::string>& names);
  const GroupOwner* FindGroup(const std::string& name) const;
  absl::Status Prepare(const std::string& path, const v1::Command& command);
  void AbortCommands();
  void CommitCommands(Executor& executor);
  void RenewHeldCommands(Executor& executor);
  absl::Status AdvanceSolvers(Executor& executor);
  absl::Status AskForMemory(int64_t metered) const;
  void SetLayout(std::shared_ptr<const v1::Layout> layout);
  void RenewLayout(int64_t version);
  void HashState(StateHasher& hasher) const;
  std::string Hash(Executor& executor) const;

  double dt_;
  int64_t step_ = 0;
  std::vector<std::unique_ptr<SolverControl>> controls_;
  size_t first_matter_ = 0;  // The solvers of matter, but for point masses, come last, from this one on.
  std::unique_ptr<SolverControl> probes_;  // They only read the others, and are null if there are none.
  std::vector<GroupOwner> group_owners_;
  std::vector<Solver*> uncoupled_;        // These advance by themselves.
  std::unique_ptr<Exchange> exchange_;    // It advances the others, if there are any.
  rigid::RobotSolver* robots_ = nullptr;  // It is set only if that is the one solver.
  HeldCommands held_;
  MemorySource memory_source_;
  std::vector<int64_t> grown_bytes_;  // What each control has asked for.
  int64_t layout_bytes_ = 0;          // What a layout takes that is not the model's.
  int64_t planned_metered_bytes_;
  std::shared_ptr<MemoryMeter> meter_;
  v1::Layout base_layout_;  // The layout without its groups.
  std::shared_ptr<const v1::Layout> layout_;
  std::optional<v1::Frame> summary_;  // The cached result of Summary for this step.
};

}  // namespace orrery
