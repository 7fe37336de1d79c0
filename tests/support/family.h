// A family is a law of physics, and a seeded generator of the scenes in which it must hold. Each seed gives
// one case. docs/testing.md shows how to write and run one.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "server/physics/math/rotation.h"
#include "tests/support/simulation.h"

namespace orrery::test {

// A part of a scene's text. A number keeps all its digits, so the scene is exactly the one that the law
// assumes.
struct YamlPart {
  explicit YamlPart(const char* words) : text(words) {}
  explicit YamlPart(std::string words) : text(std::move(words)) {}
  explicit YamlPart(int number);
  explicit YamlPart(double number);
  explicit YamlPart(const Vec3& vector);
  explicit YamlPart(const Aabb& box);
  explicit YamlPart(const Quat& rotation);

  std::string text;
};

template <typename... Parts>
std::string Yaml(const Parts&... parts) {
  std::string text;
  (text.append(YamlPart(parts).text), ...);
  return text;
}

// What came of a case. It describes the measure with the largest error over its tolerance.
struct Outcome {
  bool passed() const { return error <= 1; }

  double error = 0;        // In tolerances. It is infinite if the case did not run to its end.
  std::string summary;     // One line with the measure's name, and its measured and expected values.
  std::string scene_file;  // YAML that runs up to the step at which the measure was taken.
};

class Case;

struct Family {
  std::string name() const { return suite + "." + test; }

  std::string suite, test, law;
  std::function<void(Case&)> body;
  std::string more_fields;  // They come before those of each of its scenes.
  bool is_as_mpm = false;   // Whether its one liquid, which ends each scene, becomes a material of `mpm`.
};

// Is given a scene file before each scene is built, in case that ends the process.
using SceneObserver = std::function<void(const std::string&)>;

// A case fails if it throws, as for a refused scene or a failed step, or if it measures nothing.
Outcome RunCase(const Family& family, int seed, const SceneObserver& observer = nullptr);

class Case {
 public:
  // A draw depends only on the family, the seed and its own name, so adding one changes no other. Each name
  // may be drawn once. Numbers are rounded to four digits, so that scene files are easy to read.
  double Uniform(const std::string& name, double low, double high);
  double LogUniform(const std::string& name, double low, double high);
  int Integer(const std::string& name, int low, int high);  // Both ends are included.
  Vec3 Point(const std::string& name, double reach);        // Each coordinate is within `reach` of 0.
  Vec3 Direction(const std::string& name);                  // It is uniform on the unit sphere.
  Quat Heading(const std::string& name);                    // It is a turn about Z.
  Quat Rotation(const std::string& name);
  template <typename T>
  T OneOf(const std::string& name, std::initializer_list<T> choices) {
    return choices.begin()[Integer(name, 0, static_cast<int>(choices.size()) - 1)];
  }

  // Builds a world from the fields of a scene, and ends the one before. A scene file cannot hold commands,
  // so a family gives none.
  template <typename... Parts>
  Simulation& Start(double dt, const Parts&... fields) {
    return Build(dt, Yaml(fields...));
  }

  // Takes a step and returns true, unless the world is already within half a step of that time.
  bool StepBefore(double time);
  Simulation& RunUntil(double time);

  // The measures. Each may be taken at many steps. One that is not a number fails.
  void ExpectNear(const std::string& name, double measured, double expected, double tolerance);
  // The tolerance is a share of the expected value.
  void ExpectClose(const std::string& name, double measured, double expected, double share);
  // For an error or a gain, whose expected value is 0 or less.
  void ExpectBelow(const std::string& name, double measured, double limit);

  // For what the scene must do if the measures are to mean anything. It ends the case as a failure.
  static void Require(bool condition, const std::string& what);

 private:
  friend Outcome RunCase(const Family& family, int seed, const SceneObserver& observer);

  Case(const Family& family, int seed, SceneObserver observer)
      : family_(family), seed_(seed), observer_(std::move(observer)) {}

  Simulation& Build(double dt, std::string fields);
  double Share(const std::string& name);
  double Keep(const std::string& name, double value);
  void Record(double error, const std::string& summary, int64_t steps);
  void Measure(const std::string& name, double measured, double expected, double tolerance, double error);
  int64_t StepsTaken() const;
  std::string SceneFileText(const std::string& summary, int64_t steps) const;

  const Family& family_;
  const int seed_;
  const SceneObserver observer_;
  std::set<std::string> drawn_names_;
  std::string drawn_values_;  // As lines of a comment.
  double dt_ = 1;
  std::string fields_;
  std::unique_ptr<Simulation> run_;
  Outcome worst_ = {.error = -1};
};

// All that ORRERY_FAMILY has defined in this program, in order of name. Each family of rigid bodies or joints
// has a twin, such as JointFamilyAsRobot, whose scenes have an articulation. The lanes step those where they
// can. Some of the liquid's have one in FlipFamilyAsMpm.
const std::vector<Family>& AllFamilies();
bool RegisterFamily(Family family);

// Bits differ between SIMD targets, and a case near its tolerance may pass on only some. So the families run
// on AVX2 wherever the CPU has it. Returns whether it has.
bool PinTargetOfKnownFailures();

}  // namespace orrery::test

// Defines the family `suite.name`. The body that follows has its case as `c`.
#define ORRERY_FAMILY(suite, name, law)                                  \
  void suite##name(::orrery::test::Case& c);                             \
  const bool k##suite##name##IsRegistered =                              \
      ::orrery::test::RegisterFamily({#suite, #name, law, suite##name}); \
  void suite##name(::orrery::test::Case& c)
