// Families of the particle-grid liquid: waves.
#include <complex>

#include "tests/server/physics/families/flip.h"

namespace orrery::test {
namespace {

ORRERY_FAMILY(FlipFamily, AStandingWaveKeepsItsPeriodAndAmplitude,
              "The lowest mode has w^2 = g k tanh(k h), and keeps 92% of its swing for three periods.") {
  const double spacing = c.LogUniform("spacing", 0.005, 0.1);
  const Vec3 size = spacing * Vec3{1.0 * c.Integer("long", 40, 56), 4, 1.0 * c.Integer("deep", 12, 22)};
  const double k = kPi / size.x, rate = std::sqrt(kG * k * std::tanh(k * size.z)), period = 2 * kPi / rate;
  const double speed = c.LogUniform("Froude number", 0.005, 0.08) * std::sqrt(kG * size.z);
  const GridFrame frame(c, 2, 2);
  Simulation& run =
      c.Start(period / c.Uniform("steps in a period", 30, 100),
              "domain: ", frame.Box({}, Times(size, {1, 1, 3})), ", liquids: [",
              FlipLiquid(spacing, frame.Box({}, size), Yaml(", velocity: ", frame.Swap({speed, 0, 0}))), "]");

  // The third mode is stirred too, so the first is picked out over each whole period.
  Swings swings;
  std::array<std::complex<double>, 4> amplitudes{};
  for (double last = 0; c.StepBefore(4 * period + 1e-9); last = run.time()) {
    const double offset = frame.Own(MeanOf(run.Rows("position"))).x - size.x / 2;
    swings.Add(run.time(), offset);
    amplitudes[std::min<size_t>(3, static_cast<size_t>(last / period))] +=
        std::polar(1.0, rate * run.time()) * offset;
  }
  c.ExpectClose("period", swings.Period(3), period, 0.02);
  c.ExpectNear("swing kept for three periods", std::abs(amplitudes[3] / amplitudes[0]), 1, 0.08);
}

ORRERY_FAMILY(FlipFamily, TwoLayersSwingAtTheirInternalPeriod,
              "Between two layers in a closed tank, w^2 = g k (rho1 - rho2) tanh(k h) / (rho1 + rho2).") {
  const double spacing = c.LogUniform("spacing", 0.005, 0.1), ratio = c.LogUniform("density ratio", 1.5, 100);
  const Vec3 size = spacing * Vec3{1.0 * c.Integer("long", 40, 56), 4, 1.0 * c.Integer("deep", 12, 18)};
  const double k = kPi / size.x,
               period = 2 * kPi / std::sqrt(kG * k * (ratio - 1) / (ratio + 1) * std::tanh(k * size.z));
  const GridFrame frame(c, 2, 2);
  const Vec3 velocity = frame.Swap({0.15 * size.z / period, 0, 0});
  Simulation& run = c.Start(period / c.Uniform("steps in a period", 30, 100),
                            "domain: ", frame.Box({}, Times(size, {1, 1, 2})), ", liquids: [",
                            FlipLiquid(spacing, frame.Box({}, size), Yaml(", velocity: ", 2 * velocity)),
                            ", {density: ", 1000 / ratio, ", spacing: ", spacing,
                            ", fill: [{box: ", frame.Box({0, 0, size.z}, Times(size, {1, 1, 2})), "}]}]");
  Swings swings;
  while (c.StepBefore(1.8 * period))
    swings.Add(run.time(), frame.Own(MeanOf(run.Rows("position"))).x - size.x / 2);
  c.ExpectClose("period", swings.Period(1), period, 0.05);
}

// A thick wall whose face is at `face` plus a formula of t, with the water on the side `way` of it.
std::string Paddle(const GridFrame& frame, const Vec3& size, double face, double way,
                   const std::string& motion) {
  const Vec3 center = frame.World({face - way * size.z / 2, size.y / 2, size.z});
  return Yaml("{", BoxShape(frame.Swap(Times({size.z, size.y, size.z}, {1, 4, 3}))), ", path: {position: ",
              Formulas(frame, {Yaml(frame.Swap(center).x, " + ", motion), Yaml(frame.Swap(center).y),
                               Yaml(center.z)}),
              "}}");
}

ORRERY_FAMILY(FlipFamily, APaddleMakesTheWavesOfWavemakerTheory,
              "A piston's waves have H / stroke = 2 (cosh 2kh - 1) / (sinh 2kh + 2kh), and travel on with "
              "little loss.") {
  const double spacing = c.LogUniform("spacing", 0.005, 0.1), depth = spacing * c.Integer("deep", 14, 20);
  const double kh = c.Uniform("kh", 1, 1.6), length = 2 * kPi * depth / kh;
  const double rate = std::sqrt(kG * kh / depth * std::tanh(kh)), period = 2 * kPi / rate;
  const double height = c.Uniform("height / depth", 0.05, 0.15) * depth;
  const double stroke = height * (std::sinh(2 * kh) + 2 * kh) / (2 * (std::cosh(2 * kh) - 1));
  const Vec3 size = {6 * length, 4 * spacing, depth};
  const GridFrame frame(c, 2, 2);
  const int steps = c.Integer("steps in a period", 12, 40);
  const auto gauge = [&](const char* name, double lengths) {
    return Yaml("{name: ", name,
                ", surface_height: {position: ", frame.World({lengths * length, size.y / 2, 0}), "}}");
  };
  Simulation& run = c.Start(
      period / steps, "domain: ", frame.Box({-4 * spacing, 0, 0}, Times(size, {1, 1, 2})), ", bodies: [",
      Paddle(frame, size, 0, 1, Yaml(stroke / 2, " * min(t / ", 2 * period, ", 1) * sin(", rate, " * t)")),
      "], liquids: [", FlipLiquid(spacing, frame.Box({}, size)), "], probes: [", gauge("near", 0.75), ", ",
      gauge("far", 1.75), "]");

  // The train has then passed both gauges, and its reflection has not come back.
  c.RunUntil(8 * period).Group(2);
  std::array<std::complex<double>, 2> amplitudes{};
  while (c.StepBefore(10 * period)) {
    const std::complex<double> phase = std::polar(1.0 / steps, rate * run.time());
    amplitudes = {amplitudes[0] + phase * run.Count("near"), amplitudes[1] + phase * run.Count("far")};
  }
  c.ExpectClose("wave height", 2 * std::abs(amplitudes[0]), height, 0.1);
  c.ExpectNear("height kept over a wavelength", std::abs(amplitudes[1] / amplitudes[0]), 1, 0.05);
}

ORRERY_FAMILY(FlipFamily, ATankShakenAtResonanceGrowsLinearly,
              "Shaken by A (1 - cos wt), the water's centre lags by 4 tanh(kh) / (pi^2 kh) A wt sin wt.") {
  const double spacing = c.LogUniform("spacing", 0.005, 0.1);
  const Vec3 size = spacing * Vec3{1.0 * c.Integer("long", 40, 56), 4, 1.0 * c.Integer("deep", 14, 20)};
  const double kh = kPi * size.z / size.x, rate = std::sqrt(kG * kh / size.z * std::tanh(kh)),
               period = 2 * kPi / rate;
  const double amplitude = c.Uniform("amplitude / length", 0.001, 0.004) * size.x;
  const GridFrame frame(c, 2, 2);
  const int steps = c.Integer("steps in a period", 20, 80);
  const std::string motion = Yaml(amplitude, " * (1 - cos(", rate, " * t))");
  const Vec3 margin = {c.Uniform("margin", 3, 5) * spacing, 0, 0};
  Simulation& run =
      c.Start(period / steps, "domain: ", frame.Box(-margin, Times(size, {1, 1, 2}) + margin), ", bodies: [",
              Paddle(frame, size, 0, 1, motion), ", ", Paddle(frame, size, size.x, -1, motion),
              "], liquids: [", FlipLiquid(spacing, frame.Box({}, size)), "]");
  c.RunUntil(3 * period).Group(1);
  std::complex<double> lag;
  while (c.StepBefore(4 * period)) {
    const double phase = rate * run.time();
    lag += std::polar(2.0 / steps, phase) *
           (MeanOf(OwnPositions(run, frame)).x - amplitude * (1 - std::cos(phase)) - size.x / 2);
  }
  c.ExpectClose("swing in the fourth period", std::abs(lag),
                4 * std::tanh(kh) / (kPi * kPi * kh) * amplitude * rate * 3.5 * period, 0.1);
}

}  // namespace
}  // namespace orrery::test
