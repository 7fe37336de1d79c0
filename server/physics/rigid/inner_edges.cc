#include "server/physics/rigid/inner_edges.h"

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {
namespace {

using View = InnerEdges::View;

// Normals count as the same above this cosine, which is that of 1 mrad.
constexpr double kParallel = 1 - 5e-7;

// How far a piece reaches along a direction, from `origin`.
double Reach(const PlacedConvex& piece, const Vec3& direction, const Vec3& origin) {
  return Dot((piece.convex->kind == ConvexKind::kWall ? piece.position : piece.Support(direction)) - origin,
             direction) +
         piece.convex->radius;
}

// The plane in which a contact carries its rider. Heights count from the rider's position.
struct Plane {
  // The normal may be the rider's, and slightly tilted, so the face of the other is taken where there is one.
  explicit Plane(const View& view) : normal(view.normal) {
    const Vec3 face = view.other->FeatureTowards(normal).normal;
    if (Dot(face, normal) > 0.9999) normal = face;
    height = Reach(*view.other, normal, view.rider->position);
    const double sunk = height + Reach(*view.rider, -normal, view.rider->position);
    carries =
        sunk < std::min(std::max(-view.gap, 0.0) + 10 * kTuning.touching_gap * view.size, 0.1 * view.size);
  }

  bool Hides(const View& view) const {
    return carries && Dot(view.normal, normal) < kParallel &&
           Reach(*view.other, normal, view.rider->position) <= height + kTuning.touching_gap * view.size;
  }

  Vec3 normal;
  double height;
  bool carries;
};

// Whether a contact's plane might hide another contact, by the places of their pieces alone.
bool MayHide(const View& support, const View& view) {
  return view.other->convex->kind != ConvexKind::kWall && Dot(view.normal, support.normal) < kParallel &&
         Dot(view.rider->position - view.other->position, support.normal) > 0.5 * view.rider->convex->inner;
}

void FindAmong(std::span<View> views, absl::FunctionRef<void(const View&, const Vec3&)> replace) {
  constexpr size_t kMostPlanes = 16;
  absl::InlinedVector<const View*, kMostPlanes> tried;
  for (const View& support : views) {
    YieldPoint(50);
    const auto is_known = [&](const View* known) {
      return Dot(known->normal, support.normal) >= kParallel &&
             std::abs(known->gap - support.gap) < kTuning.touching_gap * support.size;
    };
    if (tried.size() == kMostPlanes) return;
    if (support.gap == HUGE_VAL || std::ranges::any_of(tried, is_known)) continue;
    YieldPoint(40 * views.size());
    if (std::ranges::none_of(views, [&](const View& view) { return MayHide(support, view); })) {
      tried.push_back(&support);
      continue;
    }
    const Plane plane(support);
    if (plane.carries) tried.push_back(&support);
    for (View& view : views) {
      if (&view == &support || view.gap == HUGE_VAL || !MayHide(support, view) || !plane.Hides(view))
        continue;
      replace(view, view.rider_is_b ? plane.normal : -plane.normal);
      view.gap = HUGE_VAL;
    }
  }
}

}  // namespace

// What is not dynamic rides only on the pieces of one body.
void InnerEdges::Add(const Model& model, const Pair& pair, uint32_t contact, const PlacedConvex& a,
                     const PlacedConvex& b, const Vec3& normal, double gap) {
  const double size = std::min(model.pieces[pair.a].size, model.pieces[pair.b].size);
  for (const bool is_b : {true, false}) {
    const uint32_t other = is_b ? pair.body_a : pair.body_b;
    const bool is_dynamic = model.bodies[is_b ? pair.body_b : pair.body_a].is_dynamic();
    if (!is_b && a.convex->kind >= ConvexKind::kTriangle) continue;
    if (!is_dynamic && model.bodies[other].pieces == 1) continue;
    views_.push_back({uint64_t{is_b ? pair.b : pair.a} << 32U | (is_dynamic ? 0 : other), contact, is_b,
                      is_b ? &b : &a, is_b ? &a : &b, is_b ? normal : -normal, gap, size});
  }
}

void InnerEdges::Find(absl::FunctionRef<void(const View&, const Vec3&)> replace) {
  std::ranges::sort(views_, Yielding(),
                    [](const View& view) { return std::tuple(view.key, view.gap, view.contact); });
  for (size_t first = 0, last = 0; first < views_.size(); first = last) {
    while (last < views_.size() && views_[last].key == views_[first].key) ++last;
    if (last - first > 1) FindAmong(std::span(views_).subspan(first, last - first), replace);
  }
}

Manifold FlushManifold(const View& view, const Vec3& normal, double reach) {
  return view.rider_is_b ? MakeFaceManifold(*view.other, *view.rider, normal, /*face_is_on_a=*/true, reach)
                         : MakeFaceManifold(*view.rider, *view.other, normal, /*face_is_on_a=*/false, reach);
}

}  // namespace orrery::rigid
