// Finds the contacts between objects, and of one with itself: points on triangles, and edges on edges.
#pragma once

#include "server/physics/base/memory_meter.h"
#include "server/physics/geometry/bvh.h"
#include "server/physics/soft/model.h"
#include "server/physics/soft/pair_solver.h"
#include "server/physics/solver/solver.h"

namespace orrery::soft {

class Pairs {
 public:
  Pairs(Model& model, Executor& executor);

  bool can_touch() const { return !facets_.empty(); }

  // Finds all that can touch within `duration`, unless a point strays more than `slack` from where its
  // velocity leads. False if they are too many. It may throw NoRoom.
  bool Find(double duration, double slack, Executor& executor);

  // How far a point may go in a substep, so that none jumps through what it is near, m.
  double MostTravel() const { return pairs_.empty() ? HUGE_VAL : most_travel_; }

  // `speed` is the largest of any point.
  void Solve(double h, double speed, Executor& executor) { solver_.Solve(h, speed, executor); }

  // After points have been put elsewhere.
  void Forget() {
    pairs_.clear();
    solver_.SetPairs({});
  }

  // After the objects have lost some. The pairs must then be found anew.
  void DropTornTriangles();

  void HashState(StateHasher& hasher) const { hasher.Add(pairs_); }
  void VisitState(Archive& archive, bool has_caches);

 private:
  // A triangle, or a line with its second point twice. Each point and edge belongs to one facet, and so is
  // tried once.
  struct Facet {
    Triangle points;
    uint32_t object;
    uint8_t own_points = 0, own_edges = 0;  // bits; edge i runs from point i to the next
    bool is_line = false, is_gone = false;
  };

  struct Search;

  void Survey(double duration, double slack, Executor& executor);
  std::vector<uint32_t> FindFirstRivals() const;
  size_t MostPairs() const;
  void Replace(std::vector<MeteredVector<Pair>>& found, size_t count);
  void ShareOut();

  Model& model_;
  std::vector<Facet> facets_;
  std::vector<Aabbf> bounds_;
  std::vector<Float4> normals_;
  Bvh bvh_;
  double most_travel_ = HUGE_VAL;
  MeteredVector<Pair> pairs_;
  PairSolver solver_;
};

}  // namespace orrery::soft
