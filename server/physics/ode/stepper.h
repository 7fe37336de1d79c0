// Takes a tile of copies through time with a method: in fixed steps, or in steps that each copy adapts for
// itself.
#pragma once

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
  const MethodInfo* when_stiff = nullptr;  // If it is set, it takes over while the system is stiff.

  // The method that is implicit, if any is.
  const MethodInfo* implicit() const { return method->implicit ? method : when_stiff; }

  // The numbers that a copy keeps for it.
  size_t MemorySize(size_t rows) const {
    const MethodInfo* const own = implicit();
    return own != nullptr && (tolerance || own->is_multistep) ? own->MemorySize(rows) : 0;
  }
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

// What a copy keeps about its stiffness.
enum StiffnessRow : size_t {
  kPhase,     // 0 for the explicit method. For the implicit one it is 1, and 2 once that has paid.
  kEvidence,  // About how many steps have spoken for a change of method. If negative, so many are not looked
              // at.
  kFailedTrials,
  kStiffnessRows
};

// Lanes beyond `copies` repeat the last copy.
struct Tile {
  double* y;
  size_t copies;
  double *t = nullptr, *h = nullptr;  // for each lane, for Continue. An h of 0 is yet to be chosen
  double* stiffness = nullptr;        // rows of lanes, if the method may change
  double* memory = nullptr;           // the method's, for one lane

  // Marks those of several lanes that must go on by themselves, being stiff or near a switch.
  char* is_parked = nullptr;
};

class Stepper {
 public:
  Stepper(System& system, const IntegratorDef& def);

  // Substeps `first` to `last` of the grid, for a system with no guards, no memory and no tolerance.
  std::optional<Breakdown> March(const Tile& tile, const Grid& grid, int64_t first, int64_t last,
                                 Counters& counters);

  // Goes on from each lane's own time towards the grid's end, for at most so many attempts. A copy that stops
  // gets an infinite time.
  std::optional<Breakdown> Continue(const Tile& tile, const Grid& grid, int64_t attempts, Counters& counters);

 private:
  using Lanes = Numbers;

  // Where a step must end early, and the guards of contacts and switches that ask for it.
  struct Cut {
    Probe at;
    std::vector<size_t> guards;
  };

  bool is_embedded() const { return def_.tolerance && info_->estimate_order > 0; }
  static bool IsActive(const Tile& tile, const Grid& grid, size_t lane) {
    return tile.t[lane] < grid.end && (tile.is_parked == nullptr || tile.is_parked[lane] == 0);
  }

  void Take(const Interval& step, const double* y, const double* rate, double* out);
  void Attempt(const Interval& step, const double* y, double* out, double* error);
  void StateAt(const Tile& tile, double t, double* out);
  void ChooseFirstSteps(const Tile& tile, const Grid& grid);
  void PrepareStart(const Tile& tile, const Grid& grid);
  void ChooseEnds(const Tile& tile, const Grid& grid);
  const double* PrepareEnd(const Tile& tile);
  double NextStep(const Tile& tile, const Grid& grid, size_t lane, bool is_accepted,
                  std::optional<double> factor) const;
  bool IsAcceptable(size_t lane) const;
  bool Judge(const Tile& tile, const Grid& grid, size_t lane, bool is_accepted, std::optional<double> factor,
             Counters& counters);
  void MoveOn(const Tile& tile, const double* end_rate);
  std::optional<Breakdown> ConcludeMany(const Tile& tile, const Grid& grid, const double* end_rate,
                                        Counters& counters);
  std::optional<Breakdown> ConcludeOne(const Tile& tile, const Grid& grid, const double* end_rate,
                                       Counters& counters);
  bool IsSound(const double* y, size_t lane) const;

  // In step_guards.cc.
  bool IsClearOfGuards(size_t lane) const;
  std::optional<Cut> FindCut(const Tile& tile);
  void Jump(const Tile& tile, const Cut& cut);

  // In step_history.cc.
  void AttemptWithHistory(const Tile& tile);

  // In stiffness.cc.
  void UseMethodFor(const Tile& tile);
  void WatchExplicit(const Tile& tile, const Grid& grid, size_t lane);
  void WatchImplicit(const Tile& tile, const Grid& grid);
  double LeastGain();
  double SpectralRadius(const Tile& tile);

  System& system_;
  const Shape shape_;
  const IntegratorDef def_;
  const std::unique_ptr<Method> usual_;
  std::unique_ptr<Method> implicit_;  // It is made when the system first turns stiff.
  const MethodInfo* info_;            // Of the one in use.
  Method* method_;

  Buffer<double> rate_, out_, end_rate_, middle_, middle_rate_, whole_, nodes_;
  Numbers guards_, end_guards_;  // At the start of the step, and at its end.
  bool is_start_known_ = false;  // Whether rate_ and guards_ are up to date.
  int64_t probes_ = 0;           // Since the last attempt.
  Lanes t_, h_, end_, half_h_, middle_t_, error_, stiffness_, is_taken_;
  Lanes growth_ = Lanes(shape_.lanes);  // The factor on the step that would bring each error to 1.
  std::vector<char> just_rejected_;
};

}  // namespace orrery::ode
