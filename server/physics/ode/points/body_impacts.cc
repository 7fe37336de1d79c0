#include "server/physics/ode/points/body_impacts.h"
#include "server/physics/solver/shown_bodies.h"

#include <algorithm>

namespace orrery::ode {
namespace {

// As long as the bodies' own collision steps, s.
constexpr double kContactStep = 1.0 / 240;

// Follows a path in a body's frame from `at` towards `goal`, from tangent plane to tangent plane. Returns the
// plane of the first surface that it comes within `gap` of, and leaves `at` there.
std::optional<TouchPlane> Trace(const SurfaceQuery& surface, const SurfaceQuery::Items& items, double gap,
                                Vec3& at, const Vec3& goal) {
  constexpr int kMostAdvances = 16;
  for (int advance = 0;; ++advance) {
    std::optional<TouchPlane> first;
    double share = 1;
    for (const TouchPlane& plane : surface.Find(items, at, Norm(goal - at) + 2 * gap)) {
      const double now = plane.Distance(at), then = plane.Distance(goal);
      if (then >= std::min(0.999 * gap, now - 1e-3 * gap)) continue;
      if (now < 2 * gap || advance == kMostAdvances) return plane;
      if ((now - gap) / (now - then) >= share) continue;
      share = (now - gap) / (now - then);
      first = plane;
    }
    if (!first) return std::nullopt;
    at += share * (goal - at);
  }
}

}  // namespace

double BodyImpacts::LongestStep(const MatterBounds& points) const {
  double longest = HUGE_VAL;
  for (const Collider& body : bodies_.colliders()) {
    YieldPoint(20);
    const Vec3& center = body.motion.pose.position;
    const double gap =
        std::max(Norm(center - Max(points.box.min, Min(center, points.box.max))) - body.reach, 0.0);
    longest = std::min(longest, TimeToMeet(gap, points.speed + Norm(body.motion.velocity),
                                           std::max(Norm(def_.gravity), points.acceleration)));
  }
  return std::max(longest, kContactStep);
}

// Raises the speed at which the two part by `change`, and returns whether friction holds. If one of the
// body's constraints gives way, the impulse is corrected in rounds that take the body for free, and so cannot
// overshoot.
bool BodyImpacts::Strike(Collider& body, const Vec3& arm, const Vec3& normal, double change, Flight& flight) {
  constexpr int kMostRounds = 50;
  const auto relative = [&] { return flight.velocity - body.motion.twist().At(arm); };
  const double parting = Dot(relative(), normal) + change;
  double push = 0;
  Vec3 grip;
  for (int round = 1;; ++round) {
    const auto mass_along = [&](const Vec3& direction) {
      return 1 / (flight.inverse_mass + (round == 1 ? body.InverseHeldMass(arm, direction)
                                                    : body.InverseEffectiveMass(arm, direction)));
    };
    const double speed = Dot(relative(), normal);
    const Vec3 slip = relative() - speed * normal, given = push * normal + grip;
    push = std::max(push + mass_along(normal) * (parting - speed), 0.0);
    if (Square(slip) > 0) grip -= mass_along(Unit(slip)) * slip;
    const bool sticks = Norm(grip) <= body.friction * push;
    if (!sticks) grip = body.friction * push / Norm(grip) * grip;
    const Vec3 more = push * normal + grip - given;
    flight.velocity += flight.inverse_mass * more;
    body.Push(Impulse::At(arm, -more));
    const bool has_changed = body.among != nullptr && ReviseConstraints(bodies_.colliders());
    if (round == kMostRounds || (!has_changed && (round == 1 || Norm(more) <= 1e-3 * push))) return sticks;
  }
}

bool BodyImpacts::Meet(uint32_t index, const ColliderMotion& start, double h, Flight& flight) {
  constexpr double kGap = kResolution / 10;
  constexpr int kMostSurfaces = 4;
  Collider& body = bodies_.colliders()[index];
  const Pose& pose = body.motion.pose;
  const SurfaceQuery& surface = bodies_.SurfaceOf(index);
  Vec3 at = start.pose.Inverse() * flight.from, goal = pose.Inverse() * flight.to;
  const SurfaceQuery::Items items = surface.Gather(at, {}, 2 * Norm(goal - at) + kResolution);
  int met = 0;
  for (; met < kMostSurfaces && !items.empty(); ++met) {
    const std::optional<TouchPlane> plane = Trace(surface, items, kGap, at, goal);
    if (!plane) break;
    body.Engage();
    const Vec3 normal = pose.rotation * plane->normal, arm = pose.rotation * at;
    const Vec3 relative = flight.velocity - body.motion.twist().At(arm);
    const double depth = std::min(kGap, std::max(plane->Distance(at), -kGap) + kGap) - plane->Distance(goal);
    const double sunk = std::min(depth, Norm(goal - at) + kGap),
                 speed = std::max(-Dot(relative, normal), 0.0),
                 pull = -Dot(flight.acceleration - body.acceleration, normal);

    // It has arrived more slowly than it moves now, and has been flying away since. A bounce that would be
    // over within the step is the last.
    const double arrival = std::sqrt(std::max(speed * speed - 2 * pull * sunk, 0.0)),
                 rebound = body.restitution * arrival;
    const double delay = std::min(2 * sunk / (speed + arrival + 1e-300), h);
    const bool bounces = rebound > pull * h && rebound > 0;
    const double change = speed + (bounces ? rebound - pull * delay : 0),
                 lift = bounces ? (rebound - pull * delay / 2) * delay : 0;
    const bool sticks = Strike(body, arm, normal, change, flight);

    // Friction has acted for as long as the normal force, and so takes its share of the way.
    const Vec3 way = goal - at, along = way - Dot(way, plane->normal) * plane->normal;
    const double held = sticks ? 1 : std::min(body.friction * (sunk + lift) / (Norm(along) + 1e-300), 1.0);
    goal += (sunk + lift) * plane->normal - (body.friction > 0 ? held : 0) * along;
  }
  if (met > 0) flight.to = pose * (met < kMostSurfaces ? goal : at);
  return met > 0;
}

bool BodyImpacts::Resolve(const double* before, double* y, double h) {
  const std::span<Collider> bodies = bodies_.colliders();
  const std::vector<ColliderMotion> starts = MotionsOf(bodies);
  for (Collider& body : bodies) body.Kick(h / 2);
  bodies_.Place(h);
  for (Collider& body : bodies) {
    YieldPoint(50);
    body.Drift(h);
    body.Kick(h / 2);
  }
  const size_t n = 3 * def_.points.size();
  bool has_changed = false;
  std::vector<uint32_t> near;
  for (size_t i = 0; i < def_.points.size(); ++i) {
    YieldPoint(50);
    if (def_.points[i].fixed) continue;
    Flight flight = {def_.points[i].weight(), At(before, i), At(y, i), At(y + n, i),
                     (At(y + n, i) - At(before + n, i)) / h};
    bodies_.FindNear(Aabb{Min(flight.from, flight.to), Max(flight.from, flight.to)}.Grown(kResolution), near);
    for (const uint32_t body : near) has_changed |= Meet(body, starts[body], h, flight);
    Put(y, i, flight.to);
    Put(y + n, i, flight.velocity);
  }
  return has_changed;
}

}  // namespace orrery::ode
