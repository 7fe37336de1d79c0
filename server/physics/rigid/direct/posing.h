// Puts bodies that have joints where a client wants them, with the joints intact. A free mechanism moves as a
// whole with the first body that is placed, and a tree with its base. What is left is inverse kinematics, by
// damped least squares within the limits and loops (Wampler 1986).
#pragma once

#include <map>
#include <optional>

#include "server/physics/rigid/direct/joint_rows.h"
#include "server/physics/rigid/islands.h"

namespace orrery::rigid {

// What is wanted of a body. With nothing, it only has its joints take up a push.
struct Placement {
  Pose origin;                   // The frame in which its shape was given, in its own.
  std::optional<Vec3> position;  // Of that frame, and likewise the rotation.
  std::optional<Quat> rotation;
  std::optional<Vec3> velocity, spin;
  size_t order = 0;  // Among the commands.
};

using Placements = std::map<uint32_t, Placement>;  // By the body's place in the model.

// The bodies and joints of each mechanism that has a placed body, or is joined to one.
std::vector<Members> MechanismsOf(const Model& model, const Placements& placements);

class Poser {
 public:
  // How far a body stays from its placement. Both are 0 if it gets there, but another joint is torn.
  struct Miss {
    uint32_t body;
    double distance, angle;  // m, rad
  };

  // It works on a copy of the mechanism's state.
  Poser(Model& model, const Members& mechanism, const Placements& placements);

  // Returns a body that the joints keep from its place, if there is one.
  std::optional<Miss> FindPoses();
  void FindVelocities();

  bool has_moved() const { return has_moved_; }
  void Store();

 private:
  const Placement* PlacementAt(uint32_t place) const;
  Pose Wanted(uint32_t place) const;
  Twist ErrorOf(uint32_t link) const;
  uint32_t FirstPlaced(bool (*has_field)(const Placement&)) const;
  void Carry(const Forest::Tree& tree, const Pose& change);
  void TurnOwnJoints(const Forest::Tree& tree);
  void AddPulls(uint32_t link, const std::optional<Vec3>& linear, const std::optional<Vec3>& angular,
                const Vec3& arm, double firmness);
  void Solve();
  double ReachOnce();
  void Bend(int attempt);
  std::optional<Miss> FindMiss() const;

  const Placements& placements_;
  const bool is_anchored_;
  Forest forest_;
  JointRows joints_;
  std::vector<uint32_t> all_links_;
  std::vector<uint8_t> is_kicked_;
  std::vector<LinkState> first_;
  articulation::Constraints constraints_;
  articulation::ConstraintSolver solver_;
  double first_error_ = 0;  // Of its loops and limits.
  bool has_moved_ = false;
};

}  // namespace orrery::rigid
