#include "server/physics/ode/points/body_impacts.h"

#include <algorithm>

#include "server/physics/solver/shown_bodies.h"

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

// Raises the speed at which the two part by `change`, and returns whether friction holds. On a dynamic body
// the two impulses change each other, so they are found in rounds. Once one of its constraints has given way,
// those take it for free, and so cannot overshoot.
bool BodyImpacts::Strike(Collider& body, const Vec3& arm, const Vec3& normal, double change, Flight& flight) {
  constexpr int kMostRounds = 50;
  const auto relative = [&] { return flight.velocity - body.motion.twist().At(arm); };
  const auto give = [&](const Vec3& impulse) {
    flight.velocity += flight.inverse_mass * impulse;
    body.Push(Impulse::At(arm, -impulse));
    return Norm(impulse);
  };
  bool has_given_way = false, sticks = true;
  const auto mass_along = [&](const Vec3& direction) {
    return 1 / (flight.inverse_mass + (has_given_way ? body.InverseEffectiveMass(arm, direction)
                                                     : body.InverseHeldMass(arm, direction)));
  };
  const Vec3 first = relative();
  double push = 0;
  Vec3 grip;
  for (int round = 0; round < (body.is_dynamic() ? kMostRounds : 1); ++round) {
    const double wanted =
        std::max(push + mass_along(normal) * (change - Dot(relative() - first, normal)), 0.0);
    double changes = give((wanted - std::exchange(push, wanted)) * normal);
    const Vec3 slip = relative() - Dot(relative(), normal) * normal, before = grip;
    if (Square(slip) > 0) grip -= mass_along(Unit(slip)) * slip;
    sticks = Norm(grip) <= body.friction * push;
    if (!sticks) grip = body.friction * push / Norm(grip) * grip;
    changes += give(grip - before);
    if (body.ReviseIsland()) {
      has_given_way = true;
    } else if (changes <= 1e-6 * push) {
      break;
    }
  }

  // With friction, Newton's law of restitution can add energy. The impulse is then cut to one that adds none.
  const Vec3 all = push * normal + grip;
  const double before = Dot(all, first), after = Dot(all, relative());
  if (body.is_dynamic() && before < 0 && before + after > 0) give((2 * before / (before - after) - 1) * all);
  return sticks;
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
  std::vector<std::pair<size_t, uint32_t>>
      met;  // Each point that has met a dynamic body, and the last of those.
  std::vector<Impulse> impulses(bodies.size());
  for (size_t body = 0; body < bodies.size(); ++body) impulses[body] = -1 * bodies[body].received;
  for (size_t i = 0; i < def_.points.size(); ++i) {
    YieldPoint(50);
    if (def_.points[i].fixed) continue;
    Flight flight = {def_.points[i].weight(), At(before, i), At(y, i), At(y + n, i),
                     (At(y + n, i) - At(before + n, i)) / h};
    bodies_.FindNear(Aabb{Min(flight.from, flight.to), Max(flight.from, flight.to)}.Grown(kResolution), near);
    for (const uint32_t body : near) {
      if (!Meet(body, starts[body], h, flight)) continue;
      has_changed = true;
      if (!met.empty() && met.back().first == i) met.pop_back();
      if (bodies[body].is_dynamic()) met.emplace_back(i, body);
    }
    Put(y, i, flight.to);
    Put(y + n, i, flight.velocity);
  }
  if (met.empty()) return has_changed;

  // On average the bodies were struck in the middle of the step. They have gone so much further since, with
  // the points that lie on them.
  for (size_t body = 0; body < bodies.size(); ++body) impulses[body] += bodies[body].received;
  const std::vector<Twist> changes = Responses(bodies, impulses);
  YieldPoint(20 * (met.size() + bodies.size()));
  for (const auto& [i, body] : met)
    Put(y, i, At(y, i) + h / 2 * changes[body].At(At(y, i) - bodies[body].motion.pose.position));
  for (size_t body = 0; body < bodies.size(); ++body) {
    Pose& pose = bodies[body].motion.pose;
    if (bodies[body].is_dynamic())
      pose = ColliderMotion{pose, changes[body].velocity, changes[body].spin}.After(h / 2).pose;
  }
  return has_changed;
}

}  // namespace orrery::ode
