#include "server/physics/ode/sparsity.h"

#include <numeric>

#include "server/physics/ode/formula/loops.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

// Limits that keep loading short, and the cost of one Jacobian to a few seconds.
constexpr size_t kMostVisits = 30'000'000;
constexpr double kMostGroupingWork = 2e8, kMostJacobianWork = 1e9;

using Places = MeteredVector<std::pair<int, int>>;  // Rows and columns.

// A pattern with these entries, which may repeat.
linear::Pattern PatternOf(const Places& places, size_t columns) {
  linear::Pattern pattern;
  Resize(pattern.starts, columns + 2);
  Resize(pattern.rows, places.size());
  YieldPoint(5 * places.size());
  for (const auto& [row, column] : places) ++pattern.starts[column + 2];
  std::partial_sum(pattern.starts.begin(), pattern.starts.end(), pattern.starts.begin());
  for (const auto& [row, column] : places) {
    YieldPoint(5);
    pattern.rows[pattern.starts[column + 1]++] = row;
  }
  pattern.starts.pop_back();
  auto kept = pattern.rows.begin(), first = kept;
  for (size_t column = 0; column < columns; ++column) {
    const auto last = pattern.rows.begin() + pattern.starts[column + 1];
    std::sort(first, last, Yielding());
    const auto end = std::unique(first, last);
    kept = kept == first ? end : std::copy(first, end, kept);
    first = last;
    pattern.starts[column + 1] = static_cast<int>(kept - pattern.rows.begin());
  }
  pattern.rows.erase(kept, pattern.rows.end());
  return pattern;
}

// The nodes through which each rate reads the present state. Returns nothing if finding them takes too long.
std::optional<std::vector<std::vector<int>>> FindReads(const Exprs& rates) {
  const Graph& graph = *rates[0].graph;
  std::vector<std::vector<int>> reads(rates.size());
  std::vector<size_t> seen(graph.size(), SIZE_MAX);
  size_t visits = 0;
  for (size_t index = 0; index < rates.size(); ++index) {
    for (std::vector<int> open = {rates[index].id}; !open.empty();) {
      YieldPoint(10);
      const int id = open.back();
      const Graph::Node& node = graph[id];
      open.pop_back();
      if (std::exchange(seen[id], index) == index || !Expr{rates[0].graph, id}.Reads(Bank::kState)) continue;
      if (++visits > kMostVisits) return std::nullopt;
      if (node.op == Op::kInput || node.op == Op::kLoad) {
        reads[index].push_back(id);
      } else {
        open.insert(open.end(), {node.a, node.b});
      }
    }
  }
  return reads;
}

// The indices of sums are deeper than an element's, so each row has a run of the values.
void AddReads(Expr rate, size_t first_row, Expr read, Places& places) {
  Graph& graph = *rate.graph;
  const Graph::Node node = graph[read.id];
  const Domain domain = Union(rate.domain(), read.domain());
  const size_t per_row = SizeOf(domain) / rate.size();
  if (node.op == Op::kInput) {
    YieldPoint(5 * rate.size());
    for (size_t i = 0; i < rate.size(); ++i) places.emplace_back(first_row + i, node.first_row());
    return;
  }
  size_t row = first_row, done = 0;
  Tabulate({&graph, node.a}, domain, [&](std::span<const double> columns) {
    for (const double column : columns) {
      if (column >= 0) places.emplace_back(row, node.first_row() + static_cast<size_t>(column));
      if (++done < per_row) continue;
      done = 0;
      ++row;
    }
  });
}

std::optional<Places> FindPlaces(const Exprs& rates) {
  const size_t n = SizeOf(rates);
  const auto reads = n > Sparsity::kMostDense ? FindReads(rates) : std::nullopt;
  size_t count = reads ? n : n * n;
  for (size_t i = 0; reads && i < rates.size(); ++i) {
    for (const int id : (*reads)[i]) count += SizeOf(Union(rates[i].domain(), rates[i].graph->DomainOf(id)));
  }
  Places places;
  if (reads && count < std::min(n * n, Sparsity::kMostEntries)) {
    places.reserve(count);
    for (size_t row = 0; row < n; ++row) places.emplace_back(row, row);
    for (size_t i = 0, row = 0; i < rates.size(); row += rates[i++].size()) {
      for (const int id : (*reads)[i]) AddReads(rates[i], row, {rates[i].graph, id}, places);
    }
    return places;
  }
  if (n * n > Sparsity::kMostEntries / 4) return std::nullopt;
  Resize(places, n * n);
  for (size_t i = 0; i < n * n; ++i) places[i] = {i % n, i / n};
  return places;
}

// Each column joins the first group with which it shares no row.
linear::Pattern GroupColumns(const linear::Pattern& columns, Places places) {
  const size_t n = columns.size();
  for (auto& [row, column] : places) std::swap(row, column);
  const linear::Pattern rows = PatternOf(places, n);
  double work = 0;
  for (size_t row = 0; row < n; ++row) work += math::Squared(rows.starts[row + 1] - rows.starts[row]);

  places.resize(n);           // From here on, each column and its group.
  MeteredVector<int> barred;  // For each group, the last column that could not join it.
  for (int column = 0; column < static_cast<int>(n); ++column) {
    for (int i = columns.starts[column]; i < columns.starts[column + 1] && work < kMostGroupingWork; ++i) {
      const int row = columns.rows[i];
      YieldPoint(5 + rows.starts[row + 1] - rows.starts[row]);
      for (int j = rows.starts[row]; j < rows.starts[row + 1] && rows.rows[j] < column; ++j)
        barred[places[rows.rows[j]].second] = column;
    }
    const auto group = work < kMostGroupingWork
                           ? std::ranges::find_if(barred, [&](int last) { return last != column; })
                           : barred.end();
    places[column] = {column, group - barred.begin()};
    if (group == barred.end()) barred.push_back(-1);
  }
  return PatternOf(places, barred.size());
}

}  // namespace

std::optional<Sparsity> Sparsity::Of(const Exprs& rates) {
  std::optional<Places> places = FindPlaces(rates);
  if (!places) return std::nullopt;
  Sparsity sparsity = {PatternOf(*places, SizeOf(rates))};
  sparsity.groups = GroupColumns(sparsity.pattern, *std::move(places));
  if (static_cast<double>(sparsity.groups.size()) * static_cast<double>(sparsity.pattern.size()) >
      kMostJacobianWork)
    return std::nullopt;
  return sparsity;
}

}  // namespace orrery::ode
