#include "server/physics/soft/static_contacts.h"

#include "server/physics/base/memory_meter.h"
#include "server/physics/math/elementary.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/particles/sheet_tree.h"
#include "server/physics/soft/contact.h"

namespace orrery::soft {
namespace {

constexpr size_t kMostPlanes = 6;  // of bodies, for a point

constexpr size_t kMostPinchingRidges = 64;  // Of one triangle.

// Whether two surfaces that are `gap` wider apart than an object is thick hold it between them.
bool Pinch(const Object& object, const Vec3& normal, const Vec3& other, double gap) {
  return Dot(normal, other) < -0.5 && gap < std::max(object.def.radius, 0.02 * object.size);
}

// A surface that has no inside needs some thickness to have sides.
double SkinOf(const Solid& solid, size_t piece, const Object& object) {
  return std::max(object.def.radius, Square(solid.PieceAt(piece).normal) > 0 ? 0.05 * object.size : 0);
}

}  // namespace

void StaticContacts::SetColliders(std::span<Collider> colliders) {
  colliders_ = colliders;
  speed_ = 0;
  for (const Collider& collider : colliders) speed_ = std::max(speed_, collider.FastestSpeed());
  if (std::ranges::equal(colliders, placed_, {}, &Collider::id, &std::pair<uint32_t, Pose>::first)) return;

  convexes_.clear();
  placed_.clear();
  size_t pieces = 0;
  for (const Collider& collider : colliders) pieces += collider.solid->pieces();
  convexes_.reserve(pieces);
  tree_claim_.Resize(pieces * sizeof(Bvh::Node));
  for (uint32_t body = 0; body < colliders.size(); ++body) {
    placed_.emplace_back(colliders[body].id, Pose());
    for (size_t piece = 0; piece < colliders[body].solid->pieces(); ++piece) {
      YieldPoint(50);
      convexes_.push_back({colliders[body].solid.get(), piece, body});
    }
  }
  Resize(bounds_, convexes_.size());
  PlaceConvexes(true);
  bvh_ = Bvh(bounds_);
}

// True if any has moved.
bool StaticContacts::PlaceConvexes(bool all) {
  bool has_moved = false;
  for (size_t body = 0, first = 0; body < colliders_.size(); first += colliders_[body++].solid->pieces()) {
    const Pose &now = colliders_[body].motion.pose, before = std::exchange(placed_[body].second, now);
    if (!all && Square(now.position - before.position) + Square(now.rotation.v - before.rotation.v) == 0)
      continue;
    has_moved = true;
    for (size_t index = first; index < first + colliders_[body].solid->pieces(); ++index) {
      YieldPoint(100);
      ConvexPiece& convex = convexes_[index];
      const Solid::Piece piece = convex.solid->PieceAt(convex.piece);
      const Pose pose = now * piece.pose;
      convex.position = pose.position - model_.origin;
      convex.axes = pose.rotation.Matrix();
      const Vec3 reach = BoxReach(convex.axes, piece.half);
      bounds_[index] = ToAabbf(convex.position - reach, convex.position + reach);
    }
  }
  return has_moved;
}

template <typename Visit>
void StaticContacts::ForConvexes(const Vec3& low, const Vec3& high, const Visit& visit) const {
  const Aabbf box = ToAabbf(low, high);
  bvh_.ForLeaves(box, 0, [&](const Bvh::Node& leaf) {
    YieldPoint(500);
    for (const uint32_t index : bvh_.ItemsOf(leaf)) {
      if (bounds_[index].Overlaps(box)) visit(convexes_[index]);
    }
  });
}

StaticContacts::Plane StaticContacts::PlaneOf(const ConvexPiece& convex, const Vec3& point,
                                              const Object& object) const {
  const Collider& body = colliders_[convex.body];
  return {
      .normal = convex.axes * convex.solid->Normal(convex.piece, convex.axes.Into(point - convex.position)),
      .velocity = body.motion.VelocityAt(point + model_.origin),
      .gap = convex.Distance(point) - SkinOf(*convex.solid, convex.piece, object),
      .friction = std::sqrt(body.friction * object.def.friction),
      .body = convex.body,
      .piece = static_cast<uint32_t>(convex.piece)};
}

void StaticContacts::FindPlanes(size_t index, double reach) {
  const Patch& patch = model_.patches[index];
  const Object& object = model_.objects[patch.object];
  const double far = reach + object.def.radius;
  MeteredVector<Plane>& planes = planes_[index];
  std::vector<std::pair<double, const ConvexPiece*>> near;
  std::fill(&model_.support[patch.begin], &model_.support[patch.end], Float4{});
  planes.clear();
  for (uint32_t point = patch.begin; point < patch.end; ++point) {
    YieldPoint(50);
    const bool is_pinned = model_.InverseMass(point) == 0;
    const Float4 grip = std::exchange(model_.grip[point], {});
    if (is_pinned && !object.is_driven()) continue;
    const Vec3 position = model_.Position(point);
    near.clear();
    ForConvexes(position - Vec3{far, far, far}, position + Vec3{far, far, far},
                [&](const ConvexPiece& convex) {
                  const Collider& body = colliders_[convex.body];
                  if (body_contacts_.Ignores(point, body.id) || (is_pinned && !body.is_dynamic())) return;
                  if (const double distance = convex.Distance(position); distance < far)
                    near.emplace_back(distance, &convex);
                });
    std::sort(near.begin(), near.end());
    for (size_t i = 0; i < std::min(near.size(), kMostPlanes); ++i)
      planes.emplace_back(PlaneOf(*near[i].second, position, object)).point = point;
    for (const Wall& wall : model_.walls) {
      const double gap = wall.side * (position[wall.axis] - wall.position) - object.def.radius;
      if (gap > reach || is_pinned) continue;
      planes.push_back({{},
                        {},
                        gap,
                        std::sqrt(wall.friction * object.def.friction),
                        point,
                        kWall,
                        static_cast<uint32_t>(&wall - model_.walls.data())});
      planes.back().normal[wall.axis] = wall.side;
    }
    if (!planes.empty() && planes.back().point == point) model_.grip[point] = grip;
  }
}

// A piece that lies on a triangle has to rest on more than one place. So the points of it that are nearest to
// the corners of its box meet the triangle's face.
void StaticContacts::FindCorners(const ConvexPiece& convex, const Object& object, const Triangle& points,
                                 double far, MeteredVector<Ridge>& ridges) const {
  const Solid::Piece piece = convex.solid->PieceAt(convex.piece);
  const Mat3 corners = {{model_.Position(points[0]), model_.Position(points[1]), model_.Position(points[2])}};
  const Vec3 area = Cross(corners[1] - corners[0], corners[2] - corners[0]);
  if (Square(piece.normal) > 0 || Square(area) == 0) return;
  const Vec3 normal = std::copysign(1.0, Dot(area, corners[0] - convex.position)) * Unit(area);
  for (uint32_t corner = 0; corner < 8; ++corner) {
    const auto side = [&](uint32_t axis) { return (corner >> axis & 1U) != 0 ? 1.001 : -1.001; };
    const Vec3 outside = Times(piece.half, {side(0), side(1), side(2)});
    const Vec3 tip =
        convex.position + convex.axes * (outside - convex.solid->Distance(convex.piece, outside) *
                                                       convex.solid->Normal(convex.piece, outside));
    const Vec3 shares = SharesOfNearest(corners, false, tip);
    if (std::min({shares.x, shares.y, shares.z}) <= 0 || std::abs(Dot(normal, corners[0] - tip)) > far)
      continue;
    Plane plane = PlaneOf(convex, tip, object);
    plane.normal = normal;
    plane.gap = -Dot(normal, tip) - object.def.radius;
    ridges.push_back({plane, points, shares, &convex - convexes_.data(), 4 + corner});
  }
}

// The distance to a convex piece is convex, so where it sags between the points, a walk downhill finds its
// lowest.
void StaticContacts::FindRidge(const Object& object, const Triangle& points, double reach,
                               MeteredVector<Ridge>& ridges) const {
  const Mat3 corners = {{model_.Position(points[0]), model_.Position(points[1]), model_.Position(points[2])}};
  const double far = reach + object.def.radius, sag = std::max(object.def.radius / 2, 0.02 * object.size);
  const Vec3 low = Min(corners[0], Min(corners[1], corners[2])),
             high = Max(corners[0], Max(corners[1], corners[2]));
  const double width = Norm(high - low);
  const auto known = std::ssize(ridges);
  ForConvexes(low - Vec3{far, far, far}, high + Vec3{far, far, far}, [&](const ConvexPiece& convex) {
    if (std::ranges::any_of(points, [&](uint32_t point) {
          return body_contacts_.Ignores(point, colliders_[convex.body].id);
        }))
      return;
    if (object.is_driven() && !colliders_[convex.body].is_dynamic()) return;
    Vec3 shares = {1.0 / 3, 1.0 / 3, 1.0 / 3};
    double least = convex.Distance(corners * shares);
    if (least > far + 0.7 * width) return;
    const Vec3 ends = {convex.Distance(corners[0]), convex.Distance(corners[1]), convex.Distance(corners[2])};
    if (Dot(ends, shares) - least < sag / 2) return;
    // Each way moves a share from one corner to another. A walk leaves out those that involve the corner
    // `kept`.
    const auto walk = [&](Vec3& at, int kept) {
      double lowest = convex.Distance(corners * at), stride = 0.34;
      for (int round = 0; round < 8; ++round, stride *= 0.6) {
        for (int way = 0; way < 6; ++way) {
          const int from = way / 2, to = (from + 1 + way % 2) % 3;
          Vec3 next = at;
          const double moved = from == kept || to == kept ? 0 : std::min(stride, next[from]);
          next[from] -= moved;
          next[to] += moved;
          const double distance = moved > 0 ? convex.Distance(corners * next) : lowest;
          if (distance < lowest) std::tie(lowest, at) = std::pair(distance, next);
        }
      }
      return lowest;
    };
    const auto add = [&](const Vec3& at, double distance, int kind) {
      if (distance > far || Dot(ends, at) - distance < sag / 2) return false;
      Plane plane = PlaneOf(convex, corners * at, object);
      // A ridge that sags less is not found, so one that is no deeper must not be thrown out.
      plane.gap += std::clamp(-plane.gap, 0.0, std::min(sag, 1.5 * object.def.radius) / 2) -
                   Dot(plane.normal, corners * at);
      ridges.push_back({plane, points, at, &convex - convexes_.data(), static_cast<uint32_t>(kind)});
      ridges.back().is_sharp = Dot(ends, at) - distance > std::max(distance, 0.1 * object.size);
      return true;
    };
    least = walk(shares, -1);
    if (!add(shares, least, 0) || points[1] == points[2]) return;
    // A triangle may also lie across several of the piece's edges.
    for (int kept = 0; kept < 3; ++kept) {
      Vec3 on_edge = {0.5, 0.5, 0.5};
      on_edge[kept] = 0;
      if (const double distance = walk(on_edge, kept); Square(on_edge - shares) > 0.01)
        add(on_edge, distance, 1 + kept);
    }
    FindCorners(convex, object, points, far, ridges);
  });
  // The tree's own order depends on where the bodies were when it was built.
  std::stable_sort(ridges.begin() + known, ridges.end(),
                   [](const Ridge& a, const Ridge& b) { return a.convex < b.convex; });
  const auto gap_of = [&](const Ridge& ridge) {
    return ridge.plane.gap + Dot(ridge.plane.normal, corners * ridge.shares);
  };
  const std::span<Ridge> own = std::span(ridges).subspan(known);
  for (Ridge& ridge : own.first(std::min(own.size(), kMostPinchingRidges))) {
    YieldPoint(10 * own.size());
    ridge.is_pinched = std::ranges::any_of(own, [&](const Ridge& other) {
      return other.plane.body != ridge.plane.body &&
             Pinch(object, ridge.plane.normal, other.plane.normal, gap_of(ridge) + gap_of(other));
    });
  }
}

void StaticContacts::HandOver(const Ridge& ridge) {
  const Plane& plane = ridge.plane;
  const Collider* const body = plane.body == kWall ? nullptr : &colliders_[plane.body];
  const Pose pose = body == nullptr ? Pose() : body->motion.pose;
  const Object& object = model_.objects[model_.patches[model_.patch_of[ridge.points[0]]].object];
  body_contacts_.Add({.key = {ridge.points, body == nullptr ? kWall : body->id, plane.piece, ridge.kind},
                      .shares = ridge.shares,
                      .body = plane.body,
                      .normal = pose.rotation.Inverse() * plane.normal,
                      .offset = -plane.gap - Dot(plane.normal, pose.position - model_.origin),
                      .friction = plane.friction,
                      .skin = body == nullptr ? 0 : SkinOf(*body->solid, plane.piece, object),
                      .is_pinched = ridge.is_pinched});
}

// Two planes that pinch a point press on each other through it, so they have to be solved together.
void StaticContacts::HandOverPlanes(size_t patch) {
  MeteredVector<Plane>& planes = planes_[patch];
  const Object& object = model_.objects[model_.patches[patch].object];
  YieldPoint(30 * planes.size());
  size_t kept = 0;
  for (size_t first = 0, end = 0; first < planes.size(); first = end) {
    const uint32_t point = planes[first].point;
    bool is_pinched = false;
    for (; end < planes.size() && planes[end].point == point; ++end) {
      for (size_t other = first; other < end; ++other)
        is_pinched |=
            Pinch(object, planes[end].normal, planes[other].normal, planes[end].gap + planes[other].gap);
    }
    if (is_pinched) pinched_.push_back(point);
    const size_t kept_before = kept;
    for (size_t i = first; i < end; ++i) {
      const Plane& plane = planes[i];
      if (is_pinched || KeepsForce(plane, point)) {
        Ridge ridge = {plane, {point, point, point}, {1, 0, 0}, 0, 0, is_pinched};
        ridge.plane.gap -= Dot(plane.normal, model_.Position(point));
        HandOver(ridge);
      } else {
        planes[kept++] = plane;
      }
    }
    if (kept == kept_before) model_.grip[point] = {};
  }
  planes.resize(kept);
}

void StaticContacts::Keep(Ridge ridge) {
  YieldPoint(100);
  has_sharp_ridges_ |= ridge.is_sharp;
  // A line has its second point twice.
  if (ridge.points[1] == ridge.points[2]) ridge.shares = {ridge.shares.x, 1 - ridge.shares.x, 0};
  // Further contacts in a pinch would only work against each other.
  if ((ridge.is_pinched && ridge.kind > 0) || (std::ranges::any_of(ridge.points, [&](uint32_t point) {
        return std::ranges::binary_search(pinched_, point);
      })))
    return;
  if (ridge.is_pinched || colliders_[ridge.plane.body].is_steered) return HandOver(ridge);
  MakeRoom(ridges_);
  ridges_.push_back(ridge);
}

void StaticContacts::Find(double reach, Executor& executor) {
  Report();
  if (PlaceConvexes(false)) bvh_.Refit(bounds_);
  body_contacts_.Clear();
  ridges_.clear();
  has_sharp_ridges_ = false;
  if (convexes_.empty() && model_.walls.empty()) {
    std::ranges::fill(model_.support, Float4{});
    std::ranges::fill(model_.grip, Float4{});
    return planes_.assign(planes_.size(), {});
  }
  executor.ForEach(planes_.size(), [&](size_t patch) { FindPlanes(patch, reach); });
  pinched_.clear();
  for (size_t patch = 0; patch < planes_.size(); ++patch) HandOverPlanes(patch);
  constexpr size_t kGrain = 1024;
  for (size_t index = 0; index < model_.objects.size() && !convexes_.empty(); ++index) {
    const Object& object = model_.objects[index];
    const RestMesh& rest_mesh = object.rest_mesh;
    const size_t facets = rest_mesh.triangles.size() + rest_mesh.lines.size();
    std::vector<MeteredVector<Ridge>> found((facets + kGrain - 1) / kGrain);
    executor.ForRanges(facets, kGrain, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        FindRidge(object,
                  rest_mesh.lines.empty()
                      ? rest_mesh.triangles[i]
                      : Triangle{rest_mesh.lines[i][0], rest_mesh.lines[i][1], rest_mesh.lines[i][1]},
                  reach, found[begin / kGrain]);
      }
    });
    for (MeteredVector<Ridge>& part : found) {
      for (const Ridge& ridge : std::exchange(part, {})) Keep(ridge);
    }
  }

  body_contacts_.RecallForces();
}

void StaticContacts::Report() {
  const auto report = [&](Plane& plane, const Vec3& point) {
    if (Square(plane.given) == 0 || plane.body == kWall) return;
    Collider& body = colliders_[plane.body];
    body.Push(Impulse::At(model_.origin + point - body.motion.pose.position, std::exchange(plane.given, {})));
  };
  for (MeteredVector<Plane>& planes : planes_) {
    YieldPoint(10 * planes.size());
    for (Plane& plane : planes) report(plane, model_.Position(plane.point));
  }
  for (auto& [plane, points, shares, convex, kind, is_pinched, is_sharp] : ridges_) {
    YieldPoint(20);
    report(plane, Mat3{{model_.Position(points[0]), model_.Position(points[1]), model_.Position(points[2])}} *
                      shares);
  }
}

// Only by its own thickness: what is deeper comes out by and by.
void StaticContacts::Free(Executor& executor) {
  executor.ForEach(planes_.size(), [&](size_t patch) { FindPlanes(patch, 0); });
  for (size_t patch = 0; patch < planes_.size(); ++patch) {
    const double radius = model_.objects[model_.patches[patch].object].def.radius;
    YieldPoint(20 * planes_[patch].size());
    for (const Plane& plane : planes_[patch]) {
      if (model_.InverseMass(plane.point) == 0) continue;
      model_.Put(plane.point,
                 model_.Position(plane.point) + std::clamp(-plane.gap, 0.0, radius) * plane.normal);
    }
  }
}

void StaticContacts::SolveRidges(double h) {
  for (Ridge& ridge : ridges_) {
    YieldPoint(30);
    Plane& plane = ridge.plane;
    plane.gap -= h * Dot(plane.normal, plane.velocity);
    Vec3 position, move = -h * plane.velocity;
    double weight = 0;
    for (int i = 0; i < 3; ++i) position += ridge.shares[i] * model_.Position(ridge.points[i]);
    const double depth = -plane.gap - Dot(plane.normal, position);
    if (depth <= 0) continue;
    const Vec3& shares = ridge.shares;
    for (int i = 0; i < 3; ++i) {
      move += shares[i] * model_.Move(ridge.points[i]);
      weight += shares[i] * shares[i] * model_.InverseMass(ridge.points[i]);
    }
    if (weight == 0) continue;
    model_.was_touched[model_.patch_of[ridge.points[0]]] = 1;
    const Vec3 change = Response(plane.normal, move, depth, plane.friction, h) / weight;
    plane.given -= change / h;
    for (int i = 0; i < 3; ++i)
      model_.Nudge(ridge.points[i], shares[i] * model_.InverseMass(ridge.points[i]) * change);
  }
}

// What friction undoes of a rope's move stays in its links, so those remember it.
void StaticContacts::WarmStart(size_t patch, double h) {
  const Patch& own = model_.patches[patch];
  if (!model_.objects[own.object].rest_mesh.lines.empty())
    std::fill_n(&model_.grip[own.begin], own.end - own.begin, Float4{});
  uint32_t last = UINT32_MAX;
  for (const Plane& plane : planes_[patch]) {
    if (std::exchange(last, plane.point) != plane.point)
      model_.Nudge(plane.point, h * h * model_.grip[plane.point].xyz());
  }
}

void StaticContacts::SolvePlanes(size_t patch, double h) {
  uint32_t last = UINT32_MAX;
  for (Plane& plane : planes_[patch]) {
    Float4 &grip = model_.grip[plane.point], &support = model_.support[plane.point];
    if (std::exchange(last, plane.point) != plane.point)
      model_.Nudge(plane.point, -h * h * std::exchange(grip, {}).xyz());
    const Vec3 move = model_.Move(plane.point) - h * plane.velocity;
    const double push = NormalPush(plane.normal, move, -plane.gap - Dot(plane.normal, move), h);
    const double borne =
        support.w > 0 && Dot(plane.normal, support.xyz()) > 0.99 ? std::exchange(support.w, 0) : 0;
    if (push + borne == 0) continue;
    const Vec3 friction = FrictionOn(plane.normal, move, plane.friction * (push + borne));
    model_.Nudge(plane.point, push * plane.normal + friction);
    grip = ToFloat4(grip.xyz() + 1 / (h * h) * friction);
    plane.given -= 1 / (h * model_.InverseMass(plane.point)) * ((push + borne) * plane.normal + friction);
    model_.was_touched[patch] = 1;
  }
  for (const Plane& plane : planes_[patch]) model_.support[plane.point] = {};
  const double touching = 0.02 * model_.objects[model_.patches[patch].object].size;
  for (Plane& plane : planes_[patch]) {
    plane.gap += Dot(plane.normal, model_.Move(plane.point) - h * plane.velocity);
    if (plane.gap < touching) model_.support[plane.point] = ToFloat4(plane.normal);
  }
}

size_t StaticContacts::Contacts(uint32_t object) const {
  size_t count = 0;
  for (size_t patch = 0; patch < planes_.size(); ++patch) {
    if (model_.patches[patch].object != object) continue;
    const double touching = 1e-3 * model_.objects[object].size;
    YieldPoint(10 * planes_[patch].size());
    count += std::count_if(planes_[patch].begin(), planes_[patch].end(),
                           [&](const Plane& plane) { return plane.gap < touching; });
  }
  return count;
}

}  // namespace orrery::soft
