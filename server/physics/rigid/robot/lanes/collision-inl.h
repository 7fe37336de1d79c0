// Finds the contacts of all lanes, over the model's fixed list of pairs. A pair that is far apart in every
// lane costs a test of its bounding balls. Spheres and capsules against each other, and all simple shapes
// against a plane, are done in the lanes. Other pairs go to the general routines, lane by lane, once their
// bounding capsules are near.
#if defined(ORRERY_ROBOT_COLLISION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_ROBOT_COLLISION_INL_H
#undef ORRERY_ROBOT_COLLISION_INL_H
#else
#define ORRERY_ROBOT_COLLISION_INL_H
#endif

#include "server/physics/geometry/manifold.h"
#include "server/physics/rigid/robot/lanes/tree-inl.h"
#include "server/physics/rigid/robot/tuning.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::rigid::HWY_NAMESPACE {

// The gap at which a point or a limit touches, in slops.
inline constexpr double kArrived = 0.1;

// A point that may touch within its lane's horizon.
struct NearPoint {
  Touch touch;  // Its force is not yet known.
  double gap, approach;
  Vec3 bias;                    // The acceleration of b from a there, if all joints kept their speeds.
  double closing, square_slip;  // At the present velocities. `approach` is at those that nothing has stopped.
  double reach = kArrived;      // The gap within which it counts as having arrived, in slops.
};

template <typename Record, size_t kCapacity>
struct ShortList {
  std::span<Record> all() { return {records, std::min(count, kCapacity)}; }
  std::span<const Record> all() const { return {records, std::min(count, kCapacity)}; }
  bool has_overflowed() const { return count > kCapacity; }
  void Add(const Record& record) {
    if (count < kCapacity) records[count] = record;
    ++count;
  }

  Record* records;
  size_t count;
};

template <typename R>
class CollisionLanes {
 public:
  using V = Vector<R>;

  CollisionLanes(const LaneModel& model, const TreeLanes<R>& tree, LaneScratch& scratch)
      : model_(model),
        tree_(tree),
        twists_(scratch.Take<Spatial<R>>(model.rests.size())),
        placed_(scratch.Take<Placed>(model.pieces.size())) {
    const size_t room = model.pairs.empty() ? 0 : kMostNearPoints;
    for (auto& list : near) list = {scratch.Take<NearPoint>(room), 0};
    for (auto& list : touches) list = {scratch.Take<Touch>(room), 0};
  }

  // Fills `near` for the lanes that look. Their links are about to move with the generalised velocities `v`
  // for the time `horizon`, which is also the `drift` of those that kick.
  HWY_NOINLINE void Find(Flags<R> looks, const R* v, R horizon, R drift) {
    for (auto& list : near) list.count = 0;
    if (model_.pairs.empty()) return;
    horizon_ = horizon;
    drift_ = drift;
    margin_ = MulAdd(horizon, R::Of(kLaneTuning.speed_margin), R::Of(10 * kLaneTuning.slop));
    PlacePieces(v);
    for (uint32_t index = 0; index < model_.wall_pairs; ++index) {
      const LaneModel::Pair& pair = model_.pairs[index];
      const Placed &a = placed_[pair.a], &b = placed_[pair.b];
      const R travel = MulAdd(horizon, Max(-Dot(a.direction, b.velocity), R::Of(0)),
                              MulAdd(margin_, R::Of(pair.size), b.whirl));
      const R height = Dot(a.direction, b.center - a.center) - R::Of(model_.pieces[pair.b].reach);
      if (const Flags<R> is_near = looks & (height < travel); is_near.Any())
        CollideWithWall(index, is_near, travel);
    }
    const LaneModel::Pair* const pairs = model_.pairs.data();
    const Placed* const placed = placed_;
    for (uint32_t index = model_.wall_pairs, end = static_cast<uint32_t>(model_.pairs.size()); index < end;
         ++index) {
      const Placed &a = placed[pairs[index].a], &b = placed[pairs[index].b];
      const V offset = b.center - a.center;
      const R reach = a.reach + b.reach;
      if (const Flags<R> is_near = looks & (Dot(offset, offset) < reach * reach); is_near.Any())
        CollideCapsules(index, is_near, MulAdd(margin_, R::Of(pairs[index].size), a.travel + b.travel));
    }
  }

  std::array<ShortList<NearPoint, kMostNearPoints>, R::kCount> near;
  std::array<ShortList<Touch, kMostNearPoints>, R::kCount> touches;  // Those that pushed in the last kick.

 private:
  struct Placed {
    V center;
    R reach;  // The radius of a ball that holds all that it may touch.
    V direction, velocity;
    R whirl;   // How far turning moves it within the horizon.
    R travel;  // The same with its velocity, as seen from the first tree.
  };

  struct Point {
    V position, normal;
    R gap;
    V pivot;  // The centre of the curved surface that rolls there, or else the point itself.
  };

  HWY_INLINE void PlacePieces(const R* v) {
    const Skeleton& skeleton = tree_.skeleton;
    for (size_t i = 0; i < skeleton.links.size(); ++i) {
      const Skeleton::Link& link = skeleton.links[i];
      Spatial<R> twist = link.parent != kNone ? twists_[link.parent] : Spatial<R>::Zero();
      for (uint32_t dof = link.first_dof; dof < link.first_dof + DegreesOfFreedom(link.type); ++dof)
        twist = twist.Plus(v[dof], tree_.motions[dof]);
      twists_[i] = twist;
    }
    const V& common = twists_[skeleton.links[0].origin].linear;
    for (size_t i = 0; i < model_.pieces.size(); ++i) {
      const LaneModel::Piece& piece = model_.pieces[i];
      Placed own = {Broadcast<R>(piece.position), R::Of(0), Broadcast<R>(piece.direction), V::Zero(),
                    R::Of(0)};
      if (piece.link != kNone) {
        const auto& link = tree_.links[piece.link];
        own.center = link.position + link.axes * own.center;
        own.direction = link.axes * own.direction;
        own.velocity = twists_[piece.link].At(own.center - tree_.OriginOf(piece.link));
        own.whirl = horizon_ * R::Of(piece.core_reach) * SumOfAbs(twists_[piece.link].angular);
      }
      own.travel = MulAdd(horizon_, SumOfAbs(own.velocity - common), own.whirl);
      own.reach = MulAdd(margin_, R::Of(piece.size), own.travel + R::Of(piece.reach));
      placed_[i] = own;
    }
  }

  HWY_INLINE Matrix<R> AxesOf(const LaneModel::Piece& piece) const {
    return Product(tree_.links[piece.link].axes, piece.axes);
  }

  HWY_NOINLINE void Add(uint32_t index, Flags<R> is_near, const Point& point) {
    const LaneModel::Pair& pair = model_.pairs[index];
    const uint32_t a = model_.pieces[pair.a].link, b = model_.pieces[pair.b].link;
    const auto velocity_of = [&](uint32_t link) HWY_ATTR {
      return link == kNone ? V::Zero() : twists_[link].At(point.position - tree_.OriginOf(link));
    };
    const R approach = Dot(velocity_of(a) - velocity_of(b), point.normal);
    const uint32_t lanes =
        (is_near & (point.gap < MulAdd(horizon_, Max(approach, R::Of(0)), margin_ * R::Of(pair.size))))
            .Bits();
    if (lanes == 0) return;
    const auto bias_of = [&](uint32_t link) HWY_ATTR {
      if (link == kNone) return V::Zero();
      const auto& own = tree_.links[link];
      const V& origin = tree_.OriginOf(link);
      return CrossAdd(own.velocity.angular, own.velocity.At(point.pivot - origin),
                      own.bias.At(point.position - origin));
    };
    const V bias = bias_of(b) - bias_of(a);
    const auto present_of = [&](uint32_t link) HWY_ATTR {
      return link == kNone ? V::Zero() : tree_.links[link].velocity.At(point.position - tree_.OriginOf(link));
    };
    const V velocity = present_of(a) - present_of(b);
    const R closing = Dot(velocity, point.normal),
            square_slip = NegMulAdd(closing, closing, Dot(velocity, velocity));
    ForBits(lanes, [&](uint32_t lane) HWY_ATTR {
      near[lane].Add({{index, InLane(point.position, lane), InLane(point.normal, lane)},
                      InLane(point.gap, lane),
                      InLane(approach, lane),
                      InLane(bias, lane),
                      InLane(closing, lane),
                      InLane(square_slip, lane)});
    });
  }

  HWY_NOINLINE void CollideWithWall(uint32_t index, Flags<R> is_near, R travel) {
    const LaneModel::Pair& pair = model_.pairs[index];
    const LaneModel::Piece& piece = model_.pieces[pair.b];
    const Convex& convex = *piece.convex;
    const Placed &wall = placed_[pair.a], &own = placed_[pair.b];
    const V& normal = wall.direction;
    const R zero = R::Of(0);
    const auto add = [&](const V& position, const V& pivot, Flags<R> counts) HWY_ATTR {
      const R gap = Dot(normal, position - wall.center);
      if (const Flags<R> flags = counts & (gap < travel); flags.Any())
        Add(index, flags, {position, normal, gap, pivot});
    };
    const R slant = Dot(normal, own.direction);
    is_near = is_near & (NegMulAdd(Abs(slant), R::Of(piece.half_length),
                                   Dot(normal, own.center - wall.center)) < travel + R::Of(piece.radius));
    if (!is_near.Any()) return;
    if (convex.kind == ConvexKind::kHull) return CollideHullWithWall(index, is_near, travel);
    if (convex.kind == ConvexKind::kBox) {
      const Matrix<R> axes = AxesOf(piece);
      for (uint32_t corner = 0; corner < 8; ++corner) {
        const Vec3 signs = {(corner & 1U) != 0 ? 1.0 : -1.0, (corner & 2U) != 0 ? 1.0 : -1.0,
                            (corner & 4U) != 0 ? 1.0 : -1.0};
        const V position = own.center + axes * Broadcast<R>(Times(signs, convex.half));
        add(position, position, is_near);
      }
      return;
    }
    const R radius = R::Of(piece.radius);
    V down = -(radius * normal);
    if (convex.kind == ConvexKind::kCylinder) {
      const V across = NegMulAdd(slant, own.direction, normal);
      down = -((radius / Sqrt(Dot(across, across) + R::Of(1e-16))) * across);
    }
    for (const double end : {-piece.half_length, piece.half_length}) {
      const V center = MulAdd(R::Of(end), own.direction, own.center);
      add(center + down, center, is_near);
      if (convex.kind == ConvexKind::kSphere) return;
    }
    // A cylinder that stands rests on eight points of its rim, beside the lowest.
    const Flags<R> stands = is_near & (Abs(slant) > R::Of(0.99));
    if (convex.kind != ConvexKind::kCylinder || !stands.Any()) return;
    const Matrix<R> axes = AxesOf(piece);
    const V cap = MulAdd(Select(slant > zero, -R::Of(piece.half_length), R::Of(piece.half_length)),
                         own.direction, own.center);
    constexpr double kRoot = std::numbers::sqrt2 / 2;
    constexpr std::array<double, 8> kCosines = {1, kRoot, 0, -kRoot, -1, -kRoot, 0, kRoot};
    for (size_t i = 0; i < kCosines.size(); ++i) {
      const V position =
          cap + axes * Broadcast<R>(piece.radius * Vec3{kCosines[i], kCosines[(i + 6) % 8], 0});
      add(position, position, stands);
    }
  }

  // A finely faceted hull has many vertices that are about to touch, of which one will. So of two that are
  // close together, the higher counts only if it is no more than this above the other after the drift.
  HWY_INLINE R BandOf(R distance, double size) const {
    return MulAdd(R::Of(kLaneTuning.speed_margin) * drift_, distance, R::Of(kLaneTuning.slop * size));
  }

  // Lanes in which more than one vertex counts go to the general routine.
  HWY_NOINLINE void CollideHullWithWall(uint32_t index, Flags<R> is_near, R travel) {
    const LaneModel::Pair& pair = model_.pairs[index];
    const LaneModel::Piece& piece = model_.pieces[pair.b];
    const std::vector<Vec3>& vertices = piece.convex->hull->vertices;
    const Placed &wall = placed_[pair.a], &own = placed_[pair.b];
    const Matrix<R> axes = AxesOf(piece);
    const V& normal = wall.direction;
    const V up = axes.Into(MulAdd(drift_, Cross(normal, twists_[piece.link].angular), normal));
    R least = R::Of(HUGE_VAL), second = least, place = R::Of(0), number = place;
    for (const Vec3& vertex : vertices) {
      const R height = Dot(up, Broadcast<R>(vertex));
      place = Select(height < least, number, place);
      second = Min(second, Max(height, least));
      least = Min(least, height);
      number = number + R::Of(1);
    }
    const R room = travel - Dot(normal, own.center - wall.center);
    is_near = is_near & (least < room);
    if (!is_near.Any()) return;
    V lowest = V::Zero();
    for (size_t lane = 0; lane < R::kCount; ++lane)
      SetLane(lowest, lane, vertices[static_cast<size_t>(InLane(place, lane))]);
    Flags<R> has_more = Flags<R>::Of(0);
    for (size_t i = 0; i < vertices.size() && (is_near & (second < room)).Any(); ++i) {
      const V vertex = Broadcast<R>(vertices[i]);
      const R height = Dot(up, vertex);
      if (!(height < room).Any()) continue;
      const R distance = SumOfAbs(vertex - lowest);
      has_more =
          has_more | ((height < room) & (distance > R::Of(0)) &
                      ((distance > R::Of(pair.size)) | (height - least < BandOf(distance, pair.size))));
    }
    if ((is_near & has_more).Any()) CollideInGeneral(index, is_near & has_more, travel);
    const V position = own.center + axes * lowest;
    Add(index, is_near & !has_more, {position, normal, Dot(normal, position - wall.center), position});
  }

  // The closest points of two segments (Ericson 2005, section 5.1.9).
  HWY_NOINLINE void CollideCapsules(uint32_t index, Flags<R> is_near, R travel) {
    const LaneModel::Pair& pair = model_.pairs[index];
    const LaneModel::Piece &first = model_.pieces[pair.a], &second = model_.pieces[pair.b];
    const Placed &a = placed_[pair.a], &b = placed_[pair.b];
    const V offset = b.center - a.center;
    const R half_a = R::Of(first.half_length), half_b = R::Of(second.half_length),
            radii = R::Of(first.radius + second.radius);
    const R cosine = Dot(a.direction, b.direction), along_a = Dot(offset, a.direction),
            along_b = Dot(offset, b.direction);
    const R square_sine = NegMulAdd(cosine, cosine, R::Of(1)), reach = radii + travel;
    const auto add = [&](R guess, Flags<R> counts) HWY_ATTR {
      const R on_b = Clamp(MulAdd(cosine, Clamp(guess, -half_a, half_a), -along_b), -half_b, half_b);
      const R on_a = Clamp(MulAdd(cosine, on_b, along_a), -half_a, half_a);
      const V apart = NegMulAdd(on_a, a.direction, MulAdd(on_b, b.direction, offset));
      const R square = Dot(apart, apart);
      counts = counts & (square < reach * reach);
      if (!counts.Any()) return counts;
      if (first.convex->kind > ConvexKind::kCapsule) {
        CollideInGeneral(index, counts, travel);
        return Flags<R>::Of(0);
      }
      // Cores that cross have no normal of their own.
      const Flags<R> crosses = square < R::Of(math::Squared(1e-9 * pair.size));
      if ((counts & crosses).Any()) CollideInGeneral(index, counts & crosses, travel);
      counts = counts & !crosses;
      const R distance = Sqrt(square), gap = distance - radii;
      const V normal = (R::Of(1) / distance) * apart, core = MulAdd(on_b, b.direction, b.center);
      Add(index, counts,
          {NegMulAdd(MulAdd(R::Of(0.5), gap, R::Of(second.radius)), normal, core), normal, gap, core});
      return counts;
    };
    const Flags<R> is_close =
        add(NegMulAdd(cosine, along_b, along_a) / Max(square_sine, R::Of(1e-12)), is_near);

    // Capsules that lie along each other touch at both ends of the part that they share.
    const Flags<R> lies = is_close & (square_sine < R::Of(1e-2));
    if (second.half_length == 0 || !lies.Any()) return;
    add(-half_a, lies);
    add(half_a, lies);
  }

  PlacedConvex PlacedIn(uint32_t index, uint32_t lane) const {
    const LaneModel::Piece& piece = model_.pieces[index];
    PlacedConvex placed;
    placed.convex = piece.convex;
    placed.position = InLane(placed_[index].center, lane);
    placed.axes = piece.axes;
    if (piece.link == kNone) return placed;
    const Matrix<R>& axes = tree_.links[piece.link].axes;
    const Mat3 own = {{InLane(axes.x, lane), InLane(axes.y, lane), InLane(axes.z, lane)}};
    for (Vec3& column : placed.axes.columns) column = own * column;
    return placed;
  }

  // Drops the points that do not count, as in BandOf.
  void Thin(const LaneModel::Pair& pair, uint32_t lane, Manifold& manifold) const {
    const auto spin_of = [&](uint32_t piece) {
      const uint32_t link = model_.pieces[piece].link;
      return link == kNone ? Vec3() : InLane(twists_[link].angular, lane);
    };
    const Vec3 tilt = InLane(drift_, lane) * Cross(manifold.normal, spin_of(pair.b) - spin_of(pair.a));
    const auto all = manifold.points;
    manifold.points.clear();
    for (const Manifold::Point& point : all) {
      const auto hides = [&](const Manifold::Point& other) HWY_ATTR {
        const double distance = Norm(point.on_b - other.on_b);
        return distance < pair.size / 2 &&
               point.separation - other.separation + Dot(tilt, point.on_b - other.on_b) >
                   InLane(BandOf(R::Of(distance), pair.size), lane);
      };
      if (std::ranges::none_of(all, hides)) manifold.points.push_back(point);
    }
  }

  HWY_NOINLINE void CollideInGeneral(uint32_t index, Flags<R> is_near, R travel) {
    const LaneModel::Pair& pair = model_.pairs[index];
    std::array<Point, 4> points;
    points.fill({V::Zero(), V::Zero(), R::Of(0), V::Zero()});
    std::array<uint32_t, 4> lanes{};
    ForBits(is_near.Bits(), [&](uint32_t lane) HWY_ATTR {
      const PlacedConvex a = PlacedIn(pair.a, lane), b = PlacedIn(pair.b, lane);
      const std::span<const Touch> last = touches[lane].all();
      const auto touch = std::ranges::find(last, index, &Touch::pair);
      Manifold manifold =
          FindManifold(a, b, InLane(travel, lane),
                       touch == last.end() ? Vec3() : kLaneTuning.slop * pair.size * touch->normal);
      if (a.convex->kind == ConvexKind::kHull || b.convex->kind == ConvexKind::kHull)
        Thin(pair, lane, manifold);
      for (size_t i = 0; i < std::min(manifold.points.size(), points.size()); ++i) {
        const auto& [on_b, gap] = manifold.points[i];
        SetLane(points[i].position, lane, on_b - gap / 2 * manifold.normal);
        SetLane(points[i].normal, lane, manifold.normal);
        SetLane(points[i].gap, lane, gap);
        SetLane(points[i].pivot, lane, PivotOf(a, b, on_b, manifold.normal));
        lanes[i] |= 1U << lane;
      }
    });
    for (uint32_t i = 0; i < lanes.size() && lanes[i] != 0; ++i)
      Add(index, Flags<R>::Of(lanes[i]), points[i]);
  }

  static Vec3 PivotOf(const PlacedConvex& a, const PlacedConvex& b, const Vec3& point, const Vec3& normal) {
    if (b.convex->radius > 0) return point + b.convex->radius * normal;
    for (const PlacedConvex* const piece : {&b, &a}) {
      const Vec3& axis = piece->axes[2];
      if (piece->convex->kind == ConvexKind::kCylinder && std::abs(Dot(axis, normal)) < 0.99)
        return piece->position + Dot(point - piece->position, axis) * axis;
    }
    return point;
  }

  const LaneModel& model_;
  const TreeLanes<R>& tree_;
  Spatial<R>* const twists_;
  Placed* const placed_;
  R horizon_, drift_;
  R margin_;  // As a share of a pair's size.
};

}  // namespace orrery::rigid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
