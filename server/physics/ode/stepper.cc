// The choice of steps follows Hairer, Norsett and Wanner, Solving Ordinary Differential Equations I, section
// II.4.
#include "server/physics/ode/stepper.h"

#include <utility>

#include "server/physics/math/elementary.h"
#include "server/physics/ode/tuning.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {

std::string TroubleText(const Breakdown& breakdown) {
  const std::string cause = breakdown.trouble == Trouble::kNewton
                                ? "Newton's method found no solution for the implicit step"
                            : breakdown.trouble == Trouble::kKick
                                ? "the iteration for a force that depends on velocity did not converge"
                                : "the constraints could not be met";
  return cause +
         (breakdown.step_collapsed ? ", however short the step" : ". Use more substeps, or give a tolerance");
}

Stepper::Stepper(System& system, const IntegratorDef& def, size_t events, OnEvent on_event)
    : system_(system),
      shape_(system.shape),
      def_(def),
      info_(*def.method),
      embedded_(def.tolerance && info_.estimate_order > 0),
      events_(events),
      on_event_(std::move(on_event)),
      method_(info_.make(system, def_.tolerance ? &*def_.tolerance : nullptr)),
      just_rejected_(shape_.lanes) {
  for (auto* vector : {&rate_, &out_, &middle_, &middle_rate_, &whole_}) Resize(*vector, shape_.size());
  for (Lanes* lanes : {&t_, &h_, &end_, &half_h_, &middle_t_, &error_}) lanes->resize(shape_.lanes);
}

void Stepper::Take(const Interval& step, const double* y, const double* rate, double* out) {
  YieldPoint(5 * shape_.size());
  method_->Step(step, y, rate, out);
  if (!system_.traits.constrained || info_.keeps_constraints) return;
  system_.ProjectPositions(step.end, out, nullptr, nullptr);
  system_.ProjectVelocities(step.end, out);
}

bool Stepper::IsSound(const double* y, size_t lane) const {
  for (size_t i = lane; i < shape_.size(); i += shape_.lanes) {
    if (!std::isfinite(y[i])) return false;
  }
  return system_.troubles[lane] == Trouble::kNone;
}

std::optional<Breakdown> Stepper::March(const Tile& tile, const Grid& grid, int64_t first, int64_t last,
                                        Counters& counters) {
  const bool can_have_trouble = info_.implicit || info_.second_order_only || system_.traits.constrained;
  const int64_t evaluations = system_.evaluations;
  std::ranges::fill(system_.troubles, Trouble::kNone);
  const double h = grid.h();
  for (int64_t k = first; k < last; ++k) {
    const double t = grid.Time(k), end = grid.Time(k + 1);
    if (!system_.StepAtOnce(t, end, tile.y)) {
      std::ranges::fill(t_, t);
      std::ranges::fill(h_, h);
      std::ranges::fill(end_, end);
      if (info_.needs_rate) system_.Rate(t_.data(), tile.y, rate_.data());
      Take({t_.data(), h_.data(), end_.data()}, tile.y, rate_.data(), tile.y);
    }
    if (AllFinite(tile.y, shape_.size()) &&
        !(can_have_trouble && std::ranges::max(system_.troubles) != Trouble::kNone))
      continue;
    for (size_t lane = 0; lane < tile.copies; ++lane) {
      if (!IsSound(tile.y, lane)) return Breakdown{lane, t, system_.troubles[lane], false};
    }
  }
  const auto copies = static_cast<int64_t>(tile.copies);
  counters.Add({copies * (system_.evaluations - evaluations), copies * (last - first), 0});
  return std::nullopt;
}

// Leaves the result in out_, and its error in error_.
void Stepper::Attempt(const Interval& step, const double* y) {
  std::ranges::fill(system_.troubles, Trouble::kNone);
  if (!def_.tolerance || embedded_) {
    Take(step, y, rate_.data(), out_.data());
    if (embedded_) method_->Error(step, y, rate_.data(), out_.data(), error_.data());
    return;
  }
  for (size_t lane = 0; lane < shape_.lanes; ++lane) {
    half_h_[lane] = step.h[lane] / 2;
    middle_t_[lane] = step.t[lane] + half_h_[lane];
  }
  Take(step, y, rate_.data(), whole_.data());
  Take({step.t, half_h_.data(), middle_t_.data()}, y, rate_.data(), middle_.data());
  if (info_.needs_rate) system_.Rate(middle_t_.data(), middle_.data(), middle_rate_.data());
  Take({middle_t_.data(), half_h_.data(), step.end}, middle_.data(), middle_rate_.data(), out_.data());
  // Richardson's estimate of the error of the two halves.
  const double scale = 1 / (std::ldexp(1, info_.order) - 1);
  for (size_t i = 0; i < shape_.size(); ++i) whole_[i] = scale * (out_[i] - whole_[i]);
  ErrorNorm(shape_, *def_.tolerance, whole_.data(), y, out_.data(), error_.data());
}

void Stepper::ChooseFirstSteps(const Tile& tile, const Grid& grid) {
  Lanes size(shape_.lanes), speed(shape_.lanes), bend(shape_.lanes);
  ErrorNorm(shape_, *def_.tolerance, tile.y, tile.y, tile.y, size.data());
  ErrorNorm(shape_, *def_.tolerance, rate_.data(), tile.y, tile.y, speed.data());
  for (size_t lane = 0; lane < shape_.lanes; ++lane) {
    const bool usable = size[lane] > 1e-5 && speed[lane] > 1e-5 && std::isfinite(speed[lane]);
    h_[lane] = std::min(usable ? 0.01 * size[lane] / speed[lane] : 1e-6 * grid.h(), grid.end - tile.t[lane]);
    end_[lane] = std::min(tile.t[lane] + h_[lane], grid.end);
  }
  Combine(shape_, tile.y, h_.data(), {1, rate_.data()}, middle_.data());
  system_.Rate(end_.data(), middle_.data(), whole_.data());
  for (size_t i = 0; i < shape_.size(); ++i) whole_[i] -= rate_[i];
  ErrorNorm(shape_, *def_.tolerance, whole_.data(), tile.y, tile.y, bend.data());
  for (size_t lane = 0; lane < shape_.lanes; ++lane) {
    const double power = 1.0 / (embedded_ ? info_.estimate_order : info_.order + 1);
    const double guess =
        math::Apply(math::Function::kPow, 0.01 / std::max(speed[lane], bend[lane] / h_[lane]), power);
    if (tile.h[lane] == 0) tile.h[lane] = guess > 0 ? std::min(100 * h_[lane], guess) : h_[lane];
  }
}

// After an attempt of h_[lane], which the end of the grid may have cut short of what was `planned`.
double Stepper::NextStep(size_t lane, double planned) const {
  const double h = h_[lane], error = error_[lane];
  if (!std::isfinite(error)) return h / (system_.troubles[lane] == Trouble::kNone ? 5 : 2);
  double factor = 0;
  if (embedded_) {
    factor =
        std::clamp(kTuning.step_safety * growth_[lane], kTuning.min_step_factor, kTuning.max_step_factor);
  } else {
    factor = error > 1 ? 0.5 : error < std::ldexp(0.8, -info_.order - 1) ? 2 : 1;
  }
  if (just_rejected_[lane] != 0) factor = std::min(factor, 1.0);
  return factor >= 1 ? std::max(h * factor, planned) : h * factor;
}

// Fixed steps that come through Continue have one lane. Its h is 0, unless a step has been halved.
static double FixedEnd(const Tile& tile, const Grid& grid) {
  const double next = grid.Time(static_cast<int64_t>((*tile.t - grid.start) / grid.h() + 1e-6) + 1);
  return *tile.h > 0 && *tile.t + 1.001 * *tile.h < next ? *tile.t + *tile.h : next;
}

std::optional<Breakdown> Stepper::Continue(const Tile& tile, const Grid& grid, int64_t attempts,
                                           Counters& counters) {
  const auto is_active = [&](double t) { return t < grid.end; };
  const bool adaptive = def_.tolerance.has_value();
  std::ranges::fill(just_rejected_, 0);
  for (bool rate_is_fresh = false; attempts > 0; --attempts) {
    const auto active = std::count_if(tile.t, tile.t + tile.copies, is_active);
    if (active == 0) break;
    const int64_t evaluations = system_.evaluations;
    const bool first = adaptive && std::find(tile.h, tile.h + shape_.lanes, 0) != tile.h + shape_.lanes;
    if (!adaptive) system_.BeforeStep(FixedEnd(tile, grid) - *tile.t, tile.y);
    if (!rate_is_fresh && (info_.needs_rate || embedded_ || first))
      system_.Rate(tile.t, tile.y, rate_.data());
    if (first) ChooseFirstSteps(tile, grid);

    for (size_t lane = 0; lane < shape_.lanes; ++lane) {
      const double t = tile.t[lane];
      const double end = adaptive ? t + std::min(tile.h[lane], grid.h()) : FixedEnd(tile, grid);
      // A sliver of a step at the end would be wasted.
      end_[lane] =
          grid.end - end < 1e-3 * (end - t) && just_rejected_[lane] == 0 ? grid.end : std::min(end, grid.end);
      h_[lane] = end_[lane] - t;
    }
    Attempt({tile.t, h_.data(), end_.data()}, tile.y);

    YieldPoint(5 * shape_.size());
    if (adaptive && embedded_) {
      std::ranges::fill(growth_, -1.0 / info_.estimate_order);
      math::ApplyToRow(math::Function::kPow, error_.data(), growth_.data(), shape_.lanes, growth_.data());
    }
    const double* const end_rate = embedded_ && system_.traits.guards == 0 ? method_->EndRate() : nullptr;
    rate_is_fresh = true;
    for (size_t lane = 0; lane < shape_.lanes; ++lane) {
      const double t = tile.t[lane];
      if (!is_active(t)) continue;
      if (!IsSound(out_.data(), lane)) error_[lane] = HUGE_VAL;
      const bool accepted = error_[lane] <= 1;
      if (adaptive) tile.h[lane] = NextStep(lane, tile.h[lane]);
      const bool halves = system_.traits.halves_failed_steps && system_.troubles[lane] == Trouble::kNewton &&
                          h_[lane] > grid.h() / 2000;
      if (!adaptive)
        tile.h[lane] = accepted ? 2 * tile.h[lane] * (tile.h[lane] < grid.h() / 2 ? 1 : 0) : h_[lane] / 2;
      if (adaptive ? tile.h[lane] < 2e-15 * std::abs(t) + 1e-290 : !accepted && !halves) {
        error_[lane] = 0;
        return Breakdown{std::min(lane, tile.copies - 1), t, system_.troubles[lane], adaptive};
      }
      just_rejected_[lane] = accepted ? 0 : 1;
      if (lane < tile.copies) ++(accepted ? counters.accepted : counters.rejected);
      if (!adaptive) error_[lane] = 0;
      if (!accepted) continue;
      rate_is_fresh = rate_is_fresh && end_rate != nullptr;
      if (system_.traits.guards > 0) {
        if (system_.LocatesCrossings()) {
          attempts -= FollowGuards(tile, grid);
        } else {
          *tile.t = end_[0];
          std::ranges::copy(out_, tile.y);
        }
        system_.AfterStep(tile.y);
        if (system_.troubles[0] != Trouble::kNone) return Breakdown{0, *tile.t, system_.troubles[0], true};
        continue;
      }
      tile.t[lane] = end_[lane];
      for (size_t i = lane; i < shape_.size(); i += shape_.lanes) {
        tile.y[i] = out_[i];
        if (end_rate != nullptr) rate_[i] = end_rate[i];
      }
    }
    counters.evaluations += active * (system_.evaluations - evaluations);
  }
  return std::nullopt;
}

// Accepts the step as far as its first impact or stop, and returns how many probes that took. The dense
// output is the method's own step to a time inside it, so it has the method's order, and keeps the
// constraints.
int64_t Stepper::FollowGuards(const Tile& tile, const Grid& grid) {
  int64_t probes = 0;
  const auto measure = [&](double t, const double* y) {
    YieldPoint(200 + 50 * system_.traits.guards);
    Probe probe{t, {y, y + shape_.rows}, std::vector<double>(2 * system_.traits.guards)};
    system_.Guards(&t, y, probe.guards.data());
    return probe;
  };
  const auto probe = [&](double t) {
    const double h = t - *tile.t;
    ++probes;
    if (def_.tolerance && !embedded_) {
      Attempt({tile.t, &h, &t}, tile.y);
    } else {
      Take({tile.t, &h, &t}, tile.y, rate_.data(), out_.data());
    }
    return measure(t, out_.data());
  };

  const Probe end = measure(end_[0], out_.data());
  std::optional<Crossing> cut;
  FindCrossings(measure(*tile.t, tile.y), end, probe, [&](const Crossing& crossing) {
    if (crossing.guard < events_ ? on_event_(crossing) : !crossing.rising) cut = crossing;
    return !cut;
  });
  // A contact that began the step on the wrong side has no crossing to find.
  for (size_t guard = events_; guard < system_.traits.guards && !cut; ++guard) {
    if (end.guards[guard] < 0) cut = Crossing{guard, false, end};
  }
  system_.troubles[0] = Trouble::kNone;
  const Probe& reached = cut ? cut->at : end;
  std::ranges::copy(reached.state, tile.y);
  *tile.t = cut && cut->guard < events_ ? HUGE_VAL : reached.t;
  if (cut && cut->guard >= events_)
    system_.Switch(cut->guard - events_, tile.t, tile.y, grid.end - grid.start);
  return probes;
}

}  // namespace orrery::ode
