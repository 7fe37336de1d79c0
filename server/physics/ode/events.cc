// The part of FormulaSystem that records events, and sets what they set.
#include "server/physics/ode/formula_system.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {

double* FormulaSystem::RecordsOf(size_t event) const {
  double* records = binding_.records;
  for (const EventDef& earlier : std::span(model_.events).first(event))
    records += 1 + earlier.keep * earlier.record_size();
  return records;
}

// The formula of an event with times is t. A time that is meant to be that of a frame must not miss it by
// rounding.
void FormulaSystem::AwaitNextTime(size_t event) {
  const EventDef& def = model_.events[event];
  if (def.times.empty()) return;
  const auto count = static_cast<size_t>(*RecordsOf(event));
  EventAt(def.guards.first)[kZeroAt] = count < def.times.size() ? def.times[count] * (1 - 1e-15) : 1e100;
}

void FormulaSystem::Record(size_t event, double t, const double* y) {
  const EventDef& def = model_.events[event];
  const size_t width = def.record_size();
  double& count = *RecordsOf(event);
  double* const kept = &count + 1;
  const auto before = static_cast<size_t>(count++);
  YieldPoint(width * (before >= def.keep ? def.keep : 1));
  if (before >= def.keep) std::copy(kept + width, kept + def.keep * width, kept);
  double* record = kept + std::min(before, def.keep - 1) * width;
  *record++ = before < def.times.size() ? def.times[before] : t;
  for (const auto& [first, rows] : model_.state.Plain())
    record = std::copy_n(y + first, def.kept_state > 0 ? rows : 0, record);
  samples_[event].Run(&t, y, record);
}

// Lists and records the events whose guards have gone from `before` to `after`, except for those that are
// spent. Returns whether any of them changes the run.
bool FormulaSystem::FindFirings(const double* before, const double* after, double t, const double* y,
                                std::span<const char> is_spent) {
  firings_.clear();
  bool cuts = false;
  for (size_t event = 0; event < model_.events.size(); ++event) {
    const EventDef& def = model_.events[event];
    YieldPoint(5 * def.guards.count);
    for (size_t guard = def.guards.first; guard < def.guards.first + def.guards.count; ++guard) {
      const bool crosses =
          Crosses(before[guard], after[guard]) && (before[guard] < 0 ? def.on_rising : def.on_falling);
      if (def.times.empty() ? !crosses || (!is_spent.empty() && is_spent[guard] != 0)
                            : t < EventAt(guard)[kZeroAt])
        continue;
      firings_.push_back({event, guard});
      Record(event, t, y);
      cuts = cuts || def.cuts_steps();
    }
  }
  return cuts;
}

// Events that happen together act in the order of their list. An element of an event sets its own element of
// an array, from the state before any of them did. Single numbers are set by each in turn, so that they can
// count.
void FormulaSystem::ApplySets(const double* t, double* y) {
  bool has_set = false;
  std::vector<double> first_values, values;
  for (size_t i = 0; i < firings_.size(); ++i) {
    const auto [event, guard] = firings_[i];
    const EventDef& def = model_.events[event];
    const size_t element = guard - def.guards.first;
    const bool is_first = i == 0 || firings_[i - 1].event != event;
    const bool sets_singles =
        std::ranges::any_of(def.targets, [&](const EventDef::Target& own) { return own.rows.count == 1; });
    values.resize(def.set.outputs);
    if (is_first || sets_singles) sets_[event].Run(t, y, values.data());
    if (is_first) first_values = values;
    size_t output = 0;
    for (const auto& [bank, rows, outputs] : def.targets) {
      double* const target = (bank == Bank::kState ? y : parameters()) + rows.first;
      if (def.guards.count == 1) {
        std::copy_n(&values[output], outputs, target);
      } else if (rows.count == 1) {
        *target = values[output + element];
      } else {
        target[element] = first_values[output + element];
      }
      if (!AllFinite(def.guards.count == 1 || rows.count == 1 ? target : target + element,
                     def.guards.count == 1 ? outputs : 1)) {
        troubles[0] = Trouble::kBadSet;
        culprit_ = event;
      }
      output += outputs;
      has_set = true;
    }
  }
  if (has_set && traits.constrained) SettleConstraints(t, y);
}

// After Measure. `before` has what that gave before the jump.
//
// A formula that has been left on its zero, as by a bounce, starts anew from just there. Bounces that shrink
// end in a finite time (Zeno), and the last would be too low to be found.
void FormulaSystem::Rearm(const Firing& firing, double t, std::span<const double> before) {
  const EventDef& def = model_.events[firing.event];
  if (!def.times.empty()) return AwaitNextTime(firing.event);
  if (def.targets.empty()) return;
  double* const rows = EventAt(firing.guard);
  const double scale = std::max(t, output_step_), interval = t - std::exchange(rows[kLastTime], t);
  const bool was_at_rest = rows[kShrinkings] < 0;
  rows[kShrinkings] =
      interval < std::exchange(rows[kLastInterval], interval) && !was_at_rest ? rows[kShrinkings] + 1 : 0;
  if (rows[kShrinkings] == 0) rows[kLongestInterval] = interval;
  const bool shrinks_away =
      rows[kShrinkings] >= 2 && interval < 1e-5 * rows[kLongestInterval] && !traits.has_noise;
  if (shrinks_away || (was_at_rest && interval < 1e-6 * scale)) {
    troubles[0] = Trouble::kChatter;
    culprit_ = firing.event;
  }

  const double value = measured_[firing.guard], rate = measured_[formulas() + firing.guard],
               arrival = before[formulas() + firing.guard];
  const bool is_on_zero = std::abs(value - rows[kZeroAt]) <= 1e-12 * scale * std::abs(arrival);
  rows[kZeroAt] = is_on_zero ? value : 0;
  if (!is_on_zero || std::abs(rate) > 1e-9 * std::abs(arrival)) return;

  // If it is pushed on from rest, it must not pass in silence.
  rows[kZeroAt] = value + std::copysign(2e-16 * std::abs(value) + 1e-30 * scale * std::abs(arrival), arrival);
  rows[kShrinkings] = -1;
}

}  // namespace orrery::ode
