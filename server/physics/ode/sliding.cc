// The part of FormulaSystem that slides along switches at which the flow points from both sides.
//
// The rate is then the mixture of the two sides' rates that keeps the guard where it is (Filippov 1988,
// "Differential equations with discontinuous righthand sides"). For several switches at once, each has a
// share of its own in the formulas (Alexander and Seidman 1998, Houston J. Math. 24:545).
#include <Eigen/QR>
#include <ranges>

#include "server/physics/math/random.h"
#include "server/physics/ode/formula_system.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

// The changes of the shares that bring `rates` to 0. Switches that repeat each other share the work.
std::vector<double> ChangesOfShares(std::span<const double> slopes, std::span<const double> rates) {
  const auto count = std::ssize(rates);
  std::vector<double> changes(count);
  if (std::ssize(slopes) == count) {
    // One that has no hold on its guard is sent out of its range, if that moves.
    for (ptrdiff_t i = 0; i < count; ++i)
      changes[i] = slopes[i] != 0 ? -rates[i] / slopes[i] : rates[i] == 0 ? 0 : std::copysign(1, rates[i]);
    return changes;
  }
  // The work owns its numbers, since it may be abandoned.
  const auto own = std::make_shared<std::pair<Eigen::MatrixXd, Eigen::VectorXd>>(
      Eigen::MatrixXd::Map(slopes.data(), count, count), Eigen::VectorXd::Map(rates.data(), count));
  RunUninterruptible(static_cast<double>(slopes.size()) * static_cast<double>(count), [own] {
    auto& [matrix, vector] = *own;
    const Eigen::VectorXd scales = matrix.rowwise().lpNorm<Eigen::Infinity>().array().max(1e-150).inverse();
    vector = Eigen::VectorXd(
        -(scales.asDiagonal() * matrix).completeOrthogonalDecomposition().solve(scales.cwiseProduct(vector)));
  });
  std::ranges::copy(own->second, changes.begin());
  return changes;
}

}  // namespace

void FormulaSystem::ListSliding() {
  sliding_.clear();
  for (size_t index = 0; index < traits.switches; ++index) {
    if (SwitchAt(index)[kSlides] != 0) sliding_.push_back(index);
  }
}

bool FormulaSystem::IsSliding(size_t lane) const {
  for (size_t index = 0; index < traits.switches; ++index) {
    if (parameters_[(model_.parameters.switches + kSwitchRows * index + kSlides) * shape.lanes + lane] != 0)
      return true;
  }
  return false;
}

void FormulaSystem::SetShare(size_t index, double share) {
  SwitchAt(index)[kAbove] = share;
  SwitchAt(index)[kBelow] = 1 - share;
}

// Finds y' at the present shares, and the rates of the sliding switches' guards. Algebraic variables follow
// the shares.
void FormulaSystem::SideRates(const double* t, const double* y, double* rate, double* guard_rates) {
  std::vector<double> settled(y, traits.has_residuals ? y + shape.rows : y), outputs(measured_.size());
  SolveResiduals(t, settled.data());
  const double* const state = traits.has_residuals ? settled.data() : y;
  HeldRate(t, state, rate);
  CompleteRate(t, state, rate);
  guards_.Run(t, state, outputs.data(), rate);
  for (size_t i = 0; i < sliding_.size(); ++i) guard_rates[i] = outputs[formulas() + FormulaOf(sliding_[i])];
}

// If each share acts on its own guard alone, as with many blocks on a rough floor, two rates tell all. A
// third, at uneven shares, tells whether that is so.
bool FormulaSystem::FindDiagonalModel(const double* t, const double* y, SlidingModel& model) {
  const size_t count = sliding_.size();
  std::vector<double> rate(shape.rows), shares(count), raised(count), uneven(count);
  const auto raise = [&](const auto& amount_of, std::vector<double>& rates) {
    for (size_t i = 0; i < count; ++i) SetShare(sliding_[i], shares[i] + amount_of(i));
    SideRates(t, y, rate.data(), rates.data());
    for (size_t i = 0; i < count; ++i) SetShare(sliding_[i], shares[i]);
  };
  const auto uneven_amount = [](size_t i) { return Random(0, 0, i) - 0.5; };
  for (size_t i = 0; i < count; ++i) shares[i] = SwitchAt(sliding_[i])[kAbove];
  raise([](size_t /*i*/) { return 0.5; }, raised);
  raise(uneven_amount, uneven);
  model.slopes.resize(count);
  for (size_t i = 0; i < count; ++i) {
    model.slopes[i] = 2 * (raised[i] - model.rates[i]);
    const double miss = uneven[i] - model.rates[i] - uneven_amount(i) * model.slopes[i];
    if (!(std::abs(miss) <= 1e-12 * (std::abs(model.rates[i]) + std::abs(model.slopes[i])))) return false;
  }
  return true;
}

// It also gives y' at the present shares. A single switch must have the share 1/2.
FormulaSystem::SlidingModel FormulaSystem::FindSlidingModel(const double* t, const double* y, double* rate) {
  const size_t count = sliding_.size(), n = shape.rows;
  SlidingModel model = {std::vector<double>(count)};
  if (count > 1) SideRates(t, y, rate, model.rates.data());
  if (count > 2 && model_.state.sensitivities == 0 && FindDiagonalModel(t, y, model)) return model;

  RequireRoom(3 * sizeof(double) * count * count);
  Resize(model.columns, count * n);
  Resize(model.slopes, count * count);
  std::vector<double> below(n), rates_below(count);
  for (size_t i = 0; i < count; ++i) {
    double *const column = &model.columns[i * n], *const slopes = &model.slopes[i * count];
    const double share = SwitchAt(sliding_[i])[kAbove];
    SetShare(sliding_[i], 0);
    SideRates(t, y, below.data(), rates_below.data());
    SetShare(sliding_[i], 1);
    SideRates(t, y, column, slopes);
    SetShare(sliding_[i], share);
    if (count == 1) {
      AddUp(n, {{0.5, column}, {0.5, below.data()}}, rate);
      model.rates[0] = (slopes[0] + rates_below[0]) / 2;
    }
    AddUp(n, {{1, column}, {-1, below.data()}}, column);
    AddUp(count, {{1, slopes}, {-1, rates_below.data()}}, slopes);
  }
  return model;
}

// The shares depend on the parameters too, such that the guards' derivatives stay as they are.
void FormulaSystem::SlideSensitivities(const double* t, const double* y, const SlidingModel& model,
                                       double* rate) {
  const StateLayout& state = model_.state;
  std::vector<double> outputs(model_.guard_sensitivities.outputs), rates(sliding_.size());
  guard_sensitivities_.Run(t, y, outputs.data(), rate);
  for (size_t parameter = 0; parameter < state.sensitivities; ++parameter) {
    for (size_t i = 0; i < rates.size(); ++i)
      rates[i] = outputs[(2 * parameter + 1) * formulas() + FormulaOf(sliding_[i])];
    const std::vector<double> changes = ChangesOfShares(model.slopes, rates);
    for (const auto& [first, count] : state.Plain()) {
      double* const own = rate + first + (1 + parameter) * state.variables;
      for (size_t i = 0; i < changes.size(); ++i)
        AddUp(count, {{1, own}, {changes[i], &model.columns[i * shape.rows + first]}}, own);
    }
  }
}

// Newton's method for the shares. It always starts from the middle, so that f depends only on t and y.
void FormulaSystem::Slide(const double* t, const double* y, double* rate) {
  constexpr int kMostIterations = 8;
  const size_t count = sliding_.size(), n = shape.rows;
  for (const size_t index : sliding_) SetShare(index, 0.5);
  SlidingModel model;
  std::vector<double> rest(count);
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    model = FindSlidingModel(t, y, rate);
    const std::vector<double> changes = ChangesOfShares(model.slopes, model.rates);
    for (size_t i = 0; i < count; ++i) SetShare(sliding_[i], SwitchAt(sliding_[i])[kAbove] + changes[i]);
    if (count == 1) {
      AddUp(n, {{1, rate}, {changes[0], model.columns.data()}}, rate);
      break;
    }
    SideRates(t, y, rate, rest.data());
    const auto is_still = [&](size_t i) {
      return !(std::abs(rest[i]) > 1e-12 * (std::abs(model.slopes[model.is_diagonal() ? i : i * count + i]) +
                                            std::abs(model.rates[i])));
    };
    if (std::ranges::all_of(std::views::iota(size_t{0}, count), is_still)) break;
  }
  if (model_.state.sensitivities > 0) SlideSensitivities(t, y, model, rate);
  if (!traits.has_residuals) return;
  std::vector<double> held(n);
  HeldRate(t, y, held.data());
  for (size_t i = 0; i < n; ++i) rate[i] = model_.masses[i] == 0 ? held[i] : rate[i];
}

}  // namespace orrery::ode
