// The part of FormulaSystem that acts where a guard ends a step.
//
// The time of a jump depends on the parameters. So the sensitivities are first taken along the motion to that
// time, then go through the jump as its derivatives do, and are then taken back along the new motion (Galan,
// Feehery and Barton 1999, Appl. Numer. Math. 31:17).
#include "server/physics/ode/formula_system.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {

void FormulaSystem::Measure(const double* t, const double* y) {
  if (traits.guards() == 0) return;
  Rate(t, y, motion_.data());
  CompleteRate(t, y, motion_.data());
  guards_.Run(t, y, measured_.data(), motion_.data());
  switch_sizes_.Run(t, y, sizes_.data());
}

// A switch's two guards are its formula's distances from the ends of its range, or else its share's from 0
// and 1.
void FormulaSystem::Guards(const double* t, const double* y, const double* rate, double* out) {
  constexpr double kShareSlack = 1e-12;
  const size_t lanes = shape.lanes, from = formulas() * lanes, to = traits.guards() * lanes,
               plain = traits.events + traits.contacts;
  YieldPoint(5 * to);
  if (traits.has_residuals) {
    std::copy_n(rate, shape.rows, motion_.data());
    CompleteRate(t, y, motion_.data());
    rate = motion_.data();
  }

  // A difference along the motion gives the rates of the shares.
  std::vector<double> later_shares;
  const double later = *t + 1e-7 * std::max(*t / 100, output_step_);
  if (!sliding_.empty()) {
    std::vector<double> point(shape.rows), unused(shape.rows);
    AddUp(shape.rows, {{1, y}, {later - *t, rate}}, point.data());
    Slide(&later, point.data(), unused.data());
    for (const size_t index : sliding_) later_shares.push_back(SwitchAt(index)[kAbove]);
    Slide(t, y, unused.data());
  }

  guards_.Run(t, y, measured_.data(), rate);
  std::copy_n(measured_.data(), plain, out);
  std::copy_n(measured_.data() + from, plain, out + to);
  for (size_t guard = 0; guard < traits.events; ++guard) out[guard] -= EventAt(guard)[kZeroAt];
  const auto write = [&](size_t place, double value, double own_rate) {
    const bool counts = value < 1e200;
    out[place] = counts ? value : 1;
    out[to + place] = counts && std::isfinite(own_rate) ? own_rate : 0;
  };
  for (size_t index = 0; index < traits.switches; ++index) {
    const double* const rows = &parameters_[(model_.parameters.switches + kSwitchRows * index) * lanes];
    for (size_t lane = 0; lane < lanes; ++lane) {
      const size_t own = FormulaOf(index) * lanes + lane, first = (plain + 2 * index) * lanes + lane;
      const double value = std::abs(measured_[own]) < 1e300 ? measured_[own] : NAN;
      write(first, value - rows[kLowest * lanes + lane], measured_[from + own]);
      write(first + lanes, rows[kHighest * lanes + lane] - value, -measured_[from + own]);
    }
  }
  for (size_t i = 0; i < sliding_.size(); ++i) {
    const double share = SwitchAt(sliding_[i])[kAbove], growth = (later_shares[i] - share) / (later - *t);
    write(plain + 2 * sliding_[i], share + kShareSlack, growth);
    write(plain + 2 * sliding_[i] + 1, 1 - share + kShareSlack, -growth);
  }
}

// It leaves the shares as they are at this state, and the sliding switches pinned where their guards are.
bool FormulaSystem::AfterStep(const double* t, double* y) {
  if (sliding_.empty()) return false;
  Measure(t, y);
  for (const size_t index : sliding_) Pin(index);
  return false;
}

// After Measure: adds y' times the shifts of the time to the sensitivities.
void FormulaSystem::AddMotion(double sign, double* y) {
  const StateLayout& state = model_.state;
  for (size_t parameter = 0; parameter < state.sensitivities; ++parameter) {
    const double shift = sign * parameters_[model_.parameters.shifts + parameter];
    if (shift == 0) continue;
    for (const auto& [first, count] : state.Plain()) {
      double* const own = y + first + (1 + parameter) * state.variables;
      AddUp(count, {{1, own}, {shift, &motion_[first]}}, own);
    }
  }
}

// After Measure: finds how the time moves at which one of the guards' formulas is 0.
void FormulaSystem::ShiftSensitivities(size_t formula, const double* t, double* y) {
  if (model_.state.sensitivities == 0) return;
  std::vector<double> outputs(model_.guard_sensitivities.outputs);
  guard_sensitivities_.Run(t, y, outputs.data(), motion_.data());
  for (size_t parameter = 0; parameter < model_.state.sensitivities; ++parameter) {
    const double shift = -outputs[2 * parameter * formulas() + formula] / measured_[formulas() + formula];
    parameters_[model_.parameters.shifts + parameter] = std::isfinite(shift) ? shift : 0;
  }
  AddMotion(1, y);
}

bool FormulaSystem::NoteEvents(const Probe& before, const Probe& at) {
  return FindFirings(before.guards.data(), at.guards.data(), at.t, at.state.data(), {});
}

// What one event sets may carry another's formula through 0. That one then happens too, but each only once.
bool FormulaSystem::Jump(std::span<const size_t> guards, const double* t, double* y) {
  const size_t plain = traits.events + traits.contacts;
  Measure(t, y);
  std::vector<double> before(measured_.begin(), measured_.end());
  const auto cutting = std::ranges::find_if(
      firings_, [&](const Firing& own) { return model_.events[own.event].cuts_steps(); });
  if (cutting != firings_.end()) {
    ShiftSensitivities(cutting->guard, t, y);
  } else if (!guards.empty() && (guards[0] < plain || SwitchAt((guards[0] - plain) / 2)[kSlides] == 0)) {
    ShiftSensitivities(guards[0] < plain ? guards[0] : FormulaOf((guards[0] - plain) / 2), t, y);
  }

  bool collides = false;
  for (const size_t index : sliding_) Pin(index);
  for (const size_t guard : guards) {
    if (guard >= plain) PinIfOnLevel(guard, *t);
    if (guard < plain &&
        std::exchange(parameters_[model_.parameters.contacts + guard - traits.events], 0) == 0)
      collides = true;
  }
  if (collides) Collide(t, y);

  std::vector<char> is_spent(traits.events);
  std::vector<double> values_before(traits.events), values_after(traits.events);
  bool stops = false;
  do {
    for (size_t guard = 0; guard < traits.events; ++guard)
      values_before[guard] = before[guard] - EventAt(guard)[kZeroAt];
    ApplySets(t, y);
    if (troubles[0] == Trouble::kBadSet) return true;
    ChooseSides(t, y);
    Measure(t, y);
    for (const Firing& firing : firings_) {
      stops = stops || model_.events[firing.event].stop;
      is_spent[firing.guard] = 1;
      Rearm(firing, *t, before);
    }
    for (size_t guard = 0; guard < traits.events; ++guard)
      values_after[guard] = measured_[guard] - EventAt(guard)[kZeroAt];
    before.assign(measured_.begin(), measured_.end());
  } while (!stops && FindFirings(values_before.data(), values_after.data(), *t, y, is_spent));

  if (!stops) AddMotion(-1, y);
  std::fill_n(parameters() + model_.parameters.shifts, model_.state.sensitivities, 0.0);
  if (stops) *binding_.stop_time = *t;
  return !stops;
}

void FormulaSystem::Settle(const double* t, double* y) {
  SettleConstraints(t, y);
  if (shape.lanes == 1) ChooseSides(t, y);
}

void FormulaSystem::Resume(const double* t, const double* y) {
  for (size_t event = 0; event < model_.events.size(); ++event) AwaitNextTime(event);
  std::vector<double> copy(y, y + shape.rows);
  ChooseSides(t, copy.data());
}

bool FormulaSystem::StartEvents(const double* t, double* y) {
  for (size_t event = 0; event < model_.events.size(); ++event) AwaitNextTime(event);
  const std::vector<double> zeros(traits.events);
  return !FindFirings(zeros.data(), zeros.data(), *t, y, {}) || Jump({}, t, y);
}

}  // namespace orrery::ode
