// Shapes made from meshes. A fixed or kinematic mesh has one piece for each triangle, with the adjacency that
// suppresses contacts on internal edges. A dynamic one is decomposed into hulls.
#include "absl/container/flat_hash_map.h"
#include "server/physics/geometry/decomposition.h"
#include "server/physics/geometry/shape.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

// The thickness of a sheet, as a share of the mesh's longest side.
constexpr double kSheetThickness = 0.01;

std::vector<Convex> TrianglesOf(const TriangleMesh& mesh) {
  const std::vector<Vec3>& vertices = mesh.vertices();
  const auto normal_of = [&](const std::array<uint32_t, 3>& t) {
    return Cross(vertices[t[1]] - vertices[t[0]], vertices[t[2]] - vertices[t[0]]);
  };
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, absl::InlinedVector<uint32_t, 2>> far_corners;
  far_corners.reserve(mesh.is_watertight() ? mesh.triangles().size() * 3 / 2
                                           : mesh.triangles().size() + vertices.size());
  for (const auto& t : mesh.triangles()) {
    YieldPoint(300);
    for (int i = 0; i < 3; ++i) far_corners[std::minmax(t[i], t[(i + 1) % 3])].push_back(t[(i + 2) % 3]);
  }

  // An edge of one triangle, or of more than two, counts as sharp.
  const auto beyond = [&](const std::array<uint32_t, 3>& t, int i) {
    const auto& far = far_corners.at(std::minmax(t[i], t[(i + 1) % 3]));
    return far.size() != 2 ? t[i] : far[far[0] == t[(i + 2) % 3] ? 1 : 0];
  };
  std::vector<char> is_bent(vertices.size());
  for (const auto& t : mesh.triangles()) {
    YieldPoint(300);
    for (int i = 0; i < 3; ++i) {
      const Vec3 out = vertices[beyond(t, i)] - vertices[t[i]];
      if (std::abs(Dot(Unit(normal_of(t)), out)) < 1e-4 * Norm(out)) continue;
      is_bent[t[i]] = 1;
      is_bent[t[(i + 1) % 3]] = 1;
    }
  }

  std::vector<Convex> pieces;
  pieces.reserve(mesh.triangles().size());
  for (const auto& t : mesh.triangles()) {
    YieldPoint(300);
    Convex piece{.kind = ConvexKind::kTriangle,
                 .pose = {(vertices[t[0]] + vertices[t[1]] + vertices[t[2]]) / 3}};
    MeshTriangle triangle;
    for (int i = 0; i < 3; ++i) {
      triangle.corners[i] = vertices[t[i]] - piece.pose.position;
      triangle.beyond[i] = vertices[beyond(t, i)] - piece.pose.position;
      triangle.is_flat[i] = is_bent[t[i]] == 0;
      piece.half = Max(piece.half, Abs(triangle.corners[i]));
      piece.core_reach = std::max(piece.core_reach, Norm(triangle.corners[i]));
    }
    piece.triangle = std::make_shared<const MeshTriangle>(triangle);
    pieces.push_back(std::move(piece));
  }
  return pieces;
}

}  // namespace

Shape MakeFixedMesh(std::shared_ptr<const TriangleMesh> mesh) {
  Shape shape{.pieces = TrianglesOf(*mesh)};
  for (const Vec3& vertex : mesh->vertices()) shape.reach = std::max(shape.reach, Norm(vertex));
  shape.mesh = std::move(mesh);
  return shape;
}

Shape MakeMesh(const TriangleMesh& mesh, bool is_dynamic) {
  const Vec3 extent = mesh.bounds().max - mesh.bounds().min;
  const double longest = std::max({extent.x, extent.y, extent.z}),
               thickness = mesh.is_solid() ? 0 : kSheetThickness * longest;
  const auto& [amount, center, covariance] = mesh.is_solid() ? mesh.volume() : mesh.area();
  const double volume = mesh.is_solid() ? amount : amount * thickness;
  const Quat axes = FinishShape({}, volume, center, covariance).frame.rotation;
  Shape shape = FinishShape(is_dynamic ? Decompose(mesh, thickness, axes) : TrianglesOf(mesh), volume, center,
                            covariance);
  shape.mesh = std::make_shared<TriangleMesh>(mesh.Moved(shape.frame.Inverse()));
  shape.reach = 0;
  for (const Vec3& vertex : shape.mesh->vertices())
    shape.reach = std::max(shape.reach, Norm(vertex) + thickness / 2);
  // Triangles have no thickness to set the scale of their contacts.
  if (!is_dynamic) shape.size = 0.1 * longest;
  return shape;
}

}  // namespace orrery
