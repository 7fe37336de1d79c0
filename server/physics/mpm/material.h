// A material as the solver uses it, and how it answers to a flow.
#pragma once

#include <cstddef>

#include "server/physics/mpm/mpm_def.h"
#include "server/physics/mpm/packet.h"

namespace orrery::mpm {

struct Material {
  explicit Material(const MaterialDef& def);

  // Stresses, stiffnesses and energies count in `modulus`, so that floats hold them in any units.
  float InModuli(double pascals) const { return static_cast<float>(std::min(pascals / modulus, 1e15)); }

  ModelDef model;
  double density;  // kg/m^3
  double modulus;  // Pa: Young's, or the bulk modulus of a liquid
  float mu = 0;    // Lame's two
  float lambda = 1;
  double viscosity = 0;  // m^2/s
};

// What the grid tells eight particles, and what they answer.
struct alignas(32) Exchange {
  float gradient[9][kPacketSize];  // of the velocity, by columns, 1/s
  float crowding[kPacketSize];     // the share of the space around that particles at rest would fill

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

struct Lapse {
  float h = 0;         // s; may be 0
  float stirring = 0;  // layers a second, of an emitter that is near
};

// Deforms particles for a time, and finds their stress.
void Respond(const Material& material, Lapse lapse, Packet* state, Exchange* exchanges, size_t count,
             bool with_measures = false);

}  // namespace orrery::mpm
