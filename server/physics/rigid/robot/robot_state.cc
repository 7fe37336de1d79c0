// A RobotSolver in a snapshot. Its canonical state is the general solver's, and the lanes' state is a cache.
#include "absl/strings/str_cat.h"
#include "server/physics/rigid/robot/handover.h"
#include "server/physics/rigid/robot/robot_solver.h"

namespace orrery::rigid {
namespace {

// The records must be made of doubles.
template <typename Record>
bool AreWithin(const std::vector<Record>& records, double most) {
  const std::span numbers(reinterpret_cast<const double*>(records.data()),
                          records.size() * sizeof(Record) / sizeof(double));
  return std::ranges::all_of(numbers, [&](double number) { return std::abs(number) <= most; });
}

}  // namespace

void RobotSolver::HashState(StateHasher& hasher) const {
  hasher.AddValue(status_);
  hasher.Add(controls_);
  hasher.Add(efforts_);
  if (!is_in_lanes()) return general_->HashState(hasher);
  hasher.Add(lanes_.coordinates.positions);
  hasher.Add(lanes_.coordinates.velocities);
  hasher.Add(lanes_.inputs);
  hasher.Add(lanes_.forces);
  hasher.Add(lanes_.touches);
  hasher.Add(lanes_.pushes);
  hasher.AddValue(lanes_.progress);
  if (*parameters_ == model_->first_parameters) return;
  const Parameters& own = **parameters_;
  hasher.AddValue(own.properties.gravity);
  hasher.Add(own.masses);
  hasher.Add(own.gains);
  hasher.Add(own.frictions);
}

void RobotSolver::VisitLanes(Archive& archive) {
  const size_t bodies = model_->def->bodies.size();
  archive.Array("positions", kCache, std::span(lanes_.coordinates.positions));
  archive.Array("velocities", kCache, std::span(lanes_.coordinates.velocities));
  archive.Array("accelerations", kCache, std::span(lanes_.accelerations));
  archive.Array("inputs", kCache, std::span(lanes_.inputs));
  archive.Array("forces", kCache, std::span(lanes_.forces));
  archive.List("touches", kCache, lanes_.touches, kMostNearPoints);
  archive.List("mean_touches", kCache, lanes_.mean_touches, kMostNearPoints);
  archive.List("pushes", kCache, lanes_.pushes, bodies);
  archive.List("last_pushes", kCache, lanes_.last_pushes, bodies);
  archive.Value("progress", kCache, lanes_.progress);

  archive.Require(AreWithin(lanes_.coordinates.positions, 1e10), "~positions");
  for (const Skeleton::Link& link : robots().skeleton.links) {
    const uint32_t at = link.first_position + PositionsOf(link.type) - 4;
    archive.Require(link.type < JointType::kBall || IsSane(QuatAt(lanes_.coordinates.positions, at)),
                    "~positions");
  }
  archive.Require(AreWithin(lanes_.coordinates.velocities, 1e10), "~velocities");
  archive.Require(AreWithin(lanes_.accelerations, 1e20), "~accelerations");
  archive.Require(AreWithin(lanes_.inputs, 1e100), "~inputs");
  archive.Require(AreWithin(lanes_.forces, 1e100), "~forces");
  const auto is_touch = [&](const Touch& touch) {
    return touch.pair < model_->lanes->pairs.size() && AreSane(touch.position, touch.normal, touch.force);
  };
  archive.RequireEach(lanes_.touches, "~touches", is_touch);
  archive.RequireEach(lanes_.mean_touches, "~mean_touches", is_touch);
  const auto is_possible = [&](const auto& list) {
    return list.size() % bodies == 0 && AreWithin(list, 1e100);
  };
  archive.Require(is_possible(lanes_.pushes) && is_possible(lanes_.last_pushes), "~pushes");
  archive.Require(
      lanes_.progress.free_step > 0 && lanes_.progress.calm_time >= 0 && IsSane(lanes_.progress.substeps),
      "~progress");
}

void RobotSolver::VisitState(Archive& archive, const StepTime& now) {
  (archive.is_loading() ? Edit() : View()).VisitState(archive, now);
  archive.Array("control", "", std::span(controls_));
  archive.Array("further_effort", "", std::span(efforts_));
  std::vector<Twist> accelerations = accelerations_;
  for (size_t i = 0; i < accelerations.size() && is_in_lanes(); ++i)
    accelerations[i] = Observe().PrincipalFrame(robots().imu_bodies[i]).value_or(MovingFrame()).acceleration;
  archive.Rows("imu_acceleration", "m/s^2", accelerations.size(),
               [&](size_t i) -> Vec3& { return accelerations[i].velocity; });
  archive.Rows("imu_angular_acceleration", "rad/s^2", accelerations.size(),
               [&](size_t i) -> Vec3& { return accelerations[i].spin; });
  if (archive.is_loading()) {
    accelerations_ = std::move(accelerations);
    status_ = {.steps = now.step, .is_as_made = 0};
    parameters_.reset();
    has_edits_ = false;
    if (!model_->lanes || !LanesStillFit(*model_, *general_))
      groups_ = std::make_shared<std::vector<GroupInfo>>(model_->Describe(*general_));
  }

  archive.EnterGroup("bodies/lanes");
  const LaneModel* const lanes = model_->lanes.get();
  if (!archive.HasCaches(lanes != nullptr ? absl::StrCat("lanes 1, axes ", lanes->axes.size(), ", pairs ",
                                                         lanes->pairs.size())
                                          : "no lanes 1"))
    return;
  Status status = status_;
  archive.Value("status", kCache, status);
  archive.Require(status.steps == now.step && IsSane(status.general_until) && IsSane(status.still_steps) &&
                      status.is_in_lanes <= 1 && status.is_as_made <= (now.step == 0 ? 1U : 0),
                  "~status");
  if (archive.is_loading() && status.is_in_lanes != 0) TryLanes();
  archive.Require(status.is_in_lanes == status_.is_in_lanes, "~status");
  status_ = status;
  if (is_in_lanes()) VisitLanes(archive);
}

}  // namespace orrery::rigid
