#include "client/assets/mesh_file.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/text/quote.h"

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
  size_t count = 0;
  for (size_t i = 0; i < 4 && bytes.size() >= kStlHeader; ++i)
    count |= size_t{static_cast<uint8_t>(bytes[kStlHeader - 4 + i])} << (8 * i);
  const size_t promised = kStlHeader + kStlRecord * count;
  if (bytes.size() != promised) {
    const bool is_wide = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
    if (is_wide || bytes.find('\0') == std::string::npos) {
      const std::string text = absl::AsciiStrToLower(AsText(std::move(bytes)));
      const std::string start(absl::StripLeadingAsciiWhitespace(text));
      if (!start.starts_with("solid")) throw Failure("is not STL: as text, it would start with \"solid\"");
      CheckTextStl(text);
      // Assimp refuses a name that is long or not ASCII.
      return Import("solid mesh" + start.substr(std::min(start.find('\n'), start.size())), "stl");
    }
    if (bytes.size() < promised) {
      throw Failure(absl::StrCat("is cut short, or is not STL: it has ", bytes.size(),
                                 " bytes, and a header with ", count, " triangles needs ", promised));
    }
    bytes.resize(promised);
  }
  return count == 0 ? Mesh() : Import(bytes, "stl");
}

Mesh ReadMesh(const std::filesystem::path& path) {
  const std::string ending = absl::AsciiStrToLower(path.extension().string());
  if (ending != ".obj" && ending != ".stl" && ending != ".ply" && ending != ".dae")
    throw Failure("must end in .obj, .stl, .ply or .dae");
  std::string bytes = ReadBytes(path);
  Mesh mesh = ending == ".obj"   ? ReadObj(AsText(std::move(bytes)))
              : ending == ".stl" ? ReadStl(std::move(bytes))
              : ending == ".ply" ? Import(CheckedPly(bytes), "ply")
                                 : Import(bytes, "dae");
  for (int i = 0; i < mesh.vertices_size(); ++i) {
    if (!std::isfinite(mesh.vertices(i)))
      throw Failure(absl::StrCat("vertex ", i / 3, " has a coordinate that is not a finite number"));
  }
  if (ending == ".stl" || ending == ".dae") Tidy(mesh, 0);
  if (mesh.triangles().empty()) throw Failure("has no faces");
  return mesh;
}

}  // namespace

const Mesh& MeshFiles::Read(const std::filesystem::path& path) {
  if (const auto found = known_.find(path); found != known_.end()) return found->second;
  try {
    return known_.emplace(path, ReadMesh(path)).first->second;
  } catch (const Failure& failure) {
    throw Failure(absl::StrCat(path.string(), ": ", failure.cause));
  }
}

}  // namespace orrery::assets
