#include "server/physics/rigid/touching.h"

#include "server/physics/geometry/distance.h"

namespace orrery::rigid {
namespace {

// Whether a kept contact proves that its pieces are within `near`, and overlap by no more than `depth`. That
// is ten times as quick as finding their gap.
bool IsProved(const PlacedConvex& a, const PlacedConvex& b, const Contact& contact, size_t points,
              double near, double depth) {
  static const Convex kPoint;
  const Vec3 normal = a.axes * contact.own_normal.xyz();
  if (Dot(a.Support(normal) - b.Support(-normal), normal) + a.convex->radius + b.convex->radius > depth)
    return false;
  PlacedConvex point;
  point.convex = &kPoint;
  return std::ranges::any_of(std::span(contact.own_points).first(points), [&](const Float4& own) {
    point.position = b.position + b.axes * own.xyz();
    return SeparationOf(a, point).distance - b.convex->radius <= near;
  });
}

}  // namespace

Touching FindTouching(const Model& model, Executor& executor) {
  return executor.Reduce(model.pairs.size(), 512, Touching(), [&](size_t begin, size_t end) {
    Touching part;
    for (size_t i = begin; i < end; ++i) {
      const Pair& pair = model.pairs[i];
      const Piece &a = model.pieces[pair.a], &b = model.pieces[pair.b];
      const double near = 1e-3 * std::min(a.size, b.size);
      if (!a.swept.Overlaps(b.swept) ||
          pair.clearance > Norm(b.shift.xyz() - a.shift.xyz()) + a.turned + b.turned + near)
        continue;
      const bool is_slow = b.placed.convex->kind >= ConvexKind::kBox;
      if (is_slow && pair.is_kept != 0 &&
          IsProved(a.placed, b.placed, model.contacts[i], pair.points, near, part.depth)) {
        ++part.count;
        continue;
      }
      const double distance = SeparationOf(a.placed, b.placed).distance;
      part.Add({distance <= near ? 1.0 : 0.0, -distance});
    }
    return part;
  });
}

}  // namespace orrery::rigid
