// A Model, running on one thread for one tile of copies at a time.
#pragma once

#include <optional>

#include "server/physics/ode/formula/switches.h"
#include "server/physics/ode/history.h"
#include "server/physics/ode/model.h"
#include "server/physics/ode/step_matrix.h"

namespace orrery::ode {

class FormulaSystem final : public System {
 public:
  // What a tile has beside its state and its parameters.
  struct Binding {
    uint64_t seed;
    size_t first_copy, last_copy;

    // The rest is for one lane.
    double* stop_time;
    double* records;  // For each event, its count and then its records.
    History::Pieces* pieces;
  };

  FormulaSystem(const Model& model, size_t lanes, double output_step);

  // The rows that formulas read as Bank::kParameter. A change to them must be followed by Bind.
  double* parameters() { return parameters_.data(); }
  void Bind(const Binding& binding);
  Machine MachineFor(const Program& program) { return {program, parameters(), shape.lanes, history()}; }

  void Rate(const double* t, const double* y, double* rate) override;
  bool StepAtOnce(double t, double end, double* y) override;
  void FreeRate(const double* t, const double* y, double* rate) override;
  void ApplyMass(double* x) const override;
  void Noise(const double* t, const double* y, double* factors) override { noise_.Run(t, y, factors); }
  void Draw(const double* t, double* first, double* second) override;
  void LimitSteps(const double* t, const double* y, double* end, bool is_adaptive) override;
  History* history() override { return history_ ? &*history_ : nullptr; }

  // Lets the history go that no delay can reach any more, except for about so many numbers.
  void ForgetPast(const double* t, const double* y, size_t spare);

  // In constraints.cc.
  void ProjectPositions(const double* t, double* y, const double* anchor_t, const double* anchor) override;
  void ProjectVelocities(const double* t, double* y) override;

  // A singular mass matrix, or constraints that repeat each other.
  std::optional<Fault> FindSingularity(const double* t, const double* y);

  // A constraint that the state misses by more than the rounding of typed numbers.
  std::optional<Fault> FindViolation(const double* t, const double* y);

  // In jacobian.cc.
  void Linearize(const double* t, const double* y) override;
  double output_step() const override { return output_step_; }
  double ImplicitCost() override;
  void Factor(double shift) override;
  void Factor(std::complex<double> shift) override;
  void Solve(double* x) override { real_.Solve(x); }
  void Solve(std::complex<double>* x) override { complex_.Solve(x); }
  void SlopeInTime(const double* t, const double* y, double* slope) override;

  // Writes df/dy by rows, with its zeros.
  void WriteJacobian(const double* t, const double* y, double* matrix);

  // In jumps.cc.
  void Guards(const double* t, const double* y, const double* rate, double* out) override;
  bool NoteEvents(const Probe& before, const Probe& at) override;
  bool Jump(std::span<const size_t> guards, const double* t, double* y) override;
  bool AfterStep(const double* t, double* y) override;

  // The rest is for one lane, unless the system has only equalities to settle. This puts a state that comes
  // from outside on the constraints and the residuals, and finds its contacts and the sides of its switches.
  void Settle(const double* t, double* y);

  // Finds what a state from a snapshot with no caches lacks, and leaves the state as it is.
  void Resume(const double* t, const double* y);

  // Lets the events happen whose times have come. Returns false if the copy stops.
  bool StartEvents(const double* t, double* y);

  bool IsSliding(size_t lane) const;

  // The event of a Trouble::kChatter.
  size_t culprit() const { return culprit_; }

 private:
  // An element of an event that has happened.
  struct Firing {
    size_t event, guard;
  };

  // The rates of the sliding switches' guards, as a linear function of their shares.
  struct SlidingModel {
    std::vector<double> rates;      // At the present shares.
    std::vector<double> slopes;     // By columns, or else just the diagonal.
    MeteredVector<double> columns;  // Unless it is a diagonal: what the whole of each share adds to f.

    bool is_diagonal() const { return columns.empty(); }
  };

  // The number of the formulas in Model::guards, and the place of a switch's.
  size_t formulas() const { return traits.events + traits.contacts + traits.switches; }
  size_t FormulaOf(size_t index) const { return traits.events + traits.contacts + index; }
  double* SwitchAt(size_t index) { return &parameters_[model_.parameters.switches + kSwitchRows * index]; }
  double* EventAt(size_t guard) { return &parameters_[model_.parameters.events + kEventRows * guard]; }

  // f with the switches as they are.
  void HeldRate(const double* t, const double* y, double* rate);

  // In constraints.cc and contacts.cc.
  void SettleConstraints(const double* t, double* y);
  void Collide(const double* t, double* y);
  void BounceSensitivities(const double* t, double* y, std::span<const double> impulses);

  // In jacobian.cc.
  void Differentiate(const double* t, const double* y, bool follows_sliding, MeteredVector<double>& entries);
  void FactorResiduals(const double* t, const double* y);
  void SolveResiduals(const double* t, double* y);
  void CompleteRate(const double* t, const double* y, double* rate);

  // In sliding.cc.
  void ListSliding();
  void SetShare(size_t index, double share);
  void SideRates(const double* t, const double* y, double* rate, double* guard_rates);
  bool FindDiagonalModel(const double* t, const double* y, SlidingModel& model);
  SlidingModel FindSlidingModel(const double* t, const double* y, double* rate);
  void Slide(const double* t, const double* y, double* rate);
  void SlideSensitivities(const double* t, const double* y, const SlidingModel& model, double* rate);

  void CreepUpOnEvents(double t, const double* y, double* end);

  // In sides.cc.
  double MarginOf(size_t index) const;
  void Pin(size_t index);
  void Hold(size_t index, int side, double slack);
  void PinIfOnLevel(size_t guard, double t);
  bool FollowGuards(double t);
  void DecidePinned(const double* t, const double* y);
  void ChooseSides(const double* t, double* y);

  // In jumps.cc.
  void Measure(const double* t, const double* y);
  void ShiftSensitivities(size_t formula, const double* t, double* y);
  void AddMotion(double sign, double* y);

  // In events.cc.
  double* RecordsOf(size_t event) const;
  void AwaitNextTime(size_t event);
  bool FindFirings(const double* before, const double* after, double t, const double* y,
                   std::span<const char> is_spent);
  void Record(size_t event, double t, const double* y);
  void ApplySets(const double* t, double* y);
  void Rearm(const Firing& firing, double t, std::span<const double> before);

  const Model& model_;
  const double output_step_;
  Binding binding_ = {};
  Numbers parameters_, work_, anchor_;
  Numbers interval_;  // a row of t, and one of the end
  std::optional<History> history_;
  Machine step_, rate_, free_rate_, written_rate_, tangent_, noise_, delayed_times_, sweeps_;
  Machine guards_, guard_sensitivities_, switch_sizes_, position_fix_, velocity_fix_, contact_;
  std::vector<Machine> sets_, samples_;  // For each event.

  MeteredVector<double> jacobian_, next_jacobian_, residual_jacobian_, direction_, slope_;
  StepMatrix<double> real_, residuals_;
  StepMatrix<std::complex<double>> complex_;
  std::optional<double> implicit_cost_;
  std::optional<double> real_shift_;  // Set while the factors are those of jacobian_.
  std::optional<std::complex<double>> complex_shift_;

  // What Measure has found: y', the outputs of Model::guards, and the sizes of the switches' guards.
  Numbers motion_, measured_, sizes_;
  std::vector<size_t> sliding_;  // The switches that slide.
  std::vector<Firing> firings_;
  size_t culprit_ = 0;
};

}  // namespace orrery::ode
