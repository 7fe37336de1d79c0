#include "server/physics/rigid/free_motion.h"

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {
namespace {

// Splits the energy into that of a sphere and two corrections, as the solver does. See Spinner in
// bodies-inl.h.
Quat Tumble(const Vec3& w, Quat rotation, const Vec3& spin, const Vec3& momentum, double dt) {
  const bool is_lopsided = w.x - w.z > 1e-12 * w.x;
  const bool is_symmetric = w.x - w.y < 1e-12 * w.x || w.y - w.z < 1e-12 * w.x;
  const auto substeps =
      static_cast<int>(is_symmetric ? 1
                                    : std::clamp(std::ceil(Norm(spin) * dt / kTuning.max_free_substep_angle),
                                                 1.0, kTuning.max_free_substeps));
  const double h = dt / substeps;
  Vec3 own = rotation.Inverse() * momentum;
  const auto turn_about = [&](int axis, double time) {
    Vec3 turn;
    turn[axis] = time * (w[axis] - w.y) * own[axis];
    const Quat step = QuickTurn(turn);
    rotation = rotation * step;
    own = step.Inverse() * own;
  };
  for (int i = 0; i < substeps && is_lopsided; ++i) {
    turn_about(2, i == 0 ? h / 2 : h);
    turn_about(0, h);
  }
  if (is_lopsided) turn_about(2, h / 2);
  return (QuickTurn(dt * w.y * momentum) * rotation).Normalized();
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

void Fly(const Vec3& inverse_inertia, const Vec3& acceleration, const Vec3& torque, double dt, Pose& pose,
         Twist& twist) {
  pose.position += dt * (twist.velocity + dt / 2 * acceleration);
  twist.velocity += dt * acceleration;
  if (Square(twist.spin) + Square(torque) == 0) return;
  const Vec3 own = pose.rotation.Inverse() * twist.spin;
  const Vec3 momentum =
      pose.rotation * Vec3{own.x / inverse_inertia.x, own.y / inverse_inertia.y, own.z / inverse_inertia.z} +
      dt / 2 * torque;
  // A turn that is this slight is its own exponential.
  const bool is_slight = Square(torque) == 0 && dt * dt * Square(twist.spin) < 1e-14;
  pose.rotation = is_slight ? (Quat{1, dt / 2 * twist.spin} * pose.rotation).Normalized()
                            : Tumble(inverse_inertia, pose.rotation, twist.spin, momentum, dt);
  twist.spin = pose.rotation * Times(inverse_inertia, pose.rotation.Inverse() * (momentum + dt / 2 * torque));
}

void Fly(Body& body, const Vec3& gravity, double dt) {
  const Vec3 acceleration = gravity + body.inverse_mass * body.force, gain = dt * acceleration;
  const Quat before = body.pose.rotation;
  Twist twist{body.velocity, body.spin};
  body.shift = dt * (body.velocity + gain / 2);
  Fly(body.inverse_inertia, acceleration, body.torque, dt, body.pose, twist);
  body.turn =
      Square(body.spin) + Square(body.torque) > 0 ? 2 * Norm((body.pose.rotation * before.Inverse()).v) : 0;
  std::tie(body.velocity, body.spin) = std::tie(twist.velocity, twist.spin);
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
