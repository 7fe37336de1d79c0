#include "server/physics/ode/formula_system.h"

#include <Eigen/LU>
#include <bitset>

#include "absl/strings/str_format.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

// Of a real matrix with n rows, ns.
double FactoringTime(size_t n) { return static_cast<double>(n * n * n) / 4; }

}  // namespace

struct FormulaSystem::Dense {
  Eigen::MatrixXd jacobian;
  Eigen::PartialPivLU<Eigen::MatrixXd> real;
  Eigen::PartialPivLU<Eigen::MatrixXcd> complex;
};

FormulaSystem::FormulaSystem(const Model& model, double restitution, size_t parameter_rows, size_t lanes)
    : System({model.size, lanes}, model.traits),
      model_(model),
      restitution_(restitution),
      parameters_(parameter_rows * lanes),
      work_(std::max(model.size, model.contact.outputs) * lanes),
      anchor_((model.size + 1) * lanes),
      interval_(2 * lanes),
      step_reads_time_(model.rate.Reads(Bank::kTime)),
      step_(model.step, parameters(), lanes),
      rate_(model.rate, parameters(), lanes),
      free_rate_(model.free_rate, parameters(), lanes),
      jacobian_(model.jacobian, parameters(), lanes),
      guards_(model.guards, parameters(), lanes),
      position_fix_(model.position_fix, parameters(), lanes),
      velocity_fix_(model.velocity_fix, parameters(), lanes),
      contact_(model.contact, parameters(), lanes),
      dense_(std::make_shared<Dense>()) {}

FormulaSystem::~FormulaSystem() = default;

void FormulaSystem::Rate(const double* t, const double* y, double* rate) {
  ++evaluations;
  rate_.Run(t, y, rate);
}

bool FormulaSystem::StepAtOnce(double t, double end, double* y) {
  if (model_.step_evaluations == 0) return false;
  const size_t lanes = shape.lanes;
  if (step_reads_time_) {
    std::fill_n(&interval_[lanes], lanes, end);
    std::fill_n(interval_.data(), lanes, t);
  }
  evaluations += model_.step_evaluations;
  step_.Run(interval_.data(), y, y, &interval_[lanes]);
  return true;
}

void FormulaSystem::FreeRate(const double* t, const double* y, double* rate) {
  ++evaluations;
  free_rate_.Run(t, y, rate);
}

void FormulaSystem::Guards(const double* t, const double* y, double* out) { guards_.Run(t, y, out); }

void FormulaSystem::ProjectPositions(const double* t, double* y, const double* anchor_t,
                                     const double* anchor) {
  constexpr int kMaxIterations = 50;
  const size_t size = half().size();
  bool settled = !traits.constrained;
  std::bitset<kMaxTileLanes> is_done;  // A copy must not get further moves for the sake of its neighbours.
  for (int iteration = 1; !settled && iteration <= kMaxIterations; ++iteration) {
    std::copy_n(anchor != nullptr ? anchor : y, size, anchor_.data());
    std::copy_n(anchor != nullptr ? anchor_t : t, shape.lanes, &anchor_[size]);
    position_fix_.Run(t, y, work_.data(), anchor_.data());
    settled = true;
    for (size_t lane = 0; lane < shape.lanes; ++lane) {
      if (is_done[lane]) continue;
      double change = 0, largest = 0;
      for (size_t i = lane; i < size; i += shape.lanes) {
        change += std::abs(work_[i]);
        largest += std::abs(y[i]);
        y[i] -= work_[i];
      }
      // Newton's method doubles the digits, so a move this small has left only rounding.
      is_done[lane] = change <= 1e-11 * largest || !std::isfinite(largest);
      if (is_done[lane]) continue;
      if (std::isfinite(change) && iteration < kMaxIterations) {
        settled = false;
      } else if (!(change < 1e-13)) {
        troubles[lane] = Trouble::kProjection;
      }
    }
  }
}

void FormulaSystem::ProjectVelocities(const double* t, double* y) {
  if (!traits.constrained) return;
  velocity_fix_.Run(t, y, work_.data());
  for (size_t i = 0; i < half().size(); ++i) y[half().size() + i] -= work_[i];
}

// An infinite slope, as of sqrt(x) at 0, would stop Newton's method where it stands. Without it, it still
// moves.
void FormulaSystem::Linearize(const double* t, const double* y) {
  const auto n = static_cast<Eigen::Index>(shape.rows);
  dense_->jacobian.resize(n, n);
  jacobian_.Run(t, y, dense_->jacobian.data());
  for (double& entry : dense_->jacobian.reshaped()) entry = std::isfinite(entry) ? entry : 0;
}

void FormulaSystem::Factor(double shift) {
  RunUninterruptible(FactoringTime(shape.rows), [dense = dense_, shift] {
    const Eigen::MatrixXd& j = dense->jacobian;
    dense->real.compute(shift * Eigen::MatrixXd::Identity(j.rows(), j.cols()) - j);
  });
}

void FormulaSystem::Factor(std::complex<double> shift) {
  RunUninterruptible(4 * FactoringTime(shape.rows), [dense = dense_, shift] {
    const Eigen::MatrixXd& j = dense->jacobian;
    dense->complex.compute(shift * Eigen::MatrixXcd::Identity(j.rows(), j.cols()) -
                           j.cast<std::complex<double>>());
  });
}

void FormulaSystem::Solve(double* x) {
  Eigen::Map<Eigen::VectorXd> vector(x, dense_->jacobian.rows());
  YieldPoint(shape.rows * shape.rows);
  vector = dense_->real.solve(vector);
}

void FormulaSystem::Solve(std::complex<double>* x) {
  Eigen::Map<Eigen::VectorXcd> vector(x, dense_->jacobian.rows());
  YieldPoint(2 * shape.rows * shape.rows);
  vector = dense_->complex.solve(vector);
}

std::optional<Fault> FormulaSystem::FindSingularity(const double* t, const double* y) {
  for (const Program* health : {&model_.mass_health, &model_.constraint_health}) {
    Machine(*health, parameters(), shape.lanes).Run(t, y, work_.data());
    for (size_t i = 0; i < health->outputs * shape.lanes; ++i) {
      if (std::abs(work_[i]) > 1e-13 && std::isfinite(work_[i])) continue;
      const size_t lane = i % shape.lanes, row = i / shape.lanes;
      if (health == &model_.mass_health) {
        return Fault{lane, absl::StrFormat("coordinates[%d]", row),
                     "the mass matrix is singular: this coordinate has no mass of its own"};
      }
      return Fault{lane, absl::StrFormat("constraints[%d]", row),
                   "its gradient is 0, or it repeats the constraints before it"};
    }
  }
  return std::nullopt;
}

std::optional<Fault> FormulaSystem::FindViolation(const double* t, const double* y) {
  contact_.Run(t, y, work_.data());
  const size_t block = model_.constraints * shape.lanes;
  for (size_t i = 0; i < block; ++i) {
    const bool is_equality = model_.switch_rows[i / shape.lanes] < 0;
    const double gap = work_[i], speed = work_[2 * block + i];
    const auto fault = [&](std::string cause) {
      return Fault{i % shape.lanes, absl::StrFormat("constraints[%d]", i / shape.lanes), std::move(cause)};
    };
    if (!((is_equality ? std::abs(gap) : -gap) <= 1e-12 + 1e-6 * work_[block + i])) {
      return fault(absl::StrFormat("the starting position violates it, by %.3g", std::abs(gap)));
    }
    if (is_equality && !(std::abs(speed) <= 1e-12 + 1e-6 * work_[3 * block + i])) {
      return fault(absl::StrFormat("the starting velocity leaves it, at %.3g a second", std::abs(speed)));
    }
  }
  return std::nullopt;
}

void FormulaSystem::Settle(const double* t, double* y, double output_step) {
  for (const int row : model_.switch_rows) {
    if (row >= 0) parameters_[row] = 0;
  }
  ProjectPositions(t, y, nullptr, nullptr);
  ProjectVelocities(t, y);
  if (std::ranges::any_of(model_.switch_rows, [](int row) { return row >= 0; })) Collide(t, y, output_step);
}

}  // namespace orrery::ode
