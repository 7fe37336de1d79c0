// A number at each point of a lattice.
#pragma once

#include <array>
#include <vector>

#include "client/cli/render/geometry.h"
#include "common/array_view.h"
#include "common/selection.h"

namespace orrery::render {

struct GridValues {
  // The centres of the cells that `picked` takes of a grid.
  GridValues(const v1::GroupLayout& group, const Box& domain, const Selection& picked);

  size_t size() const { return static_cast<size_t>(counts[0]) * counts[1] * counts[2]; }
  size_t Stride(int axis) const {
    return axis == 2 ? 1 : axis == 1 ? counts[2] : static_cast<size_t>(counts[1]) * counts[2];
  }

  // A vector counts as its length. The array must have as many as the lattice has points.
  void Take(const ArrayView& array);

  // Of a velocity: its part along an axis.
  void TakeCurl(const ArrayView& velocity, int axis);

  // Interpolates any numbers that lie as the values do. Beyond the lattice, the nearest count.
  float At(const std::vector<float>& numbers, Vec point) const;

  std::array<int, 3> counts = {};
  std::array<double, 3> first = {}, spacing = {};  // m
  std::vector<float> values;                       // z fastest
};

}  // namespace orrery::render
