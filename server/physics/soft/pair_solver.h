// Solves the contacts between objects, and of one with itself.
//
// Along its normal, a pair pushes its points apart as far as they overlap. Its friction is a force that lasts
// from substep to substep, and grows until the pair no longer slips, or until it reaches Coulomb's bound.
#pragma once

#include <array>
#include <vector>

#include "server/physics/geometry/nearest.h"
#include "server/physics/soft/model.h"

namespace orrery::soft {

// A point and a triangle, or two edges. It has no padding, so it can be hashed as bytes.
struct Pair {
  std::array<uint32_t, 4> points;
  Float4 normal;  // towards the first, which it keeps even if they cross; and how far they must stay apart
  float friction;
  uint32_t firsts;  // how many of the points are the first thing's: 1 or 2

  // Where they last touched: the shares of the triangle's last two corners, or of the edges' ends.
  std::array<float, 2> shares = {};
  Float4 grip = {};  // The force of friction on the first, and the running mean of the normal force, N.
};

using Four = std::array<Vec3, 4>;

inline Nearest NearestOf(const Four& at, uint32_t firsts) {
  return firsts == 1 ? NearestOnTriangle(at) : NearestOfEdges(at);
}

inline Vec3 Sum(const Nearest& nearest, const Four& at) {
  const auto [a, b, c, d] = nearest.weights;
  return a * at[0] + b * at[1] + c * at[2] + d * at[3];
}

// How far the first thing is beyond the second along a direction. They are at least so far apart.
template <typename T>
T Clearance(const std::array<T, 4>& heights, uint32_t firsts) {
  return std::min(heights[0], heights[firsts - 1]) - std::max({heights[firsts], heights[2], heights[3]});
}

bool IsCrossed(const Model& model, const Pair& pair);

class PairSolver {
 public:
  explicit PairSolver(Model& model) : model_(model) {}

  // Cuts them into runs, and gives runs that share a point different colours. They must stay at their
  // addresses.
  void SetPairs(std::span<Pair> pairs);

  // `speed` is the largest of any point.
  void Solve(double h, double speed, Executor& executor);

 private:
  struct Run {
    std::span<Pair> pairs;
    MeteredVector<Pair*> near;
    bool is_deep = false;  // Whether another pass should follow.
  };

  void ForRuns(bool is_worth_threads, Executor& executor, absl::FunctionRef<void(Run&)> visit);
  void Start(Run& run, float h);
  void Rub(Pair& pair, float h);
  bool Separate(Pair& pair, double h, double speed);

  Model& model_;
  std::vector<std::vector<Run>> colors_;
};

}  // namespace orrery::soft
