#include "server/world/coupling/interactions.h"

#include "absl/strings/str_cat.h"

namespace orrery {
namespace {

enum class Kind { kBodies, kLiquid, kMpm, kGrid, kCloth, kSoft, kPoints };

struct Part {
  Kind kind;
  const char *path, *name;
  bool is_there;
};

// Whether two kinds are coupled. `a` comes before `b` in the list of parts below.
bool Interact(Kind a, Kind b) {
  if (b == Kind::kPoints) return false;
  return a == Kind::kBodies || a == Kind::kCloth || a == Kind::kSoft ||
         (a == Kind::kGrid && b == Kind::kCloth);
}

}  // namespace

int CountCoupledSolvers(const v1::Scene& scene) {
  const std::array<bool, 4> needs = {!scene.liquids().empty(), scene.has_mpm(), scene.has_grid_fluid(),
                                     scene.ropes_size() + scene.cloths_size() + scene.soft_bodies_size() > 0};
  return static_cast<int>(std::ranges::count(needs, true));
}

void WarnOfUncoupled(const v1::Scene& scene, const Setting& setting, SceneCheck& check) {
  const std::array<Part, 8> parts = {
      {{Kind::kBodies, "bodies", "the bodies", !scene.bodies().empty()},
       {Kind::kLiquid, "liquids", "the liquids", !scene.liquids().empty()},
       {Kind::kMpm, "mpm", "the mpm materials", scene.has_mpm()},
       {Kind::kGrid, "grid_fluid", "the grid fluid", scene.has_grid_fluid()},
       {Kind::kCloth, "cloths", "the cloths", !scene.cloths().empty()},
       {Kind::kSoft, "ropes", "the ropes", !scene.ropes().empty()},
       {Kind::kSoft, "soft_bodies", "the soft bodies", !scene.soft_bodies().empty()},
       {Kind::kPoints, "point_masses", "the point masses", !scene.point_masses().empty()}}};
  for (size_t b = 0; b < parts.size(); ++b) {
    for (size_t a = 0; a < b; ++a) {
      if (parts[a].is_there && parts[b].is_there && !Interact(parts[a].kind, parts[b].kind))
        check.Warn(parts[b].path, absl::StrCat(parts[b].name, " and ", parts[a].name,
                                               " do not interact: they pass through each other"));
    }
  }
  if (scene.point_masses_size() > 1)
    check.Warn("point_masses", "the groups do not interact: they pass through each other");

  for (int i = 0; i < scene.cloths_size() && scene.has_grid_fluid(); ++i) {
    if (!scene.cloths(i).wind().empty())
      check.Warn(Indexed("cloths", i) + ".wind",
                 "takes the place of the grid fluid, with which this cloth does not interact");
  }

  if (!setting.ground || !setting.domain || setting.ground->position <= setting.domain->min.z) return;
  if (!scene.liquids().empty() && scene.ground().passes_liquids())
    check.Warn("ground.passes_liquids",
               "the liquids pass through the ground, and rest on the domain's floor");
  if (scene.has_grid_fluid())
    check.Warn("ground", "the grid fluid passes through it; a fixed box would stop it");
}

}  // namespace orrery
