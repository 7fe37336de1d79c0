#include "server/physics/mpm/pieces.h"

#include <algorithm>
#include <map>

#include "server/physics/parallel/union_find.h"
#include "server/physics/parallel/yield.h"

namespace orrery::mpm {
namespace {

// Finds the fills that join: they overlap or lie flush, and do not start by sliding on each other. It looks
// at neighbouring places of the lattice, plane by plane.
class Joiner {
 public:
  explicit Joiner(const MpmDef& def) : lattice_(def.Places()), sets_(def.Regions().size()) {
    for (uint32_t material = 0; material < def.materials.size(); ++material) {
      const MaterialDef& own = def.materials[material];
      const auto first = static_cast<uint32_t>(fills_.size());
      for (const Fill& fill : own.fills) {
        const bool may_part = PhaseOf(own.model) == Phase::kSolid && own.fills.size() > 1;
        if (!may_part) sets_.Unite(first, static_cast<uint32_t>(fills_.size()));
        fills_.push_back({&fill, material, may_part});
      }
    }
  }

  void Add(const Lattice::Run& run) {
    if (!fills_[run.region].may_part) return;
    if (run.z != z_) {
      rows_.erase(rows_.begin(), rows_.lower_bound({run.z - 1, INT64_MIN}));
      z_ = run.z;
    }
    const auto meet = [&](int64_t z, int64_t y, const Vec3& way) {
      const auto row = rows_.find({z, y});
      for (size_t i = 0; row != rows_.end() && i < row->second.size(); ++i) {
        YieldPoint(5);
        const Lattice::Run& other = row->second[i];
        const int64_t begin = std::max(run.begin, other.begin), end = std::min(run.end, other.end);
        if (begin < end) Try(run, (begin + end) / 2, other.region, way);
        if (Square(way) == 0 && other.end == run.begin) Try(run, run.begin, other.region, {-1, 0, 0});
        if (Square(way) == 0 && other.begin == run.end) Try(run, run.end - 1, other.region, {1, 0, 0});
      }
    };
    meet(run.z, run.y, {});
    meet(run.z, run.y - 1, {0, -1, 0});
    meet(run.z, run.y + 1, {0, 1, 0});
    meet(run.z - 1, run.y, {0, 0, -1});
    rows_[{run.z, run.y}].push_back(run);
  }

  uint32_t Root(uint32_t fill) const { return sets_.Root(fill); }

 private:
  struct Source {
    const Fill* fill;
    uint32_t material;
    bool may_part;
  };

  static Vec3 VelocityAt(const Fill& fill, const Vec3& point) {
    return fill.velocity + fill.FieldAt(point) + Cross(fill.angular_velocity, point - CenterOf(fill.region));
  }

  // How far the velocities within two fills may differ, m/s.
  static double SpeedRange(const Fill& a, const Fill& b) {
    const auto swirl = [](const Fill& fill) {
      const Aabb bounds = BoundsOf(fill.region);
      return 2 * fill.field.fastest + Norm(fill.angular_velocity) * Norm(bounds.max - bounds.min);
    };
    return Norm(a.velocity - b.velocity) + swirl(a) + swirl(b);
  }

  // The place next to the run's place `x` along `way` is in the fill `other`.
  void Try(const Lattice::Run& run, int64_t x, size_t other, const Vec3& way) {
    constexpr int kMostTries = 256, kBisections = 14;
    const auto a = static_cast<uint32_t>(run.region), b = static_cast<uint32_t>(other);
    if (fills_[a].material != fills_[b].material || Root(a) == Root(b) || ++tries_[{a, b}] > kMostTries)
      return;
    const Vec3 from =
        lattice_.origin() + lattice_.spacing() * Vec3{lattice_.OffsetOf(0, x), lattice_.OffsetOf(1, run.y),
                                                      lattice_.OffsetOf(2, run.z)};
    const Vec3 step = lattice_.spacing() * way;
    const Vec3 jump = VelocityAt(*fills_[a].fill, from) - VelocityAt(*fills_[b].fill, from + step);
    if (Norm(jump - Dot(jump, way) * way) > SpeedRange(*fills_[a].fill, *fills_[b].fill) / 2) return;
    double inside = 0, outside = 1;
    for (int i = 0; i < kBisections; ++i) {
      YieldPoint(200);
      const double middle = (inside + outside) / 2;
      (Contains(fills_[a].fill->region, from + middle * step) ? inside : outside) = middle;
    }
    if (Contains(fills_[b].fill->region, from + std::min(2 * outside - inside, 1.0) * step))
      sets_.Unite(a, b);
  }

  const Lattice lattice_;
  UnionFind sets_;
  std::vector<Source> fills_;
  int64_t z_ = -1;
  std::map<std::pair<int64_t, int64_t>, std::vector<Lattice::Run>> rows_;  // By z and y.
  std::map<std::pair<uint32_t, uint32_t>, int> tries_;
};

}  // namespace

Pieces::Pieces(const MpmDef& def, const ColliderSet& collider_set)
    : fills_(def.Regions().size()), first_fills_{0} {
  Joiner joiner(def);
  collider_set.ForFreeRuns(def.Places(), def.Regions(), [&](const Lattice::Run& run) {
    fills_[run.region].end_id += run.end - run.begin;
    joiner.Add(run);
  });
  for (uint32_t material = 0; material < def.materials.size(); ++material) {
    const uint32_t first = first_fills_.back();
    first_fills_.push_back(first + def.materials[material].fills.size());
    first_pieces_.push_back(size());
    materials_.push_back(material);
    for (uint32_t fill = first; fill < first_fills_.back(); ++fill) {
      FillIds& own = fills_[fill];
      own.first_id = fill == first ? 0 : fills_[fill - 1].end_id;
      own.end_id += own.first_id;
      const uint32_t root = joiner.Root(fill);
      if (root == fill && fill > first) materials_.push_back(material);
      own.piece = root == fill ? size() - 1 : fills_[root].piece;
    }
  }
}

uint32_t Pieces::OfParticle(uint32_t material, uint32_t id) const {
  const auto own = std::span(fills_).first(first_fills_[material + 1]).subspan(first_fills_[material]);
  const auto fill = std::ranges::upper_bound(own, id, {}, &FillIds::end_id);
  return fill == own.end() ? first_pieces_[material] : fill->piece;
}

}  // namespace orrery::mpm
