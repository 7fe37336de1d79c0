// The material libraries of an OBJ file, by tinyobjloader.
#include <tiny_obj_loader.h>

#include <set>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/assets/mesh_file.h"

namespace orrery::assets {

// A statement may name several files, but tools also write one name that has spaces.
std::vector<std::filesystem::path> LibrariesOfObj(const std::string& text,
                                                  const std::filesystem::path& folder) {
  constexpr size_t kMaxNames = 100;
  std::set<std::string> names;
  for (absl::string_view row : absl::StrSplit(text, '\n')) {
    row = absl::StripLeadingAsciiWhitespace(row);
    if (names.size() >= kMaxNames || !absl::ConsumePrefix(&row, "mtllib")) continue;
    names.emplace(absl::StripAsciiWhitespace(row));
    for (const absl::string_view word : absl::StrSplit(row, absl::ByAnyChar(" \t"), absl::SkipEmpty())) {
      if (names.size() < kMaxNames) names.emplace(word);
    }
  }
  std::vector<std::filesystem::path> paths;
  for (const std::string& name : names) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(folder / name, ignored)) paths.push_back(folder / name);
  }
  return paths;
}

void ReadMtl(const std::filesystem::path& path, std::vector<Material>& materials) {
  std::istringstream stream;
  try {
    stream.str(AsText(ReadBytes(path)));
  } catch (const Failure&) {
    return;  // The mesh is drawn without these colours.
  }
  std::map<std::string, int> numbers;
  std::vector<tinyobj::material_t> known;
  std::string warning, error;
  tinyobj::LoadMtl(&numbers, &known, &stream, &warning, &error);
  for (Material& material : materials) {
    const auto found = numbers.find(material.name);
    if (material.name.empty() || found == numbers.end()) continue;
    const tinyobj::material_t& own = known.at(found->second);
    if (own.diffuse_texname.empty())
      material.color = ClampedColor(own.diffuse[0], own.diffuse[1], own.diffuse[2]);
  }
}

}  // namespace orrery::assets
