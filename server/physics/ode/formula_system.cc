#include "server/physics/ode/formula_system.h"

#include <bit>
#include <numbers>

#include "server/physics/math/elementary.h"
#include "server/physics/math/random.h"
#include "server/physics/ode/method.h"
#include "server/physics/ode/tuning.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

const linear::Pattern& PatternOfModel(const Model& model) {
  static const linear::Pattern kNone = [] {
    const std::shared_ptr<MemoryMeter> no_meter;
    const MeterScope unmetered(no_meter);
    return linear::Pattern();
  }();
  return model.sparsity ? model.sparsity->pattern : kNone;
}

}  // namespace

FormulaSystem::FormulaSystem(const Model& model, size_t lanes, double output_step)
    : System({model.state.size(), lanes}, model.traits),
      model_(model),
      output_step_(output_step),
      parameters_(model.parameters.end * lanes),
      interval_(2 * lanes),
      history_(traits.has_delays ? std::make_optional<History>(model.delayed_rows, shape.rows)
                                 : std::nullopt),
      step_(MachineFor(model.step)),
      rate_(MachineFor(model.rate)),
      free_rate_(MachineFor(model.free_rate)),
      written_rate_(MachineFor(model.written_rate)),
      tangent_(MachineFor(model.tangent)),
      noise_(MachineFor(model.noise)),
      delayed_times_(MachineFor(model.delayed_times)),
      sweeps_(MachineFor(model.sweeps)),
      guards_(MachineFor(model.guards)),
      guard_sensitivities_(MachineFor(model.guard_sensitivities)),
      switch_sizes_(MachineFor(model.switch_sizes)),
      position_fix_(MachineFor(model.position_fix)),
      velocity_fix_(MachineFor(model.velocity_fix)),
      contact_(MachineFor(model.contact)),
      real_(PatternOfModel(model)),
      residuals_(PatternOfModel(model)),
      complex_(PatternOfModel(model)) {
  Resize(work_,
         std::max({shape.rows, model.contact.outputs, model.sweeps.outputs, model.delayed_times.outputs}) *
             lanes);
  Resize(anchor_, traits.constrained ? (shape.rows + 1) * lanes : 0);
  Resize(motion_, traits.guards() > 0 || traits.has_residuals ? shape.size() : 0);
  Resize(measured_, model.guards.outputs * lanes);
  Resize(sizes_, traits.switches * lanes);
  for (const EventDef& event : model.events) {
    sets_.push_back(MachineFor(event.set));
    samples_.push_back(MachineFor(event.samples));
  }
}

void FormulaSystem::Bind(const Binding& binding) {
  binding_ = binding;
  if (history_) history_->Bind(*binding.pieces);
  if (shape.lanes == 1) ListSliding();
}

// A step that passes a switch takes a locked branch beyond its side, where it may have no value, as in
// sqrt(max(x, 0)). The formula as written then stands in.
void FormulaSystem::HeldRate(const double* t, const double* y, double* rate) {
  ++evaluations;
  rate_.Run(t, y, rate);
  if (model_.written_rate.outputs == 0 || AllFinite(rate, shape.size())) return;
  std::vector<double> written(shape.size());
  written_rate_.Run(t, y, written.data());
  for (size_t i = 0; i < written.size(); ++i) rate[i] = std::isfinite(rate[i]) ? rate[i] : written[i];
}

void FormulaSystem::Rate(const double* t, const double* y, double* rate) {
  if (sliding_.empty()) return HeldRate(t, y, rate);
  Slide(t, y, rate);
}

bool FormulaSystem::StepAtOnce(double t, double end, double* y) {
  if (model_.step_evaluations == 0) return false;
  const size_t lanes = shape.lanes;
  if (model_.rate.Reads(Bank::kTime)) {
    std::fill_n(&interval_[lanes], lanes, end);
    std::fill_n(interval_.data(), lanes, t);
  }
  evaluations += model_.step_evaluations;
  step_.Run(interval_.data(), y, y, &interval_[lanes]);
  return true;
}

void FormulaSystem::FreeRate(const double* t, const double* y, double* rate) {
  if (!traits.constrained) return Rate(t, y, rate);
  if (!sliding_.empty()) Slide(t, y, rate);
  ++evaluations;
  free_rate_.Run(t, y, rate);
  if (model_.written_rate.outputs == 0 || AllFinite(rate, shape.size())) return;

  // A projection takes out the constraints' forces, which are among these.
  std::vector<double> whole(shape.size());
  HeldRate(t, y, whole.data());
  for (size_t i = 0; i < whole.size(); ++i) rate[i] = std::isfinite(rate[i]) ? rate[i] : whole[i];
}

void FormulaSystem::ApplyMass(double* x) const {
  for (size_t i = 0; i < model_.masses.size(); ++i) x[i] *= model_.masses[i];
}

// The transform of Box and Muller 1958. A variable's sensitivities have its numbers.
void FormulaSystem::Draw(const double* t, double* first, double* second) {
  const size_t lanes = shape.lanes, plain = model_.state.variables * lanes;
  std::array<uint64_t, kMaxTileLanes> keys;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (size_t lane = 0; lane < lanes; ++lane)
    keys[lane] = Mix(Mix(Mix(~binding_.seed) + std::min(binding_.first_copy + lane, binding_.last_copy)) +
                     std::bit_cast<uint64_t>(t[lane]));
  for (double* const normals : {first, second}) {
    if (normals != nullptr) std::fill_n(normals, plain, 0.0);
  }
  for (const auto& [row, rows] : model_.noisy_rows) {
    const size_t count = rows * lanes;
    double *const radii = work_.data(), *const angles = first + row * lanes;
    YieldPoint(20 * count);
    for (size_t own = 0, i = 0; own < rows; ++own) {
      for (size_t lane = 0; lane < lanes; ++lane, ++i) {
        const uint64_t bits = Mix(keys[lane] + row + own);
        radii[i] = (static_cast<double>(static_cast<int64_t>(bits >> 12U)) + 0.5) * 0x1p-52;
        angles[i] =
            static_cast<double>(static_cast<int64_t>(Mix(bits) >> 12U)) * (0x1p-51 * std::numbers::pi);
      }
    }
    math::ApplyToRow(math::Function::kLog, radii, radii, count, radii);
    if (second != nullptr)
      math::ApplyToRow(math::Function::kSin, angles, angles, count, second + row * lanes);
    math::ApplyToRow(math::Function::kCos, angles, angles, count, angles);
    for (size_t i = 0; i < count; ++i) {
      const double radius = std::sqrt(-2 * radii[i]);
      angles[i] *= radius;
      if (second != nullptr) second[row * lanes + i] *= radius;
    }
  }
  for (size_t done = plain; done < shape.size(); done += plain) {
    std::copy_n(first, plain, first + done);
    if (second != nullptr) std::copy_n(second, plain, second + done);
  }
}

// A random path can cross and come back within a step. So a step is kept short enough that its noise is
// unlikely to reach an event that stops or changes the system. Each probe has the noise of some variables,
// with random signs.
void FormulaSystem::CreepUpOnEvents(double t, const double* y, double* end) {
  constexpr size_t kMostProbes = 8;
  const size_t n = shape.rows, probes = std::min(n, kMostProbes);
  std::vector<double> factors(n), direction(n), still(model_.guards.outputs), moved(still.size()),
      variances(traits.events);
  Noise(&t, y, factors.data());
  guards_.Run(&t, y, still.data(), direction.data());
  for (size_t probe = 0; probe < probes; ++probe) {
    YieldPoint(10 * (n + traits.events));
    std::ranges::fill(direction, 0);
    for (size_t i = probe; i < n; i += probes) direction[i] = (Mix(i) & 1U) != 0 ? factors[i] : -factors[i];
    guards_.Run(&t, y, moved.data(), direction.data());
    for (size_t guard = 0; guard < traits.events; ++guard)
      variances[guard] += math::Squared(moved[formulas() + guard] - still[formulas() + guard]);
  }
  for (const EventDef& event : model_.events) {
    for (size_t guard = event.guards.first;
         guard < event.guards.first + event.guards.count && event.cuts_steps(); ++guard) {
      if (!(variances[guard] > 0) || !(still[guard] < 0 ? event.on_rising : event.on_falling)) continue;
      const double safe = math::Squared(still[guard] / kTuning.event_deviations) / variances[guard];
      *end = std::min(*end, t + std::max({safe, kTuning.least_creeping_step * output_step_, 1e-13 * t}));
    }
  }
}

void FormulaSystem::LimitSteps(const double* t, const double* y, double* end, bool is_adaptive) {
  const size_t lanes = shape.lanes;
  const auto shortest = [&](size_t lane) { return 1e-13 * std::max(t[lane], output_step_); };
  if (history_) delayed_times_.Run(t, y, work_.data());
  for (const double time : std::span(work_).first(model_.delayed_times.outputs)) {
    YieldPoint(30);
    const double lag = *t - time;
    if (lag < -1e6 * shortest(0)) troubles[0] = Trouble::kNegativeDelay;
    if (!history_->Reaches(time)) troubles[0] = Trouble::kLongDelay;
    if (!is_adaptive) continue;
    // A few steps that need only the past are quicker than one that must be repeated.
    if (lag < *end - *t && 4 * lag > *end - *t) *end = *t + lag;
    const double passed = history_->FarthestFrom(time, kTuning.most_passed_steps);
    if (time >= 0) *end = std::min(*end, *t + std::max(passed - time, 1e3 * shortest(0)));
  }

  if (is_adaptive && traits.has_noise && traits.events > 0) CreepUpOnEvents(*t, y, end);

  for (bool has_halved = model_.sweeps.outputs > 0; std::exchange(has_halved, false);) {
    sweeps_.Run(t, y, work_.data(), end);
    for (size_t lane = 0; lane < lanes; ++lane) {
      bool is_resolved = true;
      for (size_t row = 0; row < model_.sweeps.outputs; ++row)
        is_resolved = is_resolved && !(work_[row * lanes + lane] > 1);
      if (is_resolved || end[lane] - t[lane] < shortest(lane)) continue;
      end[lane] = t[lane] + (end[lane] - t[lane]) / 2;
      has_halved = true;
    }
  }
}

void FormulaSystem::ForgetPast(const double* t, const double* y, size_t spare) {
  if (!history_ || !model_.has_constant_delays) return;
  delayed_times_.Run(t, y, work_.data());
  history_->Forget(std::ranges::min(std::span(work_).first(model_.delayed_times.outputs)), spare);
}

}  // namespace orrery::ode
