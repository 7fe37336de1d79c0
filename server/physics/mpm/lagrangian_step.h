// One laying of the grid.
//
// The particles give their momentum to a fresh grid, which then moves with them as a mesh of finite elements
// would: their stencils stay, and their strains follow from the nodes' displacements. When the grid has moved
// or deformed too far, the particles take back the change of its velocities, and it is laid anew.
//
// Each passage through the grid smooths the motion. A grid that is laid in every substep, as in MLS-MPM, so
// acts as a viscosity that grows with the stiffness. Here the smoothing follows only from how far things
// move.
//
// In between there are explicit substeps of the position Verlet method, or one implicit step.
#pragma once

#include "absl/status/status.h"
#include "server/physics/mpm/body_contacts.h"
#include "server/physics/mpm/sheet_contacts.h"

namespace orrery::mpm {

class LagrangianStep {
 public:
  explicit LagrangianStep(const Matter& matter)
      : matter_(matter), rows_(matter.space, matter.grid), sheets_(matter, rows_) {}

  // Says that the particles have loads, for a coupling step of this length; or with 0, that they have none.
  void SetLoaded(double duration) { loaded_time_ = duration; }
  SheetContacts& sheets() { return sheets_; }
  const SheetContacts& sheets() const { return sheets_; }

  // The grid must have the bins' blocks.
  absl::Status Lay(const ColliderSet& bodies, const Lookahead& lookahead, Executor& executor);

  bool is_laid() const { return is_laid_; }
  void Drop() { is_laid_ = false; }
  ContactRows& rows() { return rows_; }

  // Takes a substep up to the kick at its middle. The next call, of this or of Finish, does the rest.
  Survey Substep(double h, Executor& executor);

  // Whether the grid would be worn out after one more substep. `body_speed` is that of those near, m/s.
  bool IsWorn(double body_speed) const;

  // For an implicit step, which has set the grid's shifts and velocities.
  void NoteImplicitStep(double h, const Survey& survey);

  // Gives the motion back to the particles.
  Survey Finish(Executor& executor);

  // The most that a particle may travel on this grid, in cells.
  double most_travel() const { return most_travel_; }

 private:
  void Drift(double h, Executor& executor);

  const Matter matter_;
  ContactRows rows_;
  SheetContacts sheets_;
  double loaded_time_ = 0, uncalmed_ = 0;  // s
  bool is_laid_ = false;
  double most_travel_ = 0;
  double elapsed_ = 0, last_substep_ = 0;  // s
  double lapse_ = 0;                       // Since the particles last kept their plastic flow, s.
  int substeps_ = 0;
  Survey survey_;
};

}  // namespace orrery::mpm
