#include "server/physics/rigid/direct/contact_rows.h"

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/direct/contact_motion.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {
namespace {

std::array<Vec3, 2> TangentsOf(const Vec3& normal) {
  const Vec3 first = Perpendicular(normal);
  return {first, Cross(normal, first)};
}

Vec3 DiscImpulse(const articulation::Constraints& constraints, uint32_t row, const Vec3& normal) {
  const auto [u, v] = TangentsOf(normal);
  return constraints.rows[row].impulse * u + constraints.rows[row + 1].impulse * v;
}

// A bounce is passed on from one contact to the next, as in a row of balls, so an impact leaves out the
// contacts that would bounce and are not yet hit (Smith and others 2012, "Reflections on simultaneous
// impact").
bool HasRow(Phase phase, bool is_wary, const IslandContact& contact, const ContactPoint& point) {
  switch (phase) {
    case Phase::kFirstKick:
      return (point.is_fast ? contact.IsTouching(point) : !point.is_lively) && (point.may_touch || is_wary);
    case Phase::kSecondKick:
      return !point.is_fast && (contact.IsTouching(point) ||
                                (point.force > 0 && point.gap < kTuning.max_new_depth * contact.size));
    case Phase::kImpact:
      return contact.IsTouching(point) && (point.is_fast || !contact.Bounces());
    case Phase::kProjection:
      break;
  }
  return true;
}

double NormalTarget(Phase phase, double h, double mass, const IslandContact& contact,
                    const ContactPoint& point) {
  // Points that all touch ask for the same, or a body would rock from one to the next.
  const double band = kTuning.touching_gap * contact.size / 2;
  if (phase == Phase::kFirstKick)
    return ClosingRate(point.gap - std::clamp(point.gap, -band, band), h / 2 * point.force / mass, h);
  if (phase == Phase::kProjection) return std::min(-point.gap, kTuning.escape_rate * contact.size * h);
  return phase == Phase::kImpact && point.is_fast && contact.Bounces() ? contact.restitution * point.approach
                                                                       : 0;
}

}  // namespace

void AddContactRows(const Forest& forest, Phase phase, double h, bool is_wary, IslandContact& contact,
                    articulation::Constraints& constraints) {
  YieldPoint(20 + 200 * contact.points.size());
  contact.rolling_row = kNone;
  const auto next_row = [&] { return static_cast<uint32_t>(constraints.rows.size()); };
  const auto middle_of = [&](const ContactPoint& point) {
    return point.on_b - point.gap / 2 * contact.normal;
  };
  const double mass = forest.MassBetween(contact.a, contact.b),
               tolerance = kTuning.rate_tolerance * contact.size;
  const double time = phase <= Phase::kSecondKick ? h / 2 : 0;
  const uint32_t first = next_row();
  for (ContactPoint& point : contact.points) {
    point.normal_row = point.friction_row = kNone;
    if (point.is_redundant || !HasRow(phase, is_wary, contact, point)) continue;
    point.normal_row = next_row();
    articulation::Row& row = NewRow(constraints, mass, tolerance);
    row.lower = 0;
    row.is_passive = true;
    row.target = NormalTarget(phase, h, mass, contact, point);
    row.impulse = time * point.force;
    forest.AddLinearTerms(contact.a, contact.b, contact.normal, middle_of(point), constraints);
  }
  const uint32_t normals = next_row() - first;
  if (normals == 0 || phase == Phase::kProjection) return;

  const std::array<Vec3, 2> tangents = TangentsOf(contact.normal);
  for (ContactPoint& point : contact.points) {
    if (point.normal_row == kNone || contact.friction == 0) continue;
    point.friction_row = next_row();
    for (int i = 0; i < 2; ++i) {
      articulation::Row& row = NewRow(constraints, mass, tolerance);
      std::tie(row.first_normal, row.normals, row.friction, row.starts_disc) =
          std::tuple(point.normal_row, 1, contact.friction, i == 0);
      row.impulse = time * Dot(point.friction, tangents[i]);
      row.is_passive = true;
      forest.AddLinearTerms(contact.a, contact.b, tangents[i], middle_of(point), constraints);
    }
  }
  if (contact.rolling == 0) return;
  contact.rolling_row = next_row();
  for (int i = 0; i < 3; ++i) {
    const Vec3& axis = i < 2 ? tangents[i] : contact.normal;
    articulation::Row& row =
        NewRow(constraints, mass * contact.size * contact.size / 4, kTuning.rate_tolerance);
    std::tie(row.first_normal, row.normals, row.friction, row.starts_disc) =
        std::tuple(first, normals, contact.rolling, i == 0);
    row.impulse = time * Dot(contact.torque, axis);
    row.is_passive = true;
    forest.AddAngularTerms(contact.a, contact.b, axis, constraints);
  }
}

void MeasureContactRows(const IslandContact& contact, std::span<const LinkState> from,
                        std::span<const LinkState> to, std::span<double> moves) {
  const auto first = std::ranges::find_if(
      contact.points, [](const ContactPoint& point) { return point.normal_row != kNone; });
  if (first == contact.points.end()) return;
  YieldPoint(500);
  const ContactMotion motion({&contact.piece_a, from[contact.a].pose, to[contact.a].pose},
                             {&contact.piece_b, from[contact.b].pose, to[contact.b].pose}, contact.normal,
                             first->on_b);
  const std::array<Vec3, 2> tangents = TangentsOf(contact.normal);
  for (const ContactPoint& point : contact.points) {
    if (point.normal_row == kNone) continue;
    const Vec3 move = motion.MoveAt(point.on_b - point.gap * contact.normal, point.on_b);
    moves[point.normal_row] = Dot(move, contact.normal);
    for (int i = 0; i < 2 && point.friction_row != kNone; ++i)
      moves[point.friction_row + i] = Dot(move, tangents[i]);
  }
}

void KeepContactForces(double h, const articulation::Constraints& constraints, IslandContact& contact) {
  for (ContactPoint& point : contact.points) {
    point.force =
        point.normal_row == kNone ? 0 : std::max(constraints.rows[point.normal_row].impulse, 0.0) / (h / 2);
    point.friction = point.friction_row == kNone
                         ? Vec3()
                         : DiscImpulse(constraints, point.friction_row, contact.normal) / (h / 2);
  }
  contact.torque = {};
  if (const uint32_t row = contact.rolling_row; row != kNone)
    contact.torque =
        (DiscImpulse(constraints, row, contact.normal) + constraints.rows[row + 2].impulse * contact.normal) /
        (h / 2);
}

bool CountContactImpulses(const articulation::Constraints& constraints, std::span<const LinkState> states,
                          IslandContact& contact) {
  const auto load_at = [&](const ContactPoint& point) {
    return point.normal_row == kNone ? 0 : std::max(constraints.rows[point.normal_row].impulse, 0.0);
  };
  if (std::ranges::none_of(contact.points, [&](const ContactPoint& point) { return load_at(point) > 0; }))
    return false;
  IslandContact::Report& report = contact.report;
  report.normal = contact.normal;
  report.points = contact.points.size();
  for (size_t i = 0; i < report.points; ++i) {
    const ContactPoint& point = contact.points[i];
    report.arms_a[i] = point.on_b - point.gap * contact.normal - states[contact.a].pose.position;
    report.arms_b[i] = point.on_b - states[contact.b].pose.position;
    report.loads[i] = load_at(point);
    contact.impulse += report.loads[i] * contact.normal;
    if (point.friction_row != kNone)
      contact.impulse += DiscImpulse(constraints, point.friction_row, contact.normal);
  }
  return true;
}

}  // namespace orrery::rigid
