// The part of FormulaSystem that decides on which side of each switch a state is. Those that are on their
// levels are first pinned there, and the flow then decides for all of them together.
#include "server/physics/ode/formula_system.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

constexpr double kNoBound = 1e300;

}  // namespace

// The rounding of a switch's guard.
double FormulaSystem::MarginOf(size_t index) const { return 1e-15 * sizes_[index] + 1e-100; }

// While it is pinned, the sign of its slack tells on which side it was.
void FormulaSystem::Pin(size_t index) {
  double* const rows = SwitchAt(index);
  const double guard = measured_[FormulaOf(index)];
  if (rows[kSlides] == 0) rows[kSlack] = (rows[kAbove] - rows[kBelow]) * std::abs(rows[kSlack]);
  rows[kSlides] = 1;
  rows[kLowest] = guard - MarginOf(index);
  rows[kHighest] = guard + MarginOf(index);
}

// A guard may have drifted a little to the other side while its switch was sliding.
void FormulaSystem::Hold(size_t index, int side, double slack) {
  double* const rows = SwitchAt(index);
  const double guard = measured_[FormulaOf(index)], level = rows[kLevel],
               reach = model_.has_whole_levels[index] != 0 ? 1 : kNoBound;
  rows[kAbove] = side > 0 ? 1 : 0;
  rows[kBelow] = side < 0 ? 1 : 0;
  rows[kSlides] = 0;
  rows[kSlack] = slack;
  rows[kLowest] = std::min(side < 0 ? level - reach : level, guard) - slack;
  rows[kHighest] = std::max(side > 0 ? level + reach : level, guard) + slack;
}

// For a guard that has ended a step. Its formula may have jumped past the level, and then has its side
// already.
void FormulaSystem::PinIfOnLevel(size_t guard, double t) {
  const size_t place = guard - traits.events - traits.contacts, index = place / 2;
  double* const rows = SwitchAt(index);
  if (rows[kSlides] != 0) return;
  const double value = measured_[FormulaOf(index)], rate = measured_[formulas() + FormulaOf(index)];
  const double past = std::abs(value - rows[place % 2 == 0 ? kLowest : kHighest]);
  if (!(past <= 1e-12 * std::abs(rate) * std::max(t, output_step_) + 100 * MarginOf(index))) return;
  if (model_.has_whole_levels[index] != 0 && std::round(value) != rows[kLevel]) {
    rows[kLevel] = std::round(value);
    rows[kSlack] = 0;
  }
  Pin(index);
}

// Gives each switch whose guard has left its range the side that the guard has now. Returns whether there was
// any.
bool FormulaSystem::FollowGuards(double t) {
  bool has_changed = false;
  for (size_t index = 0; index < traits.switches; ++index) {
    YieldPoint(10);
    double* const rows = SwitchAt(index);
    const double value = measured_[FormulaOf(index)], rate = measured_[formulas() + FormulaOf(index)];
    if (value >= rows[kLowest] && value <= rows[kHighest] && rows[kLowest] < rows[kHighest]) continue;
    if (!(std::abs(value) < kNoBound)) {
      // Any value that it comes to have is out of this range.
      const std::array<double, kSwitchRows> lost = {
          value > 0 ? 1.0 : 0.0, value < 0 ? 1.0 : 0.0, 0, 0, 1, -1, 0};
      has_changed = has_changed || !std::equal(lost.begin(), lost.end(), rows);
      std::ranges::copy(lost, rows);
      continue;
    }
    has_changed = true;
    rows[kLevel] = model_.has_whole_levels[index] != 0 ? std::round(value) : 0;
    Hold(index, value > rows[kLevel] ? 1 : value < rows[kLevel] ? -1 : 0, MarginOf(index));
    if (std::abs(value - rows[kLevel]) >
        MarginOf(index) + (std::isfinite(rate) ? 4e-16 * std::abs(rate * t) : 0))
      continue;
    rows[kSlack] = 0;
    Pin(index);
  }
  return has_changed;
}

// It seeks shares from 0 to 1 such that each guard stays on its level, or else leaves to the side of its
// share. That is a complementarity problem, which projected Gauss-Seidel solves.
void FormulaSystem::DecidePinned(const double* t, const double* y) {
  constexpr int kMostSweeps = 1000;
  ListSliding();
  const size_t count = sliding_.size();
  if (count == 0) return;
  for (const size_t index : sliding_) SetShare(index, 0.5);
  std::vector<double> rate(shape.rows), shares(count, 0.5);
  SlidingModel model = FindSlidingModel(t, y, rate.data());

  // The rates of a guard on its two sides, and the side that the formula as written would take.
  const auto rates_of = [&](size_t i) {
    const double slope = model.slopes[model.is_diagonal() ? i : i * count + i];
    return std::pair(model.rates[i] - shares[i] * slope, model.rates[i] + (1 - shares[i]) * slope);
  };
  const auto side_of = [&](size_t i) -> std::optional<int> {
    const auto [below, above] = rates_of(i);
    if (below > 0 && above < 0) return std::nullopt;
    if (below > 0 || above < 0) return below > 0 ? 1 : -1;
    const double height = measured_[FormulaOf(sliding_[i])] - SwitchAt(sliding_[i])[kLevel];
    return height > 0 ? 1 : height < 0 ? -1 : 0;
  };
  double change = 1;
  for (int sweep = 0; sweep < kMostSweeps && change > 1e-14; ++sweep) {
    change = 0;
    for (size_t i = 0; i < count; ++i) {
      YieldPoint(10 + (model.is_diagonal() ? 0 : count));
      const auto [below, above] = rates_of(i);
      const std::optional<int> side = side_of(i);
      const double move = (side ? (1 + *side) / 2.0 : below / (below - above)) - shares[i];
      shares[i] += move;
      change = std::max(change, std::abs(move));
      if (model.is_diagonal()) model.rates[i] += move * model.slopes[i];
      if (!model.is_diagonal())
        AddUp(count, {{1, model.rates.data()}, {move, &model.slopes[i * count]}}, model.rates.data());
    }
  }

  for (size_t i = 0; i < count; ++i) {
    const size_t index = sliding_[i];
    double& slack = SwitchAt(index)[kSlack];
    if (const std::optional<int> side = side_of(i)) {
      // One that stays on its side has only grazed the level, by the error of a step. More slack ends that.
      Hold(index, *side, MarginOf(index) + (*side * slack > 0 ? 100 * std::abs(slack) : 0));
    } else {
      SetShare(index, shares[i]);
      slack = 0;
    }
  }
  ListSliding();
}

// A guard may depend on other switches, and on algebraic variables that do. So it goes round until all agree.
void FormulaSystem::ChooseSides(const double* t, double* y) {
  constexpr int kMostRounds = 200;
  if (traits.switches == 0) return SolveResiduals(t, y);
  const Trouble trouble = troubles[0];
  bool is_decided = false;
  for (int round = 0; round < kMostRounds; ++round) {
    troubles[0] = trouble;
    SolveResiduals(t, y);
    sliding_.clear();
    Measure(t, y);
    if (FollowGuards(*t)) {
      is_decided = false;
    } else if (std::exchange(is_decided, true)) {
      break;
    } else {
      DecidePinned(t, y);
    }
  }
  ListSliding();
}

}  // namespace orrery::ode
