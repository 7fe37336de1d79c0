// Takes ropes, cloth and soft bodies through the substeps together with the grid.
//
// Their points are further nodes of the contacts' rows, with their true masses. After each solve they get
// their impulses, and take the same time as the grid. A sheet that is held by its tension would give way anew
// in every substep. So the lasting part of each point's load is given to it as a force, which its own
// substeps resist, and only the rest as a jolt.
#pragma once

#include "server/physics/mpm/body_contacts.h"
#include "server/physics/solver/archive.h"
#include "server/physics/solver/state_hasher.h"

namespace orrery::mpm {

class SheetContacts {
 public:
  SheetContacts(const Matter& matter, ContactRows& rows) : matter_(matter), rows_(rows) {}

  // At the start of a coupling step. It is null if no sheet is near.
  void SetSheets(DeformableBoundary* boundary);

  // Before the grid is laid: brings the sheets up to its time, and returns the speed of the fastest in a box.
  double CatchUp(const Aabb& box, Executor& executor);
  bool is_near() const { return boundary_ != nullptr; }

  // Adds the rows of a new grid, whose particles lie in that box.
  void Lay(const Lookahead& lookahead, Executor& executor);
  bool has_rows() const { return !points_.empty(); }

  // Around each solve of the rows, with its arguments.
  void Prepare(double kick);
  void Follow(double kick, double drift, Executor& executor);

  // For time that passes with no rows.
  void Pass(double time) { owed_ += time; }

  // After the particles have moved: keeps them on their sides. Returns how far any is from its tile's centre.
  float KeepSides(Executor& executor);

  void HashState(StateHasher& hasher) const { hasher.Add(loads_); }
  void VisitCaches(Archive& archive);

 private:
  // It has no padding, so it can be hashed as bytes.
  struct PointLoad {
    uint32_t point;
    Float3 force;  // N
  };

  // A bin that is near a sheet, and where its particles were when the grid was laid.
  struct Watched {
    uint32_t bin;
    MeteredVector<Float3> places;
  };

  const Matter matter_;
  ContactRows& rows_;
  DeformableBoundary* boundary_ = nullptr;
  double owed_ = 0;  // The time by which the sheets lag, s.
  Aabb box_;
  MeteredVector<PointLoad> loads_;  // In order of point.

  // Of the present grid.
  MeteredVector<uint32_t> points_;  // Those of the loads.
  MeteredVector<Vec3> starts_;      // Of all points.
  MeteredVector<Float4> unloaded_;  // The velocities with no contact.
  std::vector<Watched> watched_;
};

}  // namespace orrery::mpm
