// Checks on the numbers of a state.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "server/physics/math/float4.h"
#include "server/physics/math/rotation.h"

namespace orrery {

// Whether a number is finite, or a count is one that a run can reach, or a rotation has unit length.
inline bool IsSane(double value) { return std::isfinite(value); }
inline bool IsSane(float value) { return std::isfinite(value); }
inline bool IsSane(int64_t count) { return count >= 0 && count < int64_t{1} << 62; }
inline bool IsSane(const Vec3& v) { return std::isfinite(Square(v)); }
inline bool IsSane(const Float3& v) { return IsSane(v.xyz()); }
inline bool IsSane(const Float4& v) { return IsSane(v.xyz()) && IsSane(v.w); }
inline bool IsSane(const Quat& q) { return std::abs(q.w * q.w + Square(q.v) - 1) < 1e-3; }
inline bool IsSane(const Pose& pose) { return Square(pose.position) < 1e40 && IsSane(pose.rotation); }
template <typename T, size_t kSize>
bool IsSane(const std::array<T, kSize>& values) {
  return std::all_of(values.begin(), values.end(), [](const T& value) { return IsSane(value); });
}
template <typename... Values>
bool AreSane(const Values&... values) {
  return (IsSane(values) && ...);
}

inline bool IsWithin(double value, double low, double high) { return value >= low && value <= high; }
inline bool IsWithin(const Vec3& point, const Vec3& high) {
  return IsWithin(point.x, 0, high.x) && IsWithin(point.y, 0, high.y) && IsWithin(point.z, 0, high.z);
}

// Whether a solver's own clock, which adds up substeps, agrees with the world's.
inline bool IsAbout(double clock, double time) { return std::abs(clock - time) <= 1e-3 * time; }

}  // namespace orrery
