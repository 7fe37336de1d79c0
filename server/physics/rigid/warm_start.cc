#include "server/physics/rigid/warm_start.h"

#include <algorithm>

namespace orrery::rigid {

void WarmStartContacts(std::span<const ContactReport> reports, double duration, Model& model) {
  using Ids = std::pair<uint32_t, uint32_t>;
  MeteredVector<std::pair<Ids, uint32_t>> by_bodies;
  for (uint32_t index = 0; index < model.pairs.size(); ++index) {
    YieldPoint(20);
    const Pair& pair = model.pairs[index];
    if (pair.points > 0)
      by_bodies.emplace_back(std::minmax(model.bodies[pair.body_a].id, model.bodies[pair.body_b].id), index);
  }
  std::ranges::sort(by_bodies, Yielding());

  for (const ContactReport& report : reports) {
    const Ids ids = std::minmax(report.bodies[0], report.bodies[1]);
    uint32_t nearest = kNone, nearest_point = 0;
    double least = HUGE_VAL;
    YieldPoint(200);
    for (const auto& [own, index] :
         std::ranges::equal_range(by_bodies, ids, {}, &std::pair<Ids, uint32_t>::first)) {
      YieldPoint(50);
      const Vec3 arm = report.position - model.bodies[model.pairs[index].body_b].pose.position;
      for (uint32_t point = 0; point < model.pairs[index].points; ++point) {
        const double square = Square(arm - model.contacts[index].arm_b[point].xyz());
        if (square < least) std::tie(least, nearest, nearest_point) = std::tie(square, index, point);
      }
    }
    if (nearest == kNone) continue;

    Contact& contact = model.contacts[nearest];
    const bool is_on_b = model.bodies[model.pairs[nearest].body_b].id == report.bodies[0];
    const Vec3 impulse = is_on_b ? report.impulse : -report.impulse, normal = contact.normal.xyz();
    const double push = Dot(impulse, normal);
    if (!(push > 0 && Norm(impulse) < 1e24 * duration)) continue;
    const Vec3 friction = impulse - push * normal;
    Lane(contact.impulses, nearest_point) += static_cast<float>(push);
    Lane(contact.forces, nearest_point) += static_cast<float>(push / duration);
    contact.grip_impulse = ToFloat4(contact.grip_impulse.xyz() + friction, contact.grip_impulse.w);
    contact.grip = ToFloat4(contact.grip.xyz() + friction / duration, contact.grip.w);
  }
}

void WarmStartJoints(Model& model) {
  for (Joint& joint : model.joints) {
    YieldPoint(100);
    const Pose from = model.bodies[joint.a].pose * joint.frame_a,
               to = model.bodies[joint.b].pose * joint.frame_b;
    const Vec3 &force = joint.force, across = from.rotation.Inverse() * force,
               about = from.rotation.Inverse() * joint.torque;
    std::array<double, 6> rows = {force.x, force.y, force.z, about.x, about.y, about.z};
    if (joint.kind == JointKind::kSlider) rows = {across.x, across.y, about.x, about.y, about.z};
    if (joint.kind == JointKind::kRod)
      rows = {Dot(force, to.position - from.position) / (Norm(to.position - from.position) + 1e-300)};
    for (size_t row = 0; row < kLockedRows[static_cast<size_t>(joint.kind)]; ++row)
      joint.forces[row] = std::clamp(rows[row], -1e24, 1e24);
  }
}

}  // namespace orrery::rigid
