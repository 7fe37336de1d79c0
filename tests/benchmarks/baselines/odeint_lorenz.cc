// A million Lorenz systems under Boost.odeint's RK4, compiled. Prints seconds, and the last copy's x.
// Usage: odeint_lorenz COPIES STEPS H SUBSTEPS. A system takes SUBSTEPS steps before the next has its turn.
#include <array>
#include <boost/numeric/odeint/stepper/runge_kutta4.hpp>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

int main(int /*argc*/, char** argv) {
  using State = std::array<double, 3>;
  const auto lorenz = [](const State& s, State& rate, double /*t*/) {
    rate = {10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8.0 / 3 * s[2]};
  };
  std::vector<State> states(std::atoi(argv[1]));
  const int steps = std::atoi(argv[2]);
  const double h = std::atof(argv[3]);
  for (size_t i = 0; i < states.size(); ++i) states[i] = {1 + i * 1e-6, 1, 1};

  const auto start = std::chrono::steady_clock::now();
  boost::numeric::odeint::runge_kutta4<State> stepper;
  const int substeps = std::atoi(argv[4]);
  for (int step = 0; step < steps; step += substeps) {
    if (substeps == 1) {
      for (State& state : states) stepper.do_step(lorenz, state, step * h, h);
      continue;
    }
    for (State& state : states) {
      for (int k = step; k < step + substeps; ++k) stepper.do_step(lorenz, state, k * h, h);
    }
  }
  std::printf("%.6f %.17g\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
              states.back()[0]);
}
