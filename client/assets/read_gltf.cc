// A glTF file that stands still. Assimp reads the geometry, and this file refuses what it would misread.
#include "client/assets/gltf_file.h"
#include "client/assets/mesh_file.h"

namespace orrery::assets {

Mesh ReadGltf(const std::filesystem::path& path, std::vector<Material>& materials) {
  const GltfFile file(path);
  file.CheckFeatures();
  for (const scene_file::Node& node : MemberOf(file.root, "nodes").children) {
    if (Has(node, "skin"))
      throw Failure(
          "has a skinned mesh, whose shape depends on its joints; give a body's mesh an animation, or export "
          "it without skinning");
  }
  Mesh mesh = Import(file.bytes, file.is_glb ? "glb" : "gltf", materials, file.ReadExternalBuffers());
  mesh.set_up("y");
  return mesh;
}

std::vector<std::filesystem::path> BuffersOfGltf(const std::filesystem::path& path) {
  const GltfFile file(path);
  std::vector<std::filesystem::path> paths;
  for (const auto& [uri, buffer_path] : file.buffer_paths) paths.push_back(buffer_path);
  return paths;
}

}  // namespace orrery::assets
