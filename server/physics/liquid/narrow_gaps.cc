#include "server/physics/liquid/narrow_gaps.h"

#include <queue>

#include "server/physics/parallel/yield.h"

namespace orrery::liquid {
namespace {

// These bound the cost: the evenly spaced nodes, the further lines on each axis, and the surface queries.
constexpr double kMostEvenNodes = 60'000;
constexpr size_t kMostEvenLines = 512, kMostExtraLines = 16;
constexpr int64_t kMostQueries = 1'500'000;

// Surfaces that are nearer than this share of the domain's middle side are meant to touch.
constexpr double kHairlineShare = 1e-3;

// Two surfaces face each other if the cosine between their normals is below this. The sides of a triangular
// hole do, and those of a square corner do not.
constexpr double kFacingCosine = -0.3;

// The fixed bodies and the walls, as the search measures them. Meshes keep finer detail than the solver
// sees, so that the advice holds at a finer spacing.
class Obstacles {
 public:
  Obstacles(const TankDef& tank, std::span<Collider> bodies, double limit)
      : domain_(tank.domain), bodies_(tank.spacing / 4, bodies, 0.02), limit_(limit) {
    const Vec3 size = domain_.max - domain_.min;
    std::array<double, 3> sides = {size.x, size.y, size.z};
    std::ranges::sort(sides);
    hairline_ = std::min(kHairlineShare * sides[1], limit / 8);
  }

  double hairline() const { return hairline_; }
  bool is_exhausted() const { return queries_ > kMostQueries; }
  bool IsOutside(const Vec3& point) const { return bodies_.HasRoom(point); }

  // The distance to the nearest body, up to the limit.
  double Clearance(const Vec3& point) {
    double least = limit_;
    for (const Surface& surface : SurfacesNear(point, limit_)) least = std::min(least, surface.distance);
    return least;
  }

  // The narrowest gap in which a free point lies, given its clearance.
  Gap GapAt(const Vec3& point, double clearance) {
    const Vec3 to_walls = Min(point - domain_.min, domain_.max - point);
    const double free = std::min({clearance, to_walls.x, to_walls.y, to_walls.z});
    Gap narrowest;
    if (2 * free >= limit_ || clearance >= limit_) return narrowest;
    for (const Surface& surface : SurfacesNear(point, limit_)) {
      const double radius = std::max(free, hairline_);
      const std::optional<Surface> across = SurfaceFacing(surface, radius);
      if (!across) continue;
      // In a round hole the first chord may be oblique. The one that comes back is nearer to a diameter.
      Surface back = SurfaceFacing(*across, radius).value_or(surface);
      if (back.id != surface.id || Norm(back.point - surface.point) > Norm(across->point - surface.point))
        back = surface;
      const Gap gap = {
          Norm(across->point - back.point), (across->point + back.point) / 2, {back.id, across->id}};
      if (gap.width < narrowest.width && Norm(gap.position - point) <= 0.75 * gap.width) narrowest = gap;
    }
    return narrowest;
  }

  // The gap where a segment is nearest to a body, by sphere tracing. There is none if a body blocks it.
  std::optional<Gap> GapAlong(const Vec3& from, double from_clearance, const Vec3& to, double to_clearance) {
    const double length = Norm(to - from);
    Vec3 tightest = from_clearance < to_clearance ? from : to;
    double least = std::min(from_clearance, to_clearance);
    for (double along = 0.7 * from_clearance; along < length - 0.3 * to_clearance;) {
      const Vec3 point = from + along / length * (to - from);
      const double clearance = Clearance(point);
      if (clearance < hairline_ / 2 || is_exhausted()) return std::nullopt;
      if (clearance < least) std::tie(least, tightest) = std::pair(clearance, point);
      along += 0.7 * clearance;
    }
    return GapAt(tightest, least);
  }

 private:
  struct Surface {
    Vec3 point, normal;
    double distance;
    uint32_t id;
  };
  using Surfaces = absl::InlinedVector<Surface, 12>;

  Surfaces SurfacesNear(const Vec3& point, double reach) {
    YieldPoint(100);
    bodies_.FindNear(Aabb{point, point}.Grown(reach), near_);
    queries_ += std::ssize(near_);
    Surfaces surfaces;
    for (const uint32_t index : near_) {
      const Collider& body = bodies_.colliders()[index];
      const Vec3 own = body.motion.pose.Inverse() * point;
      for (const TouchPlane& plane : bodies_.SurfaceOf(index).Find(own, reach)) {
        const Vec3 normal = body.motion.pose.rotation * plane.normal;
        surfaces.push_back({point - plane.Distance(own) * normal, normal, plane.Distance(own), body.id});
      }
    }
    return surfaces;
  }

  // Grows a ball that is tangent to a surface, from the given radius, until it meets one that faces it. The
  // ball grows slowly enough that its centre never passes that surface.
  std::optional<Surface> SurfaceFacing(const Surface& start, double radius) {
    constexpr double kGrowth = 1.5;
    for (; radius < kGrowth * limit_; radius *= kGrowth) {
      const Vec3 center = start.point + radius * start.normal;
      Surfaces surfaces = SurfacesNear(center, radius);
      for (int wall = 0; wall < 6; ++wall) {
        const int axis = wall / 2;
        const Vec3 normal = (wall % 2 == 0 ? 1 : -1) * Mat3()[axis];
        const double distance = Dot(center - (wall % 2 == 0 ? domain_.min : domain_.max), normal);
        if (distance < radius) surfaces.push_back({center - distance * normal, normal, distance, Gap::kWall});
      }
      const Surface* nearest = nullptr;
      for (const Surface& other : surfaces) {
        if (Dot(other.normal, start.normal) >= kFacingCosine) continue;
        if (nearest == nullptr || other.distance < nearest->distance) nearest = &other;
      }
      if (nearest != nullptr) return *nearest;
    }
    return std::nullopt;
  }

  Aabb domain_;
  ColliderSet bodies_;
  double limit_, hairline_;
  int64_t queries_ = 0;
  std::vector<uint32_t> near_;
};

Aabb Clipped(const Aabb& box, const Aabb& domain) {
  return {Min(Max(box.min, domain.min), domain.max), Min(Max(box.max, domain.min), domain.max)};
}

// The world's boxes around the bodies' pieces, inside the domain.
MeteredVector<Aabb> BoxesOfPieces(std::span<const Collider> bodies, const Aabb& domain) {
  MeteredVector<Aabb> boxes;
  for (const Collider& body : bodies) {
    for (size_t index = 0; index < body.solid->pieces(); ++index) {
      YieldPoint(200);
      const Solid::Piece piece = body.solid->PieceAt(index);
      const Pose pose = body.motion.pose * piece.pose;
      const Vec3 reach = BoxReach(pose.rotation.Matrix(), piece.half);
      const Aabb box = {pose.position - reach, pose.position + reach};
      MakeRoom(boxes);
      if (box.Overlaps(domain)) boxes.push_back(Clipped(box, domain));
    }
  }
  return boxes;
}

class GapSearch {
 public:
  GapSearch(const TankDef& tank, std::span<Collider> bodies, std::span<const Aabb> boxes, double limit)
      : tank_(tank),
        obstacles_(tank, bodies, limit),
        limit_(limit),
        up_(Square(tank.gravity) > 0 ? -1 * Unit(tank.gravity) : Vec3()) {
    ListSources();
    PlaceLines(boxes);
    // An open space has room for a ball as wide as the limit, but for the sides of a thin slice.
    const Vec3 margin = Min(limit / 2 * Vec3{1, 1, 1}, (tank.domain.max - tank.domain.min) / 4);
    const Aabb room = {tank.domain.min + margin, tank.domain.max - margin};
    Resize(nodes_, lines_[0].size() * lines_[1].size() * lines_[2].size());
    for (uint32_t index = 0; index < nodes_.size() && !obstacles_.is_exhausted(); ++index) {
      const Vec3 point = PointOf(index);
      Node& node = nodes_[index];
      node.clearance = obstacles_.Clearance(point);
      node.is_open = node.clearance >= obstacles_.hairline() / 2 && Dot(point, up_) - node.clearance < level_;
      node.is_roomy = 2 * node.clearance >= limit_ && room.Contains({point, point});
    }
    for (const LiquidDef& liquid : tank.liquids) {
      for (const SinkDef& sink : liquid.emission.sinks) {
        if (const std::optional<uint32_t> node = ClearestNodeIn(sink.region)) nodes_[*node].is_sink = true;
      }
    }
    for (const Node& node : nodes_) goals_left_ += IsGoal(node) ? 1 : 0;
  }

  Gap Run() {
    for (const Region& source : sources_) {
      const std::optional<uint32_t> seed = ClearestNodeIn(source);
      if (seed && !nodes_[*seed].is_reached) Flood(*seed);
    }
    return narrowest_;
  }

 private:
  struct Node {
    double clearance = 0;
    bool is_open = false, is_roomy = false, is_sink = false, is_reached = false;
  };

  // A way to a node. Its last edge is measured only once it is the most promising, and counts as wide before.
  struct Way {
    bool operator<(const Way& other) const {
      return std::tie(width, clearance, to, from) <
             std::tie(other.width, other.clearance, other.to, other.from);
    }

    double width, clearance;
    uint32_t to, from;
    uint32_t bottleneck;  // Its place in `gaps_`.
    bool is_measured;
  };

  // An emitter sets the level only if there is no fill, since its stream falls.
  void ListSources() {
    sources_ = RegionsOf(tank_);
    const bool has_fills = !sources_.empty();
    const auto raise_level = [&](const Region& region) {
      const Aabb box = Clipped(BoundsOf(region), tank_.domain);
      level_ = std::max(level_, Dot(CenterOf(box), up_) + Dot((box.max - box.min) / 2, Abs(up_)));
    };
    std::ranges::for_each(sources_, raise_level);
    for (const LiquidDef& liquid : tank_.liquids) {
      for (const EmitterDef& emitter : liquid.emission.emitters) {
        sources_.emplace_back(Sphere{emitter.position + limit_ / 2 * emitter.direction, limit_ / 2});
        if (!has_fills) raise_level(sources_.back());
      }
    }
  }

  // Lines are evenly spaced around the bodies. Others run through the sources and the sinks, and midway
  // between faces that are near each other, so a slit along the axes is found however narrow it is.
  void PlaceLines(std::span<const Aabb> boxes) {
    Aabb around = boxes[0];
    for (const Aabb& box : boxes) around.Include(box);
    around = Clipped(around.Grown(1.5 * limit_), tank_.domain);
    const Vec3 size = around.max - around.min;
    const auto count_of = [&](int axis, double step) { return std::max(std::ceil(size[axis] / step), 1.0); };
    double step = std::max(limit_ / 6, std::max({size.x, size.y, size.z}) / kMostEvenLines);
    while (count_of(0, step) * count_of(1, step) * count_of(2, step) > kMostEvenNodes) step *= 1.1;

    std::vector<Vec3> centers;
    const auto add_center = [&](const Region& region) {
      if (centers.size() < kMostExtraLines)
        centers.push_back(CenterOf(Clipped(BoundsOf(region), tank_.domain)));
    };
    std::ranges::for_each(sources_, add_center);
    for (const LiquidDef& liquid : tank_.liquids) {
      for (const SinkDef& sink : liquid.emission.sinks) add_center(sink.region);
    }
    for (int axis = 0; axis < 3; ++axis) {
      std::vector<double>& lines = lines_[axis];
      lines = MidlinesOf(boxes, axis, 2 * step);
      const int count = static_cast<int>(count_of(axis, step));
      for (int i = 0; i < count; ++i) lines.push_back(around.min[axis] + (i + 0.5) * size[axis] / count);
      for (const Vec3& center : centers) lines.push_back(center[axis]);
      std::ranges::sort(lines);
      lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
    }
  }

  // There are none if there would be too many, as around a curved mesh.
  std::vector<double> MidlinesOf(std::span<const Aabb> boxes, int axis, double widest) const {
    MeteredVector<double> faces = {tank_.domain.min[axis], tank_.domain.max[axis]};
    Reserve(faces, 2 * boxes.size() + 2);
    for (const Aabb& box : boxes) faces.insert(faces.end(), {box.min[axis], box.max[axis]});
    std::sort(faces.begin(), faces.end(), Yielding());
    std::vector<double> lines;
    for (size_t i = 1; i < faces.size(); ++i) {
      const double width = faces[i] - faces[i - 1];
      if (width > obstacles_.hairline() && width < widest) lines.push_back(faces[i] - width / 2);
      if (lines.size() > kMostExtraLines) return {};
    }
    return lines;
  }

  std::array<size_t, 3> PlaceOf(uint32_t node) const {
    return {node % lines_[0].size(), node / lines_[0].size() % lines_[1].size(),
            node / lines_[0].size() / lines_[1].size()};
  }

  Vec3 PointOf(uint32_t node) const {
    const auto [x, y, z] = PlaceOf(node);
    return {lines_[0][x], lines_[1][y], lines_[2][z]};
  }

  bool IsGoal(const Node& node) const { return node.is_open && (node.is_sink || node.is_roomy); }

  std::optional<uint32_t> ClearestNodeIn(const Region& region) {
    constexpr int kMostRegions = 256;
    if (++regions_ > kMostRegions) return std::nullopt;
    const Aabb bounds = BoundsOf(region);
    std::optional<uint32_t> best;
    for (uint32_t index = 0; index < nodes_.size(); ++index) {
      YieldPoint(20);
      if (!nodes_[index].is_open || (best && nodes_[index].clearance <= nodes_[*best].clearance)) continue;
      const Vec3 point = PointOf(index);
      if (bounds.Contains({point, point}) && Contains(region, point) && obstacles_.IsOutside(point))
        best = index;
    }
    return best;
  }

  void Flood(uint32_t seed) {
    gaps_ = {obstacles_.GapAt(PointOf(seed), nodes_[seed].clearance)};
    if (gaps_[0].width < narrowest_.width) narrowest_ = gaps_[0];
    std::priority_queue<Way, MeteredVector<Way>> ways;
    ways.push({std::min(gaps_[0].width, limit_), 0, seed, seed, 0, true});
    while (!ways.empty() && goals_left_ > 0 && !obstacles_.is_exhausted()) {
      YieldPoint(200);
      Way way = ways.top();
      ways.pop();
      Node& node = nodes_[way.to];
      if (node.is_reached) continue;
      if (!way.is_measured) {
        const std::optional<Gap> gap = obstacles_.GapAlong(PointOf(way.from), nodes_[way.from].clearance,
                                                           PointOf(way.to), node.clearance);
        if (!gap) continue;
        if (gap->width < way.width) {
          ways.push({gap->width, way.clearance, way.to, way.from, static_cast<uint32_t>(gaps_.size()), true});
          gaps_.push_back(*gap);
          continue;
        }
      }
      node.is_reached = true;
      if (IsGoal(node)) ReachGoal(way);
      const std::array<size_t, 3> place = PlaceOf(way.to);
      const auto go_on = [&](uint32_t next) {
        if (nodes_[next].is_open && !nodes_[next].is_reached)
          ways.push({way.width, nodes_[next].clearance, next, way.to, way.bottleneck, false});
      };
      for (uint32_t axis = 0, stride = 1; axis < 3; stride *= lines_[axis++].size()) {
        if (place[axis] > 0) go_on(way.to - stride);
        if (place[axis] + 1 < lines_[axis].size()) go_on(way.to + stride);
      }
    }
  }

  // In a thin slice a roomy node may still lie in a gap, which is then a dead end.
  void ReachGoal(const Way& way) {
    --goals_left_;
    if (way.width >= std::min(limit_, narrowest_.width)) return;
    const Node& node = nodes_[way.to];
    if (node.is_sink || obstacles_.GapAt(PointOf(way.to), node.clearance).width >= limit_)
      narrowest_ = gaps_[way.bottleneck];
  }

  const TankDef& tank_;
  Obstacles obstacles_;
  double limit_;
  Vec3 up_;                   // It is zero if there is no gravity.
  double level_ = -HUGE_VAL;  // The liquid's highest, along `up_`, m.
  std::vector<Region> sources_;
  std::array<std::vector<double>, 3> lines_;  // The nodes' coordinates, m.
  MeteredVector<Node> nodes_;
  MeteredVector<Gap> gaps_;
  int64_t goals_left_ = 0;
  int regions_ = 0;
  Gap narrowest_;
};

}  // namespace

std::optional<Gap> FindNarrowGap(const TankDef& tank, std::span<Collider> fixed_bodies, double limit) {
  const MeteredVector<Aabb> boxes = BoxesOfPieces(fixed_bodies, tank.domain);
  if (boxes.empty()) return std::nullopt;
  const Gap gap = GapSearch(tank, fixed_bodies, boxes, limit).Run();
  return gap.width < limit ? std::optional(gap) : std::nullopt;
}

}  // namespace orrery::liquid
