#include "server/physics/ode/points/jacobian.h"

#include "server/physics/ode/points/forces.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {

PointJacobian::PointJacobian(const PointMassesDef& def, const Constraints& constraints)
    : def_(def),
      constraints_(constraints),
      links_(def.springs),
      turnings_(def.rods.size()),
      real_(/*is_symmetric=*/def.rods.empty()),
      complex_(/*is_symmetric=*/false) {
  links_.insert(links_.end(), def.rods.begin(), def.rods.end());
  slopes_.resize(links_.size());
}

void PointJacobian::Linearize(const double* y, const double* a, bool moved) {
  const double* const u = y + 3 * def_.points.size();
  for (size_t k = 0; k < links_.size(); ++k) {
    YieldPoint(200);
    const Link& link = links_[k];
    const Vec3 across = Across(y, link), parting = Across(u, link);
    const double length = Norm(across);
    Slope& slope = slopes_[k];
    if (k >= def_.springs.size()) {
      const double multiplier = constraints_.multipliers()[k - def_.springs.size()];
      slope = {.along = multiplier, .aside = multiplier};
      turnings_[k - def_.springs.size()] = {across, parting, Across(a, link)};
      continue;
    }
    // A Newton step that turns a stiff spring also stretches it, which the next one undoes. The tension that
    // the step meant it to have is much nearer to the solution's.
    const double tension = moved && slope.length > 0
                               ? link.stiffness * (Dot(slope.direction, across) - link.length) +
                                     link.damping * Dot(slope.direction, parting)
                               : Tension(link, across, parting);
    slope = {length > 0 ? across / length : Vec3(), length, tension, link.stiffness, 0, link.damping};
    slope.aside = link.length == 0 ? link.stiffness : length > 0 ? tension / length : 0;
  }
}

// A coordinate that is held has a row of the identity.
template <typename Scalar>
void PointJacobian::FactorInto(linear::SparseSystem<Scalar>& system, Scalar shift) {
  const std::vector<double>& weights = constraints_.held_weights();
  const size_t n = weights.size();
  system.Clear(shift);
  const auto couple = [&](size_t row, size_t column, Scalar value) {
    const bool held = (row < n && weights[row] == 0) || (column < n && weights[column] == 0);
    system.Add(row, column, held ? 0 : value);
  };
  for (size_t i = 0; i < n; ++i) {
    YieldPoint(20);
    system.Add(i, i, weights[i] == 0 ? shift : shift / weights[i] + constraints_.drags()[i / 3]);
  }
  for (size_t k = 0; k < links_.size(); ++k) {
    YieldPoint(200);
    const Slope& slope = slopes_[k];
    const Scalar along = (slope.along - slope.aside) / shift + slope.damping, aside = slope.aside / shift;
    const size_t a = size_t{3} * links_[k].a, b = size_t{3} * links_[k].b;
    const bool both_move = !def_.points[links_[k].a].fixed && !def_.points[links_[k].b].fixed;
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j < 3; ++j) {
        const Scalar value = along * (slope.direction[i] * slope.direction[j]) + (i == j ? aside : 0);
        couple(a + i, a + j, value);
        couple(b + i, b + j, value);
        if (!both_move) continue;
        couple(a + i, b + j, -value);
        couple(b + i, a + j, -value);
      }
    }
  }
  // A rod's row is the change of across . speeding + parting . parting, which is 0.
  for (size_t k = 0; k < def_.rods.size(); ++k) {
    YieldPoint(100);
    const Link& rod = def_.rods[k];
    const Turning& turning = turnings_[k];
    for (const auto& [point, sign] : {std::pair{rod.a, -1.0}, {rod.b, 1.0}}) {
      for (int i = 0; i < 3 && !def_.points[point].fixed; ++i) {
        couple(3 * point + i, n + k, sign * turning.across[i]);
        couple(n + k, 3 * point + i,
               sign * (turning.across[i] + (2 * turning.parting[i] + turning.speeding[i] / shift) / shift));
      }
    }
    const double weight = def_.points[rod.a].weight() + def_.points[rod.b].weight();
    // A trace of give spares the need to pivot. Newton's method takes its effect out again.
    system.Add(n + k, n + k, (weight > 0 ? -1e-10 * weight * rod.length * rod.length : -1) / shift);
  }
  system.Factor(n + def_.rods.size());
}

template <typename Scalar>
void PointJacobian::SolveWith(linear::SparseSystem<Scalar>& system, Scalar* x) {
  const std::vector<double>& weights = constraints_.held_weights();
  const size_t n = weights.size();
  std::vector<Scalar> right(n + def_.rods.size());
  Scalar* const u = x + n;
  for (size_t i = 0; i < n; ++i) right[i] = weights[i] == 0 ? u[i] : u[i] / weights[i];
  for (size_t k = 0; k < links_.size(); ++k) {
    YieldPoint(200);
    const Slope& slope = slopes_[k];
    const size_t a = size_t{3} * links_[k].a, b = size_t{3} * links_[k].b;
    Scalar stretch = 0;
    for (int i = 0; i < 3; ++i) stretch += slope.direction[i] * (x[b + i] - x[a + i]);
    for (int i = 0; i < 3; ++i) {
      const Scalar pull =
          ((slope.along - slope.aside) * slope.direction[i] * stretch + slope.aside * (x[b + i] - x[a + i])) /
          system.shift();
      if (weights[a + i] > 0) right[a + i] += pull;
      if (weights[b + i] > 0) right[b + i] -= pull;
    }
  }
  for (size_t k = 0; k < def_.rods.size(); ++k) {
    YieldPoint(100);
    const size_t a = size_t{3} * def_.rods[k].a, b = size_t{3} * def_.rods[k].b;
    right[n + k] = 0;
    for (int i = 0; i < 3; ++i) {
      right[n + k] += (turnings_[k].across[i] * (u[b + i] - u[a + i]) -
                       turnings_[k].speeding[i] * (x[b + i] - x[a + i]) / system.shift()) /
                      system.shift();
    }
  }
  system.Solve(right.data());
  std::copy_n(right.data(), n, u);
  for (size_t i = 0; i < n; ++i) x[i] = (x[i] + u[i]) / system.shift();
}

void PointJacobian::Factor(double shift) { FactorInto(real_, shift); }
void PointJacobian::Factor(std::complex<double> shift) { FactorInto(complex_, shift); }
void PointJacobian::Solve(double* x) { SolveWith(real_, x); }
void PointJacobian::Solve(std::complex<double>* x) { SolveWith(complex_, x); }

}  // namespace orrery::ode
