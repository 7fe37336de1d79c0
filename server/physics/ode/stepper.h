// Takes a tile of copies through time with a method: in fixed steps, or in steps that each copy adapts for
// itself.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "server/physics/ode/crossings.h"
#include "server/physics/ode/method.h"
#include "server/physics/solver/archive.h"

namespace orrery::ode {

struct IntegratorDef {
  const MethodInfo* method = &kDopri5;
  int64_t substeps = 1;  // with a tolerance, the least number
  std::optional<Tolerance> tolerance = Tolerance();
};

// A scene's step, cut into substeps.
struct Grid {
  double start, end;
  int64_t substeps;

  double h() const { return (end - start) / static_cast<double>(substeps); }
  double Time(int64_t k) const { return k >= substeps ? end : start + static_cast<double>(k) * h(); }
};

struct Counters {
  int64_t evaluations = 0, accepted = 0, rejected = 0;

  void VisitState(Archive& archive) {
    archive.Value("evaluations", "", evaluations);
    archive.Value("accepted_steps", "", accepted);
    archive.Value("rejected_steps", "", rejected);
    archive.Require(AreSane(evaluations, accepted, rejected), "evaluations");
  }

  void Add(const Counters& part) {
    evaluations += part.evaluations;
    accepted += part.accepted;
    rejected += part.rejected;
  }
};

struct Breakdown {
  size_t lane;
  double t;
  Trouble trouble;
  bool step_collapsed;  // otherwise a fixed step had that trouble, or with none, gave what is not finite
};

// What a trouble means, and what to do about it.
std::string TroubleText(const Breakdown& breakdown);

// Gives up on an output step that takes too many attempts, and sooner on one that would need far more at its
// present pace.
class Patience {
 public:
  static constexpr int64_t kWindow = 100'000, kAttemptsOfSubstep = 5;

  Patience(const Grid& grid, int64_t max_substeps)
      : grid_(grid), most_(kAttemptsOfSubstep * max_substeps + 20 * grid.substeps), mark_(grid.start) {}

  // After so many more attempts, which have reached time `t`.
  bool Lasts(int64_t attempts, double t) {
    spent_ += attempts;
    if (spent_ - marked_ < kWindow + grid_.substeps) return spent_ < most_;
    const bool moves = (grid_.end - t) * static_cast<double>(spent_ - marked_) <
                       (t - mark_) * static_cast<double>(2 * most_);
    marked_ = spent_;
    mark_ = t;
    return moves && spent_ < most_;
  }

 private:
  Grid grid_;
  int64_t most_;
  double mark_;
  int64_t spent_ = 0, marked_ = 0;
};

// Lanes beyond `copies` repeat the last copy.
struct Tile {
  double* y;
  size_t copies;
  double *t = nullptr, *h = nullptr;  // for each lane, for Continue. An h of 0 is yet to be chosen
};

class Stepper {
 public:
  // Is told of each crossing of the first `events` guards, and returns true to stop the copy there.
  using OnEvent = std::function<bool(const Crossing&)>;

  Stepper(System& system, const IntegratorDef& def, size_t events, OnEvent on_event);

  // Substeps `first` to `last` of the grid, for a system with no guards and no tolerance.
  std::optional<Breakdown> March(const Tile& tile, const Grid& grid, int64_t first, int64_t last,
                                 Counters& counters);

  // Goes on from each lane's own time towards the grid's end, for at most so many attempts. A copy that stops
  // gets an infinite time.
  std::optional<Breakdown> Continue(const Tile& tile, const Grid& grid, int64_t attempts, Counters& counters);

 private:
  using Lanes = Numbers;

  void Take(const Interval& step, const double* y, const double* rate, double* out);
  void Attempt(const Interval& step, const double* y);
  void ChooseFirstSteps(const Tile& tile, const Grid& grid);
  double NextStep(size_t lane, double planned) const;
  int64_t FollowGuards(const Tile& tile, const Grid& grid);
  bool IsSound(const double* y, size_t lane) const;

  System& system_;
  const Shape shape_;
  const IntegratorDef def_;
  const MethodInfo& info_;
  const bool embedded_;
  const size_t events_;
  const OnEvent on_event_;
  const std::unique_ptr<Method> method_;
  Numbers rate_, out_, middle_, middle_rate_, whole_;
  Lanes t_, h_, end_, half_h_, middle_t_, error_;
  Lanes growth_ = Lanes(shape_.lanes);  // The factor on the step that would bring each error to 1.
  std::vector<char> just_rejected_;
};

}  // namespace orrery::ode
