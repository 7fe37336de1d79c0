#include "client/assets/mesh_file.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/assets/animation.h"
#include "client/assets/isolated.h"
#include "common/text/quote.h"
#include "common/text/unicode.h"

namespace orrery::assets {
namespace {

constexpr size_t kStlHeader = 84, kStlRecord = 50;

// Assimp passes over what it does not expect, so a facet could lose a vertex unnoticed.
void CheckTextStl(const std::string& text) {
  int line = 0, corners = 0;
  bool is_ended = false;
  for (const absl::string_view row : absl::StrSplit(text, '\n')) {
    ++line;
    const std::vector<absl::string_view> words =
        absl::StrSplit(row, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    const auto refuse = [&](const char* cause) {
      throw Failure(absl::StrCat("line ", line, ": ", cause, ": ", Quote(std::string(row))));
    };
    for (size_t i = 0; i < words.size() && words[i] != "solid"; ++i) {
      is_ended = absl::StartsWith(words[i], "endsolid");
      if (is_ended) break;
      if (words[i] == "endloop" && std::exchange(corners, 0) != 3) refuse("a facet needs 3 vertices");
      if (words[i] != "vertex") continue;
      ++corners;
      for (size_t k = i + 1; k < i + 4; ++k) {
        if (double value = 0; k >= words.size() || !absl::SimpleAtod(words[k], &value))
          refuse("a vertex needs 3 numbers");
      }
    }
  }
  if (!is_ended) throw Failure("is cut short: it has no endsolid");
}

// A binary file may start with "solid" too, so its size decides, and then whether it is all text.
Mesh ReadStl(std::string bytes) {
  std::vector<Material> unused;
  const size_t count = bytes.size() < kStlHeader ? 0 : LittleEndian32(bytes, kStlHeader - 4);
  const size_t promised = kStlHeader + kStlRecord * count;
  if (bytes.size() != promised) {
    if (HasWideByteOrderMark(bytes) || bytes.find('\0') == std::string::npos) {
      const std::string text = absl::AsciiStrToLower(AsText(std::move(bytes)));
      const std::string start(absl::StripLeadingAsciiWhitespace(text));
      if (!start.starts_with("solid")) throw Failure("is not STL: as text, it would start with \"solid\"");
      CheckTextStl(text);
      // Assimp refuses a name that is long or not ASCII.
      return Import("solid mesh" + start.substr(std::min(start.find('\n'), start.size())), "stl", unused);
    }
    if (bytes.size() < promised) {
      throw Failure(absl::StrCat("is cut short, or is not STL: it has ", bytes.size(),
                                 " bytes, and a header with ", count, " triangles needs ", promised));
    }
    bytes.resize(promised);
  }
  return count == 0 ? Mesh() : Import(bytes, "stl", unused);
}

std::string EndingOf(const std::filesystem::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

bool IsGltf(const std::string& ending) { return ending == ".gltf" || ending == ".glb"; }

Mesh ReadFormat(const std::filesystem::path& path, const std::string& ending,
                std::vector<Material>& materials) {
  if (ending == ".obj") return ReadObj(AsText(ReadBytes(path)), materials);
  if (ending == ".stl") return ReadStl(ReadBytes(path));
  if (ending == ".dae") return ReadCollada(ReadBytes(path), materials);
  if (IsGltf(ending)) return ReadGltf(path, materials);
  if (ending != ".ply") throw Failure("must end in .obj, .stl, .ply, .dae, .gltf or .glb");
  return ReadPly(ReadBytes(path));
}

v1::Body ReadShape(const std::filesystem::path& path, MeshFiles::Use use) {
  const std::string ending = EndingOf(path);
  std::vector<Material> materials;
  Mesh mesh = ReadFormat(path, ending, materials);
  for (int i = 0; i < mesh.vertices_size(); ++i) {
    if (!std::isfinite(mesh.vertices(i)))
      throw Failure(absl::StrCat("vertex ", i / 3, " has a coordinate that is not a finite number"));
  }
  v1::Body body;
  v1::Shape& shape = *body.mutable_shape();
  if (use == MeshFiles::Use::kDrawing) {
    if (ending == ".obj") {
      for (const std::filesystem::path& library : FilesOfMesh(path)) ReadMtl(library, materials);
    }
    *shape.mutable_compound() = ColoredParts(std::move(mesh), materials);
  } else {
    if (ending != ".obj" && ending != ".ply") Tidy(mesh, 0);
    *shape.mutable_mesh() = std::move(mesh);
  }
  if (shape.compound().parts().empty() && shape.mesh().triangles().empty()) throw Failure("has no faces");
  return body;
}

// A file that cannot be read counts as empty.
size_t InputBytesOf(const std::filesystem::path& path) {
  std::vector<std::filesystem::path> files;
  if (IsGltf(EndingOf(path))) files = FilesOfMesh(path);
  files.push_back(path);
  size_t bytes = 0;
  for (const std::filesystem::path& file : files) {
    std::error_code error;
    const uintmax_t size = std::filesystem::file_size(file, error);
    if (!error) bytes += size;
  }
  return bytes;
}

const v1::Body& ValueOf(const absl::StatusOr<v1::Body>& result, const std::filesystem::path& path) {
  if (!result.ok()) throw Failure(absl::StrCat(path.string(), ": ", result.status().message()));
  return *result;
}

}  // namespace

std::vector<std::filesystem::path> FilesOfMesh(const std::filesystem::path& path) {
  try {
    if (IsGltf(EndingOf(path))) return BuffersOfGltf(path);
    if (EndingOf(path) == ".obj") return LibrariesOfObj(AsText(ReadBytes(path)), path.parent_path());
    return {};
  } catch (const Failure&) {
    return {};  // MeshFiles::Read reports it, if the mesh is needed.
  }
}

const Mesh& MeshFiles::Read(const std::filesystem::path& path) { return Find({path, Use::kExact}).mesh(); }

const v1::Shape::Compound& MeshFiles::ReadForDrawing(const std::filesystem::path& path) {
  return Find({path, Use::kDrawing}).compound();
}

const v1::Body& MeshFiles::ReadAnimation(const std::filesystem::path& path, const std::string& animation) {
  if (!IsGltf(EndingOf(path)))
    throw Failure(
        absl::StrCat(path.string(), ": only a glTF file, which ends in .gltf or .glb, has animations"));
  const auto [entry, is_new] = animations_.try_emplace({path, animation});
  if (is_new) {
    // A small file may make many keyframes, so the parser gets the time and the memory of a larger one.
    constexpr size_t kAllowanceBytes = 40'000'000;
    const Parser parser{[&] { return BakeAnimation(path, animation); }, InputBytesOf(path) + kAllowanceBytes};
    entry->second = std::move(RunIsolated({&parser, 1})[0]);
  }
  return ValueOf(entry->second, path);
}

void MeshFiles::ReadAhead(const std::set<Request>& requests) {
  std::vector<Request> unknown;
  std::vector<Parser> parsers;
  for (const Request& request : requests) {
    if (known_.contains(request)) continue;
    unknown.push_back(request);
    parsers.push_back(
        {[&request] { return ReadShape(request.first, request.second); }, InputBytesOf(request.first)});
  }
  std::vector<absl::StatusOr<v1::Body>> bodies = RunIsolated(parsers);
  for (size_t i = 0; i < unknown.size(); ++i) known_.emplace(unknown[i], std::move(bodies[i]));
}

const v1::Shape& MeshFiles::Find(const Request& request) {
  ReadAhead({request});
  return ValueOf(known_.at(request), request.first).shape();
}

}  // namespace orrery::assets
