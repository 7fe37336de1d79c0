#include "server/physics/soft/spin_keeper.h"

#include "server/physics/math/rotation.h"
#include "server/physics/parallel/yield.h"

namespace orrery::soft {
namespace {

// About the centre of mass.
struct Turning {
  Turning(const Model& model, const Object& object) {
    double mass = 0;
    for (const uint32_t point : object.places) {
      YieldPoint(20);
      mass += model.rest[point].w;
      center += model.rest[point].w * model.Position(point);
    }
    center = center / mass;
    for (const uint32_t point : object.places) {
      YieldPoint(20);
      const Vec3 arm = model.Position(point) - center, moment = model.rest[point].w * arm;
      momentum += Cross(moment, model.velocity[point].xyz());
      for (int axis = 0; axis < 3; ++axis) {
        inertia.columns[axis] -= arm[axis] * moment;
        inertia.columns[axis][axis] +=
            (1 + 1e-4) * Dot(arm, moment);  // so that a straight rope has some along itself
      }
    }
  }

  Vec3 center, momentum;
  Mat3 inertia = {{Vec3(), Vec3(), Vec3()}};
};

}  // namespace

SpinKeeper::SpinKeeper(Model& model) {
  std::fill(model.was_touched.begin(), model.was_touched.end(), 0);
  for (const Pin& pin : model.pins) model.was_touched[model.patch_of[pin.point]] = 1;
  for (const Object& object : model.objects) {
    const bool is_free = object.def.drag == 0 && !object.def.air && !object.places.empty();
    momenta_.push_back(is_free ? std::optional(Turning(model, object).momentum) : std::nullopt);
  }
}

void SpinKeeper::Restore(Model& model) const {
  std::vector<std::optional<Vec3>> momenta = momenta_;
  for (size_t patch = 0; patch < model.patches.size(); ++patch) {
    if (model.was_touched[patch] != 0) momenta[model.patches[patch].object].reset();
  }
  for (size_t index = 0; index < momenta.size(); ++index) {
    const std::optional<Vec3>& wanted = momenta[index];
    if (!wanted) continue;
    const Turning now(model, model.objects[index]);
    const auto& [a, b, c] = now.inertia.columns;
    const double determinant = Dot(a, Cross(b, c));
    if (!(determinant > 0)) continue;
    const Vec3 spin =
        Mat3{{Cross(b, c), Cross(c, a), Cross(a, b)}}.Into(*wanted - now.momentum) / determinant;
    for (const uint32_t point : model.objects[index].places) {
      YieldPoint(20);
      model.velocity[point] =
          ToFloat4(model.velocity[point].xyz() + Cross(spin, model.Position(point) - now.center));
    }
  }
}

}  // namespace orrery::soft
