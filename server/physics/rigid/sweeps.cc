#include "server/physics/rigid/sweeps.h"

#include "server/physics/geometry/distance.h"
#include "server/physics/parallel/yield.h"

namespace orrery::rigid {
namespace {

// The share of its shift that a ball inside the body can make. The others stand where they are now.
double FreeShare(const Model& model, const BroadPhase& broad_phase, uint32_t index,
                 std::vector<uint32_t>& near) {
  const Body& body = model.bodies[index];
  const Piece& own =
      *std::ranges::max_element(std::span(model.pieces).subspan(body.first_piece, body.pieces), {},
                                [](const Piece& piece) { return piece.placed.convex->inner; });
  const Convex& thickest = *own.placed.convex;
  const Vec3 end = body.pose * thickest.pose.position, room{body.size, body.size, body.size};
  broad_phase.Find(RoundedOutward({Min(end, end - body.shift) - room, Max(end, end - body.shift) + room}),
                   near);
  double share = 1;
  for (const uint32_t piece : near) {
    YieldPoint(500);
    if (!broad_phase.CanCollide(own, model.pieces[piece])) continue;
    const Body& other = model.bodies[model.pieces[piece].body];
    const Convex& convex = *model.pieces[piece].placed.convex;
    const Vec3 travel = body.shift - (other.motion == Motion::kFixed ? Vec3() : other.shift);
    // The small ball is for one that starts some way in.
    for (const double radius : {0.95 * thickest.inner, 0.05 * thickest.inner}) {
      const Convex ball{.radius = radius, .inner = radius};
      if (const auto hit = ShapeCast({convex, other.pose * convex.pose}, {ball, {end - travel}}, travel))
        share = std::min(share, hit->first);
    }
  }
  return share;
}

}  // namespace

bool WasThrown(const Model& model, const Body& body, double dt) {
  const Vec3 astray = body.shift - dt * model.pieces[body.first_piece].velocity.xyz();
  // The direct solver has followed it as far as its pairs go.
  if (body.pile_size == 0) return Norm(astray) > body.stray + body.size;
  return std::max(Square(astray), body.turn > 0.1 ? Square(body.shift) : 0) > 0.1 * body.size * body.size;
}

void StopTunnelling(Model& model, const BroadPhase& broad_phase, std::span<const uint32_t> thrown,
                    Executor& executor) {
  std::vector<double> shares(thrown.size());
  executor.ForRanges(thrown.size(), 8, [&](size_t begin, size_t end) {
    std::vector<uint32_t> near;
    for (size_t i = begin; i < end; ++i) shares[i] = FreeShare(model, broad_phase, thrown[i], near);
  });
  for (size_t i = 0; i < thrown.size(); ++i) {
    Body& body = model.bodies[thrown[i]];
    body.pose.position -= (1 - shares[i]) * body.shift;
    body.shift = shares[i] * body.shift;
  }
}

std::optional<RayHit> FirstHit(const Model& model, const BroadPhase& broad_phase, const Vec3& from,
                               const Vec3& direction, double reach, uint32_t mask, uint32_t skipped) {
  std::vector<uint32_t> near;
  broad_phase.FindAlong(from, reach * direction, near);
  const Convex point;
  std::optional<RayHit> first;
  for (const uint32_t index : near) {
    YieldPoint(300);
    const Piece& piece = model.pieces[index];
    const Body& body = model.bodies[piece.body];
    if ((body.group & mask) == 0 || (skipped != kNone && (body.id == skipped || body.mask == 0))) continue;
    const auto hit = ShapeCast(piece.placed, {point, {from}}, reach * direction);
    if (!hit) continue;
    reach *= hit->first;
    first = {body.id, reach, hit->second.normal};
  }
  return first;
}

}  // namespace orrery::rigid
