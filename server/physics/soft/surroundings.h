// Contacts with the walls and with bodies. Each is a plane that touches a convex piece, so what stays outside
// the plane stays outside the piece, and the planes need finding only now and then. Those of
// bodies that are steered are handed to the partners.
#pragma once

#include "server/physics/core/memory_meter.h"
#include "server/physics/core/tree.h"
#include "server/physics/soft/partners.h"

namespace orrery::soft {

class Surroundings {
 public:
  Surroundings(Model& model, Partners& partners)
      : model_(model), partners_(partners), planes_(model.patches.size()) {}

  void Meet(std::span<Collider> colliders);

  // That of the fastest surface, m/s.
  double speed() const { return speed_; }

  // Finds what is within `reach` of touching.
  void Find(double reach, Executor& executor);

  // Moves the points that start too deep straight out.
  void Free(Executor& executor);

  // For a substep of h seconds. The ridges come first, and then the planes of each patch.
  void SolveRidges(double h);
  void SolvePlanes(size_t patch, double h);

  // Tells the bodies what they have been pushed by.
  void Report();

  size_t Contacts(uint32_t object) const;

 private:
  static constexpr uint32_t kWall = -1;

  struct Plane {
    Vec3 normal, velocity;
    double gap, friction;
    uint32_t point;
    uint32_t body = kWall;
    Vec3 given;  // impulse, not yet reported
  };

  // Where a body's edge or corner would pass between the points of a triangle or a line.
  struct Ridge {
    Plane plane;  // with no point, and its offset for the gap
    Triangle points;
    Vec3 shares;
    ptrdiff_t lump;  // its place in the list
  };

  // A piece of a body, from the model's origin.
  struct Lump {
    double Distance(const Vec3& point) const { return solid->Distance(piece, axes.Into(point - position)); }

    const Solid* solid;
    size_t piece;
    uint32_t body;
    Vec3 position;
    Mat3 axes;
  };

  bool PlaceLumps(bool all);
  bool IsSteered(const Plane& plane) const {
    return plane.body != kWall && colliders_[plane.body].is_steered;
  }
  void HandOver(const Plane& plane, const Triangle& points, const Vec3& shares, double offset);
  void Keep(Ridge ridge);
  Plane PlaneOf(const Lump& lump, const Vec3& point, const Object& object) const;
  void FindPlanes(size_t patch, double reach);
  void FindRidge(const Object& object, const Triangle& points, double reach,
                 MeteredVector<Ridge>& ridges) const;

  template <typename Visit>
  void ForLumps(const Vec3& low, const Vec3& high, const Visit& visit) const;

  Model& model_;
  Partners& partners_;
  std::span<Collider> colliders_;
  std::vector<std::pair<uint32_t, Pose>> placed_;  // each one's id, and where its lumps are
  MeteredVector<Lump> lumps_;
  MeteredVector<Bounds> bounds_;
  Tree tree_;
  MemoryClaim tree_claim_;
  double speed_ = 0;
  std::vector<MeteredVector<Plane>> planes_;  // of each patch
  MeteredVector<Ridge> ridges_;
};

}  // namespace orrery::soft
