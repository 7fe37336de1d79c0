#include "server/world/bodies/load_visual.h"

#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/load_shape.h"
#include "server/world/load/load_mesh.h"

namespace orrery {
namespace {

// The most memory that loading takes for each byte of the message. A heightfield needs most: the 8 bytes of a
// height become a vertex and two triangles, in arrays that double as they grow.
constexpr size_t kVisualLoadingBytes = 24;

// A drawing is held by the catalog, by a layout, and by that layout's serialised form.
constexpr size_t kDrawingCopies = 3;

// It ends a visual's key in catalog.shape_numbers. The key of a collision shape ends in a rigid::Motion.
constexpr char kVisualMark = 'v';

class VisualLoader {
 public:
  VisualLoader(BodyCatalog& catalog, SceneCheck& check)
      : catalog_(catalog), check_(check), errors_(check.error_count()) {}

  bool failed() const { return check_.error_count() > errors_; }

  void Load(const std::string& path, const v1::Shape& in, int depth, v1::Shape& drawing) {
    if (in.has_compound()) {
      LoadParts(path + ".compound.parts", in.compound(), depth, *drawing.mutable_compound());
    } else if (in.has_mesh()) {
      LoadTriangles(path + ".mesh", in.mesh(), *drawing.mutable_mesh());
    } else if (in.has_heightfield()) {
      *drawing.mutable_mesh() = TriangulateHeightfield(path + ".heightfield", in.heightfield(), check_);
    } else {
      LoadConvexDrawing(path, in, catalog_, check_, drawing);
    }
  }

 private:
  void LoadParts(const std::string& path, const v1::Shape::Compound& in, int depth,
                 v1::Shape::Compound& drawing) {
    CountParts(path, in, depth, parts_, check_);
    for (int i = 0; i < in.parts_size() && !failed(); ++i) {
      YieldPoint(2000);
      const std::string at = Indexed(path, i);
      v1::Shape::Part& drawn = *drawing.add_parts();
      LoadPartFields(at, in.parts(i), check_, drawn);
      Load(at + ".shape", in.parts(i).shape(), depth + 1, *drawn.mutable_shape());
    }
  }

  void LoadTriangles(const std::string& path, const v1::Shape::Mesh& in, v1::Shape::Mesh& drawing) {
    const PlacedMesh mesh = PlaceMesh(path, in, MeshUse::kCollider, /*domain=*/std::nullopt, check_);
    if (failed()) return;
    drawing.set_hollow(in.hollow());
    drawing.mutable_vertices()->Reserve(in.vertices_size());
    for (const Vec3& vertex : mesh.vertices) {
      YieldPoint(30);
      for (int axis = 0; axis < 3; ++axis) drawing.add_vertices(vertex[axis]);
    }
    drawing.mutable_triangles()->Reserve(in.triangles_size());
    for (const TriangleMesh::Corners& corners : mesh.triangles) {
      YieldPoint(30);
      drawing.mutable_triangles()->Add(corners.begin(), corners.end());
    }
  }

  BodyCatalog& catalog_;
  SceneCheck& check_;
  const size_t errors_;
  int parts_ = 0;
};

}  // namespace

uint32_t LoadVisual(const std::string& path, const v1::Shape& shape, BodyCatalog& catalog,
                    SceneCheck& check) {
  std::string key = shape.SerializeAsString();
  YieldPoint(1000 + 5 * key.size());
  key.push_back(kVisualMark);
  if (const auto known = catalog.shape_numbers.find(key); known != catalog.shape_numbers.end())
    return known->second;

  const MemoryClaim claim(kVisualLoadingBytes * key.size());
  const auto drawing = std::make_shared<v1::Shape>();
  VisualLoader loader(catalog, check);
  loader.Load(path, shape, 0, *drawing);
  if (loader.failed()) return rigid::kNone;

  catalog.CountShape(static_cast<double>(500 + key.size() + kDrawingCopies * drawing->SpaceUsedLong()));
  catalog.shapes.push_back({std::make_shared<const Shape>(), drawing});
  const auto number = static_cast<uint32_t>(catalog.shapes.size() - 1);
  catalog.shape_numbers[std::move(key)] = number;
  return number;
}

}  // namespace orrery
