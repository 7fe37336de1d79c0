// A shape as other solvers see it.
#include "server/physics/rigid/shapes/shape.h"

namespace orrery::rigid {
namespace {

// From how far a point is beyond each of a box's three pairs of faces.
double FromExcess(const Vec3& excess) {
  return Norm(Max(excess, Vec3())) + std::min(std::max({excess.x, excess.y, excess.z}), 0.0);
}

Vec3 NormalOf(const std::array<Vec3, 3>& corners) {
  return Unit(Cross(corners[1] - corners[0], corners[2] - corners[0]));
}

double ToTriangle(const std::array<Vec3, 3>& corners, const Vec3& point) {
  const Vec3 normal = NormalOf(corners);
  double least = HUGE_VAL;
  for (int i = 0; i < 3; ++i) {
    const Vec3 edge = corners[(i + 1) % 3] - corners[i], offset = point - corners[i];
    if (Dot(Cross(edge, offset), normal) < 0)
      least = std::min(least, Norm(offset - std::clamp(Dot(offset, edge) / Square(edge), 0.0, 1.0) * edge));
  }
  return least < HUGE_VAL ? least : std::abs(Dot(point - corners[0], normal));
}

double ToCore(const Convex& piece, const Vec3& point) {
  if (piece.kind == Kind::kTriangle) return ToTriangle(piece.triangle->corners, point);
  if (piece.kind == Kind::kCylinder)
    return FromExcess({std::sqrt(point.x * point.x + point.y * point.y) - piece.half.x, -HUGE_VAL,
                       std::abs(point.z) - piece.half.z});
  if (piece.kind != Kind::kHull) return FromExcess(Abs(point) - piece.half);
  double most = FromExcess(Abs(point) - piece.half);
  for (const Hull::Face& face : piece.hull->faces)
    most = std::max(most, Dot(face.normal, point - piece.hull->vertices[face.corners[0]]));
  return most;
}

class ShapeSolid final : public Solid {
 public:
  explicit ShapeSolid(std::shared_ptr<const Shape> shape) : shape_(std::move(shape)) {}

  size_t pieces() const override { return shape_->pieces.size(); }

  Piece PieceAt(size_t index) const override {
    const Convex& piece = shape_->pieces[index];
    return {piece.pose, piece.half + piece.radius * Vec3{1, 1, 1},
            piece.kind == Kind::kTriangle ? NormalOf(piece.triangle->corners) : Vec3(),
            piece.kind == Kind::kHull};
  }

  double Distance(size_t index, const Vec3& point) const override {
    return ToCore(shape_->pieces[index], point) - shape_->pieces[index].radius;
  }

  const TriangleMesh* mesh() const override { return shape_->mesh.get(); }

 private:
  std::shared_ptr<const Shape> shape_;
};

}  // namespace

std::shared_ptr<const Solid> SolidOf(std::shared_ptr<const Shape> shape) {
  return std::make_shared<ShapeSolid>(std::move(shape));
}

}  // namespace orrery::rigid
