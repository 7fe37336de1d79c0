#include "server/physics/ode/formula/loops.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "server/physics/ode/formula/algebra.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

// The rows of a loop should fit the first cache.
constexpr size_t kMostLoopLanes = 128;

void Append(int32_t value, MeteredVector<Loops::Run>& runs) {
  if (!runs.empty()) {
    Loops::Run& run = runs.back();
    if (run.count == 1 && run.start >= 0 && value >= 0) run.step = value - run.start;
    if (value == run.start + int64_t{run.count} * run.step && (value < 0) == (run.start < 0)) {
      ++run.count;
      return;
    }
  }
  MakeRoom(runs);
  runs.push_back({1, value, 0});
}

// Splits formulas with no sums into what is gathered, what all elements share, and the body.
class LoopCompiler {
 public:
  LoopCompiler(const Domain& domain, int slowest, Loops::Loop& loop)
      : domain_(domain), slowest_(slowest), loop_(loop) {}

  void Compile(const Exprs& values) {
    loop_.size = SizeOf(domain_);
    const size_t pieces = (loop_.size + kMostLoopLanes - 1) / kMostLoopLanes;
    loop_.lanes =
        loop_.size == 1 ? 1 : ((loop_.size + pieces - 1) / pieces + kLaneBlock - 1) / kLaneBlock * kLaneBlock;
    Graph& graph = *values[0].graph;

    // The places of loads are tabulated, so the body does not need them.
    const std::vector<int> order = graph.Reach(values);
    std::vector<char> is_needed(order.back() + 1);
    for (const Expr& value : values) is_needed[value.id] = 1;
    for (auto id = order.rbegin(); id != order.rend(); ++id) {
      const Graph::Node& node = graph[*id];
      if (is_needed[*id] != 0 && node.domain != 0 && !node.is_leaf() && node.op != Op::kLoad)
        is_needed[node.a] = is_needed[node.b] = 1;
    }
    loop_.body = Program(Rewrite(values, [&](Expr own, const Graph::Node& node, Expr a, Expr b) {
      if (is_needed[own.id] == 0 || node.op == Op::kConstant) return own;
      if (node.domain == 0) return Share(own);
      if (node.op == Op::kIndex) return Gather(own, std::nullopt, 0);
      if (node.op == Op::kLoad) return Gather({&graph, node.a}, node.bank(), node.first_row());
      return node.op == Op::kSpread ? a : graph.Rebuild(node, a, b);
    }));
    loop_.scalars = Program(shared_);
  }

 private:
  Expr Share(Expr value) {
    shared_.push_back(value);
    return value.graph->Input(Bank::kParameter, shared_.size() - 1);
  }

  Expr Gather(Expr place, std::optional<Bank> bank, size_t first) {
    const auto [known, is_new] = places_.try_emplace(place.id, loop_.runs.size());
    if (is_new) {
      MeteredVector<Loops::Run>& runs = loop_.runs.emplace_back();
      const auto append = [&](std::span<const double> values) {
        for (const double value : values) Append(static_cast<int32_t>(value), runs);
      };
      Tabulate(place, domain_, append, slowest_);
    }
    loop_.gathers.push_back({bank, first, known->second});
    return place.graph->Input(Bank::kState, loop_.gathers.size() - 1);
  }

  const Domain domain_;
  const int slowest_;
  Loops::Loop& loop_;
  Exprs shared_;
  std::map<int, size_t> places_;
};

// Values that one loop can find together.
struct Batch {
  Exprs values;
  std::vector<size_t> firsts;
};

void FillRow(const double* source, const Loops::Run& run, int32_t done, size_t count, double* row) {
  const int64_t start = run.start + int64_t{done} * run.step;
  if (source == nullptr) {
    for (size_t i = 0; i < count; ++i)
      row[i] = static_cast<double>(start + static_cast<int64_t>(i) * run.step);
  } else if (run.step == 0) {
    std::fill_n(row, count, start < 0 ? 0 : source[start]);
  } else if (run.step == 1) {
    std::copy_n(source + start, count, row);
  } else {
    for (size_t i = 0; i < count; ++i) row[i] = source[start + static_cast<int64_t>(i) * run.step];
  }
}

// Takes the values of the elements from `first` on into a result.
void Deposit(const double* row, size_t first, size_t count, size_t period, double* result) {
  if (period == 1) {
    *result = std::accumulate(row, row + count, first == 0 ? 0 : *result);
    return;
  }
  for (size_t done = 0; done < count;) {
    const size_t place = (first + done) % period, length = std::min(count - done, period - place);
    if (first + done < period) {
      std::copy_n(row + done, length, result + place);
    } else {
      for (size_t i = 0; i < length; ++i) result[place + i] += row[done + i];
    }
    done += length;
  }
}

}  // namespace

void Tabulate(Expr formula, const Domain& domain, absl::FunctionRef<void(std::span<const double>)> visit,
              int slowest) {
  Graph& graph = *formula.graph;
  const Program program(Rewrite({formula}, [&](Expr /*own*/, const Graph::Node& node, Expr a, Expr b) {
    return node.op == Op::kIndex ? graph.Input(Bank::kState, node.a) : graph.Rebuild(node, a, b);
  }));
  std::vector<int> depths;  // The fastest is first.
  for (int depth = kDepths - 1; depth >= 0; --depth) {
    if (domain[depth] > 0 && depth != slowest) depths.push_back(depth);
  }
  if (domain[slowest] > 0) depths.push_back(slowest);

  const size_t size = SizeOf(domain), lanes = size == 1 ? 1 : kMostLoopLanes;
  graph.Spend(size * (program.work + 30) / 256);
  Machine machine(program, nullptr, lanes);
  std::vector<double> indices(kDepths * lanes), values(lanes);
  Domain place{};
  for (size_t first = 0; first < size; first += lanes) {
    YieldPoint(5 * lanes);
    for (size_t lane = 0; lane < lanes; ++lane) {
      for (const int depth : depths) indices[depth * lanes + lane] = place[depth];
      for (const int depth : depths) {
        if (++place[depth] < domain[depth]) break;
        place[depth] = 0;
      }
    }
    machine.Run(nullptr, indices.data(), values.data());
    visit(std::span(values).first(std::min(lanes, size - first)));
  }
}

// A sum's level is above those of all sums that it needs. Those of one level and one domain share a loop, and
// so their common parts, as the components of a force share the distance.
Loops::Loops(const Exprs& results) {
  Graph& graph = *results[0].graph;
  std::map<std::tuple<int, Domain, int>, Batch> batches;  // By level, domain, and the depth that is summed.
  absl::flat_hash_map<int, int> levels;
  const Exprs values = Rewrite(results, [&](Expr own, const Graph::Node& node, Expr a, Expr b) {
    const int below = node.is_leaf() ? 0 : std::max(levels[node.a], levels[node.b]);
    levels[own.id] = node.op == Op::kSum ? below + 1 : below;
    if (node.op != Op::kSum) return graph.Rebuild(node, a, b);
    Batch& batch = batches[{below, graph.DomainOf(node.a), graph[static_cast<int>(node.value)].a}];
    batch.values.push_back(a);
    batch.firsts.push_back(std::exchange(sums, sums + own.size()));
    return graph.Load(Bank::kSums, batch.firsts.back(), graph.PlaceIn(own.domain()));
  });
  if (sums > Graph::kMaxElements) throw TooComplex();
  size_t first = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    Batch& batch = batches[{INT32_MAX, results[i].domain(), 0}];
    batch.values.push_back(values[i]);
    batch.firsts.push_back(std::exchange(first, first + results[i].size()));
  }

  for (auto& [key, batch] : batches) {
    const auto& [level, domain, depth] = key;
    Loop& loop = loops.emplace_back();
    LoopCompiler(domain, depth, loop).Compile(batch.values);
    loop.firsts = std::move(batch.firsts);
    loop.bank = level == INT32_MAX ? Bank::kOutput : Bank::kSums;
    loop.period = level == INT32_MAX ? loop.size : loop.size / domain[depth];
    work += loop.scalars.work + loop.size * (loop.body.work + loop.gathers.size());
  }
}

LoopMachine::Stage::Stage(const Loops::Loop& loop, const double* parameters, Past* past)
    : claim(sizeof(double) * loop.lanes *
            (loop.scalars.outputs + loop.gathers.size() + loop.body.outputs + loop.body.scratch_rows)),
      shared(loop.scalars.outputs * loop.lanes),
      gathered(loop.gathers.size() * loop.lanes),
      results(loop.body.outputs * loop.lanes),
      scalars(loop.scalars, parameters, 1, past),
      body(loop.body, shared.data(), loop.lanes, past),
      cursors(loop.gathers.size()) {}

LoopMachine::LoopMachine(const Loops& loops, const double* parameters, Past* past)
    : loops_(loops), parameters_(parameters) {
  Resize(sums_, loops.sums);
  for (const Loops::Loop& loop : loops.loops) {
    stages_.emplace_back(loop, parameters, past);
    scalars_.resize(std::max(scalars_.size(), loop.scalars.outputs));
  }
}

void LoopMachine::Run(const double* time, const double* state, double* out, const double* extra) {
  const std::array<const double*, kBanks> banks = {state,   time,    extra,       parameters_,
                                                   nullptr, nullptr, sums_.data()};
  for (size_t index = 0; index < stages_.size(); ++index) {
    const Loops::Loop& loop = loops_.loops[index];
    Stage& stage = stages_[index];
    const size_t lanes = loop.lanes;
    stage.scalars.Run(time, state, scalars_.data(), extra, sums_.data());
    for (size_t i = 0; i < loop.scalars.outputs; ++i)
      std::fill_n(&stage.shared[i * lanes], lanes, scalars_[i]);
    std::ranges::fill(stage.cursors, Cursor());

    for (size_t first = 0; first < loop.size; first += lanes) {
      const size_t count = std::min(lanes, loop.size - first);
      YieldPoint(lanes * loop.gathers.size() / 4);
      for (size_t i = 0; i < loop.gathers.size(); ++i) {
        const Loops::Gather& gather = loop.gathers[i];
        const double* const source =
            gather.bank ? banks[static_cast<size_t>(*gather.bank)] + gather.first : nullptr;
        double* const row = &stage.gathered[i * lanes];
        Cursor& cursor = stage.cursors[i];
        for (size_t filled = 0; filled < count;) {
          const Loops::Run& run = loop.runs[gather.runs][cursor.run];
          const size_t length = std::min<size_t>(count - filled, run.count - cursor.done);
          FillRow(source, run, cursor.done, length, row + filled);
          filled += length;
          cursor.done += static_cast<int32_t>(length);
          if (cursor.done == run.count) cursor = {cursor.run + 1};
        }
        std::fill(row + count, row + lanes, row[count - 1]);
      }
      stage.body.Run(nullptr, stage.gathered.data(), stage.results.data());
      double* const bank = loop.bank == Bank::kOutput ? out : sums_.data();
      for (size_t i = 0; i < loop.firsts.size(); ++i)
        Deposit(&stage.results[i * lanes], first, count, loop.period, bank + loop.firsts[i]);
    }
  }
}

}  // namespace orrery::ode
