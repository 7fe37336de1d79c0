// glTF 2.0, as JSON or in a GLB container (Khronos, glTF 2.0 specification). Assimp reads the geometry. This
// file finds the external buffers, and refuses what Assimp would misread.
#include <charconv>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/assets/mesh_file.h"
#include "common/scene_file/node.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

using scene_file::Node;

constexpr const char* kNotGltf2 = "is not glTF 2.0; export it in that version";

// Returns an empty node if the object has no such member.
const Node& MemberOf(const Node& object, std::string_view key) {
  static const Node kNone;
  const auto found = std::ranges::find(object.children, key, &Node::key);
  return found == object.children.end() ? kNone : *found;
}

// A GLB file starts with a magic word, its version and its length, and then the length and type of its JSON.
std::string JsonChunkOf(const std::string& glb) {
  constexpr size_t kVersionOffset = 4, kLengthOffset = 8, kJsonLengthOffset = 12, kJsonOffset = 20;
  if (glb.size() >= kJsonOffset && LittleEndian32(glb, kVersionOffset) != 2) throw Failure(kNotGltf2);
  if (glb.size() < kJsonOffset || glb.size() < LittleEndian32(glb, kLengthOffset))
    throw Failure("is cut short: it has fewer bytes than its header says");
  return glb.substr(kJsonOffset, LittleEndian32(glb, kJsonLengthOffset));
}

std::string PercentDecoded(std::string uri) {
  for (size_t at = uri.find('%'); at != std::string::npos && at + 2 < uri.size();
       at = uri.find('%', at + 1)) {
    uint8_t byte = 0;
    const char* const digits = uri.data() + at + 1;
    if (std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2)
      uri.replace(at, 3, 1, static_cast<char>(byte));
  }
  return uri;
}

struct GltfFile {
  explicit GltfFile(const std::filesystem::path& path)
      : bytes(ReadBytes(path)), is_glb(bytes.starts_with("glTF")) {
    if (!is_glb) bytes = AsText(std::move(bytes));
    try {
      root = scene_file::ParseJson(is_glb ? JsonChunkOf(bytes) : bytes);
    } catch (const scene_file::Mistake& mistake) {
      throw Failure(absl::StrCat("is cut short, or is not glTF: line ", mistake.line, ": ", mistake.cause));
    }
    for (const Node& buffer : MemberOf(root, "buffers").children) {
      const std::string& uri = MemberOf(buffer, "uri").text;
      if (!uri.empty() && !uri.starts_with("data:"))
        buffer_paths[uri] = path.parent_path() / PercentDecoded(uri);
    }
  }

  std::string bytes;
  bool is_glb;
  Node root;
  std::map<std::string, std::filesystem::path> buffer_paths;  // The keys are URIs.
};

void CheckGltfFeatures(const Node& root) {
  if (!MemberOf(MemberOf(root, "asset"), "version").text.starts_with("2.")) throw Failure(kNotGltf2);
  for (const Node& extension : MemberOf(root, "extensionsRequired").children) {
    const auto is_about = [&](const char* word) { return absl::StrContains(extension.text, word); };
    if (std::ranges::none_of(
            std::array{"_draco_", "_lights_", "_materials_", "_techniques_", "_technique_", "_texture_"},
            is_about))
      throw Failure(absl::StrCat("needs the extension ", Quote(extension.text),
                                 ", which is not supported; export it without"));
  }
  for (const Node& node : MemberOf(root, "nodes").children) {
    if (MemberOf(node, "skin").kind != Node::Kind::kNull)
      throw Failure("has a skinned mesh, whose shape depends on its joints; export it without skinning");
  }
}

}  // namespace

Mesh ReadGltf(const std::filesystem::path& path, std::vector<Material>& materials) {
  const GltfFile file(path);
  CheckGltfFeatures(file.root);
  Buffers buffers;
  for (const auto& [uri, buffer_path] : file.buffer_paths) {
    try {
      buffers[uri] = ReadBytes(buffer_path);
    } catch (const Failure& failure) {
      throw Failure(absl::StrCat("its buffer ", buffer_path.string(), " ", failure.cause));
    }
  }
  Mesh mesh = Import(file.bytes, file.is_glb ? "glb" : "gltf", materials, buffers);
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
