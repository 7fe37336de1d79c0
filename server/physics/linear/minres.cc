#include "server/physics/linear/minres.h"

#include <algorithm>
#include <cmath>

namespace orrery::linear {
namespace {

constexpr size_t kEntriesPerChunk = 8192;

double DotProduct(std::span<const double> a, std::span<const double> b, Executor& executor) {
  struct Sum {
    void Add(const Sum& part) { value += part.value; }
    double value = 0;
  };
  const auto sum_of = [&](size_t begin, size_t end) {
    // Four sums do not wait for each other.
    std::array<double, 4> sums{};
    for (; begin + 4 <= end; begin += 4) {
      for (size_t lane = 0; lane < 4; ++lane) sums[lane] += a[begin + lane] * b[begin + lane];
    }
    for (; begin < end; ++begin) sums[0] += a[begin] * b[begin];
    return Sum{sums[0] + sums[1] + sums[2] + sums[3]};
  };
  return executor.Reduce(a.size(), kEntriesPerChunk, Sum(), sum_of).value;
}

}  // namespace

Minres::Outcome Minres::Solve(Product matrix, Product preconditioner, std::span<const double> residual,
                              std::span<double> x, const Goal& goal, Executor& executor) {
  for (MeteredVector<double>* values : {&v_, &last_v_, &z_, &product_, &w_, &last_w_})
    ResizeScratch(*values, x.size());
  const auto for_entries = [&](const auto& visit) {
    executor.ForRanges(x.size(), kEntriesPerChunk, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) visit(i);
    });
  };
  for_entries([&](size_t i) {
    v_[i] = residual[i];
    last_v_[i] = w_[i] = last_w_[i] = 0;
  });
  preconditioner(v_, z_);
  double gamma = std::sqrt(std::max(DotProduct(v_, z_, executor), 0.0)), last_gamma = 1, eta = gamma;
  double cosine = 1, last_cosine = 1, sine = 0, last_sine = 0;
  const double first = gamma, enough = std::max(goal.reduction * gamma, goal.residual);

  int iterations = 0;
  for (; std::abs(eta) > enough && iterations < goal.iterations; ++iterations) {
    // A Lanczos step. The vectors are kept at the length gamma.
    matrix(z_, product_);
    const double delta = DotProduct(product_, z_, executor) / (gamma * gamma);
    for_entries([&, a = 1 / gamma, b = delta / gamma, c = gamma / last_gamma](size_t i) {
      last_v_[i] = a * product_[i] - b * v_[i] - c * last_v_[i];
    });
    std::swap(v_, last_v_);
    preconditioner(v_, product_);
    const double next_gamma = std::sqrt(std::max(DotProduct(v_, product_, executor), 0.0));

    // A Givens rotation keeps the tridiagonal matrix triangular.
    const double pivot = cosine * delta - last_cosine * sine * gamma;
    const double diagonal = std::sqrt(pivot * pivot + next_gamma * next_gamma);
    const double above = sine * delta + last_cosine * cosine * gamma, farther = last_sine * gamma;
    if (!(diagonal > 0)) break;
    last_cosine = std::exchange(cosine, pivot / diagonal);
    last_sine = std::exchange(sine, next_gamma / diagonal);
    for_entries([&, a = 1 / (gamma * diagonal), b = above / diagonal, c = farther / diagonal,
                 step = cosine * eta](size_t i) {
      last_w_[i] = a * z_[i] - b * w_[i] - c * last_w_[i];
      x[i] += step * last_w_[i];
    });
    std::swap(w_, last_w_);
    std::swap(z_, product_);
    eta *= -sine;
    last_gamma = std::exchange(gamma, next_gamma);
  }
  return {iterations, !(std::abs(eta) <= std::max(first / 2, enough))};
}

}  // namespace orrery::linear
