// A material as the solver uses it, and how it answers to a deformation.
#pragma once

#include <cstddef>

#include "server/physics/mpm/mpm_def.h"
#include "server/physics/mpm/packet.h"

namespace orrery::mpm {

struct Material {
  explicit Material(const MaterialDef& def);

  // Stresses, stiffnesses and energies count in `modulus`, so that floats hold them in any units.
  float InModuli(double pascals) const { return static_cast<float>(std::min(pascals / modulus, 1e15)); }
  float Bulk() const { return lambda + 2 * mu / 3; }

  // Coulomb's coefficient against a body or a wall that has `other`. It is infinite where it sticks.
  float FrictionOnBody(double other) const;
  float FrictionOnWall(double other) const { return other > 0 ? FrictionOnBody(other) : 0; }
  float FrictionOn(const Material& other) const;

  ModelDef model;
  Phase phase;
  std::optional<double> friction;
  double density;  // kg/m^3
  double modulus;  // Pa: Young's, or the bulk modulus of a liquid
  float mu = 0;    // Lame's two
  float lambda = 1;
  double viscosity = 0;      // m^2/s
  double friction_sine = 0;  // Of sand's angle.

  // Whether it hardly changes its volume as it flows or deforms, so that it needs F-bar.
  bool shares_volume = true;
};

// What the grid tells eight particles, and what they answer.
struct alignas(32) Exchange {
  float gradient[9][kPacketSize];  // Of the displacement since the strain was last stored, by columns.
  float crowding[kPacketSize];     // The share of the space around that particles at rest would fill.

  float stress[6][kPacketSize];  // Kirchhoff's, which is Cauchy's times the volume ratio, in kStrain's order
  // At least the second derivative of the energy along any velocity gradient of norm 1. At rest, 3 lambda + 2
  // mu.
  float stiffness[kPacketSize];

  // Only when they are asked for.
  float energy[kPacketSize];  // elastic, for each unit of volume at the start
  float volume_ratio[kPacketSize];
};

// The most packets in one call. Several at a time keep the processor busy while a division is under way.
inline constexpr size_t kBatch = 4;

// What a particle remembers of a deformation.
enum class Keep {
  kNothing,
  kPlasticFlow,  // The strain that is stored stays the one to which the same gradient is applied.
  kAll
};

struct Lapse {
  float h = 0;         // s; may be 0
  float stirring = 0;  // layers a second, of an emitter that is near
  Keep keep = Keep::kAll;
  bool measures = false;
};

// Deforms particles, and finds their stress.
void Respond(const Material& material, Lapse lapse, Packet* state, Exchange* exchanges, size_t count);

}  // namespace orrery::mpm
