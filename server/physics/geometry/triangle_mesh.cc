// Making a mesh: which way it faces, whether it is a solid, and its moments. Its queries are in
// mesh_queries.cc.
#include "server/physics/geometry/triangle_mesh.h"

#include <numeric>

#include "server/physics/geometry/mesh_repair.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

using Moments = TriangleMesh::Moments;

// Shares of a surface's area. A solid's holes are each small, or single triangles, and few in all.
constexpr double kSmallHole = 0.02, kAllHoles = 0.2;

// The most triangles that each kind of winding-number test may evaluate while a mesh is built.
constexpr size_t kMostWork = 10'000'000;

// Sums over triangles, or over the tetrahedra that they make with an origin. For a simplex of n corners, the
// mean of r r^T is (the sum of v v^T over its corners, plus s s^T for their sum s) / (n (n + 1)).
class MomentSum {
 public:
  explicit MomentSum(const Vec3& origin) : origin_(origin) {}

  void AddTriangle(const Vec3& a, const Vec3& b, const Vec3& c) {
    Add(Norm(Cross(b - a, c - a)) / 2, 3, a - origin_, b - origin_, c - origin_);
  }
  void AddCone(const Vec3& a, const Vec3& b, const Vec3& c) {
    Add(Dot(a - origin_, Cross(b - a, c - a)) / 6, 4, a - origin_, b - origin_, c - origin_);
  }

  Moments Total() const {
    if (sum_.amount == 0) return {0, origin_};
    const Vec3 offset = sum_.center / sum_.amount;
    Moments total{sum_.amount, origin_ + offset};
    for (int axis = 0; axis < 3; ++axis)
      total.covariance.columns[axis] = sum_.covariance[axis] / sum_.amount - offset[axis] * offset;
    return total;
  }

 private:
  void Add(double amount, double corners, const Vec3& a, const Vec3& b, const Vec3& c) {
    sum_.amount += amount;
    sum_.center += amount / corners * (a + b + c);
    for (const Vec3& r : {a, b, c, a + b + c}) {
      for (int axis = 0; axis < 3; ++axis)
        sum_.covariance.columns[axis] += amount / (corners * (corners + 1)) * r[axis] * r;
    }
  }

  Vec3 origin_;
  Moments sum_;
};

// Returns six times a shell's signed volume, summed over tetrahedra with `apex`, or else with the shell's
// centroid.
double VolumeOf(const Shell& shell, const std::vector<Vec3>& at, const Triangles& triangles,
                const Vec3* apex = nullptr) {
  Vec3 center;
  for (const uint32_t index : shell.triangles) {
    YieldPoint(30);
    const auto& t = triangles[index];
    center += Norm(AreaOf(at, t)) / (3 * shell.area) * (at[t[0]] + at[t[1]] + at[t[2]]);
  }
  double volume = 0;
  for (const uint32_t index : shell.triangles) {
    YieldPoint(30);
    volume +=
        2 * Dot(at[triangles[index][0]] - (apex != nullptr ? *apex : center), AreaOf(at, triangles[index]));
  }
  return volume;
}

void Reverse(const Shell& shell, Triangles& triangles) {
  for (const uint32_t t : shell.triangles) std::swap(triangles[t][1], triangles[t][2]);
}

// Each closed shell is turned outwards by itself. Open ones may be patches of one surface, so they turn
// together. Returns the shells that are cavities if they lie inside another: those that faced the other way
// than the largest, or no clear way.
std::vector<const Shell*> OrientOutwards(const std::vector<Shell>& shells, const std::vector<Hole>& holes,
                                         const Vec3& center, const std::vector<Vec3>& at,
                                         Triangles& triangles) {
  std::vector<double> hole_at(triangles.size());
  for (const Hole& hole : holes) hole_at[hole.triangle] += hole.area;
  std::vector<std::pair<const Shell*, double>> closed;
  std::vector<const Shell*> open, possible_cavities;
  double open_volume = 0;
  for (const Shell& shell : shells) {
    double missing = 0;
    for (const uint32_t t : shell.triangles) missing += hole_at[t];
    if (missing < kAllHoles * shell.area) {
      closed.emplace_back(&shell, VolumeOf(shell, at, triangles));
    } else {
      open.push_back(&shell);
      open_volume += VolumeOf(shell, at, triangles, &center);
    }
  }
  for (const Shell* shell : open) {
    if (open_volume < 0) Reverse(*shell, triangles);
  }
  std::ranges::stable_sort(closed, Yielding(), [](const auto& entry) { return -std::abs(entry.second); });
  const auto is_ambiguous = [](const Shell* shell) { return shell->flipped_area > 0.25 * shell->area; };
  for (const auto& [shell, volume] : closed) {
    if (volume < 0) Reverse(*shell, triangles);
    const auto& [largest, its_volume] = closed[0];
    if (shell != largest &&
        ((volume < 0) != (its_volume < 0) || is_ambiguous(shell) || is_ambiguous(largest)))
      possible_cavities.push_back(shell);
  }
  return possible_cavities;
}

}  // namespace

TriangleMesh::TriangleMesh(std::vector<Vec3> vertices, std::vector<Corners> triangles, bool is_hollow)
    : vertices_(std::move(vertices)), triangles_(std::move(triangles)) {
  Weld(vertices_, triangles_);
  if (triangles_.empty()) return;
  MomentSum surface(vertices_[0]);
  for (const auto& [a, b, c] : triangles_) {
    YieldPoint(50);
    surface.AddTriangle(vertices_[a], vertices_[b], vertices_[c]);
  }
  area_ = surface.Total();

  const std::vector<Shell> shells = OrientShells(vertices_, triangles_);
  std::vector<Hole> holes = FindHoles(vertices_, triangles_);
  std::vector<const Shell*> cavities = OrientOutwards(shells, holes, area_.center, vertices_, triangles_);
  BuildBvh();
  size_t work = 0;
  std::erase_if(cavities, [&](const Shell* shell) {
    return work > kMostWork || NestingDepth(shell->triangles, work) % 2 == 0;
  });
  for (const Shell* shell : cavities) Reverse(*shell, triangles_);
  if (!cavities.empty()) SumDipoles();
  is_watertight_ = holes.empty();
  if (!is_watertight_) holes = FindHoles(vertices_, triangles_);

  double missing = 0, widest = 0;
  for (const Hole& hole : holes) {
    missing += hole.area / area_.amount;
    if (hole.edges.size() > 3) widest = std::max(widest, hole.area / area_.amount);
  }
  MomentSum inside(area_.center);
  for (const auto& [a, b, c] : triangles_) {
    YieldPoint(50);
    inside.AddCone(vertices_[a], vertices_[b], vertices_[c]);
  }
  // Disconnected patches are all boundary, and capping their holes would cancel their volume.
  const double open = is_watertight_ ? 0 : OpenShare();
  if (missing < 2 * open + kSmallHole) {
    for (const Hole& hole : holes) {
      for (const auto& [from, to] : hole.edges) {
        YieldPoint(50);
        inside.AddCone(vertices_[to], vertices_[from], hole.center);
      }
    }
  }
  volume_ = inside.Total();
  is_solid_ = !is_hollow && volume_.amount > 1e-9 * area_.amount * std::sqrt(area_.amount) &&
              open < (widest < kSmallHole ? kAllHoles : kSmallHole);
}

TriangleMesh TriangleMesh::Moved(const Pose& pose) const {
  TriangleMesh moved({}, {});
  moved.vertices_ = CopyOf(vertices_);
  moved.triangles_ = CopyOf(triangles_);
  moved.volume_ = volume_;
  moved.area_ = area_;
  moved.is_solid_ = is_solid_;
  moved.is_watertight_ = is_watertight_;
  for (Vec3& vertex : moved.vertices_) {
    YieldPoint(10);
    vertex = pose * vertex;
  }
  for (Moments* moments : {&moved.volume_, &moved.area_}) {
    const Moments old = *moments;
    moments->center = pose * old.center;
    for (int axis = 0; axis < 3; ++axis)
      moments->covariance.columns[axis] =
          pose.rotation * (old.covariance * (pose.rotation.Inverse() * Mat3()[axis]));
  }
  moved.BuildBvh();
  return moved;
}

// Returns how many shells enclose this one, from the winding number just outside its outermost triangle in
// each of six directions.
int TriangleMesh::NestingDepth(const std::vector<uint32_t>& shell, size_t& work) const {
  const auto center_of = [&](uint32_t t) { return (At(t)[0] + At(t)[1] + At(t)[2]) / 3; };
  double depth = HUGE_VAL;
  for (int side = 0; side < 6 && depth > 0.5; ++side) {
    const uint32_t t = std::ranges::max(shell, Yielding(), [&](uint32_t other) {
      return (side % 2 == 0 ? 1 : -1) * center_of(other)[side / 2];
    });
    const Vec3 area = AreaOf(vertices_, triangles_[t]);
    depth = std::min(depth, Winding(center_of(t) + 1e-6 / std::sqrt(Norm(area)) * area, 2, work));
  }
  return static_cast<int>(std::lround(std::max(depth, 0.0)));
}

// Estimates the share of the surface that is missing. Beside a closed surface the winding number is an
// integer. Holes with a share s of a convex surface move it by s/2 on average, however the triangles are
// joined.
double TriangleMesh::OpenShare() const {
  // They are coprime, so that the samples cover the surface even if the loop stops early.
  constexpr int kSamples = 251, kStride = 97;
  std::vector<double> areas;
  for (const Corners& t : triangles_) {
    YieldPoint(20);
    areas.push_back(Norm(AreaOf(vertices_, t)));
  }
  std::partial_sum(areas.begin(), areas.end(), areas.begin());
  double sum = 0;
  int samples = 0;
  for (size_t work = 0; samples < kSamples && work < kMostWork; ++samples) {
    const double place = (samples * kStride % kSamples + 0.5) / kSamples * areas.back();
    const auto t = static_cast<uint32_t>(std::ranges::lower_bound(areas, place) - areas.begin());
    const auto [a, b, c] = At(t);
    const Vec3 area = AreaOf(vertices_, triangles_[t]);
    const double winding = Winding((a + b + c) / 3 + 1e-6 / std::sqrt(Norm(area)) * area, 6, work);
    sum += 2 * std::abs(winding - std::round(winding));
  }
  return sum / samples;
}

}  // namespace orrery
