#include "server/world/bodies/load_shape.h"

#include <numbers>

#include "absl/strings/str_cat.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/parallel_meshes.h"
#include "server/world/load/load_mesh.h"

namespace orrery {
namespace {

constexpr int kMaxHullPoints = 20'000, kMaxSceneHullPoints = 300'000, kMaxParts = 10'000, kMaxDepth = 8;

bool HasMesh(const v1::Shape& shape) {
  return shape.has_mesh() || shape.has_heightfield() ||
         std::ranges::any_of(shape.compound().parts(),
                             [](const auto& part) { return HasMesh(part.shape()); });
}

class ShapeLoader {
 public:
  ShapeLoader(size_t message_bytes, rigid::Motion motion, BodyCatalog& catalog, SceneCheck& check)
      : motion_(motion), catalog_(catalog), check_(check), errors_(check.error_count()) {
    Claim(kBytesOfMessageByte * message_bytes);
  }

  size_t mesh_hulls() const { return mesh_hulls_; }

  Shape Load(const std::string& path, const v1::Shape& in, int depth, v1::Shape& drawing) {
    if (!in.has_hull() && !in.has_mesh() && !in.has_compound() && !in.has_heightfield()) drawing = in;
    switch (in.kind_case()) {
      case v1::Shape::kSphere:
        return MakeSphere(check_.RequiredNumber(path + ".sphere.radius", in.sphere().radius(), kSizes));
      case v1::Shape::kBox: {
        const Vec3 size = check_.Vector(path + ".box.size", in.box().size(), kSizes);
        return failed() ? Shape() : MakeBox(size);
      }
      case v1::Shape::kCapsule: {
        const double radius = check_.RequiredNumber(path + ".capsule.radius", in.capsule().radius(), kSizes);
        return MakeCapsule(radius,
                           check_.RequiredNumber(path + ".capsule.length", in.capsule().length(), kSizes));
      }
      case v1::Shape::kCylinder: {
        const double radius =
            check_.RequiredNumber(path + ".cylinder.radius", in.cylinder().radius(), kSizes);
        return MakeCylinder(radius,
                            check_.RequiredNumber(path + ".cylinder.length", in.cylinder().length(), kSizes));
      }
      case v1::Shape::kHull:
        return LoadHull(path + ".hull.vertices", in.hull(), *drawing.mutable_mesh());
      case v1::Shape::kMesh:
        return LoadSurface(path + ".mesh", in.mesh(), depth, *drawing.mutable_mesh());
      case v1::Shape::kCompound:
        return LoadCompound(path + ".compound.parts", in.compound(), depth, *drawing.mutable_compound());
      case v1::Shape::kHeightfield:
        return LoadHeightfield(path + ".heightfield", in.heightfield(), depth, *drawing.mutable_mesh());
      case v1::Shape::KIND_NOT_SET:
        break;
    }
    check_.Error(
        path, "is required: give one of sphere, box, capsule, cylinder, hull, mesh, heightfield or compound");
    return {};
  }

 private:
  bool failed() const { return check_.error_count() > errors_; }

  void Claim(size_t more) {
    claimed_ += more;
    claim_.Resize(claimed_);
  }

  std::vector<Vec3> LoadVertices(const std::string& path, const SceneCheck::Numbers& numbers) {
    std::vector<Vec3> vertices(numbers.size() / 3);
    if (numbers.empty() || numbers.size() % 3 != 0)
      check_.Error(path,
                   absl::StrCat("must have 3 numbers for each vertex, not ", numbers.size(), " in all"));
    for (int i = 0; i < numbers.size() && !failed(); ++i) {
      if (!(std::abs(numbers[i]) <= kSizes.high))
        check_.Number(Indexed(path, i), numbers[i], {-kSizes.high, kSizes.high, "m"});
      vertices[i / 3][i % 3] = numbers[i];
    }
    return vertices;
  }

  Shape LoadHull(const std::string& path, const v1::Shape::Hull& in, v1::Shape::Mesh& drawing) {
    catalog_.hull_points += in.vertices_size() / 3;
    if (in.vertices_size() > 3 * kMaxHullPoints || catalog_.hull_points > kMaxSceneHullPoints)
      check_.Error(path, absl::StrCat("a hull may have ", kMaxHullPoints, " vertices, and all of a scene's ",
                                      kMaxSceneHullPoints));
    const std::vector<Vec3> points = LoadVertices(path, in.vertices());
    if (failed()) return {};
    std::optional<Shape> shape = MakeHull(points);
    if (!shape || shape->size < kSizes.low) {
      check_.Error(path, "the hull is flat: it needs at least 4 vertices that are not in one plane");
      return {};
    }
    const Hull& hull = *shape->pieces[0].hull;
    for (const Vec3& vertex : hull.vertices) {
      for (int axis = 0; axis < 3; ++axis) drawing.add_vertices((vertex + shape->frame.position)[axis]);
    }
    for (const Hull::Face& face : hull.faces) {
      for (size_t i = 2; i < face.corners.size(); ++i) {
        for (const size_t corner : {size_t{0}, i - 1, i}) drawing.add_triangles(face.corners[corner]);
      }
    }
    return *std::move(shape);
  }

  Shape LoadSurface(const std::string& path, const v1::Shape::Mesh& in, int depth, v1::Shape::Mesh& drawing) {
    const bool is_dynamic = motion_ == rigid::Motion::kDynamic;
    if (is_dynamic && catalog_.mesh_pieces > kMaxSceneMeshPieces) {
      check_.Error(path,
                   absl::StrCat("the different meshes of dynamic bodies may make ", kMaxSceneMeshPieces,
                                " convex pieces in all. Use hulls, or the same mesh for several bodies"));
      return {};
    }
    const MeshUse use = is_dynamic ? MeshUse::kMatter : MeshUse::kCollider;
    const BuiltMesh* const built = is_dynamic ? ParallelMeshScope::Find(in, catalog_.domain) : nullptr;
    if (built != nullptr) PlaceMesh(path, in, use, catalog_.domain, check_);  // This gives its warnings.
    const auto mesh = built != nullptr ? built->mesh : LoadMesh(path, in, use, catalog_.domain, check_);
    if (!mesh) return {};
    if (!is_dynamic) Claim(kPieceBytes * mesh->triangles().size());
    drawing.set_hollow(in.hollow());
    for (const Vec3& vertex : mesh->vertices()) {
      YieldPoint(30);
      for (int axis = 0; axis < 3; ++axis) drawing.add_vertices(vertex[axis]);
    }
    for (const TriangleMesh::Corners& t : mesh->triangles()) {
      YieldPoint(30);
      drawing.mutable_triangles()->Add(t.begin(), t.end());
    }
    if (motion_ == rigid::Motion::kFixed && depth == 0) return MakeFixedMesh(mesh);
    Shape shape = built != nullptr ? built->shape : MakeMesh(*mesh, is_dynamic);
    if (!is_dynamic) return shape;
    catalog_.mesh_pieces += std::ssize(shape.pieces);
    mesh_hulls_ += shape.pieces.size();
    Claim(kMeshHullBytes * shape.pieces.size());
    if (shape.size < kSizes.low)
      check_.Error(path,
                   absl::StrCat("is too thin for a dynamic body, which needs ", Shown(kSizes.low), " m"));
    return shape;
  }

  Shape LoadHeightfield(const std::string& path, const v1::Shape::Heightfield& in, int depth,
                        v1::Shape::Mesh& drawing) {
    if (motion_ == rigid::Motion::kDynamic)
      check_.Error(path, "has no volume, so its body must be fixed or kinematic");
    const v1::Shape::Mesh mesh = TriangulateHeightfield(path, in, check_);
    if (failed()) return {};
    Claim(1500 * static_cast<size_t>(in.heights_size()));
    return LoadSurface(path, mesh, depth, drawing);
  }

  Shape LoadCompound(const std::string& path, const v1::Shape::Compound& in, int depth,
                     v1::Shape::Compound& drawing) {
    CountParts(path, in, depth, parts_, check_);
    std::vector<std::pair<Shape, Pose>> parts;
    for (int i = 0; i < in.parts_size() && !failed(); ++i) {
      const v1::Shape::Part& part = in.parts(i);
      const std::string at = Indexed(path, i);
      v1::Shape::Part& drawn = *drawing.add_parts();
      const Pose pose = LoadPartFields(at, part, check_, drawn);
      parts.emplace_back(Load(at + ".shape", part.shape(), depth + 1, *drawn.mutable_shape()), pose);
    }
    return failed() ? Shape() : MakeCompound(parts);
  }

  const rigid::Motion motion_;
  BodyCatalog& catalog_;
  SceneCheck& check_;
  const size_t errors_;
  int parts_ = 0;
  size_t mesh_hulls_ = 0;
  size_t claimed_ = 0;
  MemoryClaim claim_;
};

}  // namespace

void LoadConvexDrawing(const std::string& path, const v1::Shape& in, BodyCatalog& catalog, SceneCheck& check,
                       v1::Shape& drawing) {
  ShapeLoader(in.ByteSizeLong(), rigid::Motion::kFixed, catalog, check).Load(path, in, 0, drawing);
}

// Each cell is two triangles, split from its corner with the least x and y.
v1::Shape::Mesh TriangulateHeightfield(const std::string& path, const v1::Shape::Heightfield& in,
                                       SceneCheck& check) {
  constexpr int64_t kMaxCells = 500'000;
  const size_t errors = check.error_count();
  const auto failed = [&] { return check.error_count() > errors; };
  if (in.size_size() != 2)
    check.Error(path + ".size", absl::StrCat("must have 2 numbers, [x, y], not ", in.size_size()));
  if (in.counts_size() != 2)
    check.Error(path + ".counts", absl::StrCat("must have 2 whole numbers, [x, y], not ", in.counts_size()));
  for (int axis = 0; axis < 2 && !failed(); ++axis) {
    check.Number(Indexed(path + ".size", axis), in.size(axis), kSizes);
    check.Number(Indexed(path + ".counts", axis), static_cast<double>(in.counts(axis)), {2, kMaxCells + 1});
  }
  if (failed()) return {};
  const int64_t columns = in.counts(0), rows = in.counts(1);
  if ((columns - 1) * (rows - 1) > kMaxCells)
    check.Error(path + ".counts",
                absl::StrCat("may make ", kMaxCells, " cells, not ", (columns - 1) * (rows - 1)));
  if (in.heights_size() != columns * rows)
    check.Error(path + ".heights", absl::StrCat("must have ", columns, " x ", rows, " = ", columns * rows,
                                                " numbers, not ", in.heights_size()));
  if (failed()) return {};

  v1::Shape::Mesh mesh;
  for (int i = 0; i < in.heights_size() && !failed(); ++i) {
    YieldPoint(100);
    const int64_t x = i % columns, y = i / columns;
    if (!(std::abs(in.heights(i)) <= kSizes.high))
      check.Number(Indexed(path + ".heights", i), in.heights(i), {-kSizes.high, kSizes.high, "m"});
    mesh.add_vertices(in.size(0) * (static_cast<double>(x) / static_cast<double>(columns - 1) - 0.5));
    mesh.add_vertices(in.size(1) * (static_cast<double>(y) / static_cast<double>(rows - 1) - 0.5));
    mesh.add_vertices(in.heights(i));
    if (x + 1 == columns || y + 1 == rows) continue;
    for (const int64_t step : {int64_t{0}, int64_t{1}, columns + 1, int64_t{0}, columns + 1, columns})
      mesh.add_triangles(i + step);
  }
  return mesh;
}

void CountParts(const std::string& path, const v1::Shape::Compound& in, int depth, int& parts,
                SceneCheck& check) {
  parts += in.parts_size();
  if (in.parts().empty() || parts > kMaxParts || depth == kMaxDepth)
    check.Error(
        path, absl::StrCat("must have from 1 to ", kMaxParts, " parts, nested at most ", kMaxDepth, " deep"));
}

Pose LoadPartFields(const std::string& path, const v1::Shape::Part& in, SceneCheck& check,
                    v1::Shape::Part& drawing) {
  if (in.color_size() == 3) {
    for (int i = 0; i < 3; ++i)
      drawing.add_color(check.Number(Indexed(path + ".color", i), in.color(i), {0, 1}));
  } else if (!in.color().empty()) {
    check.Error(path + ".color",
                absl::StrCat("must have 3 numbers, [red, green, blue], not ", in.color_size()));
  }
  *drawing.mutable_position() = in.position();
  *drawing.mutable_rotation() = in.rotation();
  return {check.Vector(path + ".position", in.position(), {-kSizes.high, kSizes.high, "m"}, Vec3()),
          LoadRotation(path + ".rotation", in.rotation(), check)};
}

Vec3 LoadDirection(const std::string& path, const SceneCheck::Numbers& numbers, SceneCheck& check) {
  const size_t errors = check.error_count();
  const Vec3 direction = check.Vector(path, numbers, {-1e100, 1e100, "any unit"});
  if (Norm(direction) > 1e-100) return Unit(direction);
  if (check.error_count() == errors) check.Error(path, "must not be [0, 0, 0]");
  return {0, 0, 1};
}

Quat LoadRotation(const std::string& path, const v1::Rotation& rotation, SceneCheck& check) {
  if (rotation.degrees() == 0) return {};
  const double angle =
      check.Number(path + ".degrees", rotation.degrees(), {-1e9, 1e9}) * std::numbers::pi / 180;
  return Quat::Turn(angle * LoadDirection(path + ".axis", rotation.axis(), check));
}

// Equal shapes are built once. A mesh is built differently for each kind of motion, so that is part of its
// key.
uint32_t LoadShape(const std::string& path, const v1::Shape& shape, rigid::Motion motion,
                   BodyCatalog& catalog, SceneCheck& check) {
  std::string key = shape.SerializeAsString();
  YieldPoint(1000 + 5 * key.size());
  key.push_back(HasMesh(shape) ? static_cast<char>(motion) : char{0});
  if (const auto known = catalog.shape_numbers.find(key); known != catalog.shape_numbers.end())
    return known->second;
  const size_t errors = check.error_count();
  const auto drawing = std::make_shared<v1::Shape>();
  ShapeLoader loader(key.size(), motion, catalog, check);
  const auto made = std::make_shared<Shape>(loader.Load(path, shape, 0, *drawing));
  if (check.error_count() == errors && made->volume > 0 && !(made->moments.x > 1e-10 * made->moments.z))
    check.Error(path, "is too thin for its length; it may be 10,000 times as long as it is thick");
  if (check.error_count() > errors) return rigid::kNone;
  catalog.CountShape(static_cast<double>(500 + kBytesOfMessageByte * key.size() +
                                         kPieceBytes * made->pieces.size() +
                                         kMeshHullBytes * loader.mesh_hulls()));
  catalog.shapes.push_back({made, drawing});
  const auto number = static_cast<uint32_t>(catalog.shapes.size() - 1);
  catalog.shape_numbers[std::move(key)] = number;
  return number;
}

}  // namespace orrery
