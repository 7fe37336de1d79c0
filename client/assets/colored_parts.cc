// A mesh file as it is drawn: one simplified mesh for each of its colours.
#include "absl/container/flat_hash_map.h"
#include "client/assets/mesh_file.h"
#include "client/assets/simplify.h"

namespace orrery::assets {
namespace {

// `spans` are ranges of the entries of mesh.triangles.
Mesh Submesh(const Mesh& mesh, const std::vector<std::pair<int, int>>& spans) {
  Mesh part;
  part.set_up(mesh.up());
  absl::flat_hash_map<int64_t, int64_t> numbers;
  for (const auto& [begin, end] : spans) {
    for (int i = begin; i < end; ++i) {
      const auto [entry, is_new] = numbers.try_emplace(mesh.triangles(i), numbers.size());
      const double* const vertex = mesh.vertices().data() + 3 * mesh.triangles(i);
      if (is_new) part.mutable_vertices()->Add(vertex, vertex + 3);
      part.add_triangles(entry->second);
    }
  }
  return part;
}

}  // namespace

Color ClampedColor(double red, double green, double blue) {
  const auto channel = [](double value) {
    return value > 0 ? std::round(1e4 * std::min(value, 1.0)) / 1e4 : 0;
  };
  return {channel(red), channel(green), channel(blue)};
}

v1::Shape::Compound ColoredParts(Mesh mesh, const std::vector<Material>& materials) {
  std::map<std::optional<Color>, std::vector<std::pair<int, int>>> spans;
  Material last;
  for (const Material& next : materials) {
    if (next.first_corner > last.first_corner)
      spans[last.color].emplace_back(last.first_corner, next.first_corner);
    last = next;
  }
  if (mesh.triangles_size() > last.first_corner)
    spans[last.color].emplace_back(last.first_corner, mesh.triangles_size());

  // Each colour may be as far off as the whole, so that small details take few triangles.
  const double error = kDrawingError * LongestSideOf(mesh);
  v1::Shape::Compound compound;
  for (const auto& [color, own] : spans) {
    Mesh drawn = spans.size() == 1 ? std::exchange(mesh, {}) : Submesh(mesh, own);
    SimplifyForDrawing(drawn, error);
    if (drawn.triangles().empty()) continue;
    v1::Shape::Part& part = *compound.add_parts();
    *part.mutable_shape()->mutable_mesh() = std::move(drawn);
    if (color) part.mutable_color()->Assign(color->begin(), color->end());
  }
  return compound;
}

}  // namespace orrery::assets
