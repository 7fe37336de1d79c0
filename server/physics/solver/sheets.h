// Ropes, cloth and the surfaces of soft bodies, as boundaries for other matter.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "server/physics/base/memory_meter.h"
#include "server/physics/math/rotation.h"

namespace orrery {

class Archive;
class BoundarySolver;
class Executor;

struct Sheets {
  struct Part {
    double radius, friction;
    double width;    // Four times a cloth's area over its rim, or the side of a cube with a body's area, m.
    bool is_closed;  // Whether it has an inside. Its triangles then run anticlockwise from outside.
    bool meets_air;
  };

  // A triangle, or a line with its second point twice.
  struct Facet {
    bool is_line() const { return points[1] == points[2]; }

    std::array<uint32_t, 3> points;
    uint32_t part;
  };

  Mat3 CornersOf(const Facet& facet) const {
    return {{positions[facet.points[0]], positions[facet.points[1]], positions[facet.points[2]]}};
  }

  std::vector<Part> parts;
  MeteredVector<Facet> facets;

  // For each point. A pin has the velocity that it is about to have, and an inverse mass of 0.
  MeteredVector<Vec3> positions, velocities;
  MeteredVector<float> inverse_masses;
};

// A particle of another solver that may touch the sheets in a coupling step. If it does not, it keeps its
// acceleration.
struct Guest {
  Vec3 position, velocity, acceleration;
  double inverse_mass = 0, radius = 0;
  bool has_friction = false;

  // What the contacts have added to its velocity and its position.
  Vec3 jump, shift;
};

// All that is given to it holds for the present coupling step.
class DeformableBoundary {
 public:
  virtual ~DeformableBoundary() = default;

  // As they are now. The reference stays valid, but only this call renews what it refers to.
  virtual const Sheets& sheets() = 0;

  // The numbers of the points, in the order in which the scene has them.
  virtual std::vector<uint32_t> PointsInOrder() const = 0;

  // A point feels force - damping * velocity. Loads add up.
  virtual void AddLoad(uint32_t point, const Vec3& force, const Mat3& damping) = 0;

  // After the coupling step: the mean of the velocity with which a loaded point's damping was multiplied.
  virtual Vec3 MeanVelocity(uint32_t point) const = 0;

  // They must stay at their addresses until the coupling step is over.
  virtual void AddGuests(std::span<Guest> guests) = 0;

  // These let matter with short substeps take the sheets along. AdvancePart takes a part of the coupling
  // step, and the solver's own Proceed takes the rest, and reports any failure. Press changes a point's
  // velocity at once, and replaces the force that the last call gave it.
  virtual Vec3 PositionOf(uint32_t point) const = 0;
  virtual Vec3 VelocityOf(uint32_t point) const = 0;
  virtual void Press(uint32_t point, const Vec3& impulse, const Vec3& force) = 0;
  virtual void AdvancePart(double duration, Executor& executor) = 0;

  // Before a step: takes the keyframes of the bodies that deform.
  virtual void Follow(const BoundarySolver& bodies) = 0;
};

// Matter that meets the sheets within its own substeps.
class SheetConsumer {
 public:
  virtual ~SheetConsumer() = default;

  // For the next coupling step. With null, none is near.
  virtual void SetSheets(DeformableBoundary* sheets) = 0;

  // Saves or loads what it keeps for the sheets' points.
  virtual void VisitSheetState(Archive& /*archive*/, const DeformableBoundary& /*sheets*/) {}

  // The longest coupling step while they are near, s.
  virtual double LongestAmongSheets() const = 0;
};

}  // namespace orrery
