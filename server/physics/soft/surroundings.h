// Contacts with the walls and with bodies. Each is a plane that touches a convex piece, so what stays outside
// the plane stays outside the piece, and the planes need finding only now and then.
#pragma once

#include "server/physics/core/solver.h"
#include "server/physics/soft/model.h"
#include "server/physics/core/tree.h"

namespace orrery::soft {

class Surroundings {
 public:
  explicit Surroundings(Model& model) : model_(model), planes_(model.patches.size()) {}

  // At the start of a step.
  void Meet(std::vector<Collider> colliders);

  // That of the fastest surface, m/s.
  double speed() const { return speed_; }

  // Finds what is within `reach` of touching, `time` seconds into the step.
  void Find(double time, double reach, Executor& executor);

  // Moves the points that start too deep straight out.
  void Free(Executor& executor);

  // For a substep of h seconds. The ridges come first, and then the planes of each patch.
  void SolveRidges(double h);
  void SolvePlanes(size_t patch, double h);

  size_t Contacts(uint32_t object) const;

 private:
  struct Plane {
    Vec3 normal, velocity;
    double gap, friction;
    uint32_t point;
  };

  // Where a body's edge or corner would pass between the points of a triangle or a line.
  struct Ridge {
    Plane plane;  // with no point, and its offset for the gap
    Triangle points;
    Vec3 shares;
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

  void PlaceLumps(double time, bool all);
  Plane PlaneOf(const Lump& lump, const Vec3& point, const Object& object, double time) const;
  void FindPlanes(size_t patch, double time, double reach);
  void FindRidge(const Object& object, const Triangle& points, double time, double reach,
                 std::vector<Ridge>& ridges) const;

  template <typename Visit>
  void ForLumps(const Vec3& low, const Vec3& high, const Visit& visit) const;

  Model& model_;
  std::vector<Collider> colliders_;
  std::vector<Lump> lumps_;
  std::vector<Bounds> bounds_;
  Tree tree_;
  double speed_ = 0;
  std::vector<std::vector<Plane>> planes_;  // of each patch
  std::vector<Ridge> ridges_;
};

}  // namespace orrery::soft
