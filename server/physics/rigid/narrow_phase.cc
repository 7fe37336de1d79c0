#include "server/physics/rigid/narrow_phase.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "server/physics/base/prefetch.h"
#include "server/physics/geometry/manifold.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/inner_edges.h"

namespace orrery::rigid {
namespace {

class PairCollider {
 public:
  PairCollider(Model& model, size_t index, double dt)
      : PairCollider(model, model.pairs[index], model.contacts[index], dt) {}
  PairCollider(const Model& model, Pair& pair, Contact& contact, double dt)
      : model_(model),
        pair_(pair),
        contact_(contact),
        a_(model.pieces[pair_.a]),
        b_(model.pieces[pair_.b]),
        body_a_(model.bodies[pair_.body_a]),
        body_b_(model.bodies[pair_.body_b]),
        dt_(dt) {}

  void Update() {
    const double clearance = pair_.clearance - Norm(b_.shift.xyz() - a_.shift.xyz()) - a_.turned - b_.turned;
    pair_.clearance = static_cast<float>(std::max(clearance, 0.0));
    pair_.is_near = pair_.is_hit = pair_.may_be_flush = 0;
    if (!a_.swept.Overlaps(b_.swept)) return Part();
    FindTravel();
    if (clearance > margin_ + travel_) {
      Part();
    } else {
      contact_.impulses = {};
      contact_.grip_impulse = {0, 0, 0, contact_.grip_impulse.w};
      pair_.has_impacts = contact_.grip_impulse.w > 0 ? 1 : 0;
      if (pair_.is_kept != 0 && travel_ < margin_ / 2 && Drift() < 0.01 * size_) {
        Move();
      } else {
        Make();
      }
    }
    if (pair_.points == 0) return FindWhetherNear();
    FindWhetherHit();
    NameCarrier();
    pair_.may_be_flush = MayBeFlush(a_, b_, body_a_) || MayBeFlush(b_, a_, body_b_) ? 1 : 0;
  }

  // Makes its contact anew, where the pieces are now.
  void MakeFlush(const InnerEdges::View& view, const Vec3& normal) {
    FindTravel();
    pair_.is_hit = pair_.is_kept = 0;
    Store(FlushManifold(view, normal, margin_ + travel_), 0, body_a_.pose.position, body_b_.pose.position);
    pair_.is_kept = 0;
    if (pair_.points > 0) FindWhetherHit();
    NameCarrier();
  }

 private:
  void Part() {
    pair_.points = pair_.is_kept = 0;
    pair_.strain = 0;
  }

  void FindTravel() {
    size_ = std::min(a_.size, b_.size);
    margin_ = model_.Margin(size_, dt_);
    velocity_ = b_.velocity.xyz() - a_.velocity.xyz();
    travel_ = (Norm(velocity_) + a_.whirl + b_.whirl) * dt_;
  }

  // The contact moves over the surface of a body that is much the larger.
  void NameCarrier() {
    const double reach_a = a_.placed.convex->kind == ConvexKind::kWall ? HUGE_VAL : a_.reach;
    contact_.arm_b[1].w = reach_a > 2 * b_.reach ? -0.5f : b_.reach > 2 * reach_a ? 0.5f : 0;
  }

  // Bodies that stray may meet though their straight paths do not.
  void FindWhetherNear() {
    const double stray = a_.stray + b_.stray;
    if (stray == 0 || pair_.is_near != 0 || pair_.clearance > margin_ + travel_ + stray) return;
    const Separation gap = SeparationOf(a_.placed, b_.placed);
    pair_.clearance = static_cast<float>(std::max(gap.distance, 0.0));
    pair_.is_near = gap.distance <= margin_ + Closing(gap) * dt_ + stray ? 1 : 0;
  }

  void FindWhetherHit() {
    if (travel_ < margin_ && pair_.has_impacts == 0) return;
    const double depth = DepthOfHit(model_, pair_, contact_, dt_);
    const bool is_hard = (depth > 0.01 * size_ * dt_ && contact_.grip_impulse.w > 0) || depth > size_ / 2;
    pair_.is_hit = is_hard ? 2 : depth > margin_ ? 1 : 0;
  }

  // Seams are in what is not dynamic, between the pieces of a body, and between bodies that something slides
  // over.
  static bool MayBeFlush(const Piece& piece, const Piece& rider, const Body& body) {
    if (piece.size == kUnlimited || body.pieces > 1 || !body.is_dynamic()) return true;
    const double speed = Square(rider.velocity.xyz());
    return piece.placed.convex->radius == 0 && speed > 1e-4 * rider.size * rider.size &&
           Square(piece.velocity.xyz()) + piece.whirl * piece.whirl < 0.04 * speed;
  }

  Vec3 Place() const { return a_.placed.axes.Into(b_.placed.position - a_.placed.position); }
  Quat Rotation() const { return body_a_.pose.rotation.Inverse() * body_b_.pose.rotation; }

  // How far the pieces have moved against each other since the contact was made.
  double Drift() const {
    const Quat turn = Rotation() * QuatOf(contact_.rotation).Inverse();
    return Norm(Place() - contact_.place.xyz()) +
           2 * Norm(turn.v) * (b_.placed.convex->core_reach + b_.placed.convex->inner);
  }

  void SetPoint(size_t i, const Vec3& normal, const Vec3& on_b, double separation, const Vec3& center_a,
                const Vec3& center_b) {
    contact_.arm_a[i] = ToFloat4(on_b - separation * normal - center_a, separation);
    contact_.arm_b[i] = ToFloat4(on_b - center_b, size_);
  }

  // Keeping a manifold while its pair hardly moves is from Erin Catto's Box3D.
  void Move() {
    const Vec3 normal = a_.placed.axes * contact_.own_normal.xyz();
    contact_.normal = ToFloat4(normal, contact_.normal.w);
    for (size_t i = 0; i < pair_.points; ++i) {
      const Vec3 core = b_.placed.position + b_.placed.axes * contact_.own_points[i].xyz();
      SetPoint(i, normal, core - contact_.own_normal.w * normal,
               Dot(core - a_.placed.position, normal) - contact_.own_points[i].w, body_a_.pose.position,
               body_b_.pose.position);
    }
  }

  // A cylinder's contact does not stay with its material, and those of spheres and walls are as quickly made
  // anew.
  void Keep(const Manifold& manifold) {
    const ConvexKind a = a_.placed.convex->kind, b = b_.placed.convex->kind;
    if (a == ConvexKind::kWall || a == ConvexKind::kCylinder || b == ConvexKind::kCylinder ||
        b == ConvexKind::kSphere)
      return;
    pair_.is_kept = 1;
    const Quat rotation = Rotation();
    contact_.place = ToFloat4(Place());
    contact_.rotation = ToFloat4(rotation.v, rotation.w);
    contact_.own_normal = ToFloat4(a_.placed.axes.Into(manifold.normal), b_.placed.convex->radius);
    for (size_t i = 0; i < pair_.points; ++i) {
      const Vec3 core = manifold.points[i].on_b + b_.placed.convex->radius * manifold.normal;
      contact_.own_points[i] =
          ToFloat4(b_.placed.axes.Into(core - b_.placed.position),
                   Dot(core - a_.placed.position, manifold.normal) - manifold.points[i].separation);
    }
  }

  void Make() {
    const bool is_loaded =
        pair_.points > 0 && contact_.forces.x + contact_.forces.y + contact_.forces.z + contact_.forces.w > 0;
    const bool looks_ahead =
        !is_loaded && (travel_ > 0.02 * size_ ||
                       (model_.has_bounces && std::max(body_a_.restitution, body_b_.restitution) > 0));
    pair_.is_kept = 0;
    if (a_.placed.convex->kind == ConvexKind::kBox && b_.placed.convex->kind == ConvexKind::kBox) {
      double distance = 0;
      const std::optional<Manifold> manifold =
          MakeBoxManifold(a_.placed, b_.placed, margin_ + travel_, distance);
      pair_.clearance = static_cast<float>(std::max(distance, 0.0));
      if (manifold && (!looks_ahead || distance <= 0 || distance > margin_ + travel_))
        return Store(*manifold, 0, body_a_.pose.position, body_b_.pose.position);
    }
    const Separation gap = SeparationOf(a_.placed, b_.placed);
    pair_.clearance = static_cast<float>(std::max(gap.distance, 0.0));
    if (gap.distance > margin_ + Closing(gap) * dt_) return Part();
    if (looks_ahead) return LookAhead(gap);
    Store(MakeManifold(a_.placed, b_.placed, gap, margin_ + travel_), 0, body_a_.pose.position,
          body_b_.pose.position);
  }

  // The fastest that a gap can shrink.
  double Closing(const Separation& gap) const {
    return std::max(a_.whirl + b_.whirl - Dot(velocity_, gap.normal), 0.0);
  }

  // Conservative advancement (Mirtich 1996, Impulse-based Dynamic Simulation of Rigid Body Systems,
  // section 2.3).
  void LookAhead(Separation gap) {
    constexpr int kMaxAdvances = 12;
    PlacedConvex a = a_.placed, b = b_.placed;
    double t = 0;
    // A mere graze, as at a seam in a floor, is passed by.
    const double bite = 1e-4 * size_;
    for (int advance = 0; advance < kMaxAdvances && gap.distance > 0; ++advance) {
      if (gap.distance >= Closing(gap) * (dt_ - t)) break;
      t = std::min(t + (gap.distance + bite) / Closing(gap), dt_);
      a = {*a.convex, body_a_.PoseAfter(t) * a.convex->pose};
      b = {*b.convex, body_b_.PoseAfter(t) * b.convex->pose};
      gap = SeparationOf(a, b);
    }
    if (gap.distance > margin_ + Closing(gap) * (dt_ - t)) return Part();
    // Once they have passed each other, the plane between them says nothing about the time before.
    if (gap.distance > 0 && gap.distance < t * Dot(velocity_, gap.normal)) {
      pair_.is_near = 1;
      return Part();
    }
    Store(MakeManifold(a, b, gap, margin_ + travel_), t, body_a_.pose.position + t * body_a_.velocity,
          body_b_.pose.position + t * body_b_.velocity);
    if (body_a_.is_dynamic() && body_b_.is_dynamic()) pair_.has_impacts = 1;
  }

  // The manifold is that of time `t`, with the bodies at these centres. Its separations are traced back to
  // now.
  void Store(const Manifold& manifold, double t, const Vec3& center_a, const Vec3& center_b) {
    if (manifold.points.empty()) {
      pair_.is_near = pair_.clearance <= margin_ + travel_ ? 1 : 0;
      return Part();
    }
    const size_t old_points =
        pair_.points > 0 && Dot(contact_.normal.xyz(), manifold.normal) > 0.8 ? pair_.points : 0;
    const std::array<Float4, 4> old_arms = contact_.arm_b;
    if (old_points == 0) {
      contact_.normal.w = static_cast<float>(model_.FrictionOf(pair_));
      contact_.grip = {};
      contact_.roll = ToFloat4({}, std::max(body_a_.rolling, body_b_.rolling));
      contact_.grip_impulse.w = static_cast<float>(std::max(body_a_.restitution, body_b_.restitution));
    }
    pair_.has_impacts = contact_.grip_impulse.w > 0 ? 1 : 0;
    pair_.points = static_cast<uint8_t>(manifold.points.size());
    contact_.normal = ToFloat4(manifold.normal, contact_.normal.w);
    contact_.arm_a.fill({0, 0, 0, Contact::kFar});
    contact_.arm_b.fill({});
    for (size_t i = 0; i < pair_.points; ++i) {
      SetPoint(i, manifold.normal, manifold.points[i].on_b, manifold.points[i].separation, center_a,
               center_b);
      if (t == 0) continue;
      const Vec3 velocity =
          body_b_.VelocityAt(contact_.arm_b[i].xyz()) - body_a_.VelocityAt(contact_.arm_a[i].xyz());
      contact_.arm_a[i].w =
          static_cast<float>(manifold.points[i].separation - t * Dot(velocity, manifold.normal));
    }
    HandOver(std::span(old_arms).first(old_points));
    if (t == 0) Keep(manifold);
  }

  // Each old point gives its force to the nearest new one.
  void HandOver(std::span<const Float4> old_arms) {
    const Float4 old = std::exchange(contact_.forces, {});
    for (size_t i = 0; i < old_arms.size(); ++i) {
      int nearest = 0;
      for (int j = 1; j < pair_.points; ++j) {
        if (Square(contact_.arm_b[j].xyz() - old_arms[i].xyz()) <
            Square(contact_.arm_b[nearest].xyz() - old_arms[i].xyz()))
          nearest = j;
      }
      Lane(contact_.forces, nearest) += Lane(old, i);
    }
  }

  const Model& model_;
  Pair& pair_;
  Contact& contact_;
  const Piece &a_, &b_;
  const Body &body_a_, &body_b_;
  const double dt_;
  double size_ = 0, margin_ = 0;
  Vec3 velocity_;      // of b from a
  double travel_ = 0;  // the most that any two of their points can move against each other
};

// Pairs lead all over memory, so what one reads is asked for so many pairs before.
constexpr size_t kAhead = 6;

[[gnu::always_inline]] inline void Fetch(const Model& model, size_t index) {
  const Pair& pair = model.pairs[index];
  if (pair.points == 0) {
    Prefetch(&model.pieces[pair.a], offsetof(Piece, placed));
    return Prefetch(&model.pieces[pair.b], offsetof(Piece, placed));
  }
  Prefetch(&model.contacts[index], sizeof(Contact));
  Prefetch(&model.pieces[pair.a], sizeof(Piece));
  Prefetch(&model.pieces[pair.b], sizeof(Piece));
  Prefetch(&model.bodies[pair.body_a], sizeof(Pose));
  Prefetch(&model.bodies[pair.body_b], sizeof(Pose));
}

}  // namespace

double DepthOfHit(const Model& model, const Pair& pair, const Contact& contact, double dt) {
  const Body &a = model.bodies[pair.body_a], &b = model.bodies[pair.body_b];
  double depth = 0;
  for (size_t i = 0; i < pair.points; ++i) {
    const double rate = Dot(b.VelocityAt(contact.arm_b[i].xyz()) - a.VelocityAt(contact.arm_a[i].xyz()),
                            contact.normal.xyz());
    depth = std::max(depth, -dt * rate - std::max(contact.arm_a[i].w, 0.0f));
  }
  return depth;
}

void UpdateCopy(const Model& model, double dt, Pair& pair, Contact& contact) {
  PairCollider(model, pair, contact, dt).Update();
}

void UpdateContacts(Model& model, double dt, Executor& executor) {
  executor.ForRanges(model.pairs.size(), 256, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      if (i + kAhead < end) Fetch(model, i + kAhead);
      const Pair& pair = model.pairs[i];
      if ((model.is_moving[pair.body_a] | model.is_moving[pair.body_b]) != 0)
        PairCollider(model, i, dt).Update();
    }
  });
}

void UpdateContactsOf(Model& model, std::span<const uint8_t> is_changed, double dt, Executor& executor) {
  executor.ForRanges(model.pairs.size(), 1024, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const Pair& pair = model.pairs[i];
      if (pair.points == 0 && (is_changed[pair.body_a] | is_changed[pair.body_b]) != 0)
        PairCollider(model, i, dt).Update();
    }
  });
}

// The rider must have two such contacts, which most do not.
void DropInnerEdges(Model& model, std::span<const uint32_t> pairs, double dt) {
  absl::flat_hash_map<uint32_t, int> counts;
  std::vector<uint32_t> suspects;
  for (const uint32_t index : pairs) {
    YieldPoint(5);
    const Pair& pair = model.pairs[index];
    if (pair.may_be_flush == 0) continue;
    suspects.push_back(index);
    if (model.pieces[pair.a].size != kUnlimited) ++counts[pair.a];
    ++counts[pair.b];
  }
  InnerEdges edges;
  for (const uint32_t index : suspects) {
    YieldPoint(50);
    const Pair& pair = model.pairs[index];
    if (counts[pair.b] < 2 && counts[pair.a] < 2 && model.bodies[pair.body_b].pieces == 1) continue;
    const Contact& contact = model.contacts[index];
    edges.Add(model, pair, index, model.pieces[pair.a].placed, model.pieces[pair.b].placed,
              Unit(contact.normal.xyz()), std::ranges::min(contact.arm_a, {}, &Float4::w).w);
  }
  edges.Find([&](const InnerEdges::View& view, const Vec3& normal) {
    PairCollider(model, view.contact, dt).MakeFlush(view, normal);
  });
}

}  // namespace orrery::rigid
