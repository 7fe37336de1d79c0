// Signed distances and normals of a shape's pieces, for the solvers of matter.
#include "server/physics/geometry/nearest.h"
#include "server/physics/geometry/shape.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

// Returns the signed distance to a box, given how far the point is beyond each of its three pairs of faces.
double BoxDistance(const Vec3& excess) {
  return Norm(Max(excess, Vec3())) + std::min(std::max({excess.x, excess.y, excess.z}), 0.0);
}

Vec3 NormalOf(const std::array<Vec3, 3>& corners) {
  return Unit(Cross(corners[1] - corners[0], corners[2] - corners[0]));
}

double CoreDistance(const Convex& piece, const Vec3& point) {
  if (piece.kind == ConvexKind::kTriangle) {
    const auto& [a, b, c] = piece.triangle->corners;
    return Norm(point - NearestOf(a, b, c, point));
  }
  if (piece.kind == ConvexKind::kCylinder)
    return BoxDistance({std::sqrt(point.x * point.x + point.y * point.y) - piece.half.x, -HUGE_VAL,
                        std::abs(point.z) - piece.half.z});
  if (piece.kind != ConvexKind::kHull) return BoxDistance(Abs(point) - piece.half);
  YieldPoint(5 * piece.hull->faces.size());
  double most = BoxDistance(Abs(point) - piece.half);
  for (const Hull::Face& face : piece.hull->faces)
    most = std::max(most, Dot(face.normal, point - piece.hull->vertices[face.corners[0]]));
  return most;
}

Vec3 BoxNormal(const Vec3& point, const Vec3& excess) {
  Vec3 out = Max(excess, Vec3());
  if (Square(out) == 0) out[excess.x > excess.y && excess.x > excess.z ? 0 : excess.y > excess.z ? 1 : 2] = 1;
  return Unit({std::copysign(out.x, point.x), std::copysign(out.y, point.y), std::copysign(out.z, point.z)});
}

Vec3 CoreNormal(const Convex& piece, const Vec3& point) {
  if (piece.kind == ConvexKind::kTriangle) {
    const auto& [a, b, c] = piece.triangle->corners;
    const Vec3 away = point - NearestOf(a, b, c, point);
    return Square(away) > 1e-18 * Square(a - b) ? Unit(away) : NormalOf(piece.triangle->corners);
  }
  if (piece.kind == ConvexKind::kCylinder) {
    const double radius = std::sqrt(point.x * point.x + point.y * point.y);
    const Vec3 out =
        BoxNormal({1, 0, point.z}, {radius - piece.half.x, -HUGE_VAL, std::abs(point.z) - piece.half.z});
    return radius > 0 ? Vec3{out.x * point.x / radius, out.x * point.y / radius, out.z} : out;
  }

  Vec3 normal = BoxNormal(point, Abs(point) - piece.half);
  if (piece.kind != ConvexKind::kHull) return normal;
  YieldPoint(5 * piece.hull->faces.size());
  double most = BoxDistance(Abs(point) - piece.half);
  for (const Hull::Face& face : piece.hull->faces) {
    const double height = Dot(face.normal, point - piece.hull->vertices[face.corners[0]]);
    if (height > most) std::tie(most, normal) = std::pair(height, face.normal);
  }
  return normal;
}

class ShapeSolid final : public Solid {
 public:
  explicit ShapeSolid(std::shared_ptr<const Shape> shape) : shape_(std::move(shape)) {}

  size_t pieces() const override { return shape_->pieces.size(); }

  Piece PieceAt(size_t index) const override {
    const Convex& piece = shape_->pieces[index];
    return {piece.pose, piece.half + piece.radius * Vec3{1, 1, 1},
            piece.kind == ConvexKind::kTriangle ? NormalOf(piece.triangle->corners) : Vec3(),
            piece.kind == ConvexKind::kHull};
  }

  Vec3 Normal(size_t index, const Vec3& point) const override {
    return CoreNormal(shape_->pieces[index], point);
  }

  double Distance(size_t index, const Vec3& point) const override {
    return CoreDistance(shape_->pieces[index], point) - shape_->pieces[index].radius;
  }

  const TriangleMesh* mesh() const override { return shape_->mesh.get(); }

 private:
  std::shared_ptr<const Shape> shape_;
};

}  // namespace

std::shared_ptr<const Solid> SolidOf(std::shared_ptr<const Shape> shape) {
  return std::make_shared<ShapeSolid>(std::move(shape));
}

}  // namespace orrery
