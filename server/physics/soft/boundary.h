// The objects as other matter meets them: as sheets, and as grains.
#pragma once

#include "server/physics/soft/model.h"
#include "server/physics/solver/matter_solver.h"
#include "server/physics/solver/sheets.h"
#include "server/physics/solver/track.h"

namespace orrery::soft {

// Appends the objects' points, as MatterSolver::ListGrains does.
void ListGrains(const Model& model, const Aabb& box, unsigned kinds, MeteredVector<Grain>& grains);

// Takes the pins of a deforming body's surface to where its track has them at this time.
void AimAtTrack(const Track& track, double time, const Object& object, Model& model);

// Makes the parts and the facets.
void DescribeSheets(const Model& model, Sheets& sheets);

// Renews the points. Pins reach their targets in `left` seconds.
void PlaceSheets(const Model& model, double left, Sheets& sheets);

}  // namespace orrery::soft
