// What a solver's loader gets and gives. A loader checks its part of a scene and says what it will cost; it
// claims what it allocates that is large. What it has claimed and keeps, as in its definitions, is added to
// the scene's memory.
#pragma once

#include <any>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "orrery/v1/scene.pb.h"
#include "orrery/v1/service.pb.h"
#include "server/physics/geometry/region.h"
#include "server/physics/geometry/wall.h"
#include "server/physics/solver/collider.h"
#include "server/physics/solver/solver.h"
#include "server/world/load/scene_check.h"

namespace orrery {

struct BodyCatalog;
class SolverControl;

// The fields that all solvers share, with their defaults applied.
struct Setting {
  double dt = 1.0 / 60;
  Vec3 gravity = {0, 0, -9.81};
  std::optional<Aabb> domain;  // absent too when the scene's is bad
  double wall_friction = 0;
  std::optional<Wall> ground;
  // For the loaders after that of the bodies, if the scene has matter that touches them: their names, and
  // those that touch anything as they start.
  std::shared_ptr<const BodyCatalog> catalog;
  std::vector<Collider> bodies;

  // The ground and the domain's sides. Of two floors, the higher.
  std::vector<Wall> Walls() const;
};

// A session holds this many frames at a time: one on its way to the caller, and the next.
inline constexpr int kFramesHeld = 2;

// Position, velocity and id.
inline constexpr double kFrameBytesPerParticle = 7 * 4;

struct SolverPlan {
  double bytes = 0;          // in all
  double frame_bytes = 0;    // the part of them that is for kFramesHeld frames with the default arrays
  double model_bytes = 0;    // the part that all solvers made from this plan share
  double metered_bytes = 0;  // the part that the solver's claims may use before it has to ask for more
  std::vector<v1::GroupEstimate> groups;

  // The field that does most to decide `bytes`, and what to say when they must fall to `allowed`.
  std::string size_path;
  std::function<std::string(double allowed)> advise;

  // Set when the solver could not hold the scene whatever the memory.
  std::optional<v1::Problem> too_large;

  // Any thread may call these, any number of times. The second is only for a solver with commands of its own.
  std::function<std::unique_ptr<Solver>(Executor&)> make;
  std::function<std::unique_ptr<SolverControl>(std::unique_ptr<Solver>)> control;

  // A shared_ptr to the constant definition that `make` builds from, for the converters of old snapshots.
  std::any definition;

  // Set when the solver is that of the rigid bodies.
  std::shared_ptr<const BodyCatalog> catalog;
  std::vector<Collider> bodies;  // for Setting
};

// Returns a plan for each solver that its part of the scene needs, unless that has errors.
using Loader = std::vector<SolverPlan> (*)(const v1::Scene& scene, const Setting& setting, SceneCheck& check);

std::vector<SolverPlan> LoadLiquids(const v1::Scene& scene, const Setting& setting, SceneCheck& check);

std::vector<SolverPlan> LoadEquations(const v1::Scene& scene, const Setting& setting, SceneCheck& check);

std::vector<SolverPlan> LoadPointMasses(const v1::Scene& scene, const Setting& setting, SceneCheck& check);

std::vector<SolverPlan> LoadBodies(const v1::Scene& scene, const Setting& setting, SceneCheck& check);

std::vector<SolverPlan> LoadMpm(const v1::Scene& scene, const Setting& setting, SceneCheck& check);

std::vector<SolverPlan> LoadGridFluid(const v1::Scene& scene, const Setting& setting, SceneCheck& check);

std::vector<SolverPlan> LoadSoft(const v1::Scene& scene, const Setting& setting, SceneCheck& check);

}  // namespace orrery
