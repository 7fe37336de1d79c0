// A fixed mesh is a piece for each triangle, which knows enough of its neighbours to hide the edges between
// them.
#include "absl/container/flat_hash_map.h"
#include "server/physics/rigid/shapes/shape.h"

namespace orrery::rigid {

Shape MakeMesh(std::span<const Vec3> vertices, std::span<const std::array<uint32_t, 3>> triangles) {
  absl::flat_hash_map<std::array<double, 3>, uint32_t> places;
  std::vector<uint32_t> welded;
  for (const Vec3& v : vertices)
    welded.push_back(places.try_emplace({v.x, v.y, v.z}, welded.size()).first->second);

  const auto normal_of = [&](const std::array<uint32_t, 3>& t) {
    return Cross(vertices[t[1]] - vertices[t[0]], vertices[t[2]] - vertices[t[0]]);
  };
  std::vector<std::array<uint32_t, 3>> kept;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, absl::InlinedVector<uint32_t, 2>> far_corners;
  for (const auto& given : triangles) {
    const std::array<uint32_t, 3> t = {welded[given[0]], welded[given[1]], welded[given[2]]};
    if (!(Norm(normal_of(t)) > 1e-12 * Square(vertices[t[1]] - vertices[t[0]]))) continue;
    kept.push_back(t);
    for (int i = 0; i < 3; ++i) far_corners[std::minmax(t[i], t[(i + 1) % 3])].push_back(t[(i + 2) % 3]);
  }

  // An edge of one triangle, or of more than two, counts as sharp.
  const auto beyond = [&](const std::array<uint32_t, 3>& t, int i) {
    const auto& far = far_corners.at(std::minmax(t[i], t[(i + 1) % 3]));
    return far.size() != 2 ? t[i] : far[far[0] == t[(i + 2) % 3] ? 1 : 0];
  };
  std::vector<char> is_bent(vertices.size());
  for (const auto& t : kept) {
    for (int i = 0; i < 3; ++i) {
      const Vec3 out = vertices[beyond(t, i)] - vertices[t[i]];
      if (!(std::abs(Dot(Unit(normal_of(t)), out)) < 1e-4 * Norm(out)))
        is_bent[t[i]] = is_bent[t[(i + 1) % 3]] = 1;
    }
  }

  Shape shape;
  for (const auto& t : kept) {
    Convex piece{.kind = Kind::kTriangle, .pose = {(vertices[t[0]] + vertices[t[1]] + vertices[t[2]]) / 3}};
    Triangle triangle;
    for (int i = 0; i < 3; ++i) {
      triangle.corners[i] = vertices[t[i]] - piece.pose.position;
      triangle.beyond[i] = vertices[beyond(t, i)] - piece.pose.position;
      triangle.is_flat[i] = is_bent[t[i]] == 0;
      piece.half = Max(piece.half, Abs(triangle.corners[i]));
      piece.core_reach = std::max(piece.core_reach, Norm(triangle.corners[i]));
      shape.reach = std::max(shape.reach, Norm(vertices[t[i]]));
    }
    piece.triangle = std::make_shared<const Triangle>(triangle);
    shape.pieces.push_back(std::move(piece));
  }
  return shape;
}

}  // namespace orrery::rigid
