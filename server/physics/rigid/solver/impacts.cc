// Impacts are taken one pair at a time, by Newton's law with Coulomb friction, so that they travel through a
// row of balls. An impulse at time t is given at the start of the substep, and the bodies are set back by
// what it would add before t. That is exact for bodies in free flight.
#include <utility>

#include "server/physics/rigid/solver/workspace.h"

namespace orrery::rigid {
namespace {

constexpr int kMaxSweeps = 200;
constexpr int kMaxPasses = 30;

// A slot's velocity during an impact.
struct Party {
  Party(const Workspace& work, uint32_t slot)
      : velocity(work.velocity[slot].linear.xyz()),
        spin(work.velocity[slot].angular.xyz()),
        inverse_mass(work.velocity[slot].linear.w) {}

  void FindInertia(const Twin& attitude) {
    axes = Quat{attitude.linear.w, attitude.linear.xyz()}.Matrix();
    inverse_moments = attitude.angular.xyz();
  }
  Vec3 VelocityAt(const Vec3& arm) const { return velocity + Cross(spin, arm); }
  Vec3 SpinFrom(const Vec3& momentum) const { return axes * Times(inverse_moments, axes.Into(momentum)); }
  double Give(const Vec3& arm, const Vec3& p, const Vec3& q) const {
    return inverse_mass * Dot(p, q) + Dot(Cross(arm, p), SpinFrom(Cross(arm, q)));
  }
  void Push(const Vec3& arm, const Vec3& impulse) {
    velocity += inverse_mass * impulse;
    spin += SpinFrom(Cross(arm, impulse));
  }

  Vec3 velocity, spin;
  double inverse_mass;
  Mat3 axes;
  Vec3 inverse_moments;
};

struct Hit {
  size_t point;
  double time, speed;
  Vec3 arm_a, arm_b, before, impulse;
  double normal_give, tangent_give;
};

class Impact {
 public:
  Impact(Model& model, Workspace& work, const Candidate& candidate, double h)
      : work_(work),
        candidate_(candidate),
        contact_(model.contacts[candidate.pair]),
        points_(model.pairs[candidate.pair].points),
        h_(h),
        normal_(contact_.normal.xyz()),
        a_(work, candidate.a),
        b_(work, candidate.b),
        pull_(2 / h * (work.outside[candidate.b].linear.xyz() - work.outside[candidate.a].linear.xyz())) {}

  // The time of the first hit from `earliest` on, or none within the substep. A slow one is left to the
  // solver.
  std::optional<double> Find(double earliest) {
    const Twin &shift_a = work_.shift[candidate_.a], &shift_b = work_.shift[candidate_.b];
    const double pull = Dot(pull_, normal_);
    const double load = contact_.forces.x + contact_.forces.y + contact_.forces.z + contact_.forces.w;
    double first = h_;
    for (size_t i = 0; i < points_; ++i) {
      const Vec3 arm_a = contact_.arm_a[i].xyz(), arm_b = contact_.arm_b[i].xyz();
      const double rate = Dot(b_.VelocityAt(arm_b) - a_.VelocityAt(arm_a), normal_),
                   speed = -(rate + pull * earliest);
      const double least = 2 * h_ * (std::abs(pull) + load * (a_.inverse_mass + b_.inverse_mass)) +
                           1e-3 * std::min(Norm(arm_a), Norm(arm_b));
      if (!(speed > least)) continue;
      const Vec3 moved = shift_b.linear.xyz() + Cross(shift_b.angular.xyz(), arm_b) - shift_a.linear.xyz() -
                         Cross(shift_a.angular.xyz(), arm_a);
      const double gap =
          std::max(contact_.arm_a[i].w + Dot(moved, normal_) + (rate + pull * earliest / 2) * earliest, 0.0);
      const double arrival = std::sqrt(speed * speed - 2 * pull * gap),
                   time = earliest + 2 * gap / (speed + arrival);
      if (!(time < 1.05 * h_)) continue;
      hits_.push_back({i, time, arrival, arm_a, arm_b});
      first = std::min(first, time);
    }
    if (first >= h_) return std::nullopt;
    hits_.erase(std::remove_if(hits_.begin(), hits_.end(),
                               [&](const Hit& hit) { return hit.time > first + 0.05 * h_; }),
                hits_.end());
    return first;
  }

  void Solve(double time) {
    a_.FindInertia(work_.attitude[candidate_.a]);
    b_.FindInertia(work_.attitude[candidate_.b]);
    const Vec3 u = Perpendicular(normal_), v = Cross(normal_, u);
    const auto slip = [&](const Hit& hit) {
      return b_.VelocityAt(hit.arm_b) - a_.VelocityAt(hit.arm_a) + time * pull_;
    };
    const auto push = [&](Hit& hit, const Vec3& impulse) {
      hit.impulse += impulse;
      a_.Push(hit.arm_a, -impulse);
      b_.Push(hit.arm_b, impulse);
      return Square(impulse);
    };
    for (Hit& hit : hits_) {
      const auto give = [&](const Vec3& p, const Vec3& q) {
        return a_.Give(hit.arm_a, p, q) + b_.Give(hit.arm_b, p, q);
      };
      hit.before = slip(hit);
      hit.normal_give = give(normal_, normal_);
      hit.tangent_give = std::max(give(u, u), give(v, v)) + std::abs(give(u, v));
    }
    const double restitution = contact_.grip_impulse.w, friction = contact_.normal.w;
    for (int pass = 0; pass < (restitution > 0 ? kMaxPasses : 4); ++pass) {
      double change = 0, size = 0;
      for (Hit& hit : hits_) {
        const double wanted = -Dot(restitution * hit.before + slip(hit), normal_) / hit.normal_give;
        change += push(hit, std::max(wanted, -Dot(hit.impulse, normal_)) * normal_);
      }
      for (Hit& hit : hits_) {
        const double load = std::max(Dot(hit.impulse, normal_), 0.0);
        Vec3 grip = hit.impulse - slip(hit) / hit.tangent_give;
        grip -= Dot(grip, normal_) * normal_;
        if (Norm(grip) > friction * load) grip = friction * load / Norm(grip) * grip;
        change += push(hit, grip + load * normal_ - hit.impulse);
        size += load * load;
      }
      if (change <= 1e-13 * size) break;
    }

    // With friction, Newton's law can add energy (Kane 1984). Such an impulse is cut down until it adds none.
    double taken = 0, given = 0;
    for (const Hit& hit : hits_) {
      taken -= Dot(hit.impulse, hit.before);
      given += Dot(hit.impulse, slip(hit) - hit.before) / 2;
    }
    const double share = given > taken ? std::max(taken, 0.0) / given : 1;
    Apply(candidate_.a, a_, share, time);
    Apply(candidate_.b, b_, share, time);
    for (const Hit& hit : hits_) {
      const double load = Dot(hit.impulse, normal_);
      Lane(contact_.impulses, hit.point) += static_cast<float>(share * load);
      contact_.grip_impulse =
          ToFloat4(contact_.grip_impulse.xyz() + share * (hit.impulse - load * normal_), restitution);
    }
  }

 private:
  void Apply(uint32_t slot, const Party& party, double share, double time) {
    if (slot >= work_.dynamic) return;
    const Vec3 linear = share * (party.velocity - work_.velocity[slot].linear.xyz());
    const Vec3 angular = share * (party.spin - work_.velocity[slot].angular.xyz());
    const auto add = [&](Twin& twin, double scale) {
      twin = {ToFloat4(twin.linear.xyz() + scale * linear, twin.linear.w),
              ToFloat4(twin.angular.xyz() + scale * angular)};
    };
    add(work_.velocity[slot], 1);
    add(work_.mark[slot], 1);
    add(work_.shift[slot], -time);

    // Setting the rotation back must not change the angular momentum.
    Float4& stored = work_.attitude[slot].linear;
    const Quat rotation = Quat::Turn(-time * angular) * Quat{stored.w, stored.xyz()};
    stored = ToFloat4(rotation.v, rotation.w);
    const Vec3 spin = work_.velocity[slot].angular.xyz(), own = party.axes.Into(spin),
               &w = party.inverse_moments;
    const Vec3 momentum = party.axes * Vec3{own.x / w.x, own.y / w.y, own.z / w.z};
    const Vec3 correction = rotation * Times(w, rotation.Inverse() * momentum) - spin;
    for (Twin* twin : {&work_.velocity[slot], &work_.mark[slot]})
      twin->angular = ToFloat4(twin->angular.xyz() + correction);
  }

  Workspace& work_;
  const Candidate& candidate_;
  Contact& contact_;
  const size_t points_;
  const double h_;
  const Vec3 normal_;
  Party a_, b_;
  const Vec3 pull_;  // b's acceleration from a's
  absl::InlinedVector<Hit, 4> hits_;
};

}  // namespace

bool SolveImpacts(Model& model, Workspace& work, double h) {
  if (work.candidates.empty()) return false;
  struct Latest {
    int sweep = 0;
    double time = 0;
  };
  std::vector<Latest> latest(work.velocity.size());
  int sweep = 1;
  for (bool hit = true; std::exchange(hit, false) && sweep < kMaxSweeps; ++sweep) {
    for (const Candidate& candidate : work.candidates) {
      Latest &a = latest[candidate.a], &b = latest[candidate.b];
      // Only a bounce is passed on. The solver is quicker at sharing out the rest.
      if (std::max(a.sweep, b.sweep) < sweep - 1 ||
          (sweep > 1 && model.contacts[candidate.pair].grip_impulse.w == 0))
        continue;
      Impact impact(model, work, candidate, h);
      const std::optional<double> time = impact.Find(std::max(a.time, b.time));
      if (!time) continue;
      impact.Solve(*time);
      if (candidate.a < work.dynamic) a = {sweep, *time};
      if (candidate.b < work.dynamic) b = {sweep, *time};
      hit = true;
    }
  }
  return sweep > 2;
}

}  // namespace orrery::rigid
