// The bodies in a snapshot.
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/rigid_solver.h"

namespace orrery::rigid {
namespace {

bool Take(const Body& in, Body& own) {
  const auto changing = [](auto& body) {
    return std::tie(body.pose, body.velocity, body.spin, body.force, body.torque, body.shift, body.turn,
                    body.still_time, body.pace, body.substeps);
  };
  changing(own) = changing(in);
  own.sleeping_island = in.sleeping_island;
  return in.id == own.id && in.motion == own.motion && in.pieces == own.pieces && in.pace >= 0 &&
         IsSane(ColliderMotion{in.pose, in.velocity, in.spin}) &&
         std::apply([](const auto&... values) { return AreSane(values...); }, changing(in));
}

bool IsPossible(const Drive& drive) {
  return AreSane(drive.lower, drive.upper, drive.stiffness, drive.rest, drive.damping, drive.friction,
                 drive.effort, drive.motor_force, drive.motor_speed, drive.motor_target, drive.has_motor,
                 drive.seeks_target, drive.forces) &&
         drive.lower <= drive.upper &&
         std::min({drive.stiffness, drive.damping, drive.friction, drive.motor_force}) >= 0;
}

bool Take(const Joint& in, Joint& own) {
  const auto changing = [](auto& joint) {
    return std::tie(joint.color, joint.strain, joint.coordinate, joint.force, joint.torque, joint.forces,
                    joint.drives);
  };
  changing(own) = changing(in);
  return std::tie(in.a, in.b, in.kind, in.id) == std::tie(own.a, own.b, own.kind, own.id) &&
         AreSane(in.strain, in.coordinate, in.force, in.torque, in.forces) &&
         std::ranges::all_of(in.drives, IsPossible);
}

bool IsPossible(const Aabbf& box) { return AreSane(box.min.xyz(), box.max.xyz()); }

bool IsPossible(const Pair& pair, const Contact& contact, const Model& model) {
  if (pair.a >= model.pieces.size() || pair.b >= model.pieces.size()) return false;
  const Piece &a = model.pieces[pair.a], &b = model.pieces[pair.b];
  return a.body == pair.body_a && b.body == pair.body_b && a.placed.convex->kind >= b.placed.convex->kind &&
         pair.points <= 4 &&
         AreSane(pair.clearance, pair.strain, contact.normal, contact.arm_a, contact.arm_b, contact.forces,
                 contact.grip, contact.roll, contact.impulses, contact.grip_impulse, contact.place,
                 contact.rotation, contact.own_normal, contact.own_points);
}

// What a piece has kept from the last time that its body moved.
struct Trace {
  Aabbf swept;
  float whirl, turned;
  Float4 velocity, shift;
};

void VisitTraces(Archive& archive, std::vector<Piece>& pieces) {
  std::vector<Trace> traces;
  traces.reserve(pieces.size());
  for (const Piece& piece : pieces) {
    YieldPoint(50);
    traces.push_back({piece.swept, piece.whirl, piece.turned, piece.velocity, piece.shift});
  }
  archive.Block("traces", std::span(traces));
  for (size_t i = 0; i < pieces.size(); ++i) {
    YieldPoint(50);
    const auto& [swept, whirl, turned, velocity, shift] = traces[i];
    archive.Require(IsPossible(swept) && AreSane(whirl, turned, velocity, shift), "traces");
    Piece& piece = pieces[i];
    std::tie(piece.swept, piece.whirl, piece.turned, piece.velocity, piece.shift) =
        std::tie(swept, whirl, turned, velocity, shift);
  }
}

void VisitLoads(Archive& archive, Loads& loads, size_t most) {
  std::vector<uint32_t> ids;
  std::vector<Impulse> values;
  for (const auto& [id, load] : loads) {
    YieldPoint(50);
    ids.push_back(id);
    values.push_back(load);
  }
  archive.List("loaded", ids, most);
  values.resize(ids.size());
  archive.Numbers("loads", std::span(values));
  for (size_t i = 0; i < ids.size() && archive.is_loading(); ++i) {
    YieldPoint(100);
    loads[ids[i]] = values[i];
  }
}

}  // namespace

void RigidSolver::VisitState(Archive& archive, double time, Executor& executor) {
  if (archive.is_loading()) TakeInParts();
  const Progress own = progress_;
  archive.Value("progress", progress_);
  archive.Require(IsAbout(progress_.time, time) && IsSane(progress_.substeps) &&
                      progress_.next_id == own.next_id && progress_.first_shown == own.first_shown,
                  "progress");
  archive.Records("bodies", model_.bodies, [](const Body& in, Body& body) { return Take(in, body); });
  archive.Records("is_moving", model_.is_moving, [](uint8_t in, uint8_t& flag) { return (flag = in) <= 1; });
  VisitLoads(archive, loads_, progress_.next_id);
  archive.Records("joints", model_.joints, [](const Joint& in, Joint& joint) { return Take(in, joint); });
  if (archive.is_loading()) broad_phase_.PlaceAll(stride_, executor);
  archive.Records("loose_bounds", model_.loose,
                  [](const Aabbf& in, Aabbf& box) { return IsPossible(box = in); });
  archive.List("pairs", model_.pairs, broad_phase_.max_pairs() + 50 * size_t{progress_.next_id});
  archive.List("contacts", model_.contacts, model_.pairs.size());
  archive.Require(model_.contacts.size() == model_.pairs.size(), "contacts");
  if (archive.is_hashing()) return;

  for (size_t i = 0; i < model_.pairs.size(); ++i) {
    if (i % 4096 == 0) executor.Yield();
    const Pair& pair = model_.pairs[i];
    archive.Require(
        IsPossible(pair, model_.contacts[i], model_) && broad_phase_.CanCollide(pair.body_a, pair.body_b),
        "pairs");
  }
  VisitTraces(archive, model_.pieces);
  if (archive.is_loading()) ListMoving(model_);
  broad_phase_.VisitState(archive, executor);
}

}  // namespace orrery::rigid
