// Finds the surfaces of bodies that are near a bin's particles.
#pragma once

#include <optional>

#include "server/physics/mpm/particles.h"
#include "server/physics/parallel/yield.h"

namespace orrery::mpm {

class NearBody {
 public:
  NearBody(const Space& space, const ColliderSet& bodies, uint32_t body, Key tile, double reach)
      : space_(space),
        surface_(bodies.SurfaceOf(body)),
        axes_(bodies.colliders()[body].motion.pose.rotation.Matrix()),
        center_(space.Center(tile) - bodies.colliders()[body].motion.pose.position),
        cell_(BoxReach(axes_.Transposed(), space.cell)),
        reach_(reach) {}

  // Calls visit(body, near) for each body that may be within `reach` of a particle that is at most `stray`
  // cells from the tile's centre.
  template <typename Visit>
  static void ForEach(const Space& space, const ColliderSet& bodies, Key tile, double stray, double reach,
                      const Visit& visit) {
    const Vec3 center = space.Center(tile), half = stray * space.cell;
    std::vector<uint32_t> found;
    bodies.FindNear(Aabb{center - half, center + half}.Grown(reach), found);
    for (const uint32_t body : found) {
      YieldPoint(200);
      NearBody near(space, bodies, body, tile, reach);
      if (near.surface_.MayBeNear(near.InBody({}), stray * near.cell_, reach)) visit(body, near);
    }
  }

  const SurfaceQuery& surface() const { return surface_; }

  // Places count in cells from the tile's centre.
  Vec3 ArmOf(const Vec3& place) const { return center_ + Times(space_.cell, place); }
  Vec3 InBody(const Vec3& place) const { return axes_.Into(ArmOf(place)); }
  Vec3 DirectionInBody(const Vec3& direction) const { return axes_.Into(direction); }
  Vec3 InWorld(const Vec3& direction) const { return axes_ * direction; }

  // What may be within reach of a place. Those in one cube of a cell and a half share a search.
  const SurfaceQuery::Items& ItemsAt(const Vec3& place) {
    constexpr double kSide = 1.5;
    Vec3 middle;
    int cube = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const int along = std::clamp(static_cast<int>(place[axis] * (1 / kSide) + kCubes / 2.0), 0, kCubes - 1);
      middle[axis] = kSide * (along + 0.5 - kCubes / 2.0);
      cube = kCubes * cube + along;
    }
    std::optional<SurfaceQuery::Items>& items = cubes_[cube];
    if (items) return *items;
    items = surface_.Gather(InBody(middle), kSide / 2 * cell_, reach_);
    const double most = reach_ + kSide / 2 * Norm(space_.cell);
    if (!items->empty() && surface_.ProximityOf(*items, InBody(middle), most, false).distance >= most)
      items->clear();
    return *items;
  }

 private:
  static constexpr int kCubes = 4;

  const Space& space_;
  const SurfaceQuery& surface_;
  const Mat3 axes_;
  const Vec3 center_, cell_;
  const double reach_;
  std::array<std::optional<SurfaceQuery::Items>, size_t{kCubes} * kCubes * kCubes> cubes_;
};

}  // namespace orrery::mpm
