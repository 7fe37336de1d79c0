#include "server/physics/rigid/free_motion.h"

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {
namespace {

// Splits the energy into that of a sphere and two corrections, as the solver does. See Spinner in
// bodies-inl.h.
Quat Tumble(const Body& body, const Vec3& momentum, double dt) {
  const Vec3& w = body.inverse_inertia;
  const bool is_symmetric = w.x - w.y < 1e-12 * w.x || w.y - w.z < 1e-12 * w.x;
  const auto substeps = static_cast<int>(
      is_symmetric ? 1
                   : std::clamp(std::ceil(Norm(body.spin) * dt / kTuning.max_free_substep_angle), 1.0,
                                kTuning.max_free_substeps));
  const double h = dt / substeps;
  Quat rotation = body.pose.rotation;
  Vec3 own = rotation.Inverse() * momentum;
  const auto turn_about = [&](int axis, double time) {
    Vec3 turn;
    turn[axis] = time * (w[axis] - w.y) * own[axis];
    const Quat step = Quat::Turn(turn);
    rotation = rotation * step;
    own = step.Inverse() * own;
  };
  for (int i = 0; i < substeps && w.x > w.z; ++i) {
    turn_about(2, i == 0 ? h / 2 : h);
    turn_about(0, h);
  }
  if (w.x > w.z) turn_about(2, h / 2);
  return (Quat::Turn(dt * w.y * momentum) * rotation).Normalized();
}

struct Whole {
  Whole(const Model& model, const std::vector<uint32_t>& bodies) {
    double mass = 0;
    for (const uint32_t index : bodies) {
      YieldPoint(30);
      const Body& body = model.bodies[index];
      mass += body.mass;
      center += body.mass * body.pose.position;
      velocity += body.mass * body.velocity;
    }
    center = center / mass;
    velocity = velocity / mass;
    for (const uint32_t index : bodies) {
      YieldPoint(30);
      const Body& body = model.bodies[index];
      momentum +=
          body.AngularMomentum() + body.mass * Cross(body.pose.position - center, body.velocity - velocity);
    }
  }

  Vec3 center, velocity, momentum;
};

}  // namespace

void Fly(Body& body, const Vec3& gravity, double dt) {
  const Vec3 gain = dt * (gravity + body.inverse_mass * body.force);
  body.shift = dt * (body.velocity + gain / 2);
  body.pose.position += body.shift;
  body.velocity += gain;
  body.turn = 0;
  if (Square(body.spin) + Square(body.torque) > 0) {
    const Vec3 momentum = body.AngularMomentum() + dt / 2 * body.torque;
    const Quat before = body.pose.rotation;
    body.pose.rotation = Tumble(body, momentum, dt);
    body.spin = body.SpinFrom(momentum + dt / 2 * body.torque);
    body.turn = 2 * Norm((body.pose.rotation * before.Inverse()).v);
  }
  body.still_time = Square(body.shift) + Square(gain) + body.turn == 0 ? body.still_time + dt : 0;
}

SpinKeeper::SpinKeeper(const Model& model, const std::vector<uint32_t>& bodies, double dt) : bodies_(bodies) {
  const Whole whole(model, bodies);
  momentum_ = whole.momentum;
  for (const uint32_t index : bodies) {
    YieldPoint(30);
    const Body& body = model.bodies[index];
    momentum_ += dt * (body.torque +
                       Cross(body.pose.position - whole.center + dt / 2 * (body.velocity - whole.velocity),
                             body.force));
  }
}

void SpinKeeper::Restore(Model& model) const {
  const Whole whole(model, bodies_);
  std::array<Vec3, 3> inertia;
  for (const uint32_t index : bodies_) {
    YieldPoint(50);
    const Body& body = model.bodies[index];
    const Mat3 axes = body.pose.rotation.Matrix();
    const Vec3 arm = body.pose.position - whole.center;
    for (int i = 0; i < 3; ++i) {
      inertia[i] += body.mass * (Square(arm) * Mat3()[i] - arm[i] * arm);
      for (int k = 0; k < 3; ++k) inertia[i] += axes[k][i] / body.inverse_inertia[k] * axes[k];
    }
  }
  const auto& [a, b, c] = inertia;
  const Vec3 spin =
      Mat3{{Cross(b, c), Cross(c, a), Cross(a, b)}} * (momentum_ - whole.momentum) / Dot(a, Cross(b, c));
  if (!std::isfinite(Square(spin))) return;
  for (const uint32_t index : bodies_) {
    YieldPoint(50);
    Body& body = model.bodies[index];
    body.spin += spin;
    body.velocity += Cross(spin, body.pose.position - whole.center);
  }
}

}  // namespace orrery::rigid
