// Families of robots, which the lanes step. The general solver is a second method for the same laws.
#include "tests/server/physics/families/trees.h"

namespace orrery::test {
namespace {

constexpr const char* kAsRobot = "articulations: [{}], ";

// A fixed body that touches nothing, but has a restitution, keeps a scene out of the lanes.
constexpr const char* kOutsider =
    "{shape: {sphere: {radius: 1}}, fixed: true, collision_mask: 0, restitution: 1}, ";

double LargestDifference(const std::vector<double>& a, const std::vector<double>& b) {
  double largest = a.size() == b.size() ? 0 : HUGE_VAL;
  for (size_t i = 0; i < std::min(a.size(), b.size()); ++i)
    largest = std::max(largest, std::abs(a[i] - b[i]));
  return largest;
}

ORRERY_FAMILY(
    RobotFamily, AFreeTreeFollowsTheGeneralSolver,
    "A tree that swings or tumbles has the motion and the joint forces that the general solver finds.") {
  const double size = c.LogUniform("size", 0.01, 10), spin = std::sqrt(kG / size), dt = FrameTime(c);
  const std::string tree =
      RandomTree(c, size, c.Integer("count", 2, 6), c.OneOf("is free", {false, true}), spin);
  c.Start(dt, "rigid: {substeps: 200}, ", tree);
  Simulation& general = c.RunUntil(std::max(2 / spin, dt));
  const std::vector<double> places = general.All("position"), forces = general.All("joint_force"),
                            torques = general.All("joint_torque");
  const double weight = general.Count("mass") * kG;
  c.Start(dt, kAsRobot, tree);
  Simulation& run = c.RunUntil(std::max(2 / spin, dt));
  c.ExpectBelow("difference of places / size", LargestDifference(run.All("position"), places) / size, 1e-3);
  c.ExpectBelow("difference of forces / weight", LargestDifference(run.All("joint_force"), forces) / weight,
                0.01);
  c.ExpectBelow("difference of torques",
                LargestDifference(run.All("joint_torque"), torques) / (weight * size), 0.01);
}

ORRERY_FAMILY(RobotFamily, BiasForcesHoldATreeStill,
              "An arm whose efforts are its bias forces does not move.") {
  const double l = c.LogUniform("length", 0.01, 10);
  const int count = c.Integer("count", 2, 7);
  Vec3 anchor = c.Point("place", 20);
  std::string bodies, joints, efforts;
  for (int i = 0; i < count; ++i) {
    const Vec3 way = l * c.Direction(Yaml("way ", i));
    bodies += Yaml("\n  {", SphereShape(l / 10),
                   ", collision_mask: 0, mass: ", c.LogUniform(Yaml("mass ", i), 0.1, 10),
                   ", position: ", anchor + way / 2, "},");
    joints += Yaml("\n  {a: body", i, i > 0 ? Yaml(", b: body", i - 1) : "", ", anchor: ", anchor, ", ",
                   c.OneOf(Yaml("kind ", i), {"hinge", "hinge", "slider"}),
                   ": {axis: ", c.Direction(Yaml("axis ", i)), "}},");
    anchor += way;
  }
  Simulation& run = c.Start(FrameTime(c), kAsRobot, "bodies: [", bodies, "], joints: [", joints, "]");
  for (const double force : run.All("bias_force")) efforts += Yaml(" efforts: ", force);
  Case::Require(run.Command("drive_robot {" + efforts + "}").empty(), "it takes the efforts");
  for (const double position : c.RunUntil(std::sqrt(l / kG)).All("qpos"))
    c.ExpectBelow("move", std::abs(position), 1e-9);
}

// A trunk on legs of two links each, whose hips and knees have `drive`. Its feet just touch the ground.
std::string Walker(Case& c, double size, double mass, const std::string& drive,
                   const std::string& others = "") {
  const Pose frame = {GroundPlace(c, 10 * size), c.Heading("heading")};
  const double radius = 0.05 * size;
  std::string bodies =
      Yaml("{name: trunk, ", BoxShape(size * Vec3{1.2, 0.6, 0.2}), ", mass: ", mass,
           ", position: ", frame * Vec3{0, 0, 0.8 * size + radius}, ", rotation: ", frame.rotation, "},");
  std::string joints, sensors;
  for (int leg = 0; leg < 4; ++leg) {
    const Vec3 foot = frame * Vec3{(leg % 2 - 0.5) * size, (leg < 2 ? 0.4 : -0.4) * size, radius};
    const std::array<Vec3, 3> ends = {foot + Vec3{0, 0, 0.8 * size},
                                      foot + frame.rotation * (size * Vec3{-0.2, 0, 0.4}), foot};
    for (int part = 0; part < 2; ++part) {
      const Vec3 way = ends[part + 1] - ends[part];
      bodies += Yaml("\n  {name: link", 2 * leg + part, ", shape: {capsule: {radius: ", radius,
                     ", length: ", Norm(way), "}}, mass: ", mass / 20,
                     ", friction: 1, position: ", ends[part] + way / 2,
                     ", rotation: ", Quat::FromZ(Unit(way)), "},");
      joints += Yaml("\n  {a: link", 2 * leg + part,
                     ", b: ", part == 0 ? Yaml("trunk") : Yaml("link", 2 * leg), ", anchor: ", ends[part],
                     ", hinge: {axis: ", frame.rotation * Vec3{0, 1, 0}, ", ", drive, "}},");
    }
    sensors += Yaml("{name: foot", leg, ", touch: {body: link", 2 * leg + 1, "}}, ");
  }
  return Yaml("ground: {friction: 1}, bodies: [", bodies, others, "], joints: [", joints, "], sensors: [",
              sensors, "{name: imu, imu: {body: trunk}}]");
}

std::string Actuator(double stiffness, double time) {
  return Yaml("actuator: {stiffness: ", stiffness, ", damping: ", stiffness * time,
              ", max_effort: ", stiffness, "}");
}

ORRERY_FAMILY(
    RobotFamily, AQuadrupedsFeetCarryItsWeight,
    "The touch sensors of a quadruped that stands add up to its weight, and its IMU reads gravity.") {
  const double size = c.LogUniform("size", 0.05, 2), mass = c.LogUniform("mass", 0.1, 500),
               time = std::sqrt(size / kG);
  const std::string drive = Actuator(c.LogUniform("stiffness", 2, 50) * mass * kG * size, time / 2);
  Simulation& run =
      c.Start(FrameTime(c), kAsRobot, Walker(c, size, mass, drive, c.OneOf("solver", {"", "", kOutsider})));
  const double weight = run.Count("mass") * kG;
  for (c.RunUntil(10 * time); c.StepBefore(10 * time + 1.5);) {
    run.Group(1);
    c.ExpectClose("load on the feet", run["foot0"] + run["foot1"] + run["foot2"] + run["foot3"], weight,
                  0.005);
    const std::vector<double> imu = run.All("imu");
    c.ExpectClose("the IMU's acceleration", Norm(Vec3{imu[0], imu[1], imu[2]}), kG, 0.005);
    run.Group(0);
  }
}

ORRERY_FAMILY(
    RobotFamily, AWalkerFallsAsInTheGeneralSolver,
    "A quadruped whose joints are too weak sinks onto its limits as it does in the general solver.") {
  const double size = c.LogUniform("size", 0.2, 2), mass = c.LogUniform("mass", 0.1, 500),
               time = std::sqrt(size / kG), dt = FrameTime(c);
  const double torque = mass * kG * size;
  const std::string walker = Walker(
      c, size, mass,
      Yaml("min_degrees: -30, max_degrees: 30, damping: ", c.Uniform("damping", 0.02, 0.1) * torque * time));
  std::vector<double> heights;
  for (Simulation& general = c.Start(dt, "rigid: {substeps: 100}, ", walker); c.StepBefore(3 * time);)
    heights.push_back(general.Row("position").z);
  Simulation& run = c.Start(dt, kAsRobot, walker);
  for (const double height : heights)
    c.ExpectNear("height / size", run.Step().Row("position").z / size, height / size, 0.01);
  Case::Require(heights.back() < 0.8 * size, "it sinks");
}

ORRERY_FAMILY(RobotFamily, TheResultHardlyDependsOnDt,
              "A driven quadruped gets to the same place with any dt.") {
  const double size = c.LogUniform("size", 0.2, 2), mass = c.LogUniform("mass", 0.1, 500);
  const std::string walker = Walker(c, size, mass, Actuator(3 * mass * kG * size, std::sqrt(size / kG) / 3));
  std::string controls;
  for (int i = 0; i < 8; ++i) controls += Yaml(" controls: ", c.Uniform(Yaml("target ", i), -0.15, 0.15));
  std::vector<std::vector<double>> ends;
  for (const double dt : {0.4, 0.4 / c.Integer("steps", 5, 400)}) {
    Case::Require(c.Start(dt, kAsRobot, walker).Command("drive_robot {" + controls + "}").empty(),
                  "it takes the controls");
    ends.push_back(c.RunUntil(0.8).All("position"));
  }
  c.ExpectBelow("difference of places / size", LargestDifference(ends[0], ends[1]) / size, 0.01);
}

ORRERY_FAMILY(RobotFamily, AThrownTreeGainsNoEnergy,
              "A limp quadruped that is thrown at the ground never gains energy, and does not sink in.") {
  const double size = c.LogUniform("size", 0.1, 2), mass = c.LogUniform("mass", 0.1, 500),
               speed = std::sqrt(kG * size);
  Simulation& run =
      c.Start(FrameTime(c), kAsRobot, Walker(c, size, mass, "min_degrees: -50, max_degrees: 50"));
  std::vector<double> state = run.All("qpos");
  state[2] += size;
  std::string fields;
  for (const double position : state) fields += Yaml(" qpos: ", position);
  for (int i = 0; i < 14; ++i)
    fields += Yaml(" qvel: ", c.Uniform(Yaml("speed ", i), -2, 2) * (i < 3 ? speed : speed / size));
  Case::Require(run.Command("set_robot {" + fields + "}").empty(), "it takes the state");
  const double start = run.Energy();
  for (double least = start; c.StepBefore(15 * size / speed);) {
    c.ExpectBelow("gain of energy", (run.Energy() - least) / start, 0.003);
    c.ExpectBelow("overlap / radius", run.Count("max_penetration") / (0.05 * size), 0.05);
    least = std::min(least, run.Energy());
  }
}

ORRERY_FAMILY(
    RobotFamily, ASpringWithFrictionDecaysByCoulombsLaw,
    "A slider with a spring and dry friction, on its joint or on a tendon, loses 4 F / k in each period.") {
  const double mass = c.LogUniform("mass", 0.01, 100), rate = c.LogUniform("rate", 3, 60),
               reach = c.LogUniform("reach", 0.01, 1);
  const double stiffness = mass * rate * rate,
               friction = stiffness * reach / c.Uniform("reach / dead band", 10, 40);
  const double ratio = c.OneOf("coefficient", {1.0, 1.0, -0.3, 4.0}), period = 2 * kPi / rate;
  const std::string spring = Yaml("stiffness: ", stiffness / (ratio * ratio), ", rest: ", ratio * reach,
                                  ", friction: ", friction / std::abs(ratio));
  Simulation& run = c.Start(
      period / c.Integer("steps", 2, 30), kAsRobot, "bodies: [{", SphereShape(reach), ", mass: ", mass, "}, ",
      c.OneOf("solver", {"", kOutsider}), "], joints: [{name: j, a: body0, slider: {axis: [1, 0, 0], ",
      ratio == 1 ? spring : "", "}}], tendons: [{name: t, terms: [{joint: j, coefficient: ", ratio, "}], ",
      ratio == 1 ? "" : spring, "}]");
  c.RunUntil(2 * period);
  c.ExpectNear("loss / reach", run["qpos"] / reach, 8 * friction / stiffness / reach, 0.01);
}

ORRERY_FAMILY(RobotFamily, ATendonCouplesItsJoints,
              "Weights on a rope over pulleys, as a tendon at its limit, move as Atwood's machine does.") {
  const int count = c.Integer("count", 2, 5);
  std::string bodies, joints, terms;
  std::vector<double> masses, ratios;
  double pull = 0, give = 0;
  for (int i = 0; i < count; ++i) {
    masses.push_back(c.LogUniform(Yaml("mass ", i), 0.1, 10));
    ratios.push_back(c.Uniform(Yaml("coefficient ", i), 0.3, 3));
    bodies += Yaml("{", SphereShape(0.1), ", mass: ", masses[i], ", position: [", i, ", 0, 0]}, ");
    joints += Yaml("{a: body", i, ", slider: {axis: [0, 0, -1]}}, ");
    terms += Yaml("{joint: joint", i, ", coefficient: ", ratios[i], "}, ");
    pull += ratios[i] * kG;
    give += ratios[i] * ratios[i] / masses[i];
  }
  Simulation& run =
      c.Start(FrameTime(c), c.OneOf("solver", {"", kAsRobot}), "bodies: [", bodies, "], joints: [", joints,
              "], tendons: [{name: rope, max: 0, terms: [", terms, "]}]");
  const std::vector<double> falls = c.RunUntil(0.5).All("joint_position");
  for (int i = 0; i < count; ++i) {
    const double lift = ratios[i] * pull / give;
    c.ExpectNear("acceleration / g", 2 * falls[i] / math::Squared(run.time()) / kG, 1 - lift / masses[i] / kG,
                 1e-3);
    c.ExpectClose("the joint's force", run.Row("joint_force", i).z, lift, 1e-3);
  }
}

ORRERY_FAMILY(RobotFamily, AnImuOnAPendulumReadsItsTension,
              "An IMU on a pendulum reads the centripetal and the tangential acceleration, less gravity.") {
  const double length = c.LogUniform("length", 0.05, 5), angle = c.Uniform("angle", 0.3, 2.5),
               share = c.Uniform("place of the IMU", 0.2, 2);
  const Quat turn = Quat::Turn({0, angle, 0});
  Simulation& run =
      c.Start(FrameTime(c), c.OneOf("solver", {"", kAsRobot}), "bodies: [{", SphereShape(length / 10),
              ", mass: 2, position: ", turn * Vec3{0, 0, -length}, ", rotation: ", turn,
              "}], joints: [{a: body0, anchor: [0, 0, 0], hinge: {axis: [0, 1, 0]}}], ",
              "sensors: [{name: imu, imu: {body: body0, position: [0, 0, ", (1 - share) * length,
              "]}}, {name: load, force_torque: {joint: joint0}}]");
  while (c.StepBefore(6 * std::sqrt(length / kG))) {
    const double now = angle + run.Group(0)["joint_position"], spin = run["joint_speed"],
                 gain = -kG * std::sin(now) / (1.004 * length);
    const std::vector<double> imu = run.Group(1).All("imu");
    c.ExpectNear("along / g", imu[2] / kG, share * length * spin * spin / kG + std::cos(now), 2e-3);
    c.ExpectNear("across / g", imu[0] / kG, -share * length * gain / kG - std::sin(now), 2e-3);
    c.ExpectNear("the gyroscope", imu[4], spin, 1e-9);
    c.ExpectNear("tension / weight", run.All("load")[2] / (2 * kG), length * spin * spin / kG + std::cos(now),
                 2e-3);
  }
}

ORRERY_FAMILY(
    RobotFamily, AFacetedBallRollsDownASlope,
    "A hull with many facets, as a mesh robot's foot is, rolls without slipping and without sinking in.") {
  const double radius = c.LogUniform("radius", 0.02, 0.5), slope = c.Uniform("slope", 0.2, 0.35);
  std::string vertices;
  constexpr int kCount = 400;
  for (int i = 0; i < kCount; ++i) {
    const double z = 1 - (2.0 * i + 1) / kCount, across = std::sqrt(1 - z * z),
                 turn = i * kPi * (3 - std::sqrt(5));
    vertices += Yaml(radius * across * std::cos(turn), ", ", radius * across * std::sin(turn), ", ",
                     radius * z, ", ");
  }
  Simulation& run =
      c.Start(FrameTime(c), kAsRobot, "gravity: ", kG * Vec3{std::sin(slope), 0, -std::cos(slope)},
              ", ground: {friction: 1}, bodies: [{shape: {hull: {vertices: [", vertices,
              "]}}, friction: 1, position: [0, 0, ", radius, "], rotation: ", c.Rotation("turn"), "}]");
  while (c.StepBefore(4 * std::sqrt(radius / kG)))
    c.ExpectBelow("overlap / radius", run.Count("max_penetration") / radius, 0.005);
  c.ExpectClose("speed", run.Row("velocity").x, kG * std::sin(slope) / 1.4 * run.time(), 0.15);
  c.ExpectClose("speed of the rim", radius * run.Row("angular_velocity").y, run.Row("velocity").x, 0.05);
}

}  // namespace
}  // namespace orrery::test
