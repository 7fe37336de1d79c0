// Formulas as one graph in which equal parts exist once. Building a node simplifies it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/math/elementary.h"

namespace orrery::ode {

// clang-format off
enum class Op : uint8_t {
  kConstant, kInput,
  // Two operands.
  kAdd, kSubtract, kMultiply, kDivide, kPower, kMin, kMax, kAtan2,
  // One.
  kCopy, kNegate, kSqrt, kAbs, kSign, kFloor, kCeil, kExp, kLog, kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh,
  kTanh, kAsinh, kAcosh, kAtanh, kErf
};
// clang-format on

// The elementary function that an operation is, if any.
constexpr std::optional<math::Function> FunctionOf(Op op) {
  static_assert(static_cast<int>(Op::kErf) - static_cast<int>(Op::kExp) ==
                static_cast<int>(math::Function::kErf));
  if (op == Op::kPower) return math::Function::kPow;
  if (op == Op::kAtan2) return math::Function::kAtan2;
  if (op < Op::kExp) return std::nullopt;
  return static_cast<math::Function>(static_cast<int>(op) - static_cast<int>(Op::kExp));
}

// What an operation gives. One with a single operand ignores `b`.
double Evaluate(Op op, double a, double b);

// Where a program finds a row of numbers, one for each copy of the system.
enum class Bank : uint8_t { kState, kTime, kExtra, kParameter, kScratch, kOutput };

class Graph;

struct Expr {
  Graph* graph = nullptr;
  int id = 0;

  bool operator==(const Expr&) const = default;
  bool Is(double value) const;
};

using Exprs = MeteredVector<Expr>;

// Thrown when a graph, or the work on it, passes its limit.
struct TooComplex : std::exception {};

class Graph {
 public:
  static constexpr size_t kMaxNodes = 400'000;

  // Operands come before their node. A node with one has it twice. An input's are its bank and its row.
  struct Node {
    Op op;
    int a = 0, b = 0;
    double value = 0;
  };

  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Expr Constant(double value) { return Intern({Op::kConstant, 0, 0, value}); }
  Expr Input(Bank bank, size_t row) {
    return Intern({Op::kInput, static_cast<int>(bank), static_cast<int>(row)});
  }
  Expr Apply(Op op, Expr a, Expr b);
  Expr Apply(Op op, Expr a) { return Apply(op, a, a); }

  const Node& operator[](int id) const { return nodes_[id]; }
  size_t size() const { return nodes_.size(); }

  // The nodes that `roots` need, operands first.
  std::vector<int> Reach(std::span<const Expr> roots);

  // Counts work against a limit that keeps the loading of any scene short.
  void Spend(size_t work);

 private:
  Expr Intern(const Node& node);
  Expr WholePower(Expr base, int exponent);

  MemoryClaim memory_;
  std::vector<Node> nodes_;
  absl::flat_hash_map<std::tuple<Op, int, int, uint64_t>, int> ids_;
  size_t work_ = 0;
};

inline Expr operator+(Expr a, Expr b) { return a.graph->Apply(Op::kAdd, a, b); }
inline Expr operator-(Expr a, Expr b) { return a.graph->Apply(Op::kSubtract, a, b); }
inline Expr operator*(Expr a, Expr b) { return a.graph->Apply(Op::kMultiply, a, b); }
inline Expr operator/(Expr a, Expr b) { return a.graph->Apply(Op::kDivide, a, b); }
inline Expr operator-(Expr a) { return a.graph->Apply(Op::kNegate, a); }

}  // namespace orrery::ode
