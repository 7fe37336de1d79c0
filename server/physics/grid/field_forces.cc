#include "server/physics/grid/field_forces.h"

#include <algorithm>

#include "server/physics/grid/momentum.h"

namespace orrery::grid {

FieldForces::FieldForces(const GridDef& def, const Space& space, Executor& executor)
    : fields_(def.force_fields), space_(space) {
  for (int axis = 0; axis < 3 && !fields_.empty(); ++axis)
    accelerations_[axis] = Field(space, 12 + axis, executor);
}

double FieldForces::SetTime(double time, Executor& executor) {
  struct Strongest {
    void Add(const Strongest& part) { value = std::max(value, part.value); }

    double value = 0;
  };
  if (pace_ && std::ranges::none_of(fields_, &ForceField::reads_time)) return *pace_;
  Strongest strongest;
  for (int axis = 0; axis < 3 && !fields_.empty(); ++axis) {
    const Extent faces = space_.Faces(axis);
    if (!space_.Moves(axis)) continue;
    strongest.Add(space_.ReduceRows<Strongest>(faces, executor, [&](const Row& row, Strongest& part) {
      std::vector<Vec3> points(row.count), values(row.count);
      for (int i = 0; i < row.count; ++i) points[i] = space_.Place({faces.begin[0] + i, row.j, row.k}, axis);
      for (const auto& field : fields_) field->add(points, time, values);
      for (int i = 0; i < row.count; ++i) {
        const double value = values[i][space_.world_axis[axis]];
        accelerations_[axis][row.at + i] = static_cast<float>(value);
        part.Add({std::abs(value)});
      }
    }));
  }
  pace_ = std::sqrt(strongest.value / space_.finest);
  return *pace_;
}

void FieldForces::Push(double h, const Fields& velocity, Executor& executor) const {
  for (int axis = 0; axis < 3 && !fields_.empty(); ++axis) {
    if (space_.Moves(axis))
      Combine(velocity[axis], 1, velocity[axis], static_cast<float>(h), accelerations_[axis], space_,
              space_.Faces(axis), executor);
  }
}

}  // namespace orrery::grid
