#include "server/physics/rigid/direct/contacts.h"

#include <numbers>

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/direct/contact_motion.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {
namespace {

// The most that any point of a piece's core has moved about its position, m.
double Turned(const PlacedConvex& from, const PlacedConvex& to) {
  const double reach = from.convex->core_reach;
  return reach == 0
             ? 0
             : reach * std::sqrt(Square(to.axes[0] - from.axes[0]) + Square(to.axes[1] - from.axes[1]) +
                                 Square(to.axes[2] - from.axes[2]));
}

}  // namespace

double ReferenceSubstep(double size, const Vec3& gravity) {
  return std::min(kTuning.max_direct_substep, kTuning.max_fall_phase * std::sqrt(size / Norm(gravity)));
}

bool IslandContact::IsTouching(const ContactPoint& point) const {
  return point.gap <= kTuning.touching_gap * size;
}

bool IslandContact::Bounces() const {
  return restitution > 0 && !(are_links && distance < -10 * kTuning.max_new_depth * size);
}

void IslandContacts::Load(Forest& forest, std::span<const uint32_t> pairs, double horizon) {
  forest_ = &forest;
  all.clear();
  const Model& model = forest.model();
  for (const uint32_t index : pairs) {
    YieldPoint(100);
    const Pair& pair = model.pairs[index];
    const Body &a = model.bodies[pair.body_a], &b = model.bodies[pair.body_b];
    IslandContact& contact = all.emplace_back();
    contact.pair = index;
    contact.a = forest.PlaceOf(pair.body_a);
    contact.b = forest.PlaceOf(pair.body_b);
    contact.size = std::min(model.pieces[pair.a].size, model.pieces[pair.b].size);
    contact.friction = model.FrictionOf(pair);
    contact.restitution = std::max(a.restitution, b.restitution);
    contact.rolling = std::max(a.rolling, b.rolling);
    contact.piece_a = model.pieces[pair.a].placed;
    contact.piece_b = model.pieces[pair.b].placed;
    contact.are_links =
        model.mechanisms->IsArticulated(pair.body_a) && model.mechanisms->IsArticulated(pair.body_b);
    contact.distance = pair.clearance;
    if (pair.points > 0) ReadForces(contact);
  }
  Collide(horizon);
}

// The model has one force and one twisting torque for the friction of all points. They are shared out by
// load.
void IslandContacts::ReadForces(IslandContact& contact) const {
  const Model& model = forest_->model();
  const Contact& stored = model.contacts[contact.pair];
  const double load = stored.forces.x + stored.forces.y + stored.forces.z + stored.forces.w;
  if (!(load > 0)) return;
  contact.normal = Unit(stored.normal.xyz());
  contact.torque = stored.roll.xyz();
  Vec3 center;
  for (size_t i = 0; i < model.pairs[contact.pair].points; ++i) {
    const double force = Lane(stored.forces, i);
    contact.points.push_back({forest_->states[contact.b].pose.position + stored.arm_b[i].xyz(), 0, force,
                              force / load * stored.grip.xyz()});
    center += force / load * contact.points.back().on_b;
  }
  double spread = 0;
  for (const ContactPoint& point : contact.points) spread += point.force * Square(point.on_b - center);
  if (spread <= 1e-12 * load * contact.size * contact.size) {
    contact.torque += stored.grip.w * contact.normal;
    return;
  }
  for (ContactPoint& point : contact.points)
    point.friction += stored.grip.w * point.force / spread * Cross(contact.normal, point.on_b - center);
}

// The old points move with b.
void IslandContacts::Place(IslandContact& contact) const {
  const auto placed = [&](const PlacedConvex& piece, uint32_t place) {
    return forest_->BodyAt(place).motion == Motion::kFixed
               ? piece
               : PlacedConvex(*piece.convex, forest_->states[place].pose * piece.convex->pose);
  };
  const PlacedConvex a = placed(contact.piece_a, contact.a), b = placed(contact.piece_b, contact.b);
  const Vec3 shift_a = a.position - contact.piece_a.position, shift_b = b.position - contact.piece_b.position;
  contact.travel = Norm(shift_b - shift_a);
  if (contact.points.empty())
    contact.distance -= contact.travel + Turned(contact.piece_a, a) + Turned(contact.piece_b, b);
  const bool a_is_smaller = a.convex->kind != ConvexKind::kWall &&
                            a.convex->core_reach + a.convex->radius < b.convex->core_reach + b.convex->radius;
  for (ContactPoint& point : contact.points) point.on_b += a_is_smaller ? shift_a : shift_b;
  contact.piece_a = a;
  contact.piece_b = b;
}

// How far apart two points may be and still meet, m.
double IslandContacts::ReachOf(const IslandContact& contact, double horizon) const {
  const LinkState &a = forest_->states[contact.a], &b = forest_->states[contact.b];
  const Vec3 velocity = b.twist.At(contact.piece_b.position - b.pose.position) -
                        a.twist.At(contact.piece_a.position - a.pose.position);
  const double whirl =
      Norm(GeometricSpin(contact.piece_a, a.twist.spin)) * contact.piece_a.convex->core_reach +
      Norm(GeometricSpin(contact.piece_b, b.twist.spin)) * contact.piece_b.convex->core_reach;
  return (Norm(velocity) + whirl) * horizon + forest_->model().Margin(contact.size, horizon);
}

void IslandContacts::SetPoints(IslandContact& contact, const Manifold& manifold) const {
  ContactPoints points;
  for (const Manifold::Point& point : manifold.points) points.push_back({point.on_b, point.separation});
  if (points.empty() || Dot(contact.normal, manifold.normal) < 0.8) {
    contact.points.clear();
    contact.torque = {};
  }
  for (const ContactPoint& old : contact.points) {
    ContactPoint& nearest = *std::ranges::min_element(
        points, {}, [&](const ContactPoint& point) { return Square(point.on_b - old.on_b); });
    nearest.force += old.force;
    nearest.friction += old.friction;
  }
  contact.points = std::move(points);
  contact.normal = manifold.normal;
  if (!contact.points.empty())
    contact.distance = std::ranges::min(contact.points, {}, &ContactPoint::gap).gap;
}

void IslandContacts::Collide(IslandContact& contact, double horizon) const {
  Place(contact);
  const PlacedConvex &a = contact.piece_a, &b = contact.piece_b;
  const double reach = ReachOf(contact, horizon);
  if (contact.points.empty() && contact.distance > reach) return;
  YieldPoint(500);
  if (a.convex->kind == ConvexKind::kBox && b.convex->kind == ConvexKind::kBox) {
    if (const std::optional<Manifold> manifold = MakeBoxManifold(a, b, reach, contact.distance))
      return SetPoints(contact, *manifold);
  }
  const double lift = 10 * kTuning.touching_gap * contact.size;
  const bool rests = !contact.points.empty() && std::abs(contact.points[0].gap) < lift &&
                     b.convex->radius == 0 && a.convex->kind != ConvexKind::kWall;
  const Separation gap = rests ? SeparationOfResting(a, b, lift * contact.normal) : SeparationOf(a, b);
  contact.distance = gap.distance;
  SetPoints(contact, gap.distance > reach ? Manifold() : MakeManifold(a, b, gap, reach));
}

void IslandContacts::Collide(double horizon) {
  inner_edges_.clear();
  for (uint32_t i = 0; i < all.size(); ++i) {
    YieldPoint(100);
    IslandContact& contact = all[i];
    Collide(contact, horizon);
    if (!contact.points.empty() && all.size() > 1)
      inner_edges_.Add(forest_->model(), forest_->model().pairs[contact.pair], i, contact.piece_a,
                       contact.piece_b, contact.normal, contact.distance);
  }
  inner_edges_.Find([&](const InnerEdges::View& view, const Vec3& normal) {
    IslandContact& contact = all[view.contact];
    SetPoints(contact, FlushManifold(view, normal, ReachOf(contact, horizon)));
  });
  DropRedundantPoints();
}

// Of many points that touch in one plane between two bodies, those that lie farthest out in eight directions
// take the forces of the rest.
void IslandContacts::DropRedundantPoints() {
  constexpr size_t kMostPoints = 12;
  touching_.clear();
  for (size_t i = 0; i < all.size() && all.size() > kMostPoints / 4; ++i) {
    if (!all[i].points.empty() &&
        (forest_->BodyAt(all[i].a).pieces > 1 || forest_->BodyAt(all[i].b).pieces > 1))
      touching_.push_back(&all[i]);
  }
  std::ranges::sort(touching_, Yielding(), [](const IslandContact* contact) {
    return std::tuple(contact->a, contact->b, contact->distance, contact->pair);
  });
  for (size_t first = 0, last = 0; first < touching_.size(); first = last) {
    const IslandContact& deepest = *touching_[first];
    patch_.clear();
    for (; last < touching_.size() && touching_[last]->a == deepest.a && touching_[last]->b == deepest.b;
         ++last) {
      YieldPoint(200);
      for (ContactPoint& point : touching_[last]->points) {
        if (deepest.IsTouching(point) && Dot(touching_[last]->normal, deepest.normal) > 1 - 1e-8)
          patch_.push_back(&point);
      }
    }
    if (patch_.size() <= kMostPoints) continue;
    const Vec3 u = Perpendicular(deepest.normal), v = Cross(deepest.normal, u), origin = patch_[0]->on_b;
    std::array<ContactPoint*, 8> kept;
    for (size_t i = 0; i < kept.size(); ++i) {
      const Vec3 way =
          QuickTurn((0.1 + std::numbers::pi / 4 * static_cast<double>(i)) * deepest.normal) * (u + v);
      kept[i] = std::ranges::max(patch_, {},
                                 [&](const ContactPoint* point) { return Dot(point->on_b - origin, way); });
    }
    for (ContactPoint* const point : patch_) {
      ContactPoint* const nearest = std::ranges::min(
          kept, {}, [&](const ContactPoint* other) { return Square(other->on_b - point->on_b); });
      point->is_redundant = nearest != point;
      if (nearest == point) continue;
      nearest->force += std::exchange(point->force, 0);
      nearest->friction += std::exchange(point->friction, {});
    }
  }
}

// Each piece turns little in a substep, though a round one may spin more. Where a point that is not in the
// manifold could arrive, it moves by less than the pieces are thick, so it cannot pass unseen.
double IslandContacts::LongestTurn(const IslandContact& contact) const {
  const Vec3 &spin_a = forest_->states[contact.a].twist.spin, &spin_b = forest_->states[contact.b].twist.spin;
  if (Square(spin_a) + Square(spin_b) == 0) return HUGE_VAL;
  const Vec3 turn_a = GeometricSpin(contact.piece_a, spin_a), turn_b = GeometricSpin(contact.piece_b, spin_b);
  double longest = kTuning.max_direct_angle / std::sqrt(std::max(Square(turn_a), Square(turn_b)));
  if (contact.friction > 0 && contact.IsTouching(contact.points[0]))
    longest = std::min(longest, 1 / std::sqrt(std::max(Square(spin_a), Square(spin_b))));
  for (const auto& [piece, turn] :
       {std::pair(&contact.piece_a, turn_a - turn_b), {&contact.piece_b, turn_b - turn_a}}) {
    // The lowest point of a rim runs round it the faster, the less it is tilted.
    const Vec3 level = Cross(contact.normal, piece->axes[2]);
    if (piece->convex->kind == ConvexKind::kCylinder && Square(level) > kLeastRimTilt * kLeastRimTilt)
      longest = std::min(longest, kTuning.max_direct_angle * Square(level) /
                                      std::abs(Dot(Cross(turn, piece->axes[2]), level)));
  }
  const Convex &a = *contact.piece_a.convex, &b = *contact.piece_b.convex;
  if (a.kind == ConvexKind::kWall) return longest;
  const double whirl = Norm(turn_b - turn_a) * std::min(a.core_reach, b.core_reach);
  return std::min(longest, (std::max(contact.distance, 0.0) + 0.5 * (a.inner + b.inner)) / whirl);
}

void IslandContacts::LookAhead(IslandContact& contact, double horizon, std::span<const Vec3> accelerations,
                               bool has_events, Outlook& outlook) const {
  const LinkState &a = forest_->states[contact.a], &b = forest_->states[contact.b];
  const Vec3& gravity = forest_->model().gravity;
  const double pull = Dot(accelerations[contact.a] - accelerations[contact.b], contact.normal);
  const double h = ReferenceSubstep(contact.size, gravity),
               least_bounce = Norm(gravity) * h + 10 * kTuning.rate_tolerance * contact.size;
  const double least_hit = forest_->trees.size() <= kTuning.few_bodies &&
                                   !forest_->model().mechanisms->IsArticulated(
                                       forest_->bodies[forest_->IsLink(contact.b) ? contact.b : contact.a])
                               ? least_bounce
                               : std::max(kTuning.impact_travel * contact.size / h, least_bounce);
  const double slack = 10 * kTuning.touching_gap * contact.size + Norm(gravity) * horizon * horizon;
  const bool is_apart = contact.distance > kTuning.touching_gap * contact.size;
  for (ContactPoint& point : contact.points) {
    const Vec3 velocity = b.twist.At(point.on_b - b.pose.position) - a.twist.At(point.on_b - a.pose.position);
    const double approach = -Dot(velocity, contact.normal), gap = contact.IsTouching(point) ? 0 : point.gap;
    const double square = approach * approach + 2 * pull * gap, arrival = std::sqrt(std::max(square, 0.0));
    const bool arrives = square > 0 && approach + arrival > 0;
    point.approach = approach;
    point.is_fast = has_events && arrives &&
                    ((contact.Bounces() && arrival > least_bounce) ||
                     (is_apart ? std::max(arrival, Norm(velocity)) : arrival) > least_hit);
    point.is_lively =
        has_events && contact.Bounces() && (gap > 0 ? Norm(velocity) : -approach) > least_bounce;
    point.may_touch = point.force > 0 || gap < slack + 2 * horizon * approach;
    if (point.is_fast && gap > 0)
      outlook.until_impact = std::min(outlook.until_impact, 2 * gap / (approach + arrival));
    outlook.has_impact = outlook.has_impact || (point.is_fast && gap == 0);
    outlook.has_overlap = outlook.has_overlap ||
                          point.gap + std::max(-approach, 0.0) * h < -kTuning.touching_gap * contact.size;
  }
  outlook.longest = std::min(outlook.longest, LongestTurn(contact));
}

IslandContacts::Outlook IslandContacts::LookAhead(double horizon, std::span<const Vec3> accelerations,
                                                  bool has_events) {
  Outlook outlook;
  for (IslandContact& contact : all) {
    YieldPoint(20 + 100 * contact.points.size());
    if (!contact.points.empty()) LookAhead(contact, horizon, accelerations, has_events, outlook);
  }
  return outlook;
}

void IslandContacts::StartSubstep() {
  for (IslandContact& contact : all) {
    YieldPoint(30);
    const LinkState &a = forest_->states[contact.a], &b = forest_->states[contact.b];
    contact.first_distance = contact.distance;
    contact.first_speed = Norm(b.twist.At(contact.piece_b.position - b.pose.position) -
                               a.twist.At(contact.piece_a.position - a.pose.position));
  }
}

// Lifting a body out of an overlap adds to its height, so where that is cheap the overlap is held to next to
// nothing.
double IslandContacts::ShareToKeep(double h) const {
  const bool are_few = forest_->links.size() <= kTuning.few_bodies;
  double share = 1;
  for (const IslandContact& contact : all) {
    YieldPoint(10);
    const double little = kTuning.touching_gap * contact.size, before = contact.first_distance;
    if (!contact.points.empty() &&
        contact.distance < std::min(before, 0.0) - (are_few ? little : kTuning.max_new_depth * contact.size))
      share = std::min(share, std::clamp(before / (before - contact.distance), 0.25, 0.99));
    if (contact.travel > before && contact.travel - h * contact.first_speed > contact.size / 4) share = 0.25;
    // One that touched may have slid off, and its new normal then says so.
    const bool has_missed = before > 2 * little ? contact.distance > 2 * little
                                                : contact.distance > 5 * little && !contact.points.empty() &&
                                                      Dot(contact.normal, contact.report.normal) > 0.98;
    if (contact.has_pushed && has_missed) share = std::min(share, 0.5);
  }
  return share;
}

void IslandContacts::Store() const {
  Model& model = forest_->model();
  for (const IslandContact& contact : all) {
    YieldPoint(100);
    Pair& pair = model.pairs[contact.pair];
    Contact& stored = model.contacts[contact.pair];
    const IslandContact::Report& report = contact.report;
    pair = {pair.a, pair.b, pair.body_a, pair.body_b};
    stored = {};
    if (report.points == 0 || !(Square(contact.impulse) > 0)) continue;

    const Vec3 normal = Dot(contact.impulse, report.normal) > 0 ? report.normal : Unit(contact.impulse);
    const double push = Dot(contact.impulse, normal);
    double reported = 0, load = 0, twist = Dot(contact.torque, normal);
    Vec3 center, friction;
    for (size_t i = 0; i < report.points; ++i) reported += report.loads[i];
    for (const ContactPoint& point : contact.points) {
      load += point.force;
      center += point.force * (point.on_b - contact.points[0].on_b);
      friction += point.friction;
      twist += Dot(Cross(point.on_b - contact.points[0].on_b, point.friction), normal);
    }
    const bool is_current = load > 0 && contact.points.size() == report.points;
    pair.points = static_cast<uint8_t>(report.points);
    stored.normal = ToFloat4(normal, contact.friction);
    stored.arm_a.fill({0, 0, 0, Contact::kFar});
    for (size_t i = 0; i < report.points; ++i) {
      stored.arm_a[i] =
          ToFloat4(report.arms_a[i], is_current ? contact.points[i].gap : std::max(contact.distance, 0.0));
      stored.arm_b[i] = ToFloat4(report.arms_b[i], contact.size);
      Lane(stored.impulses, i) = static_cast<float>(push * report.loads[i] / reported);
      if (is_current) Lane(stored.forces, i) = static_cast<float>(contact.points[i].force);
    }
    stored.grip_impulse = ToFloat4(contact.impulse - push * normal, contact.restitution);
    stored.roll = ToFloat4({}, contact.rolling);
    if (!is_current) continue;
    stored.grip = ToFloat4(friction, twist - Dot(Cross(center / load, friction), normal));
    stored.roll = ToFloat4(contact.torque - Dot(contact.torque, normal) * normal, contact.rolling);
    pair.strain = static_cast<float>(
        load * (forest_->BodyAt(contact.a).inverse_mass + forest_->BodyAt(contact.b).inverse_mass) /
        contact.size);
  }
}

}  // namespace orrery::rigid
