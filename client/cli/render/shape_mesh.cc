#include "client/cli/render/shape_mesh.h"

#include <numbers>

namespace orrery::render {
namespace {

using std::numbers::pi;

template <typename Numbers>
Vec VecAt(const Numbers& numbers, int64_t first) {
  if (first < 0 || first + 3 > numbers.size()) return {};
  const auto i = static_cast<int>(first);
  return {numbers[i], numbers[i + 1], numbers[i + 2]};
}

void AddFlat(Vec a, Vec b, Vec c, std::vector<Facet>& facets) {
  const Vec normal = Cross(b - a, c - a);
  if (Length(normal) > 0)
    facets.push_back({{a, b, c}, {Normalized(normal), Normalized(normal), Normalized(normal)}});
}

void AddBox(Vec size, std::vector<Facet>& facets) {
  const Box box{size * -0.5, size * 0.5};
  for (int axis = 0; axis < 3; ++axis) {
    const int u = 1 << (axis + 1) % 3, v = 1 << (axis + 2) % 3;
    for (const int side : {0, 1 << axis}) {
      const int first = side == 0 ? v : u, second = side == 0 ? u : v;
      AddFlat(box.Corner(side), box.Corner(side | first), box.Corner(side | u | v), facets);
      AddFlat(box.Corner(side), box.Corner(side | u | v), box.Corner(side | second), facets);
    }
  }
}

// A point of an outline that is turned about Z.
struct Ring {
  double radius, z, elevation;  // the last is its normal's
};

void AddTurned(const std::vector<Ring>& rings, std::vector<Facet>& facets) {
  constexpr int kSides = 24;
  for (size_t i = 1; i < rings.size(); ++i) {
    for (int side = 0; side < kSides; ++side) {
      std::array<Vec, 4> corners, normals;
      for (int k = 0; k < 4; ++k) {
        const Ring& ring = rings[i - k / 2];
        const double angle = 2 * pi * (side + k % 2) / kSides;
        const Vec out{std::cos(angle), std::sin(angle), 0};
        corners[k] = out * ring.radius + Vec{0, 0, ring.z};
        normals[k] = out * std::cos(ring.elevation) + Vec{0, 0, std::sin(ring.elevation)};
      }
      const float tint = 4 * side / kSides % 2 == 0 ? 1 : 0.82f;
      for (const int k : {0, 3})
        facets.push_back({{corners[k], corners[1], corners[2]}, {normals[k], normals[1], normals[2]}, tint});
    }
  }
}

void AddCapsule(double radius, double length, std::vector<Facet>& facets) {
  constexpr int kBands = 5;
  std::vector<Ring> rings;
  for (const int end : {-1, 1}) {
    for (int band = 0; band <= kBands; ++band) {
      const double elevation = pi / 2 * (end < 0 ? band - kBands : band) / kBands;
      rings.push_back(
          {radius * std::cos(elevation), end * length / 2 + radius * std::sin(elevation), elevation});
    }
  }
  AddTurned(rings, facets);
}

std::optional<Rgb> ColorOfPart(const v1::Shape::Part& part) {
  if (part.color_size() != 3) return std::nullopt;
  const auto channel = [&](int i) { return static_cast<float>(255 * std::clamp(part.color(i), 0.0, 1.0)); };
  return ToPixel({channel(0), channel(1), channel(2)});
}

void Add(const v1::Shape& shape, std::vector<Facet>& facets) {
  if (shape.has_sphere()) AddCapsule(shape.sphere().radius(), 0, facets);
  if (shape.has_capsule()) AddCapsule(shape.capsule().radius(), shape.capsule().length(), facets);
  if (shape.has_box()) AddBox(VecAt(shape.box().size(), 0), facets);
  if (shape.has_cylinder()) {
    const double r = shape.cylinder().radius(), z = shape.cylinder().length() / 2;
    AddTurned({{0, -z, -pi / 2}, {r, -z, -pi / 2}, {r, -z, 0}, {r, z, 0}, {r, z, pi / 2}, {0, z, pi / 2}},
              facets);
  }
  const v1::Shape::Mesh& mesh = shape.mesh();
  for (int i = 0; i + 2 < mesh.triangles_size(); i += 3) {
    const auto corner = [&](int k) {
      return VecAt(mesh.vertices(), 3 * (mesh.triangles(i + k) & 0x7fffffff));
    };
    AddFlat(corner(0), corner(1), corner(2), facets);
  }
  for (const v1::Shape::Part& part : shape.compound().parts()) {
    const double half = part.rotation().degrees() * pi / 360;
    const Placement placement{
        VecAt(part.position(), 0), std::cos(half),
        half == 0 ? Vec() : Normalized(VecAt(part.rotation().axis(), 0)) * std::sin(half)};
    const std::optional<Rgb> color = ColorOfPart(part);
    for (Facet facet : ShapeMesh(part.shape()).facets) {
      if (!facet.color) facet.color = color;
      facets.push_back(placement.Place(facet));
    }
  }
}

}  // namespace

Facet Placement::Place(Facet facet) const {
  for (Vec& corner : facet.corners) corner = position + Turn(corner);
  for (Vec& normal : facet.normals) normal = Turn(normal);
  return facet;
}

bool IsPainted(const v1::Shape& shape) {
  return std::ranges::any_of(shape.compound().parts(), [](const v1::Shape::Part& part) {
    return !part.color().empty() || IsPainted(part.shape());
  });
}

ShapeMesh::ShapeMesh(const v1::Shape& shape)
    : is_hollow(shape.mesh().hollow()), is_painted(IsPainted(shape)) {
  Add(shape, facets);
  if (!facets.empty()) bounds = {facets[0].corners[0], facets[0].corners[0]};
  for (const Facet& facet : facets) {
    for (const Vec& corner : facet.corners) bounds.Include(corner);
  }
}

}  // namespace orrery::render
