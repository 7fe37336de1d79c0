#include "server/physics/particles/sheet_tree.h"

#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

Vec3 AreaNormalOf(const Mat3& corners) { return Cross(corners[1] - corners[0], corners[2] - corners[0]); }

// The shares of the corners that give a place's foot in their plane.
Vec3 SharesInPlane(const Mat3& corners, const Vec3& place) {
  const Vec3 normal = AreaNormalOf(corners), offset = place - corners[0];
  const double scale = 1 / (Square(normal) + 1e-300);
  const double second = scale * Dot(Cross(offset, corners[2] - corners[0]), normal),
               third = scale * Dot(Cross(corners[1] - corners[0], offset), normal);
  return {1 - second - third, second, third};
}

}  // namespace

struct SheetTree::Crossing {
  double time = HUGE_VAL;  // As a share of the way.
  Vec3 point, normal;      // Where that place of the triangle ends, and the side that the particle came from.
};

SheetTree::SheetTree(const Sheets& sheets, std::span<const Vec3> starts, const Aabb& box, double margin,
                     bool with_lines)
    : sheets_(sheets), starts_(starts), origin_((box.min + box.max) / 2) {
  for (uint32_t index = 0; index < sheets.facets.size(); ++index) {
    YieldPoint(60);
    const Sheets::Facet& facet = sheets.facets[index];
    if (facet.is_line() && !with_lines) continue;
    Aabb own = Aabb::Empty();
    for (const uint32_t point : facet.points)
      own = own.Including(starts[point]).Including(sheets.positions[point]);
    own = own.Grown(margin + sheets.parts[facet.part].radius);
    if (!own.Overlaps(box)) continue;
    facets_.push_back(index);
    bounds_.push_back(Local(own));
  }
  bvh_ = Bvh(bounds_);
}

bool SheetTree::IsNear(const Aabb& box) const {
  const Aabbf own = Local(box);
  bool is_near = false;
  bvh_.Search([&](const Aabbf& bounds) { return bounds.Overlaps(own); },
              [&](const Bvh::Node& /*leaf*/) {
                is_near = true;
                return false;
              });
  return is_near;
}

// The volume that the particle spans with a triangle changes its sign where the two cross. Bisection finds
// when.
SheetTree::Crossing SheetTree::FirstCrossing(const Vec3& from, const Vec3& to) const {
  constexpr double kRim = 0.02;  // Triangles overlap by this share, so that rounding opens no seam.
  Crossing first;
  ForNear({Min(from, to), Max(from, to)}, [&](const Sheets::Facet& facet) {
    YieldPoint(40);
    if (facet.is_line()) return;
    const Mat3 start = {{starts_[facet.points[0]], starts_[facet.points[1]], starts_[facet.points[2]]}},
               end = sheets_.CornersOf(facet);
    const bool starts_in_front = Dot(AreaNormalOf(start), from - start[0]) > 0;
    if (starts_in_front == (Dot(AreaNormalOf(end), to - end[0]) > 0)) return;
    double time = 0.5;
    Mat3 corners;
    for (double stride = 0.25; stride > 1e-4; stride /= 2) {
      for (int i = 0; i < 3; ++i) corners.columns[i] = start[i] + time * (end[i] - start[i]);
      const bool is_in_front = Dot(AreaNormalOf(corners), from + time * (to - from) - corners[0]) > 0;
      time += is_in_front == starts_in_front ? stride : -stride;
    }
    const Vec3 shares = SharesInPlane(corners, from + time * (to - from)), normal = AreaNormalOf(end);
    if (time < first.time && std::min({shares.x, shares.y, shares.z}) > -kRim && Square(normal) > 0)
      first = {time, end * shares, (starts_in_front ? 1 : -1) * Unit(normal)};
  });
  return first;
}

Vec3 SheetTree::PushedOff(const Vec3& place, double gap) const {
  Vec3 pushed = place;
  ForNear({place, place}, [&](const Sheets::Facet& facet) {
    YieldPoint(20);
    const Mat3 corners = sheets_.CornersOf(facet);
    const Vec3 normal = AreaNormalOf(corners);
    const double height = Dot(normal, pushed - corners[0]);
    if (height * height >= gap * gap * Square(normal)) return;
    const Vec3 away = pushed - NearestOf(corners[0], corners[1], corners[2], pushed);
    if (const double distance = Norm(away); distance < gap && distance > 0)
      pushed += (gap / distance - 1) * away;
  });
  return pushed;
}

// In a fold, sliding off one triangle may lead through another. The particle then rides with the place that
// it has met, ever nearer to it.
Vec3 SheetTree::Slide(const Vec3& from, Vec3 to, double gap) const {
  constexpr int kSlides = 3, kRides = 6;
  Crossing crossing = FirstCrossing(from, to);
  double lift = gap;
  for (int attempt = 0; attempt < kSlides + kRides && crossing.time <= 1; ++attempt) {
    if (attempt < kSlides) {
      to += (gap - Dot(crossing.normal, to - crossing.point)) * crossing.normal;
    } else {
      lift /= 2;
      to = crossing.point + lift * crossing.normal;
    }
    crossing = FirstCrossing(from, to);
  }
  const Vec3 pushed = PushedOff(to, gap);
  return Square(pushed - to) > 0 && FirstCrossing(from, pushed).time > 1 ? pushed : to;
}

}  // namespace orrery
