#include "client/cli/output/exports/geometry.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "client/cli/output/exports/exports.h"
#include "client/cli/render/layout.h"

namespace orrery::cli {

std::vector<std::string> GeometryArrays(const v1::Layout& layout) {
  std::vector<std::string> names;
  for (const v1::GroupLayout& group : layout.groups()) {
    for (const v1::ArrayLayout& array : group.arrays()) {
      const std::string& name = array.name();
      if ((render::IsDrawn(group) &&
           (name == "position" || name == "id" || name == group.points().links())) ||
          (group.has_shapes() && (name == "quaternion" || name == "shape")))
        names.push_back(group.name() + "." + name);
    }
  }
  return names;
}

std::optional<ArrayView> Find(const v1::Frame& frame, const v1::GroupLayout& group, const std::string& array,
                              size_t columns) {
  const absl::StatusOr<ArrayView> view = ArrayView::Of(frame, group.name(), array);
  return view.ok() && (columns == 0 || view->columns() == columns) ? std::optional(*view) : std::nullopt;
}

bool FollowsPositions(const v1::GroupLayout& group, const v1::ArrayLayout& array) {
  const auto position = std::ranges::find(group.arrays(), "position", &v1::ArrayLayout::name);
  const bool is_of_joints = group.has_shapes() && array.name().starts_with("joint_");
  return position != group.arrays().end() && array.name() != group.points().links() && !is_of_joints &&
         array.rows_vary() == position->rows_vary() && !array.shape().empty() && !position->shape().empty() &&
         array.shape(0) == position->shape(0);
}

Joins JoinsOf(const v1::Frame& frame, const v1::GroupLayout& group, int64_t stride) {
  const std::optional<ArrayView> positions = Find(frame, group, "position", 3),
                                 links = Find(frame, group, group.points().links(), 2);
  if (stride > 1 || !positions) return {};
  const v1::MeshDrawing& mesh = group.mesh();
  Joins joins{{mesh.lines().begin(), mesh.lines().end()}, {mesh.triangles().begin(), mesh.triangles().end()}};
  for (size_t i = 0; links && i < links->size(); ++i)
    joins.lines.push_back(static_cast<uint32_t>((*links)[i]));
  const auto is_row = [&](uint32_t row) { return row < positions->rows(); };
  return std::ranges::all_of(joins.lines, is_row) && std::ranges::all_of(joins.triangles, is_row) ? joins
                                                                                                  : Joins();
}

std::vector<PlacedBody> BodiesOf(const v1::Frame& frame, const v1::GroupLayout& group) {
  const auto p = Find(frame, group, "position", 3), q = Find(frame, group, "quaternion", 4),
             shapes = Find(frame, group, "shape", 1), ids = Find(frame, group, "id", 1);
  if (!p || !q || !shapes || !ids) return {};
  std::vector<PlacedBody> bodies;
  for (size_t i = 0; i < std::min({p->rows(), q->rows(), shapes->rows(), ids->rows()}); ++i) {
    if ((*shapes)[i] >= group.shapes().shapes_size()) continue;
    bodies.push_back(
        {i,
         static_cast<size_t>((*shapes)[i]),
         static_cast<uint32_t>((*ids)[i]),
         {{(*p)(i, 0), (*p)(i, 1), (*p)(i, 2)}, (*q)(i, 0), {(*q)(i, 1), (*q)(i, 2), (*q)(i, 3)}}});
  }
  return bodies;
}

bool BodyMesh::HasColors() const {
  return std::ranges::any_of(colors, [](const auto& color) { return color.has_value(); });
}

BodyMesh MeshOf(const v1::Shape& shape) {
  const render::ShapeMesh facets(shape);
  const double grain = 1e-9 * Length(facets.bounds.Size()) + 1e-300;
  BodyMesh mesh;
  absl::flat_hash_map<std::array<int64_t, 7>, uint32_t> numbers;
  for (const render::Facet& facet : facets.facets) {
    const Vec area = Cross(facet.corners[1] - facet.corners[0], facet.corners[2] - facet.corners[0]);
    if (Length(area) < 1e3 * grain * grain) continue;
    std::array<uint32_t, 3> corners{};
    for (int i = 0; i < 3; ++i) {
      std::array<int64_t, 7> key{};
      key[6] = facet.color ? (facet.color->r * 256 + facet.color->g) * 256 + facet.color->b : -1;
      for (int axis = 0; axis < 3; ++axis) {
        key[axis] = std::llround((facet.corners[i] - facets.bounds.min)[axis] / grain);
        key[3 + axis] = std::llround(1e4 * facet.normals[i][axis]);
      }
      const auto [entry, is_new] = numbers.try_emplace(key, mesh.points.size());
      corners[i] = entry->second;
      if (!is_new) continue;
      mesh.points.push_back(facet.corners[i]);
      mesh.normals.push_back(facet.normals[i]);
      mesh.colors.push_back(facet.color);
    }
    if (Dot(area, facet.normals[0]) < 0) std::swap(corners[1], corners[2]);
    if (corners[0] != corners[1] && corners[1] != corners[2] && corners[2] != corners[0])
      mesh.triangles.push_back(corners);
  }
  return mesh;
}

std::string Slug(const std::string& name) {
  std::string slug;
  for (const char letter : name.substr(0, 60)) {
    if (absl::ascii_isalnum(letter)) {
      slug += letter;
    } else if (!slug.empty() && slug.back() != '_') {
      slug += '_';
    }
  }
  if (slug.ends_with('_')) slug.pop_back();
  return slug.empty() || absl::ascii_isdigit(slug[0]) ? "_" + slug : slug;
}

}  // namespace orrery::cli
