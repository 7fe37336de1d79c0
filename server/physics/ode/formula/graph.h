// Formulas as one graph in which equal parts exist once. Building a node simplifies it.
//
// A node that depends on indices stands for an array, with one value for each combination of them. So the
// size of a graph does not depend on the sizes of its arrays.
#pragma once

#include <array>
#include <cstdint>
#include <map>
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
  kConstant, kIndex, kInput,
  // Two operands. A comparison gives 1 or 0. A gate is a * b, but 0 if a is, even where b has no value.
  kAdd, kSubtract, kMultiply, kDivide, kPower, kMin, kMax, kAtan2, kLess, kLessOrEqual, kGate,
  // Element a of a state variable at the earlier time b, and its rate of change then.
  kPast, kPastRate,
  // One operand, and arrays: an element of a bank, a sum over an index, and a repetition along more indices.
  kLoad, kSum, kSpread,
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
enum class Bank : uint8_t { kState, kTime, kExtra, kParameter, kScratch, kOutput, kSums };
inline constexpr size_t kBanks = 7;

// The indices on which a value depends. An index is known by its depth: the first two are the axes of an
// array, and the others belong to nested sums. The entry is the number of its values, or 0 if it is absent.
inline constexpr int kAxes = 2, kDepths = 6;
using Domain = std::array<int, kDepths>;

size_t SizeOf(const Domain& domain);

class Graph;

struct Expr {
  Graph* graph = nullptr;
  int id = 0;

  bool operator==(const Expr&) const = default;
  bool Is(double value) const;
  bool Reads(Bank bank) const;
  const Domain& domain() const;
  size_t size() const { return SizeOf(domain()); }
};

using Exprs = MeteredVector<Expr>;

// Thrown when a graph, or the work on it, passes its limit.
struct TooComplex : std::exception {};

class Graph {
 public:
  static constexpr size_t kMaxNodes = 400'000, kMaxElements = 30'000'000;

  // Operands come before their node. A node with one has it twice. An input's are its bank and its row, and
  // an index's are its depth and its number of values.
  struct Node {
    bool is_leaf() const { return op <= Op::kInput; }
    bool is_past() const { return op == Op::kPast || op == Op::kPastRate; }
    bool reads_bank() const { return op == Op::kInput || op == Op::kLoad || is_past(); }

    // For those that read a bank.
    Bank bank() const {
      return static_cast<Bank>(op == Op::kInput ? a : static_cast<size_t>(value) % kBanks);
    }
    size_t first_row() const { return op == Op::kInput ? b : static_cast<size_t>(value) / kBanks; }

    Op op;
    int a = 0, b = 0;
    double value = 0;  // A constant's. Other nodes keep their bank and row, their index or their domain here.
    int domain = 0;    // Its place in the graph's list.
    uint8_t banks = 0;  // A bit for each on which it depends.
  };

  Graph() { DomainNumber({}); }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Expr Constant(double value) { return Intern({Op::kConstant, 0, 0, value}); }
  Expr Input(Bank bank, size_t row) {
    return Intern({Op::kInput, static_cast<int>(bank), static_cast<int>(row)});
  }
  Expr Apply(Op op, Expr a, Expr b);
  Expr Apply(Op op, Expr a) { return Apply(op, a, a); }

  Expr Index(int depth, int count);

  // The place of an element among all of a domain, where the deepest index varies fastest.
  Expr PlaceIn(const Domain& domain);

  // Row first + place of a bank, or 0 where the place is negative. That may depend on indices only.
  Expr Load(Bank bank, size_t first, Expr place);
  Expr Past(Op op, size_t first, Expr place, Expr time);
  Expr Sum(Expr body, Expr index);
  Expr Spread(Expr value, const Domain& domain);

  // A node like `node`, with other operands.
  Expr Rebuild(const Node& node, Expr a, Expr b);

  // What a node that reads a bank would read from another first row, or from another bank.
  Expr Moved(const Node& node, Bank bank, size_t first);

  const Domain& DomainOf(int id) const { return *domains_[nodes_[id].domain]; }
  const Node& operator[](int id) const { return nodes_[id]; }
  size_t size() const { return nodes_.size(); }

  // The nodes that `roots` need, operands first.
  std::vector<int> Reach(std::span<const Expr> roots);

  bool HasSum(Expr value);

  // Counts work against a limit that keeps the loading of any scene short.
  void Spend(size_t work);

  // Raises the limit on nodes for formulas that the user did not ask for, up to twice in all. Returns whether
  // it did.
  bool Lend(size_t nodes);

 private:
  Expr Intern(Node node);
  int DomainNumber(const Domain& domain);
  Expr WholePower(Expr base, int exponent);

  MemoryClaim memory_;
  std::vector<Node> nodes_;
  absl::flat_hash_map<std::tuple<Op, int, int, uint64_t>, int> ids_;
  std::map<Domain, int> domain_numbers_;
  std::vector<const Domain*> domains_;
  size_t work_ = 0, lent_ = 0;
};

inline Expr operator+(Expr a, Expr b) { return a.graph->Apply(Op::kAdd, a, b); }
inline Expr operator-(Expr a, Expr b) { return a.graph->Apply(Op::kSubtract, a, b); }
inline Expr operator*(Expr a, Expr b) { return a.graph->Apply(Op::kMultiply, a, b); }
inline Expr operator/(Expr a, Expr b) { return a.graph->Apply(Op::kDivide, a, b); }
inline Expr operator-(Expr a) { return a.graph->Apply(Op::kNegate, a); }
inline Expr Less(Expr a, Expr b) { return a.graph->Apply(Op::kLess, a, b); }
inline Expr Gate(Expr a, Expr b) { return a.graph->Apply(Op::kGate, a, b); }
inline Expr Min(Expr a, Expr b) { return a.graph->Apply(Op::kMin, a, b); }
inline Expr Max(Expr a, Expr b) { return a.graph->Apply(Op::kMax, a, b); }
inline Expr Abs(Expr a) { return a.graph->Apply(Op::kAbs, a); }

// `condition` is 1 or 0. In between, the result is a mixture.
inline Expr If(Expr condition, Expr yes, Expr no) {
  return Gate(condition, yes) + Gate(condition.graph->Constant(1) - condition, no);
}

Domain Union(Domain a, const Domain& b);

}  // namespace orrery::ode
