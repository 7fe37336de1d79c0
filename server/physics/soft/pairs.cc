#include "server/physics/soft/pairs.h"

#include <atomic>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/geometry/nearest.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/soft/contact.h"
#include "server/physics/soft/tuning.h"

namespace orrery::soft {
namespace {

// For each facet, on average.
constexpr size_t kMostPairs = 200;

double SurfaceOf(const Object& object) {
  return std::max(object.def.radius, 0.04 * object.rest_mesh.spacing);
}

}  // namespace

Pairs::Pairs(Model& model, Executor& executor) : model_(model), solver_(model) {
  if (model.objects.size() == 1 && !model.objects[0].def.hits_itself) return;
  for (uint32_t index = 0; index < model.objects.size(); ++index) {
    const RestMesh& rest_mesh = model.objects[index].rest_mesh;
    most_travel_ = std::min(most_travel_, SurfaceOf(model.objects[index]));
    MakeRoom(facets_, rest_mesh.triangles.size() + rest_mesh.lines.size());
    YieldPoint(10 * (rest_mesh.triangles.size() + rest_mesh.lines.size()));
    for (const Triangle& triangle : rest_mesh.triangles) facets_.push_back({triangle, index});
    for (const auto& [a, b] : rest_mesh.lines)
      facets_.push_back({.points = {a, b, b}, .object = index, .is_line = true});
  }
  ShareOut();
  Survey(0, 0, executor);
  bvh_ = Bvh(bounds_);
}

void Pairs::ShareOut() {
  std::vector<bool> is_owned(model_.place.size());
  absl::flat_hash_set<std::pair<uint32_t, uint32_t>> edges;
  uint32_t object = UINT32_MAX;
  for (Facet& facet : facets_) {
    YieldPoint(200);
    if (std::exchange(object, facet.object) != facet.object) {
      edges.clear();
      edges.reserve(model_.objects[object].rest_mesh.triangles.size() + model_.objects[object].places.size());
    }
    facet.own_points = facet.own_edges = 0;
    for (unsigned i = 0; i < 3 && !facet.is_gone; ++i) {
      const uint32_t point = facet.points[i], next = facet.points[(i + 1) % 3];
      if (!is_owned[point]) facet.own_points |= 1U << i;
      is_owned[point] = true;
      if (point != next && edges.insert(std::minmax(point, next)).second) facet.own_edges |= 1U << i;
    }
  }
}

// The tree keeps its shape, so the order of the pairs does not depend on when they went.
void Pairs::DropTornTriangles() {
  uint32_t object = UINT32_MAX;
  size_t next = 0;
  YieldPoint(5 * facets_.size());
  for (Facet& facet : facets_) {
    if (std::exchange(object, facet.object) != facet.object) next = 0;
    const std::vector<Triangle>& left = model_.objects[object].rest_mesh.triangles;
    facet.is_gone = !facet.is_line && (next == left.size() || left[next] != facet.points);
    next += facet.is_gone ? 0 : 1;
  }
  ShareOut();
}

// Boxes are swept along the velocities, less their mean, so that things which fall together keep small ones.
void Pairs::Survey(double duration, double slack, Executor& executor) {
  Vec3 mean;
  for (const Float4& velocity : model_.velocity) {
    YieldPoint(3);
    mean += velocity.xyz();
  }
  mean = mean / static_cast<double>(model_.velocity.size());
  Resize(bounds_, facets_.size());
  Resize(normals_, facets_.size());
  executor.ForRanges(facets_.size(), 2048, [&](size_t begin, size_t end) {
    const Quad drift = AsQuad(ToFloat4(mean));
    const auto span = static_cast<float>(duration);
    for (size_t index = begin; index < end; ++index) {
      const Facet& facet = facets_[index];
      std::array<Quad, 3> now, later, rest;
      Quad low = AsQuad(model_.place[facet.points[0]]), high = low;
      for (size_t i = 0; i < 3; ++i) {
        now[i] = AsQuad(model_.place[facet.points[i]]);
        later[i] = now[i] + span * (AsQuad(model_.velocity[facet.points[i]]) - drift);
        rest[i] = AsQuad(model_.rest[facet.points[i]]);
        for (const Quad& at : {now[i], later[i]}) {
          low = at < low ? at : low;
          high = at > high ? at : high;
        }
      }
      const auto skin = static_cast<float>(SurfaceOf(model_.objects[facet.object]) + slack);
      bounds_[index] = {{low[0] - skin, low[1] - skin, low[2] - skin},
                        {high[0] + skin, high[1] + skin, high[2] + skin}};

      // The mean of now and later, which is short if it turns much meanwhile, or is crushed within its plane.
      const auto way_of = [&](const std::array<Quad, 3>& at) {
        const Quad u = at[1] - at[0], v = at[2] - at[0];
        return facet.is_line ? u
                             : Quad{u[1], u[2], u[0], 0} * Quad{v[2], v[0], v[1], 0} -
                                   Quad{u[2], u[0], u[1], 0} * Quad{v[1], v[2], v[0], 0};
      };
      const Quad whole = way_of(rest);
      const auto facing = [&](const Quad& way) {
        return 0.5f / std::sqrt(std::max({Dot3(way, way), Dot3(whole, whole), 1e-37f})) * way;
      };
      normals_[index] = AsFloat4(facing(way_of(now)) + facing(way_of(later)));
      normals_[index].w = 1;
    }
  });
  // A facet at a crease faces no one way, since it stands for points and edges of its neighbours too.
  std::vector<Float4> sums;
  Resize(sums, model_.place.size());
  for (size_t index = 0; index < facets_.size(); ++index) {
    YieldPoint(20);
    for (const uint32_t point : facets_[index].points)
      sums[point] = AsFloat4(AsQuad(sums[point]) + AsQuad(normals_[index]));
  }
  const auto is_creased = [&](uint32_t point) {
    return Dot3(AsQuad(sums[point]), AsQuad(sums[point])) < 0.8f * sums[point].w * sums[point].w;
  };
  for (size_t index = 0; index < facets_.size(); ++index) {
    YieldPoint(20);
    if (std::ranges::any_of(facets_[index].points, is_creased)) normals_[index] = {};
  }
}

struct Pairs::Search {
  void Leaves(const Bvh::Node& one, const Bvh::Node& other) {
    YieldPoint(100);
    for (const uint32_t a : pairs->bvh_.ItemsOf(one)) {
      if (!pairs->bounds_[a].Overlaps(other.bounds)) continue;
      for (const uint32_t b : pairs->bvh_.ItemsOf(other)) {
        if ((&one != &other || a < b) && pairs->bounds_[a].Overlaps(pairs->bounds_[b]) && CanMeet(a, b)) {
          Facets(pairs->facets_[a], pairs->facets_[b]);
        }
      }
    }
  }

  // Near parts of one sheet that face the same way cannot.
  bool CanMeet(uint32_t a, uint32_t b) const {
    const Facet &one = pairs->facets_[a], &other = pairs->facets_[b];
    if (one.is_gone || other.is_gone) return false;
    const Model& model = pairs->model_;
    const Object& object = model.objects[one.object];
    if (one.object != other.object) return !object.is_driven() || !model.objects[other.object].is_driven();
    if (!object.def.hits_itself) return false;
    return Dot(pairs->normals_[a].xyz(), pairs->normals_[b].xyz()) < 0.8 ||
           Square(model.rest[one.points[0]].xyz() - model.rest[other.points[0]].xyz()) >
               25 * object.size * object.size;
  }

  void Facets(const Facet& a, const Facet& b) {
    YieldPoint(300);
    const Object &one = pairs->model_.objects[a.object], &other = pairs->model_.objects[b.object];
    const auto has = [](uint8_t bits, unsigned i) { return (bits >> i & 1U) != 0; };
    const auto consider = [&](const std::array<uint32_t, 4>& points, uint32_t firsts) {
      Consider(points, firsts, one, other);
    };
    for (unsigned i = 0; i < 3; ++i) {
      if (has(a.own_points, i) && !b.is_line)
        consider({a.points[i], b.points[0], b.points[1], b.points[2]}, 1);
      if (has(b.own_points, i) && !a.is_line)
        consider({b.points[i], a.points[0], a.points[1], a.points[2]}, 1);
      for (unsigned j = 0; j < 3 && has(a.own_edges, i); ++j) {
        if (has(b.own_edges, j))
          consider({a.points[i], a.points[(i + 1) % 3], b.points[j], b.points[(j + 1) % 3]}, 2);
      }
    }
  }

  void Consider(const std::array<uint32_t, 4>& points, uint32_t firsts, const Object& one,
                const Object& other) {
    for (uint32_t second = firsts; second < 4; ++second) {
      if (points[second] == points[0] || points[second] == points[firsts - 1]) return;
    }
    const Model& model = pairs->model_;
    const auto four = [&](const std::vector<Float4>& of) {
      return Four{of[points[0]].xyz(), of[points[1]].xyz(), of[points[2]].xyz(), of[points[3]].xyz()};
    };
    const Four at = four(model.place), velocities = four(model.velocity);
    const Vec3 between = Sum(NearestOf(at, firsts), at);
    const double distance = Norm(between);
    if (!(distance > 0)) return;
    const Vec3 normal = between / distance;
    std::array<double, 4> later = {};
    for (size_t i = 0; i < 4; ++i) later[i] = Dot(normal, at[i] + duration * velocities[i]);
    double gap = SurfaceOf(one) + SurfaceOf(other);
    if (std::min(distance, Clearance(later, firsts)) > gap + 2 * slack) return;
    if (&one == &other) {
      // Neighbours may be nearer at rest than it is thick.
      const Four rest = four(model.rest);
      gap = std::min(gap, 0.5 * Norm(Sum(NearestOf(rest, firsts), rest)));
    }
    MakeRoom(found);
    found.push_back({points, ToFloat4(normal, gap),
                     static_cast<float>(std::sqrt(one.def.friction * other.def.friction)), firsts});
  }

  const Pairs* pairs = nullptr;
  double duration = 0, slack = 0;
  MeteredVector<Pair> found;
};

// For each node of the tree, the first one that it may touch. A part of a rectangle that faces one way cannot
// touch itself (Volino and Magnenat-Thalmann 1994), so all its nodes start their search behind it.
std::vector<uint32_t> Pairs::FindFirstRivals() const {
  constexpr uint32_t kSeveral = UINT32_MAX;
  struct Cone {
    Aabbf normals = Aabbf::Empty();
    uint32_t object;
  };
  const std::vector<Bvh::Node>& nodes = bvh_.nodes();
  std::vector<Cone> cones(nodes.size());
  for (auto index = static_cast<uint32_t>(nodes.size()); index-- > 0;) {
    YieldPoint(30);
    Cone& cone = cones[index];
    if (nodes[index].next != index + 1) {
      const Cone &one = cones[index + 1], &other = cones[nodes[index + 1].next];
      cone = {one.normals.Including(other.normals.min).Including(other.normals.max),
              one.object == other.object ? one.object : kSeveral};
      continue;
    }
    cone.object = facets_[bvh_.ItemsOf(nodes[index])[0]].object;
    for (const uint32_t facet : bvh_.ItemsOf(nodes[index])) {
      cone.normals = cone.normals.Including({normals_[facet].x, normals_[facet].y, normals_[facet].z});
      if (facets_[facet].object != cone.object) cone.object = kSeveral;
    }
  }
  const auto is_apart = [&](const Cone& cone) {
    if (cone.object == kSeveral) return false;
    const ObjectDef& def = model_.objects[cone.object].def;
    const auto* const cloth = std::get_if<ClothDef>(&def.kind);
    const Vec3 low = cone.normals.min.xyz(), high = cone.normals.max.xyz();
    return !def.hits_itself ||
           (cloth != nullptr && std::holds_alternative<Rectangle>(cloth->shape) &&
            std::isinf(cloth->tear_strain) && Square(high - low) < 0.9 && Square(low + high) > 2.4);
  };
  std::vector<uint32_t> firsts(nodes.size());
  for (uint32_t index = 0; index < nodes.size();) {
    YieldPoint(20);
    const bool skips = is_apart(cones[index]);
    const uint32_t end = skips ? nodes[index].next : index + 1;
    std::fill(&firsts[index], firsts.data() + end, skips ? end : index);
    index = end;
  }
  return firsts;
}

size_t Pairs::MostPairs() const { return kMostPairs * facets_.size() + 100'000; }

// Positions do not tell which side a crossed pair came from, so those pairs are canonical. Their points are
// numbered by id, through all objects in order.
void Pairs::VisitState(Archive& archive, bool has_caches) {
  const size_t most = can_touch() ? 2 * MostPairs() : 0;
  const auto require_possible = [&](const char* name) {
    archive.RequireEach(pairs_, name, [&](const Pair& pair) {
      return std::ranges::max(pair.points) < model_.place.size() && (pair.firsts == 1 || pair.firsts == 2) &&
             AreSane(pair.normal, pair.friction, pair.shares, pair.grip);
    });
  };
  if (has_caches) {
    archive.List("pairs", kCache, pairs_, most);
    require_possible("~pairs");
    if (archive.is_loading()) return solver_.SetPairs(pairs_);
  }

  MeteredVector<Pair> saved;
  MeteredVector<Pair>& crossed = archive.is_loading() ? pairs_ : saved;
  if (!archive.is_loading())
    std::ranges::copy_if(pairs_, std::back_inserter(saved),
                         [&](const Pair& pair) { return IsCrossed(model_, pair); });
  const size_t count = archive.CountRows<uint32_t>("crossed_first_points", "", crossed.size(), most);
  Resize(crossed, count);

  std::vector<uint32_t> places, numbers(count > 0 ? model_.place.size() : 0);
  for (size_t object = 0; object < model_.objects.size() && count > 0; ++object) {
    for (const uint32_t place : model_.objects[object].places) {
      YieldPoint(5);
      numbers[place] = static_cast<uint32_t>(places.size());
      places.push_back(place);
    }
  }
  using Points = std::array<uint32_t, 4>;
  archive.Rows(
      "crossed_points", "", count,
      [&](size_t i) {
        Points points = crossed[i].points;
        for (uint32_t& point : points) point = numbers[point];
        return points;
      },
      [&](size_t i, Points points) {
        for (uint32_t& point : points) point = point < places.size() ? places[point] : UINT32_MAX;
        crossed[i].points = points;
      });
  archive.Rows("crossed_first_points", "", count, [&](size_t i) -> uint32_t& { return crossed[i].firsts; });
  archive.Rows(
      "crossed_normal", "", count, [&](size_t i) { return ToFloat3(crossed[i].normal.xyz()); },
      [&](size_t i, const Float3& normal) { crossed[i].normal = ToFloat4(normal.xyz()); });
  archive.Rows("crossed_gap", "m", count, [&](size_t i) -> float& { return crossed[i].normal.w; });
  archive.Rows("crossed_friction", "", count, [&](size_t i) -> float& { return crossed[i].friction; });
  if (!archive.is_loading()) return;
  require_possible("crossed_points");
  solver_.SetPairs(pairs_);
}

bool Pairs::Find(double duration, double slack, Executor& executor) {
  if (!can_touch()) return true;
  Survey(duration, slack, executor);
  bvh_.Refit(bounds_);
  const std::vector<Bvh::Node>& nodes = bvh_.nodes();
  const std::vector<uint32_t> firsts = FindFirstRivals();
  const size_t most = MostPairs();
  std::atomic<size_t> total = 0;
  constexpr size_t kGrain = 128;
  std::vector<MeteredVector<Pair>> found((nodes.size() + kGrain - 1) / kGrain);
  executor.ForRanges(nodes.size(), kGrain, [&](size_t begin, size_t end) {
    Search part{this, duration, slack};
    for (auto index = static_cast<uint32_t>(begin); index < end && total <= most; ++index) {
      if (nodes[index].next != index + 1) continue;
      const size_t before = part.found.size();
      bvh_.ForLeaves(nodes[index].bounds, firsts[index],
                     [&](const Bvh::Node& other) { part.Leaves(nodes[index], other); });
      total += part.found.size() - before;
    }
    part.found.shrink_to_fit();
    found[begin / kGrain] = std::move(part.found);
  });
  if (total > most) return false;
  Replace(found, total);
  return true;
}

// `found` has `count` pairs, and is emptied as they are taken in. Those that have crossed would now take the
// wrong side for the right one, so they stay as they are. Those that rub keep their friction.
void Pairs::Replace(std::vector<MeteredVector<Pair>>& found, size_t count) {
  solver_.SetPairs({});
  MeteredVector<Pair> crossed, rubbing;
  for (const Pair& pair : pairs_) {
    if (IsCrossed(model_, pair)) {
      crossed.push_back(pair);
    } else if (pair.grip.w > 0) {
      rubbing.push_back(pair);
    }
  }
  pairs_.clear();
  if (crossed.size() + count > pairs_.capacity()) {
    pairs_.shrink_to_fit();
    Reserve(pairs_, SizeClass(crossed.size() + count));
  }
  pairs_.assign(crossed.begin(), crossed.end());

  const MemoryClaim map_claim(60 * (crossed.size() + rubbing.size()));
  absl::flat_hash_map<std::array<uint32_t, 4>, const Pair*> known;  // It is null for those that have crossed.
  known.reserve(crossed.size() + rubbing.size());
  YieldPoint(50 * (crossed.size() + rubbing.size()));
  for (const Pair& pair : crossed) known.emplace(pair.points, nullptr);
  for (const Pair& pair : rubbing) known.emplace(pair.points, &pair);
  for (MeteredVector<Pair>& part : found) {
    for (Pair& pair : std::exchange(part, {})) {
      YieldPoint(30);
      const auto old = known.empty() ? known.end() : known.find(pair.points);
      if (old != known.end() && old->second == nullptr) continue;
      if (old != known.end())
        std::tie(pair.shares, pair.grip) = std::tie(old->second->shares, old->second->grip);
      pairs_.push_back(pair);
    }
  }
  solver_.SetPairs(pairs_);
}

}  // namespace orrery::soft
