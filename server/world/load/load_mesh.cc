#include "server/world/load/load_mesh.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text/quote.h"
#include "server/physics/base/check.h"
#include "server/physics/geometry/mesh_repair.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/catalog.h"

namespace orrery {
namespace {

constexpr int kMaxTriangles = 1'000'000, kMaxLayers = 2000;

// Multiples of the domain's size: from the first a mesh gets a hint about units, and beyond the second matter
// is refused.
constexpr double kSuspectSize = 10, kAbsurdSize = 100;

double LongestSide(const Aabb& box) {
  const Vec3 size = box.max - box.min;
  return std::max({size.x, size.y, size.z});
}

// Returns the depth complexity: how many triangles' AABBs a line through the mesh's AABB meets on average. By
// Cauchy's formula, that is the ratio of their surface areas. The time of every query grows with it.
double DepthComplexity(const PlacedMesh& mesh) {
  const auto surface = [](const Vec3& size) { return size.x * size.y + size.y * size.z + size.z * size.x; };
  const std::vector<Vec3>& at = mesh.vertices;
  double sum = 0;
  ORRERY_DCHECK(!mesh.triangles.empty());
  Aabb all{at[mesh.triangles[0][0]], at[mesh.triangles[0][0]]};
  for (const auto& [a, b, c] : mesh.triangles) {
    YieldPoint(30);
    const Vec3 low = Min(at[a], Min(at[b], at[c])), high = Max(at[a], Max(at[b], at[c]));
    sum += surface(high - low);
    all = {Min(all.min, low), Max(all.max, high)};
  }
  return sum > 0 ? sum / surface(all.max - all.min) : 0;
}

// Returns the quarter turn that takes the given up axis to Z.
Mat3 LoadUp(const std::string& path, const std::string& given, SceneCheck& check) {
  const std::string up = absl::AsciiStrToLower(given);
  if (up == "x") return {{Vec3{0, 0, 1}, Vec3{0, 1, 0}, Vec3{-1, 0, 0}}};
  if (up == "y") return {{Vec3{1, 0, 0}, Vec3{0, 0, 1}, Vec3{0, -1, 0}}};
  if (!up.empty() && up != "z") check.Error(path, R"(must be "x", "y" or "z", not )" + Quote(given));
  return {};
}

void CheckCounts(const std::string& path, const v1::Shape::Mesh& in, SceneCheck& check) {
  if (!in.file().empty()) {
    return check.Error(
        path + ".file",
        "the server opens no files. The orrery CLI reads them for you; another client sends the "
        "mesh's vertices and triangles in the place of file");
  }
  if (!in.animation().empty())
    check.Error(path + ".animation",
                "is only for a body's own mesh from a glTF file, which the orrery CLI turns into keyframes");
  if (in.vertices().empty() || in.vertices_size() % 3 != 0)
    check.Error(path + ".vertices",
                absl::StrCat("must have 3 numbers for each vertex, not ", in.vertices_size(), " in all"));
  if (in.triangles().empty() || in.triangles_size() % 3 != 0)
    check.Error(path + ".triangles",
                absl::StrCat("must have 3 numbers for each triangle, not ", in.triangles_size(), " in all"));
  if (in.triangles_size() > 3 * kMaxTriangles)
    check.Error(path + ".triangles", absl::StrCat("must have at most ", kMaxTriangles, " triangles"));
}

}  // namespace

std::string UnitHint(const Aabb& bounds, const Aabb& domain) {
  const double size = LongestSide(bounds), ratio = size / LongestSide(domain);
  if (ratio < kSuspectSize) return "";
  return absl::StrFormat(
      "is %.4g m across, which is %.0f times the domain's size. If it is in millimetres, set scale: 0.001",
      size, ratio);
}

PlacedMesh PlaceMesh(const std::string& path, const v1::Shape::Mesh& in, MeshUse use,
                     const std::optional<Aabb>& domain, SceneCheck& check) {
  const size_t errors = check.error_count();
  const auto failed = [&] { return check.error_count() > errors; };
  CheckCounts(path, in, check);
  const Mat3 upright = LoadUp(path + ".up", in.up(), check);
  const double scale = in.has_scale() ? check.Number(path + ".scale", in.scale(), {1e-12, 1e12}) : 1;
  const Pose pose{check.Vector(path + ".offset", in.offset(), kPlaces, Vec3()),
                  LoadRotation(path + ".rotation", in.rotation(), check)};
  if (failed()) return {};

  PlacedMesh mesh{std::vector<Vec3>(in.vertices_size() / 3),
                  std::vector<TriangleMesh::Corners>(in.triangles_size() / 3),
                  {upright, scale, pose}};
  const double farthest = kPlaces.high / scale;
  for (int i = 0; i < in.vertices_size() && !failed(); ++i) {
    YieldPoint(5);
    if (!(std::abs(in.vertices(i)) <= farthest))
      check.Number(Indexed(path + ".vertices", i), in.vertices(i), {-farthest, farthest});
    mesh.vertices[i / 3][i % 3] = in.vertices(i);
  }
  for (int i = 0; i < in.triangles_size() && !failed(); ++i) {
    YieldPoint(5);
    if (in.triangles(i) < 0 || in.triangles(i) >= std::ssize(mesh.vertices))
      check.Error(Indexed(path + ".triangles", i),
                  absl::StrCat("there is no point ", in.triangles(i), ": the vertices run from 0 to ",
                               mesh.vertices.size() - 1));
    mesh.triangles[i / 3][i % 3] = static_cast<uint32_t>(in.triangles(i));
  }
  if (failed()) return {};
  for (Vec3& vertex : mesh.vertices) vertex = mesh.frame.Place(vertex);

  const Aabb bounds = BoundsOfPoints(mesh.vertices);
  if (const std::string hint = domain ? UnitHint(bounds, *domain) : ""; !hint.empty()) {
    const bool is_absurd =
        use == MeshUse::kMatter && LongestSide(bounds) > kAbsurdSize * LongestSide(*domain);
    if (is_absurd) {
      check.Error(path, hint);
    } else {
      check.Warn(path, hint);
    }
  } else if (!domain && use == MeshUse::kMatter && !in.has_scale() && LongestSide(bounds) >= 50) {
    check.Warn(
        path, absl::StrFormat("is %.4g m across. If it is in millimetres, set scale: 0.001; if not, scale: 1",
                              LongestSide(bounds)));
  }
  return mesh;
}

std::shared_ptr<const TriangleMesh> LoadMesh(const std::string& path, const v1::Shape::Mesh& in, MeshUse use,
                                             const std::optional<Aabb>& domain, SceneCheck& check) {
  const size_t errors = check.error_count();
  PlacedMesh placed = PlaceMesh(path, in, use, domain, check);
  if (check.error_count() > errors) return nullptr;
  if (const double layers = DepthComplexity(placed); layers > kMaxLayers) {
    check.Error(path + ".triangles",
                absl::StrFormat("lie %.0f deep over each other, and the limit is %d. Are their vertices' "
                                "numbers right? If so, use fewer long, thin ones",
                                layers, kMaxLayers));
    return nullptr;
  }
  auto mesh = std::make_shared<const TriangleMesh>(std::move(placed.vertices), std::move(placed.triangles),
                                                   in.hollow());
  const double size = LongestSide(mesh->bounds());
  if (mesh->triangles().empty()) {
    check.Error(path + ".triangles", "none has an area");
  } else if (size < kSizes.low || size > 2 * kSizes.high) {
    check.Error(path, absl::StrCat("is ", Shown(size), " m across, and must be from ", Shown(kSizes.low),
                                   " to ", Shown(2 * kSizes.high), " m; check its scale"));
  }
  return check.error_count() > errors ? nullptr : mesh;
}

}  // namespace orrery
