// STL, COLLADA and glTF, by Assimp.
#include <assimp/MemoryIOWrapper.h>
#include <assimp/config.h>
#include <assimp/material.h>
#include <assimp/postprocess.h>
#include <assimp/scene.h>

#include <assimp/DefaultLogger.hpp>
#include <assimp/Importer.hpp>
#include <cmath>
#include <pugixml.hpp>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/assets/mesh_file.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

// Stands in for the file system, so that Assimp opens nothing by itself.
class BufferSystem final : public Assimp::IOSystem {
 public:
  explicit BufferSystem(const Buffers& buffers) : buffers_(buffers) {}

  bool Exists(const char* uri) const override { return buffers_.contains(uri); }
  char getOsSeparator() const override { return '/'; }
  Assimp::IOStream* Open(const char* uri, const char* /*mode*/) override {
    if (!Exists(uri)) return nullptr;
    const std::string& bytes = buffers_.at(uri);
    return new Assimp::MemoryIOStream(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  }
  void Close(Assimp::IOStream* stream) override { delete stream; }

 private:
  const Buffers& buffers_;
};

// Assimp drops the faces of a glTF file whose indices are wrong, and tells only its log.
class DroppedFaceWatch final : public Assimp::LogStream {
 public:
  void write(const char* message) override {
    has_dropped = has_dropped || absl::StrContains(message, "were dropped");
  }

  bool has_dropped = false;
};

void AppendPart(const aiMesh& part, const aiMatrix4x4& transform, Mesh& mesh) {
  const int64_t first = mesh.vertices_size() / 3;
  const bool is_moved = transform != aiMatrix4x4(), is_mirrored = transform.Determinant() < 0;
  for (aiVector3D vertex : std::span(part.mVertices, part.mNumVertices)) {
    if (is_moved) vertex *= transform;
    for (const float value : {vertex.x, vertex.y, vertex.z}) mesh.add_vertices(value);
  }
  std::vector<int64_t> corners;
  for (unsigned i = 0; i < part.mNumFaces; ++i) {
    corners.clear();
    for (const unsigned corner : std::span(part.mFaces[i].mIndices, part.mFaces[i].mNumIndices)) {
      if (corner >= part.mNumVertices)
        throw Failure(
            absl::StrCat("face ", i, " names a vertex that is not there; the file has ", part.mNumVertices));
      corners.push_back(first + corner);
    }
    if (is_mirrored) std::ranges::reverse(corners);
    AddPolygon(corners, mesh);
  }
}

// The sRGB transfer function (IEC 61966-2-1).
double SrgbOf(double linear) {
  return linear <= 0.0031308 ? 12.92 * linear : 1.055 * std::pow(linear, 1 / 2.4) - 0.055;
}

// Assimp gives faces that have no material one of its own, which for glTF is the last. Only glTF says that
// its colours are linear.
std::optional<Color> DiffuseColorOf(const aiScene& scene, const aiMesh& part, bool is_gltf) {
  if (part.mMaterialIndex + (is_gltf ? 1 : 0) >= scene.mNumMaterials) return std::nullopt;
  const aiMaterial& material = *scene.mMaterials[part.mMaterialIndex];
  aiColor4D diffuse;
  if (material.GetName() == aiString(AI_DEFAULT_MATERIAL_NAME) ||
      material.GetTextureCount(aiTextureType_DIFFUSE) > 0 ||
      material.Get(AI_MATKEY_COLOR_DIFFUSE, diffuse) != aiReturn_SUCCESS)
    return std::nullopt;
  if (is_gltf) return ClampedColor(SrgbOf(diffuse.r), SrgbOf(diffuse.g), SrgbOf(diffuse.b));
  return ClampedColor(diffuse.r, diffuse.g, diffuse.b);
}

void AppendNode(const aiScene& scene, const aiNode& node, const aiMatrix4x4& parent, Mesh& mesh,
                std::vector<Material>& materials) {
  const aiMatrix4x4 transform = parent * node.mTransformation;
  for (const unsigned part : std::span(node.mMeshes, node.mNumMeshes)) {
    materials.push_back(
        {mesh.triangles_size(), DiffuseColorOf(scene, *scene.mMeshes[part], /*is_gltf=*/true)});
    AppendPart(*scene.mMeshes[part], transform, mesh);
  }
  for (const aiNode* child : std::span(node.mChildren, node.mNumChildren))
    AppendNode(scene, *child, transform, mesh, materials);
}

}  // namespace

Mesh Import(const std::string& bytes, std::string_view format, std::vector<Material>& materials,
            const Buffers& buffers) {
  DroppedFaceWatch watch;
  Assimp::DefaultLogger::create(nullptr, Assimp::Logger::NORMAL, 0)
      ->attachStream(&watch, Assimp::Logger::Warn);
  Assimp::Importer importer;
  importer.SetIOHandler(new BufferSystem(buffers));
  importer.SetPropertyBool(AI_CONFIG_IMPORT_COLLADA_IGNORE_UP_DIRECTION, true);
  importer.SetPropertyBool(AI_CONFIG_IMPORT_NO_SKELETON_MESHES, true);
  const unsigned steps = format == "dae" ? unsigned{aiProcess_PreTransformVertices} : 0U;
  const aiScene* const scene =
      importer.ReadFileFromMemory(bytes.data(), bytes.size(), steps, std::string(format).c_str());
  if (scene == nullptr) throw Failure("is damaged: " + Quote(importer.GetErrorString(), 200));
  if (watch.has_dropped) throw Failure("has a face that is incomplete, or names a vertex that is not there");
  Mesh mesh;
  if (format == "stl" || format == "dae") {
    for (const aiMesh* part : std::span(scene->mMeshes, scene->mNumMeshes)) {
      materials.push_back({mesh.triangles_size(), DiffuseColorOf(*scene, *part, /*is_gltf=*/false)});
      AppendPart(*part, {}, mesh);
    }
  } else if (scene->mRootNode != nullptr) {
    AppendNode(*scene, *scene->mRootNode, {}, mesh, materials);
  }
  return mesh;
}

// Assimp reads only UTF-8, and refuses some numbers that have a space before them. So its own XML library
// converts and trims the text first.
Mesh ReadCollada(const std::string& bytes, std::vector<Material>& materials) {
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer(
      bytes.data(), bytes.size(), pugi::parse_default | pugi::parse_comments | pugi::parse_trim_pcdata);
  if (!parsed)
    throw Failure(absl::StrCat("is damaged: it is cut short, or is not XML: ", parsed.description()));
  std::ostringstream text;
  document.save(text, "", pugi::format_raw, pugi::encoding_utf8);
  return Import(std::move(text).str(), "dae", materials);
}

}  // namespace orrery::assets
