#include "server/physics/particles/lattice.h"

#include <algorithm>
#include <map>
#include <numbers>
#include <set>

#include "server/physics/base/check.h"
#include "server/physics/geometry/triangle_mesh.h"
#include "server/physics/math/elementary.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

// Tolerances, in spacings. Decimal input such as 0.3 / 0.1 must count as the whole number that was meant.
constexpr double kCellSlack = 1e-4;
constexpr double kPlaceSlack = 1e-7;

// Sites are shifted by this many spacings before they are tested against a mesh, which makes a mesh half
// open, as a box is. The shift exceeds the rounding of a file's single precision.
constexpr Vec3 kMeshShift = {1e-4, 0.73e-4, 0.57e-4};

constexpr double kMaxCells = 1e15;  // The limit along an axis, so that indices fit their type.
constexpr double kMaxRowsToCount = 1e6;

// What is filled already in one row, as disjoint intervals in order.
class RowCover {
 public:
  // Covers [begin, end), and reports the pieces that were free.
  void Add(int64_t begin, int64_t end, absl::FunctionRef<void(int64_t, int64_t)> on_free) {
    ORRERY_DCHECK(begin < end);
    int64_t next = begin;
    auto taken = begin_by_end_.lower_bound(begin);
    for (const int64_t last = end; taken != begin_by_end_.end() && taken->second <= last;) {
      if (taken->second > next) on_free(next, taken->second);
      next = taken->first;
      begin = std::min(begin, taken->second);
      end = std::max(end, taken->first);
      taken = begin_by_end_.erase(taken);
    }
    if (next < end) on_free(next, end);
    begin_by_end_.emplace(end, begin);
  }

  void Clear() { begin_by_end_.clear(); }

 private:
  std::map<int64_t, int64_t> begin_by_end_;
};

// Gives each place of one plane's runs to the earliest run that has it.
void VisitOnce(std::vector<Lattice::Run>& runs, absl::FunctionRef<void(const Lattice::Run&)> visit) {
  std::ranges::stable_sort(runs, Yielding(), &Lattice::Run::y);
  RowCover cover;
  for (size_t i = 0; i < runs.size(); ++i) {
    YieldPoint(50);
    const Lattice::Run& run = runs[i];
    if (i > 0 && run.y != runs[i - 1].y) cover.Clear();
    cover.Add(run.begin, run.end, [&](int64_t begin, int64_t end) {
      visit({run.region, begin, end, run.y, run.z});
    });
  }
}

}  // namespace

Lattice::Lattice(const Aabb& box, double spacing) : origin_(box.min), spacing_(spacing) {
  for (int axis = 0; axis < 3; ++axis) {
    cells_[axis] = std::min(std::floor((box.max[axis] - box.min[axis]) / spacing + kCellSlack), kMaxCells);
  }
}

Lattice Lattice::WithCutCells(const Aabb& box, double spacing) {
  Lattice lattice(box, spacing);
  for (int axis = 0; axis < 3; ++axis) {
    const double rest = (box.max[axis] - box.min[axis]) / spacing - lattice.cells_[axis];
    if (rest < kCellSlack || rest > 1) continue;
    lattice.last_shares_[axis] = rest;
    ++lattice.cells_[axis];
  }
  return lattice;
}

// What a cut layer keeps is spread evenly, as in Bresenham's lines.
void Lattice::VisitKept(Run run, absl::FunctionRef<void(const Run&)> visit) const {
  const auto is_kept = [](double share, double number) {
    return share == 1 || std::floor(share * (number + 1) + 0.5) > std::floor(share * number + 0.5);
  };
  const auto y = static_cast<double>(run.y), z = static_cast<double>(run.z);
  if (!is_kept(ShareOf(1, run.y), z) || !is_kept(ShareOf(2, run.z), y)) return;
  if (!is_kept(ShareOf(0, run.end - 1), y + z)) --run.end;
  if (run.begin < run.end) visit(run);
}

// Returns the sites in [low, high) along an axis. The interval is half open, so that two boxes with a common
// face leave no gap and share no site.
Lattice::Interval Lattice::Between(int axis, double low, double high) const {
  const auto first_from = [&](double position) {
    const double offset = (position - origin_[axis]) / spacing_ - kPlaceSlack;
    const double index =
        offset > cells_[axis] - 1 + last_shares_[axis] / 2 ? cells_[axis] : std::ceil(offset - 0.5);
    return static_cast<int64_t>(std::clamp(index, 0.0, cells_[axis]));
  };
  return {first_from(low), first_from(high)};
}

std::array<Lattice::Interval, 3> Lattice::Extent(const Region& region) const {
  const Aabb box = BoundsOf(region);
  return {Between(0, box.min.x, box.max.x), Between(1, box.min.y, box.max.y),
          Between(2, box.min.z, box.max.z)};
}

// A place on a round surface counts as outside it on every side, which keeps the fill symmetric.
Lattice::Interval Lattice::Chord(const Vec3& center, double radius, int64_t y, double dz) const {
  radius = std::max(radius - 4 * kPlaceSlack * spacing_, 0.0);
  const double dy = origin_.y + (static_cast<double>(y) + 0.5) * spacing_ - center.y;
  const double squared = radius * radius - dy * dy - dz * dz;
  if (squared <= 0) return {};
  return Between(0, center.x - std::sqrt(squared), center.x + std::sqrt(squared));
}

std::array<Lattice::Interval, 2> Lattice::Row(const Region& region, Interval widest, int64_t y,
                                              int64_t z) const {
  if (const auto* sphere = std::get_if<Sphere>(&region)) {
    const double dz = origin_.z + (static_cast<double>(z) + 0.5) * spacing_ - sphere->center.z;
    return {Chord(sphere->center, sphere->radius, y, dz)};
  }
  if (const auto* cylinder = std::get_if<Cylinder>(&region)) {
    const Interval outer = Chord(cylinder->base, cylinder->radius, y, 0);
    const Interval hole = Chord(cylinder->base, cylinder->inner_radius, y, 0);
    if (hole.size() == 0) return {outer};
    return {{{outer.begin, hole.begin}, {hole.end, outer.end}}};
  }
  return {widest};
}

// Between two crossings of a watertight mesh, the winding number is constant. Near a hole it may pass 1/2
// anywhere, and bisection finds where.
std::vector<Lattice::Interval> Lattice::MeshRow(const TriangleMesh& mesh, Interval widest, int64_t y,
                                                int64_t z) const {
  const auto place = [&](int64_t x) {
    const Vec3 index = {static_cast<double>(x), static_cast<double>(y), static_cast<double>(z)};
    return origin_ + spacing_ * (index + Vec3{0.5, 0.5, 0.5} + kMeshShift);
  };
  std::vector<Interval> row;
  const auto add = [&](int64_t begin, int64_t end) {
    if (row.empty() || row.back().end != begin) row.push_back({begin, end});
    row.back().end = end;
  };
  const auto search = [&](const auto& self, int64_t begin, int64_t end) -> void {
    const int64_t middle = begin + (end - begin) / 2;
    const bool is_inside = mesh.Encloses(place(middle));
    if (end - begin > 1 &&
        (mesh.Encloses(place(begin)) != is_inside || mesh.Encloses(place(end - 1)) != is_inside)) {
      self(self, begin, middle);
      self(self, middle, end);
    } else if (is_inside) {
      add(begin, end);
    }
  };
  std::vector<TriangleMesh::Crossing> crossings = mesh.CrossingsAt(place(0).y, place(0).z);
  crossings.push_back({HUGE_VAL, 0});
  int64_t begin = widest.begin;
  int winding = 0;
  for (const auto& [x, step] : crossings) {
    const int64_t end = std::clamp(Between(0, 0, x - kMeshShift.x * spacing_).end, begin, widest.end);
    if (end > begin && !mesh.is_watertight()) search(search, begin, end);
    if (end > begin && mesh.is_watertight() && winding > 0) add(begin, end);
    winding += step;
    begin = end;
  }
  return row;
}

void Lattice::ForEachRun(std::span<const Region> regions, absl::FunctionRef<void(const Run&)> visit) const {
  std::vector<std::array<Interval, 3>> extents;
  std::multimap<int64_t, size_t> waiting;  // The regions not yet reached, by their first plane.
  for (const Region& region : regions) {
    const auto& [x, y, z] = extents.emplace_back(Extent(region));
    if (x.size() > 0 && y.size() > 0 && z.size() > 0) waiting.emplace(z.begin, extents.size() - 1);
  }
  std::set<size_t> active;
  std::vector<Run> runs;
  for (int64_t z = 0; !active.empty() || !waiting.empty(); ++z) {
    if (active.empty()) z = waiting.begin()->first;
    for (; !waiting.empty() && waiting.begin()->first == z; waiting.erase(waiting.begin())) {
      active.insert(waiting.begin()->second);
    }
    runs.clear();
    for (const size_t region : active) {
      for (int64_t y = extents[region][1].begin; y < extents[region][1].end; ++y) {
        YieldPoint(50);
        const auto add = [&](const auto& rows) {
          for (const Interval& row : rows) {
            if (row.size() > 0) runs.push_back({region, row.begin, row.end, y, z});
          }
        };
        const auto* const enclosure = std::get_if<Enclosure>(&regions[region]);
        if (enclosure != nullptr) {
          add(MeshRow(*enclosure->mesh, extents[region][0], y, z));
        } else {
          add(Row(regions[region], extents[region][0], y, z));
        }
      }
    }
    VisitOnce(runs, [&](const Run& run) { VisitKept(run, visit); });
    std::erase_if(active, [&](size_t region) { return extents[region][2].end == z + 1; });
  }
}

// Each place inside a round region owns a cell that lies inside the same region grown by half a diagonal.
double Lattice::UpperBound(const Region& region) const {
  const auto [x, y, z] = Extent(region);
  const auto layers = static_cast<double>(z.size());
  double places = static_cast<double>(x.size()) * static_cast<double>(y.size()) * layers;
  if (const auto* sphere = std::get_if<Sphere>(&region)) {
    places = std::min(places, 4 * std::numbers::pi / 3 * math::Pow(sphere->radius / spacing_ + 0.87, 3));
  } else if (const auto* cylinder = std::get_if<Cylinder>(&region)) {
    const double outer = cylinder->radius / spacing_ + 0.71,
                 inner = std::max(cylinder->inner_radius / spacing_ - 0.71, 0.0);
    places = std::min(places, std::numbers::pi * (outer * outer - inner * inner) * layers);
  } else if (const auto* enclosure = std::get_if<Enclosure>(&region);
             enclosure != nullptr && enclosure->mesh->is_solid()) {
    const TriangleMesh& mesh = *enclosure->mesh;
    places =
        std::min(places, (mesh.volume().amount / spacing_ + 2 * mesh.area().amount) / (spacing_ * spacing_) +
                             x.size() + y.size() + z.size());
  }
  return std::ceil(places);
}

// Estimates the cost of counting a region exactly, in rows. A mesh's rows cost more, by the triangles that
// they meet, and most if they need winding numbers.
double Lattice::RowsToCount(const Region& region) const {
  const auto rows_in = [&](const Region& part) {
    const auto [x, y, z] = Extent(part);
    return static_cast<double>(y.size()) * static_cast<double>(z.size());
  };
  if (Extent(region)[0].size() == 0) return 0;
  const auto* const enclosure = std::get_if<Enclosure>(&region);
  if (enclosure == nullptr) return rows_in(region);
  const std::vector<Vec3>& at = enclosure->mesh->vertices();
  double rows = (enclosure->mesh->is_watertight() ? 5 : 60) * rows_in(region);
  for (const auto& [a, b, c] : enclosure->mesh->triangles()) {
    YieldPoint(100);
    rows += 0.2 * rows_in(Aabb{Min(at[a], Min(at[b], at[c])), Max(at[a], Max(at[b], at[c]))});
  }
  return rows;
}

Lattice::SiteCounts Lattice::Count(std::span<const Region> regions) const {
  double rows = 0;
  for (const Region& region : regions) rows += RowsToCount(region);
  SiteCounts sites{std::vector<double>(regions.size()), rows <= kMaxRowsToCount};
  if (sites.exact) {
    ForEachRun(regions,
               [&](const Run& run) { sites.places[run.region] += static_cast<double>(run.end - run.begin); });
  } else {
    std::ranges::transform(regions, sites.places.begin(),
                           [&](const Region& region) { return UpperBound(region); });
  }
  return sites;
}

}  // namespace orrery
