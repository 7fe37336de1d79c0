#include "server/physics/rigid/ricochets.h"

#include "server/physics/geometry/distance.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/islands.h"
#include "server/physics/rigid/narrow_phase.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {
namespace {

class Ricochets {
 public:
  Ricochets(Model& model, const BroadPhase& broad_phase, double dt)
      : model_(model), broad_phase_(broad_phase), dt_(dt) {}

  // A hit that would have gone `depth` into the other body moves this one by its share of 1 + e times that.
  void Hit(uint32_t index, const Body& other, double depth) {
    Body& body = model_.bodies[index];
    if (!body.is_dynamic() || body.pile_size > static_cast<int64_t>(kTuning.max_direct_mechanisms)) return;
    const double share = body.inverse_mass / (body.inverse_mass + other.inverse_mass);
    const double stray = (1 + std::max(body.restitution, other.restitution)) * share * depth;
    if (stray < std::max(model_.Margin(body.size, dt_), 1.2 * body.stray)) return;
    body.stray = stray;
    strays_.push_back(index);
  }

  // The work is bounded, since an island that grows beyond that goes to the iterative solver.
  const std::vector<uint32_t>& Spread() {
    const size_t most = 2 * kTuning.max_direct_mechanisms + 8 * strays_.size();
    for (size_t i = 0; i < std::min(strays_.size(), most); ++i) {
      const uint32_t index = strays_[i];
      const Body& body = model_.bodies[index];
      for (uint32_t piece = body.first_piece; piece < body.first_piece + body.pieces; ++piece)
        SpreadFrom(index, model_.pieces[piece]);
    }
    return strays_;
  }

 private:
  // What hits a body cannot send it farther than itself, but for a light one that bounces off a heavy one.
  void SpreadFrom(uint32_t index, const Piece& piece) {
    const Body& body = model_.bodies[index];
    const Vec3 room = body.stray * Vec3{1, 1, 1};
    const Aabbf& box = piece.swept;
    broad_phase_.FindMovable(RoundedOutward({Vec3{box.min[0], box.min[1], box.min[2]} - room,
                                             Vec3{box.max[0], box.max[1], box.max[2]} + room}),
                             near_);
    for (const uint32_t found : near_) {
      YieldPoint(300);
      const Piece& other = model_.pieces[found];
      const Body& hit = model_.bodies[other.body];
      if (!hit.is_dynamic() || hit.stray >= body.stray || !broad_phase_.CanCollide(index, other.body))
        continue;
      const bool leads = piece.placed.convex->kind >= other.placed.convex->kind;
      const Separation gap =
          leads ? SeparationOf(piece.placed, other.placed) : SeparationOf(other.placed, piece.placed);
      const double closing =
          (leads ? 1 : -1) * Dot(body.velocity - hit.velocity, gap.normal) + piece.whirl + other.whirl;
      Hit(other.body, body, std::min(body.stray + dt_ * closing - std::max(gap.distance, 0.0), body.stray));
    }
  }

  Model& model_;
  const BroadPhase& broad_phase_;
  const double dt_;
  std::vector<uint32_t> strays_, near_;
};

}  // namespace

double LongestStepOfBounces(const Model& model) {
  if (!model.has_bounces || model.dynamic_bodies <= kTuning.max_direct_mechanisms) return HUGE_VAL;
  double rates = 0;
  size_t count = 0;
  for (const Pair& pair : model.pairs) {
    YieldPoint(10);
    if ((model.is_moving[pair.body_a] & model.is_moving[pair.body_b]) == 0) continue;
    const Body &a = model.bodies[pair.body_a], &b = model.bodies[pair.body_b];
    rates += math::Squared(std::max(a.restitution, b.restitution)) * Norm(b.velocity - a.velocity) /
             std::min(a.size, b.size);
    ++count;
  }
  return count > 2 * kTuning.max_direct_mechanisms
             ? kTuning.max_bounce_travel * static_cast<double>(count) / rates
             : HUGE_VAL;
}

void AllowForRicochets(Model& model, BroadPhase& broad_phase, double dt, Executor& executor) {
  Ricochets ricochets(model, broad_phase, dt);
  const uint8_t least_hit = model.dynamic_bodies > kTuning.max_direct_scene ? 2 : 1;
  YieldPoint(2 * model.pairs.size());
  for (size_t i = 0; i < model.pairs.size(); ++i) {
    const Pair& pair = model.pairs[i];
    if (pair.is_hit < least_hit) continue;
    YieldPoint(100);
    const double depth = DepthOfHit(model, pair, model.contacts[i], dt);
    ricochets.Hit(pair.body_a, model.bodies[pair.body_b], depth);
    ricochets.Hit(pair.body_b, model.bodies[pair.body_a], depth);
  }
  std::vector<uint32_t> strays = ricochets.Spread(), sleeping_islands;
  if (strays.empty()) return;
  std::vector<uint8_t> has_strayed(model.bodies.size());
  std::erase_if(strays, [&](uint32_t body) { return std::exchange(has_strayed[body], 1) != 0; });
  for (const uint32_t body : strays) sleeping_islands.push_back(model.bodies[body].sleeping_island);
  WakeIslands(model, std::move(sleeping_islands));
  broad_phase.Update(strays, dt, executor);
  UpdateContactsOf(model, has_strayed, dt, executor);
}

}  // namespace orrery::rigid
