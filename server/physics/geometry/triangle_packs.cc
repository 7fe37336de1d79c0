#include "server/physics/geometry/triangle_packs.h"

#include "server/physics/base/check.h"
#include "server/physics/parallel/yield.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/geometry/triangle_packs.cc"
#include "hwy/foreach_target.h"
#include "server/physics/math/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::HWY_NAMESPACE {
namespace {

// For each triangle of a pack, the vector from its closest point to the query point, and its squared length.
struct alignas(32) PackOffsets {
  PackOffsets() {}  // NOLINT(modernize-use-equals-default): it is not cleared

  float rows[4][kMaxLanes];
};

HWY_INLINE V3 LoadVectors(const TrianglePack::Vectors& vectors, size_t lane) {
  return {Load(&vectors[0][lane]), Load(&vectors[1][lane]), Load(&vectors[2][lane])};
}

HWY_INLINE V4 FromEdge(const V3& offset, const V3& edge, V inverse_square) {
  const V3 away =
      MulAdd(hn::Neg(hn::Min(Positive(Dot(offset, edge) * inverse_square), Splat(1))), edge, offset);
  return {away, Dot(away, away)};
}

template <typename Mask>
HWY_INLINE V4 Pick(Mask mask, const V4& yes, const V4& no) {
  return {{hn::IfThenElse(mask, yes.xyz.x, no.xyz.x), hn::IfThenElse(mask, yes.xyz.y, no.xyz.y),
           hn::IfThenElse(mask, yes.xyz.z, no.xyz.z)},
          hn::IfThenElse(mask, yes.w, no.w)};
}

HWY_INLINE V4 Nearer(const V4& a, const V4& b) { return Pick(a.w < b.w, a, b); }

HWY_INLINE V4 OffsetFromTriangles(const TrianglePack& pack, size_t lane, const V3& point) {
  const V3 offset = point - LoadVectors(pack.corner, lane), u = LoadVectors(pack.u, lane),
           v = LoadVectors(pack.v, lane), inverse = LoadVectors(pack.inverse_squares, lane),
           normal = LoadVectors(pack.normal, lane);
  const V s = Dot(offset, LoadVectors(pack.dual_u, lane)), t = Dot(offset, LoadVectors(pack.dual_v, lane)),
          height = Dot(offset, normal);
  const V4 rim = Nearer(Nearer(FromEdge(offset, u, inverse.x), FromEdge(offset, v, inverse.y)),
                        FromEdge(offset - u, v - u, inverse.z));
  return Pick(hn::Min(hn::Min(s, t), Splat(1) - s - t) >= Splat(0), {height * normal, height * height}, rim);
}

}  // namespace

HWY_FLATTEN float SquareDistanceToPack(const TrianglePack& pack, const Vec3& point) {
  const V3 own = Splat3(ToFloat4(point - pack.origin));
  V least = Splat(HUGE_VALF);
  for (size_t lane = 0; lane < kMaxLanes; lane += kLanes) {
    const V square = OffsetFromTriangles(pack, lane, own).w;
    least = hn::IfThenElse(square < least, square, least);
  }
  return hn::GetLane(hn::MinOfLanes(hn::DFromV<V>(), least));
}

HWY_FLATTEN TouchPlanes FindPlanesInPacks(std::span<const TrianglePack* const> packs, const Vec3& point,
                                          double reach, double min_protrusion) {
  const auto farthest = static_cast<float>(reach * reach);
  absl::InlinedVector<PackOffsets, 24> all(packs.size());
  V4 best = {Zero3(), Splat(farthest)};
  for (size_t i = 0; i < packs.size(); ++i) {
    const V3 own = Splat3(ToFloat4(point - packs[i]->origin));
    for (size_t lane = 0; lane < kMaxLanes; lane += kLanes) {
      const V4 away = OffsetFromTriangles(*packs[i], lane, own);
      for (int axis = 0; axis < 3; ++axis) Store(away.xyz[axis], all[i].rows[axis] + lane);
      Store(away.w, all[i].rows[3] + lane);
      best = Nearer(away, best);
    }
  }

  TouchPlanes planes;
  while (true) {
    std::array<Float4, kLanes> lanes;
    Store(best, lanes.data());
    const Float4 nearest = std::ranges::min(lanes, {}, &Float4::w);
    if (!(nearest.w < farthest)) return planes;
    const double distance = Norm(nearest.xyz());
    const TrianglePack::Vectors& any = packs[0]->normal;
    const Vec3 normal = distance > 0 ? 1 / distance * nearest.xyz() : Vec3{any[0][0], any[1][0], any[2][0]};
    planes.push_back({normal, Dot(normal, point) - distance});
    if (planes.size() == kMostTouchPlanes) return planes;

    const V3 up = Splat3(ToFloat4(normal));
    const V deepest = Splat(static_cast<float>(distance - min_protrusion));
    best.w = Splat(farthest);
    for (PackOffsets& offsets : all) {
      for (size_t lane = 0; lane < kMaxLanes; lane += kLanes) {
        const V3 away = {Load(offsets.rows[0] + lane), Load(offsets.rows[1] + lane),
                         Load(offsets.rows[2] + lane)};
        const V square =
            hn::IfThenElse(Dot(away, up) < deepest, Load(offsets.rows[3] + lane), Splat(farthest));
        Store(square, offsets.rows[3] + lane);
        best = Nearer({away, square}, best);
      }
    }
  }
}

}  // namespace orrery::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery {
namespace {

void SetLane(const std::array<Vec3, 3>& triangle, size_t lane, TrianglePack& pack) {
  const auto set = [lane](TrianglePack::Vectors& vectors, const Vec3& value) {
    for (int axis = 0; axis < 3; ++axis)
      vectors[axis][lane] = static_cast<float>(std::clamp(value[axis], -1e30, 1e30));
  };
  const Vec3 u = triangle[1] - triangle[0], v = triangle[2] - triangle[0], area = Cross(u, v);
  set(pack.corner, triangle[0] - pack.origin);
  set(pack.u, u);
  set(pack.v, v);
  set(pack.dual_u, Cross(v, area) / Square(area));
  set(pack.dual_v, Cross(area, u) / Square(area));
  set(pack.normal, Unit(area));
  set(pack.inverse_squares, {1 / Square(u), 1 / Square(v), 1 / Square(v - u)});
}

}  // namespace

HWY_EXPORT(FindPlanesInPacks);
HWY_EXPORT(SquareDistanceToPack);

float SquareDistanceTo(const TrianglePack& pack, const Vec3& point) {
  return HWY_DYNAMIC_DISPATCH(SquareDistanceToPack)(pack, point);
}

std::vector<TrianglePack> PackTriangles(std::span<const std::array<Vec3, 3>> triangles,
                                        std::vector<Aabbf>& bounds) {
  std::vector<Aabbf> own;
  own.reserve(triangles.size());
  for (const auto& [a, b, c] : triangles) {
    YieldPoint(20);
    own.push_back(ToAabbf(Min(a, Min(b, c)), Max(a, Max(b, c))));
  }
  const Bvh tree(own);
  std::vector<TrianglePack> packs;
  for (uint32_t index = 0; index < tree.nodes().size();) {
    const Bvh::Node& node = tree.nodes()[index];
    const std::span<const uint32_t> items = tree.ItemsOf(node);
    index = items.size() > kMaxLanes ? index + 1 : node.next;
    if (items.size() > kMaxLanes) continue;
    YieldPoint(1000);
    MakeRoom(packs);
    TrianglePack& pack = packs.emplace_back();
    ORRERY_DCHECK(!items.empty());
    pack.origin = triangles[items[0]][0];
    for (size_t lane = 0; lane < kMaxLanes; ++lane)
      SetLane(triangles[items[lane % items.size()]], lane, pack);
    bounds.push_back(node.bounds);
  }
  return packs;
}

TouchPlanes FindPlanes(std::span<const TrianglePack* const> packs, const Vec3& point, double reach,
                       double min_protrusion) {
  return packs.empty() ? TouchPlanes()
                       : HWY_DYNAMIC_DISPATCH(FindPlanesInPacks)(packs, point, reach, min_protrusion);
}

}  // namespace orrery
#endif
