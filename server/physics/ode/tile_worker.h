// The numbers of a tile of copies, and one thread's means of working on them.
#pragma once

#include "server/physics/ode/equations.h"

namespace orrery::ode {

// The first rows of the parts of a tile. The state starts at row 0.
struct TileLayout {
  explicit TileLayout(const EquationsDef& def);

  size_t size() const { return rows * lanes; }

  // Whether a tile's numbers are possible between two steps.
  bool CanHold(const double* tile, double time) const;

  size_t lanes = 1;
  bool marches = true;         // all copies take the same steps, and keep no clock
  size_t parameters = 0;       // a copy's own, and then its switches
  size_t clock = 0;            // its time, and then its next step
  size_t stop_time = 0;        // with events
  std::vector<size_t> events;  // each: the count, and then time and state of each kept crossing, oldest first
  size_t rows = 0;
};

class TileWorker {
 public:
  TileWorker(const EquationsDef& def, const TileLayout& layout);

  void SetSharedParameters(const std::vector<double>& values);

  // Gives the tile that starts with copy `first` its starting values.
  std::optional<Fault> Start(double* tile, size_t first, double dt);

  // After an assignment.
  void Settle(double* tile, double t, double dt);

  // Work `round` of a step, which is at most `slice` substeps or attempts. Lowers `reached` to the time of
  // the slowest copy.
  std::optional<Fault> Advance(double* tile, size_t copies, const Grid& grid, int64_t round, int64_t slice,
                               Counters& counters, double& reached);

  // A machine from MachineFor, on a tile at time `t`.
  Machine MachineFor(const Program& program) { return {program, system_.parameters(), layout_.lanes}; }
  void Evaluate(Machine& machine, double* tile, double t, double* out);

 private:
  void Bind(double* tile);
  void SaveSwitches();
  bool Record(const Crossing& crossing);
  Fault Explain(const Breakdown& breakdown);

  const EquationsDef& def_;
  const TileLayout& layout_;
  FormulaSystem system_;
  Stepper stepper_;
  double* tile_ = nullptr;
  std::vector<double> times_;
};

}  // namespace orrery::ode
