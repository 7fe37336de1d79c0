#include "server/physics/ode/formula/algebra.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

// The derivative of f = op(a) by a.
Expr Slope(Op op, Expr f, Expr a) {
  Graph& g = *f.graph;
  const Expr one = g.Constant(1);
  const auto root = [&](Expr x) { return g.Apply(Op::kSqrt, x); };
  // clang-format off
  switch (op) {
    case Op::kNegate: return -one;
    case Op::kSqrt: return g.Constant(0.5) / f;
    case Op::kAbs: return g.Apply(Op::kSign, a);
    case Op::kExp: return f;
    case Op::kLog: return one / a;
    case Op::kSin: return g.Apply(Op::kCos, a);
    case Op::kCos: return -g.Apply(Op::kSin, a);
    case Op::kTan: return one + f * f;
    case Op::kAsin: return one / root(one - a * a);
    case Op::kAcos: return -one / root(one - a * a);
    case Op::kAtan: return one / (one + a * a);
    case Op::kSinh: return g.Apply(Op::kCosh, a);
    case Op::kCosh: return g.Apply(Op::kSinh, a);
    case Op::kTanh: return one - f * f;
    case Op::kAsinh: return one / root(a * a + one);
    case Op::kAcosh: return one / root(a * a - one);
    case Op::kAtanh: return one / (one - a * a);
    case Op::kErf: return g.Constant(2 * std::numbers::inv_sqrtpi) * g.Apply(Op::kExp, -(a * a));
    default: return g.Constant(0);  // sign, floor and ceil
  }
  // clang-format on
}

bool CanBeSteep(Op op) {
  return op == Op::kPower || op == Op::kSqrt || op == Op::kLog || op == Op::kAsin || op == Op::kAcos ||
         op == Op::kAcosh;
}

// The rate of a node f, from those of its operands. With `keeps_zeros`, no slope can spoil a rate of 0.
Expr Chain(Expr f, const Graph::Node& node, Expr da, Expr db, bool keeps_zeros) {
  Graph& g = *f.graph;
  const Op op = node.op;
  const Expr a = {&g, node.a}, b = {&g, node.b};
  const auto times = [&](Expr slope, Expr rate) {
    return keeps_zeros && CanBeSteep(op) ? Gate(rate, slope) : slope * rate;
  };
  switch (op) {
    case Op::kLess:
    case Op::kLessOrEqual:
    case Op::kPastRate:
      return g.Constant(0);
    case Op::kGate:
      return Gate(a, db) + Gate(da, b);
    case Op::kPast:
      return g.Past(Op::kPastRate, node.first_row(), a, b) * db;
    case Op::kSum:
    case Op::kSpread:
      return g.Rebuild(node, da, da);
    case Op::kAdd:
      return da + db;
    case Op::kSubtract:
      return da - db;
    case Op::kMultiply:
      return da * b + a * db;
    case Op::kDivide:
      return (da - f * db) / b;
    case Op::kPower:
      return times(b * g.Apply(Op::kPower, a, b - g.Constant(1)), da) + times(f * g.Apply(Op::kLog, a), db);
    case Op::kMin:
    case Op::kMax: {
      const Expr side = g.Apply(Op::kSign, op == Op::kMax ? a - b : b - a);
      return g.Constant(0.5) * ((g.Constant(1) + side) * da + (g.Constant(1) - side) * db);
    }
    case Op::kAtan2:
      return (b * da - a * db) / (a * a + b * b);
    default:
      return times(Slope(op, f, a), da);
  }
}

// Gives each node that `roots` need an image: `images` for `inputs`, and else rule(node, images of its
// operands).
Exprs Sweep(const Exprs& roots, const Exprs& inputs, const Exprs& images, Rule rule) {
  if (roots.empty()) return {};
  Graph& graph = *roots[0].graph;
  const std::vector<int> order = graph.Reach(roots);
  graph.Spend(order.size());
  std::vector<int> image(order.back() + 1, -1);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].id <= order.back()) image[inputs[i].id] = images[i].id;
  }
  for (const int id : order) {
    YieldPoint(10);
    if (image[id] >= 0) continue;
    const Graph::Node node = graph[id];
    const bool leaf = node.is_leaf();
    image[id] = rule(Expr{&graph, id}, node, Expr{&graph, leaf ? id : image[node.a]},
                     Expr{&graph, leaf ? id : image[node.b]})
                    .id;
  }
  Exprs result;
  for (const Expr& root : roots) result.push_back({&graph, image[root.id]});
  return result;
}

}  // namespace

Exprs Derivatives(const Exprs& roots, const Exprs& inputs, const Exprs& rates) {
  const Expr zero = inputs[0].graph->Constant(0);
  return Sweep(roots, inputs, rates, [&](Expr f, const Graph::Node& node, Expr da, Expr db) {
    if (node.is_leaf() || (da.Is(0) && db.Is(0))) return zero;
    return Chain(f, node, da, db, /*keeps_zeros=*/false);
  });
}

Exprs Tangents(const Exprs& roots, absl::FunctionRef<Expr(const Graph::Node&)> rate_of) {
  Exprs rates = Rewrite(roots, [&](Expr f, const Graph::Node& node, Expr da, Expr db) {
    const Expr own = node.reads_bank() ? rate_of(node) : f.graph->Constant(0);
    if (node.is_leaf() || (da.Is(0) && db.Is(0))) return own;
    return own + Chain(f, node, da, db, /*keeps_zeros=*/true);
  });
  for (size_t i = 0; i < roots.size(); ++i) rates[i] = roots[i].graph->Spread(rates[i], roots[i].domain());
  return rates;
}

Exprs Rewrite(const Exprs& roots, Rule rule) { return Sweep(roots, {}, {}, rule); }

Exprs Joined(const Matrix& parts) {
  Exprs all;
  for (const Exprs& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

size_t SizeOf(const Exprs& values) {
  size_t size = 0;
  for (const Expr& value : values) size += value.size();
  return size;
}

Matrix Jacobian(const Exprs& roots, const Exprs& inputs) {
  Matrix columns;
  for (const Expr& input : inputs) columns.push_back(Derivatives(roots, {input}, {input.graph->Constant(1)}));
  return columns;
}

Exprs Substitute(const Exprs& roots, const Exprs& inputs, const Exprs& replacements) {
  return Sweep(roots, inputs, replacements, [](Expr f, const Graph::Node& node, Expr a, Expr b) {
    return node.is_leaf() ? f : f.graph->Rebuild(node, a, b);
  });
}

bool ReadsRowsFrom(const Exprs& roots, size_t row) {
  Graph& graph = *roots[0].graph;
  return std::ranges::any_of(graph.Reach(roots), [&](int id) {
    const Graph::Node& node = graph[id];
    return node.reads_bank() && !node.is_past() && node.bank() == Bank::kState && node.first_row() >= row;
  });
}

Matrix Transposed(const Matrix& matrix) {
  Matrix result(matrix[0].size());
  for (const Exprs& column : matrix) {
    YieldPoint(20 * column.size());
    for (size_t i = 0; i < column.size(); ++i) result[i].push_back(column[i]);
  }
  return result;
}

Expr Dot(const Exprs& a, const Exprs& b) {
  Expr sum = a[0].graph->Constant(0);
  a[0].graph->Spend(a.size());
  for (size_t i = 0; i < a.size(); ++i) sum = a[i].Is(0) || b[i].Is(0) ? sum : sum + a[i] * b[i];
  return sum;
}

Exprs Times(const Matrix& matrix, const Exprs& vector) {
  Exprs result;
  for (const Exprs& row : Transposed(matrix)) result.push_back(Dot(row, vector));
  return result;
}

Factors::Factors(const Matrix& matrix) : rows_(Transposed(matrix)) {
  const size_t n = rows_.size();
  for (size_t k = 0; k < n; ++k) {
    health_.push_back(rows_[k][k] / matrix[k][k]);
    for (size_t i = k + 1; i < n; ++i) {
      if (rows_[i][k].Is(0)) continue;
      rows_[i][k] = rows_[i][k] / rows_[k][k];
      for (size_t j = k + 1; j < n; ++j) rows_[i][j] = rows_[i][j] - rows_[i][k] * rows_[k][j];
    }
  }
}

Exprs Factors::Solve(Exprs right) const {
  const size_t n = rows_.size();
  right[0].graph->Spend(n * n);
  const auto eliminate = [&](size_t i, size_t j) {
    if (!rows_[i][j].Is(0)) right[i] = right[i] - rows_[i][j] * right[j];
  };
  for (size_t i = 0; i < n; ++i) {
    for (size_t j = 0; j < i; ++j) eliminate(i, j);
  }
  for (size_t i = n; i-- > 0;) {
    for (size_t j = i + 1; j < n; ++j) eliminate(i, j);
    right[i] = right[i] / rows_[i][i];
  }
  return right;
}

}  // namespace orrery::ode
