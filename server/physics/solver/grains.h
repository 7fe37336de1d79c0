// The small parts of one kind of matter, as the others meet them: particles, point masses, and the points of
// ropes.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>

#include "server/physics/geometry/aabb.h"

namespace orrery {

// The share of a heap of sand that its grains fill. That is a random packing of like grains.
inline constexpr double kSandPacking = 0.6;

struct Grain {
  enum Kind : uint8_t {
    kSolid = 1,   // A cube of matter that no fluid enters.
    kSand = 2,    // A cube full of grains, with pores between them.
    kDrop = 4,    // A cube of liquid.
    kBall = 8,    // A point mass.
    kRope = 16,   // A length of rope.
    kVertex = 32  // A point of a cloth or a soft body. Fluids meet those through their triangles.
  };
  static constexpr unsigned kAll = 63;
  // The mass of what no force moves, kg.
  static constexpr double kHeldMass = 1e30;

  bool is_bulk() const { return kind == kSolid || kind == kSand || kind == kDrop; }

  Vec3 position;
  double mass;
  Float3 velocity;
  Float3 axis;     // A rope's length, as a vector, m.
  float volume;    // What it displaces, m^3.
  float size;      // The side of the cube over which that is spread, m.
  float diameter;  // That of the single things on which a fluid drags, m.
  uint32_t id;     // It lasts, and is unique in the group.
  uint32_t slot;   // Where the solver has it, until its next step.
  uint16_t group;
  Kind kind;
};

struct GrainName {
  size_t group;
  uint32_t id, slot;
};

// A particle that stands for a cube of a liquid or a solid. Alone, it drags as a ball of that volume does.
inline Grain CubeOf(Grain::Kind kind, const Vec3& position, const Vec3& velocity, double side, double density,
                    const GrainName& name) {
  constexpr double kBallOfUnitVolume = 1.2407;
  return {.position = position,
          .mass = density * side * side * side,
          .velocity = ToFloat3(velocity),
          .volume = static_cast<float>(side * side * side),
          .size = static_cast<float>(side),
          .diameter = static_cast<float>(kBallOfUnitVolume * side),
          .id = name.id,
          .slot = name.slot,
          .group = static_cast<uint16_t>(name.group),
          .kind = kind};
}

// What other matter does to a grain in a coupling step.
struct GrainLoad {
  Float3 jump;          // This is added to its velocity at once, m/s.
  Float3 acceleration;  // This acts throughout the solver's next coupling step, m/s^2.
  Float3 shift;         // This moves it at once, m.
  bool is_wet;          // Whether a liquid that takes longer substeps than its own solver is on it.
};

// A grain in a liquid. The liquid fills in the last two.
struct Immersed {
  Grain grain;
  Float3 expected;  // About what the liquid will add to its velocity, m/s.
  Float3 change;    // Of its velocity, m/s.
  bool is_wet;
};

struct Fluid {
  double density;    // kg/m^3
  double viscosity;  // m^2/s
};

// The drag on balls for each unit of their volume and of their speed through the fluid between them,
// kg / (m^3 s). `packing` is the share of the space that they fill.
//
// The viscous part runs from Stokes's law for one ball to that of Kozeny and Carman for a bed (van der Hoef,
// Beetstra and Kuipers 2005). The inertial part runs from Abraham's (1970) and Newton's for one ball to that
// of Burke and Plummer. In a bed the two add as squares, so Darcy's law holds up to a Reynolds number of
// about 20.
inline double DragOnBalls(const Fluid& fluid, double diameter, double packing, double slip) {
  const double pores = 1 - packing, rate = fluid.viscosity / (diameter * diameter), passes = slip / diameter;
  const double lone = std::max(18 * rate + 3.97 * std::sqrt(rate * passes) + 0.219 * passes, 0.33 * passes);
  const double viscous = 180 * rate * packing / pores, inertial = 1.75 * passes * packing / kSandPacking;
  return fluid.density * (pores * pores * pores * lone + std::sqrt(viscous * viscous + inertial * inertial));
}

// The force on a length of rope for each unit of its speed, across it and along it, kg/s. The drag
// coefficient across it is White's, 1 + 10 / Re^(2/3), with a root in the place of the power.
struct RopeDrag {
  RopeDrag(const Fluid& fluid, const Grain& rope, const Vec3& slip) {
    const double length = Norm(rope.axis.xyz()), diameter = rope.diameter,
                 creeping = fluid.viscosity / diameter;
    const double lengthwise = length > 0 ? Dot(slip, rope.axis.xyz()) / length : 0;
    const double speed = std::sqrt(std::max(Square(slip) - lengthwise * lengthwise, 0.0));
    const double scale = fluid.density * diameter * length / 2;
    across = scale * (speed + 5 * std::sqrt(creeping * speed) + 5 * creeping);
    along = scale * (0.02 * std::numbers::pi * Norm(slip) + 2.5 * creeping);
  }

  double across, along;
};

// A liquid that has room for grains in its own solve.
class PorousFlow {
 public:
  virtual ~PorousFlow() = default;

  // They take part in the next coupling step, which must be a single substep.
  virtual void Immerse(std::span<Immersed> grains) = 0;
};

}  // namespace orrery
