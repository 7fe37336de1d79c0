// The inputs and outputs of a solver's loader. A loader checks its part of a scene, and estimates its cost.
// It makes a MemoryClaim for each large allocation. Claims that it keeps, as in its definitions, are added to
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
#include "server/world/coupling/registry.h"
#include "server/world/load/scene_check.h"

namespace orrery {

struct BodyCatalog;
class SolverControl;

// The fields that all solvers share, with their defaults applied.
struct Setting {
  double dt = 1.0 / 60;
  Vec3 gravity = {0, 0, -9.81};
  std::optional<Aabb> domain;  // It is also absent if the scene's domain has errors.
  double wall_friction = 0;
  std::optional<Wall> ground;
  ForceFields force_fields;
  // Set for the loaders that run after LoadBodies: the bodies' names and, if the scene has matter that
  // touches them, their colliders at the start.
  std::shared_ptr<const BodyCatalog> catalog;
  std::vector<Collider> bodies;

  // Returns the ground and the domain's sides. Of the ground and the domain's floor, only the higher is
  // included.
  std::vector<Wall> Walls() const;

  // Whether the ground is the first of those.
  bool StandsOnGround() const { return ground && (!domain || ground->position >= domain->min.z); }
};

// A session holds this many frames at a time: one on its way to the caller, and the next.
inline constexpr int kFramesHeld = 2;

// A particle in a frame has a position, a velocity and an id.
inline constexpr double kFrameBytesPerParticle = 7 * 4;

struct SolverPlan {
  std::optional<MatterKind> kind;  // Set for a MatterSolver.
  double bytes = 0;                // The solver's whole memory. The next three are parts of it.
  double frame_bytes = 0;          // For kFramesHeld frames with the default arrays.
  double model_bytes = 0;          // Shared by all solvers that are made from this plan.
  double metered_bytes = 0;        // What the solver's claims may use before it has to ask for more.
  std::vector<v1::GroupEstimate> groups;

  // The field that does most to decide `bytes`, and what to say when they must fall to `allowed`.
  std::string size_path;
  std::function<std::string(double allowed)> advise;

  // Set when the solver could not hold the scene whatever the memory.
  std::optional<v1::Problem> too_large;

  // Factories, which any thread may call any number of times. `control` is set only for a solver with
  // commands of its own.
  std::function<std::unique_ptr<Solver>(Executor&)> make;
  std::function<std::unique_ptr<SolverControl>(std::unique_ptr<Solver>)> control;

  // A shared_ptr to the constant definition that `make` builds from, for what looks at several solvers.
  std::any definition;

  // Returns that definition, or null if it is of another type.
  template <typename Def>
  const Def* Definition() const {
    const auto* const shared = std::any_cast<std::shared_ptr<const Def>>(&definition);
    return shared != nullptr ? shared->get() : nullptr;
  }

  // Set when the solver is that of the rigid bodies.
  std::shared_ptr<const BodyCatalog> catalog;
  std::vector<Collider> bodies;  // These move to Setting::bodies.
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
