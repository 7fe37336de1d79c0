#include <numeric>
#include <tuple>

#include "server/physics/parallel/yield.h"
#include "server/physics/soft/rest_mesh.h"

namespace orrery::soft {
namespace {

// Diagonals alternate, so that it has no bias to one side.
Mesh MeshOf(const Rectangle& rectangle) {
  const auto [across, along] = rectangle.points;
  Mesh mesh;
  mesh.vertices.reserve(size_t{across} * along);
  mesh.triangles.reserve(size_t{2} * across * along);
  for (uint32_t j = 0; j < along; ++j) {
    for (uint32_t i = 0; i < across; ++i) {
      YieldPoint(30);
      mesh.vertices.push_back(rectangle.origin + i / (across - 1.0) * rectangle.u +
                              j / (along - 1.0) * rectangle.v);
      if (i + 1 == across || j + 1 == along) continue;
      const uint32_t a = j * across + i, b = a + 1, c = b + across, d = a + across;
      const bool is_even = (i + j) % 2 == 0;
      mesh.triangles.push_back({a, b, is_even ? c : d});
      mesh.triangles.push_back({is_even ? a : b, c, d});
    }
  }
  return mesh;
}

// A plate's energy, from its curvature along each thread and its twist in each cell. Hinges between the
// triangles would be softer by a third.
void AddBending(const Rectangle& rectangle, double stiffness, RestMesh& rest_mesh) {
  const auto [across, along] = rectangle.points;
  const double du = Norm(rectangle.u) / (across - 1), dv = Norm(rectangle.v) / (along - 1);
  const auto twist = static_cast<float>(1 / std::sqrt(du * dv));
  if (stiffness > 0) {
    rest_mesh.kinks.reserve(size_t{2} * across * along);
    rest_mesh.hinges.reserve(size_t{across} * along);
  }
  for (uint32_t point = 0; point < across * along && stiffness > 0; ++point) {
    YieldPoint(100);
    const uint32_t i = point % across, j = point / across;
    const bool has_sides = i > 0 && i + 1 < across, has_ends = j > 0 && j + 1 < along;
    if (has_sides)
      rest_mesh.kinks.push_back(KinkAt(point - 1, point, point + 1, du, stiffness * dv / (has_ends ? 1 : 2)));
    if (has_ends)
      rest_mesh.kinks.push_back(
          KinkAt(point - across, point, point + across, dv, stiffness * du / (has_sides ? 1 : 2)));
    if (i + 1 < across && j + 1 < along)
      rest_mesh.hinges.push_back({{point, point + 1, point + across, point + across + 1},
                                  {twist, -twist, -twist, twist},
                                  static_cast<float>(2 * stiffness),
                                  0});
  }
}

// A triangle as seen from one of its edges.
struct Wing {
  Line edge;  // in order
  uint32_t tip;
  double area;
};

Hinge HingeOf(const std::vector<Vec3>& at, const Wing& one, const Wing& other, double bend_stiffness) {
  const Vec3 origin = at[one.edge[0]], edge = at[one.edge[1]] - origin;
  Hinge hinge{{one.edge[0], one.edge[1], one.tip, other.tip},
              {},
              static_cast<float>(bend_stiffness * Square(edge) / (one.area + other.area))};
  Vec3 sum, normal;
  for (const int side : {0, 1}) {
    const Wing& wing = side == 0 ? one : other;
    const Vec3 arm = at[wing.tip] - origin;
    const double weight = Norm(edge) / (2 * wing.area), foot = Dot(arm, edge) / Square(edge);
    hinge.weights[0] -= static_cast<float>(weight * (1 - foot));
    hinge.weights[1] -= static_cast<float>(weight * foot);
    hinge.weights[2 + side] = static_cast<float>(weight);
    sum += weight * (arm - foot * edge);
    normal += (1 - 2 * side) * Unit(Cross(edge, arm));
  }
  if (Norm(sum) > 1e-6 && Norm(normal) > 1e-3) hinge.rest = static_cast<float>(Dot(sum, Unit(normal)));
  return hinge;
}

}  // namespace

// An edge stands for the area beside it. In a rectangle, the threads alone bear a stretch, and the diagonals
// a shear.
RestMesh MakeCloth(const ClothDef& def, Executor& executor) {
  const auto* const rectangle = std::get_if<Rectangle>(&def.shape);
  Mesh mesh = rectangle != nullptr ? MeshOf(*rectangle) : std::get<Mesh>(def.shape);
  RestMesh rest_mesh{.positions = std::move(mesh.vertices), .triangles = std::move(mesh.triangles)};
  const std::vector<Vec3>& at = rest_mesh.positions;
  rest_mesh.masses.resize(at.size());
  std::vector<Wing> wings;
  wings.reserve(3 * rest_mesh.triangles.size());
  double total = 0;
  for (const Triangle& t : rest_mesh.triangles) {
    YieldPoint(100);
    const double area = Norm(Cross(at[t[1]] - at[t[0]], at[t[2]] - at[t[0]])) / 2;
    total += area;
    for (size_t i = 0; i < 3; ++i) {
      rest_mesh.masses[t[i]] += def.area_density * area / 3;
      wings.push_back(
          {{std::min(t[i], t[(i + 1) % 3]), std::max(t[i], t[(i + 1) % 3])}, t[(i + 2) % 3], area});
    }
  }
  rest_mesh.spacing = std::sqrt(2 * total / static_cast<double>(rest_mesh.triangles.size()));
  executor.Yield();
  std::sort(wings.begin(), wings.end(), Yielding([](const Wing& a, const Wing& b) {
              return std::tie(a.edge, a.tip) < std::tie(b.edge, b.tip);
            }));
  executor.Yield();

  for (size_t first = 0, end = 0; first < wings.size(); first = end) {
    const auto [a, b] = wings[first].edge;
    double area = 0;
    for (; end < wings.size() && wings[end].edge == wings[first].edge; ++end) {
      YieldPoint(100);
      area += wings[end].area;
      if (rectangle == nullptr && end > first && def.bend_stiffness > 0 &&
          wings[end].tip != wings[end - 1].tip)
        rest_mesh.hinges.push_back(HingeOf(at, wings[end - 1], wings[end], def.bend_stiffness));
    }
    const double square = Square(at[b] - at[a]);
    const uint32_t across = rectangle != nullptr ? rectangle->points[0] : 1;
    const bool is_diagonal = a % across != b % across && a / across != b / across;
    const double stiffness =
        is_diagonal ? def.shear_stiffness * square / area : def.stretch_stiffness * area / square;
    MakeRoom(rest_mesh.springs);
    rest_mesh.springs.push_back(
        {{a, b}, static_cast<float>(std::sqrt(square)), static_cast<float>(stiffness)});
  }
  if (rectangle != nullptr) AddBending(*rectangle, def.bend_stiffness, rest_mesh);
  return rest_mesh;
}

RestMesh MakeSurface(const SurfaceDef& def) {
  constexpr double kNextToNoMass = 1e-12;  // kg
  RestMesh rest_mesh{.positions = def.mesh.vertices, .triangles = def.mesh.triangles};
  const std::vector<Vec3>& at = rest_mesh.positions;
  rest_mesh.velocities.resize(at.size());
  rest_mesh.masses.assign(at.size(), kNextToNoMass);
  rest_mesh.pins.resize(at.size());
  std::iota(rest_mesh.pins.begin(), rest_mesh.pins.end(), 0);
  double squares = 0;
  YieldPoint(20 * rest_mesh.triangles.size());
  for (const Triangle& t : rest_mesh.triangles)
    squares += Norm(Cross(at[t[1]] - at[t[0]], at[t[2]] - at[t[0]]));
  rest_mesh.spacing = std::max(std::sqrt(squares / static_cast<double>(rest_mesh.triangles.size())), 1e-6);
  return rest_mesh;
}

}  // namespace orrery::soft
