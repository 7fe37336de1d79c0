// A frame's groups as the points and triangles that the exports have in common.
#pragma once

#include <optional>

#include "client/cli/output/sink.h"
#include "client/cli/render/shape_mesh.h"

namespace orrery::cli {

using render::Vec;

// Empty unless the frame has it with so many columns; 0 stands for any number.
std::optional<ArrayView> Find(const v1::Frame& frame, const v1::GroupLayout& group, const std::string& array,
                              size_t columns = 0);

// Whether it has a row for each of the group's positions.
bool FollowsPositions(const v1::GroupLayout& group, const v1::ArrayLayout& array);

// What joins the rows of "position". A stride leaves none.
struct Joins {
  std::vector<uint32_t> lines, triangles;
};
Joins JoinsOf(const v1::Frame& frame, const v1::GroupLayout& group, int64_t stride);

struct PlacedBody {
  size_t row, shape;
  uint32_t id;
  render::Placement placement;
};
std::vector<PlacedBody> BodiesOf(const v1::Frame& frame, const v1::GroupLayout& group);

struct BodyMesh : surface::Mesh {
  // Returns the colour of a point, or `plain` if its part has none.
  render::Rgb ColorAt(size_t point, render::Rgb plain) const { return colors[point].value_or(plain); }
  bool HasColors() const;

  std::vector<std::optional<render::Rgb>> colors;  // One for each point.
};

// Facets share points where their normals and their colours agree.
BodyMesh MeshOf(const v1::Shape& shape);

// Letters, digits and underscores alone, for the name of a file or a node. Two names may give the same.
std::string Slug(const std::string& name);

template <typename T>
void AppendBytes(T value, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(value));
}
inline void AppendFloats(Vec v, std::string& out) {
  for (int axis = 0; axis < 3; ++axis) AppendBytes(static_cast<float>(v[axis]), out);
}

}  // namespace orrery::cli
