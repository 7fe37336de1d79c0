// Faces into triangles, and triangles into one sheet.
#include <Eigen/Geometry>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "client/assets/mesh_file.h"

namespace orrery::assets {
namespace {

using Eigen::Vector3d;

constexpr size_t kMaxCorners = 10'000;

Vector3d VertexOf(const Mesh& mesh, int64_t vertex) { return Vector3d(mesh.vertices().data() + 3 * vertex); }

}  // namespace

// Ear clipping (Meisters 1975, Amer. Math. Monthly 82:648), as seen along the face's mean normal. A face that
// crosses itself may run out of ears, and the rest of it becomes a fan.
void AddPolygon(std::span<const int64_t> corners, Mesh& mesh) {
  if (corners.size() > kMaxCorners)
    throw Failure(
        absl::StrCat("has a face with ", corners.size(), " corners, and the limit is ", kMaxCorners));
  std::vector<int64_t> ring(corners.begin(), corners.end());
  const auto at = [&](size_t i) { return VertexOf(mesh, ring[i % ring.size()]); };
  const auto emit = [&](size_t a, size_t b, size_t c) {
    for (const size_t i : {a, b, c}) mesh.add_triangles(ring[i % ring.size()]);
  };
  Vector3d normal = Vector3d::Zero();
  for (size_t i = 2; i < ring.size(); ++i) normal += (at(i - 1) - at(0)).cross(at(i) - at(0));
  normal.normalize();
  size_t work = 0;
  const auto is_ear = [&](size_t first) {
    const Vector3d a = at(first), b = at(first + 1), c = at(first + 2);
    const double area = (b - a).cross(c - a).dot(normal), slack = -1e-6 * area;
    if (!(area > 1e-7 * (c - a).squaredNorm())) return false;
    const Vector3d in_ab = normal.cross(b - a), in_bc = normal.cross(c - b), in_ca = normal.cross(a - c);
    for (size_t i = 3; i < ring.size(); ++i, ++work) {
      const Vector3d p = at(first + i);
      if (in_ca.dot(p - c) >= slack && in_ab.dot(p - a) >= slack && in_bc.dot(p - b) >= slack && p != a &&
          p != b && p != c)
        return false;
    }
    return true;
  };
  for (size_t first = 0, misses = 0; ring.size() > 3 && misses < ring.size();
       first = (first + 1) % ring.size()) {
    if (work > 2 * kMaxCorners * corners.size())
      throw Failure(
          absl::StrCat("has a face of ", corners.size(), " corners that is too tangled; export triangles"));
    misses = is_ear(first) ? 0 : misses + 1;
    if (misses > 0) continue;
    emit(first, first + 1, first + 2);
    ring.erase(ring.begin() + static_cast<ptrdiff_t>((first + 1) % ring.size()));
  }
  for (size_t i = 2; i < ring.size(); ++i) emit(0, i - 1, i);
}

std::vector<int64_t> Tidy(Mesh& mesh, double sliver) {
  const int64_t count = mesh.vertices_size() / 3;
  absl::flat_hash_map<std::array<double, 3>, int64_t> places;
  std::vector<int64_t> first(count), numbers(count, -1);
  for (int64_t i = 0; i < count; ++i) {
    const Vector3d v = VertexOf(mesh, i);
    first[i] = places.try_emplace({v.x(), v.y(), v.z()}, i).first->second;
  }
  Mesh tidy;
  for (int i = 0; i < mesh.triangles_size(); i += 3) {
    const std::array<int64_t, 3> t = {first[mesh.triangles(i)], first[mesh.triangles(i + 1)],
                                      first[mesh.triangles(i + 2)]};
    const Vector3d u = VertexOf(mesh, t[1]) - VertexOf(mesh, t[0]),
                   v = VertexOf(mesh, t[2]) - VertexOf(mesh, t[0]);
    if (u.cross(v).norm() <= sliver * (u.squaredNorm() + v.squaredNorm())) continue;
    tidy.mutable_triangles()->Add(t.begin(), t.end());
    for (const int64_t corner : t) numbers[corner] = 0;
  }
  for (int64_t i = 0; i < count; ++i) {
    if (first[i] != i || numbers[i] < 0) {
      numbers[i] = numbers[first[i]];
      continue;
    }
    numbers[i] = tidy.vertices_size() / 3;
    for (const double value : VertexOf(mesh, i)) tidy.add_vertices(value);
  }
  for (int64_t& corner : *tidy.mutable_triangles()) corner = numbers[corner];
  mesh.mutable_vertices()->Swap(tidy.mutable_vertices());
  mesh.mutable_triangles()->Swap(tidy.mutable_triangles());
  return numbers;
}

}  // namespace orrery::assets
