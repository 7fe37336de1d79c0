// Many pendulums under Boost.odeint's RK4, compiled. Prints seconds, and the last one's angle.
// Usage: odeint_pendulum COPIES STEPS H. All take a step before any takes the next, which is the quicker
// order.
#include <array>
#include <boost/numeric/odeint/stepper/runge_kutta4.hpp>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

int main(int /*argc*/, char** argv) {
  using State = std::array<double, 2>;
  const auto pendulum = [](const State& s, State& rate, double /*t*/) { rate = {s[1], -std::sin(s[0])}; };
  std::vector<State> states(std::atoi(argv[1]));
  const int steps = std::atoi(argv[2]);
  const double h = std::atof(argv[3]);
  for (size_t i = 0; i < states.size(); ++i) states[i] = {i * 3e-6, 0};

  const auto start = std::chrono::steady_clock::now();
  boost::numeric::odeint::runge_kutta4<State> stepper;
  for (int step = 0; step < steps; ++step) {
    for (State& state : states) stepper.do_step(pendulum, state, step * h, h);
  }
  std::printf("%.6f %.17g\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
              states.back()[0]);
}
