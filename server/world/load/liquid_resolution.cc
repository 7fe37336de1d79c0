#include "server/world/load/liquid_resolution.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/physics/liquid/narrow_gaps.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

// An opening, a depth or a body needs this many cells across.
constexpr double kLeastCells = 3;

// A width may fall short by this share with no warning, since curved surfaces are measured by their facets.
constexpr double kWidthSlack = 0.04;

// Rounds down to two significant digits, but for the error of a measured width.
double RoundedDown(double value) {
  double unit = 1;
  while (value < 10 * unit) unit /= 10;
  while (value >= 100 * unit) unit *= 10;
  return unit * std::floor(value / unit * (1 + 1e-3));
}

class Ruler {
 public:
  Ruler(const TankDef& tank, const TankFields& fields, double least_cells, SceneCheck& check)
      : fields_(fields),
        is_flip_(tank.method == TankDef::Method::kFlip),
        spacing_(tank.spacing),
        least_cells_(least_cells),
        check_(check) {}

  // The least width that gets no warning, m.
  double limit() const { return (1 - kWidthSlack) * least_cells_ * cell(); }

  // `subject` leads up to the width, and `dimension` is a word such as "wide".
  void Check(const std::string& path, const std::string& subject, double width, const char* dimension) const {
    if (width >= limit() || width <= 0) return;
    check_.Warn(
        path,
        absl::StrFormat("%s %.3g m %s, which is %.2g %s, and %s needs %g to be right there. "
                        "Use a %s of at most %.2g m",
                        subject, width, dimension, width / cell(), is_flip_ ? "cells" : "particles",
                        fields_.matter, least_cells_, fields_.size_name,
                        RoundedDown(fields_.size_per_spacing * spacing_ * width / (least_cells_ * cell()))));
  }

 private:
  double cell() const { return is_flip_ ? fields_.spacings_per_cell * spacing_ : spacing_; }

  const TankFields& fields_;
  bool is_flip_;
  double spacing_, least_cells_;
  SceneCheck& check_;
};

// A side that spans the domain is that of a slice through a wider flow, so it does not count.
double WidthOfEmitter(const EmitterDef& emitter, const Aabb& domain) {
  const Vec3 level = Cross({0, 0, 1}, emitter.direction),
             across = Square(level) > 1e-12 ? Unit(level) : Vec3{1, 0, 0};
  const auto counted = [&](double side, const Vec3& direction) {
    return side < (1 - kWidthSlack) * Dot(domain.max - domain.min, Abs(direction)) ? side : HUGE_VAL;
  };
  const bool is_round = emitter.radius > 0;
  return std::min(counted(is_round ? 2 * emitter.radius : emitter.width, across),
                  counted(is_round ? 2 * emitter.radius : emitter.height, Cross(emitter.direction, across)));
}

// Measures the liquid at the start, in vertical columns. Fills that lie on each other count together.
class DepthGauge {
 public:
  DepthGauge(const TankDef& tank, std::span<Collider> fixed_bodies, double limit)
      : domain_(tank.domain),
        regions_(RegionsOf(tank)),
        bodies_(tank.spacing, fixed_bodies, 0),
        limit_(limit) {}

  // The greatest depth in a fill, or some depth beyond the limit. It is 0 if no sample is wet.
  double DepthOf(const Region& region, const Vec3& up) const {
    constexpr std::array<double, 5> kShares = {0.5, 0.25, 0.75, 0.02, 0.98};
    const Aabb bounds = BoundsOf(region);
    const Vec3 low = Max(bounds.min, domain_.min), size = Min(bounds.max, domain_.max) - low;
    double depth = 0;
    for (size_t i = 0; i < 125 && depth < limit_; ++i) {
      const Vec3 point = low + Times(size, {kShares[i % 5], kShares[i / 5 % 5], kShares[i / 25]});
      if (Contains(region, point) && IsWet(point))
        depth = std::max(depth, WetLength(point, up) + WetLength(point, -1 * up));
    }
    return depth;
  }

  // The same along the axis on which that is least. An axis on which it spans the domain does not count.
  double ThicknessOf(const Region& region) const {
    double least = limit_;
    for (int axis = 0; axis < 3; ++axis) {
      Vec3 way;
      way[axis] = 1;
      const double length = DepthOf(region, way);
      if (length < (1 - kWidthSlack) * (domain_.max[axis] - domain_.min[axis]))
        least = std::min(least, length);
    }
    return least;
  }

 private:
  bool IsWet(const Vec3& point) const {
    YieldPoint(200 + 20 * regions_.size());
    return Contains(domain_, point) &&
           std::ranges::any_of(regions_, [&](const Region& region) { return Contains(region, point); }) &&
           bodies_.HasRoom(point);
  }

  // Marches to the first dry point, and then bisects.
  double WetLength(const Vec3& point, const Vec3& direction) const {
    double length = 0, step = limit_ / 7;
    while (length < limit_ && IsWet(point + (length + step) * direction)) length += step;
    for (int halving = 0; halving < 16 && length < limit_; ++halving) {
      step /= 2;
      if (IsWet(point + (length + step) * direction)) length += step;
    }
    return length;
  }

  Aabb domain_;
  std::vector<Region> regions_;
  ColliderSet bodies_;
  double limit_;
};

void CheckDepths(const TankDef& tank, const TankFields& fields, std::span<Collider> fixed_bodies,
                 const Ruler& ruler) {
  constexpr int kMostFills = 64;  // Each is measured against all the others.
  const DepthGauge gauge(tank, fixed_bodies, ruler.limit());
  int measured = 0;
  for (int i = 0; i < std::ssize(tank.liquids); ++i) {
    const std::vector<Fill>& fills = tank.liquids[i].fills;
    for (int j = 0; j < std::ssize(fills) && measured < kMostFills; ++j, ++measured) {
      const std::string path = Indexed(fields.PathOf(i) + ".fill", j);
      if (i < std::ssize(fields.is_solid) && fields.is_solid[i]) {
        ruler.Check(path, "is", gauge.ThicknessOf(fills[j].region), "thick");
      } else if (Square(tank.gravity) > 0) {
        ruler.Check(path, "is", gauge.DepthOf(fills[j].region, -1 * Unit(tank.gravity)), "deep");
      }
    }
  }
}

// The middle side of a body's bounding box. So a plate, which is a thin wall, counts by its breadth.
double WidthOfSolid(const Solid& solid) {
  const Pose frame = solid.PieceAt(0).pose.Inverse();
  std::array<Aabb, 2> boxes = {Aabb::Empty(), Aabb::Empty()};  // In the body's frame, and in a piece's.
  for (size_t index = 0; index < solid.pieces(); ++index) {
    YieldPoint(200);
    const Solid::Piece piece = solid.PieceAt(index);
    const std::array<Pose, 2> poses = {piece.pose, frame * piece.pose};
    for (size_t i = 0; i < 2; ++i) {
      const Vec3 reach = BoxReach(poses[i].rotation.Matrix(), piece.half);
      boxes[i].Include({poses[i].position - reach, poses[i].position + reach});
    }
  }
  double width = HUGE_VAL;
  for (const Aabb& box : boxes) {
    std::array<double, 3> sides = {box.max.x - box.min.x, box.max.y - box.min.y, box.max.z - box.min.z};
    std::ranges::sort(sides);
    width = std::min(width, sides[1]);
  }
  return width;
}

// One warning stands for all the bodies, and names the smallest.
void CheckDynamicBodies(const TankDef& tank, const std::string& spacing_path, const Ruler& ruler) {
  std::map<const Solid*, double> widths;
  std::pair<double, uint32_t> smallest = {HUGE_VAL, 0};
  int64_t count = 0;
  for (const Collider& body : tank.bodies) {
    YieldPoint(100);
    const Vec3& position = body.motion.pose.position;
    if (!body.is_dynamic() || !tank.domain.Grown(body.reach).Contains({position, position})) continue;
    const auto [entry, is_new] = widths.emplace(body.solid.get(), 0);
    if (is_new) entry->second = WidthOfSolid(*body.solid);
    smallest = std::min(smallest, {entry->second, body.id});
    count += entry->second < ruler.limit() ? 1 : 0;
  }
  const std::string among =
      count > 1 ? absl::StrCat(", the smallest of ", count, " that are too small,") : "";
  ruler.Check(spacing_path, absl::StrCat(DescribeBody(tank, smallest.second), among, " is"), smallest.first,
              "wide");
}

void CheckGaps(const TankDef& tank, std::span<Collider> fixed_bodies, const std::string& spacing_path,
               const Ruler& ruler) {
  const std::optional<liquid::Gap> gap = liquid::FindNarrowGap(tank, fixed_bodies, ruler.limit());
  if (!gap) return;
  const auto [first, second] = std::minmax(gap->ids[0], gap->ids[1]);
  const std::string sides =
      first == second ? "in " + DescribeBody(tank, first)
                      : absl::StrCat("between ", DescribeBody(tank, first), " and ",
                                     second == liquid::Gap::kWall ? "a wall" : DescribeBody(tank, second));
  const Vec3& at = gap->position;
  ruler.Check(spacing_path, absl::StrFormat("the gap %s, at [%.3g, %.3g, %.3g], is", sides, at.x, at.y, at.z),
              gap->width, "wide");
}

}  // namespace

void WarnOfCoarseFeatures(const TankDef& tank, const BodyCatalog* catalog, const TankFields& fields,
                          SceneCheck& check) {
  // An emitter gives its true flow on any grid, and its jet needs only particles enough to fly as one.
  const Ruler ruler(tank, fields, kLeastCells, check),
      for_jets(tank, fields, tank.method == TankDef::Method::kFlip ? kLeastCells / 2 : kLeastCells, check);
  for (int i = 0; i < std::ssize(tank.liquids); ++i) {
    const std::vector<EmitterDef>& emitters = tank.liquids[i].emission.emitters;
    for (int j = 0; j < std::ssize(emitters); ++j) {
      for_jets.Check(Indexed(fields.PathOf(i) + ".emitters", j), "its opening is",
                     WidthOfEmitter(emitters[j], tank.domain), "wide");
    }
  }
  MeteredVector<Collider> fixed_bodies;
  for (const Collider& body : tank.bodies) {
    YieldPoint(100);
    MakeRoom(fixed_bodies);
    if (catalog->bodies.at(body.id).motion == rigid::Motion::kFixed) fixed_bodies.push_back(body);
  }
  CheckDepths(tank, fields, fixed_bodies, ruler);
  CheckDynamicBodies(tank, fields.size_path, ruler);
  CheckGaps(tank, fixed_bodies, fields.size_path, ruler);
}

}  // namespace orrery
