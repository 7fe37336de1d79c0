#include "client/cli/surface/march.h"

#include <bit>
#include <map>

namespace orrery::surface {
namespace {

// An edge is 3 times its lower corner, and its axis. Bits 0, 1 and 2 of a corner are along x, y and z.
using Loop = std::vector<int>;

int EdgeBetween(unsigned a, unsigned b) { return static_cast<int>(3 * (a & b)) + std::countr_zero(a ^ b); }

// On each face, a line cuts off each run of corners that are inside.
std::vector<Loop> LoopsOf(unsigned inside) {
  std::map<int, int> next;
  for (int face = 0; face < 6; ++face) {
    const unsigned base = face % 2 << face / 2, u = 1U << (face / 2 + 1) % 3, v = 1U << (face / 2 + 2) % 3;
    const std::array ring = {base, base | (face % 2 == 1 ? u : v), base | u | v,
                             base | (face % 2 == 1 ? v : u)};
    const auto is_in = [&](int i) { return (inside >> ring[i % 4] & 1U) != 0; };
    for (int i = 0; i < 4; ++i) {
      if (is_in(i) || !is_in(i + 1)) continue;
      int last = i + 1;
      while (is_in(last + 1)) ++last;
      next[EdgeBetween(ring[i], ring[(i + 1) % 4])] = EdgeBetween(ring[last % 4], ring[(last + 1) % 4]);
    }
  }
  std::vector<Loop> loops;
  while (!next.empty()) {
    Loop& loop = loops.emplace_back();
    for (auto link = next.extract(next.begin()); link; link = next.extract(link.mapped()))
      loop.push_back(link.key());
  }
  return loops;
}

Index CornerOf(const Index& cube, int corner) {
  return {cube[0] + corner % 2, cube[1] + corner / 2 % 2, cube[2] + corner / 4};
}

class Marcher {
 public:
  Marcher(const Field& field, float level) : field_(field), level_(level) {
    for (unsigned inside = 0; inside < cases_.size(); ++inside) cases_[inside] = LoopsOf(inside);
  }

  void Visit(const Field::Block& block) {
    constexpr int kSide = Field::kSide, kWide = kSide + 1;
    std::array<float, kWide * kWide * kWide> values{};
    for (int at = 0; at < std::ssize(values); ++at) {
      const Index own = {at % kWide, at / kWide % kWide, at / kWide / kWide};
      values[at] =
          std::ranges::max(own) < kSide
              ? block.values[Field::Offset(own)]
              : field_.At({block.first[0] + own[0], block.first[1] + own[1], block.first[2] + own[2]});
    }
    for (int at = 0; at < kSide * kSide * kSide; ++at) {
      const Index own = {at % kSide, at / kSide % kSide, at / kSide / kSide};
      std::array<float, 8> corners{};
      unsigned inside = 0;
      for (int corner = 0; corner < 8; ++corner) {
        const Index node = CornerOf(own, corner);
        corners[corner] = values[(node[2] * kWide + node[1]) * kWide + node[0]];
        inside |= corners[corner] > level_ ? 1U << corner : 0;
      }
      for (const Loop& loop : cases_[inside])
        Fill(loop, {block.first[0] + own[0], block.first[1] + own[1], block.first[2] + own[2]}, corners);
    }
  }

  Contour contour;

 private:
  uint32_t AddPoint(Vec point, uint8_t walls) {
    contour.mesh.points.push_back(point);
    contour.walls.push_back(walls);
    return contour.walls.size() - 1;
  }

  uint32_t PointOn(int edge, const Index& cube, const std::array<float, 8>& corners) {
    const int low = edge / 3, axis = edge % 3, high = low | 1 << axis;
    const Index node = CornerOf(cube, low);
    const auto [entry, is_new] = points_.try_emplace(3 * field_.KeyOf(node) + axis);
    if (!is_new) return entry->second;
    const bool is_wall = field_.IsBeyond(node, axis) || field_.IsBeyond(CornerOf(cube, high), axis);
    std::array<double, 3> place = {1.0 * node[0], 1.0 * node[1], 1.0 * node[2]};
    place[axis] +=
        is_wall ? 0.5 : std::clamp((level_ - corners[low]) / (corners[high] - corners[low]), 0.02f, 0.98f);
    return entry->second = AddPoint(field_.PlaceOf(place), is_wall ? 1 << axis : 0);
  }

  // A long loop may cross a face twice, where a chord could be the next cube's too. So it gets a point in its
  // middle.
  void Fill(const Loop& loop, const Index& cube, const std::array<float, 8>& corners) {
    std::array<uint32_t, 12> ring{};
    const size_t count = loop.size();
    Vec sum;
    for (size_t i = 0; i < count; ++i) {
      ring[i] = PointOn(loop[i], cube, corners);
      sum = sum + contour.mesh.points[ring[i]];
    }
    const bool is_long = count > 5;
    const uint32_t hub = is_long ? AddPoint(sum * (1.0 / static_cast<double>(count)), 0) : ring[0];
    for (size_t i = is_long ? 0 : 1; i < (is_long ? count : count - 1); ++i)
      contour.mesh.triangles.push_back({hub, ring[i], ring[(i + 1) % count]});
  }

  const Field& field_;
  const float level_;
  std::array<std::vector<Loop>, 256> cases_;
  absl::flat_hash_map<uint64_t, uint32_t> points_;
};

}  // namespace

Contour March(const Field& field, float level) {
  Marcher marcher(field, level);
  for (const Field::Block& block : field.blocks()) marcher.Visit(block);
  return std::move(marcher.contour);
}

}  // namespace orrery::surface
