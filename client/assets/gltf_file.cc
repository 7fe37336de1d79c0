#include "client/assets/gltf_file.h"

#include <charconv>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

using scene_file::Node;

constexpr const char* kNotGltf2 = "is not glTF 2.0; export it in that version";

// A GLB file starts with a magic word, its version and its length. Each chunk starts with its length and
// type.
constexpr size_t kVersionOffset = 4, kLengthOffset = 8, kJsonLengthOffset = 12, kJsonOffset = 20;
constexpr size_t kChunkHeader = 8;

std::string JsonChunkOf(const std::string& glb) {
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

}  // namespace

const Node& MemberOf(const Node& object, std::string_view key) {
  static const Node kNone;
  const auto found = std::ranges::find(object.children, key, &Node::key);
  return found == object.children.end() ? kNone : *found;
}

bool Has(const Node& object, std::string_view key) { return MemberOf(object, key).kind != Node::Kind::kNull; }

GltfFile::GltfFile(const std::filesystem::path& path)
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

void GltfFile::CheckFeatures() const {
  if (!MemberOf(MemberOf(root, "asset"), "version").text.starts_with("2.")) throw Failure(kNotGltf2);
  for (const Node& extension : MemberOf(root, "extensionsRequired").children) {
    const auto is_about = [&](const char* word) { return absl::StrContains(extension.text, word); };
    if (std::ranges::none_of(
            std::array{"_draco_", "_lights_", "_materials_", "_techniques_", "_technique_", "_texture_"},
            is_about))
      throw Failure(absl::StrCat("needs the extension ", Quote(extension.text),
                                 ", which is not supported; export it without"));
  }
}

Buffers GltfFile::ReadExternalBuffers() const {
  Buffers buffers;
  for (const auto& [uri, buffer_path] : buffer_paths) {
    try {
      buffers[uri] = ReadBytes(buffer_path);
    } catch (const Failure& failure) {
      throw Failure(absl::StrCat("its buffer ", buffer_path.string(), " ", failure.cause));
    }
  }
  return buffers;
}

std::string_view GltfFile::BinaryChunk() const {
  if (!is_glb) return {};
  const size_t start = kJsonOffset + LittleEndian32(bytes, kJsonLengthOffset);
  if (start + kChunkHeader > bytes.size()) return {};
  return std::string_view(bytes).substr(start + kChunkHeader, LittleEndian32(bytes, start));
}

size_t GltfFile::IndexInto(std::string_view list, const Node& index, const std::string& where) const {
  const size_t count = MemberOf(root, list).children.size();
  size_t value = 0;
  if (!absl::SimpleAtoi(index.text, &value) || value >= count) {
    throw Failure(absl::StrCat(where, " must be the number of one of the file's ", count, " ",
                               std::string(list), ", not ", Quote(index.text)));
  }
  return value;
}

const Node& GltfFile::Entry(std::string_view list, size_t index) const {
  return MemberOf(root, list).children.at(index);
}

}  // namespace orrery::assets
