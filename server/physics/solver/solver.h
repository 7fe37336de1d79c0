// What the world needs from every solver.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/physics/base/failure.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/executor.h"
#include "server/physics/solver/archive.h"
#include "server/physics/solver/cell_pick.h"
#include "server/physics/solver/state_hasher.h"

namespace orrery {

inline constexpr int64_t kDefaultMaxSubsteps = 1'000'000;

enum class ElementType { kFloat32, kFloat64, kUint32 };

constexpr size_t SizeOf(ElementType type) { return type == ElementType::kFloat64 ? 8 : 4; }

struct ArrayInfo {
  std::string name;
  ElementType type = ElementType::kFloat32;
  std::vector<int64_t> shape;  // The first extent is the number of rows.
  std::string unit;
  bool sent_by_default = false;
  bool rows_vary = false;  // If the number of rows varies between steps, shape[0] is 0.
  bool on_grid = false;    // Its first three axes are cells, and ReadCells reads it.
  int64_t most_rows = 0;   // The most rows, if they vary and a limit is known.
};

struct DiagnosticInfo {
  std::string name;
  std::string unit;
};

struct GroupInfo {
  std::string name;
  std::vector<ArrayInfo> arrays;
  std::vector<DiagnosticInfo> diagnostics;
  // Set when the rows of "position" are drawn as balls: their radius, m, or 0 for dots.
  std::optional<double> point_radius;
  bool is_liquid = false;  // Whether the balls are drawn as a liquid.
  std::string links;       // The name of an array of pairs of points that are joined by lines.
  std::vector<uint32_t> lines, triangles;  // Indices of points, for a group that is drawn as a mesh.
  std::string grid_array;                  // For a grid, the name of the array that shows it best.
};

// Sets a number of a group, such as a parameter or a state variable, between steps.
struct Assignment {
  size_t group = 0;
  std::string name;
  std::vector<double> values;  // One value for all rows, or one for each.
  std::optional<size_t> row;   // If set, only this row is assigned.
  bool is_push = false;        // If true, the values are a force for the next step and an impulse.
};

// The array that the solvers of particle fluids have beside those that they list.
inline constexpr size_t kPlacesInDomain = SIZE_MAX;

// One thread at a time may call a solver. Any method that takes an Executor may pause inside it, or be
// unwound by WorkAbandoned. The const ones leave the state whole when that happens.
class Solver {
 public:
  virtual ~Solver() = default;

  // Moves on by `duration` seconds, in substeps of its own choice. A failure names the group and the likely
  // cause.
  virtual absl::Status Advance(double duration, Executor& executor) = 0;

  // A solver that accounts for its own growth asks `source` before it allocates, and fails if it is refused.
  // For lists, a MeteredVector is simpler.
  virtual void SetMemorySource(const MemorySource& /*source*/) {}

  // Limits the substeps in a step. A step that would need more fails with TooManySubsteps, and one that is
  // refused memory fails with that refusal. Any other failure is ABORTED.
  void LimitSubsteps(int64_t most) { max_substeps_ = most; }

  // The longest substep that it would take now, s. May be infinite.
  virtual double LargestStableSubstep() const = 0;

  virtual const std::vector<GroupInfo>& Groups() const = 0;

  // Whether a step has changed how its groups are drawn, since the last call.
  virtual bool TakeRedrawing() { return false; }

  // Returns the number of rows that an array has now.
  virtual size_t Rows(size_t group, size_t array) const { return Groups()[group].arrays[array].shape[0]; }

  // Writes rows 0, stride, 2 stride, ... of Groups()[group].arrays[array] to `out`, which has just that size.
  virtual void ReadArray(size_t group, size_t array, size_t stride, std::span<std::byte> out,
                         Executor& executor) const = 0;

  // As ReadArray for all of a fluid's "position", but from the low corner of its domain. That keeps the
  // digits of a scene that is far from the origin.
  void ReadPlacesInDomain(size_t group, std::span<std::byte> out, Executor& executor) const {
    ReadArray(group, kPlacesInDomain, 1, out, executor);
  }

  // Writes the picked cells of an array that is `on_grid` to `out`, with z varying fastest.
  virtual void ReadCells(size_t /*array*/, const CellPick& /*pick*/, std::span<std::byte> /*out*/,
                         Executor& /*executor*/) const {}

  // The values of Groups()[group].diagnostics, in that order.
  virtual std::vector<double> Diagnostics(size_t group, Executor& executor) const = 0;

  // Checks an assignment. An error's message starts with the name of the faulty field.
  virtual absl::Status Check(const Assignment& /*assignment*/) const {
    return absl::InvalidArgumentError("group: this kind of group takes no such command");
  }

  // Applies an assignment that has passed Check.
  virtual void Assign(const Assignment& /*assignment*/, Executor& /*executor*/) {}

  // Called after the last assignment of a batch, such as all coordinates of a constrained point.
  virtual void FinishAssignments(Executor& /*executor*/) {}

  // Adds everything that decides the solver's future beside its definition, in a fixed order. No timers.
  virtual void HashState(StateHasher& hasher) const = 0;

  // Saves or loads that state. The archive is in the solver's first group. Only a solver that has taken no
  // step may load.
  virtual void VisitState(Archive& archive, const StepTime& now) = 0;

  // Returns `failure` with the names of this solver's groups attached.
  absl::Status WithGroupNames(absl::Status failure) const {
    std::vector<std::string> names;
    for (const GroupInfo& group : Groups()) names.push_back(group.name);
    return InGroups(std::move(failure), names);
  }

 protected:
  int64_t max_substeps() const { return max_substeps_; }

 private:
  int64_t max_substeps_ = kDefaultMaxSubsteps;
};

}  // namespace orrery
