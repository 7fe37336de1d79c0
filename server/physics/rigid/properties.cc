// Reads, changes and saves the properties of a RigidSolver's bodies and joints.
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/rigid_solver.h"

namespace orrery::rigid {

Properties RigidSolver::GetProperties() const {
  Properties all{model_.gravity, model_.friction_scale};
  all.bodies.reserve(model_.bodies.size() - progress_.first_shown);
  for (const Body& body : std::span(model_.bodies).subspan(progress_.first_shown)) {
    YieldPoint(20);
    all.bodies.push_back({body.id, body.mass, body.friction});
  }
  all.joints.reserve(model_.joints.size());
  const auto add = [&](uint32_t id, const Joint& joint) {
    YieldPoint(20);
    const Drive& drive = joint.drives[0];
    all.joints.push_back({id, joint.armature, drive.stiffness, drive.damping, drive.friction,
                          joint.motor.stiffness, joint.motor.damping});
  };
  for (const Joint& joint : model_.joints) add(joint.id, joint);
  for (uint32_t i = 0; i < model_.tendons.size(); ++i)
    add(Properties::kFirstTendon + i, model_.tendons[i].axis);
  return all;
}

void RigidSolver::TakeProperties(const Properties& all) {
  model_.gravity = all.gravity;
  model_.friction_scale = all.friction_scale;
  for (size_t i = 0; i < all.bodies.size(); ++i) {
    YieldPoint(30);
    Body& body = model_.bodies[progress_.first_shown + i];
    body.friction = all.bodies[i].friction;
    if (body.is_dynamic()) SetMass(all.bodies[i].mass, *shapes_[progress_.first_shown + i], body);
  }
  for (size_t i = 0; i < all.joints.size(); ++i) {
    YieldPoint(30);
    const bool is_tendon = i >= model_.joints.size();
    Joint& joint = is_tendon ? model_.tendons[i - model_.joints.size()].axis : model_.joints[i];
    if (!IsAxis(joint.kind)) continue;
    const Properties::OfJoint& own = all.joints[i];
    Drive& drive = joint.drives[0];
    std::tie(joint.armature, drive.stiffness, drive.damping, drive.friction) =
        std::tie(own.armature, own.stiffness, own.damping, own.friction);
    if (is_tendon) joint.armature = 0;
    if (joint.motor.is_actuator == 0) continue;
    std::tie(joint.motor.stiffness, joint.motor.damping) =
        std::tie(own.actuator_stiffness, own.actuator_damping);
  }
  has_own_properties_ = has_new_parts_ = true;
}

// All that was known of the contacts and joints was for the old properties.
void RigidSolver::SetProperties(const Properties& all) {
  SettleJoints();
  TakeProperties(all);
  for (uint32_t index = progress_.first_shown; index < model_.bodies.size(); ++index) {
    YieldPoint(100);
    if (!model_.bodies[index].is_dynamic()) continue;
    Wake(model_.bodies[index].id);
    displaced_.push_back(index);
  }
}

// The arrays exist only once a command has set a property.
void RigidSolver::VisitProperties(Archive& archive) {
  if (archive.CountRows<Vec3>("gravity", "m/s^2", has_own_properties_ ? 1 : 0, 1) == 0) return;
  Properties all = GetProperties();
  archive.Value("gravity", "m/s^2", all.gravity);
  archive.Value("friction_scale", "", all.friction_scale);
  archive.Require(Square(all.gravity) <= 3e18, "gravity");
  archive.Require(all.friction_scale >= 0 && all.friction_scale <= 100, "friction_scale");
  archive.Rows("mass", "kg", all.bodies.size(), [&](size_t i) -> double& { return all.bodies[i].mass; });
  archive.Rows("friction", "", all.bodies.size(),
               [&](size_t i) -> double& { return all.bodies[i].friction; });
  archive.RequireEach(all.bodies, "mass", [&](const Properties::OfBody& body) {
    return !FindBody(body.id)->is_dynamic() || (body.mass >= kLeastMass && body.mass <= 1e15);
  });
  archive.RequireEach(all.bodies, "friction", [](const Properties::OfBody& body) {
    return body.friction >= 0 && body.friction <= 100;
  });
  using Own = Properties::OfJoint;
  for (const auto& column : {std::pair("joint_armature", &Own::armature),
                             {"joint_stiffness", &Own::stiffness},
                             {"joint_damping", &Own::damping},
                             {"joint_friction", &Own::friction},
                             {"actuator_stiffness", &Own::actuator_stiffness},
                             {"actuator_damping", &Own::actuator_damping}}) {
    const auto member = column.second;
    archive.Rows(column.first, "", all.joints.size(),
                 [&](size_t i) -> double& { return all.joints[i].*member; });
    archive.RequireEach(all.joints, column.first,
                        [&](const Own& joint) { return joint.*member >= 0 && joint.*member <= 1e18; });
  }
  if (archive.is_loading()) TakeProperties(all);
}

}  // namespace orrery::rigid
