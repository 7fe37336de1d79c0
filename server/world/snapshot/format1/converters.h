// The converter of each solver's blocks. Each takes the definition that its part of the scene gives.
#pragma once

#include "server/physics/grid/grid_def.h"
#include "server/physics/liquid/liquid_def.h"
#include "server/physics/mpm/mpm_def.h"
#include "server/physics/ode/equations.h"
#include "server/physics/ode/points/point_masses.h"
#include "server/physics/rigid/rigid_solver.h"
#include "server/physics/soft/soft_def.h"
#include "server/world/snapshot/format1/conversion.h"

namespace orrery::format1 {

// The frame of each body's principal axes in the frame of its shape, by id.
using ShapeFrames = std::vector<std::pair<uint32_t, Pose>>;

// Which bodies have come and gone stands before the blocks of all solvers.
ShapeFrames ConvertBodyRegistry(const Conversion& c, const rigid::RigidDef& def);
// The motion of a body's principal axes.
struct MotionRecord {
  Pose pose;
  Vec3 velocity, spin;
};
using Motions = std::vector<MotionRecord>;

// Returns the motions of the bodies that can collide.
Motions ConvertBodies(const Conversion& c, const ShapeFrames& frames);

void ConvertEquations(const Conversion& c, const ode::EquationsDef& def);
void ConvertPointMasses(const Conversion& c, const ode::PointMassesDef& def);
void ConvertLiquids(const Conversion& c, const TankDef& def);
void ConvertMpm(const Conversion& c, const mpm::MpmDef& def);
void ConvertGridFluid(const Conversion& c, const grid::GridDef& def);
void ConvertSoft(const Conversion& c, const soft::SoftDef& def);

}  // namespace orrery::format1
