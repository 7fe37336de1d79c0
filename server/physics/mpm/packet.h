// Particles are stored eight at a time, field by field, so that one load fills a vector.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "server/physics/math/float4.h"

namespace orrery::mpm {

inline constexpr size_t kPacketSize = kMaxLanes;
inline constexpr int kFields = 15;

// The fields of a particle's state.
inline constexpr int kPosition = 0;  // 3: cells from its tile's centre
inline constexpr int kVolume = 3;    // the logarithm of the part of its volume ratio that is not in kStrain
// 6: F F^T - I for the elastic part F of its deformation, as xx, yy, zz, xy, yz, zx. Isotropic materials need
// no more of F. Unlike F, this keeps its digits at the tiny strains of stiff materials, however they turn,
// and an inverted element reads as its upright mirror image.
inline constexpr int kStrain = 4;
inline constexpr int kPlasticStrain = 10;  // equivalent, summed over its history
inline constexpr int kId = 11;             // the bits of its row in its material's arrays
inline constexpr int kRemainder = 12;      // 3: what rounding has taken from kPosition (Kahan 1965)

// The fields of its motion. The others are 0.
inline constexpr int kVelocity = 0;  // 3: m/s
inline constexpr int kSlope = 3;     // 9: the affine matrix by columns, m/s for each cell
// How much farther than half a spacing the surface of its round fill was, in spacings. Contacts so see that
// surface, and not the steps of the lattice. It is 0 for most.
inline constexpr int kSurfaceOffset = 12;

// 2: the bits of what other matter does to it in a coupling step. See grains.h. They are 0 between those.
inline constexpr int kLoad = 13;

struct alignas(32) Packet {
  float field[kFields][kPacketSize];

  float* operator[](int index) { return field[index]; }
  const float* operator[](int index) const { return field[index]; }

  Vec3 Vector(int first, size_t lane) const {
    return {field[first][lane], field[first + 1][lane], field[first + 2][lane]};
  }
  void SetVector(int first, size_t lane, const Vec3& value) {
    for (int axis = 0; axis < 3; ++axis) field[first + axis][lane] = static_cast<float>(value[axis]);
  }
  uint32_t Id(size_t lane) const { return std::bit_cast<uint32_t>(field[kId][lane]); }

  // With all its digits.
  Vec3 Position(size_t lane) const { return Vector(kPosition, lane) + Vector(kRemainder, lane); }
  void SetPosition(size_t lane, const Vec3& position) {
    SetVector(kPosition, lane, position);
    SetVector(kRemainder, lane, position - Vector(kPosition, lane));
  }
};

constexpr size_t PacketsFor(size_t particles) { return (particles + kPacketSize - 1) / kPacketSize; }

}  // namespace orrery::mpm
