// The little geometry that pictures need.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

namespace orrery::render {

struct Vec {
  double x = 0, y = 0, z = 0;

  double operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
};

inline Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
inline Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
inline Vec operator*(Vec a, double s) { return {a.x * s, a.y * s, a.z * s}; }
inline double Dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
inline Vec Cross(Vec a, Vec b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
inline double Length(Vec a) { return std::sqrt(Dot(a, a)); }
inline Vec Normalized(Vec a) { return a * (1 / Length(a)); }

// A box with its edges along the axes, m.
struct Box {
  Vec min, max;

  Vec Size() const { return max - min; }
  Vec Center() const { return (min + max) * 0.5; }

  void Include(Vec p) {
    min = {std::min(min.x, p.x), std::min(min.y, p.y), std::min(min.z, p.z)};
    max = {std::max(max.x, p.x), std::max(max.y, p.y), std::max(max.z, p.z)};
  }

  // Bits 0, 1 and 2 of `index` pick the high side along x, y and z.
  Vec Corner(int index) const {
    return {(index & 1) != 0 ? max.x : min.x, (index & 2) != 0 ? max.y : min.y,
            (index & 4) != 0 ? max.z : min.z};
  }
};

// A rectangle of a picture, in pixels from its top left corner.
struct Rect {
  double left = 0, top = 0, width = 0, height = 0;
};

}  // namespace orrery::render
