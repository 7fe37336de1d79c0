// Contacts with the walls and with bodies. Each is a plane that touches a convex piece, so what stays outside
// the plane stays outside the piece, and the planes need finding only now and then. Those of
// bodies that are steered are handed to the body_contacts.
#pragma once

#include "server/physics/base/memory_meter.h"
#include "server/physics/geometry/bvh.h"
#include "server/physics/soft/body_contacts.h"

namespace orrery::soft {

class StaticContacts {
 public:
  StaticContacts(Model& model, BodyContacts& body_contacts)
      : model_(model), body_contacts_(body_contacts), planes_(model.patches.size()) {}

  void SetColliders(std::span<Collider> colliders);

  // That of the fastest surface, m/s.
  double speed() const { return speed_; }

  // Whether a body's edge or corner is close under a facet. Such a contact stays with one place of the facet,
  // and so is soon wrong if that slides.
  bool has_sharp_ridges() const { return has_sharp_ridges_; }

  // Finds what is within `reach` of touching.
  void Find(double reach, Executor& executor);

  // Moves the points that start too deep straight out.
  void Free(Executor& executor);

  // For a substep of h seconds. The first gives points their last friction in advance, so that ropes and
  // pairs find them held. The ridges follow those, and then the planes of each patch.
  void WarmStart(size_t patch, double h);
  void SolveRidges(double h);
  void SolvePlanes(size_t patch, double h);

  // Tells the bodies what they have been pushed by.
  void Report();

  size_t Contacts(uint32_t object) const;

 private:
  static constexpr uint32_t kWall = BodyContacts::kWall;

  struct Plane {
    Vec3 normal, velocity;
    double gap, friction;
    uint32_t point;
    uint32_t body = kWall;
    uint32_t piece = 0;  // Of the body, or the number of the wall.
    Vec3 given;          // impulse, not yet reported
  };

  // Where a body's edge or corner would pass between the points of a triangle or a line.
  struct Ridge {
    Plane plane;  // with no point, and its offset for the gap
    Triangle points;
    Vec3 shares;
    ptrdiff_t convex;  // its place in the list
    uint32_t kind;     // It tells apart those of one triangle and one piece.
    bool is_pinched = false, is_sharp = false;
  };

  // A piece of a body, from the model's origin.
  struct ConvexPiece {
    double Distance(const Vec3& point) const { return solid->Distance(piece, axes.Into(point - position)); }

    const Solid* solid;
    size_t piece;
    uint32_t body;
    Vec3 position;
    Mat3 axes;
  };

  bool PlaceConvexes(bool all);
  // Whether a contact has to keep its force from one substep to the next. That is so on a body that may
  // yield, and for a rope, whose links are solved as if nothing held its points.
  bool KeepsForce(const Plane& plane, uint32_t point) const {
    const Object& object = model_.objects[model_.patches[model_.patch_of[point]].object];
    return plane.body != kWall && (colliders_[plane.body].is_steered || !object.rest_mesh.lines.empty());
  }
  void HandOver(const Ridge& ridge);
  void HandOverPlanes(size_t patch);
  void Keep(Ridge ridge);
  Plane PlaneOf(const ConvexPiece& convex, const Vec3& point, const Object& object) const;
  void FindPlanes(size_t patch, double reach);
  void FindCorners(const ConvexPiece& convex, const Object& object, const Triangle& points, double far,
                   MeteredVector<Ridge>& ridges) const;
  void FindRidge(const Object& object, const Triangle& points, double reach,
                 MeteredVector<Ridge>& ridges) const;

  template <typename Visit>
  void ForConvexes(const Vec3& low, const Vec3& high, const Visit& visit) const;

  Model& model_;
  BodyContacts& body_contacts_;
  std::span<Collider> colliders_;
  std::vector<std::pair<uint32_t, Pose>> placed_;  // each one's id, and where its convexes are
  MeteredVector<ConvexPiece> convexes_;
  MeteredVector<Aabbf> bounds_;
  Bvh bvh_;
  MemoryClaim tree_claim_;
  double speed_ = 0;
  bool has_sharp_ridges_ = false;
  std::vector<MeteredVector<Plane>> planes_;  // of each patch
  MeteredVector<Ridge> ridges_;
  MeteredVector<uint32_t> pinched_;  // Points, in order.
};

}  // namespace orrery::soft
