#include "server/physics/ode/tile_worker.h"

#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/physics/math/random.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

// With constant delays, so many numbers of history are kept beyond need for all copies together. So a command
// can raise a delay.
constexpr size_t kSpareHistory = 1'000'000;

// A wide tile has no memory for the method and no events, so its rows are the first of these.
TileLayout WithOneLane(TileLayout layout, const EquationsDef& def) {
  layout.lanes = 1;
  layout.rows = layout.stop_time = layout.memory + def.integrator.MemorySize(layout.parameters);
  return layout;
}

}  // namespace

struct TileWorker::Solo {
  Solo(const EquationsDef& def, const TileLayout& wide, double dt)
      : layout(WithOneLane(wide, def)), worker(def, layout, dt), numbers(layout.rows) {}

  const TileLayout layout;
  TileWorker worker;
  std::vector<double> numbers;
};

TileWorker::TileWorker(const EquationsDef& def, const TileLayout& layout, double dt)
    : def_(def),
      layout_(layout),
      dt_(dt),
      system_(def.model, layout.lanes, dt),
      stepper_(system_, def.integrator),
      times_(layout.lanes),
      is_parked_(layout.lanes) {}

void TileWorker::SetSharedParameters(const std::vector<double>& values) {
  for (size_t i = 0; i < values.size(); ++i)
    std::fill_n(system_.parameters() + i * layout_.lanes, layout_.lanes, values[i]);
}

void TileWorker::Bind(const TileRef& tile) {
  double* const numbers = tile.numbers;
  const size_t lanes = layout_.lanes;
  YieldPoint((layout_.clock - layout_.parameters) * lanes);
  std::copy(numbers + layout_.parameters * lanes, numbers + layout_.clock * lanes,
            system_.parameters() + def_.model.parameters.own * lanes);
  double* const stop_time = numbers + layout_.stop_time;
  system_.Bind({def_.seed, tile.first_copy, def_.copies - 1, stop_time,
                layout_.events.empty() ? nullptr : stop_time + 1, tile.pieces});
}

void TileWorker::SaveParameters(const TileRef& tile) {
  if (layout_.lanes == 1)
    std::copy_n(system_.parameters() + def_.model.parameters.own, layout_.clock - layout_.parameters,
                tile.numbers + layout_.parameters);
}

// The lanes that pad a tile follow its last copy.
void TileWorker::WithLane(const TileRef& tile, size_t lane,
                          absl::FunctionRef<void(TileWorker&, const TileRef&)> work) {
  const size_t lanes = layout_.lanes, end = lane + 1 < CopiesIn(tile) ? lane + 1 : lanes;
  if (!solo_) solo_ = std::make_shared<Solo>(def_, layout_, dt_);
  std::vector<double>& numbers = solo_->numbers;
  YieldPoint(5 * (numbers.size() + def_.shared_parameters.size()));
  for (size_t row = 0; row < def_.shared_parameters.size(); ++row)
    solo_->worker.system_.parameters()[row] = system_.parameters()[row * lanes];
  for (size_t row = 0; row < layout_.rows; ++row) numbers[row] = tile.numbers[row * lanes + lane];
  if (numbers.size() > layout_.rows) numbers[layout_.memory] = 0;
  work(solo_->worker, {numbers.data(), tile.first_copy + lane, nullptr});
  for (size_t row = 0; row < layout_.rows; ++row)
    std::fill(tile.numbers + row * lanes + lane, tile.numbers + row * lanes + end, numbers[row]);
}

std::optional<Fault> TileWorker::FindBadStart(std::span<const double> values) const {
  const auto bad = std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
  if (bad == values.end()) return std::nullopt;
  const size_t place = bad - values.begin(), row = place / layout_.lanes, own = def_.own_parameters();
  const std::string name =
      row < own ? def_.parameters[def_.shared_parameters.size() + row].name : def_.NameOfRow(row - own);
  return Fault{place % layout_.lanes, "",
               absl::StrCat("the starting value of ", name, " is not a finite number")};
}

std::optional<Fault> TileWorker::Start(const TileRef& tile) {
  double* const y = tile.numbers;
  const size_t lanes = layout_.lanes, own = def_.own_parameters() * lanes;
  MeteredVector<double> extra((1 + def_.randoms) * lanes), values(def_.initial.outputs * lanes);
  for (size_t lane = 0; lane < lanes; ++lane) {
    const size_t copy = std::min(tile.first_copy + lane, def_.copies - 1);
    extra[lane] = static_cast<double>(copy);
    for (size_t draw = 0; draw < def_.randoms; ++draw) {
      YieldPoint(10);
      extra[(1 + draw) * lanes + lane] = Random(def_.seed, copy, draw);
    }
  }
  YieldPoint(5 * layout_.size());
  std::ranges::fill(times_, 0);
  MachineFor(def_.initial).Run(times_.data(), nullptr, values.data(), extra.data());
  std::fill_n(y, layout_.stop_time * lanes, 0.0);
  std::fill(y + layout_.stop_time * lanes, y + layout_.size(), std::numeric_limits<double>::quiet_NaN());
  for (const size_t row : layout_.events) y[row] = 0;
  std::copy_n(values.data(), own, y + layout_.parameters * lanes);
  std::copy_n(values.data() + own, system_.shape.size(), y);
  Bind(tile);
  History* const history = system_.history();
  if (history != nullptr) history->Start(y);

  if (auto fault = FindBadStart(values); fault) return fault;
  if (auto fault = system_.FindViolation(times_.data(), y); fault) return fault;
  if (auto fault = system_.FindSingularity(times_.data(), y); fault) return fault;
  Settle(tile, 0);
  if (lanes > 1) return std::nullopt;
  if (history != nullptr) history->Start(y);
  if (!system_.StartEvents(times_.data(), y)) y[layout_.clock] = HUGE_VAL;
  SaveParameters(tile);
  if (system_.troubles[0] == Trouble::kResiduals)
    return Fault{0, "variables", TroubleText({.trouble = Trouble::kResiduals})};
  return std::nullopt;
}

void TileWorker::Settle(const TileRef& tile, double t) {
  Bind(tile);
  std::ranges::fill(times_, TimeOf(tile, t));
  std::ranges::fill(system_.troubles, Trouble::kNone);
  system_.Settle(times_.data(), tile.numbers);
  SaveParameters(tile);
  if (layout_.stop_time > layout_.memory) tile.numbers[layout_.memory] = 0;
  const MethodInfo* const implicit = def_.integrator.implicit();
  const bool is_in_use = layout_.memory == layout_.stiffness || tile.numbers[layout_.stiffness + kPhase] != 0;
  if (layout_.lanes == 1 && implicit != nullptr && implicit->is_multistep && is_in_use)
    tile.numbers[layout_.clock + 1] = 0;
  if (layout_.lanes > 1) Resume(tile, t);
}

void TileWorker::Resume(const TileRef& tile, double t) {
  if (layout_.lanes > 1) {
    for (size_t lane = 0; lane < CopiesIn(tile) && system_.traits.switches > 0; ++lane)
      WithLane(tile, lane, [&](TileWorker& worker, const TileRef& own) { worker.Resume(own, t); });
    return;
  }
  Bind(tile);
  times_[0] = TimeOf(tile, t);
  system_.Resume(times_.data(), tile.numbers);
  SaveParameters(tile);
}

std::optional<Fault> TileWorker::Advance(const TileRef& tile, const Grid& grid, int64_t round, int64_t slice,
                                         Counters& counters, double& reached) {
  const size_t lanes = layout_.lanes, copies = CopiesIn(tile);
  Bind(tile);
  if (layout_.marches) {
    const int64_t last = std::min((round + 1) * slice, grid.substeps);
    const std::optional<Breakdown> breakdown =
        stepper_.March({tile.numbers, copies}, grid, round * slice, last, counters);
    reached = grid.Time(last);
    return breakdown ? Explain(tile, *breakdown) : std::nullopt;
  }

  const auto part = [&](size_t first, size_t end) {
    return first < end ? tile.numbers + first * lanes : nullptr;
  };
  double* const t = tile.numbers + layout_.clock * lanes;
  const Tile own = {tile.numbers,
                    copies,
                    t,
                    t + lanes,
                    part(layout_.stiffness, layout_.memory),
                    part(layout_.memory, layout_.stop_time),
                    lanes > 1 ? is_parked_.data() : nullptr};
  for (size_t lane = 0; lane < lanes && lanes > 1; ++lane)
    is_parked_[lane] =
        (own.stiffness != nullptr && own.stiffness[kPhase * lanes + lane] != 0) || system_.IsSliding(lane)
            ? 1
            : 0;
  const std::optional<Breakdown> breakdown = stepper_.Continue(own, grid, slice, counters);
  if (breakdown) return Explain(tile, *breakdown);
  SaveParameters(tile);
  if (*t == grid.end) system_.ForgetPast(t, tile.numbers, kSpareHistory / def_.copies);

  std::optional<Fault> fault;
  for (size_t lane = 0; lane < copies && lanes > 1; ++lane) {
    if (is_parked_[lane] == 0 || t[lane] >= grid.end) continue;
    WithLane(tile, lane, [&](TileWorker& worker, const TileRef& alone) {
      fault = worker.Advance(alone, grid, round, slice, counters, reached);
    });
    if (fault) return Fault{lane, fault->field, fault->cause};
  }
  reached = std::min(reached, *std::min_element(t, t + copies));
  return std::nullopt;
}

// A copy that has stopped stays at its own time.
double TileWorker::TimeOf(const TileRef& tile, double t) const {
  return layout_.events.empty() || std::isnan(tile.numbers[layout_.stop_time])
             ? t
             : tile.numbers[layout_.stop_time];
}

void TileWorker::Evaluate(Machine& machine, const TileRef& tile, double t, double* out) {
  Bind(tile);
  std::ranges::fill(times_, TimeOf(tile, t));
  machine.Run(times_.data(), tile.numbers, out);
}

void TileWorker::WriteJacobian(const TileRef& tile, size_t lane, double t, double* matrix) {
  if (layout_.lanes > 1)
    return WithLane(tile, lane,
                    [&](TileWorker& worker, const TileRef& own) { worker.WriteJacobian(own, 0, t, matrix); });
  Bind(tile);
  times_[0] = TimeOf(tile, t);
  system_.WriteJacobian(times_.data(), tile.numbers, matrix);
}

std::optional<Fault> TileWorker::Explain(const TileRef& tile, const Breakdown& breakdown) {
  const double* const y = tile.numbers;
  const auto fault = [&](const std::string& cause) {
    return Fault{breakdown.lane, "", absl::StrFormat("at t = %.9g s, %s", breakdown.t, cause)};
  };
  if (breakdown.trouble == Trouble::kChatter)
    return fault(absl::StrCat("the event ", def_.model.events[system_.culprit()].name,
                              " chatters: ", TroubleText(breakdown)));
  if (breakdown.trouble == Trouble::kBadSet)
    return fault(absl::StrCat("the event ", def_.model.events[system_.culprit()].name,
                              " sets a value that is not a finite number"));
  if (breakdown.trouble != Trouble::kNone) return fault(TroubleText(breakdown));
  // The variable that is not finite, or else whose rate is not, or else the largest.
  std::ranges::fill(times_, breakdown.t);
  std::vector<double> rate(system_.shape.size());
  system_.Rate(times_.data(), y, rate.data());
  size_t worst = breakdown.lane;
  const auto badness = [&](size_t i) {
    return std::pair(!std::isfinite(y[i])      ? 2
                     : !std::isfinite(rate[i]) ? 1
                                               : 0,
                     std::isnan(y[i]) ? 0 : std::abs(y[i]));
  };
  for (size_t i = worst; i < rate.size(); i += layout_.lanes) worst = badness(i) > badness(worst) ? i : worst;
  const std::string name = def_.NameOfRow(worst / layout_.lanes);
  const char* const causes = "a formula was taken where it has no value, such as sqrt(-1) or 1/0";
  if (badness(worst).first == 2) {
    return fault(absl::StrCat(name, " became ", std::isnan(y[worst]) ? "NaN" : "infinite",
                              ": the solution blows up, the step is too long for the method, or ", causes));
  }
  if (const auto singular = system_.FindSingularity(times_.data(), y);
      singular && singular->lane == breakdown.lane) {
    return fault(absl::StrCat(singular->field, ": ", singular->cause));
  }
  if (badness(worst).first == 1)
    return fault(absl::StrCat("the rate of ", name, " is not a finite number: ", causes));
  return fault(
      absl::StrFormat("%s, with %s = %.6g: the solution blows up there, or %s",
                      breakdown.step_collapsed ? "the step size collapsed" : "the next value is not finite",
                      name, y[worst], causes));
}

}  // namespace orrery::ode
