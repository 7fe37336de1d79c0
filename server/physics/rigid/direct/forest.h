// The bodies of an island in joint coordinates, while it is stepped. Between steps the model has the state.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "server/physics/articulation/constraint_solver.h"
#include "server/physics/articulation/flow.h"
#include "server/physics/rigid/mechanisms.h"

namespace orrery::rigid {

using articulation::LinkState;

// A place is an index into `states`. The links come first, and then the fixed and kinematic bodies that are
// needed.
class Forest {
 public:
  struct Tree {
    uint32_t first = 0, count = 0;
    uint32_t base = kNone;    // A place.
    uint32_t source = kNone;  // Its first link in Mechanisms, unless it has no joint.
    double mass = 0;

    bool is_lone() const { return count == 1 && base == kNone; }
  };

  // `bodies` are whole mechanisms. It writes their entries in `places`, which has room for all of the
  // model's. Where the bodies' velocities break a tree's joints, the joints' impulses mend them.
  void Load(Model& model, std::span<const uint32_t> bodies, std::vector<uint32_t>& places);

  // Writes the poses, the velocities and the joints' coordinates.
  void Store() const;

  // Writes the forces of the trees' joints, from `responses`.
  void StoreJointForces() const;

  Model& model() const { return *model_; }
  uint32_t PlaceOf(uint32_t body);
  bool IsLink(uint32_t place) const { return place < links.size(); }
  const Body& BodyAt(uint32_t place) const { return model_->bodies[bodies[place]]; }

  // The mass of the lighter of two places' trees, kg.
  double MassBetween(uint32_t a, uint32_t b) const {
    return std::min(IsLink(a) ? trees[tree_of[a]].mass : HUGE_VAL,
                    IsLink(b) ? trees[tree_of[b]].mass : HUGE_VAL);
  }

  // Adds to a row the rate of b from a: that of their points at `point` along `direction`, or their spins
  // about it.
  void AddLinearTerms(uint32_t a, uint32_t b, const Vec3& direction, const Vec3& point,
                      articulation::Constraints& constraints) const;
  void AddAngularTerms(uint32_t a, uint32_t b, const Vec3& direction,
                       articulation::Constraints& constraints) const;

  // Sets up a tree's motion under its loads, or with `coasts`, under none.
  articulation::FlowTask TaskFor(const Tree& tree, double h, bool coasts);

  // Moves a tree likewise, and returns the number of steps that it took.
  int64_t Move(const Tree& tree, double h, bool coasts);

  // Sets a tree's `responses` for other loads than its own.
  void Evaluate(const Tree& tree, std::span<const articulation::LinkLoad> all_loads);

  // Puts the kinematic bodies where they are, so long after the start.
  void MoveOthers(double time);

  // Moves a tree by its velocities, as if for a second in a straight line.
  void Displace(const Tree& tree);

  // Gives a tree the velocities that its joints allow with the momenta of its links in `given`.
  void TakeMomenta(const Tree& tree, std::span<const LinkState> given);

  // The joint of a link, or kNone if it is free.
  uint32_t JointAt(const Tree& tree, uint32_t link) const {
    return tree.source == kNone ? kNone : model_->mechanisms->link_joints[tree.source + link - tree.first];
  }
  articulation::Base BaseOf(const Tree& tree) const;

  // Readies `mobilities` to say how a tree's links and joints answer an impulse.
  void PrepareMobilities(const Tree& tree);
  articulation::ConstraintSolver& mobilities() { return solver_; }

  // Sets the twists from the joints' speeds.
  void FindTwists(const Tree& tree);

  MeteredVector<Tree> trees;
  MeteredVector<articulation::Link> links;
  MeteredVector<articulation::LinkLoad> loads;
  MeteredVector<articulation::LinkResponse> responses;
  MeteredVector<uint32_t> tree_of;  // For each link.
  MeteredVector<uint32_t> bodies;   // For each place.
  MeteredVector<LinkState> states;  // Likewise.
  articulation::Flow flow;

 private:
  void AddTree(uint32_t root, const Mechanisms::Tree* source);
  void ReadJoints(const Tree& tree);
  void AddTerm(uint32_t place, const Impulse& jacobian, articulation::Constraints& constraints) const;

  Model* model_ = nullptr;
  std::vector<uint32_t>* places_ = nullptr;
  absl::flat_hash_map<uint32_t, uint32_t> other_places_;
  MeteredVector<LinkState> given_;
  MeteredVector<uint32_t> members_;
  MeteredVector<articulation::LinkVector> impulses_;
  articulation::Constraints no_constraints_;
  articulation::ConstraintSolver solver_;
};

}  // namespace orrery::rigid
