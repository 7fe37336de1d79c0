// The past of one copy of a system with delays, as a polynomial for each step.
#pragma once

#include <array>

#include "server/physics/ode/formula/program.h"
#include "server/physics/ode/rows.h"

namespace orrery::ode {

class History final : public Past {
 public:
  // The shares of a step at which the solution is kept: the extremes of the Chebyshev polynomial of degree 5.
  static constexpr std::array kNodes = {
      0.0, 0.09549150281252627, 0.3454915028125263, 0.6545084971874737, 0.9045084971874737, 1.0};

  // A piece has the start and the end of its step, and then the values of each kept row at the nodes. It
  // holds until the next piece starts. The first is the starting state, which serves for all times up to 0.
  using Pieces = MeteredVector<double>;
  static size_t PieceSize(size_t rows) { return 2 + kNodes.size() * rows; }
  static bool AreSound(std::span<const double> pieces, size_t rows, double time);

  // `rows` are those of the state that it keeps. They must outlive it.
  History(std::span<const uint32_t> rows, size_t state_size);

  void Bind(Pieces& pieces);
  void Start(const double* y);

  double ValueAt(size_t row, double time) override;
  double RateAt(size_t row, double time) override;

  // Begins the attempts at a step. Later times are guessed until the step is proposed.
  void BeginStep(double t);

  // Whether a time within the step has been asked for, since the last call.
  bool TakeOverlap() { return std::exchange(has_overlap_, false); }

  // These are root mean squares, where 1 is the tolerance.
  struct Doubts {
    double change;         // From what was assumed for the step before.
    double interpolation;  // The size of the term of the highest degree.
  };

  // Sets the step's piece from the whole state at each node. It stays unless Withdraw is called before the
  // next BeginStep.
  Doubts Propose(double end, const double* states, const Tolerance& tolerance);
  void Withdraw();

  // How far a step may take a delay from that time, so that it misses no short feature. It passes at most so
  // many pieces, and enters none that is far shorter than itself.
  double FarthestFrom(double time, size_t pieces) const;

  bool Reaches(double time) const { return time <= 0 || count() < 2 || StartOf(1) <= time; }

  // It may forget what lies before a time, except for the last `spare` numbers.
  void Forget(double time, size_t spare);

 private:
  size_t count() const { return pieces_->size() / stride_; }
  double StartOf(size_t piece) const { return (*pieces_)[piece * stride_]; }
  size_t PieceAt(double time) const;
  void Seek(double time);

  const std::span<const uint32_t> rows_;
  const size_t stride_, state_size_;
  MeteredVector<uint32_t> columns_;  // For each row of the state, its place among the kept ones.
  Pieces* pieces_ = nullptr;
  double now_ = 0;
  bool has_proposal_ = false, has_overlap_ = false;

  // Of the latest time that was sought.
  double sought_ = NAN, share_ = 0;
  const double* piece_ = nullptr;
  std::array<double, kNodes.size()> weights_ = {};
};

}  // namespace orrery::ode
