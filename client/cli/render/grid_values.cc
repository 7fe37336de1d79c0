#include "client/cli/render/grid_values.h"

namespace orrery::render {

GridValues::GridValues(const v1::GroupLayout& group, const Box& domain, const Selection& picked) {
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t cells = group.grid().cells(axis);
    const auto [start, count] = picked.Along(axis, cells);
    const double side = domain.Size()[axis] / static_cast<double>(cells);
    counts[axis] = static_cast<int>(count);
    first[axis] = domain.min[axis] + (static_cast<double>(start) + 0.5) * side;
    spacing[axis] = side * static_cast<double>(std::min(picked.stride, cells));
  }
}

void GridValues::Take(const ArrayView& array) {
  values.resize(size());
  const bool is_vector = array.size() == 3 * size();
  for (size_t i = 0; i < size(); ++i)
    values[i] =
        static_cast<float>(is_vector ? Length({array[3 * i], array[3 * i + 1], array[3 * i + 2]}) : array[i]);
}

void GridValues::TakeCurl(const ArrayView& velocity, int axis) {
  values.resize(size());
  for (size_t i = 0; i < size(); ++i) {
    const auto slope = [&](int component, int along) {
      const size_t step = Stride(along), index = i / step % counts[along];
      const size_t back = index > 0 ? 1 : 0, ahead = index + 1 < static_cast<size_t>(counts[along]) ? 1 : 0;
      const double rise =
          velocity[3 * (i + ahead * step) + component] - velocity[3 * (i - back * step) + component];
      return rise / (spacing[along] * static_cast<double>(std::max<size_t>(back + ahead, 1)));
    };
    values[i] =
        static_cast<float>(slope((axis + 2) % 3, (axis + 1) % 3) - slope((axis + 1) % 3, (axis + 2) % 3));
  }
}

float GridValues::At(const std::vector<float>& numbers, Vec point) const {
  const float* corner = numbers.data();
  std::array<size_t, 3> steps = {};
  std::array<float, 3> shares = {};
  for (int axis = 0; axis < 3; ++axis) {
    const double place = std::clamp((point[axis] - first[axis]) / spacing[axis], 0.0, counts[axis] - 1.0);
    const int low = static_cast<int>(place);
    corner += low * Stride(axis);
    steps[axis] = low + 1 < counts[axis] ? Stride(axis) : 0;
    shares[axis] = static_cast<float>(place - low);
  }
  const auto mix = [&](float a, float b, int axis) { return a + shares[axis] * (b - a); };
  const auto line = [&](size_t at) { return mix(corner[at], corner[at + steps[2]], 2); };
  return mix(mix(line(0), line(steps[1]), 1), mix(line(steps[0]), line(steps[0] + steps[1]), 1), 0);
}

}  // namespace orrery::render
