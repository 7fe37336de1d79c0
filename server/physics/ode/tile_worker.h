// One thread's means of working on tiles of copies.
#pragma once

#include "server/physics/ode/formula_system.h"
#include "server/physics/ode/tile_layout.h"

namespace orrery::ode {

struct TileRef {
  double* numbers;
  size_t first_copy;
  History::Pieces* pieces;  // For a system with delays.
};

class TileWorker {
 public:
  TileWorker(const EquationsDef& def, const TileLayout& layout, double dt);

  void SetSharedParameters(const std::vector<double>& values);

  // Gives a tile its starting values.
  std::optional<Fault> Start(const TileRef& tile);

  // After an assignment.
  void Settle(const TileRef& tile, double t);

  // After loading a snapshot that has no caches.
  void Resume(const TileRef& tile, double t);

  // Work `round` of a step, which is at most `slice` substeps or attempts. Lowers `reached` to the time of
  // the slowest copy.
  std::optional<Fault> Advance(const TileRef& tile, const Grid& grid, int64_t round, int64_t slice,
                               Counters& counters, double& reached);

  // A machine from MachineFor, on a tile at time `t`.
  Machine MachineFor(const Program& program) { return system_.MachineFor(program); }
  void Evaluate(Machine& machine, const TileRef& tile, double t, double* out);

  void WriteJacobian(const TileRef& tile, size_t lane, double t, double* matrix);

 private:
  // Takes over single lanes of wide tiles.
  struct Solo;

  size_t CopiesIn(const TileRef& tile) const {
    return std::min(layout_.lanes, def_.copies - tile.first_copy);
  }
  double TimeOf(const TileRef& tile, double t) const;
  void Bind(const TileRef& tile);
  void SaveParameters(const TileRef& tile);

  // Calls work(worker, tile of one lane) for a lane, and takes the result back.
  void WithLane(const TileRef& tile, size_t lane, absl::FunctionRef<void(TileWorker&, const TileRef&)> work);

  std::optional<Fault> FindBadStart(std::span<const double> values) const;
  std::optional<Fault> Explain(const TileRef& tile, const Breakdown& breakdown);

  const EquationsDef& def_;
  const TileLayout& layout_;
  const double dt_;
  FormulaSystem system_;
  Stepper stepper_;
  std::vector<double> times_;
  std::vector<char> is_parked_;
  std::shared_ptr<Solo> solo_;
};

}  // namespace orrery::ode
