// The record in which particles keep a vector.
#pragma once

#include <array>
#include <bit>
#include <cstddef>

#include "server/physics/math/vec3.h"

namespace orrery {

// A vector and one more number, so that a single load fetches all that a loop needs of a neighbour.
struct alignas(16) Float4 {
  float x, y, z, w;

  float operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  float& operator[](int axis) { return axis == 0 ? x : axis == 1 ? y : z; }
  Vec3 xyz() const { return {x, y, z}; }
};

// Four floats that are added and multiplied together. Every SIMD target has them, and gives the same bits.
using Quad = float __attribute__((vector_size(16)));

inline Quad AsQuad(const Float4& a) { return std::bit_cast<Quad>(a); }
inline Float4 AsFloat4(Quad a) { return std::bit_cast<Float4>(a); }
inline float Dot3(Quad a, Quad b) {
  const Quad product = a * b;
  return product[0] + product[1] + product[2];
}

// A point in single precision.
struct Float3 {
  float x, y, z;

  float operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  float& operator[](int axis) { return axis == 0 ? x : axis == 1 ? y : z; }
  Vec3 xyz() const { return {x, y, z}; }
};

inline Float3 ToFloat3(const Vec3& v) {
  return {static_cast<float>(v.x), static_cast<float>(v.y), static_cast<float>(v.z)};
}

inline Float4 ToFloat4(const Vec3& v, double w = 0) {
  return {static_cast<float>(v.x), static_cast<float>(v.y), static_cast<float>(v.z), static_cast<float>(w)};
}

// The most lanes that particle loops use. They are bound by loading neighbours one by one, which wider
// vectors do not speed up.
inline constexpr size_t kMaxLanes = 8;

// `count`, rounded up so that every SIMD target can load and store whole vectors.
constexpr size_t Padded(size_t count) { return (count + kMaxLanes - 1) / kMaxLanes * kMaxLanes; }

}  // namespace orrery
