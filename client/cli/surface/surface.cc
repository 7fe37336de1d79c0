#include "client/cli/surface/surface.h"

#include "client/cli/surface/march.h"

namespace orrery::surface {
namespace {

// A particle with so little around it is made heavier, or a lone drop would not reach the level.
constexpr float kSparse = 0.55f, kLoneWeight = 2.8f;

constexpr int kSmoothings = 12;

double VolumeOf(const Mesh& mesh) {
  double sum = 0;
  for (const auto& [a, b, c] : mesh.triangles) {
    const Vec origin = mesh.points[0];
    sum += Dot(mesh.points[a] - origin, Cross(mesh.points[b] - origin, mesh.points[c] - origin));
  }
  return sum / 6;
}

// Each is as long as the area that its point stands for.
std::vector<Vec> AreasOf(const Mesh& mesh) {
  std::vector<Vec> areas(mesh.points.size());
  for (const auto& corners : mesh.triangles) {
    const Vec a = mesh.points[corners[0]];
    const Vec share = Cross(mesh.points[corners[1]] - a, mesh.points[corners[2]] - a) * (1.0 / 6);
    for (const uint32_t corner : corners) areas[corner] = areas[corner] + share;
  }
  return areas;
}

Vec Direction(Vec v) { return Length(v) > 0 ? Normalized(v) : Vec{0, 0, 1}; }

Vec Along(uint8_t walls, Vec move) {
  return {(walls & 1) != 0 ? 0 : move.x, (walls & 2) != 0 ? 0 : move.y, (walls & 4) != 0 ? 0 : move.z};
}

Vec Within(const Box& box, Vec p) {
  return {std::clamp(p.x, box.min.x, box.max.x), std::clamp(p.y, box.min.y, box.max.y),
          std::clamp(p.z, box.min.z, box.max.z)};
}

// Steps towards the neighbours and back in turn take out ripples, and do not shrink it (Taubin 1995).
void Smooth(Contour& contour, const Box& domain) {
  std::vector<Vec>& points = contour.mesh.points;
  std::vector<float> neighbors(points.size());
  for (const auto& corners : contour.mesh.triangles) {
    for (const uint32_t corner : corners) ++neighbors[corner];
  }
  std::vector<Vec> sums;
  for (int pass = 0; pass < 2 * kSmoothings; ++pass) {
    sums.assign(points.size(), {});
    for (const auto& corners : contour.mesh.triangles) {
      for (int i = 0; i < 3; ++i) sums[corners[i]] = sums[corners[i]] + points[corners[(i + 1) % 3]];
    }
    for (size_t i = 0; i < points.size(); ++i) {
      const Vec move = (sums[i] * (1.0 / neighbors[i]) - points[i]) * (pass % 2 == 0 ? 0.6 : -0.62);
      points[i] = Within(domain, points[i] + Along(contour.walls[i], move));
    }
  }
}

// Moves the free surface along its normals, by at most a spacing outwards. Inwards it goes less far, or drops
// would turn inside out.
void Inflate(Contour& contour, double volume, double spacing, const Box& domain) {
  Mesh& mesh = contour.mesh;
  double moved = 0;
  for (int round = 0; round < 4; ++round) {
    std::vector<Vec> moves = AreasOf(mesh);
    double area = 1e-300;
    for (size_t i = 0; i < moves.size(); ++i) {
      const Vec free = Along(contour.walls[i], Direction(moves[i]));
      area += Dot(free, moves[i]);
      moves[i] = free;
    }
    const double step = std::clamp((volume - VolumeOf(mesh)) / area, -0.3 * spacing - moved, spacing - moved);
    for (size_t i = 0; i < moves.size(); ++i)
      mesh.points[i] = Within(domain, mesh.points[i] + moves[i] * step);
    moved += step;
  }
}

}  // namespace

Mesh Around(const ArrayView& positions, double spacing, const Box& domain) {
  const auto point = [&](size_t row) { return Vec{positions(row, 0), positions(row, 1), positions(row, 2)}; };
  Field field(domain, spacing);
  for (size_t row = 0; row < positions.rows(); ++row) field.Add(point(row), 1);
  std::vector<std::pair<size_t, float>> extras;
  for (size_t row = 0; row < positions.rows(); ++row) {
    const float around = field.Nearest(point(row));
    if (around < kSparse)
      extras.emplace_back(row, (kLoneWeight - 1) * std::min((kSparse - around) / (kSparse - 0.3f), 1.0f));
  }
  for (const auto& [row, extra] : extras) field.Add(point(row), extra);
  field.BlurBulk();

  const double volume = static_cast<double>(positions.rows()) * spacing * spacing * spacing;
  Contour contour = March(field, 0.5f);
  if (std::abs(VolumeOf(contour.mesh) - volume) > 0.03 * volume)
    contour = March(field, std::clamp(field.LevelOf(volume), 0.25f, 0.95f));
  Smooth(contour, domain);
  Inflate(contour, volume, spacing, domain);
  contour.mesh.normals = AreasOf(contour.mesh);
  for (Vec& normal : contour.mesh.normals) normal = Direction(normal);
  return std::move(contour.mesh);
}

}  // namespace orrery::surface
