#include <numbers>

#include "absl/strings/str_cat.h"
#include "server/world/bodies/catalog.h"

namespace orrery {
namespace {

constexpr int kMaxHullPoints = 20'000, kMaxSceneHullPoints = 300'000, kMaxParts = 10'000, kMaxDepth = 8;

class ShapeLoader {
 public:
  ShapeLoader(BodyCatalog& catalog, SceneCheck& check)
      : catalog_(catalog), check_(check), errors_(check.error_count()) {}

  rigid::Shape Load(const std::string& path, const v1::Shape& in, int depth, v1::Shape& drawing) {
    if (!in.has_hull() && !in.has_compound()) drawing = in;
    switch (in.kind_case()) {
      case v1::Shape::kSphere:
        return rigid::MakeSphere(
            check_.RequiredNumber(path + ".sphere.radius", in.sphere().radius(), kSizes));
      case v1::Shape::kBox: {
        const Vec3 size = check_.Vector(path + ".box.size", in.box().size(), kSizes);
        return failed() ? rigid::Shape() : rigid::MakeBox(size);
      }
      case v1::Shape::kCapsule: {
        const double radius = check_.RequiredNumber(path + ".capsule.radius", in.capsule().radius(), kSizes);
        return rigid::MakeCapsule(
            radius, check_.RequiredNumber(path + ".capsule.length", in.capsule().length(), kSizes));
      }
      case v1::Shape::kCylinder: {
        const double radius =
            check_.RequiredNumber(path + ".cylinder.radius", in.cylinder().radius(), kSizes);
        return rigid::MakeCylinder(
            radius, check_.RequiredNumber(path + ".cylinder.length", in.cylinder().length(), kSizes));
      }
      case v1::Shape::kHull:
        return LoadHull(path + ".hull.vertices", in.hull(), *drawing.mutable_mesh());
      case v1::Shape::kMesh:
        if (depth > 0)
          check_.Error(path + ".mesh", "cannot be a part of a compound; make it a body of its own");
        return LoadMesh(path + ".mesh", in.mesh());
      case v1::Shape::kCompound:
        return LoadCompound(path + ".compound.parts", in.compound(), depth, *drawing.mutable_compound());
      case v1::Shape::KIND_NOT_SET:
        break;
    }
    check_.Error(path, "is required: give one of sphere, box, capsule, cylinder, hull, mesh or compound");
    return {};
  }

 private:
  bool failed() const { return check_.error_count() > errors_; }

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

  rigid::Shape LoadHull(const std::string& path, const v1::Shape::Hull& in, v1::Shape::Mesh& drawing) {
    catalog_.hull_points += in.vertices_size() / 3;
    if (in.vertices_size() > 3 * kMaxHullPoints || catalog_.hull_points > kMaxSceneHullPoints)
      check_.Error(path, absl::StrCat("a hull may have ", kMaxHullPoints, " vertices, and all of a scene's ",
                                      kMaxSceneHullPoints));
    const std::vector<Vec3> points = LoadVertices(path, in.vertices());
    if (failed()) return {};
    std::optional<rigid::Shape> shape = rigid::MakeHull(points);
    if (!shape || shape->size < kSizes.low) {
      check_.Error(path, "the hull is flat: it needs at least 4 vertices that are not in one plane");
      return {};
    }
    const rigid::Hull& hull = *shape->pieces[0].hull;
    for (const Vec3& vertex : hull.vertices) {
      for (int axis = 0; axis < 3; ++axis) drawing.add_vertices((vertex + shape->frame.position)[axis]);
    }
    for (const rigid::Hull::Face& face : hull.faces) {
      for (size_t i = 2; i < face.corners.size(); ++i) {
        for (const size_t corner : {size_t{0}, i - 1, i}) drawing.add_triangles(face.corners[corner]);
      }
    }
    return *std::move(shape);
  }

  rigid::Shape LoadMesh(const std::string& path, const v1::Shape::Mesh& in) {
    const std::vector<Vec3> vertices = LoadVertices(path + ".vertices", in.vertices());
    if (in.triangles().empty() || in.triangles_size() % 3 != 0)
      check_.Error(path + ".triangles", absl::StrCat("must have 3 numbers for each triangle, not ",
                                                     in.triangles_size(), " in all"));
    if (in.triangles_size() > 3'000'000)
      check_.Error(path + ".triangles", "must have at most 1,000,000 triangles");
    std::vector<std::array<uint32_t, 3>> triangles(in.triangles_size() / 3);
    for (int i = 0; i < in.triangles_size() && !failed(); ++i) {
      if (in.triangles(i) < 0 || in.triangles(i) >= std::ssize(vertices)) {
        check_.Error(Indexed(path + ".triangles", i),
                     absl::StrCat("must be the number of a vertex, from 0 to ", vertices.size() - 1, ", not ",
                                  in.triangles(i)));
      }
      triangles[i / 3][i % 3] = static_cast<uint32_t>(in.triangles(i));
    }
    if (failed()) return {};
    rigid::Shape shape = rigid::MakeMesh(vertices, triangles);
    if (shape.pieces.empty()) check_.Error(path + ".triangles", "none has an area");
    return shape;
  }

  rigid::Shape LoadCompound(const std::string& path, const v1::Shape::Compound& in, int depth,
                            v1::Shape::Compound& drawing) {
    parts_ += in.parts_size();
    if (in.parts().empty() || parts_ > kMaxParts || depth == kMaxDepth)
      check_.Error(path, absl::StrCat("must have from 1 to ", kMaxParts, " parts, nested at most ", kMaxDepth,
                                      " deep"));
    std::vector<std::pair<rigid::Shape, Pose>> parts;
    for (int i = 0; i < in.parts_size() && !failed(); ++i) {
      const v1::Shape::Part& part = in.parts(i);
      const std::string at = Indexed(path, i);
      v1::Shape::Part& drawn = *drawing.add_parts();
      *drawn.mutable_position() = part.position();
      *drawn.mutable_rotation() = part.rotation();
      const Pose pose{
          check_.Vector(at + ".position", part.position(), {-kSizes.high, kSizes.high, "m"}, Vec3()),
          LoadRotation(at + ".rotation", part.rotation(), check_)};
      parts.emplace_back(Load(at + ".shape", part.shape(), depth + 1, *drawn.mutable_shape()), pose);
    }
    return failed() ? rigid::Shape() : rigid::MakeCompound(parts);
  }

  BodyCatalog& catalog_;
  SceneCheck& check_;
  const size_t errors_;
  int parts_ = 0;
};

}  // namespace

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

// Equal shapes are made once.
uint32_t LoadShape(const std::string& path, const v1::Shape& shape, BodyCatalog& catalog, SceneCheck& check) {
  std::string key = shape.SerializeAsString();
  if (const auto known = catalog.shape_numbers.find(key); known != catalog.shape_numbers.end())
    return known->second;
  const size_t errors = check.error_count();
  const auto drawing = std::make_shared<v1::Shape>();
  const auto made =
      std::make_shared<rigid::Shape>(ShapeLoader(catalog, check).Load(path, shape, 0, *drawing));
  if (check.error_count() == errors && made->volume > 0 && !(made->moments.x > 1e-10 * made->moments.z))
    check.Error(path, "is too thin for its length; it may be 10,000 times as long as it is thick");
  if (check.error_count() > errors) return rigid::kNone;
  catalog.bytes += static_cast<double>(500 + 20 * key.size() + 400 * made->pieces.size());
  catalog.shapes.push_back({made, drawing});
  return catalog.shape_numbers[std::move(key)] = static_cast<uint32_t>(catalog.shapes.size() - 1);
}

}  // namespace orrery
