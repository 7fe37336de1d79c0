// Rigid bodies and their joints.
#include "server/world/bodies/catalog.h"
#include "server/world/snapshot/format1/converters.h"

namespace orrery::format1 {

namespace {

struct BodiesProgress {
  double time;
  int64_t substeps;
  uint32_t next_id, first_shown;  // The world and the walls come before the bodies of the scene.
};

struct BodyRecord {
  Pose principal_pose;
  Vec3 velocity, spin, force, torque;
  std::array<double, 14> unused;
  double still_time, substep_rate;
  int64_t substeps;
  uint32_t motion, id, shape, first_piece, pieces, group, mask, sleeping_island;
};

struct DriveRecord {
  std::array<float, 6> fixed;
  float effort, motor_force, motor_speed, motor_target, has_motor, seeks_target;
  std::array<float, 5> forces;
};

struct JointRecord {
  std::array<uint32_t, 6> indices;
  Pose frame_a, frame_b;
  double length, coordinate;
  Vec3 force, torque;
  std::array<float, 6> forces;
  std::array<DriveRecord, 4> drives;
};

struct PairRecord {
  uint32_t piece_a, piece_b, body_a, body_b;
  float clearance, load;
  uint8_t points, color, has_impacts, is_kept;
};

struct ContactRecord {
  Float4 normal;
  std::array<Float4, 4> arm_a, arm_b;
  Float4 forces, friction, rolling;
  std::array<float, 4> impulses;
  Float4 friction_impulse;
  std::array<Float4, 7> manifold;
};

static_assert(sizeof(BodyRecord) == 320 && sizeof(JointRecord) == 496 && sizeof(PairRecord) == 28 &&
              sizeof(ContactRecord) == 336);

struct ContactPoint {
  std::array<uint32_t, 2> bodies;
  Vec3 position;
  Float3 normal;
  Vec3 impulse;
};

void ConvertJoints(const Conversion& c) {
  const auto joints = c.ReadList<JointRecord>("joints");
  const auto drive = [&](const char* name, float DriveRecord::*member) {
    c.WriteEach(name, "", joints, [&](const JointRecord& joint) { return double{joint.drives[0].*member}; });
  };
  c.WriteEach("joint_position", "", joints, &JointRecord::coordinate);
  c.WriteEach("joint_force", "N", joints, &JointRecord::force);
  c.WriteEach("joint_torque", "N m", joints, &JointRecord::torque);
  drive("joint_effort", &DriveRecord::effort);
  drive("joint_has_motor", &DriveRecord::has_motor);
  drive("joint_motor_effort", &DriveRecord::motor_force);
  drive("joint_motor_speed", &DriveRecord::motor_speed);
  drive("joint_seeks_target", &DriveRecord::seeks_target);
  drive("joint_motor_target", &DriveRecord::motor_target);
}

// Only the bodies of each pair are used, so the convex pieces of that release are not needed. That release
// kept no mean of the contacts' forces, so their last ones stand for it.
void ConvertContacts(const Conversion& c, const std::vector<BodyRecord>& bodies, size_t first_shown) {
  const auto pairs = c.ReadList<PairRecord>("pairs");
  const auto contacts = c.ReadList<ContactRecord>("contacts", pairs.size());
  std::vector<ContactPoint> points;
  std::vector<Vec3> forces;
  Resize(forces, bodies.size());
  for (size_t i = 0; i < pairs.size(); ++i) {
    YieldPoint(100);
    const PairRecord& pair = pairs[i];
    const ContactRecord& contact = contacts[i];
    c.Require(pair.body_a < bodies.size() && pair.body_b < bodies.size() && pair.points <= 4, "pairs");
    if (pair.points > 0) {
      const Float4& loads = contact.forces;
      const Vec3 force =
          (loads.x + loads.y + loads.z + loads.w) * contact.normal.xyz() + contact.friction.xyz();
      forces[pair.body_a] -= force;
      forces[pair.body_b] += force;
    }
    const float total = contact.impulses[0] + contact.impulses[1] + contact.impulses[2] + contact.impulses[3];
    for (size_t point = 0; point < pair.points; ++point) {
      const double push = contact.impulses[point];
      if (!(push > 0)) continue;
      MakeRoom(points);
      points.push_back({{bodies[pair.body_b].id, bodies[pair.body_a].id},
                        bodies[pair.body_b].principal_pose.position + contact.arm_b[point].xyz(),
                        ToFloat3(contact.normal.xyz()),
                        push * contact.normal.xyz() + push / total * contact.friction_impulse.xyz()});
    }
  }

  c.WriteEach("contact_force", "N", std::span(forces).subspan(first_shown), std::identity());
  c.WriteEach("contact_bodies", "", points, &ContactPoint::bodies);
  c.WriteEach("contact_position", "m", points, &ContactPoint::position);
  c.WriteEach("contact_normal", "", points, &ContactPoint::normal);
  c.WriteEach("contact_impulse", "N s", points, &ContactPoint::impulse);
}

}  // namespace

ShapeFrames ConvertBodyRegistry(const Conversion& c, const rigid::RigidDef& def) {
  c.out.EnterGroup("bodies");
  c.Write("next_id", "", c.Read<uint32_t>("next_body_id"));
  const auto ids = c.ReadList<uint32_t>("body_ids"), first_ids = c.ReadList<uint32_t>("additions");
  c.Require(std::ranges::is_sorted(ids) && std::ranges::is_sorted(first_ids), "body_ids");

  // The copies that one command adds have one shape.
  std::string commands;
  std::vector<int64_t> sizes;
  std::vector<Pose> added_frames;

  for (size_t i = 0; i < first_ids.size(); ++i) {
    c.out.executor().Yield();
    const auto bytes = c.ReadList<char>("added_body");
    commands.append(bytes.begin(), bytes.end());
    sizes.push_back(std::ssize(bytes));
    v1::Body body;
    c.Require(bytes.size() < INT_MAX && body.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())),
              "added_body");
    body.clear_repeat();
    BodyCatalog catalog;
    std::vector<rigid::BodyDef> defs;
    SceneCheck check;
    LoadBody("", body, catalog, defs, check);
    c.Require(check.error_count() == 0, "added_body");
    added_frames.push_back(defs[0].shape->frame);
  }
  c.WriteEach("id", "", ids, std::identity());
  c.WriteEach("added_first_id", "", first_ids, std::identity());
  c.WriteEach("added_size", "", sizes, std::identity());
  c.WriteEach("added_body", "", commands, std::identity());

  ShapeFrames frames;
  frames.reserve(ids.size());
  for (const uint32_t id : ids) {
    YieldPoint(50);
    const size_t commands_before = std::ranges::upper_bound(first_ids, id) - first_ids.begin();
    c.Require(id < def.bodies.size() || commands_before > 0, "body_ids");
    frames.emplace_back(
        id, id < def.bodies.size() ? def.bodies[id].shape->frame : added_frames[commands_before - 1]);
  }
  return frames;
}

Motions ConvertBodies(const Conversion& c, const ShapeFrames& frames) {
  c.out.EnterGroup("bodies");
  const auto progress = c.Read<BodiesProgress>("progress");
  const auto all = c.ReadList<BodyRecord>("bodies", progress.first_shown + frames.size());
  const std::span<const BodyRecord> bodies = std::span(all).subspan(progress.first_shown);
  c.Require(std::ranges::equal(bodies, frames, {}, &BodyRecord::id, &ShapeFrames::value_type::first),
            "bodies");
  const auto pose = [&](size_t i) { return bodies[i].principal_pose * frames[i].second.Inverse(); };
  c.Write("substeps", "", progress.substeps);
  c.WriteRows("position", "m", bodies.size(), [&](size_t i) { return pose(i).position; });
  c.WriteRows("quaternion", "", bodies.size(), [&](size_t i) { return pose(i).rotation; });
  c.WriteEach("velocity", "m/s", bodies, &BodyRecord::velocity);
  c.WriteEach("angular_velocity", "rad/s", bodies, &BodyRecord::spin);
  c.WriteEach("force", "N", bodies, &BodyRecord::force);
  c.WriteEach("torque", "N m", bodies, &BodyRecord::torque);
  c.WriteEach("still_time", "s", bodies, &BodyRecord::still_time);
  c.WriteEach("sleeping_island", "", bodies, &BodyRecord::sleeping_island);
  c.WriteEach("substep_rate", "1/s", bodies, &BodyRecord::substep_rate);
  c.WriteEach("last_substeps", "", bodies, &BodyRecord::substeps);
  c.Skip({"is_moving"});

  const auto loaded = c.ReadList<uint32_t>("loaded");
  const auto loads = c.ReadList<std::array<Vec3, 2>>("loads", loaded.size());
  c.WriteEach("coupling_id", "", loaded, std::identity());
  c.WriteEach("coupling_force", "N", loads, [](const auto& load) { return load[0]; });
  c.WriteEach("coupling_torque", "N m", loads, [](const auto& load) { return load[1]; });
  ConvertJoints(c);
  c.Skip({"loose_bounds"});
  ConvertContacts(c, all, progress.first_shown);
  c.Skip({"traces", "is_crowded"});

  Motions motions;
  for (const BodyRecord& body : bodies) {
    YieldPoint(20);
    if (body.mask != 0) motions.push_back({body.principal_pose, body.velocity, body.spin});
  }
  return motions;
}

}  // namespace orrery::format1
