#include "server/physics/ode/tile_worker.h"

#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

#include "server/physics/math/random.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// As wide as fits the first cache. Adaptive copies wait for the slowest in their tile, so theirs is narrow.
size_t LanesFor(const EquationsDef& def) {
  if (def.copies < kLaneBlock / 2 || def.integrator.method->implicit || def.model.traits.guards > 0) return 1;
  const size_t rows = def.model.rate.scratch_rows + def.parameter_names.size() +
                      def.model.size * (def.integrator.method->stages + 2) + 4;
  const size_t widest = std::min(
      {def.integrator.tolerance ? 2 * kLaneBlock : kMaxTileLanes, 4096 / rows, def.copies + kLaneBlock - 1});
  return std::max(widest / kLaneBlock * kLaneBlock, kLaneBlock);
}

}  // namespace

TileLayout::TileLayout(const EquationsDef& def)
    : lanes(LanesFor(def)),
      marches(!def.integrator.tolerance && def.model.traits.guards == 0),
      parameters(def.model.size),
      clock(parameters + def.own_parameters() + def.contacts),
      stop_time(clock + (marches ? 0 : 2)),
      rows(stop_time + (def.events.empty() ? 0 : 1)) {
  for (const EventDef& event : def.events) {
    events.push_back(rows);
    rows += 1 + event.keep * (1 + def.model.size);
  }
}

bool TileLayout::CanHold(const double* tile, double time) const {
  if (!std::all_of(tile, tile + clock * lanes, [](double value) { return IsSane(value); })) return false;
  for (size_t lane = 0; lane < lanes && !marches; ++lane) {
    const double t = tile[clock * lanes + lane], h = tile[(clock + 1) * lanes + lane];
    if (!(t == time || (t == HUGE_VAL && !events.empty())) || !(h >= 0)) return false;
  }
  return std::ranges::all_of(
      events, [&](size_t row) { return IsWithin(tile[row], 0, 1e18) && tile[row] == std::floor(tile[row]); });
}

TileWorker::TileWorker(const EquationsDef& def, const TileLayout& layout)
    : def_(def),
      layout_(layout),
      system_(def.model, def.restitution, def.parameter_names.size() + def.contacts, layout.lanes),
      stepper_(system_, def.integrator, def.events.size(),
               [this](const Crossing& crossing) { return Record(crossing); }),
      times_(layout.lanes) {}

void TileWorker::SetSharedParameters(const std::vector<double>& values) {
  for (size_t i = 0; i < values.size(); ++i)
    std::fill_n(system_.parameters() + i * layout_.lanes, layout_.lanes, values[i]);
}

void TileWorker::Bind(double* tile) {
  tile_ = tile;
  std::copy(tile + layout_.parameters * layout_.lanes, tile + layout_.clock * layout_.lanes,
            system_.parameters() + def_.shared_parameters.size() * layout_.lanes);
}

void TileWorker::SaveSwitches() {
  std::copy_n(system_.parameters() + def_.parameter_names.size(), def_.contacts,
              tile_ + layout_.clock - def_.contacts);
}

std::optional<Fault> TileWorker::Start(double* tile, size_t first, double dt) {
  const size_t lanes = layout_.lanes, own = def_.own_parameters() * lanes;
  std::vector<double> extra((1 + def_.randoms) * lanes), values(def_.initial.outputs * lanes);
  for (size_t lane = 0; lane < lanes; ++lane) {
    const size_t copy = std::min(first + lane, def_.copies - 1);
    extra[lane] = static_cast<double>(copy);
    for (size_t draw = 0; draw < def_.randoms; ++draw)
      extra[(1 + draw) * lanes + lane] = Random(def_.seed, copy, draw);
  }
  YieldPoint(5 * layout_.size());
  std::ranges::fill(times_, 0);
  MachineFor(def_.initial).Run(times_.data(), nullptr, values.data(), extra.data());
  std::fill_n(tile, layout_.stop_time * lanes, 0.0);
  std::fill(tile + layout_.stop_time * lanes, tile + layout_.size(), kNan);
  for (const size_t row : layout_.events) tile[row] = 0;
  std::copy_n(values.data(), own, tile + layout_.parameters * lanes);
  std::copy_n(values.data() + own, system_.shape.size(), tile);
  Bind(tile);

  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i])) continue;
    const std::string& name = i < own ? def_.parameter_names[def_.shared_parameters.size() + i / lanes]
                                      : def_.state_names[(i - own) / lanes];
    return Fault{i % lanes, "", absl::StrCat("the starting value of ", name, " is not a finite number")};
  }
  if (!system_.traits.second_order) return std::nullopt;
  if (auto fault = system_.FindViolation(times_.data(), tile); fault) return fault;
  if (auto fault = system_.FindSingularity(times_.data(), tile); fault) return fault;
  Settle(tile, 0, dt);
  return std::nullopt;
}

void TileWorker::Settle(double* tile, double t, double dt) {
  Bind(tile);
  std::ranges::fill(times_, t);
  system_.Settle(times_.data(), tile, dt);
  SaveSwitches();
}

std::optional<Fault> TileWorker::Advance(double* tile, size_t copies, const Grid& grid, int64_t round,
                                         int64_t slice, Counters& counters, double& reached) {
  Bind(tile);
  std::optional<Breakdown> breakdown;
  if (layout_.marches) {
    const int64_t last = std::min((round + 1) * slice, grid.substeps);
    breakdown = stepper_.March({tile, copies}, grid, round * slice, last, counters);
    reached = grid.Time(last);
  } else {
    double* const t = tile + layout_.clock * layout_.lanes;
    breakdown = stepper_.Continue({tile, copies, t, t + layout_.lanes}, grid, slice, counters);
    reached = std::min(reached, *std::min_element(t, t + copies));
    SaveSwitches();
  }
  return breakdown ? std::optional(Explain(*breakdown)) : std::nullopt;
}

void TileWorker::Evaluate(Machine& machine, double* tile, double t, double* out) {
  Bind(tile);
  std::ranges::fill(times_,
                    def_.events.empty() || std::isnan(tile[layout_.stop_time]) ? t : tile[layout_.stop_time]);
  machine.Run(times_.data(), tile, out);
}

bool TileWorker::Record(const Crossing& crossing) {
  const EventDef& event = def_.events[crossing.guard];
  if (!(crossing.rising ? event.on_rising : event.on_falling)) return false;
  const size_t width = 1 + def_.model.size;
  double& count = tile_[layout_.events[crossing.guard]];
  double* const kept = &count + 1;
  YieldPoint(event.keep * width);
  if (count >= static_cast<double>(event.keep)) std::copy(kept + width, kept + event.keep * width, kept);
  double* const record = kept + std::min(static_cast<size_t>(count++), event.keep - 1) * width;
  *record = crossing.at.t;
  std::ranges::copy(crossing.at.state, record + 1);
  if (event.stop) tile_[layout_.stop_time] = crossing.at.t;
  return event.stop;
}

Fault TileWorker::Explain(const Breakdown& breakdown) {
  const auto fault = [&](const std::string& cause) {
    return Fault{breakdown.lane, "", absl::StrFormat("at t = %.9g s, %s", breakdown.t, cause)};
  };
  if (breakdown.trouble != Trouble::kNone) return fault(TroubleText(breakdown));
  // The variable that is not finite, or else whose rate is not, or else the largest.
  std::ranges::fill(times_, breakdown.t);
  std::vector<double> rate(system_.shape.size());
  system_.Rate(times_.data(), tile_, rate.data());
  size_t worst = breakdown.lane;
  const auto badness = [&](size_t i) {
    return std::pair(!std::isfinite(tile_[i])  ? 2
                     : !std::isfinite(rate[i]) ? 1
                                               : 0,
                     std::isnan(tile_[i]) ? 0 : std::abs(tile_[i]));
  };
  for (size_t i = worst; i < rate.size(); i += layout_.lanes) worst = badness(i) > badness(worst) ? i : worst;
  const std::string& name = def_.state_names[worst / layout_.lanes];
  const char* const causes = "a formula was taken where it has no value, such as sqrt(-1) or 1/0";
  if (badness(worst).first == 2) {
    return fault(absl::StrCat(name, " became ", std::isnan(tile_[worst]) ? "NaN" : "infinite",
                              ": the solution blows up, the step is too long for the method, or ", causes));
  }
  if (const auto singular = system_.FindSingularity(times_.data(), tile_);
      singular && singular->lane == breakdown.lane) {
    return fault(absl::StrCat(singular->field, ": ", singular->cause));
  }
  if (badness(worst).first == 1)
    return fault(absl::StrCat("the rate of ", name, " is not a finite number: ", causes));
  return fault(
      absl::StrFormat("%s, with %s = %.6g: the solution blows up there, or %s",
                      breakdown.step_collapsed ? "the step size collapsed" : "the next value is not finite",
                      name, tile_[worst], causes));
}

}  // namespace orrery::ode
