#include "server/physics/mpm/contact_rows.h"

#include <algorithm>
#include <cmath>

#include "server/physics/mpm/tuning.h"
#include "server/physics/parallel/flush_denormals.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/solver/shown_bodies.h"

namespace orrery::mpm {
namespace {

using Row = Patch::Row;

// Fewer rows are not worth sharing among threads.
constexpr size_t kParallelRows = 4096;

unsigned ColorOf(Key key) {
  return BlockAlong(key, 0) % 2 + BlockAlong(key, 1) % 2 * 2 + BlockAlong(key, 2) % 2 * 4;
}

Quad ImpulseOf(const Row& row) { return row.normal_impulse * row.normal + row.friction_impulse; }

// The nearest impulse in Coulomb's cone for this normal one.
Quad InCone(const Row& row, Quad friction, float normal) {
  if (row.adheres) return friction;
  const float most = normal > 0 ? row.friction * normal : 0, square = Dot3(friction, friction);
  return square > most * most ? most / std::sqrt(square) * friction : friction;
}

}  // namespace

void Patch::Add(const Contact& contact, const Space& space, std::span<const Term> own_terms,
                std::span<const Term> own_points) {
  const bool adheres = std::isinf(contact.friction) && contact.gap < space.spacing;
  const auto first = static_cast<uint32_t>(terms.size());
  terms.insert(terms.end(), own_terms.begin(), own_terms.end());
  points.insert(points.end(), own_points.begin(), own_points.end());
  rows.push_back({.normal = AsQuad(ToFloat4(contact.normal)),
                  .arm = AsQuad(ToFloat4(contact.arm)),
                  .friction_impulse = Quad{},
                  .gap = adheres ? 0.0f : static_cast<float>(std::max(contact.gap, 0.0)),
                  .friction = std::min(contact.friction, 1e3f),
                  .first_term = first,
                  .end_term = static_cast<uint32_t>(terms.size()),
                  .body = contact.body,
                  .first_point = static_cast<uint32_t>(points.size() - own_points.size()),
                  .end_point = static_cast<uint32_t>(points.size()),
                  .is_far = contact.is_solid && contact.gap > 2 * kTuning.near_gap * space.shortest_side,
                  .adheres = adheres});
}

void ContactRows::Clear(std::span<Collider> bodies) {
  bodies_ = bodies;
  moves_.assign(bodies.size(), {});
  patches_.clear();
  last_kick_ = 0;
  is_stale_ = false;
}

void ContactRows::Add(std::vector<Patch> patches) {
  for (Patch& patch : patches) {
    YieldPoint(10);
    if (!patch.rows.empty()) patches_.push_back(std::move(patch));
  }
}

// Each row takes its body for a half-space, which is too much at an edge. So a node gets the least of its
// shares.
void ContactRows::AddCovers() {
  MeteredVector<float> shares;
  for (const Patch& patch : patches_) {
    YieldPoint(10 + 5 * patch.covers.size());
    if (!patch.covers.empty() && shares.empty())
      shares.assign(kBlockNodes * grid_.topology.blocks.size(), -1);
    for (const auto& [own, share] : patch.covers) {
      const uint32_t node = grid_.LeaderOf(own);
      if (shares[node] >= 0 && shares[node] <= share) continue;
      grid_.shift[node].w += share - std::max(std::exchange(shares[node], share), 0.0f);
    }
  }
}

void ContactRows::PrepareRow(Patch& patch, Row& row) const {
  float mobility = 0;
  for (uint32_t i = row.first_term; i < row.end_term; ++i) {
    Patch::Term& term = patch.terms[i];
    term.node = grid_.LeaderOf(term.node);
    mobility += term.weight * term.weight * grid_.velocity[term.node].w;
  }
  float along = 0;
  for (uint32_t i = row.first_point; i < row.end_point; ++i)
    along += patch.points[i].weight * patch.points[i].weight * sheet_nodes_.velocity[patch.points[i].node].w;
  float across = along;
  if (row.body != kNone && bodies_[row.body].is_dynamic()) {
    const Collider& body = bodies_[row.body];
    const Vec3 arm = AsFloat4(row.arm).xyz();
    const double own = body.InverseEffectiveMass(arm, AsFloat4(row.normal).xyz());
    double trace = 0;
    for (const Vec3& axis : {Vec3{1, 0, 0}, Vec3{0, 1, 0}, Vec3{0, 0, 1}})
      trace += body.InverseEffectiveMass(arm, axis);
    along = static_cast<float>(space_.ParticleVolume() * own);
    across = static_cast<float>(space_.ParticleVolume() * (trace - own - body.inverse_mass));
  }
  row.normal_mass = mobility > 0 ? 1 / (mobility + along) : 0;
  row.tangent_mass = mobility > 0 ? 1 / (mobility + across) : 0;
}

void ContactRows::Prepare(Executor& executor) {
  struct Place {
    auto operator<=>(const Place&) const = default;

    bool is_static;
    unsigned color;
    Key key;
    uint32_t patch;
  };
  std::vector<Place> places(patches_.size());
  std::atomic<bool> has_bodies = false;
  executor.ForRanges(patches_.size(), 32, [&](size_t begin, size_t end) {
    for (auto index = static_cast<uint32_t>(begin); index < end; ++index) {
      Patch& patch = patches_[index];
      places[index] = {patch.points.empty(), ColorOf(patch.key), patch.key, index};
      for (Row& row : patch.rows) {
        PrepareRow(patch, row);
        if (row.body != kNone && bodies_[row.body].is_dynamic()) places[index].is_static = false;
      }
      if (patch.rows[0].body != kNone) has_bodies = true;
    }
  });
  has_bodies_ = has_bodies;
  std::ranges::sort(places, Yielding());

  std::vector<Patch> unordered = std::exchange(patches_, {});
  dynamic_patches_ = rows_ = 0;
  first_patches_.clear();
  first_groups_ = {};
  for (uint32_t i = 0; i < places.size(); ++i) {
    YieldPoint(20);
    rows_ += patches_.emplace_back(std::move(unordered[places[i].patch])).rows.size();
    if (!places[i].is_static) {
      ++dynamic_patches_;
    } else if (i == dynamic_patches_ || places[i].key != places[i - 1].key) {
      first_patches_.push_back(i);
      for (unsigned color = places[i].color + 1; color < first_groups_.size(); ++color)
        ++first_groups_[color];
    }
  }
  first_patches_.push_back(patches_.size());
}

template <typename Visit>
ContactRows::Progress ContactRows::Sweep(Executor& executor, const Visit& visit) {
  const auto visit_all = [&](size_t begin, size_t end) {
    const FlushDenormals flush;
    Progress progress;
    for (size_t patch = begin; patch < end; ++patch) {
      YieldPoint(10 * patches_[patch].terms.size());
      progress.Add(visit(patches_[patch]));
    }
    return progress;
  };
  if (rows_ < kParallelRows) return visit_all(0, patches_.size());
  Progress progress = visit_all(0, dynamic_patches_);
  for (size_t color = 0; color < 8; ++color) {
    const uint32_t* const firsts = &first_patches_[first_groups_[color]];
    progress =
        executor.Reduce(first_groups_[color + 1] - first_groups_[color], 8, progress,
                        [&](size_t begin, size_t end) { return visit_all(firsts[begin], firsts[end]); });
  }
  return progress;
}

Quad ContactRows::Sum(const Patch& patch, const Row& row, const Float4* values,
                      const Float4* of_points) const {
  Quad even = {}, odd = {};
  const Patch::Term *term = &patch.terms[row.first_term], *const end = term + (row.end_term - row.first_term);
  for (; term + 1 < end; term += 2) {
    even += term[0].weight * AsQuad(values[term[0].node]);
    odd += term[1].weight * AsQuad(values[term[1].node]);
  }
  if (term < end) even += term->weight * AsQuad(values[term->node]);
  for (uint32_t i = row.first_point; i < row.end_point; ++i)
    odd += patch.points[i].weight * AsQuad(of_points[patch.points[i].node]);
  return (even + odd) * Quad{1, 1, 1, 0};
}

Quad ContactRows::Displacement(const Patch& patch, const Row& row) const {
  const Quad own = Sum(patch, row, grid_.shift.data(), sheet_nodes_.shift.data());
  if (row.body == kNone) return own;
  const Twist& move = moves_[row.body];
  return own - AsQuad(ToFloat4(move.velocity + Cross(move.spin, AsFloat4(row.arm).xyz())));
}

void ContactRows::Spread(const Patch& patch, const Row& row, Quad impulse) {
  Float4* const velocities = grid_.velocity.data();
  for (const Patch::Term& term : std::span(patch.terms).first(row.end_term).subspan(row.first_term)) {
    Float4& node = velocities[term.node];
    node = AsFloat4(AsQuad(node) + term.weight * node.w * impulse);
  }
  for (uint32_t i = row.first_point; i < row.end_point; ++i) {
    Float4& point = sheet_nodes_.velocity[patch.points[i].node];
    point = AsFloat4(AsQuad(point) + patch.points[i].weight * point.w * impulse);
  }
}

void ContactRows::Push(const Patch& patch, const Row& row, Quad impulse) {
  Spread(patch, row, impulse);
  if (row.body != kNone && bodies_[row.body].is_dynamic())
    bodies_[row.body].Push(
        Impulse::At(AsFloat4(row.arm).xyz(), -space_.ParticleVolume() * AsFloat4(impulse).xyz()));
}

ContactRows::Progress ContactRows::Start(Patch& patch, float ratio, float drift) {
  Progress progress;
  const auto near = static_cast<float>(kTuning.near_gap * space_.shortest_side);
  for (Row& row : patch.rows) {
    const float gap = row.adheres ? 0 : row.gap + Dot3(row.normal, Displacement(patch, row));
    row.allowed = std::max(gap, 0.0f) / drift;
    row.is_idle = false;
    progress.is_stale = progress.is_stale || (row.is_far && gap < near);
    row.normal_impulse *= ratio;
    row.friction_impulse *= ratio;
    if (row.normal_impulse != 0 || row.adheres) Push(patch, row, ImpulseOf(row));
  }
  return progress;
}

ContactRows::Progress ContactRows::Relax(Patch& patch) {
  float change = 0, size = 0;
  for (Row& row : patch.rows) {
    if (row.is_idle || row.normal_mass == 0) continue;
    Quad velocity = Sum(patch, row, grid_.velocity.data(), sheet_nodes_.velocity.data());
    if (row.body != kNone) {
      const ColliderMotion& body = bodies_[row.body].motion;
      velocity -= AsQuad(ToFloat4(body.velocity + Cross(body.spin, AsFloat4(row.arm).xyz())));
    }
    const float parting = Dot3(row.normal, velocity);
    if (row.normal_impulse == 0 && !row.adheres && parting + row.allowed >= 0) {
      row.is_idle = std::abs(parting) < row.allowed / 4;
      continue;
    }
    const Quad before = ImpulseOf(row);
    row.normal_impulse -= row.normal_mass * (parting + row.allowed);
    if (!row.adheres) row.normal_impulse = std::max(row.normal_impulse, 0.0f);
    if (row.friction > 0) {
      const Quad slip = velocity - parting * row.normal;
      row.friction_impulse = InCone(row, row.friction_impulse - row.tangent_mass * slip, row.normal_impulse);
    }
    const Quad impulse = ImpulseOf(row), step = impulse - before;
    Push(patch, row, step);
    change += Dot3(step, step) / row.normal_mass;
    size += Dot3(impulse, impulse) / row.normal_mass;
  }
  return {change, size};
}

void ContactRows::Solve(double kick, double drift, Executor& executor) {
  if (rows_ == 0) return;
  const auto ratio = static_cast<float>(last_kick_ > 0 ? kick / last_kick_ : 0);
  last_kick_ = kick;
  is_stale_ =
      Sweep(executor, [&](Patch& patch) { return Start(patch, ratio, static_cast<float>(drift)); }).is_stale;
  Converge(kTuning.contact_tolerance, executor);
  PushBodies(1, /*dynamic_too=*/false);
}

void ContactRows::Converge(double tolerance, Executor& executor) {
  ReviseConstraints(bodies_);
  for (int sweep = 0; sweep < kTuning.max_sweeps; ++sweep) {
    const Progress progress = Sweep(executor, [&](Patch& patch) { return Relax(patch); });
    // The last sweep must be free to take back what was too much for a constraint.
    const bool has_given_way = sweep + 1 < kTuning.max_sweeps && ReviseConstraints(bodies_);
    if (!has_given_way && !(progress.change > tolerance * tolerance * progress.size)) return;
  }
}

std::vector<Impulse> ContactRows::BodyImpulses(double scale, bool dynamic_too) const {
  std::vector<Impulse> impulses(bodies_.size());
  for (size_t patch = 0; patch < patches_.size() && has_bodies_; ++patch) {
    YieldPoint(10 * patches_[patch].rows.size());
    if (patches_[patch].rows[0].body == kNone) continue;
    for (const Row& row : patches_[patch].rows) {
      if (row.normal_impulse == 0 || (bodies_[row.body].is_dynamic() && !dynamic_too)) continue;
      impulses[row.body] += Impulse::At(AsFloat4(row.arm).xyz(),
                                        -scale * space_.ParticleVolume() * AsFloat4(ImpulseOf(row)).xyz());
    }
  }
  return impulses;
}

void ContactRows::PushBodies(double scale, bool dynamic_too) {
  const std::vector<Impulse> impulses = BodyImpulses(scale, dynamic_too);
  YieldPoint(20 * bodies_.size());
  for (size_t body = 0; body < bodies_.size(); ++body) bodies_[body].Push(impulses[body]);
}

void ContactRows::KickBodies(double h) {
  YieldPoint(20 * bodies_.size());
  for (Collider& body : bodies_) body.Kick(h);
}

void ContactRows::DriftBodies(double h) {
  for (size_t i = 0; i < bodies_.size(); ++i) {
    YieldPoint(50);
    moves_[i] = moves_[i] + h * bodies_[i].motion.twist();
    bodies_[i].Drift(h);
  }
}

// A row is as stiff as the matter at its nodes, so it does not make the equations harder to solve. Friction
// is bounded by the load of the round before, which makes each round convex. Matter that is not loaded yet
// has no such bound, and so at first sticks where it touches.
void ContactRows::SetStiffnesses(std::span<const float> compliances, double per_second, bool is_loaded) {
  for (Patch& patch : patches_) {
    YieldPoint(5 * patch.terms.size());
    for (Row& row : patch.rows) {
      float compliance = 0;
      for (uint32_t i = row.first_term; i < row.end_term; ++i)
        compliance += patch.terms[i].weight * patch.terms[i].weight * compliances[patch.terms[i].node];
      row.normal_mass = row.tangent_mass = compliance > 0 ? 1 / compliance : 0;
      row.normal_impulse *= static_cast<float>(per_second);
      row.friction_impulse *= static_cast<float>(per_second);
      const bool sticks = !is_loaded && row.gap < 1e-3 * space_.spacing;
      row.load = sticks ? row.normal_mass * static_cast<float>(space_.spacing) : row.normal_impulse;
    }
  }
}

// It adds accelerations to the grid's velocities.
void ContactRows::AddPenalties(bool updates, std::span<Impulse> on_bodies, Executor& executor) {
  Sweep(executor, [&](Patch& patch) {
    for (Row& row : patch.rows) {
      const Quad shift = Displacement(patch, row);
      const float lift = Dot3(row.normal, shift),
                  push = row.normal_impulse - row.normal_mass * (row.gap + lift),
                  normal = row.adheres ? push : std::max(push, 0.0f);
      const Quad friction = InCone(row, row.friction_impulse - row.tangent_mass * (shift - lift * row.normal),
                                   updates ? normal : row.load),
                 force = normal * row.normal + friction;
      if (updates) {
        row.normal_impulse = row.load = normal;
        row.friction_impulse = friction;
      }
      if (Dot3(force, force) == 0) continue;
      Spread(patch, row, force);
      if (row.body != kNone && bodies_[row.body].is_dynamic())
        on_bodies[row.body] += Impulse::At(AsFloat4(row.arm).xyz(), -AsFloat4(force).xyz());
    }
    return Progress();
  });
}

}  // namespace orrery::mpm
