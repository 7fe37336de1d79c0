// Wavefront OBJ, by tinyobjloader. Only positions, faces and the names of materials count.
#include <tiny_obj_loader.h>

#include <cmath>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/assets/mesh_file.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

struct Reading {
  Mesh mesh;
  std::vector<std::vector<int64_t>> faces;
};

// The library reads a broken number as 0.
const char* FaultOf(const std::vector<absl::string_view>& words) {
  const bool is_vertex = words[0] == "v";
  if (words.size() < 4) return is_vertex ? "a vertex needs 3 numbers" : "a face needs at least 3 corners";
  for (size_t i = 1; i < (is_vertex ? 4 : words.size()); ++i) {
    if (double value = 0; is_vertex && !(absl::SimpleAtod(words[i], &value) && std::isfinite(value)))
      return "a vertex needs 3 finite numbers, with points for decimals";
    if (int index = 0;
        !is_vertex && !(absl::SimpleAtoi(words[i].substr(0, words[i].find('/')), &index) && index != 0))
      return "a face's corners are whole numbers that count from 1";
  }
  return nullptr;
}

// The statements of vertices and faces, each on one line with no comment. Notes the line of each face, and
// the name of each material by the number of its first face.
std::string Geometry(const std::string& text, std::vector<int>& face_lines,
                     std::map<size_t, std::string>& names) {
  std::string kept, statement;
  int line = 0;
  for (absl::string_view row : absl::StrSplit(text, '\n')) {
    ++line;
    row = absl::StripTrailingAsciiWhitespace(row.substr(0, row.find('#')));
    absl::StrAppend(&statement, row);
    if (statement.ends_with('\\') && (statement.starts_with("f ") || statement.starts_with("v "))) {
      statement.back() = ' ';
      continue;
    }
    const std::vector<absl::string_view> words =
        absl::StrSplit(statement, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    if (!words.empty() && (words[0] == "v" || words[0] == "f")) {
      if (const char* fault = FaultOf(words))
        throw Failure(absl::StrCat("line ", line, ": ", fault, ": ", Quote(statement)));
      if (words[0] == "f") face_lines.push_back(line);
      absl::StrAppend(&kept, statement, "\n");
    } else if (!words.empty() && words[0] == "usemtl") {
      names[face_lines.size()] = absl::StrJoin(words.begin() + 1, words.end(), " ");
    } else if (!words.empty() && words[0] == "surf") {
      throw Failure(absl::StrCat("line ", line, ": curved surfaces are not read; export them as polygons"));
    }
    statement.clear();
  }
  if (!statement.empty()) throw Failure("is cut short: its last line goes on");
  return kept;
}

}  // namespace

Mesh ReadObj(const std::string& text, std::vector<Material>& materials) {
  std::vector<int> face_lines;
  std::map<size_t, std::string> names;
  std::istringstream stream(Geometry(text, face_lines, names));
  tinyobj::callback_t calls;
  calls.vertex_cb = [](void* reading, double x, double y, double z, double /*w*/) {
    for (const double value : {x, y, z}) static_cast<Reading*>(reading)->mesh.add_vertices(value);
  };
  calls.index_cb = [](void* data, tinyobj::index_t* corners, int count) {
    auto& [mesh, faces] = *static_cast<Reading*>(data);
    faces.emplace_back();
    for (const tinyobj::index_t& corner : std::span(corners, count))
      faces.back().push_back(int64_t{corner.vertex_index} +
                             (corner.vertex_index < 0 ? mesh.vertices_size() / 3 : -1));
  };
  Reading reading;
  std::string warning, error;
  if (!tinyobj::LoadObjWithCallback(stream, calls, &reading, nullptr, &warning, &error)) throw Failure(error);
  const int64_t vertices = reading.mesh.vertices_size() / 3;
  for (size_t i = 0; i < reading.faces.size(); ++i) {
    for (const int64_t corner : reading.faces[i]) {
      if (corner < 0 || corner >= vertices)
        throw Failure(absl::StrCat("line ", face_lines.at(i),
                                   ": a face names a vertex that is not there; the file has ", vertices));
    }
    if (const auto name = names.find(i); name != names.end())
      materials.push_back({.first_corner = reading.mesh.triangles_size(), .name = name->second});
    AddPolygon(reading.faces[i], reading.mesh);
  }
  return std::move(reading.mesh);
}

}  // namespace orrery::assets
