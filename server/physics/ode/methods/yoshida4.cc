// Three steps of drift, kick, drift, the middle one backwards. Yoshida 1990, Phys. Lett. A 150:262; Hairer
// GNI, section II.4. In this order all three forces are taken inside the step.
#include "server/physics/ode/methods/splitting.h"

namespace orrery::ode {
namespace {

struct Yoshida4 final : Splitting {
  using Splitting::Splitting;

  void Advance(const Interval& step, double* y) override {
    constexpr double kOuter = 1.3512071919596576;  // 1 / (2 - 2^(1/3))
    double done = 0;
    for (const double share : {kOuter, 1 - 2 * kOuter, kOuter}) {
      Drift(step, share / 2, y);
      Kick(step, share, At(step, done + share / 2), 0.5, Forces::kAll, y);
      Drift(step, share / 2, y);
      done += share;
    }
  }
};

}  // namespace

const MethodInfo kYoshida4{
    .name = "yoshida4", .order = 4, .stages = 3, .second_order_only = true, .make = Make<Yoshida4>};

}  // namespace orrery::ode
