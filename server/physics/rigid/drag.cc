#include "server/physics/rigid/drag.h"

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {
namespace {

bool IsDragged(const Body& body) { return body.is_dynamic() && body.mass > kLeastMass; }

Vec3 MomentsOf(const Body& body) {
  const Vec3& inverse = body.inverse_inertia;
  return body.inverse_mass * Vec3{1 / inverse.x, 1 / inverse.y, 1 / inverse.z};
}

}  // namespace

Impulse DragOn(const Medium& medium, const Body& body) {
  if (!medium.Drags() || !IsDragged(body)) return {};
  const Drag drag(medium, MomentsOf(body));
  const Quat &out = body.pose.rotation, into = out.Inverse();
  return {out * drag.Force(into * (body.velocity - medium.wind)), out * drag.Torque(into * body.spin)};
}

double LongestDraggedStep(const Model& model) {
  if (!model.medium.Drags()) return HUGE_VAL;
  double rate = 0;
  for (const uint32_t index : model.moving) {
    YieldPoint(100);
    const Body& body = model.bodies[index];
    if (!IsDragged(body)) continue;
    const Quat into = body.pose.rotation.Inverse();
    const Vec3 moments = MomentsOf(body);
    rate = std::max(rate, Drag(model.medium, moments)
                              .DecayRate(body.mass, moments, into * (body.velocity - model.medium.wind),
                                         into * body.spin));
  }
  return kTuning.max_drag_decay / rate;
}

DragScope::DragScope(Model& model) : model_(model) {
  for (size_t i = 0; i < model.moving.size() && model.medium.Drags(); ++i) {
    YieldPoint(100);
    Body& body = model.bodies[model.moving[i]];
    const Impulse drag = DragOn(model.medium, body);
    others_.emplace_back(model.moving[i], Impulse{body.force, body.torque});
    body.force += drag.linear;
    body.torque += drag.angular;
  }
}

DragScope::~DragScope() {
  for (const auto& [index, load] : others_)
    std::tie(model_.bodies[index].force, model_.bodies[index].torque) = std::tie(load.linear, load.angular);
}

}  // namespace orrery::rigid
