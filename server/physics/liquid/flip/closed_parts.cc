#include "server/physics/liquid/flip/closed_parts.h"

#include <algorithm>
#include <map>

#include "server/physics/parallel/union_find.h"

namespace orrery::flip {
namespace {

struct ClosedPart {
  double cells = 0, inflow = 0, excess = 0, volume = 0, room = 0;
  uint32_t last_row = 0;
  bool has_piston = false, yields = false;
};

// What a uniform pressure in a part would give a body, by part and body. The sets' member 0 stands for the
// air.
using Pushes = std::map<std::pair<uint32_t, uint32_t>, Impulse>;

Pushes FindPushes(std::span<const BodyLinks::Link> links, const UnionFind& sets) {
  Pushes pushes;
  for (const auto& [lower, upper, face] : links) {
    YieldPoint(50);
    for (const auto& [row, sign] : {std::pair(lower, 1.0), std::pair(upper, -1.0)}) {
      const uint32_t root = row == BodyLinks::kDry ? 0 : sets.Root(row + 1);
      if (root == 0) continue;
      Impulse& push = pushes[{root, face.body}];
      push.linear[face.axis] += sign * face.share;
      push.angular += sign * face.share * face.lever.xyz();
    }
  }
  return pushes;
}

std::optional<uint32_t> FindCrusher(const Space& space, const Grid& grid, const Pushes& pushes,
                                    uint32_t part) {
  std::optional<uint32_t> crusher;
  double most = 0;
  for (const auto& [part_and_body, push] : pushes) {
    const double inflow =
        -Dot(Impulse{push.linear / space.cell, push.angular}, grid.twists[part_and_body.second]);
    if (part_and_body.first != part || inflow <= most) continue;
    most = inflow;
    crusher = part_and_body.second;
  }
  return crusher;
}

}  // namespace

ClosedParts SettleClosedParts(const Space& space, const Grid& grid, const BodyLinks& links,
                              std::span<linear::SparsePoisson::Row> rows, std::span<float> inflow,
                              std::span<float> excess, std::span<const uint32_t> yielding, double relief,
                              Executor& executor) {
  const auto is_anchored = [](const linear::SparsePoisson::Row& row) { return row.anchor > 0; };
  if (links.all().empty() && std::any_of(rows.rbegin(), rows.rend(), is_anchored)) return {};

  const MemoryClaim claim(sizeof(uint32_t) * rows.size());
  const UnionFind sets(rows.size() + 1);
  executor.ForRanges(rows.size(), 4096, [&](size_t begin, size_t end) {
    for (auto row = static_cast<uint32_t>(begin); row < end; ++row) {
      if (is_anchored(rows[row])) sets.UniteConcurrently(row + 1, 0);
      for (int way = 0; way < 6; way += 2) {
        if (rows[row].weight[way] > 0) sets.UniteConcurrently(row + 1, rows[row].neighbor[way] + 1);
      }
    }
  });

  std::map<uint32_t, ClosedPart> parts;
  for (uint32_t block = 0; block < grid.blocks.size(); ++block) {
    YieldPoint(300);
    SparseBlocks::ForCells(block, grid.is_wet[block], [&](uint32_t cell) {
      const Grid::Center& center = grid.centers[cell];
      const uint32_t row = center.row, root = sets.Root(row + 1);
      if (root == 0) return;
      ClosedPart& part = parts[root];
      part = {part.cells + 1,
              part.inflow + inflow[row],
              part.excess + excess[row],
              part.volume + center.fill * center.room,
              part.room + center.room,
              std::max(part.last_row, row)};
    });
  }
  if (parts.empty()) return {};

  // A dynamic body is a part's piston if a uniform pressure in the part would push or turn it.
  for (const auto& [part_and_body, push] : FindPushes(links.dynamic(), sets))
    parts[part_and_body.first].has_piston |= Square(push.linear) + Square(push.angular) > 1e-4;

  for (const uint32_t row : yielding) {
    YieldPoint(20);
    if (const uint32_t root = sets.Root(row + 1); root != 0)
      parts[root].has_piston = parts[root].yields = true;
  }

  std::map<uint32_t, MeteredVector<uint32_t>> sealed;
  const bool is_compressible = !space.compliances.empty();
  for (uint32_t row = 0; row < rows.size(); ++row) {
    YieldPoint(10);
    const uint32_t root = sets.Root(row + 1);
    if (root == 0) continue;
    const ClosedPart& part = parts[root];
    excess[row] -= static_cast<float>(part.excess / part.cells);
    if (part.yields) inflow[row] += static_cast<float>(relief * std::max(part.excess / part.cells, 0.0));
    if (part.has_piston) continue;
    if (is_compressible) {
      MakeRoom(sealed[root]);
      sealed[root].push_back(row);
    } else {
      inflow[row] -= static_cast<float>(part.inflow / part.cells);
    }
  }

  ClosedParts closed;
  for (auto& [root, own] : sealed) closed.sealed.push_back(std::move(own));
  if (is_compressible) return closed;
  for (const auto& [root, part] : parts) {
    // A piston sets the level itself, so there the tie is only strong enough to keep the equations regular.
    rows[part.last_row].anchor = 1;
    closed.ties.emplace_back(part.last_row, part.has_piston ? 1e-6f : 1);
    if (closed.is_crushed || part.yields || part.room <= 8 || part.volume <= kTuning.crushed_fill * part.room)
      continue;
    closed.is_crushed = true;
    closed.crusher = FindCrusher(space, grid, FindPushes(links.all(), sets), root);
  }
  return closed;
}

}  // namespace orrery::flip
