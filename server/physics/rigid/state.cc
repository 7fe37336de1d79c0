// The bodies in a snapshot.
#include <bit>

#include "server/physics/math/random.h"
#include "server/physics/rigid/narrow_phase.h"
#include "server/physics/rigid/rigid_solver.h"
#include "server/physics/rigid/warm_start.h"

namespace orrery::rigid {

namespace {

// What of a body is a cache. The pose is that of its principal axes, which the canonical pose only rounds.
struct BodyCache {
  Pose pose;
  Vec3 shift;
  double turn, stray, flow_step;
  int64_t pile_size;
  Vec3 borne_force, borne_torque;
};

struct JointCache {
  uint32_t color;
  float strain;
  double speed, inertia, mimic_force;
  std::array<double, 6> forces;
  std::array<std::array<double, 5>, 4> drive_forces;
};

// What a piece has kept from the last time that its body moved.
struct PieceCache {
  Aabbf swept;
  float whirl, turned;
  Float4 velocity, shift;
};

bool IsPossible(const Pair& pair, const Contact& contact, const Model& model) {
  if (pair.a >= model.pieces.size() || pair.b >= model.pieces.size()) return false;
  const Piece &a = model.pieces[pair.a], &b = model.pieces[pair.b];
  return a.body == pair.body_a && b.body == pair.body_b && a.placed.convex->kind >= b.placed.convex->kind &&
         pair.points <= 4 &&
         AreSane(pair.clearance, pair.strain, contact.normal, contact.arm_a, contact.arm_b, contact.forces,
                 contact.grip, contact.roll, contact.impulses, contact.grip_impulse, contact.place,
                 contact.rotation, contact.own_normal, contact.own_points);
}

void VisitBodyCaches(Archive& archive, Model& model) {
  const auto get = [&](size_t i) {
    const Body& body = model.bodies[i];
    return BodyCache{body.pose,      body.shift,     body.turn,        body.stray,
                     body.flow_step, body.pile_size, body.borne_force, body.borne_torque};
  };
  archive.Rows("bodies", kCache, model.bodies.size(), get, [&](size_t i, const BodyCache& in) {
    Body& body = model.bodies[i];
    std::tie(body.pose, body.shift, body.turn) = std::tie(in.pose, in.shift, in.turn);
    std::tie(body.stray, body.flow_step, body.pile_size) = std::tie(in.stray, in.flow_step, in.pile_size);
    std::tie(body.borne_force, body.borne_torque) = std::tie(in.borne_force, in.borne_torque);
  });
  archive.Array("is_moving", kCache, std::span(model.is_moving));
  archive.RequireEach(model.bodies, "~bodies", [](const Body& body) {
    return AreSane(body.pose, body.shift, body.turn, body.stray, body.flow_step, body.borne_force,
                   body.borne_torque) &&
           body.stray >= 0;
  });
  archive.RequireEach(model.is_moving, "~is_moving", [](uint8_t flag) { return flag <= 1; });
}

void VisitJointCaches(Archive& archive, std::vector<Joint>& joints) {
  const auto checked = [&](const JointCache& cache) {
    archive.Require(AreSane(cache.strain, cache.speed, cache.inertia, cache.mimic_force, cache.forces,
                            cache.drive_forces) &&
                        cache.inertia >= 0,
                    "~joints");
    return cache;
  };
  const auto get = [&](size_t i) {
    JointCache cache{joints[i].color,   joints[i].strain,      joints[i].speed,
                     joints[i].inertia, joints[i].mimic_force, joints[i].forces};
    for (size_t row = 0; row < cache.drive_forces.size(); ++row)
      cache.drive_forces[row] = joints[i].drives[row].forces;
    return checked(cache);
  };
  archive.Rows("joints", kCache, joints.size(), get, [&](size_t i, const JointCache& stored) {
    const JointCache in = checked(stored);
    std::tie(joints[i].color, joints[i].strain, joints[i].forces) = std::tie(in.color, in.strain, in.forces);
    std::tie(joints[i].speed, joints[i].inertia, joints[i].mimic_force) =
        std::tie(in.speed, in.inertia, in.mimic_force);
    for (size_t row = 0; row < in.drive_forces.size(); ++row)
      joints[i].drives[row].forces = in.drive_forces[row];
  });
}

void VisitTendonCaches(Archive& archive, std::vector<Tendon>& tendons) {
  archive.Rows(
      "tendon_forces", kCache,
      tendons.size(), [&](size_t i) -> auto& { return tendons[i].axis.drives[0].forces; });
  archive.RequireEach(tendons, "~tendon_forces",
                      [](const Tendon& tendon) { return AreSane(tendon.axis.drives[0].forces); });
}

void VisitPieceCaches(Archive& archive, Model& model) {
  const auto get = [&](size_t i) {
    const Piece& piece = model.pieces[i];
    return PieceCache{piece.swept, piece.whirl, piece.turned, piece.velocity, piece.shift};
  };
  archive.Rows("pieces", kCache, model.pieces.size(), get, [&](size_t i, const PieceCache& in) {
    Piece& piece = model.pieces[i];
    std::tie(piece.swept, piece.whirl, piece.turned, piece.velocity, piece.shift) =
        std::tie(in.swept, in.whirl, in.turned, in.velocity, in.shift);
    piece.stray = static_cast<float>(model.bodies[piece.body].stray);
  });
  archive.Array("loose_bounds", kCache, std::span(model.loose));
  archive.RequireEach(model.pieces, "~pieces", [](const Piece& piece) {
    return AreSane(piece.swept.min, piece.swept.max, piece.whirl, piece.turned, piece.velocity, piece.shift);
  });
  archive.RequireEach(model.loose, "~loose_bounds",
                      [](const Aabbf& box) { return AreSane(box.min, box.max); });
}

void VisitJoints(Archive& archive, std::vector<Joint>& joints) {
  const auto column = [&](const char* name, const char* unit, auto member) {
    archive.Rows(
        name, unit, joints.size(), [&](size_t i) -> auto& { return joints[i].*member; });
  };
  const auto drive = [&](const char* name, double Motor::*member) {
    archive.Rows(name, "", joints.size(), [&](size_t i) -> double& { return joints[i].motor.*member; });
  };
  column("joint_position", "", &Joint::coordinate);
  column("joint_force", "N", &Joint::force);
  column("joint_torque", "N m", &Joint::torque);
  drive("joint_effort", &Motor::effort);
  drive("joint_has_motor", &Motor::has_force);
  drive("joint_motor_effort", &Motor::force);
  drive("joint_motor_speed", &Motor::speed);
  drive("joint_seeks_target", &Motor::seeks_target);
  drive("joint_motor_target", &Motor::target);
  archive.RequireEach(joints, "joint_motor_effort",
                      [](const Joint& joint) { return joint.motor.force >= 0; });
  archive.RequireEach(joints, "joint_force",
                      [](const Joint& joint) { return AreSane(joint.force, joint.torque); });
}

// Each of these arrays exists only if the scene needs it.
void VisitControls(Archive& archive, Model& model) {
  const size_t count = model.joints.size();
  const bool is_held =
      std::ranges::any_of(model.joints, [](const Joint& joint) { return joint.motor.held_effort != 0; });
  if (archive.CountRows<double>("joint_held_effort", "", is_held ? count : 0, count) > 0) {
    archive.Rows("joint_held_effort", "", count,
                 [&](size_t i) -> double& { return model.joints[i].motor.held_effort; });
  } else if (archive.is_loading()) {
    for (Joint& joint : model.joints) joint.motor.held_effort = 0;
  }
  const auto drive = [&](const char* name, double Motor::*member) {
    archive.Rows(name, "", model.tendons.size(),
                 [&](size_t i) -> double& { return model.tendons[i].axis.motor.*member; });
  };
  if (model.tendons.empty()) return;
  drive("tendon_held_effort", &Motor::held_effort);
  drive("tendon_speed", &Motor::speed);
  drive("tendon_target", &Motor::target);
}

std::pair<std::vector<uint32_t>, std::vector<Impulse>> Listed(const Loads& loads) {
  std::pair<std::vector<uint32_t>, std::vector<Impulse>> lists;
  for (const auto& [id, load] : loads) {
    YieldPoint(50);
    lists.first.push_back(id);
    lists.second.push_back(load);
  }
  return lists;
}

void VisitLoads(Archive& archive, Loads& loads, size_t most) {
  auto lists = Listed(loads);
  std::vector<uint32_t>& ids = lists.first;
  std::vector<Impulse>& values = lists.second;
  archive.List("coupling_id", "", ids, most);
  values.resize(ids.size());
  archive.Rows("coupling_force", "N", ids.size(), [&](size_t i) -> Vec3& { return values[i].linear; });
  archive.Rows("coupling_torque", "N m", ids.size(), [&](size_t i) -> Vec3& { return values[i].angular; });
  for (size_t i = 0; i < ids.size() && archive.is_loading(); ++i) {
    YieldPoint(100);
    loads[ids[i]] = values[i];
  }
}

}  // namespace

void RigidSolver::HashState(StateHasher& hasher) const {
  const auto [ids, loads] = Listed(loads_);
  hasher.AddValue(progress_);
  HashTracks(hasher);
  hasher.Add(model_.bodies);
  hasher.Add(model_.is_moving);
  hasher.Add(ids);
  hasher.Add(loads);
  hasher.Add(model_.joints);
  for (const Tendon& tendon : model_.tendons) hasher.AddValue(tendon.axis);
  if (has_own_properties_) hasher.AddValue(std::array{model_.gravity, Vec3{model_.friction_scale, 0, 0}});
  hasher.Add(model_.loose);
  hasher.Add(model_.pairs);
  hasher.Add(model_.contacts);
}

// The caches refer to pieces and principal axes, so they only hold while those come out the same.
std::string RigidSolver::LayoutTag() const {
  uint64_t key = 0;
  for (const std::shared_ptr<const Shape>& shape : shapes_) {
    YieldPoint(30);
    const Quat& axes = shape->frame.rotation;
    for (const double value : {axes.w, axes.v.x, axes.v.y, axes.v.z, shape->reach, shape->size})
      key = Mix(key + std::bit_cast<uint64_t>(value));
    key += shape->pieces.size();
  }
  return "rigid 3, shapes " + std::to_string(key);
}

void RigidSolver::VisitCaches(Archive& archive, double time) {
  archive.Value("time", kCache, progress_.time);
  archive.Require(IsAbout(progress_.time, time), "~time");
  VisitBodyCaches(archive, model_);
  VisitJointCaches(archive, model_.joints);
  if (!model_.tendons.empty()) VisitTendonCaches(archive, model_.tendons);
  if (archive.is_loading()) {
    broad_phase_.PlacePieces(archive.executor());
    ListMoving(model_);
  }
  VisitPieceCaches(archive, model_);

  archive.List("pairs", kCache, model_.pairs, broad_phase_.max_pairs() + 50 * size_t{progress_.next_id});
  archive.List("contacts", kCache, model_.contacts, model_.pairs.size());
  archive.Require(model_.contacts.size() == model_.pairs.size(), "~contacts");
  for (size_t i = 0; i < model_.pairs.size(); ++i) {
    YieldPoint(100);
    const Pair& pair = model_.pairs[i];
    archive.Require(IsPossible(pair, model_.contacts[i], model_) && CanCollide(pair.a, pair.b), "~pairs");
  }
  broad_phase_.VisitCaches(archive);
}

void RigidSolver::VisitBodies(Archive& archive, bool has_caches) {
  const size_t first = progress_.first_shown;
  const std::span<Body> bodies = std::span(model_.bodies).subspan(first);

  // A canonical pose is that of the frame in which the shape was given.
  const auto given_pose = [&](size_t i) { return bodies[i].pose * shapes_[first + i]->frame.Inverse(); };
  std::vector<Pose> poses;
  Resize(poses, bodies.size());
  for (size_t i = 0; i < bodies.size(); ++i) {
    YieldPoint(30);
    poses[i] = given_pose(i);
  }
  archive.Rows("position", "m", bodies.size(), [&](size_t i) -> Vec3& { return poses[i].position; });
  archive.Rows("quaternion", "", bodies.size(), [&](size_t i) -> Quat& { return poses[i].rotation; });
  for (size_t i = 0; i < bodies.size(); ++i) {
    YieldPoint(30);
    archive.Require(Square(poses[i].position) < 1e40, "position");
    archive.Require(IsSane(poses[i].rotation), "quaternion");
    if (!archive.is_loading()) continue;
    if (!has_caches) bodies[i].pose = poses[i] * shapes_[first + i]->frame;
    archive.Require(Norm(given_pose(i).position - poses[i].position) <=
                        1e-2 * bodies[i].reach + 1e-9 * Norm(poses[i].position),
                    "position");
  }

  const auto column = [&](const char* name, const char* unit, auto member) {
    archive.Rows(
        name, unit, bodies.size(), [&](size_t i) -> auto& { return bodies[i].*member; });
  };
  column("velocity", "m/s", &Body::velocity);
  column("angular_velocity", "rad/s", &Body::spin);
  column("force", "N", &Body::force);
  column("torque", "N m", &Body::torque);
  std::vector<Vec3> contact_forces = model_.contact_forces.Read(model_);
  archive.Array("contact_force", "N", std::span(contact_forces).subspan(first));
  if (archive.is_loading()) model_.contact_forces.Set(std::move(contact_forces));
  column("still_time", "s", &Body::still_time);
  column("sleeping_island", "", &Body::sleeping_island);
  // Contacts are as stiff as the substeps allow, so a stack stays at rest only if it keeps these.
  column("substep_rate", "1/s", &Body::pace);
  column("last_substeps", "", &Body::substeps);
  archive.RequireEach(bodies, "substep_rate",
                      [](const Body& body) { return AreSane(body.pace, body.substeps) && body.pace >= 0; });
  archive.RequireEach(bodies, "velocity", [](const Body& body) {
    return IsSane(ColliderMotion{body.pose, body.velocity, body.spin});
  });
  archive.RequireEach(bodies, "force", [](const Body& body) { return AreSane(body.force, body.torque); });
}

// A load keeps them in restored_contacts_.
void RigidSolver::VisitContacts(Archive& archive) {
  const size_t most = 4 * (broad_phase_.max_pairs() + 50 * size_t{progress_.next_id});
  size_t count = 0;
  if (!archive.is_loading()) readout().ForContacts([&](const ContactReport& /*contact*/) { ++count; });
  count = archive.CountRows<Vec3>("contact_position", "m", count, most);
  if (archive.is_loading()) Resize(restored_contacts_.emplace(), count);

  const auto column = [&]<typename T>(const char* name, const char* unit, T ContactReport::*member) {
    if (restored_contacts_) {
      archive.Rows(name, unit, count, [&](size_t i) -> T& { return (*restored_contacts_)[i].*member; });
      return;
    }
    std::vector<T> values;
    values.reserve(count);
    readout().ForContacts([&](const ContactReport& contact) { values.push_back(contact.*member); });
    archive.Array(name, unit, std::span(values));
  };
  column("contact_bodies", "", &ContactReport::bodies);
  column("contact_position", "m", &ContactReport::position);
  column("contact_normal", "", &ContactReport::normal);
  column("contact_impulse", "N s", &ContactReport::impulse);
}

// Finds the contacts anew, also those of sleeping bodies, and starts them and the joints with their loads.
void RigidSolver::RebuildCaches(double time, Executor& executor) {
  progress_.time = time;
  model_.pairs.clear();
  model_.contacts.clear();
  std::ranges::fill(model_.loose, Aabbf::Empty());
  std::ranges::fill(model_.is_moving, 1);
  ListMoving(model_);
  broad_phase_.Rebuild();
  broad_phase_.Update(stride_, executor);
  if (!broad_phase_.refusal().ok()) throw NoRoom(broad_phase_.refusal());
  UpdateContacts(model_, stride_, executor);
  WarmStartContacts(*restored_contacts_, stride_, model_);
  WarmStartJoints(model_);
  for (Joint& joint : model_.joints) {
    YieldPoint(100);
    joint.speed = StateOf(model_, joint).speed;
  }

  for (size_t i = 0; i < model_.bodies.size(); ++i) {
    YieldPoint(10);
    const Body& body = model_.bodies[i];
    const bool moves =
        body.is_dynamic() ? body.sleeping_island == kNone : Square(body.velocity) + Square(body.spin) > 0;
    model_.is_moving[i] = moves ? 1 : 0;
  }
  ListMoving(model_);
}

void RigidSolver::TakeOver(const Handover& handover, absl::FunctionRef<void(Model&)> move,
                           Executor& executor) {
  if (handover.properties != nullptr) TakeProperties(*handover.properties);
  TakeInParts();
  move(model_);
  progress_.substeps = handover.substeps;
  const auto report = [&](const std::vector<ContactReport>& contacts) {
    restored_contacts_.emplace(contacts.begin(), contacts.end());
    for (ContactReport& contact : *restored_contacts_) contact.impulse = stride_ * contact.impulse;
  };
  report(handover.contacts);
  RebuildCaches(handover.time, executor);
  report(handover.mean_contacts);
}

void RigidSolver::VisitState(Archive& archive, const StepTime& now) {
  if (archive.is_loading()) TakeInParts();
  VisitProperties(archive);
  if (archive.is_loading()) TakeInParts();
  const bool has_caches = archive.HasCaches(LayoutTag());
  uint8_t has_restored_contacts = restored_contacts_ ? 1 : 0;
  if (has_caches) {
    VisitCaches(archive, now.time);
    archive.Value("has_restored_contacts", kCache, has_restored_contacts);
  }

  archive.Value("substeps", "", progress_.substeps);
  archive.Require(IsSane(progress_.substeps), "substeps");
  VisitBodies(archive, has_caches);
  VisitLoads(archive, loads_, progress_.next_id);
  VisitJoints(archive, model_.joints);
  VisitControls(archive, model_);
  VisitTracks(archive);
  if (!archive.is_loading() || !has_caches || has_restored_contacts != 0) VisitContacts(archive);
  if (archive.is_loading() && !has_caches) RebuildCaches(now.time, archive.executor());
  for (size_t i = 0; i < model_.bodies.size(); ++i) {
    YieldPoint(10);
    const Body& body = model_.bodies[i];
    archive.Require(body.is_dynamic() ? (model_.is_moving[i] != 0) == (body.sleeping_island == kNone)
                                      : body.sleeping_island == kNone,
                    "sleeping_island");
  }
  for (const Joint& joint : model_.joints) {
    YieldPoint(10);
    const Body &a = model_.bodies[joint.a], &b = model_.bodies[joint.b];
    archive.Require(!a.is_dynamic() || !b.is_dynamic() || a.sleeping_island == b.sleeping_island,
                    "sleeping_island");
  }
}

}  // namespace orrery::rigid
