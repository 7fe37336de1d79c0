// Spreads the tiles of a system over the cores, in slices of work that are short enough to be interrupted.
#include <atomic>
#include <cstring>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/physics/base/check.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/ode/frame_arrays.h"
#include "server/physics/ode/tile_state.h"
#include "server/physics/ode/tile_worker.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

// Operations on one number in a chunk of work.
constexpr double kChunkWork = 2e6;

// A plan has room for the workers of a few threads.
constexpr size_t kPlannedWorkers = 8;

// Of one attempt at a step of one tile. Interpreting an operation costs about as much as doing it on ten
// numbers.
double WorkOf(const EquationsDef& def, const TileLayout& layout) {
  const Model& model = def.model;
  const auto n = static_cast<double>(model.state.size());
  const auto length = [](const Program& program) { return static_cast<double>(program.work); };
  double work =
      def.integrator.method->stages * (length(model.rate) + 3 * n + 4) + 3 * length(model.position_fix);
  if (def.integrator.method->implicit)
    work += length(model.tangent) + 20 * static_cast<double>(model.sparsity->pattern.rows.size()) + 100;
  if (model.traits.guards() > 0) work = 3 * (work + length(model.guards) + 30);
  return work * static_cast<double>(model.has_arrays ? 1 : layout.lanes + 10);
}

std::vector<const Program*> ProgramsOf(const EquationsDef& def) {
  const Model& model = def.model;
  std::vector<const Program*> programs = {&model.step,          &model.rate,
                                          &model.free_rate,     &model.written_rate,
                                          &model.tangent,       &model.noise,
                                          &model.delayed_times, &model.sweeps,
                                          &model.guards,        &model.guard_sensitivities,
                                          &model.switch_sizes,  &model.position_fix,
                                          &model.velocity_fix,  &model.contact,
                                          &def.initial};
  for (const EventDef& event : model.events) programs.insert(programs.end(), {&event.set, &event.samples});
  return programs;
}

// Jacobians and their factors are metered.
double WorkerBytes(const EquationsDef& def, const TileLayout& layout) {
  const Model& model = def.model;
  size_t vectors = 8 + def.integrator.method->stages + (def.integrator.implicit() != nullptr ? 18 : 0);
  if (model.traits.guards() > 0 || model.traits.has_delays) vectors += 16;
  size_t rows = 20 + model.parameters.end + vectors * model.state.size() + 30 * model.traits.guards();
  for (const Program* program : ProgramsOf(def)) rows += program->scratch_rows + program->outputs;
  return static_cast<double>(sizeof(double) * (layout.lanes == 1 ? 1 : layout.lanes + 1) * rows);
}

template <typename Work>
std::optional<Fault> CatchTooDense(const Work& work) {
  try {
    return work();
  } catch (const linear::TooDense&) {
    return Fault{0, "integrator",
                 "the variables are tied too widely for an implicit method. Use fewer, or an explicit method "
                 "such as dopri5"};
  }
}

class EquationsSolver final : public Solver {
 public:
  EquationsSolver(std::shared_ptr<const EquationsDef> def, double dt, Executor& executor)
      : def_(std::move(def)),
        layout_(*def_),
        dt_(dt),
        tiles_((def_->copies + layout_.lanes - 1) / layout_.lanes),
        numbers_(Buffer<double>::Dense(tiles_ * layout_.size())),
        histories_(def_->model.traits.has_delays ? tiles_ : 0),
        parameters_(def_->shared_parameters),
        groups_({Describe(*def_, layout_, sources_)}) {
    const double attempts = std::max(kChunkWork / WorkOf(*def_, layout_), 1.0);
    slice_ = static_cast<int64_t>(attempts);
    const auto usual =
        static_cast<double>(std::max<int64_t>(def_->integrator.substeps, layout_.marches ? 1 : 8));
    grain_ = static_cast<size_t>(std::max(attempts / usual, 1.0));
    start_fault_ = ForTiles(executor, [&](TileWorker& worker, size_t tile, Outcome& /*outcome*/) {
                     return worker.Start(RefTo(tile));
                   }).fault;
  }

  // Times are whole multiples of dt, as in frames, so that no rounding adds up.
  absl::Status Advance(double duration, Executor& executor) override {
    if (start_fault_) return Failure(*start_fault_);
    const Grid grid{time(), static_cast<double>(progress_.steps + 1) * duration, def_->integrator.substeps};
    try {
      absl::Status status = Finish(grid, std::nullopt, executor);
      if (status.ok()) ++progress_.steps;
      return status;
    } catch (const NoRoom& error) {
      return Prefixed(absl::StrCat("equations \"", def_->name, "\": their factors or their history need "),
                      error.refusal());
    }
  }

  double LargestStableSubstep() const override { return HUGE_VAL; }

  const std::vector<GroupInfo>& Groups() const override { return groups_; }

  void ReadArray(size_t /*group*/, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const override {
    ORRERY_DCHECK(array < sources_.size() && stride > 0);
    const Source& source = sources_[array];
    const size_t lanes = layout_.lanes, width = source.width;
    executor.ForRanges(tiles_, std::max<size_t>(16384 / (lanes * width), 1), [&](size_t begin, size_t end) {
      const Lease worker = Borrow();
      std::optional<Machine> machine;
      if (source.program != nullptr) machine.emplace(worker->MachineFor(*source.program));
      MeteredVector<double> computed(source.rows.empty() ? lanes * width : 0);
      const std::vector<RowRange> whole = {{0, width}};
      for (size_t tile = begin; tile < end; ++tile) {
        const size_t first = tile * lanes, wanted = (first + stride - 1) / stride;
        if (wanted * stride >= first + CopiesIn(tile)) continue;
        if (machine) worker->Evaluate(*machine, RefTo(tile), time(), computed.data());
        const double* const numbers = machine ? computed.data() : TileAt(tile);
        YieldPoint(5 * lanes * width);
        if (stride == 1 && width == 1 && (machine || !source.rows.empty())) {
          std::memcpy(&out[first * sizeof(double)], numbers + (machine ? 0 : source.rows[0].first * lanes),
                      CopiesIn(tile) * sizeof(double));
          continue;
        }
        for (size_t row = wanted; row * stride < first + CopiesIn(tile); ++row) {
          const size_t lane = row * stride - first;
          std::byte* place = &out[row * width * sizeof(double)];
          if (!machine && source.rows.empty()) {
            worker->WriteJacobian(RefTo(tile), lane, time(), computed.data());
            std::memcpy(place, computed.data(), width * sizeof(double));
          }
          for (const auto& [start, count] : machine ? whole : source.rows) {
            for (size_t i = 0; i < count; ++i, place += sizeof(double)) {
              const double value = start == Source::kZeros ? 0 : numbers[(start + i) * lanes + lane];
              std::memcpy(place, &value, sizeof(value));
            }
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
    const size_t parameter = ParameterCalled(assignment.name), count = assignment.values.size(),
                 width = RowsOf(assignment.name).count;
    if (parameter < parameters_.size() && (assignment.row || count > 1) && def_->copies > 1) {
      return refuse("name: all copies share this parameter; list it under copy_parameters to let it differ");
    }
    if (parameter < parameters_.size() && def_->parameters[parameter].is_frozen)
      return refuse("name: this parameter decides a size or an index, so it can only change in the scene");
    if (parameter >= parameters_.size() && width == 0) {
      const auto names = [](const auto& all) {
        return absl::StrJoin(all, ", ", [](std::string* text, const auto& own) { *text += own.name; })
            .substr(0, 500);
      };
      return refuse("name: no such variable or parameter. The group has: ", names(def_->states),
                    def_->parameters.empty() ? "" : "; ", names(def_->parameters));
    }
    if (assignment.row.value_or(0) >= def_->copies)
      return refuse("copy: must be from 0 to ", def_->copies - 1);
    if (count == 1 || count == width || (!assignment.row && count == def_->copies * width))
      return absl::OkStatus();
    if (width > 1)
      return refuse("values: must have one number, or the ", width,
                    " of one copy, or those of all copies, not ", count);
    return refuse("values: must have one number, or one for each copy, not ", count);
  }

  void Assign(const Assignment& assignment, Executor& executor) override {
    const RowRange rows = RowsOf(assignment.name);
    const size_t lanes = layout_.lanes;
    if (rows.count == 0) {
      parameters_[ParameterCalled(assignment.name)] = assignment.values[0];
      for (const auto& worker : idle_) worker->SetSharedParameters(parameters_);
      return;
    }
    ForTiles(executor, [&](TileWorker& /*worker*/, size_t tile, Outcome& /*outcome*/) {
      if (assignment.row && *assignment.row / lanes != tile) return std::optional<Fault>();
      YieldPoint(5 * lanes * rows.count);
      for (size_t lane = 0; lane < lanes; ++lane) {
        const size_t copy = std::min(tile * lanes + lane, def_->copies - 1);
        for (size_t i = 0; i < rows.count && assignment.row.value_or(copy) == copy; ++i)
          TileAt(tile)[(rows.first + i) * lanes + lane] =
              assignment.values[(copy * rows.count + i) % assignment.values.size()];
      }
      return std::optional<Fault>();
    });
  }

  void FinishAssignments(Executor& executor) override {
    const Traits& traits = def_->model.traits;
    if (!traits.constrained && !traits.has_residuals && traits.switches == 0 &&
        layout_.memory == layout_.stop_time)
      return;
    ForTiles(executor, [&](TileWorker& worker, size_t tile, Outcome& /*outcome*/) {
      worker.Settle(RefTo(tile), time());
      return std::optional<Fault>();
    });
  }

  void HashState(StateHasher& hasher) const override {
    hasher.AddValue(progress_);
    hasher.Add(parameters_);
    hasher.Add(numbers_.First(numbers_.size()));
    // The earlier pieces of a history are in earlier hashes.
    const size_t piece = History::PieceSize(def_->model.delayed_rows.size());
    for (const History::Pieces& pieces : histories_) {
      hasher.AddValue(pieces.size());
      hasher.Add(std::span(pieces).last(std::min(piece, pieces.size())));
    }
  }

  void VisitState(Archive& archive, const StepTime& now) override {
    if (archive.is_loading()) progress_.steps = now.step;
    progress_.counters.VisitState(archive);
    archive.Array("parameters", "", std::span(parameters_));
    const bool has_caches =
        VisitTiles(archive, *def_, layout_, now.time, numbers_.First(numbers_.size()), histories_);
    for (size_t tile = 0; tile < tiles_ && !start_fault_; ++tile) {
      YieldPoint(layout_.size());
      archive.Require(layout_.CanHold(TileAt(tile), now.time), "state");
    }
    if (!archive.is_loading()) return;
    for (const auto& worker : idle_) worker->SetSharedParameters(parameters_);
    if (has_caches || start_fault_ || layout_.caches == layout_.clock) return;
    ForTiles(archive.executor(), [&](TileWorker& worker, size_t tile, Outcome& /*outcome*/) {
      worker.Resume(RefTo(tile), now.time);
      return std::optional<Fault>();
    });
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
    auto worker = std::make_unique<TileWorker>(*def_, layout_, dt_);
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
        std::optional<Fault> fault = CatchTooDense([&] { return work(*worker, tile, part); });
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
        auto fault = worker.Advance(RefTo(tile), grid, round, slice_, part.counters, reached);
        part.Add({.reached = reached, .slowest = tile});
        return fault;
      };
      const Outcome outcome = ForTiles(executor, advance, only);
      progress_.counters.Add(outcome.counters);
      if (outcome.fault) return Failure(*outcome.fault);
      if (outcome.reached >= grid.end) return absl::OkStatus();
      if (layout_.marches) continue;
      if (!patience.Lasts(slice_, outcome.reached)) {
        return TooManySubsteps(absl::StrFormat(
            "equations \"%s\": at t = %.9g s, the step needs too many substeps, impacts or switches: "
            "%s. If the system is stiff, use radau5 or bdf; else lower dt, loosen the tolerance, or "
            "smooth a switch that chatters or a constraint with a corner",
            def_->name, outcome.reached, MoreSubstepsThan(max_substeps())));
      }
      if (only || tiles_ == 1) continue;
      if (absl::Status status = Finish(grid, outcome.slowest, executor); !status.ok()) return status;
    }
  }

  size_t ParameterCalled(const std::string& name) const {
    return std::ranges::find(def_->parameters, name, &ParameterDef::name) - def_->parameters.begin();
  }

  // In a tile. There are none if it has nothing of that name.
  RowRange RowsOf(const std::string& name) const {
    const auto state = std::ranges::find(def_->states, name, &StateDef::name);
    if (state != def_->states.end()) return state->rows;
    const size_t parameter = ParameterCalled(name);
    const bool is_own = parameter >= parameters_.size() && parameter < def_->parameters.size();
    return is_own ? RowRange{layout_.parameters + parameter - parameters_.size(), 1} : RowRange();
  }

  absl::Status Failure(const Fault& fault) const {
    return absl::AbortedError(absl::StrCat("equations \"", def_->name, "\"",
                                           def_->copies > 1 ? absl::StrCat(", copy ", fault.lane) : "", ": ",
                                           fault.field, fault.field.empty() ? "" : ": ", fault.cause));
  }

  double time() const { return static_cast<double>(progress_.steps) * dt_; }
  double* TileAt(size_t tile) const { return const_cast<double*>(&numbers_[tile * layout_.size()]); }
  TileRef RefTo(size_t tile) const {
    return {TileAt(tile), tile * layout_.lanes,
            histories_.empty() ? nullptr : const_cast<History::Pieces*>(&histories_[tile])};
  }
  size_t CopiesIn(size_t tile) const { return std::min(layout_.lanes, def_->copies - tile * layout_.lanes); }

  const std::shared_ptr<const EquationsDef> def_;
  const TileLayout layout_;
  const double dt_;
  const size_t tiles_;
  Buffer<double> numbers_;
  MeteredVector<History::Pieces> histories_;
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
  const auto columns =
      static_cast<double>(def.outputs.size() + def.states.size() + def.parameters.size() + 3);
  double records = 0;  // The ranges of rows that arrays have of events.
  // The programs themselves are metered. This is for their machine code.
  double instructions = 0;
  for (const Program* program : ProgramsOf(def)) instructions += static_cast<double>(program->code.size());
  size_t sent = model.state.size();
  for (const OutputDef& output : def.outputs) sent += output.sent_by_default ? output.program.outputs : 0;
  for (const EventDef& event : model.events) {
    sent += 1 + event.keep;
    records += static_cast<double>(event.keep * (2 + event.samples.outputs));
  }

  const double workers =
      static_cast<double>(std::min<size_t>((def.copies + layout.lanes - 1) / layout.lanes, kPlannedWorkers));
  const auto copies = static_cast<double>(def.copies), lanes = static_cast<double>(layout.lanes);
  return {8 * (copies + lanes - 1) * static_cast<double>(layout.rows) + 36 * instructions +
              workers * WorkerBytes(def, layout) + 400 * columns + 32 * records,
          8 * copies * static_cast<double>(sent)};
}

std::optional<Fault> CheckStart(const EquationsDef& def, double dt, std::vector<Fault>& warnings) {
  const TileLayout layout(def);
  const MemoryClaim claim(sizeof(double) * layout.size() + static_cast<size_t>(WorkerBytes(def, layout)));
  TileWorker worker(def, layout, dt);
  worker.SetSharedParameters(def.shared_parameters);
  Buffer<double> numbers(layout.size());
  History::Pieces pieces;
  const double work = WorkOf(def, layout) / static_cast<double>(layout.lanes) +
                      static_cast<double>(layout.rows + def.initial.work);
  for (size_t first = 0; first < def.copies && static_cast<double>(first) * work < 2e7;
       first += layout.lanes) {
    const TileRef tile = {numbers.data(), first, &pieces};
    if (std::optional<Fault> fault = CatchTooDense([&] { return worker.Start(tile); })) {
      fault->lane += first;
      return fault;
    }
    for (const OutputDef& output : def.outputs) {
      if (first > 0 || output.field.empty()) continue;
      MeteredVector<double> values(output.program.outputs * layout.lanes);
      Machine machine = worker.MachineFor(output.program);
      worker.Evaluate(machine, tile, 0, values.data());
      if (!AllFinite(values.data(), values.size()))
        warnings.push_back({0, output.field,
                            "is not a finite number at the start: it is taken where it has no value, such as "
                            "sqrt(-1) or 1/0"});
    }
  }
  return std::nullopt;
}

std::unique_ptr<Solver> MakeEquationsSolver(std::shared_ptr<const EquationsDef> def, double dt,
                                            Executor& executor) {
  return std::make_unique<EquationsSolver>(std::move(def), dt, executor);
}

}  // namespace orrery::ode
