// The triangles with which a body's shape is drawn.
#pragma once

#include <optional>
#include <vector>

#include "client/cli/render/geometry.h"
#include "client/cli/render/image.h"
#include "orrery/v1/rigid.pb.h"

namespace orrery::render {

struct Facet {
  std::array<Vec, 3> corners, normals;
  float tint = 1;            // darker on alternate quarters of what is round, to show it turn
  std::optional<Rgb> color;  // That of its part. Without one, it has its body's.
};

struct Placement {
  Vec position;
  double w = 1;  // of the rotation's quaternion
  Vec v;

  Vec Turn(Vec a) const { return a + Cross(v, Cross(v, a) + a * w) * 2; }
  Facet Place(Facet facet) const;
};

struct ShapeMesh {
  explicit ShapeMesh(const v1::Shape& shape);

  std::vector<Facet> facets;
  Box bounds;
  bool is_hollow = false;  // then only its far side is drawn, which shows what it holds
  bool is_painted = false;
};

// Whether any of its parts has a colour.
bool IsPainted(const v1::Shape& shape);

}  // namespace orrery::render
