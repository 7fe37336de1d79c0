// STL, PLY and COLLADA, by Assimp.
#include <assimp/config.h>
#include <assimp/postprocess.h>
#include <assimp/scene.h>

#include <assimp/Importer.hpp>

#include "absl/strings/str_cat.h"
#include "client/assets/isolated.h"
#include "client/assets/mesh_file.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

void Append(const aiMesh& part, Mesh& mesh) {
  const int64_t first = mesh.vertices_size() / 3;
  for (const aiVector3D& vertex : std::span(part.mVertices, part.mNumVertices)) {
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
    AddPolygon(corners, mesh);
  }
}

}  // namespace

// A COLLADA file's nodes and unit apply. Its up axis does not, as in ROS.
Mesh Import(const std::string& bytes, const char* format) {
  const auto parse = [&] {
    Assimp::Importer importer;
    importer.SetPropertyBool(AI_CONFIG_IMPORT_COLLADA_IGNORE_UP_DIRECTION, true);
    importer.SetPropertyBool(AI_CONFIG_IMPORT_NO_SKELETON_MESHES, true);
    const unsigned steps = std::string_view(format) == "dae" ? unsigned{aiProcess_PreTransformVertices} : 0U;
    const aiScene* const scene = importer.ReadFileFromMemory(bytes.data(), bytes.size(), steps, format);
    if (scene == nullptr) throw Failure("is damaged: " + Quote(importer.GetErrorString(), 200));
    Mesh mesh;
    for (const aiMesh* part : std::span(scene->mMeshes, scene->mNumMeshes)) Append(*part, mesh);
    return mesh.SerializeAsString();
  };
  Mesh mesh;
  if (!mesh.ParseFromString(Isolated(parse, bytes.size()))) throw Failure("is too large");
  return mesh;
}

}  // namespace orrery::assets
