// glTF 2.0, as JSON or in a GLB container (Khronos, glTF 2.0 specification).
#pragma once

#include "client/assets/mesh_file.h"
#include "common/scene_file/node.h"

namespace orrery::assets {

// Returns an empty node if the object has no such member.
const scene_file::Node& MemberOf(const scene_file::Node& object, std::string_view key);
bool Has(const scene_file::Node& object, std::string_view key);

struct GltfFile {
  explicit GltfFile(const std::filesystem::path& path);

  // Refuses other versions, and required extensions that change the geometry.
  void CheckFeatures() const;

  Buffers ReadExternalBuffers() const;

  // The buffer inside a GLB file. It is empty if there is none.
  std::string_view BinaryChunk() const;

  // Checks an index into a top-level list such as "nodes". `where` names the index in the error.
  size_t IndexInto(std::string_view list, const scene_file::Node& index, const std::string& where) const;
  const scene_file::Node& Entry(std::string_view list, size_t index) const;

  std::string bytes;
  bool is_glb;
  scene_file::Node root;
  std::map<std::string, std::filesystem::path> buffer_paths;  // The keys are URIs.
};

}  // namespace orrery::assets
