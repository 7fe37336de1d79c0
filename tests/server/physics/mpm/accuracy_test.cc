// Against closed forms, conservation laws and experiments.
#include <numeric>

#include "tests/server/physics/liquid/dam_front.h"
#include "tests/server/physics/mpm/scenes.h"
#include "tests/support/comparison.h"

namespace orrery::test {
namespace {

struct Ringing {
  double period_error, amplitude_kept;
  Curve swing;  // against time in periods
};

// The lowest mode of a free bar 1 m long, in which sound goes 10 m/s.
Ringing RingBar(int cells) {
  const double cell = 1.0 / cells, period = 0.2, dt = period / 50;
  std::string fills;
  for (int layer = 0; layer < 2 * cells; ++layer) {
    fills += BoxFill({(4 + layer / 2.0) * cell, 3 * cell, 3 * cell},
                     {(4.5 + layer / 2.0) * cell, 5 * cell, 5 * cell},
                     {0.02 * std::cos(kPi * (layer + 0.5) * cell / 2), 0, 0});
  }
  Simulation run = MpmScene{{1 + 8 * cell, 8 * cell, 8 * cell},
                            cell,
                            dt,
                            MaterialOf("elastic: {youngs_modulus: 1e5, poisson_ratio: 0}", fills),
                            kWeightless}
                       .Start();
  const std::vector<Vec3> mode = run.Rows("velocity");
  std::vector<double> signal, crossings;
  Curve swing;
  for (int step = 0; step <= 205; ++step, run.Step()) {
    const std::vector<Vec3> velocities = run.Rows("velocity");
    signal.push_back(std::inner_product(mode.begin(), mode.end(), velocities.begin(), 0.0, std::plus(),
                                        [](const Vec3& a, const Vec3& b) { return a.x * b.x; }));
    swing.emplace_back(step * dt / period, signal[step] / signal[0]);
    if (step > 0 && signal[step] * signal[step - 1] < 0)
      crossings.push_back(dt * (step - signal[step] / (signal[step] - signal[step - 1])));
  }
  return {(crossings.at(6) - crossings.at(0)) / 3 / period - 1,
          *std::max_element(signal.end() - 10, signal.end()) / signal[0], swing};
}

TEST(MpmAccuracy, AFreeBarRingsAtItsPeriodAndConverges) {
  const Ringing coarse = RingBar(30), fine = RingBar(60);
  Comparison plot({.title = "Free elastic bar",
                   .setup = "30 and 60 cells long",
                   .against = "the period 2L/c",
                   .x = "time / (2L/c)",
                   .y = "lowest mode's velocity / its first"});
  plot.Reference("cos(πct/L)", Sampled(0, 4.1, [](double t) { return std::cos(2 * kPi * t); }));
  plot.Simulated("30 cells", coarse.swing);
  plot.Simulated("60 cells", fine.swing);
  plot.ExpectNear("error of the period, 30 cells", coarse.period_error, 0, 0.01, As::kPercent);
  plot.ExpectNear("the same, 60 cells", fine.period_error, 0, 0.6 * std::abs(coarse.period_error),
                  As::kPercent);
  plot.ExpectNear("amplitude after four periods, 30 cells", coarse.amplitude_kept, 1, 0.1, As::kPercent);
}

// Of all groups, from positions and velocities alone. The angular one is about the centre of mass, and misses
// the particles' own spin, 3 / n^2 of that of a cube of n cells.
std::pair<Vec3, Vec3> Momenta(Simulation& run) {
  Vec3 moment, linear, angular;
  double total = 0;
  for (int group = 0; group < run.layout().groups_size(); ++group) {
    const double mass = run.Group(group).Count("mass") / run.Count("count");
    const std::vector<Vec3> positions = run.Rows("position"), velocities = run.Rows("velocity");
    for (size_t i = 0; i < positions.size(); ++i) {
      total += mass;
      moment += mass * positions[i];
      linear += mass * velocities[i];
      angular += mass * Cross(positions[i], velocities[i]);
    }
  }
  return {linear, angular - Cross((1 / total) * moment, linear)};
}

void ExpectMomentaKept(const std::string& name, Simulation& run, int steps) {
  const auto [linear, angular] = Momenta(run);
  Curve linear_changes, angular_changes;
  for (int step = 1; step <= steps; ++step) {
    const auto [linear_now, angular_now] = Momenta(run.Step());
    linear_changes.emplace_back(run.time(), Norm(linear_now - linear) / Norm(linear));
    angular_changes.emplace_back(run.time(), Norm(angular_now - angular) / Norm(angular));
  }
  Comparison plot({.title = "Momenta of elastic blocks",
                   .setup = "one that spins; two that collide",
                   .against = "their conservation",
                   .x = "time (s)",
                   .y = "change / the first value",
                   .log_y = true});
  plot.Simulated(name + ", linear", linear_changes, Drawn::kJoinedDots);
  plot.Simulated(name + ", angular", angular_changes, Drawn::kJoinedDots);
  plot.ExpectBelow("largest change of momentum", Largest(linear_changes), 1e-3);
  plot.ExpectBelow("of angular momentum", Largest(angular_changes), 0.01, As::kPercent);
}

TEST(MpmAccuracy, ASpinningDriftingBlockKeepsItsMomenta) {
  const std::string fill = BoxFill({0.3, 0.4, 0.4}, {0.5, 0.56, 0.52}, {0.3, 0.1, -0.05}, {3, -4, 8});
  Simulation run = MpmScene{{1, 1, 1}, 0.0125, 0.05, MaterialOf("elastic: {}", fill), kWeightless}.Start();
  ExpectMomentaKept("spinning", run, 20);
}

TEST(MpmAccuracy, TwoBlocksThatCollideKeepTheirMomenta) {
  const std::string materials =
      MaterialOf("elastic: {}", BoxFill({0.2, 0.34, 0.4}, {0.4, 0.54, 0.6}, {1, 0, 0})) +
      MaterialOf("density: 500, elastic: {}", BoxFill({0.48, 0.44, 0.42}, {0.68, 0.64, 0.62}, {-1, 0, 0}));
  Simulation run = MpmScene{{1, 1, 1}, 0.0125, 0.02, materials, kWeightless}.Start();
  ExpectMomentaKept("colliding", run, 12);
  EXPECT_GT(Mean(run.Group(1).Rows("velocity")).x, 0.3);
}

Simulation CollapsedColumn(const std::string& fields) {
  const std::string sand = "density: 1500, sand: {youngs_modulus: 4e5, " + fields + "}";
  Simulation run = MpmScene{{0.5, 0.01, 0.15},
                            0.005,
                            0.1,
                            MaterialOf(sand, BoxFill({}, {0.1, 0.01, 0.1})),
                            "ground: {friction: 1}"}
                       .Start();
  run.Step(8);
  return run;
}

double Runout(Simulation& run) { return Quantile(run.Rows("position"), 0, 0.995) / 0.1 - 1; }

// The height of the sand in each column of cells. It knows nothing of what the particles believe.
std::vector<double> Tops(Simulation& run) {
  std::vector<double> tops(100);
  for (const Vec3& p : run.Rows("position")) {
    double& top = tops.at(static_cast<size_t>(p.x / 0.005));
    top = std::max(top, p.z + 0.00125 / 2);
  }
  return tops;
}

// In widths of the column.
Curve Outline(const std::vector<double>& tops) {
  Curve outline;
  for (size_t i = 0; i < 60; ++i) outline.emplace_back((static_cast<double>(i) + 0.5) * 0.05, tops[i] / 0.1);
  return outline;
}

// Lube et al. 2005, Phys. Rev. E 72:041301, report 1.2.
TEST(MpmAccuracy, ASandColumnRunsOutAsInExperimentsAndDoesNotSwell) {
  Comparison plot({.title = "Square column of sand",
                   .setup = "20 cells wide, with friction angles of 30° and 45°",
                   .against = "Lube et al.'s runout of 1.2 widths (2005)",
                   .x = "distance / the column's width",
                   .y = "height / the column's width"});
  plot.Reference("at the start", {{0, 1}, {1, 1}, {1, 0}});
  plot.Reference("the toe, by Lube et al.", {{2.2, 0}}, Drawn::kDots);

  Simulation run = CollapsedColumn("friction_degrees: 30");
  plot.ExpectBetween("runout at 30°, in widths", Runout(run), 0.7, 1.6);
  EXPECT_LT(RmsSpeed(run), 2e-3);
  const std::vector<double> tops = Tops(run);
  plot.Simulated("30°", Outline(tops));
  plot.ExpectNear("change of the area under its outline",
                  std::reduce(tops.begin(), tops.end()) * 0.005 / 0.01 - 1, 0, 0.05, As::kPercent);
  EXPECT_NEAR(run.Count("volume") / 1e-4, 1, 0.05);

  Simulation rough = CollapsedColumn("friction_degrees: 45");
  plot.Simulated("45°", Outline(Tops(rough)));
  plot.ExpectBelow("runout at 45°", Runout(rough), 0.75 * Runout(run));
}

// A vertical bank stands up to 4 c / (rho g) tan(45 + phi / 2) (Terzaghi 1943), which here is 0.28 m and
// 0.028 m.
TEST(MpmAccuracy, CohesionHoldsABankUpToItsCriticalHeight) {
  Comparison plot({.title = "Bank of cohesive sand",
                   .setup = "0.1 m and 20 cells high, with a friction angle φ of 30° and a cohesion c",
                   .against = "Terzaghi's critical height, 4c/(ρg)·tan(45° + φ/2) (1943)",
                   .x = "height / the critical height",
                   .y = "runout / the bank's width"});
  Curve runouts;
  const auto runout = [&](double cohesion) {
    Simulation run = CollapsedColumn(absl::StrCat("cohesion: ", cohesion));
    const double critical = 4 * cohesion / (1500 * kG) * std::tan(60 * kDegree);
    runouts.emplace_back(0.1 / critical, Runout(run));
    return runouts.back().second;
  };
  plot.ExpectBelow("runout in widths, at 0.35 of the critical height", runout(600), 0.01);
  if (Comparison::Recording()) {
    for (const double cohesion : {280.0, 160.0}) plot.Report("at 0.76 and 1.3 times it", runout(cohesion));
  }
  plot.ExpectAbove("at 3.5 times it", runout(60), 0.3);
  plot.Reference("Terzaghi's limit", {{1, 0}, {1, Largest(runouts)}});
  plot.Simulated("Orrery", runouts, Drawn::kDots);
}

// The slope, in degrees, at which half of a ridge 0.08 m high comes to rest.
double RestingSlope(double friction_degrees, double starting_degrees) {
  constexpr double kCell = 0.005;
  std::string fills;
  for (int layer = 0; layer < 30; ++layer) {
    const double z = layer * kCell / 2;
    fills +=
        BoxFill({0, 0, z}, {(0.08 - z) / std::tan(starting_degrees * kDegree), 2 * kCell, z + kCell / 2});
  }
  const std::string sand =
      absl::StrCat("sand: {youngs_modulus: 1e5, friction_degrees: ", friction_degrees, "}");
  Simulation run =
      MpmScene{{0.4, 2 * kCell, 0.1}, kCell, 1, MaterialOf(sand, fills), "ground: {friction: 2}"}.Start();
  const std::vector<Vec3> positions = run.Step().Rows("position");
  const auto width_at = [&](double z) {  // from the particles in a layer 0.01 m thick
    const auto count =
        std::ranges::count_if(positions, [&](const Vec3& p) { return std::abs(p.z - z) < 0.005; });
    return static_cast<double>(count) * kCell / 2 / 16;
  };
  return std::atan(0.03 / (width_at(0.015) - width_at(0.045))) / kDegree;
}

// By Rankine's theory none is steeper than the friction angle. A flow that does not dilate goes on down to
// atan(sin(angle)) (Davis 1968), and its speed takes it a little further.
TEST(MpmAccuracy, AHeapRestsALittleBelowItsFrictionAngle) {
  const auto flowing = [](double angle) { return std::atan(std::sin(angle * kDegree)) / kDegree; };
  Comparison plot({.title = "Heap of sand",
                   .setup = "it starts 6° steeper than its friction angle φ",
                   .against = "φ (Rankine), and atan(sin φ) for a flow that does not dilate (Davis 1968)",
                   .x = "friction angle φ (°)",
                   .y = "slope at rest (°)"});
  plot.Reference("φ", {{18, 18}, {42, 42}});
  plot.Reference("atan(sin φ)", Sampled(18, 42, flowing));
  Curve slopes;
  for (const double angle : {20, 30, 40}) {
    EXPECT_NEAR(RestingSlope(angle, flowing(angle) - 1), flowing(angle) - 1, 1.5);
    slopes.emplace_back(angle, RestingSlope(angle, angle + 6));
    plot.ExpectBetween(absl::StrCat("slope in degrees, at φ = ", angle, "°"), slopes.back().second,
                       flowing(angle) - 4, angle + 1);
  }
  plot.Simulated("Orrery", slopes, Drawn::kDots);
}

TEST(MpmAccuracy, WatersFrontFollowsMartinAndMoyce) {
  const double width = 0.1, cell = width / 16;
  const Vec3 water = {width, 2 * cell, 2 * width};
  Simulation run =
      MpmScene{{6 * width, water.y, 3 * width}, cell, 0.01, MaterialOf("water: {}", BoxFill({}, water))}
          .Start();
  const DamFront front =
      FollowFront(width, 0.01, [&] { return Quantile(run.Step().Rows("position"), 0, 0.999) + cell / 4; });
  Comparison plot({.title = "Dam break",
                   .setup = "16 cells wide",
                   .against = "Martin and Moyce's front (1952), for T > 0.8",
                   .x = kDamTimeAxis,
                   .y = kDamFrontAxis});
  plot.Reference("Martin and Moyce", MartinAndMoyceFront(), Drawn::kDots);
  plot.Simulated("Orrery", front.curve);
  plot.ExpectNear("largest error of the front", front.error, 0, 0.1, As::kPercent);
}

TEST(MpmAccuracy, AStirredTankKeepsItsVolume) {
  const std::string fill = BoxFill({}, {0.2, 0.2, 0.1}, {}, {0, 5, 10});
  Simulation run = MpmScene{{0.2, 0.2, 0.3}, 0.02, 1, MaterialOf("water: {bulk_modulus: 2e5}", fill)}.Start();
  Curve levels = {{0, 1}};
  for (int second = 1; second <= 10; ++second)
    levels.emplace_back(second, Mean(run.Step().Rows("position")).z / 0.05);
  Comparison plot({.title = "Stirred tank of water",
                   .setup = "5 cells deep",
                   .against = "its centre of mass, which its weight lowers by 2ρgH/(3K)",
                   .x = "time (s)",
                   .y = "height of the centre of mass / its first"});
  const double squeezed = 2 * 1000 * kG * 0.1 / (3 * 2e5);
  plot.Reference("at rest under its weight", Level(0, 10, 1 - squeezed));
  plot.Simulated("Orrery", levels, Drawn::kJoinedDots);
  plot.ExpectNear("change of height in 10 s", levels.back().second - 1, 0, 0.03, As::kPercent);
  plot.Report("what its weight accounts for", -squeezed, As::kPercent);
}

// With no lateral strain, a bar that hits a wall bears density * sound * speed, or its yield stress if that
// is less.
TEST(MpmAccuracy, MetalYieldsAtItsYieldStressAndKeepsItsDent) {
  const double density = 2700, modulus = 7e10, yield = 1e8, length = 0.06, area = 0.004 * 0.004;
  const double sound = std::sqrt(modulus / density), critical = yield / (density * sound);
  Comparison plot({.title = "Metal bar against a wall",
                   .setup = "at 0.6 and 2 times the speed at which it yields",
                   .against = "the stress ρ·c·v, or the yield stress if that is less",
                   .x = "speed / that at which it yields",
                   .y = "stress / the yield stress"});
  plot.Reference("min(ρ·c·v, yield stress)", {{0, 0}, {1, 1}, {2.4, 1}});
  for (const double share : {0.6, 2.0}) {
    const std::string metal = absl::StrCat("density: ", density, ", metal: {youngs_modulus: ", modulus,
                                           ", poisson_ratio: 0, yield_stress: ", yield, "}");
    const std::string fill = BoxFill({0.008, 0.008, 0}, {0.012, 0.012, length}, {0, 0, -share * critical});
    Simulation run =
        MpmScene{{0.02, 0.02, 0.1}, 0.002, length / sound / 4, MaterialOf(metal, fill), kWeightless}.Start();
    const double before = run.Step(1).Count("momentum_z");
    const double stress = (run.Step(2).Count("momentum_z") - before) / (length / sound / 2) / area;
    plot.Simulated("Orrery", {{share, stress / yield}}, Drawn::kDots);
    plot.ExpectNear("error of the stress", stress / yield / std::min(share, 1.0) - 1, 0, 0.05, As::kPercent);

    // Once it has left the wall, it rings about its new length.
    run.Step(40);
    double dent = 0;
    for (int step = 0; step < 32; ++step) {
      const std::vector<Vec3> positions = run.Step().Rows("position");
      dent += (length - 0.001 - Quantile(positions, 2, 1) + Quantile(positions, 2, 0)) / 32;
    }
    // The work of the yield stress along the dent is the energy that was lost.
    const double lost = density * area * length * std::pow(share * critical, 2) / 2 -
                        run.Count("kinetic_energy") - run.Count("elastic_energy");
    if (share > 1) {
      plot.ExpectNear("work along the dent, of the energy lost", dent * yield * area / lost, 1, 0.2,
                      As::kPercent);
    } else {
      EXPECT_NEAR(dent, 0, 1e-4 * length);
      EXPECT_THAT(run.All("plastic_strain"), testing::Each(0));
    }
  }
}

// Its mean speed is g sin(slope) depth^2 / (3 viscosity).
TEST(MpmAccuracy, AViscousFilmReachesNusseltsSpeed) {
  const double depth = 0.01, viscosity = 0.002, slope = 20 * kDegree, cell = depth / 5;
  const std::string honey = absl::StrCat("viscous: {bulk_modulus: 5e4, viscosity: ", viscosity, "}");
  Simulation run =
      MpmScene{{0.25, 2 * cell, 0.03},
               cell,
               0.15,
               MaterialOf(honey, BoxFill({}, {0.2, 2 * cell, depth})),
               "ground: {friction: 10}, gravity: " + Text(kG * Vec3{std::sin(slope), 0, -std::cos(slope)})}
          .Start();
  const std::vector<Vec3> positions = run.Step().Rows("position"), velocities = run.Rows("velocity");
  const double mean = kG * std::sin(slope) * depth * depth / (3 * viscosity);
  std::vector<Vec3> middle;
  Curve profile;
  for (size_t i = 0; i < positions.size(); ++i) {
    if (std::abs(positions[i].x - 0.12) >= 0.02) continue;
    middle.push_back(velocities[i]);
    profile.emplace_back(positions[i].z / depth, velocities[i].x / mean);
  }
  Comparison plot({.title = "Viscous film on a slope",
                   .setup = "5 cells deep",
                   .against = "Nusselt's parabola",
                   .x = "height / the depth",
                   .y = "speed / Nusselt's mean"});
  plot.Reference("Nusselt", Sampled(0, 1, [](double z) { return 1.5 * z * (2 - z); }));
  plot.Simulated("particles", profile, Drawn::kDots);
  plot.ExpectNear("error of the mean speed", Mean(middle).x / mean - 1, 0, 0.1, As::kPercent);
}

TEST(MpmAccuracy, SnowThatIsPackedHardensAndPacksLess) {
  const auto packed = [](double hardening) {
    const std::string snow = absl::StrCat("density: 400, snow: {hardening: ", hardening, "}");
    Simulation run =
        MpmScene{{0.02, 0.02, 0.3}, 0.01, 0.1, MaterialOf(snow, BoxFill({}, {0.02, 0.02, 0.2}, {0, 0, -2}))}
            .Start();
    const std::vector<double> ratios = run.Step().All("volume_ratio");
    return *std::ranges::min_element(ratios);
  };
  EXPECT_LT(packed(10), 0.9);
  EXPECT_GT(packed(10), packed(1) + 0.1);
}

}  // namespace
}  // namespace orrery::test
