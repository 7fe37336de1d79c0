// Ropes, cloth and soft bodies by XPBD with small substeps (Macklin et al. 2016, 2019): what the rest of the
// server sees of them.
#pragma once

#include <memory>

#include "server/physics/soft/soft_def.h"
#include "server/physics/solver/matter_solver.h"

namespace orrery::soft {

struct Estimate {
  double points = 0;    // an upper bound for a very fine soft body
  double bytes = 0;     // without frames and contacts
  double substep = 0;   // s, at rest
  double resolved = 0;  // For a cloth, the substep in which it has its true stiffness, s.
};

// Takes little time and memory, however large the object.
Estimate EstimateObject(const ObjectDef& def, const Vec3& gravity);

// False if the box surely holds none.
bool MayHoldPoint(const BodyDef& def, const Aabb& box);

// Each object is a group.
std::unique_ptr<Solver> MakeSoftSolver(const SoftDef& def, Executor& executor);

}  // namespace orrery::soft
