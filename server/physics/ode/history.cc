#include "server/physics/ode/history.h"

#include <ranges>

#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

constexpr size_t kNodeCount = History::kNodes.size();

// Lagrange's polynomial of a node, without the factor of the node `skipped`.
double LagrangeWeight(size_t node, double share, size_t skipped) {
  double above = 1, below = 1;
  for (size_t other = 0; other < kNodeCount; ++other) {
    if (other == node) continue;
    if (other != skipped) above *= share - History::kNodes[other];
    below *= History::kNodes[node] - History::kNodes[other];
  }
  return above / below;
}

}  // namespace

bool History::AreSound(std::span<const double> pieces, size_t rows, double time) {
  const size_t stride = PieceSize(rows);
  if (pieces.empty() || pieces.size() % stride != 0 || pieces[0] != 0) return false;
  for (size_t at = stride; at < pieces.size(); at += stride) {
    YieldPoint(5);
    if (!(pieces[at] >= pieces[at - stride] && pieces[at + 1] > pieces[at] && pieces[at] <= time))
      return false;
  }
  return true;
}

History::History(std::span<const uint32_t> rows, size_t state_size)
    : rows_(rows), stride_(PieceSize(rows.size())), state_size_(state_size) {
  Resize(columns_, state_size);
  for (uint32_t column = 0; column < rows.size(); ++column) columns_[rows[column]] = column;
}

void History::Bind(Pieces& pieces) {
  pieces_ = &pieces;
  BeginStep(HUGE_VAL);
}

void History::Start(const double* y) {
  pieces_->assign(stride_, 0);
  (*pieces_)[1] = 1;
  for (size_t column = 0; column < rows_.size(); ++column)
    std::fill_n(&(*pieces_)[2 + kNodeCount * column], kNodeCount, y[rows_[column]]);
  sought_ = NAN;
}

size_t History::PieceAt(double time) const {
  if (!(time > 0) || count() < 2) return 0;
  const auto later = std::views::iota(size_t{2}, count());
  return 1 + (std::ranges::upper_bound(later, time, {}, [&](size_t piece) { return StartOf(piece); }) -
              later.begin());
}

// A polynomial is of no use far beyond its step.
void History::Seek(double time) {
  if (time > now_) has_overlap_ = true;
  if (time == std::exchange(sought_, time)) return;
  const size_t index = PieceAt(time);
  piece_ = &(*pieces_)[index * stride_];
  share_ = index == 0 ? 0 : std::clamp((time - piece_[0]) / (piece_[1] - piece_[0]), 0.0, 2.0);
  for (size_t node = 0; node < kNodeCount; ++node) weights_[node] = LagrangeWeight(node, share_, node);
}

double History::ValueAt(size_t row, double time) {
  Seek(time);
  const double* const values = piece_ + 2 + kNodeCount * columns_[row];
  double change = 0;
  for (size_t node = 1; node < kNodeCount; ++node) change += weights_[node] * (values[node] - values[0]);
  return values[0] + change;
}

double History::RateAt(size_t row, double time) {
  Seek(time);
  const double* const values = piece_ + 2 + kNodeCount * columns_[row];
  double slope = 0;
  for (size_t node = 1; node < kNodeCount; ++node) {
    for (size_t other = 0; other < kNodeCount; ++other)
      slope += other == node ? 0 : LagrangeWeight(node, share_, other) * (values[node] - values[0]);
  }
  return slope / (piece_[1] - piece_[0]);
}

void History::BeginStep(double t) {
  now_ = t;
  sought_ = NAN;
  has_proposal_ = has_overlap_ = false;
}

History::Doubts History::Propose(double end, const double* states, const Tolerance& tolerance) {
  YieldPoint(50 * rows_.size());
  Doubts doubts = {};
  const bool had_overlap = has_overlap_;
  for (const uint32_t row : rows_) {
    const double last = states[(kNodeCount - 1) * state_size_ + row],
                 scale = tolerance.Scale(states[row], last);
    double highest = 0;
    for (size_t node = 1; node < kNodeCount; ++node)
      highest += (node % 2 == 0 ? 1 : -1) * (node + 1 == kNodeCount ? 0.5 : 1) *
                 (states[node * state_size_ + row] - states[row]);
    doubts.interpolation += math::Squared(highest / (kNodeCount - 1) / scale);
    doubts.change += math::Squared((last - ValueAt(row, end)) / scale);
  }
  has_overlap_ = had_overlap;

  if (!std::exchange(has_proposal_, true)) Resize(*pieces_, pieces_->size() + stride_);
  double* value = &(*pieces_)[pieces_->size() - stride_];
  *value++ = now_;
  *value++ = end;
  for (const uint32_t row : rows_) {
    for (size_t node = 0; node < kNodeCount; ++node) *value++ = states[node * state_size_ + row];
  }
  sought_ = NAN;
  const auto rows = static_cast<double>(std::max<size_t>(rows_.size(), 1));
  return {std::sqrt(doubts.change / rows), std::sqrt(doubts.interpolation / rows)};
}

void History::Withdraw() {
  if (std::exchange(has_proposal_, false)) pieces_->resize(pieces_->size() - stride_);
  sought_ = NAN;
}

double History::FarthestFrom(double time, size_t pieces) const {
  const size_t first = PieceAt(time), last = first + pieces;
  double farthest = last < count() ? StartOf(last) : HUGE_VAL;
  for (size_t piece = first + 1; piece < last && piece + 1 < count(); ++piece)
    farthest = std::min(farthest, std::max(StartOf(piece), time + 3 * (StartOf(piece + 1) - StartOf(piece))));
  return farthest;
}

// It waits until half can go, so that each number is moved about once.
void History::Forget(double time, size_t spare) {
  const size_t first = std::min(PieceAt(time), count() - std::min(count(), spare / stride_));
  if (2 * first < count() || first < 2) return;
  YieldPoint(pieces_->size());
  pieces_->erase(pieces_->begin() + static_cast<ptrdiff_t>(stride_),
                 pieces_->begin() + static_cast<ptrdiff_t>(first * stride_));
  sought_ = NAN;
}

}  // namespace orrery::ode
