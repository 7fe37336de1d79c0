// Spreads the tiles of a system over the cores, in slices of work that are short enough to be interrupted.
#include <atomic>
#include <cstring>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/physics/base/check.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/ode/tile_state.h"
#include "server/physics/ode/tile_worker.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

// Operations on one number in a chunk of work.
constexpr double kChunkWork = 2e6;

// A plan has room for the workers of a few threads.
constexpr size_t kPlannedWorkers = 8;

// An array of a frame: `width` numbers for each copy, from rows of the tile or from a formula.
struct Source {
  std::vector<size_t> rows;  // kZero stands for 0
  const Program* program = nullptr;
};
constexpr size_t kZero = -1;

GroupInfo Describe(const EquationsDef& def, const TileLayout& layout, std::vector<Source>& sources) {
  GroupInfo info{.name = def.name,
                 .diagnostics = {{"evaluations", ""}, {"accepted_steps", ""}, {"rejected_steps", ""}}};
  const auto add = [&](const std::string& name, std::vector<int64_t> shape, bool by_default, Source source) {
    shape.insert(shape.begin(), static_cast<int64_t>(def.copies));
    info.arrays.push_back({name, ElementType::kFloat64, std::move(shape), "", by_default});
    sources.push_back(std::move(source));
  };
  const size_t n = def.model.size;
  for (size_t i = 0; i < n; ++i) add(def.state_names[i], {}, true, {{i}});
  for (const OutputDef& output : def.outputs)
    add(output.name, {}, output.sent_by_default, {{kZero}, &output.program});
  for (size_t i = 0; i < def.own_parameters(); ++i)
    add(def.parameter_names[def.shared_parameters.size() + i], {}, false, {{layout.parameters + i}});
  for (size_t e = 0; e < def.events.size(); ++e) {
    const EventDef& event = def.events[e];
    Source times, states;
    for (size_t i = 0; i < event.keep * (1 + n); ++i) {
      YieldPoint(10);
      (i % (1 + n) == 0 ? times : states).rows.push_back(layout.events[e] + 1 + i);
    }
    const auto keep = static_cast<int64_t>(event.keep);
    add(event.name + "_count", {}, true, {{layout.events[e]}});
    add(event.name + "_times", {keep}, true, std::move(times));
    add(event.name + "_states", {keep, static_cast<int64_t>(n)}, false, std::move(states));
  }
  if (!def.drawn.empty()) {
    add("position", {3}, false, {{def.drawn[0], def.drawn[1], def.drawn.size() > 2 ? def.drawn[2] : kZero}});
    info.point_radius = 0;
  }
  return info;
}

// Of one attempt at a step of one tile. Interpreting an operation costs about as much as doing it on ten
// numbers.
double WorkOf(const EquationsDef& def, const TileLayout& layout) {
  const Model& model = def.model;
  const auto n = static_cast<double>(model.size);
  const auto length = [](const Program& program) { return static_cast<double>(program.code.size()); };
  double work =
      def.integrator.method->stages * (length(model.rate) + 3 * n + 4) + 3 * length(model.position_fix);
  if (def.integrator.method->implicit) work += length(model.jacobian) + n * n * n / 8 + 100;
  if (model.traits.guards > 0) work = 3 * (work + length(model.guards) + 30);
  return work * static_cast<double>(layout.lanes + 10);
}

std::array<const Program*, 9> ProgramsOf(const EquationsDef& def) {
  const Model& model = def.model;
  return {&model.step,         &model.rate,         &model.free_rate, &model.jacobian, &model.guards,
          &model.position_fix, &model.velocity_fix, &model.contact,   &def.initial};
}

double WorkerBytes(const EquationsDef& def, const TileLayout& layout) {
  size_t rows = 20;
  for (const Program* program : ProgramsOf(def)) rows += program->scratch_rows + 5 * program->outputs;
  return static_cast<double>(sizeof(double) * layout.lanes * rows);
}

class EquationsSolver final : public Solver {
 public:
  EquationsSolver(std::shared_ptr<const EquationsDef> def, double dt, Executor& executor)
      : def_(std::move(def)),
        layout_(*def_),
        dt_(dt),
        tiles_((def_->copies + layout_.lanes - 1) / layout_.lanes),
        numbers_(Buffer<double>::Dense(tiles_ * layout_.size())),
        parameters_(def_->shared_parameters),
        groups_({Describe(*def_, layout_, sources_)}) {
    const double attempts = std::max(kChunkWork / WorkOf(*def_, layout_), 1.0);
    slice_ = static_cast<int64_t>(attempts);
    const auto usual =
        static_cast<double>(std::max<int64_t>(def_->integrator.substeps, layout_.marches ? 1 : 8));
    grain_ = static_cast<size_t>(std::max(attempts / usual, 1.0));
    start_fault_ = ForTiles(executor, [&](TileWorker& worker, size_t tile, Outcome& /*outcome*/) {
                     return worker.Start(TileAt(tile), tile * layout_.lanes, dt_);
                   }).fault;
  }

  // Times are whole multiples of dt, as in frames, so that no rounding adds up.
  absl::Status Advance(double duration, Executor& executor) override {
    if (start_fault_) return Failure(*start_fault_);
    const Grid grid{time(), static_cast<double>(progress_.steps + 1) * duration, def_->integrator.substeps};
    absl::Status status = Finish(grid, std::nullopt, executor);
    if (status.ok()) ++progress_.steps;
    return status;
  }

  double LargestStableSubstep() const override { return HUGE_VAL; }

  const std::vector<GroupInfo>& Groups() const override { return groups_; }

  void ReadArray(size_t /*group*/, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const override {
    ORRERY_DCHECK(array < sources_.size() && stride > 0);
    const Source& source = sources_[array];
    const size_t lanes = layout_.lanes, width = source.rows.size();
    executor.ForRanges(tiles_, std::max<size_t>(16384 / (lanes * width), 1), [&](size_t begin, size_t end) {
      const Lease worker = Borrow();
      std::optional<Machine> machine;
      if (source.program != nullptr) machine.emplace(worker->MachineFor(*source.program));
      std::vector<double> computed(lanes);
      for (size_t tile = begin; tile < end; ++tile) {
        if (machine) worker->Evaluate(*machine, TileAt(tile), time(), computed.data());
        YieldPoint(5 * lanes * width);
        const size_t first = tile * lanes;
        if (stride == 1 && width == 1) {
          const double* const row = machine ? computed.data() : TileAt(tile) + source.rows[0] * lanes;
          std::memcpy(&out[first * sizeof(double)], row, CopiesIn(tile) * sizeof(double));
          continue;
        }
        for (size_t row = (first + stride - 1) / stride; row * stride < first + CopiesIn(tile); ++row) {
          for (size_t i = 0, lane = row * stride - first; i < width; ++i) {
            const double value =
                source.rows[i] == kZero ? computed[lane] : TileAt(tile)[source.rows[i] * lanes + lane];
            std::memcpy(&out[(row * width + i) * sizeof(value)], &value, sizeof(value));
          }
        }
      }
    });
  }

  std::vector<double> Diagnostics(size_t /*group*/, Executor& /*executor*/) const override {
    const Counters& counters = progress_.counters;
    return {static_cast<double>(counters.evaluations), static_cast<double>(counters.accepted),
            static_cast<double>(counters.rejected)};
  }

  absl::Status Check(const Assignment& assignment) const override {
    const auto refuse = [](const auto&... parts) {
      return absl::InvalidArgumentError(absl::StrCat(parts...));
    };
    if (assignment.is_push)
      return refuse("group: equations have no points to push; set a parameter of a force");
    const size_t shared = IndexIn(def_->parameter_names, assignment.name), count = assignment.values.size();
    if (shared < parameters_.size() && (assignment.row || count > 1) && def_->copies > 1) {
      return refuse("name: all copies share this parameter; list it under copy_parameters to let it differ");
    }
    if (shared >= parameters_.size() && RowOf(assignment.name) == kZero) {
      return refuse("name: no such variable or parameter. The group has: ",
                    absl::StrJoin(def_->state_names, ", ").substr(0, 500),
                    def_->parameter_names.empty() ? "" : "; ",
                    absl::StrJoin(def_->parameter_names, ", ").substr(0, 500));
    }
    if (assignment.row.value_or(0) >= def_->copies)
      return refuse("copy: must be from 0 to ", def_->copies - 1);
    if (count != 1 && (assignment.row || count != def_->copies))
      return refuse("values: must have one number, or one for each copy, not ", count);
    return absl::OkStatus();
  }

  void Assign(const Assignment& assignment, Executor& executor) override {
    const size_t row = RowOf(assignment.name), lanes = layout_.lanes;
    if (row == kZero) {
      parameters_[IndexIn(def_->parameter_names, assignment.name)] = assignment.values[0];
      for (const auto& worker : idle_) worker->SetSharedParameters(parameters_);
      return;
    }
    ForTiles(executor, [&](TileWorker& /*worker*/, size_t tile, Outcome& /*outcome*/) {
      if (assignment.row && *assignment.row / lanes != tile) return std::optional<Fault>();
      for (size_t lane = 0; lane < lanes; ++lane) {
        const size_t copy = std::min(tile * lanes + lane, def_->copies - 1);
        if (assignment.row.value_or(copy) == copy)
          TileAt(tile)[row * lanes + lane] = assignment.values[assignment.values.size() > 1 ? copy : 0];
      }
      return std::optional<Fault>();
    });
  }

  void FinishAssignments(Executor& executor) override {
    if (!def_->model.traits.constrained) return;
    ForTiles(executor, [&](TileWorker& worker, size_t tile, Outcome& /*outcome*/) {
      worker.Settle(TileAt(tile), time(), dt_);
      return std::optional<Fault>();
    });
  }

  void HashState(StateHasher& hasher) const override {
    hasher.AddValue(progress_);
    hasher.Add(parameters_);
    hasher.Add(numbers_.First(numbers_.size()));
  }

  void VisitState(Archive& archive, const StepTime& now) override {
    if (archive.is_loading()) progress_.steps = now.step;
    progress_.counters.VisitState(archive);
    archive.Array("parameters", "", std::span(parameters_));
    VisitTiles(archive, *def_, layout_, now.time, numbers_.First(numbers_.size()));
    for (size_t tile = 0; tile < tiles_ && !start_fault_; ++tile) {
      YieldPoint(layout_.size());
      archive.Require(layout_.CanHold(TileAt(tile), now.time), "state");
    }
    if (!archive.is_loading()) return;
    for (const auto& worker : idle_) worker->SetSharedParameters(parameters_);
  }

 private:
  struct Progress {
    int64_t steps = 0;
    Counters counters;
  };

  struct Outcome {
    Counters counters;
    double reached = HUGE_VAL;   // by the slowest copy
    size_t slowest = 0;          // its tile
    std::optional<Fault> fault;  // the first; its lane is the copy's number

    void Add(const Outcome& part) {
      counters.Add(part.counters);
      if (part.reached < reached) slowest = part.slowest;
      reached = std::min(reached, part.reached);
      if (!fault) fault = part.fault;
    }
  };

  struct GiveBack {
    const EquationsSolver* solver;

    void operator()(TileWorker* worker) const {
      const std::lock_guard lock(solver->mutex_);
      solver->idle_.emplace_back(worker);
    }
  };
  using Lease = std::unique_ptr<TileWorker, GiveBack>;

  // A worker keeps nothing from one tile to the next, so it does not matter which one a chunk gets.
  Lease Borrow() const {
    if (Lease worker = TakeIdle()) return worker;
    if (workers_made_++ >= kPlannedWorkers) ClaimWorker();
    auto worker = std::make_unique<TileWorker>(*def_, layout_);
    worker->SetSharedParameters(parameters_);
    return {worker.release(), {this}};
  }

  Lease TakeIdle() const {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return {nullptr, {this}};
    Lease worker(idle_.back().release(), {this});
    idle_.pop_back();
    return worker;
  }

  void ClaimWorker() const {
    MemoryClaim claim(static_cast<size_t>(WorkerBytes(*def_, layout_)));
    const std::lock_guard lock(mutex_);
    worker_claims_.push_back(std::move(claim));
  }

  template <typename Work>
  Outcome ForTiles(Executor& executor, const Work& work, std::optional<size_t> only = std::nullopt) {
    return executor.Reduce(only ? 1 : tiles_, grain_, Outcome(), [&](size_t begin, size_t end) {
      const Lease worker = Borrow();
      Outcome part;
      for (size_t tile = only.value_or(begin); tile < only.value_or(0) + end; ++tile) {
        std::optional<Fault> fault = work(*worker, tile, part);
        if (fault) fault->lane += tile * layout_.lanes;
        if (fault && !part.fault) part.fault = std::move(fault);
      }
      return part;
    });
  }

  // Takes one tile, or all, to the end of the grid. When that is slow, the slowest goes first, so that a
  // failure does not wait for all the others.
  absl::Status Finish(const Grid& grid, std::optional<size_t> only, Executor& executor) {
    Patience patience(grid, max_substeps());
    for (int64_t round = 0;; ++round) {
      const auto advance = [&](TileWorker& worker, size_t tile, Outcome& part) {
        double reached = HUGE_VAL;
        auto fault =
            worker.Advance(TileAt(tile), CopiesIn(tile), grid, round, slice_, part.counters, reached);
        part.Add({.reached = reached, .slowest = tile});
        return fault;
      };
      const Outcome outcome = ForTiles(executor, advance, only);
      progress_.counters.Add(outcome.counters);
      if (outcome.fault) return Failure(*outcome.fault);
      if (outcome.reached >= grid.end) return absl::OkStatus();
      if (layout_.marches) continue;
      if (!patience.Lasts(slice_, outcome.reached)) {
        return TooManySubsteps(
            absl::StrFormat("equations \"%s\": at t = %.9g s, the step needs too many substeps or impacts: "
                            "%s. If the system is stiff, use radau5; else lower dt, loosen the tolerance, or "
                            "smooth a force that jumps or a constraint with a corner",
                            def_->name, outcome.reached, MoreSubstepsThan(max_substeps())));
      }
      if (only || tiles_ == 1) continue;
      if (absl::Status status = Finish(grid, outcome.slowest, executor); !status.ok()) return status;
    }
  }

  static size_t IndexIn(const std::vector<std::string>& names, const std::string& name) {
    return std::ranges::find(names, name) - names.begin();
  }

  // In a tile; kZero if it has none of that name.
  size_t RowOf(const std::string& name) const {
    const size_t state = IndexIn(def_->state_names, name), parameter = IndexIn(def_->parameter_names, name);
    if (state < def_->model.size) return state;
    return parameter >= parameters_.size() && parameter < def_->parameter_names.size()
               ? layout_.parameters + parameter - parameters_.size()
               : kZero;
  }

  absl::Status Failure(const Fault& fault) const {
    return absl::AbortedError(absl::StrCat("equations \"", def_->name, "\"",
                                           def_->copies > 1 ? absl::StrCat(", copy ", fault.lane) : "", ": ",
                                           fault.field, fault.field.empty() ? "" : ": ", fault.cause));
  }

  double time() const { return static_cast<double>(progress_.steps) * dt_; }
  double* TileAt(size_t tile) const { return const_cast<double*>(&numbers_[tile * layout_.size()]); }
  size_t CopiesIn(size_t tile) const { return std::min(layout_.lanes, def_->copies - tile * layout_.lanes); }

  const std::shared_ptr<const EquationsDef> def_;
  const TileLayout layout_;
  const double dt_;
  const size_t tiles_;
  Buffer<double> numbers_;
  std::vector<double> parameters_;
  Progress progress_;
  std::vector<Source> sources_;
  std::vector<GroupInfo> groups_;
  int64_t slice_ = 1;  // substeps or attempts of a tile in one round
  size_t grain_ = 1;   // tiles in a chunk
  std::optional<Fault> start_fault_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<TileWorker>> idle_;
  mutable std::atomic<size_t> workers_made_ = 0;
  mutable std::vector<MemoryClaim> worker_claims_;  // for those that the plan has no room for
};

}  // namespace

EquationsCost EstimateEquations(const EquationsDef& def) {
  const TileLayout layout(def);
  const Model& model = def.model;
  const auto columns = static_cast<double>(def.outputs.size() + layout.rows + 3);
  // The programs themselves are metered. This is for their machine code.
  double instructions = 0;
  for (const Program* program : ProgramsOf(def)) instructions += static_cast<double>(program->code.size());
  size_t sent = model.size + std::ranges::count_if(def.outputs, &OutputDef::sent_by_default);
  for (const EventDef& event : def.events) sent += 1 + event.keep;

  const double workers =
      static_cast<double>(std::min<size_t>((def.copies + layout.lanes - 1) / layout.lanes, kPlannedWorkers));
  const auto copies = static_cast<double>(def.copies), lanes = static_cast<double>(layout.lanes);
  return {8 * (copies + lanes) * static_cast<double>(layout.rows) + 36 * instructions +
              workers * WorkerBytes(def, layout) + 200 * columns,
          8 * copies * static_cast<double>(sent)};
}

std::optional<Fault> CheckStart(const EquationsDef& def) {
  const TileLayout layout(def);
  TileWorker worker(def, layout);
  worker.SetSharedParameters(def.shared_parameters);
  std::vector<double> tile(layout.size());
  const double work = WorkOf(def, layout) / static_cast<double>(layout.lanes) +
                      static_cast<double>(layout.rows + def.initial.code.size());
  for (size_t first = 0; first < def.copies && static_cast<double>(first) * work < 2e7;
       first += layout.lanes) {
    if (std::optional<Fault> fault = worker.Start(tile.data(), first, 1)) {
      fault->lane += first;
      return fault;
    }
  }
  return std::nullopt;
}

std::unique_ptr<Solver> MakeEquationsSolver(std::shared_ptr<const EquationsDef> def, double dt,
                                            Executor& executor) {
  return std::make_unique<EquationsSolver>(std::move(def), dt, executor);
}

}  // namespace orrery::ode
