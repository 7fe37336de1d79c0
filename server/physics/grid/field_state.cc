#include "server/physics/grid/field_state.h"

namespace orrery::grid {

namespace {

void VisitSites(Archive& archive, const std::string& name, const Units& units, const Space& space,
                const Index3& counts, float* field) {
  std::array<size_t, 3> sizes;
  std::array<ptrdiff_t, 3> strides;
  for (int axis = 0; axis < 3; ++axis) {
    sizes[space.world_axis[axis]] = counts[axis];
    strides[space.world_axis[axis]] = space.stride[axis];
  }
  const bool is_loading = archive.is_loading();
  archive.Pieces<float>(
      name, units, sizes[0] * sizes[1] * sizes[2], [&](size_t first, std::span<float> values) {
        archive.executor().ForRanges(values.size(), 1 << 15, [&](size_t begin, size_t end) {
          while (begin < end) {
            const size_t line = (first + begin) / sizes[2], z = (first + begin) % sizes[2];
            float* site =
                field + line / sizes[1] * strides[0] + line % sizes[1] * strides[1] + z * strides[2];
            for (const size_t stop = std::min(end, begin + sizes[2] - z); begin < stop;
                 ++begin, site += strides[2]) {
              if (is_loading) {
                *site = values[begin];
              } else {
                values[begin] = *site;
              }
            }
          }
        });
      });
}

// All of the field's memory but its sites, in order.
void VisitGhosts(Archive& archive, const std::string& name, const Space& space, const Index3& counts,
                 const Field& field) {
  const std::span<float> memory = field.Values(space);
  const size_t rows = static_cast<size_t>(counts[1]) * counts[2];
  size_t at = 0, row = 0;
  const auto start_of_row = [&] {
    return row < rows
               ? space.first +
                     space.At({0, static_cast<int>(row % counts[1]), static_cast<int>(row / counts[1])})
               : memory.size();
  };
  size_t next_row = start_of_row();
  archive.Pieces<float>(name, kCache, memory.size() - rows * counts[0],
                        [&](size_t /*first*/, std::span<float> values) {
                          for (float& value : values) {
                            YieldPoint(3);
                            if (at == next_row) {
                              at += counts[0];
                              ++row;
                              next_row = start_of_row();
                            }
                            if (archive.is_loading()) memory[at] = value;
                            value = memory[at++];
                            archive.Require(IsSane(value), name);
                          }
                        });
}

}  // namespace

void VisitField(Archive& archive, bool has_caches, const std::string& name, const Units& units,
                const Space& space, int sites, const Field& field) {
  if (field == nullptr) return;
  Index3 counts = space.n;
  if (sites != kCenters) ++counts[sites];
  VisitSites(archive, name, units, space, counts, field);
  if (has_caches) VisitGhosts(archive, name, space, counts, field);
}

}  // namespace orrery::grid
