#include "client/assets/mjcf/assets.h"

#include <limits>

#include "absl/strings/str_cat.h"
#include "client/assets/mjcf/convex_hull.h"
#include "client/assets/mjcf/heightfield.h"
#include "client/assets/simplify.h"

namespace orrery::assets::mjcf {
namespace {

// A contact costs more with each vertex, and so many are within about 1% of a ball's radius.
constexpr int kMaxHullVertices = 400;

// Puts the element's line before the cause of a failure.
template <typename Work>
auto Blaming(const Element& element, const Work& work) {
  try {
    return work();
  } catch (const Failure& failure) {
    element.Refuse(failure.cause);
  }
}

Mesh WholeHullOf(const Element& element, const Mesh& mesh) {
  return Blaming(element, [&] { return ConvexHullOf(mesh, std::numeric_limits<int>::max()); });
}

// Applies the reference pose and the scale of a <mesh>.
Mesh InGeomFrame(const Attributes& attributes, Mesh mesh) {
  const Vector3d scale = attributes.Numbers<3>("scale", Vector3d::Ones());
  const Vector3d origin = attributes.Numbers<3>("refpos", Vector3d::Zero());
  const Matrix3d map = scale.asDiagonal() * QuaternionOf(attributes, "refquat").transpose();
  mesh.clear_up();
  for (int i = 0; i < mesh.vertices_size(); i += 3) {
    Eigen::Map<Vector3d> vertex(mesh.mutable_vertices()->mutable_data() + i);
    vertex = map * (vertex - origin);
  }
  // A mirror image would be inside out.
  for (int i = 0; scale.prod() < 0 && i < mesh.triangles_size(); i += 3)
    mesh.mutable_triangles()->SwapElements(i + 1, i + 2);
  return mesh;
}

}  // namespace

Assets::Assets(const Element& root, const Compiler& compiler, const Defaults& defaults,
               std::filesystem::path folder, MeshFiles& files)
    : compiler_(compiler), defaults_(defaults), folder_(std::move(folder)), files_(files) {
  for (const Element* entry : EntriesOf(root, "asset")) {
    if (entry->tag != "mesh" && entry->tag != "hfield" && entry->tag != "material") continue;
    const Attributes attributes(*entry);
    const std::string stem = PathOf(*entry).stem().string();
    if (entry->tag == "mesh") {
      mesh_names_.Add(attributes, static_cast<int>(meshes_.size()), stem);
      meshes_.push_back({.element = entry});
    } else if (entry->tag == "hfield") {
      heightfield_names_.Add(attributes, static_cast<int>(heightfields_.size()), stem);
      heightfields_.push_back(entry);
    } else {
      material_names_.Add(attributes, static_cast<int>(materials_.size()));
      materials_.push_back(entry);
    }
    entry->use = Element::Use::kDismissed;
  }
}

std::filesystem::path Assets::PathOf(const Element& element) const {
  const Element::Attribute* const file = element.Find("file");
  if (file == nullptr || file->value.empty()) return {};
  file->is_read = true;
  std::string name = file->value;
  std::ranges::replace(name, '\\', '/');
  if (compiler_.strips_paths) name.erase(0, name.rfind('/') + 1);
  return folder_ / Locate(folder_, element, compiler_.mesh_folder / name);
}

Eigen::Vector4d Assets::ColorOfMaterial(const Attributes& geom) const {
  return defaults_.Of(*materials_[material_names_.Find(geom, "material")]).Numbers<4>("rgba", {1, 1, 1, 1});
}

Mesh Assets::ReadVertices(const Attributes& attributes) {
  const Element& element = attributes.element();
  if (const std::filesystem::path path = PathOf(element); !path.empty())
    return Blaming(element, [&] { return files_.Read(path); });
  const std::vector<double> vertices = attributes.List("vertex"), faces = attributes.List("face");
  if (vertices.empty())
    element.Refuse("needs a file or a vertex list; builtin meshes and plugins are not supported");
  if (vertices.size() % 3 != 0) attributes.Refuse("vertex", "needs 3 numbers for each vertex");
  if (faces.size() % 3 != 0) attributes.Refuse("face", "needs 3 numbers for each face");
  const size_t count = vertices.size() / 3;
  Mesh mesh;
  mesh.mutable_vertices()->Add(vertices.begin(), vertices.end());
  for (const double corner : faces) {
    if (corner < 0 || corner >= static_cast<double>(count) || corner != std::floor(corner))
      attributes.Refuse("face", absl::StrCat("has ", corner, ", but the vertices run from 0 to ", count - 1));
    mesh.add_triangles(static_cast<int64_t>(corner));
  }
  return faces.empty() ? WholeHullOf(element, mesh) : mesh;
}

// A geom has one colour, so the parts that a file's materials make are joined again.
Mesh Assets::ReadSimplified(const Attributes& attributes) {
  Mesh mesh;
  const std::filesystem::path path = PathOf(attributes.element());
  if (path.empty()) {
    mesh = ReadVertices(attributes);
    SimplifyForDrawing(mesh);
    return mesh;
  }
  const v1::Shape::Compound read = Blaming(attributes.element(), [&] { return files_.ReadForDrawing(path); });
  for (const v1::Shape::Part& part : read.parts()) {
    const int first = mesh.vertices_size() / 3;
    mesh.mutable_vertices()->MergeFrom(part.shape().mesh().vertices());
    for (const int64_t corner : part.shape().mesh().triangles()) mesh.add_triangles(first + corner);
  }
  return mesh;
}

void Assets::ReadAhead(const std::set<std::pair<int, MeshFiles::Use>>& uses) {
  std::set<MeshFiles::Request> requests;
  for (const auto& [mesh, use] : uses) {
    if (std::filesystem::path path = PathOf(*meshes_[mesh].element); !path.empty())
      requests.emplace(std::move(path), use);
  }
  files_.ReadAhead(requests);
}

Attributes Assets::ReadSettings(MeshAsset& asset) const {
  Attributes attributes = defaults_.Of(*asset.element);
  asset.inertia_method = attributes.Keyword("inertia", {"legacy", "convex", "exact", "shell"});
  const int most = attributes.Integer("maxhullvert", -1);
  if (most != -1 && most < 4) attributes.Refuse("maxhullvert", "must be at least 4, or -1");
  asset.max_hull_vertices = most == -1 ? kMaxHullVertices : std::min(most, kMaxHullVertices);
  return attributes;
}

const Mesh& Assets::Surface(int mesh) {
  MeshAsset& asset = meshes_[mesh];
  if (asset.surface) return *asset.surface;
  const Attributes attributes = ReadSettings(asset);
  return asset.surface.emplace(InGeomFrame(attributes, ReadVertices(attributes)));
}

const Mesh& Assets::Drawing(int mesh) {
  MeshAsset& asset = meshes_[mesh];
  if (asset.drawing) return *asset.drawing;
  const Attributes attributes = ReadSettings(asset);
  RoundForDrawing(asset.drawing.emplace(InGeomFrame(attributes, ReadSimplified(attributes))));
  return *asset.drawing;
}

const Mesh& Assets::Hull(int mesh) {
  const Mesh& surface = Surface(mesh);
  MeshAsset& asset = meshes_[mesh];
  if (!asset.hull)
    asset.hull = Blaming(*asset.element, [&] { return ConvexHullOf(surface, asset.max_hull_vertices); });
  return *asset.hull;
}

const Inertial& Assets::UnitInertial(int mesh) {
  const Mesh& surface = Surface(mesh);
  MeshAsset& asset = meshes_[mesh];
  if (asset.inertial) return *asset.inertial;
  const std::string& method = asset.inertia_method;
  if (method == "convex") {
    asset.inertial = UnitMesh(WholeHullOf(*asset.element, surface), MeshMass::kExact);
  } else if (method == "shell") {
    asset.inertial = UnitMesh(surface, MeshMass::kShell);
  } else {
    asset.inertial = UnitMesh(surface, method == "exact" ? MeshMass::kExact : MeshMass::kLegacy);
  }
  if (!(asset.inertial->mass > 0))
    asset.element->Refuse("has no volume, as it is flat or inside out; give it inertia=\"shell\"");
  return *asset.inertial;
}

v1::Shape::Heightfield Assets::Heightfield(int heightfield) const {
  const Element& element = *heightfields_[heightfield];
  return ReadHeightfield(Attributes(element), PathOf(element));
}

std::set<std::filesystem::path> Assets::Paths() const {
  std::set<std::filesystem::path> paths;
  for (const MeshAsset& mesh : meshes_) paths.insert(PathOf(*mesh.element));
  for (const Element* element : heightfields_) paths.insert(PathOf(*element));
  paths.erase(std::filesystem::path());
  return paths;
}

}  // namespace orrery::assets::mjcf
