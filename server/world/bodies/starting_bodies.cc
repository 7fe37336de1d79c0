#include "server/world/bodies/starting_bodies.h"

#include "server/physics/rigid/robot/robot_solver.h"

namespace orrery {

StartingBodies::StartingBodies(std::shared_ptr<const rigid::RigidDef> def,
                               std::shared_ptr<const rigid::Robots> robots, const BodyCatalog& catalog)
    : def_(std::move(def)), robots_(std::move(robots)) {
  if (robots_)
    robot_bytes_ = rigid::RobotModel::SharedBytes(*def_, *robots_, catalog.pieces + def_->walls.size());
  // A copy has no yield points, and this many pieces take about a millisecond.
  constexpr int64_t kMostPieces = 8192;
  if (catalog.pieces > kMostPieces || catalog.pieces < 2 * std::ssize(catalog.bodies) ||
      def_->joints.size() > kMostPieces)
    return;
  most_pairs_ = catalog.pieces;
  bytes_ = rigid::BodyBytes(catalog.pieces) +
           rigid::BodyBytes(0) * static_cast<double>(catalog.bodies.size()) +
           rigid::kJointBytes * static_cast<double>(def_->joints.size()) +
           rigid::kPairBytes * static_cast<double>(most_pairs_);
}

// Sessions that are made at the same time must end up with one model, so that they can share the lanes.
std::unique_ptr<Solver> StartingBodies::MakeSolver(Executor& executor) {
  if (!robots_) return MakeBodies(executor);
  std::unique_lock lock(mutex_);
  std::shared_ptr<const rigid::RobotModel> model = robot_model_;
  lock.unlock();
  std::unique_ptr<rigid::RigidSolver> bodies = model && model->lanes ? nullptr : MakeBodies(executor);
  if (!model) {
    const std::shared_ptr<MemoryMeter> none;
    const MeterScope unmetered(none);
    model = std::make_shared<const rigid::RobotModel>(def_, robots_, *bodies);
    lock.lock();
    if (!robot_model_) robot_model_ = model;
    model = robot_model_;
    lock.unlock();
  }
  return std::make_unique<rigid::RobotSolver>(std::move(model), std::move(bodies));
}

std::unique_ptr<rigid::RigidSolver> StartingBodies::MakeBodies(Executor& executor) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const rigid::RigidSolver> prototype = prototype_;
  lock.unlock();
  if (prototype) return std::make_unique<rigid::RigidSolver>(*prototype);

  auto solver = std::make_unique<rigid::RigidSolver>(*def_, executor);
  if (bytes_ == 0 || solver->model().pairs.size() > most_pairs_) return solver;
  const std::shared_ptr<MemoryMeter> none;
  const MeterScope unmetered(none);
  auto copy = std::make_shared<const rigid::RigidSolver>(*solver);
  lock.lock();
  prototype_ = std::move(copy);
  return solver;
}

}  // namespace orrery
