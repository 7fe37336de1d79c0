#include "tests/support/family.h"

#include <algorithm>
#include <charconv>
#include <regex>

#include "absl/strings/str_replace.h"
#include "server/physics/math/simd_target.h"
#include "tests/support/draws.h"

namespace orrery::test {
namespace {

std::vector<Family>& Registry() {
  static std::vector<Family> families;
  return families;
}

std::string OnOneLine(const std::string& text) { return absl::StrReplaceAll(text, {{"\n", " "}}); }

}  // namespace

YamlPart::YamlPart(int number) : text(std::to_string(number)) {}

YamlPart::YamlPart(double number) {
  std::array<char, 32> digits;
  text.assign(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
}

YamlPart::YamlPart(const Vec3& vector) : text(Yaml("[", vector.x, ", ", vector.y, ", ", vector.z, "]")) {}

YamlPart::YamlPart(const Aabb& box) : text(Yaml("{min: ", box.min, ", max: ", box.max, "}")) {}

YamlPart::YamlPart(const Quat& rotation) {
  const Vec3 turn = rotation.AsTurn();
  const Vec3 axis = Norm(turn) > 0 ? Unit(turn) : Vec3{0, 0, 1};
  text = Yaml("{axis: ", axis, ", degrees: ", Norm(turn) / kDegree, "}");
}

double Case::Share(const std::string& name) {
  if (!drawn_names_.insert(name).second) throw std::logic_error("the family draws \"" + name + "\" twice");
  return NamedRandom(seed_, family_.name(), name);
}

double Case::Keep(const std::string& name, double value) {
  const std::string digits = absl::StrFormat("%.4g", value);
  absl::StrAppend(&drawn_values_, "#   ", name, ": ", digits, "\n");
  return std::stod(digits);
}

double Case::Uniform(const std::string& name, double low, double high) {
  return Keep(name, low + (high - low) * Share(name));
}

double Case::LogUniform(const std::string& name, double low, double high) {
  return Keep(name, low * math::Pow(high / low, Share(name)));
}

int Case::Integer(const std::string& name, int low, int high) {
  const int value = low + static_cast<int>((high - low + 1) * Share(name));
  absl::StrAppend(&drawn_values_, "#   ", name, ": ", value, "\n");
  return value;
}

Vec3 Case::Point(const std::string& name, double reach) {
  return {Uniform(name + " x", -reach, reach), Uniform(name + " y", -reach, reach),
          Uniform(name + " z", -reach, reach)};
}

Vec3 Case::Direction(const std::string& name) {
  const double z = Uniform(name + " z", -1, 1);
  return Heading(name + " heading") * Vec3{std::sqrt(1 - z * z), 0, z};
}

Quat Case::Heading(const std::string& name) { return Quat::Turn({0, 0, Uniform(name, -180, 180) * kDegree}); }

Quat Case::Rotation(const std::string& name) {
  const Quat tilt = Quat::FromZ(Direction(name + " axis"));
  return tilt * Heading(name + " twist");
}

Simulation& Case::Build(double dt, std::string fields) {
  run_.reset();
  dt_ = dt;
  fields_ = family_.more_fields + std::move(fields);
  if (std::smatch liquid;
      family_.is_as_mpm &&
      std::regex_search(fields_, liquid, std::regex("liquids: \\[\\{spacing: ([^,]*),"))) {
    // Its weight compresses it by at most half a percent in 30 spacings.
    const double spacing = std::stod(liquid[1]),
                 modulus = LogUniform("bulk modulus", std::max(1e5, 6e7 * spacing), 2.2e9);
    fields_ = Yaml(liquid.prefix().str(), "mpm: {cell_size: ", 2 * spacing,
                   ", materials: [{water: {bulk_modulus: ", modulus, "},", liquid.suffix().str(), "}");
  }
  const std::string text = SceneFileText("The case did not end, so the number of steps is a guess.", 1000);
  if (observer_) observer_(text);
  const absl::StatusOr<SceneFile> file = ParseSceneFile(text, "case.yaml");
  if (!file.ok()) throw std::runtime_error(file.status().ToString());
  run_ = std::make_unique<Simulation>(PlanScene(file->scene, {int64_t{4} << 30}));
  return *run_;
}

bool Case::StepBefore(double time) {
  if (run_ == nullptr) throw std::logic_error("the family steps before it starts a scene");
  if (run_->time() + dt_ / 2 >= time) return false;
  run_->Step();
  return true;
}

Simulation& Case::RunUntil(double time) {
  while (StepBefore(time)) {
  }
  return *run_;
}

void Case::ExpectNear(const std::string& name, double measured, double expected, double tolerance) {
  Measure(name, measured, expected, tolerance, std::abs(measured - expected));
}

void Case::ExpectClose(const std::string& name, double measured, double expected, double share) {
  ExpectNear(name, measured, expected, share * std::abs(expected));
}

void Case::ExpectBelow(const std::string& name, double measured, double limit) {
  Measure(name, measured, 0, limit, std::max(measured, 0.0));
}

void Case::Require(bool condition, const std::string& what) {
  if (!condition) throw std::runtime_error("it is not true that " + what);
}

void Case::Measure(const std::string& name, double measured, double expected, double tolerance,
                   double error) {
  if (!(tolerance > 0)) throw std::logic_error("the tolerance of \"" + name + "\" is not positive");
  const double tolerances = std::isfinite(measured) && std::isfinite(expected) ? error / tolerance : HUGE_VAL;
  if (tolerances <= worst_.error) return;
  Record(tolerances,
         absl::StrFormat("%s: measured %.8g, expected %.8g within %.3g", name, measured, expected, tolerance),
         StepsTaken());
}

void Case::Record(double error, const std::string& summary, int64_t steps) {
  worst_ = {error, summary, SceneFileText(summary, std::max<int64_t>(steps, 1))};
}

int64_t Case::StepsTaken() const { return run_ == nullptr ? 0 : std::llround(run_->time() / dt_); }

std::string Case::SceneFileText(const std::string& summary, int64_t steps) const {
  const std::string header = absl::StrFormat("# %s, seed %d\n# Law: %s\n# %s\n# Draws:\n%s", family_.name(),
                                             seed_, family_.law, summary, drawn_values_);
  return absl::StrCat(header, "{dt: ", Yaml(dt_), ", steps: ", steps, ",\n ", fields_, "}\n");
}

Outcome RunCase(const Family& family, int seed, const SceneObserver& observer) {
  Case c(family, seed, observer);
  try {
    family.body(c);
    if (c.worst_.error < 0) throw std::logic_error("the family measures nothing");
  } catch (const std::exception& error) {
    c.Record(HUGE_VAL, "stopped: " + OnOneLine(error.what()), c.StepsTaken() + 1);
  }
  return c.worst_;
}

bool PinTargetOfKnownFailures() { return PinSimdTarget("avx2").ok(); }

const std::vector<Family>& AllFamilies() { return Registry(); }

bool RegisterFamily(Family family) {
  if (family.suite == "RigidFamily" || family.suite == "JointFamily")
    RegisterFamily({family.suite + "AsRobot", family.test, family.law, family.body, "articulations: [{}], "});
  constexpr std::array kLawsOfMpmWater = {"WaterInARoundOrTiltedVesselFindsItsLevel",
                                          "AFloatingBodyFindsArchimedesDraught",
                                          "ABarRightsItselfOrCapsizesAsItsMetacentreSays",
                                          "AnOrificeHasTorricellisFlow",
                                          "AWeirHasRehbocksFlow",
                                          "AUTubeSwingsAtItsPeriod"};
  if (family.suite == "FlipFamily" && std::ranges::count(kLawsOfMpmWater, family.test) > 0)
    RegisterFamily({"FlipFamilyAsMpm", family.test, family.law, family.body, "", true});
  std::vector<Family>& families = Registry();
  const auto place = std::ranges::upper_bound(families, family.name(), {}, &Family::name);
  families.insert(place, std::move(family));
  return true;
}

}  // namespace orrery::test
