// The choice of steps follows Hairer, Norsett and Wanner, Solving Ordinary Differential Equations I, section
// II.4.
#include "server/physics/ode/stepper.h"

#include <utility>

#include "server/physics/math/elementary.h"
#include "server/physics/ode/history.h"
#include "server/physics/ode/rough_power.h"
#include "server/physics/ode/tuning.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

// As shares of the time: the shortest step to start with, and the one below which steps have collapsed.
constexpr double kShortestStart = 1e-12, kCollapsedStep = 2e-15;

// The end of a fixed step. A lane's h is 0, unless a step has been halved.
double FixedEnd(double t, double h, const Grid& grid) {
  const double next = grid.Time(static_cast<int64_t>((t - grid.start) / grid.h() + 1e-6) + 1);
  return h > 0 && t + 1.001 * h < next ? t + h : next;
}

}  // namespace

std::string TroubleText(const Breakdown& breakdown) {
  const std::string remedy =
      breakdown.step_collapsed ? ", however short the step" : ". Use more substeps, or give a tolerance";
  switch (breakdown.trouble) {
    case Trouble::kNewton:
      return "Newton's method found no solution for the implicit step" + remedy;
    case Trouble::kKick:
      return "the iteration for a force that depends on velocity did not converge" + remedy;
    case Trouble::kResiduals:
      return "no values of the algebraic variables were found that make each residual 0. Give an initial "
             "that is nearer, "
             "and see that the residuals decide those variables by themselves (index 1)";
    case Trouble::kChatter:
      return "it happens ever more often, without end. For a contact that comes to rest, use constraints "
             "with a restitution";
    case Trouble::kNegativeDelay:
      return "a delay is negative";
    case Trouble::kLongDelay:
      return "a delay has been raised so far that its past is no longer kept";
    default:
      return "the constraints could not be met" + remedy;
  }
}

Stepper::Stepper(System& system, const IntegratorDef& def)
    : system_(system),
      shape_(system.shape),
      def_(def),
      usual_(def.method->make(system, def_.tolerance ? &*def_.tolerance : nullptr)),
      info_(def.method),
      method_(usual_.get()),
      just_rejected_(shape_.lanes) {
  for (auto* vector : {&rate_, &out_, &end_rate_, &middle_, &middle_rate_, &whole_})
    *vector = Buffer<double>(shape_.size());
  for (Lanes* lanes : {&t_, &h_, &end_, &half_h_, &middle_t_, &error_, &stiffness_, &is_taken_})
    lanes->resize(shape_.lanes);
  for (Numbers* guards : {&guards_, &end_guards_}) Resize(*guards, 2 * system.traits.guards() * shape_.lanes);
}

void Stepper::Take(const Interval& step, const double* y, const double* rate, double* out) {
  YieldPoint(5 * shape_.size());
  method_->Step(step, y, rate, out);
  if (!system_.traits.constrained || info_->keeps_constraints) return;
  system_.ProjectPositions(step.end, out, nullptr, nullptr);
  system_.ProjectVelocities(step.end, out);
}

bool Stepper::IsSound(const double* y, size_t lane) const {
  if (shape_.lanes == 1) return AllFinite(y, shape_.rows) && system_.troubles[0] == Trouble::kNone;
  for (size_t i = lane; i < shape_.size(); i += shape_.lanes) {
    if (!std::isfinite(y[i])) return false;
  }
  return system_.troubles[lane] == Trouble::kNone;
}

std::optional<Breakdown> Stepper::March(const Tile& tile, const Grid& grid, int64_t first, int64_t last,
                                        Counters& counters) {
  const bool can_have_trouble = info_->implicit || info_->second_order_only || system_.traits.constrained;
  const int64_t evaluations = system_.evaluations;
  std::ranges::fill(system_.troubles, Trouble::kNone);
  const double h = grid.h();
  for (int64_t k = first; k < last; ++k) {
    const double t = grid.Time(k), end = grid.Time(k + 1);
    if (!system_.StepAtOnce(t, end, tile.y)) {
      std::ranges::fill(t_, t);
      std::ranges::fill(h_, h);
      std::ranges::fill(end_, end);
      if (info_->needs_rate) system_.Rate(t_.data(), tile.y, rate_.data());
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

void Stepper::Attempt(const Interval& step, const double* y, double* out, double* error) {
  std::ranges::fill(system_.troubles, Trouble::kNone);
  std::fill_n(error, shape_.lanes, 0.0);
  if (!def_.tolerance || is_embedded()) {
    Take(step, y, rate_.data(), out);
    if (is_embedded()) method_->Error(step, y, rate_.data(), out, error);
    return;
  }
  for (size_t lane = 0; lane < shape_.lanes; ++lane) {
    half_h_[lane] = step.h[lane] / 2;
    middle_t_[lane] = step.t[lane] + half_h_[lane];
  }
  Take(step, y, rate_.data(), whole_.data());
  Take({step.t, half_h_.data(), middle_t_.data()}, y, rate_.data(), middle_.data());
  if (info_->needs_rate) system_.Rate(middle_t_.data(), middle_.data(), middle_rate_.data());
  Take({middle_t_.data(), half_h_.data(), step.end}, middle_.data(), middle_rate_.data(), out);
  // Richardson's estimate of the error of the two halves.
  const double scale = 1 / (std::ldexp(1, info_->order) - 1);
  for (size_t i = 0; i < shape_.size(); ++i) whole_[i] = scale * (out[i] - whole_[i]);
  ErrorNorm(shape_, *def_.tolerance, whole_.data(), y, out, error);
}

// The solution inside the last attempt. Unless the method has a formula for it, it is the method's own step
// to that time, which has the method's order.
void Stepper::StateAt(const Tile& tile, double t, double* out) {
  const double h = t - *tile.t;
  ++probes_;
  if (method_->Interpolate({tile.t, h_.data(), end_.data()}, tile.y, h / h_[0], out)) {
    if (!system_.traits.constrained) return;
    system_.ProjectPositions(&t, out, nullptr, nullptr);
    system_.ProjectVelocities(&t, out);
  } else if (def_.tolerance && !is_embedded()) {
    double error = 0;
    Attempt({tile.t, &h, &t}, tile.y, out, &error);
  } else {
    Take({tile.t, &h, &t}, tile.y, rate_.data(), out);
  }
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
    const double power = 1.0 / (is_embedded() ? info_->estimate_order : info_->order + 1);
    const double guess =
        math::Apply(math::Function::kPow, 0.01 / std::max(speed[lane], bend[lane] / h_[lane]), power);
    if (tile.h[lane] == 0)
      tile.h[lane] =
          std::max(guess > 0 ? std::min(100 * h_[lane], guess) : h_[lane], kShortestStart * tile.t[lane]);
  }
}

// After an attempt of h_[lane], which may have been cut short of what was planned.
inline double Stepper::NextStep(const Tile& tile, const Grid& grid, size_t lane, bool is_accepted,
                                std::optional<double> factor) const {
  const double h = h_[lane], error = error_[lane];
  double planned = tile.h[lane];
  if (!def_.tolerance) return !is_accepted ? h / 2 : planned < grid.h() / 2 ? 2 * planned : 0;
  if (!factor && !std::isfinite(error)) return h / (system_.troubles[lane] == Trouble::kNone ? 5 : 2);
  if (!factor && is_embedded()) {
    const double most = info_->takes_noise ? kTuning.max_noisy_step_factor : kTuning.max_step_factor;
    factor = std::clamp(kTuning.step_safety * growth_[lane], kTuning.min_step_factor, most);
  } else if (!factor) {
    factor = error > 1 ? 0.5 : error < std::ldexp(0.8, -info_->order - 1) ? 2 : 1;
  }
  if (just_rejected_[lane] != 0) factor = std::min(*factor, 1.0);
  if (info_->is_multistep)
    planned = std::min(planned, std::max(kTuning.max_step_factor * h, kShortestStart * tile.t[lane]));
  // A sliver before the end of the grid tells nothing.
  return *factor >= 1 || (is_accepted && h < kShortestStart * tile.t[lane] && end_[lane] == grid.end)
             ? std::max(h * *factor, planned)
             : h * *factor;
}

void Stepper::PrepareStart(const Tile& tile, const Grid& grid) {
  const bool is_first =
      def_.tolerance && std::find(tile.h, tile.h + shape_.lanes, 0) != tile.h + shape_.lanes;
  if (!def_.tolerance && system_.BeforeStep(FixedEnd(*tile.t, *tile.h, grid) - *tile.t, tile.y))
    is_start_known_ = false;
  if (system_.traits.has_delays) system_.history()->BeginStep(*tile.t);
  const bool has_guards = system_.traits.guards() > 0 && system_.LocatesCrossings();
  if (!is_start_known_ || is_first) {
    if (info_->needs_rate || (is_embedded() && !info_->is_multistep) || is_first ||
        (has_guards && system_.traits.guards_need_rate))
      system_.Rate(tile.t, tile.y, rate_.data());
    if (has_guards) system_.Guards(tile.t, tile.y, rate_.data(), guards_.data());
  }
  is_start_known_ = true;
  if (is_first) ChooseFirstSteps(tile, grid);
}

void Stepper::ChooseEnds(const Tile& tile, const Grid& grid) {
  const double longest = grid.h();
  for (size_t lane = 0; lane < shape_.lanes; ++lane) {
    const double t = tile.t[lane], rest = grid.end - t;
    double h = std::min(tile.h[lane], longest);
    // Equal steps up to the end of the grid let an implicit method keep its factors.
    if (tile.memory != nullptr && info_->implicit && rest < 1e6 * h)
      h = rest / std::ceil(rest / h * (1 - 1e-9));
    const double end = def_.tolerance ? t + h : FixedEnd(t, tile.h[lane], grid);
    // A sliver of a step at the end would be wasted.
    const bool is_last = grid.end - end < (just_rejected_[lane] == 0 ? 1e-3 * (end - t) : 0);
    end_[lane] = !IsActive(tile, grid, lane) ? t : is_last ? grid.end : end;
  }
  std::ranges::fill(system_.troubles, Trouble::kNone);
  if (system_.traits.limits_steps)
    system_.LimitSteps(tile.t, tile.y, end_.data(), def_.tolerance.has_value());
  for (size_t lane = 0; lane < shape_.lanes; ++lane) h_[lane] = end_[lane] - tile.t[lane];
}

// Finds what judging an attempt needs. Returns f at its end, if that is known.
const double* Stepper::PrepareEnd(const Tile& tile) {
  const Interval step = {tile.t, h_.data(), end_.data()};
  const bool is_all_sound =
      AllFinite(out_.data(), shape_.size()) && std::ranges::max(system_.troubles) == Trouble::kNone;
  for (size_t lane = 0; lane < shape_.lanes && !is_all_sound; ++lane) {
    if (!IsSound(out_.data(), lane)) error_[lane] = HUGE_VAL;
  }
  if (is_embedded() && !info_->is_multistep) {
    const double exponent = -1.0 / info_->estimate_order;
    for (size_t lane = 0; lane < shape_.lanes; ++lane) growth_[lane] = RoughPower(error_[lane], exponent);
  }
  if (tile.stiffness != nullptr && !info_->implicit) {
    const std::span evidence(tile.stiffness + kEvidence * shape_.lanes, shape_.lanes);
    if (std::ranges::max(evidence) >= 0) method_->Stiffness(step, out_.data(), stiffness_.data());
  }
  const double* end_rate = is_embedded() ? method_->EndRate() : nullptr;
  if (system_.traits.guards() == 0 || !system_.LocatesCrossings() || (shape_.lanes == 1 && !IsAcceptable(0)))
    return end_rate;
  if (end_rate == nullptr && system_.traits.guards_need_rate) {
    system_.Rate(end_.data(), out_.data(), end_rate_.data());
    end_rate = end_rate_.data();
  }
  system_.Guards(end_.data(), out_.data(), end_rate, end_guards_.data());
  return end_rate;
}

// Refusing a step for its random numbers would bias them. So with noise, an error mostly sets the next step.
bool Stepper::IsAcceptable(size_t lane) const {
  return error_[lane] <= (info_->takes_noise ? kTuning.most_noisy_error : 1);
}

// Sets a lane's next step, and counts the attempt. Returns false if it cannot go on.
inline bool Stepper::Judge(const Tile& tile, const Grid& grid, size_t lane, bool is_accepted,
                           std::optional<double> factor, Counters& counters) {
  tile.h[lane] = NextStep(tile, grid, lane, is_accepted, factor);
  just_rejected_[lane] = is_accepted ? 0 : 1;
  if (lane < tile.copies) ++(is_accepted ? counters.accepted : counters.rejected);
  if (def_.tolerance) return tile.h[lane] >= kCollapsedStep * tile.t[lane] + 1e-290;
  return is_accepted || (system_.traits.halves_failed_steps && system_.troubles[lane] == Trouble::kNewton &&
                         h_[lane] > grid.h() / 2000);
}

// The lanes that are taken move to the end of the attempt.
void Stepper::MoveOn(const Tile& tile, const double* end_rate) {
  CopyLanes({1, shape_.lanes}, is_taken_.data(), end_.data(), tile.t);
  CopyLanes(shape_, is_taken_.data(), out_.data(), tile.y);
  if (end_rate != nullptr) CopyLanes(shape_, is_taken_.data(), end_rate, rate_.data());
  if (!guards_.empty())
    CopyLanes({2 * system_.traits.guards(), shape_.lanes}, is_taken_.data(), end_guards_.data(),
              guards_.data());
  is_start_known_ = end_rate != nullptr;
}

std::optional<Breakdown> Stepper::ConcludeMany(const Tile& tile, const Grid& grid, const double* end_rate,
                                               Counters& counters) {
  for (size_t lane = 0; lane < shape_.lanes; ++lane) {
    is_taken_[lane] = 0;
    if (!IsActive(tile, grid, lane)) continue;
    const bool is_accepted = IsAcceptable(lane);
    if (is_accepted && system_.traits.switches > 0 && !IsClearOfGuards(lane)) {
      tile.is_parked[lane] = 1;
      continue;
    }
    if (!Judge(tile, grid, lane, is_accepted, std::nullopt, counters))
      return Breakdown{std::min(lane, tile.copies - 1), tile.t[lane], system_.troubles[lane],
                       def_.tolerance.has_value()};
    is_taken_[lane] = is_accepted ? 1 : 0;
    if (is_accepted && tile.stiffness != nullptr) WatchExplicit(tile, grid, lane);
  }
  MoveOn(tile, end_rate);
  return std::nullopt;
}

std::optional<Breakdown> Stepper::ConcludeOne(const Tile& tile, const Grid& grid, const double* end_rate,
                                              Counters& counters) {
  const bool is_accepted = IsAcceptable(0), has_guards = !guards_.empty();
  const std::optional<Cut> cut = is_accepted && has_guards ? FindCut(tile) : std::nullopt;
  const std::optional<double> factor =
      method_->Conclude({tile.t, h_.data(), end_.data()}, is_accepted, error_[0]);
  if (!Judge(tile, grid, 0, is_accepted, factor, counters))
    return Breakdown{0, *tile.t, system_.troubles[0], def_.tolerance.has_value()};
  if (!is_accepted) {
    if (system_.traits.has_delays) system_.history()->Withdraw();
    return std::nullopt;
  }

  is_taken_[0] = 1;
  if (!cut) MoveOn(tile, end_rate);
  if (cut) Jump(tile, *cut);
  if (system_.troubles[0] == Trouble::kBadSet) return Breakdown{0, cut.value().at.t, Trouble::kBadSet, true};
  if (*tile.t == HUGE_VAL) return std::nullopt;
  if (has_guards && system_.AfterStep(tile.t, tile.y)) is_start_known_ = false;
  if (system_.troubles[0] != Trouble::kNone) return Breakdown{0, *tile.t, system_.troubles[0], true};
  if (tile.stiffness != nullptr && info_->implicit) WatchImplicit(tile, grid);
  if (tile.stiffness != nullptr && !info_->implicit) WatchExplicit(tile, grid, 0);
  return std::nullopt;
}

std::optional<Breakdown> Stepper::Continue(const Tile& tile, const Grid& grid, int64_t attempts,
                                           Counters& counters) {
  std::ranges::fill(just_rejected_, 0);
  is_start_known_ = false;
  probes_ = 0;
  if (system_.traits.has_delays || system_.traits.switches > 0) ++system_.epoch;
  for (; attempts > 0; attempts -= 1 + std::exchange(probes_, 0)) {
    int64_t active = 0;
    for (size_t lane = 0; lane < tile.copies; ++lane) active += IsActive(tile, grid, lane) ? 1 : 0;
    if (active == 0) break;
    const int64_t evaluations = system_.evaluations;
    UseMethodFor(tile);
    PrepareStart(tile, grid);
    ChooseEnds(tile, grid);
    if (system_.troubles[0] != Trouble::kNone) return Breakdown{0, *tile.t, system_.troubles[0], true};
    if (system_.traits.has_delays) {
      AttemptWithHistory(tile);
    } else {
      Attempt({tile.t, h_.data(), end_.data()}, tile.y, out_.data(), error_.data());
    }
    YieldPoint(5 * shape_.size());
    const double* const end_rate = PrepareEnd(tile);
    const std::optional<Breakdown> breakdown = shape_.lanes == 1
                                                   ? ConcludeOne(tile, grid, end_rate, counters)
                                                   : ConcludeMany(tile, grid, end_rate, counters);
    if (breakdown) return breakdown;
    counters.evaluations += active * (system_.evaluations - evaluations);
  }
  return std::nullopt;
}

}  // namespace orrery::ode
