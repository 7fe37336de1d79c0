#include "server/physics/mpm/piece_contacts.h"

#include <algorithm>
#include <numeric>

#include "server/physics/mpm/near_bodies.h"
#include "server/physics/parallel/union_find.h"

namespace orrery::mpm {
namespace {

// The particles of one field that reach a block, by their nearest node. Places count in cells from its first.
// Their fourth lane is the surface's offset.
class Cloud {
 public:
  Cloud(const Matter& matter, uint32_t block) {
    const auto spacing = static_cast<float>(matter.space.spacing / matter.space.shortest_side);
    std::vector<std::pair<uint32_t, Quad>> found;
    for (const uint32_t source : matter.grid.topology.SourcesOf(block)) {
      if ((matter.grid.touched[source / 8] >> source % 8 & 1U) == 0) continue;
      const Bin& bin = matter.particles.bins[source / 8];
      YieldPoint(5 * bin.count);
      for (size_t done = 0; done < bin.count; done += kPacketSize) {
        const Packet& packet = matter.particles.state[bin.first + done / kPacketSize];
        const Packet& motion = matter.particles.motion[bin.first + done / kPacketSize];
        std::array<std::array<float, kPacketSize>, 3> places;
        std::array<int, kPacketSize> cells = {};
        for (int axis = 3; axis-- > 0;) {
          const float shift = kTileCenter - static_cast<float>((source >> axis & 1U) * kBlockSide);
          for (size_t lane = 0; lane < kPacketSize; ++lane) {
            places[axis][lane] = packet[kPosition + axis][lane] + shift;
            const int along = static_cast<int>(places[axis][lane] + 1.5f + kTileSide) - kTileSide;
            cells[lane] = kSide * cells[lane] + (along >= 0 && along < kSide ? along : -kCells);
          }
        }
        for (size_t lane = 0; lane < std::min<size_t>(kPacketSize, bin.count - done); ++lane) {
          if (cells[lane] < 0) continue;
          found.emplace_back(cells[lane], Quad{places[0][lane], places[1][lane], places[2][lane],
                                               spacing * motion[kSurfaceOffset][lane]});
          ++firsts_[cells[lane]];
        }
      }
    }
    std::partial_sum(firsts_.begin(), firsts_.end(), firsts_.begin());
    places_.resize(found.size());
    for (const auto& [cell, place] : found) places_[--firsts_[cell]] = place;
  }

  // Replaces `offsets` by those from a node of the particles that reach it.
  void Around(uint32_t node, std::vector<Quad>& offsets) const {
    const uint32_t x = node % kBlockSide, y = node / kBlockSide % kBlockSide,
                   z = node / (kBlockSide * kBlockSide);
    const Quad place = {static_cast<float>(x), static_cast<float>(y), static_cast<float>(z), 0};
    offsets.clear();
    for (uint32_t row = 0; row < 9; ++row) {
      const uint32_t cell = x + kSide * (y + row % 3 + kSide * (z + row / 3));
      offsets.insert(offsets.end(), places_.begin() + firsts_[cell], places_.begin() + firsts_[cell + 3]);
    }
    for (Quad& offset : offsets) offset -= place;
  }

 private:
  static constexpr int kSide = kBlockSide + 2, kCells = kSide * kSide * kSide;

  std::array<uint32_t, kCells + 1> firsts_ = {};
  std::vector<Quad> places_;
};

Quad Larger(Quad a, Quad b) { return a > b ? a : b; }

float Total(Quad a) { return a[0] + a[1] + a[2] + a[3]; }
float Largest(Quad a) { return std::max(std::max(a[0], a[1]), std::max(a[2], a[3])); }

// Four particles, one to a lane.
struct Four {
  Quad Along(const Float3& direction) const { return x * direction.x + y * direction.y + z * direction.z; }

  Quad x, y, z, surface;
};

// The last is filled up with particles that have no weight, and reach nowhere.
void Transpose(std::span<const Quad> offsets, std::vector<Four>& fours) {
  fours.resize((offsets.size() + 3) / 4);
  for (size_t i = 0; i < fours.size(); ++i) {
    const auto at = [&](size_t lane) {
      return 4 * i + lane < offsets.size() ? offsets[4 * i + lane] : Quad{1.5f, 1.5f, 1.5f, -1e30f};
    };
    const Quad a = at(0), b = at(1), c = at(2), d = at(3);
    const Quad p = __builtin_shufflevector(a, b, 0, 4, 1, 5), q = __builtin_shufflevector(c, d, 0, 4, 1, 5),
               r = __builtin_shufflevector(a, b, 2, 6, 3, 7), s = __builtin_shufflevector(c, d, 2, 6, 3, 7);
    fours[i] = {__builtin_shufflevector(p, q, 0, 1, 4, 5), __builtin_shufflevector(p, q, 2, 3, 6, 7),
                __builtin_shufflevector(r, s, 0, 1, 4, 5), __builtin_shufflevector(r, s, 2, 3, 6, 7)};
  }
}

// The mean offset, by the splines' weights.
Vec3 CentroidOf(std::span<const Four> fours) {
  const auto spline = [](Quad offset) {
    const Quad size = Larger(offset, -offset), outer = 1.5f - size, inner = Larger(0.5f - size, Quad{});
    return 0.5f * outer * outer - 1.5f * inner * inner;
  };
  Four sums = {};
  for (const Four& four : fours) {
    const Quad weight = spline(four.x) * spline(four.y) * spline(four.z);
    sums = {sums.x + weight * four.x, sums.y + weight * four.y, sums.z + weight * four.z,
            sums.surface + weight};
  }
  return Vec3{Total(sums.x), Total(sums.y), Total(sums.z)} / (Total(sums.surface) + 1e-30);
}

// Each piece's own surface gives a normal from a to b, which is wrong near its edges. So there are four
// guesses: each one's, without the parts in which they disagree; the lesser of their parts; and their mean.
std::array<Vec3, 4> GuessNormals(const Vec3& centroid_a, const Vec3& centroid_b) {
  const auto unit = [](const Vec3& direction, const Vec3& otherwise) {
    return Square(direction) > 1e-12 ? Unit(direction) : otherwise;
  };
  const Vec3 mean = unit(centroid_b - centroid_a, {0, 0, 1});
  Vec3 of_a = unit(-centroid_a, mean), of_b = unit(centroid_b, mean), least;
  for (int axis = 0; axis < 3; ++axis) {
    if (of_a[axis] * of_b[axis] < 0) of_a[axis] = of_b[axis] = 0;
    least[axis] = std::abs(of_a[axis]) < std::abs(of_b[axis]) ? of_a[axis] : of_b[axis];
  }
  return {unit(least, mean), unit(of_a, mean), unit(of_b, mean), mean};
}

// How far some particles reach along each of four directions.
Quad ReachesOf(std::span<const Four> fours, const std::array<Vec3, 4>& directions, float sign) {
  Quad reaches = {};
  for (int i = 0; i < 4; ++i) {
    if (i > 0 && Square(directions[i] - directions[i - 1]) < 1e-10) {
      reaches[i] = reaches[i - 1];
      continue;
    }
    const Float3 direction = ToFloat3(sign * directions[i]);
    Quad most = Quad{} - HUGE_VALF;
    for (const Four& four : fours) most = Larger(most, four.Along(direction) + four.surface);
    reaches[i] = Largest(most);
  }
  return reaches;
}

// How far those reach that are in the node's own column along the direction. All together reach to
// `farthest`.
float ReachInColumn(std::span<const Four> fours, const Float3& direction, float farthest) {
  constexpr float kRadius = 0.6f;  // A column has the area of a cell's side, and a little more.
  const Quad nowhere = Quad{} - 1e30f;
  Quad most = nowhere, sum = {}, count = {};
  for (const Four& four : fours) {
    const Quad along = four.Along(direction),
               square = four.x * four.x + four.y * four.y + four.z * four.z - along * along;
    const Quad reach = square < kRadius * kRadius ? along + four.surface : nowhere;
    const auto is_round = (four.surface != 0) & (reach > farthest - 0.5f);
    most = Larger(most, reach);
    sum += is_round ? reach : Quad{};
    count += is_round ? Quad{} + 1 : Quad{};
  }
  // A round surface slopes within the column, and the node is at its middle.
  if (Total(count) > 0) return std::max(Total(sum) / Total(count), Largest(most) - 0.25f);
  return Largest(most) > -1e29f ? Largest(most) : farthest;
}

// The blocks of several fields at one place.
class Meeting {
 public:
  Meeting(const Matter& matter, const ColliderSet& bodies, uint32_t first, uint32_t end)
      : matter_(matter), space_(matter.space), bodies_(bodies), key_(matter.grid.topology.blocks[first].key) {
    for (uint32_t block = first; block < end; ++block) {
      if (matter.grid.empty[block] != 0) continue;
      const Bin& bin = matter.particles.bins[matter.grid.topology.SourcesOf(block)[0] / 8];
      members_.push_back({block, bin.field, &matter.materials[bin.material]});
    }
  }

  void Find(Patch& patch, std::vector<Grid::Bond>& bonds) {
    patch.key = key_;
    std::vector<Member*> present;
    for (node_ = 0; node_ < kBlockNodes && members_.size() > 1; ++node_) {
      present.clear();
      for (Member& member : members_) {
        if (matter_.grid.start[NodeOf(member)].w > 0) present.push_back(&member);
      }
      if (present.size() > 1) FindAtNode(present, patch, bonds);
    }
  }

 private:
  struct Member {
    uint32_t block, field;
    const Material* material;
    std::optional<Cloud> cloud{};
    std::vector<Quad> offsets{};  // From the present node.
    std::vector<Four> fours{};    // The same.
  };

  uint32_t NodeOf(const Member& member) const { return kBlockNodes * member.block + node_; }

  void FindAtNode(std::span<Member* const> present, Patch& patch, std::vector<Grid::Bond>& bonds) {
    for (Member* const member : present) {
      if (!member->cloud) member->cloud.emplace(matter_, member->block);
      member->cloud->Around(node_, member->offsets);
      Transpose(member->offsets, member->fours);
    }
    UnionFind sets(present.size());
    absl::InlinedVector<std::tuple<uint32_t, uint32_t, Contact>, 3> contacts;
    for (uint32_t j = 1; j < present.size(); ++j) {
      for (uint32_t i = 0; i < j; ++i) {
        const Member &a = *present[i], &b = *present[j];
        YieldPoint(10 * (a.offsets.size() + b.offsets.size()) + 50);
        if (a.offsets.empty() || b.offsets.empty() || sets.Root(i) == sets.Root(j)) continue;
        if ((a.field % kSides != 0 || b.field % kSides != 0) && IsWallBetween(a, b)) continue;
        if (PieceOf(a.field) == PieceOf(b.field)) {
          sets.Unite(i, j);
        } else if (const Contact contact = ContactOf(a, b);
                   AreOneContinuum(*a.material, *b.material, contact.gap)) {
          sets.Unite(i, j);
        } else {
          contacts.emplace_back(i, j, contact);
        }
      }
    }
    for (uint32_t i = 0; i < present.size(); ++i) {
      if (sets.Root(i) != i) bonds.push_back({NodeOf(*present[i]), NodeOf(*present[sets.Root(i)])});
    }
    for (const auto& [i, j, contact] : contacts) {
      if (sets.Root(i) != sets.Root(j))
        patch.Add(contact, space_,
                  std::array{Patch::Term{NodeOf(*present[i]), -1}, Patch::Term{NodeOf(*present[j]), 1}});
    }
  }

  // Loose matter that has mixed has no surface left to slide on.
  bool AreOneContinuum(const Material& a, const Material& b, double gap) const {
    if (a.phase == Phase::kSolid || b.phase == Phase::kSolid) return false;
    const bool are_alike = a.phase == b.phase && (a.phase == Phase::kLiquid || (!a.friction && !b.friction));
    return gap < (are_alike ? space_.spacing / 2 : -2 * space_.spacing);
  }

  Contact ContactOf(const Member& a, const Member& b) const {
    const std::array<Vec3, 4> guesses = GuessNormals(CentroidOf(a.fours), CentroidOf(b.fours));
    const Quad of_a = ReachesOf(a.fours, guesses, 1), of_b = ReachesOf(b.fours, guesses, -1);
    int best = 0;
    for (int i = 1; i < 4; ++i) best = of_a[i] + of_b[i] < of_a[best] + of_b[best] ? i : best;
    const auto reach = [&](const Member& member, float sign, float all) {
      if (member.material->phase != Phase::kSolid) return all;
      return ReachInColumn(member.fours, ToFloat3(sign * guesses[best]), all);
    };
    const double apart = -(reach(a, 1, of_a[best]) + reach(b, -1, of_b[best]));
    const Vec3 gradient = {guesses[best].x / space_.cell.x, guesses[best].y / space_.cell.y,
                           guesses[best].z / space_.cell.z};
    return {.normal = Unit(gradient),
            .gap = apart / Norm(gradient) - space_.spacing,
            .friction = a.material->FrictionOn(*b.material),
            .is_solid = a.material->phase == Phase::kSolid && b.material->phase == Phase::kSolid};
  }

  // Whether the line between the two particles that are nearest to the node meets a body.
  bool IsWallBetween(const Member& a, const Member& b) const {
    const auto nearest = [&](const Member& member) {
      const Quad offset = std::ranges::min(member.offsets, {}, [](Quad own) { return Dot3(own, own); });
      return space_.Center(key_) + Times(space_.cell, PlaceOfNode(node_) + AsFloat4(offset).xyz());
    };
    return bodies_.IsBetween(nearest(a), nearest(b));
  }

  const Matter& matter_;
  const Space& space_;
  const ColliderSet& bodies_;
  const Key key_;
  std::vector<Member> members_;
  uint32_t node_ = 0;
};

}  // namespace

std::vector<Patch> FindPieceContacts(const Matter& matter, const ColliderSet& bodies, Executor& executor) {
  const std::vector<FieldKey>& blocks = matter.grid.topology.blocks;
  std::vector<std::pair<uint32_t, uint32_t>> places;
  YieldPoint(2 * blocks.size());
  for (uint32_t first = 0, end = 0; first < blocks.size(); first = end) {
    while (end < blocks.size() && blocks[end].key == blocks[first].key) ++end;
    if (end > first + 1) places.emplace_back(first, end);
  }
  std::vector<Patch> patches(places.size());
  std::vector<std::vector<Grid::Bond>> bonds(places.size());
  executor.ForRanges(places.size(), 4, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i)
      Meeting(matter, bodies, places[i].first, places[i].second).Find(patches[i], bonds[i]);
  });
  for (const std::vector<Grid::Bond>& own : bonds) {
    YieldPoint(10 + own.size());
    matter.grid.bonds.insert(matter.grid.bonds.end(), own.begin(), own.end());
  }
  return patches;
}

}  // namespace orrery::mpm
