// Solves (M + J^T K J) dv = p for a forest, where M is the mass matrix, J has the Jacobians of some
// constraints, K their stiffnesses, and p is an impulse. Neither M nor the sum is ever formed.
//
// This is the articulated-body algorithm as an elimination, which extends it to constraints between any links
// (Sathya and Carpentier 2025, "Constrained articulated body algorithms for closed-loop mechanisms"). Link i
// has the twist V_i = X V_p + S u, for its parent's V_p and its joint's speeds u. The energy to minimise is
//
//   sum of V_i^T H_i V_i / 2 + u^T K_i u / 2 - p_i^T V_i   +   sum over coupled pairs of V_i^T C_ij V_j.
//
// A leaf's u is solved for in terms of its parent's and its neighbours' twists, through D = S^T H S + K = L
// L^T. That leaves a problem of the same form without the leaf. Constraints on one link or one joint only add
// to H or K, so a robot on the ground, or a rope that lies on it, takes linear time. So does a stack.
#pragma once

#include "server/physics/articulation/elimination_order.h"

namespace orrery::articulation {

// A twist or an impulse: three linear entries, then three angular ones. Or a joint's speeds, from the first.
using Vec6 = std::array<double, 6>;
using Mat6 = std::array<Vec6, 6>;  // Its rows.

inline Vec6 ToVec6(const Vec3& linear, const Vec3& angular) {
  return {linear.x, linear.y, linear.z, angular.x, angular.y, angular.z};
}
inline Vec3 FirstHalf(const Vec6& a) { return {a[0], a[1], a[2]}; }
inline Vec3 SecondHalf(const Vec6& a) { return {a[3], a[4], a[5]}; }
inline double Dot(const Vec6& a, const Vec6& b) {
  return (a[0] * b[0] + a[2] * b[2] + a[4] * b[4]) + (a[1] * b[1] + a[3] * b[3] + a[5] * b[5]);
}
inline void AddScaled(double scale, const Vec6& a, Vec6& sum) {
  for (int i = 0; i < 6; ++i) sum[i] += scale * a[i];
}

// One link's part in a constraint's Jacobian. A term on a joint is the only one of its constraint.
struct Term {
  Vec6 jacobian;
  uint32_t link = 0;
  bool is_on_joint = false;
};

// An impulse on a link and its joint, or the change of their velocities.
struct LinkVector {
  Vec6 link{}, joint{};
};

class SparseFactor {
 public:
  // `members` are whole trees, in order. The links must outlive the solves.
  void Plan(std::span<const Link> links, std::span<const LinkState> states, std::span<const uint32_t> members,
            std::span<const LinkPair> couplings);

  // Starts the matrix as M. The next adds stiffness J^T J for one Jacobian, and the last ends it.
  void Reset();
  void Add(double stiffness, std::span<const Term> jacobian);
  void Factor();

  // Turns the members' impulses into changes of velocity.
  void Solve(std::span<LinkVector> vectors) const;

 private:
  struct Node {
    std::array<Vec3, 3> inertia;  // Its own, about its centre of mass.
    Vec3 arm;                     // From the parent's centre of mass to its own.
    std::array<Vec6, 3> motions;  // The columns of S, unless it is free.
    std::array<Vec3, 3> joint_stiffness;
    Mat6 h;
    Mat6 lower;  // L, with the inverse of its diagonal.
    Mat6 gain;   // The rows of L^-1 S^T H X, which couple the joint to the parent.
  };

  template <int kFreedoms>
  void Eliminate(const EliminationOrder::Step& step);
  void PassCouplingsOn(const EliminationOrder::Step& step);
  void SubtractProducts(uint32_t a, std::span<const Vec6> of_a, uint32_t b, std::span<const Vec6> of_b);

  std::span<const Link> links_;
  EliminationOrder order_;
  MeteredVector<Node> nodes_;
  MeteredVector<Mat6>
      blocks_;  // For each neighbour C, and once its link is eliminated, the rows of L^-1 S^T C.
};

}  // namespace orrery::articulation
