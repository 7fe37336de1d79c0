// A Rosenbrock method of order 4, with an estimate of order 3. It is L-stable, and needs no iteration: each
// stage solves one linear system with the exact Jacobian. The method of the code RODAS, in the form of Hairer
// II, sections IV.7 and VI.4:
//
//   (M / (gamma h) - J) u_i = f(t + c_i h, y + sum of a_ij u_j) + M (sum of k_ij u_j) / h + d_i h df/dt
//
// The last stage's point is the solution of order 3, and its u is the estimate.
#include <array>

#include "server/physics/ode/method.h"

namespace orrery::ode {
namespace {

class Rodas4 final : public Method {
 public:
  using Method::Method;

  void Step(const Interval& step, const double* y, const double* rate, double* out) override {
    const size_t n = shape_.rows;
    const double h = *step.h;
    system_.Linearize(step.t, y);
    system_.SlopeInTime(step.t, y, slope_.data());
    system_.Factor(1 / (kGamma * h));
    AddUp(n, {{1, rate}, {kD[0] * h, slope_.data()}}, U(0));
    system_.Solve(U(0));
    std::array<Term, kStages + 1> terms = {};
    for (size_t stage = 1; stage < kStages; ++stage) {
      for (size_t j = 0; j < stage; ++j) terms[j] = {kA[stage - 1][j], U(j)};
      terms[stage] = {1, y};
      AddUp(n, std::span(terms).first(stage + 1), point_.data());
      system_.Rate(At(step, kC[stage]), point_.data(), f_.data());
      for (size_t j = 0; j < stage; ++j) terms[j].weight = kK[stage - 1][j] / h;
      AddUp(n, std::span(terms).first(stage), U(stage));
      system_.ApplyMass(U(stage));
      AddUp(n, {{1, U(stage)}, {1, f_.data()}, {kD[stage] * h, slope_.data()}}, U(stage));
      system_.Solve(U(stage));
    }
    AddUp(n, {{1, point_.data()}, {1, U(kStages - 1)}}, out);
  }

  void Error(const Interval& /*step*/, const double* y, const double* /*rate*/, const double* out,
             double* error) override {
    ErrorNorm(shape_, *tolerance_, U(kStages - 1), y, out, error);
  }

 private:
  static constexpr size_t kStages = 6;
  using Triangle = std::array<std::array<double, kStages - 1>, kStages - 1>;

  static constexpr double kGamma = 0.25;
  static constexpr std::array<double, kStages> kC = {0, 0.386, 0.21, 0.63, 1, 1},
                                               kD = {0.25, -0.1043, 0.1035, -0.0362, 0, 0};
  static constexpr Triangle kA = {
      {{1.544},
       {0.9466785280815826, 0.2557011698983284},
       {3.314825187068521, 2.896124015972201, 0.9986419139977817},
       {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950},
       {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950, 1}}};
  static constexpr Triangle kK = {
      {{-5.6688},
       {-2.430093356833875, -0.2063599157091915},
       {-0.1073529058151375, -9.594562251023355, -20.47028614809616},
       {7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160},
       {8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054}}};

  double* U(size_t stage) { return &u_[stage * shape_.rows]; }

  Buffer<double> u_{kStages * shape_.rows}, slope_ = NewVector(), point_ = NewVector(), f_ = NewVector();
};

}  // namespace

const MethodInfo kRodas4{.name = "rodas4",
                         .order = 4,
                         .estimate_order = 4,
                         .stages = 6,
                         .needs_rate = true,
                         .implicit = true,
                         .takes_residuals = true,
                         .equations_only = true,
                         .make = Make<Rodas4>};

}  // namespace orrery::ode
