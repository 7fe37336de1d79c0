// Impacts are taken two bodies at a time, by Newton's law with Coulomb friction, so that they travel through
// a row of balls. An impulse at time t is given at the start of the substep, and the bodies are set back by
// what it would add before t. That is exact for bodies in free flight.
#include <utility>

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/solver/workspace.h"

namespace orrery::rigid {
namespace {

constexpr int kMaxSweeps = 200;
constexpr int kMaxPasses = 60;

// A slot's velocity during an impact.
struct Party {
  Party(const Workspace& work, uint32_t slot)
      : velocity(work.velocity[slot].linear.xyz()),
        spin(work.velocity[slot].angular.xyz()),
        inverse_mass(work.velocity[slot].linear.w) {}

  void FindInertia(const Workspace& work, uint32_t slot) {
    axes = (QuatOf(work.swing[slot].linear) * QuatOf(work.attitude[slot].linear)).Matrix();
    inverse_moments = work.attitude[slot].angular.xyz();
  }
  Vec3 VelocityAt(const Vec3& arm) const { return velocity + Cross(spin, arm); }
  Vec3 SpinFrom(const Vec3& momentum) const { return axes * Times(inverse_moments, axes.Into(momentum)); }
  double InverseEffectiveMass(const Vec3& arm, const Vec3& p, const Vec3& q) const {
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
  Contact* contact;
  size_t point;
  double time;
  Vec3 normal, arm_a, arm_b, before, impulse;
  double normal_give, tangent_give;
};

class Impact {
 public:
  Impact(Workspace& work, uint32_t a, uint32_t b, double h)
      : work_(work),
        slot_a_(a),
        slot_b_(b),
        h_(h),
        a_(work, a),
        b_(work, b),
        pull_(2 / h * (work.outside[b].linear.xyz() - work.outside[a].linear.xyz())) {}

  // Notes a contact's hits from `earliest` on. A slow one is left to the solver.
  void Find(Contact& contact, size_t points, double earliest) {
    const SpatialVector &shift_a = work_.shift[slot_a_], &shift_b = work_.shift[slot_b_];
    const Vec3 normal = contact.normal.xyz();
    const double pull = Dot(pull_, normal);
    const double load = contact.forces.x + contact.forces.y + contact.forces.z + contact.forces.w;
    const double least =
        2 * h_ * (std::abs(pull) + load * (a_.inverse_mass + b_.inverse_mass)) + 1e-3 * contact.arm_b[0].w;
    for (size_t i = 0; i < points; ++i) {
      const Vec3 arm_a = contact.arm_a[i].xyz(), arm_b = contact.arm_b[i].xyz();
      const double rate = Dot(b_.VelocityAt(arm_b) - a_.VelocityAt(arm_a), normal),
                   speed = -(rate + pull * earliest);
      if (!(speed > least)) continue;
      const Vec3 moved = shift_b.linear.xyz() + Cross(shift_b.angular.xyz(), arm_b) - shift_a.linear.xyz() -
                         Cross(shift_a.angular.xyz(), arm_a);
      const double gap =
          std::max(contact.arm_a[i].w + Dot(moved, normal) + (rate + pull * earliest / 2) * earliest, 0.0);
      const double time = earliest + 2 * gap / (speed + std::sqrt(speed * speed - 2 * pull * gap));
      if (time < 1.05 * h_) hits_.push_back({&contact, i, time, normal, arm_a, arm_b});
    }
  }

  // Solves the first hit together with those that come all but at once. Returns its time, if that is in the
  // substep.
  std::optional<double> Solve() {
    double time = h_;
    for (const Hit& hit : hits_) time = std::min(time, hit.time);
    if (time >= h_) return std::nullopt;
    hits_.erase(std::remove_if(hits_.begin(), hits_.end(),
                               [&](const Hit& hit) { return hit.time > time + 0.05 * h_; }),
                hits_.end());
    a_.FindInertia(work_, slot_a_);
    b_.FindInertia(work_, slot_b_);
    const auto slip = [&](const Hit& hit) {
      return b_.VelocityAt(hit.arm_b) - a_.VelocityAt(hit.arm_a) + time * pull_;
    };
    const auto push = [&](Hit& hit, const Vec3& impulse) {
      hit.impulse += impulse;
      a_.Push(hit.arm_a, -impulse);
      b_.Push(hit.arm_b, impulse);
      return Square(impulse);
    };
    int passes = 4;
    for (Hit& hit : hits_) {
      const auto give = [&](const Vec3& p, const Vec3& q) {
        return a_.InverseEffectiveMass(hit.arm_a, p, q) + b_.InverseEffectiveMass(hit.arm_b, p, q);
      };
      const Vec3 u = Perpendicular(hit.normal), v = Cross(hit.normal, u);
      hit.before = slip(hit);
      hit.normal_give = give(hit.normal, hit.normal);
      hit.tangent_give = std::max(give(u, u), give(v, v)) + std::abs(give(u, v));
      if (hit.contact->grip_impulse.w > 0) passes = kMaxPasses;
    }
    for (int pass = 0; pass < passes; ++pass) {
      YieldPoint(100 * hits_.size());
      double change = 0, size = 0;
      for (Hit& hit : hits_) {
        const double wanted =
            -Dot(hit.contact->grip_impulse.w * hit.before + slip(hit), hit.normal) / hit.normal_give;
        change += push(hit, std::max(wanted, -Dot(hit.impulse, hit.normal)) * hit.normal);
      }
      for (Hit& hit : hits_) {
        const double load = std::max(Dot(hit.impulse, hit.normal), 0.0), limit = hit.contact->normal.w * load;
        Vec3 grip = hit.impulse - slip(hit) / hit.tangent_give;
        grip -= Dot(grip, hit.normal) * hit.normal;
        if (Norm(grip) > limit) grip = limit / Norm(grip) * grip;
        change += push(hit, grip + load * hit.normal - hit.impulse);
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
    Apply(slot_a_, a_, share, time);
    Apply(slot_b_, b_, share, time);
    for (const Hit& hit : hits_) {
      const double load = Dot(hit.impulse, hit.normal);
      Float4& grip = hit.contact->grip_impulse;
      Lane(hit.contact->impulses, hit.point) += static_cast<float>(share * load);
      grip = ToFloat4(grip.xyz() + share * (hit.impulse - load * hit.normal), grip.w);
    }
    return time;
  }

 private:
  void Apply(uint32_t slot, const Party& party, double share, double time) {
    if (slot >= work_.dynamic) return;
    const Vec3 linear = share * (party.velocity - work_.velocity[slot].linear.xyz());
    const Vec3 angular = share * (party.spin - work_.velocity[slot].angular.xyz());
    const auto add = [&](SpatialVector& twin, double scale) {
      twin = {ToFloat4(twin.linear.xyz() + scale * linear, twin.linear.w),
              ToFloat4(twin.angular.xyz() + scale * angular)};
    };
    add(work_.velocity[slot], 1);
    add(work_.mark[slot], 1);
    add(work_.shift[slot], -time);

    // A stick's axes are set back with it.
    const Quat swing = QuatOf(work_.swing[slot].linear), back = Quat::Turn(-time * angular);
    const Quat rotation = swing.Inverse() * back * swing * QuatOf(work_.attitude[slot].linear);
    work_.attitude[slot].linear = ToFloat4(rotation.v, rotation.w);
    if (work_.swing[slot].angular.x == 0) return;
    const Quat kept = swing * (swing.Inverse() * back * swing).Inverse();
    work_.swing[slot].linear = ToFloat4(kept.v, kept.w);
  }

  Workspace& work_;
  const uint32_t slot_a_, slot_b_;
  const double h_;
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
    for (size_t first = 0, last = 0; first < work.candidates.size(); first = last) {
      const Candidate& candidate = work.candidates[first];
      while (last < work.candidates.size() && work.candidates[last].a == candidate.a &&
             work.candidates[last].b == candidate.b)
        ++last;
      YieldPoint(50 * (last - first));
      Latest &a = latest[candidate.a], &b = latest[candidate.b];
      if (std::max(a.sweep, b.sweep) < sweep - 1) continue;
      Impact impact(work, candidate.a, candidate.b, h);
      for (size_t i = first; i < last; ++i) {
        const uint32_t pair = work.candidates[i].pair;
        // Only a bounce is passed on. The solver is quicker at sharing out the rest.
        if (sweep == 1 || model.contacts[pair].grip_impulse.w > 0)
          impact.Find(model.contacts[pair], model.pairs[pair].points, std::max(a.time, b.time));
      }
      const std::optional<double> time = impact.Solve();
      if (!time) continue;
      if (candidate.a < work.dynamic) a = {sweep, *time};
      if (candidate.b < work.dynamic) b = {sweep, *time};
      hit = true;
    }
  }
  return sweep > 2;
}

}  // namespace orrery::rigid
