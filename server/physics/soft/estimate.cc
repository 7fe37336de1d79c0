// A constraint has its true stiffness while a substep is short enough for it to swing stably on its own.
#include "server/physics/soft/rest_mesh.h"
#include "server/physics/soft/soft.h"
#include "server/physics/soft/tuning.h"

namespace orrery::soft {
namespace {

// For a bending wave between neighbours, where `rigidity` is over the mass.
double ForBending(double spacing, double rigidity) { return 0.25 * spacing * spacing / std::sqrt(rigidity); }

Estimate Of(const RopeDef& def, double gravity) {
  const double link = def.length / (def.points - 1);
  double mass = def.linear_density * def.length;
  for (const auto& added : def.masses) mass += added.second;
  return {1.0 * def.points, 380.0 * def.points,
          std::min(0.5 * link * std::sqrt(def.linear_density / (mass * gravity)),
                   ForBending(link, def.bend_stiffness / def.linear_density))};
}

Estimate Of(const ClothDef& def, double gravity) {
  double points = 0, triangles = 0, spacing = 0, size = 0;
  if (const auto* rectangle = std::get_if<Rectangle>(&def.shape)) {
    points = 1.0 * rectangle->points[0] * rectangle->points[1];
    triangles = 2 * points;
    spacing = std::min(Norm(rectangle->u) / (rectangle->points[0] - 1),
                       Norm(rectangle->v) / (rectangle->points[1] - 1));
    size = std::max(Norm(rectangle->u), Norm(rectangle->v));
  } else {
    const auto& [vertices, corners] = std::get<Mesh>(def.shape);
    points = static_cast<double>(vertices.size());
    triangles = static_cast<double>(corners.size());
    for (const auto& [a, b, c] : corners)
      spacing += Norm(Cross(vertices[b] - vertices[a], vertices[c] - vertices[a]));
    spacing = 0.9 * std::sqrt(spacing / triangles);
    for (const Vec3& vertex : vertices) size = std::max(size, Norm(vertex - vertices[0]));
  }
  // With longer substeps it stretches as if it were softer.
  const double resolved =
      0.6 * spacing * std::sqrt(def.area_density / std::max(def.stretch_stiffness, def.shear_stiffness));
  const double stiff_enough = spacing * std::sqrt(def.least_stretch / (gravity * size));
  return {
      points, 240 * points + 260 * triangles,
      std::min(std::max(resolved, stiff_enough), ForBending(spacing, def.bend_stiffness / def.area_density)),
      resolved};
}

Estimate Of(const SurfaceDef& def, double /*gravity*/) {
  const auto points = static_cast<double>(def.mesh.vertices.size());
  return {points, 250 * points + 150 * static_cast<double>(def.mesh.triangles.size()), HUGE_VAL};
}

// From a sample of cells along an additive recurrence, and on the high side.
double FilledShare(const BodyLattice& lattice) {
  constexpr Vec3 kStrides = {0.8191725133961645, 0.6710436067037893, 0.5497004779019703};
  if (std::max({lattice.cells.x, lattice.cells.y, lattice.cells.z}) > 1e15) return 1;
  const int samples = std::clamp(static_cast<int>(200'000 / lattice.def.fills.size()), 100, 4000);
  int filled = 0;
  for (int i = 0; i < samples; ++i) {
    std::array<int64_t, 3> cell{};
    for (int axis = 0; axis < 3; ++axis)
      cell[axis] = static_cast<int64_t>(std::fmod(0.5 + i * kStrides[axis], 1) * lattice.cells[axis]);
    filled += lattice.FillAt(cell) != nullptr ? 1 : 0;
  }
  return std::min((filled + 3 * std::sqrt(filled + 1.0)) / samples, 1.0);
}

double PointsOf(const BodyLattice& lattice) {
  const Vec3 corners = lattice.cells + Vec3{1, 1, 1};
  const double most = corners.x * corners.y * corners.z;
  if (most * static_cast<double>(lattice.def.fills.size()) > 2e5) return most * FilledShare(lattice);
  const auto x = static_cast<int64_t>(corners.x), y = static_cast<int64_t>(corners.y);
  std::vector<bool> is_used(static_cast<size_t>(most));
  for (int64_t at = 0; at < std::ssize(is_used); ++at) {
    if (lattice.FillAt({at % x, at / x % y, at / x / y}) == nullptr) continue;
    for (int corner = 0; corner < 8; ++corner)
      is_used[at + corner % 2 + x * (corner / 2 % 2 + y * (corner / 4))] = true;
  }
  return static_cast<double>(std::count(is_used.begin(), is_used.end(), true));
}

// Beyond a Poisson's ratio of 0.49 it keeps its volume well without resolving that.
Estimate Of(const BodyDef& def, double /*gravity*/) {
  const BodyLattice lattice(def);
  const double ratio = std::min(def.poisson_ratio, 0.49), points = PointsOf(lattice);
  const double modulus = def.youngs_modulus * (1 - ratio) / ((1 + ratio) * (1 - 2 * ratio));
  return {
      points, 820 * points,
      0.35 * std::min({lattice.side.x, lattice.side.y, lattice.side.z}) * std::sqrt(def.density / modulus)};
}

}  // namespace

bool MayHoldPoint(const BodyDef& def, const Aabb& box) {
  const BodyLattice lattice(def);
  const Aabb wide = {box.min - 1e-6 * lattice.side, box.max + 1e-6 * lattice.side};
  for (int axis = 0; axis < 3; ++axis) {
    const auto layer = [&](const Vec3& corner) {
      return (corner - lattice.bounds.min)[axis] / lattice.side[axis];
    };
    if (std::ceil(layer(wide.min)) > layer(wide.max)) return false;
  }
  return std::any_of(def.fills.begin(), def.fills.end(),
                     [&](const Fill& fill) { return Overlaps(fill.region, wide); });
}

// Without gravity, things still pull about as hard.
Estimate EstimateObject(const ObjectDef& def, const Vec3& gravity) {
  Estimate estimate = std::visit(
      [&](const auto& kind) { return Of(kind, Square(gravity) > 0 ? Norm(gravity) : 9.81); }, def.kind);
  estimate.substep = std::min(estimate.substep, kTuning.max_substep);
  return estimate;
}

}  // namespace orrery::soft
