// Families of equations that switch, and of many points that bounce.
#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

const char* AnyAdaptiveMethod(Case& c) {
  return c.OneOf("method", {"", "method: dop853", "method: radau5", "method: rodas4", "method: bdf"});
}

ORRERY_FAMILY(EquationsFamily, APulseGivesItsArea,
              "A pulse of any shape, width and place adds its integral.") {
  const double duration = c.LogUniform("duration", 0.1, 1000),
               middle = duration * c.Uniform("place", 0.2, 0.8);
  const double width = duration * c.LogUniform("width", 1e-7, 1e-2);
  const auto arc = [&](double t) { return std::atan((t - middle) / width) / kPi; };
  const int steps = c.Integer("steps", 1, 30);
  const std::string start =
      Yaml("equations: [{integrator: {", AnyAdaptiveMethod(c), "}, parameters: {w: ", width,
           "}, definitions: {s: (t - ", middle, ") / w}, variables: [");
  for (const auto& [pulse, area] : std::initializer_list<std::pair<const char*, double>>{
           {"abs(s) < 1", 2},
           {"sign(s) - sign(s - 1)", 2},
           {"max(0, 1 - abs(s))", 1},
           {"exp(-s^2)", std::sqrt(kPi)},
           {"tanh(s) - tanh(s - 1)", 2},
           {"1 / cosh(s)^2", 2},
           {"1 / pi / (1 + s^2)", arc(duration) - arc(0)},
           {"1 / (1 + s^8)", kPi / 4 / std::sin(kPi / 8)}}) {
    c.Start(duration / steps, start, "{name: y, initial: 1, rate: 'y / w * (", pulse, ")'}]}]");
    c.ExpectClose(pulse, std::log(c.RunUntil(duration)["y"]), area, 1e-5);
  }
  c.Start(duration / steps, start, "{name: y, initial: 1, rate: 'y / w / (1 + s^4)'}]}]");
  c.ExpectClose("over the state", std::log(c.RunUntil(duration)["y"]), kPi / std::numbers::sqrt2, 1e-5);
}

ORRERY_FAMILY(
    EquationsFamily, DryFrictionSticks,
    "Each swing of Coulomb's oscillator is 2 F / k shorter, until the spring can no longer move it.") {
  const double mass = c.LogUniform("mass", 0.01, 100), rate = c.LogUniform("rate", 0.5, 50),
               start = c.LogUniform("start", 0.01, 10);
  const double stiffness = mass * rate * rate, dead = start * c.Uniform("friction", 0.03, 0.45);
  double rest = start, time = 0;
  for (; std::abs(rest) > dead; time += kPi / rate) rest = std::copysign(2 * dead, rest) - rest;
  c.Start(c.LogUniform("dt", 0.02, 5) / rate, "equations: [{copies: ", c.OneOf("copies", {1, 20}),
          ", integrator: {", AnyAdaptiveMethod(c), "}, coordinates: [{name: x, initial: ", start,
          ", mass: ", mass, ", force: '-", stiffness, " * x - ", stiffness * dead, " * sign(x_dot)'}]}]");
  Simulation& run = c.RunUntil(time + 20 / rate);
  c.ExpectNear("place", run.All("x").back(), rest, 1e-5 * start);
  c.ExpectNear("speed", run.All("x_dot").back(), 0, 1e-10 * start * rate);
}

ORRERY_FAMILY(EquationsFamily, ANeuronFiresAtItsRate,
              "An integrate-and-fire neuron spikes every tau log((I - reset) / (I - threshold)).") {
  const double tau = c.LogUniform("tau", 0.001, 20), drive = -50 + c.LogUniform("excess", 0.5, 100),
               reset = c.Uniform("reset", -80, -55);
  const double period = tau * std::log((drive - reset) / (drive + 50));
  c.Start(period * c.LogUniform("dt", 0.01, 5), "equations: [{integrator: {", AnyAdaptiveMethod(c),
          "}, variables: [{name: v, initial: ", reset, ", rate: (", drive, " - v) / ", tau,
          "}], events: [{name: spike, formula: v > -50, keep: 100, set: {v: ", reset, "}}]}]");
  const std::vector<double> times = c.RunUntil(15 * period).All("spike_times");
  for (int spike = 1; spike <= 12; ++spike) c.ExpectClose("time", times.at(spike - 1), spike * period, 2e-5);
}

ORRERY_FAMILY(EquationsFamily, ASlidingBallEndsUpRolling,
              "Friction on a constraint leaves a ball with v / (1 + I / (m r^2)), bounces and all.") {
  const double radius = c.LogUniform("radius", 0.02, 2), mass = c.LogUniform("mass", 0.01, 100),
               share = c.Uniform("inertia", 0.3, 1);
  const double speed = c.LogUniform("speed", 0.2, 10), friction = c.LogUniform("friction", 0.05, 1);
  c.Start(c.LogUniform("dt", 0.005, 0.5), "equations: [{coordinates: [{name: x, velocity: ", speed,
          ", mass: ", mass, "}, {name: a, mass: ", share * mass * radius * radius,
          "}, {name: z, initial: ", radius + c.LogUniform("drop", 0.001, 1), ", mass: ", mass,
          ", force: ", -mass * kG, "}], constraints: ['z >= ", radius,
          "'], restitution: ", c.Uniform("restitution", 0, 0.7), ", friction: [{coefficient: ", friction,
          ", slip: x_dot - ", radius, " * a_dot}]}]");
  Simulation& run = c.RunUntil(4 + speed / (friction * kG));
  c.ExpectClose("speed", run["x_dot"], speed / (1 + share), 1e-7);
  c.ExpectClose("spin", radius * run["a_dot"], speed / (1 + share), 1e-7);
}

ORRERY_FAMILY(PointFamily, ManyPointsBounceAsFewDo,
              "A ball and a dumbbell move among many others as they do by themselves.") {
  const double dt = c.LogUniform("dt", 0.005, 0.2), duration = c.Uniform("time", 1, 2);
  const std::string ground = Yaml("ground: {restitution: ", c.Uniform("restitution", 0.2, 0.9),
                                  ", friction: ", c.Uniform("friction", 0, 0.3), "}, ");
  std::string points =
      Yaml("{position: [0, 0, ", c.LogUniform("ball", 0.05, 1), "], velocity: [9, 0, 0]}, {position: [0, 1, ",
           c.Uniform("dumbbell", 0.5, 2), "]}, {position: [0, 1, 2.5]}");
  const auto end = [&] {
    c.Start(dt, ground, "point_masses: [{points: [", points,
            "], springs: [{a: 1, b: 2, stiffness: 2000, damping: 5}]}]");
    return c.RunUntil(duration).Rows("position");
  };
  const std::vector<Vec3> alone = end();
  for (int i = c.Integer("others", 70, 300); i > 0; --i)
    points += Yaml(", {position: [0, 2, ", 0.01 * i, "]}");
  const std::vector<Vec3> among = end();
  for (size_t i = 0; i < alone.size(); ++i) c.ExpectBelow("distance", Norm(among[i] - alone[i]), 1e-4);
}

}  // namespace
}  // namespace orrery::test
