#include "server/physics/liquid/body_contacts.h"

#include <algorithm>
#include <bit>

#include "server/physics/liquid/kernel.h"
#include "server/physics/liquid/tuning.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/solver/shown_bodies.h"

namespace orrery::liquid {
namespace {

constexpr size_t kChunk = NeighborLists::kChunk, kBlock = 8;
constexpr double kGap = kWallGap;

constexpr double kLayer =
    kernel_internal::kScale * kernel_internal::LatticeSum([](int, int, int z, double r2) {
      return z == 1 ? kernel_internal::Shape(r2) : 0;
    });

double Nearness(double distance) {
  return kTuning.boundary_range - std::clamp(distance, kGap, kTuning.boundary_range);
}
double Cover(double distance) {
  return 8 * kLayer * Nearness(distance) * Nearness(distance) * Nearness(distance);
}
double CoverSlope(double distance) { return 24 * kLayer * Nearness(distance) * Nearness(distance); }

}  // namespace

BodyContacts::BodyContacts(const TankDef& def, const Tank& tank, ColliderSet& collider_set)
    : tank_(tank),
      collider_set_(collider_set),
      origin_(def.domain.min),
      spacing_(def.spacing),
      unit_mass_(tank.unit_density * spacing_ * spacing_ * spacing_) {}

BodyContacts::Span BodyContacts::SpanOf(const Particles& particles, size_t begin, size_t end) {
  using Lanes = std::array<float, 4>;
  auto low = std::bit_cast<Lanes>(particles.position[begin]), high = low;
  Lanes squares = {};
  for (size_t i = begin; i < end; ++i) {
    const auto position = std::bit_cast<Lanes>(particles.position[i]),
               velocity = std::bit_cast<Lanes>(particles.velocity[i]);
    for (size_t k = 0; k < 4; ++k) {
      low[k] = position[k] < low[k] ? position[k] : low[k];
      high[k] = position[k] > high[k] ? position[k] : high[k];
      squares[k] = velocity[k] * velocity[k] > squares[k] ? velocity[k] * velocity[k] : squares[k];
    }
  }
  return {begin,
          end,
          {{low[0], low[1], low[2]}, {high[0], high[1], high[2]}},
          std::sqrt(squares[0] + squares[1] + squares[2])};
}

void BodyContacts::AddContacts(const Particles& particles, uint32_t particle, uint32_t body,
                               const SurfaceQuery::Items& items, Chunk& chunk) const {
  const Mover& mover = movers_[body];
  const Vec3 position = particles.position[particle].xyz();
  const Vec3 to = mover.axes.Into(spacing_ * (position - mover.center)),
             from = mover.old_axes.Into(
                 spacing_ * (position - h_ * particles.velocity[particle].xyz() - mover.old_center));
  for (const TouchPlane& plane : collider_set_.SurfaceOf(body).Sweep(items, from, to, kGap * spacing_,
                                                                     kTuning.boundary_cutoff * spacing_)) {
    const double before = plane.Distance(from) / spacing_, after = plane.Distance(to) / spacing_;
    const Vec3 normal = mover.axes * plane.normal, lever = Cross(position - mover.center, normal);
    // One that is inside, as when a body is put into the liquid, only finds its way out.
    const bool is_inside = before < 0 && collider_set_.SurfaceOf(body).Clearance(from, spacing_) < 0;
    double weight = is_inside ? 0 : 1;
    for (auto other = chunk.contacts.rbegin(); other != chunk.contacts.rend() && other->particle == particle;
         ++other) {
      YieldPoint(20);
      weight *= std::min(1 - Dot(other->normal, normal), 1.0) *
                (1 - Cover(Distance(*other, particles.position[particle])));
    }
    YieldPoint(100 + 2 * chunk.pushes.size());
    MakeRoom(chunk.contacts);
    const auto sum =
        std::ranges::find(chunk.pushes, body, &std::pair<uint32_t, Impulse>::first) - chunk.pushes.begin();
    if (sum == std::ssize(chunk.pushes)) chunk.pushes.emplace_back(body, Impulse());
    chunk.contacts.push_back(
        {.normal = normal,
         .lever = ToFloat4(lever, mover.inverse_mass + Dot(lever, mover.inverse_inertia * lever)),
         .offset = Dot(normal, position) - after,
         .particle = particle,
         .body = body,
         .sum = static_cast<uint32_t>(sum),
         .gap = static_cast<float>(is_inside || before >= 0 ? std::min(kGap, before + kTuning.depenetration)
                                                            : kGap),
         .weight = static_cast<float>(weight),
         .start_cover = static_cast<float>(weight * Cover(before))});
    chunk.has_dynamic |= mover.inverse_mass > 0;
  }
}

double BodyContacts::Sight(const Span& span, const Mover& mover) const {
  return std::max(kTuning.boundary_cutoff, h_ * (span.speed + mover.speed) + kGap);
}

void BodyContacts::FindInBlock(const Particles& particles, const Span& span, std::span<const uint32_t> bodies,
                               Chunk& chunk) const {
  const auto& [begin, end, box, speed] = span;
  const Vec3 middle = (box.min + box.max) / 2, half = box.max - middle;
  if (Square(half) > kBlock * kBlock / 4.0) {
    FindInBlock(particles, SpanOf(particles, begin, (begin + end) / 2), bodies, chunk);
    return FindInBlock(particles, SpanOf(particles, (begin + end) / 2, end), bodies, chunk);
  }

  struct Near {
    uint32_t body;
    double reach;
    SurfaceQuery::Items items;
  };
  YieldPoint(50 * bodies.size());
  absl::InlinedVector<Near, 4> near;
  for (const uint32_t body : bodies) {
    const Mover& mover = movers_[body];
    const double sight = Sight(span, mover), reach = mover.reach + sight;
    if (Square(Max(Abs(middle - mover.center) - half, Vec3())) >= reach * reach) continue;
    SurfaceQuery::Items items =
        collider_set_.SurfaceOf(body).Gather(mover.axes.Into(spacing_ * (middle - mover.center)),
                                             BoxReach(mover.inverse_axes, spacing_ * half), spacing_ * sight);
    if (!items.empty()) near.push_back({body, reach, std::move(items)});
  }

  for (size_t i = begin; i < end && !near.empty(); ++i) {
    for (const auto& [body, reach, items] : near) {
      if (Square(particles.position[i].xyz() - movers_[body].center) < reach * reach)
        AddContacts(particles, static_cast<uint32_t>(i), body, items, chunk);
    }
  }
}

void BodyContacts::FindInRun(const Particles& particles, size_t begin, size_t end,
                             std::vector<uint32_t>& bodies, Chunk& chunk) const {
  absl::InlinedVector<Span, kBlock> blocks;
  for (size_t first = begin; first < end; first += kBlock)
    blocks.push_back(SpanOf(particles, first, std::min(first + kBlock, end)));
  Span all = blocks[0];
  for (const Span& block : blocks)
    all = {begin,
           end,
           {Min(all.box.min, block.box.min), Max(all.box.max, block.box.max)},
           std::max(all.speed, block.speed)};

  const Vec3 middle = (all.box.min + all.box.max) / 2;
  collider_set_.FindNear(Aabb{origin_ + spacing_ * all.box.min, origin_ + spacing_ * all.box.max}.Grown(
                             spacing_ * Sight(all, {})),
                         bodies);
  std::erase_if(bodies, [&](uint32_t body) {
    const Mover& mover = movers_[body];
    return mover.reach > kBlock &&
           !collider_set_.SurfaceOf(body).MayBeNear(
               mover.axes.Into(spacing_ * (middle - mover.center)),
               BoxReach(mover.inverse_axes, spacing_ * (all.box.max - middle)), spacing_ * Sight(all, mover));
  });
  for (size_t i = 0; i < blocks.size() && !bodies.empty(); ++i)
    FindInBlock(particles, blocks[i], bodies, chunk);
}

void BodyContacts::Find(const Particles& particles, double h, Executor& executor) {
  h_ = h;
  movers_.clear();
  busy_.clear();
  dynamic_.clear();
  held_.clear();
  for (Collider& collider : collider_set_.colliders()) {
    YieldPoint(300);
    collider.Kick(h);
    const Pose end = collider.motion.After(h).pose;
    Mover& mover =
        movers_.emplace_back(Mover{.old_axes = collider.motion.pose.rotation.Matrix(),
                                   .old_center = (collider.motion.pose.position - origin_) / spacing_,
                                   .axes = end.rotation.Matrix(),
                                   .inverse_axes = end.rotation.Inverse().Matrix(),
                                   .center = (end.position - origin_) / spacing_,
                                   .reach = collider.reach / spacing_,
                                   .speed = collider.FastestSpeed() / spacing_,
                                   .inverse_mass = unit_mass_ * collider.inverse_mass,
                                   .first_twist = collider.motion.twist()});
    for (int axis = 0; axis < 3; ++axis)
      mover.inverse_inertia.columns[axis] =
          unit_mass_ * spacing_ * spacing_ * collider.SpinFrom(Mat3()[axis]);
  }
  chunks_.resize(movers_.empty() ? 0 : (particles.count + kChunk - 1) / kChunk);
  if (chunks_.empty()) return;

  collider_set_.Place(h);
  executor.ForRanges(particles.count, kChunk, [&](size_t begin, size_t end) {
    Chunk& chunk = chunks_[begin / kChunk];
    chunk.contacts.clear();
    chunk.pushes.clear();
    chunk.has_dynamic = false;
    std::vector<uint32_t> bodies;
    for (size_t first = begin; first < end; first += kBlock * kBlock)
      FindInRun(particles, first, std::min(first + kBlock * kBlock, end), bodies, chunk);
  });
  for (uint32_t index = 0; index < chunks_.size(); ++index) {
    if (!chunks_[index].contacts.empty()) busy_.push_back(index);
  }
  if (h == 0) return;

  std::vector<uint8_t> is_touched(movers_.size());
  for (const uint32_t index : busy_) {
    YieldPoint(5 * chunks_[index].pushes.size());
    for (const auto& [body, push] : chunks_[index].pushes) is_touched[body] = 1;
  }
  for (uint32_t body = 0; body < movers_.size(); ++body) {
    Collider& collider = collider_set_.colliders()[body];
    if (is_touched[body] == 0 || !collider.is_dynamic()) continue;
    collider.Engage();
    dynamic_.push_back(body);
    if (collider.among != nullptr) held_.push_back(body);
  }
  ReviseConstraints(collider_set_.colliders());
  FollowColliders(dynamic_);
  WeighHeldBodies();
}

Impulse BodyContacts::InSiUnits(const Impulse& push) const {
  return -unit_mass_ * spacing_ / h_ * Impulse{push.linear, spacing_ * push.angular};
}

void BodyContacts::FollowColliders(std::span<const uint32_t> bodies) {
  YieldPoint(10 * bodies.size());
  for (const uint32_t body : bodies) {
    Mover& mover = movers_[body];
    const Twist change = collider_set_.colliders()[body].motion.twist() - mover.first_twist;
    mover.shift = h_ / spacing_ * change.velocity;
    mover.turn = h_ * change.spin;
  }
}

inline double BodyContacts::Distance(const Contact& contact, const Float4& position) const {
  const Mover& mover = movers_[contact.body];
  return Dot(contact.normal, position.xyz() - mover.shift) - Dot(contact.lever.xyz(), mover.turn) -
         contact.offset;
}

void BodyContacts::Yield(const Contact& contact, double push) {
  Mover& mover = movers_[contact.body];
  if (mover.inverse_mass == 0) return;
  if (Collider& body = collider_set_.colliders()[contact.body]; body.among != nullptr) {
    const Impulse more = push * Impulse{contact.normal, contact.lever.xyz()};
    mover.given += more;
    body.Push(InSiUnits(more));
    return FollowColliders(IslandOf(collider_set_.colliders(), contact.body));
  }
  mover.shift -= push * mover.inverse_mass * contact.normal;
  mover.turn -= push * (mover.inverse_inertia * contact.lever.xyz());
}

Float4 BodyContacts::Inside(const Vec3& position, float weight) const {
  const Vec3 gap = {kGap, kGap, kGap};
  return ToFloat4(Min(Max(gap, position), tank_.size.xyz() - gap), weight);
}

void BodyContacts::ForBusy(Executor& executor, absl::FunctionRef<void(Chunk&)> visit) {
  executor.ForRanges(busy_.size(), 8, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) visit(chunks_[busy_[i]]);
  });
}

void BodyContacts::Survey(Chunk& chunk, const Particles& particles) const {
  constexpr double kHair = 0.1;
  chunk.tight.clear();
  for (uint32_t i = 0; i < chunk.contacts.size(); ++i) {
    YieldPoint(20);
    const Contact& contact = chunk.contacts[i];
    // One push may take a particle into another surface.
    const bool has_pushed =
        !chunk.tight.empty() && chunk.contacts[chunk.tight.back()].particle == contact.particle;
    if (has_pushed || Distance(contact, particles.position[contact.particle]) < contact.gap + kHair)
      chunk.tight.push_back(i);
  }
}

// True if it moved something far.
bool BodyContacts::SeparateChunk(Chunk& chunk, Particles& particles, Float4* predicted) {
  constexpr double kNegligible = 0.01;
  bool has_moved = false;
  for (const uint32_t index : chunk.tight) {
    YieldPoint(20);
    Contact& contact = chunk.contacts[index];
    Float4& position = particles.position[contact.particle];
    const double depth = contact.gap - Distance(contact, position);
    if (depth <= 0) continue;

    const double push = depth / (position.w + contact.lever.w);
    const Vec3 before = position.xyz(), wanted = before + push * position.w * contact.normal;
    position = Inside(wanted, position.w);
    chunk.pushes[contact.sum].second += push * Impulse{contact.normal, contact.lever.xyz()};
    contact.pushed += static_cast<float>(push);
    Yield(contact, push);
    has_moved |= depth > kNegligible;
    if (predicted == nullptr) {
      Float4& velocity = particles.velocity[contact.particle];
      velocity = ToFloat4(velocity.xyz() + 1 / h_ * (position.xyz() - before), velocity.w);
    } else if (const double pinch = Norm(wanted - position.xyz()); pinch > kNegligible) {
      // Between a flat body and a wall nothing would squeeze it out, and the body would rest on it.
      const Vec3 outward = Cross(contact.normal, contact.lever.xyz());
      const Float4 slid =
          Inside(position.xyz() + std::min(pinch, 0.1) / (Norm(outward) + 1e-9) * outward, position.w);
      predicted[contact.particle] = ToFloat4(predicted[contact.particle].xyz() + slid.xyz() - position.xyz());
      position = slid;
    }
  }
  return has_moved;
}

// Each push on a dynamic body counts for the next at once, so those are made in order.
void BodyContacts::Separate(Particles& particles, Float4* predicted, Executor& executor) {
  constexpr int kSweeps = 3;
  ForBusy(executor, [&](Chunk& chunk) {
    Survey(chunk, particles);
    for (int sweep = 1; sweep < kSweeps && !chunk.has_dynamic && SeparateChunk(chunk, particles, predicted);
         ++sweep)
      Survey(chunk, particles);
    if (!chunk.has_dynamic) SeparateChunk(chunk, particles, predicted);
  });

  bool has_moved = true;
  for (int sweep = 0; sweep < kSweeps && std::exchange(has_moved, false); ++sweep) {
    if (sweep > 0) ForBusy(executor, [&](Chunk& chunk) { Survey(chunk, particles); });
    for (const uint32_t index : busy_)
      has_moved |= chunks_[index].has_dynamic && SeparateChunk(chunks_[index], particles, predicted);
    has_moved |= Revise(particles, particles.position.data(),
                        predicted == nullptr ? particles.velocity.data() : nullptr);
  }
}

void BodyContacts::StartSolve(const Particles& particles, Executor& executor) {
  ForBusy(executor, [&](Chunk& chunk) {
    for (Contact& contact : chunk.contacts) {
      YieldPoint(20);
      contact.slope = static_cast<float>(contact.weight *
                                         CoverSlope(Distance(contact, particles.position[contact.particle])));
    }
  });
  FindStiffnesses(executor);
}

// All of a body's contacts push it at once. The trace of what they do to each other bounds that, and the
// iteration has room for three times a constraint's own stiffness. Bodies that hold each other count as one.
void BodyContacts::FindStiffnesses(Executor& executor) {
  ForBusy(executor, [&](Chunk& chunk) {
    YieldPoint(5 * chunk.contacts.size());
    chunk.traces.assign(chunk.pushes.size(), 0);
    for (const Contact& contact : chunk.contacts)
      chunk.traces[contact.sum] += contact.slope * contact.slope * contact.lever.w;
  });
  std::vector<double> traces(movers_.size());
  const auto leader = [&](uint32_t body) {
    const std::span<const Collider> bodies = collider_set_.colliders();
    return bodies[body].among != nullptr ? IslandOf(bodies, body)[0] : body;
  };
  for (const uint32_t index : busy_) {
    const Chunk& chunk = chunks_[index];
    for (size_t i = 0; i < chunk.pushes.size(); ++i) traces[leader(chunk.pushes[i].first)] += chunk.traces[i];
  }
  for (const uint32_t body : dynamic_)
    movers_[body].stiffness = std::max(movers_[body].stiffness, traces[leader(body)] / 3);
}

bool BodyContacts::FindTerms(const Particles& particles, size_t first, bool with_gradient,
                             BodyTerms& terms) const {
  if (busy_.empty() || chunks_[first / kChunk].contacts.empty()) return false;
  terms.density.fill(0);
  if (with_gradient) terms.gradient.fill({});
  for (const Contact& contact : chunks_[first / kChunk].contacts) {
    YieldPoint(20);
    const size_t place = contact.particle - first;
    terms.density[place] +=
        static_cast<float>(contact.weight * Cover(Distance(contact, particles.position[contact.particle])));
    if (!with_gradient) continue;
    Float4& gradient = terms.gradient[place];
    gradient = ToFloat4(gradient.xyz() + contact.slope * contact.normal,
                        gradient.w + movers_[contact.body].stiffness);
  }
  return true;
}

void BodyContacts::Push(const Particles& particles, size_t first, float share, Float4* positions) {
  if (busy_.empty()) return;
  Chunk& chunk = chunks_[first / kChunk];
  for (Contact& contact : chunk.contacts) {
    YieldPoint(20);
    const float push = share * particles.spare[contact.particle].w * contact.slope;
    if (push == 0) continue;
    contact.pushed += push;
    Float4& position = positions[contact.particle];
    position = Inside(position.xyz() + push * position.w * contact.normal, position.w);
    chunk.pushes[contact.sum].second += push * Impulse{contact.normal, contact.lever.xyz()};
  }
}

void BodyContacts::AddStartDensity(Particles& particles, size_t first) const {
  if (busy_.empty()) return;
  for (const Contact& contact : chunks_[first / kChunk].contacts) {
    YieldPoint(5);
    particles.start_density[contact.particle] += contact.start_cover;
  }
}

// Each contact stands for a square spacing of surface. The inflow of a body that is surrounded sums to
// nothing, and so does its area vector.
BodyContacts::Pressers BodyContacts::FindPressers(const Particles& particles,
                                                  absl::FunctionRef<bool(uint32_t)> is_member) const {
  struct Face {
    double area = 0, inflow = 0, give = 0;
    Vec3 area_vector;
  };
  const std::span<const Collider> colliders = collider_set_.colliders();
  std::vector<Face> faces(colliders.size());
  for (const uint32_t index : busy_) {
    for (const Contact& contact : chunks_[index].contacts) {
      YieldPoint(20);
      if (!is_member(contact.particle)) continue;
      const Vec3 point = origin_ + spacing_ * particles.position[contact.particle].xyz();
      Face& face = faces[contact.body];
      face.area += contact.weight;
      face.give += contact.weight * contact.lever.w;
      face.area_vector += contact.weight * contact.normal;
      face.inflow += contact.weight * Dot(colliders[contact.body].motion.VelocityAt(point), contact.normal);
    }
  }
  Pressers pressers;
  double inflow = 0;
  for (uint32_t body = 0; body < faces.size(); ++body) {
    YieldPoint(20);
    const Face& face = faces[body];
    if (face.inflow > inflow) {
      inflow = face.inflow;
      pressers.fastest = body;
      pressers.fastest_yields = face.give > 1e-4 * face.area * movers_[body].inverse_mass;
    }
    if (!colliders[body].is_dynamic() || face.area < 1) continue;
    const Vec3 force = colliders[body].acceleration / (spacing_ * movers_[body].inverse_mass);
    const double load = Dot(force, face.area_vector) / (face.area * face.area);
    if (load > pressers.load) std::tie(pressers.load, pressers.heaviest) = std::pair(load, body);
  }
  return pressers;
}

std::vector<Impulse> BodyContacts::Pushes() const {
  std::vector<Impulse> pushes(movers_.size());
  for (const uint32_t index : busy_) {
    YieldPoint(10 * chunks_[index].pushes.size());
    for (const auto& [body, push] : chunks_[index].pushes) pushes[body] += push;
  }
  return pushes;
}

bool BodyContacts::MoveBodies(Particles& particles, Float4* positions, Executor& executor) {
  if (dynamic_.empty()) return false;
  GivePushes();
  if (!Revise(particles, positions, nullptr)) return false;

  // A body that has come loose softens the constraints of the particles at it.
  const std::vector<Mover> before = movers_;
  FindStiffnesses(executor);
  ForBusy(executor, [&](Chunk& chunk) {
    YieldPoint(10 * chunk.contacts.size());
    for (const Contact& contact : chunk.contacts) {
      float& softness = particles.spare_number[contact.particle];
      softness /= static_cast<float>(
          1 + softness * (movers_[contact.body].stiffness - before[contact.body].stiffness));
    }
  });
  return true;
}

void BodyContacts::Finish() {
  GivePushes();
  YieldPoint(50 * movers_.size());
  for (Collider& body : collider_set_.colliders()) body.Drift(h_);
}

// The stress is the viscosity times the slip over half a spacing, taken by backward Euler.
void BodyContacts::Drag(Particles& particles, double duration) {
  for (const uint32_t index : busy_) {
    for (const Contact& contact : chunks_[index].contacts) {
      YieldPoint(20);
      Collider& body = collider_set_.colliders()[contact.body];
      const Float4& position = particles.position[contact.particle];
      Float4& velocity = particles.velocity[contact.particle];
      const Vec3 point = origin_ + spacing_ * position.xyz(), arm = point - body.motion.pose.position;
      Vec3 slip = velocity.xyz() - body.motion.VelocityAt(point) / spacing_;
      slip -= Dot(slip, contact.normal) * contact.normal;
      const double drag = 2 * velocity.w * duration * contact.weight *
                          std::min(2 * Nearness(Distance(contact, position)), 1.0);
      if (drag == 0 || Square(slip) == 0) continue;

      const Vec3 impulse =
          drag / (1 + drag * (position.w + unit_mass_ * body.InverseEffectiveMass(arm, Unit(slip)))) * slip;
      velocity = ToFloat4(velocity.xyz() - position.w * impulse, velocity.w);
      body.Push(Impulse::At(arm, unit_mass_ * spacing_ * impulse));
    }
  }
}

}  // namespace orrery::liquid
