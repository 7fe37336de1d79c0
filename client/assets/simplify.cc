// Edge collapse with quadric error metrics (Garland and Heckbert 1997), by meshoptimizer.
#include "client/assets/simplify.h"

#include <meshoptimizer.h>

#include <Eigen/Geometry>
#include <cmath>

namespace orrery::assets {
namespace {

// A mesh of up to kFewTriangles is not worth simplifying, and none keeps more than kMostTriangles.
constexpr size_t kFewTriangles = 100, kMostTriangles = 20'000;

Eigen::Map<const Eigen::Matrix3Xd> ColumnsOf(const Mesh& mesh) {
  return {mesh.vertices().data(), 3, mesh.vertices_size() / 3};
}

// The positions must span the unit cube's longest side, so that `error` is a share of that.
std::vector<unsigned> Collapsed(const std::vector<unsigned>& corners, const Eigen::Matrix3Xf& positions,
                                float error) {
  constexpr size_t kStride = 3 * sizeof(float);
  std::vector<unsigned> kept(corners.size());
  kept.resize(meshopt_simplify(kept.data(), corners.data(), corners.size(), positions.data(),
                               positions.cols(), kStride, 3 * kFewTriangles, error, /*options=*/0,
                               /*result_error=*/nullptr));
  if (kept.size() <= 3 * kMostTriangles) return kept;
  // Edge collapse keeps the topology, so it stalls on many small or non-manifold shells. Vertex clustering
  // does not.
  std::vector<unsigned> clustered(kept.size());
  clustered.resize(meshopt_simplifySloppy(clustered.data(), kept.data(), kept.size(), positions.data(),
                                          positions.cols(), kStride, 3 * kMostTriangles, /*target_error=*/1,
                                          /*result_error=*/nullptr));
  return clustered;
}

}  // namespace

double LongestSideOf(const Mesh& mesh) {
  if (mesh.vertices_size() < 3) return 0;
  return (ColumnsOf(mesh).rowwise().maxCoeff() - ColumnsOf(mesh).rowwise().minCoeff()).maxCoeff();
}

void SimplifyForDrawing(Mesh& mesh, double error) {
  Tidy(mesh, 0);
  const double size = LongestSideOf(mesh);
  if (static_cast<size_t>(mesh.triangles_size()) > 3 * kFewTriangles && std::isnormal(size)) {
    const Eigen::Vector3d low = ColumnsOf(mesh).rowwise().minCoeff();
    const Eigen::Matrix3Xf positions = ((ColumnsOf(mesh).colwise() - low) / size).cast<float>();
    const std::vector<unsigned> kept = Collapsed({mesh.triangles().begin(), mesh.triangles().end()},
                                                 positions, static_cast<float>(std::min(error / size, 1.0)));
    if (!kept.empty()) mesh.mutable_triangles()->Assign(kept.begin(), kept.end());
    Tidy(mesh, 0);
  }
  RoundForDrawing(mesh);
}

void SimplifyForDrawing(Mesh& mesh) { SimplifyForDrawing(mesh, kDrawingError * LongestSideOf(mesh)); }

void RoundForDrawing(Mesh& mesh) {
  const double decimals = 5 - std::ceil(std::log10(LongestSideOf(mesh)));
  // Only these powers of ten are exact.
  if (!(decimals >= 0 && decimals <= 22)) return;
  const double power = std::pow(10, decimals);
  for (double& value : *mesh.mutable_vertices()) value = std::round(value * power) / power;
}

}  // namespace orrery::assets
