// The rigid bodies of a scene that has articulations or sensors.
//
// Its state is in one of two forms. The lanes have it while they can step the scene: a few small trees with
// plain contacts, and no other matter. Otherwise a RigidSolver has it, which is called the general solver
// here. It also takes any step that the lanes give up, and a robot that has come to rest, so that it can
// sleep. Which form a scene is in depends only on its own past, and never on what has been read, or on the
// other sessions of a batch.
#pragma once

#include "server/physics/rigid/robot/observer.h"

namespace orrery::rigid {

class RobotSolver final : public BoundarySolver {
 public:
  // `bodies` is the general solver at the start. It is needed only if the model has no lanes.
  RobotSolver(std::shared_ptr<const RobotModel> model, std::unique_ptr<RigidSolver> bodies);

  // So many fill the lanes well, and their states still fit the cache.
  static constexpr size_t kMostTogether = 64;

  // Takes the next step of those that the lanes have, side by side. The next call of each must be Advance,
  // which then only finishes that step. `precision` is as for StepInLanes.
  static void AdvanceTogether(std::span<RobotSolver* const> solvers, double precision = 1);

  bool is_in_lanes() const { return status_.is_in_lanes != 0; }

  // `duration` must be the scene's dt.
  absl::Status Advance(double duration, Executor& executor) override;
  double LargestStableSubstep() const override { return Structure().LargestStableSubstep(); }
  const std::vector<GroupInfo>& Groups() const override { return *groups_; }

  // These are in robot_readout.cc.
  size_t Rows(size_t group, size_t array) const override;
  void ReadArray(size_t group, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const override;
  std::vector<double> Diagnostics(size_t group, Executor& executor) const override;

  // These are in robot_state.cc.
  void HashState(StateHasher& hasher) const override;
  void VisitState(Archive& archive, const StepTime& now) override;

  // Other matter meets only the general solver.
  std::vector<Collider> Colliders() override;
  std::vector<Collider> DynamicBodies() const override { return View().DynamicBodies(); }
  Constraints ListConstraints(double h, bool with_impacts) const override {
    return general_->ListConstraints(h, with_impacts);
  }
  bool has_paths() const override { return Structure().has_paths(); }
  std::shared_ptr<const Track> TrackOf(uint32_t id) const override { return Structure().TrackOf(id); }
  void StartStep() override;
  absl::StatusOr<double> Steer(double time, Executor& executor) override {
    return general_->Steer(time, executor);
  }
  absl::Status Proceed(double duration, std::span<const BodyLoad> loads, Executor& executor) override {
    return general_->Proceed(duration, loads, executor);
  }
  void FinishStep() override;

  const Robots& robots() const { return *model_->robots; }
  void NameBodies(BodyNamer name_of);

  // A general solver with the present bodies and joints, but perhaps not with their state or properties.
  const RigidSolver& Structure() const { return is_in_lanes() ? *model_->prototype : *general_; }

  // A general solver with the present state, which must not be changed. The first call after a change may
  // make it, so only later ones may come from several threads.
  RigidSolver& View() const;

  // These change the scene between steps, and FinishEdits must follow. The first gives the state to the
  // general solver, for any change of that.
  RigidSolver& Edit();

  // An empty list leaves its numbers as they are.
  void Drive(const Articulation& robot, std::span<const double> controls, std::span<const double> efforts);
  void SetState(const Articulation& robot, std::span<const double> positions,
                std::span<const double> velocities);

  // What drives a hinge or a slider, while the lanes have the state.
  AxisInput<double>& LaneInput(uint32_t joint_id);

  // Likewise, adds a force and a torque for the next step. The force acts at a point, or at the centre of
  // mass.
  void PushInLanes(uint32_t body_id, const Impulse& load, const std::optional<Vec3>& at);

  Properties GetProperties() const {
    return is_in_lanes() ? (*parameters_)->properties : general_->GetProperties();
  }
  void SetProperties(Properties properties);

  void FinishEdits(Executor& executor);

 private:
  enum class Lead : uint8_t { kUntried, kDone, kGivenUp };

  // It is hashed and saved as bytes.
  struct Status {
    int64_t steps = 0;
    int64_t general_until = 0;  // The step from which the lanes may have the scene again.
    int64_t still_steps = 0;    // Those that the lanes have taken with no motion and no command.
    uint32_t is_in_lanes = 0;
    uint32_t is_as_made = 1;  // 1 until anything changes it.
  };

  RobotSolver(const RobotSolver& other);

  double time() const { return static_cast<double>(status_.steps) * model_->def->dt; }
  bool is_at_rest() const;
  Observer Observe() const;
  void NoteChange();
  void TryLanes();
  void FinishLaneStep();
  void StartGeneralStep();
  void FinishGeneralStep();
  void PutState(const Articulation& robot, const Coordinates& state);

  // These are in robot_readout.cc.
  bool ReadFromLanes(size_t array, size_t stride, std::span<std::byte> out) const;
  Coordinates ReadState() const;
  bool HasAllLinks() const;
  std::vector<double> ReadRobotArray(size_t array, Executor& executor) const;
  std::vector<double> ReadEfforts() const;
  std::vector<double> ReadContactWrenches() const;
  std::vector<double> ReadEquation(size_t array) const;
  void ReadJacobians(size_t stride, std::span<std::byte> out) const;

  // This is in derivatives.cc.
  std::vector<double> FindDerivative(bool is_by_controls, Executor& executor) const;

  // This is in robot_state.cc.
  void VisitLanes(Archive& archive);

  const std::shared_ptr<const RobotModel> model_;
  Status status_;
  Lead lead_ = Lead::kUntried;
  bool has_edits_ = false;   // Whether the general solver has any to finish.
  bool is_coupled_ = false;  // Whether the scene has other matter.

  // In the lanes, `general_` is null or a view.
  mutable std::unique_ptr<RigidSolver> general_;
  LaneState lanes_;
  mutable LinkFrames frames_;  // It is empty, or those of that state.

  // The lanes' own for the present properties, or null if they cannot follow those. It is empty if that is
  // not known.
  std::optional<std::shared_ptr<const Parameters>> parameters_;
  std::vector<double> controls_, efforts_;  // Of all articulations.

  // For each of the `imu_bodies`, while the general solver has the state: its acceleration; and from the
  // start of a step, the push on it and its velocities.
  std::vector<Twist> accelerations_;
  std::vector<std::pair<Impulse, Twist>> step_starts_;
  std::shared_ptr<const std::vector<GroupInfo>> groups_;
  BodyNamer name_of_;
};

}  // namespace orrery::rigid
