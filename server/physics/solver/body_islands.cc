#include "server/physics/solver/body_islands.h"

#include <algorithm>

namespace orrery {
namespace {

// Each push moves all of an island, so it costs as much as that has bodies.
constexpr uint32_t kMostMembers = 64;

// In a crowd, a body that bears another counts as this many times as heavy. Were it rigid, two of them that
// move differently would tear at the upper one without bound.
constexpr double kFloorMassRatio = kMostMembers;

// Returns the bodies' islands, and how many are in that of each root.
std::pair<UnionFind, std::vector<uint32_t>> JoinAndCount(std::span<const Constraint> rows, size_t count) {
  UnionFind islands = JoinBodies(rows, count);
  std::vector<uint32_t> sizes(count);
  for (uint32_t body = 0; body < count; ++body) ++sizes[islands.Root(body)];
  return {std::move(islands), std::move(sizes)};
}

}  // namespace

UnionFind JoinBodies(std::span<const Constraint> rows, size_t count) {
  UnionFind islands(count);
  for (const Constraint& row : rows) {
    YieldPoint(20);
    row.ForEnds([&](uint32_t body, const Impulse& /*jacobian*/) { islands.Unite(row.body(), body); });
  }
  return islands;
}

// A crowd is split at the contacts between its bodies. The upper body of each keeps it, as one with a floor
// that moves as the lower body does now.
void BodyIslands::SplitPiles(MeteredVector<Constraint>& rows) const {
  auto [islands, sizes] = JoinAndCount(rows, bodies_.size() + hidden_.size());
  size_t kept = 0;
  double lift = 0;  // The upward part of the normal of the contact whose rows these are, on its second body.
  for (Constraint row : rows) {
    YieldPoint(50);
    if (row.is_in_pile() && sizes[islands.Root(row.a)] > kMostMembers) {
      const Vec3& fall = BodyAt(row.b).acceleration;
      if (row.friction == 0) lift = -Dot(row.on_b.linear, fall) / (Norm(fall) + 1e-300);
      if (std::abs(lift) < 0.5) continue;
      uint32_t& lower = lift > 0 ? row.a : row.b;
      row.speed -= Dot(lift > 0 ? row.on_a : row.on_b, BodyAt(lower).motion.twist());
      row.has_inertia = true;
      row.damping = kFloorMassRatio / BodyAt(lower).inverse_mass;
      lower = Constraint::kWorld;
    }
    rows[kept++] = std::move(row);
  }
  rows.resize(kept);
}

// If that is not enough, it is split at its joints too.
void BodyIslands::Find() {
  Constraints all = solver_->ListConstraints(h_, /*with_impacts=*/true);
  hidden_ = std::move(all.hidden);
  const size_t count = bodies_.size() + hidden_.size();
  SplitPiles(all.rows);
  is_in_crowd_.resize(count);
  auto [crowds, sizes] = JoinAndCount(all.rows, count);
  std::erase_if(all.rows, [&, &crowds = crowds, &sizes = sizes](const Constraint& row) {
    YieldPoint(50);
    if (row.a == Constraint::kWorld || row.b == Constraint::kWorld ||
        sizes[crowds.Root(row.a)] <= kMostMembers)
      return false;
    row.ForEnds([&](uint32_t body, const Impulse& /*jacobian*/) { is_in_crowd_[body] = 1; });
    return true;
  });

  UnionFind islands = JoinBodies(all.rows, count);
  island_of_.resize(count);
  for (const Constraint& row : all.rows) {
    YieldPoint(20);
    Island*& island = island_of_[islands.Root(row.body())];
    if (island == nullptr) island = &islands_.emplace_back();
  }
  std::vector<uint32_t> places(count);
  for (uint32_t body = 0; body < count; ++body) {
    YieldPoint(20);
    Island* const island = island_of_[body] = island_of_[islands.Root(body)];
    if (island == nullptr) continue;
    places[body] = static_cast<uint32_t>(island->members.size());
    island->members.push_back(body);
  }
  for (const Constraint& row : all.rows) {
    YieldPoint(50);
    island_of_[row.body()]->rows.push_back(row.Renumbered(places));
  }
}

const BodyIslands::Island* BodyIslands::IslandOf(uint32_t body) {
  if (!bodies_[body].is_held && !bodies_[body].has_neighbors) return nullptr;
  if (island_of_.empty()) Find();
  return island_of_[body];
}

}  // namespace orrery
