// What the loaders of groups that are filled with particles share.
#pragma once

#include <string>
#include <vector>

#include "server/world/load/loader.h"

namespace orrery {

inline constexpr Range kSpacings{1e-9, 1e6, "m"};
inline constexpr Range kDensities{1e-3, 1e6, "kg/m^3"};
inline constexpr Range kParticleSteps{1e-12, 1e9, "s"};

// Checks the list at `path`, which must not be empty, and that each fill reaches into the domain.
std::vector<Fill> LoadFills(const std::string& path,
                            const google::protobuf::RepeatedPtrField<v1::Fill>& fills, const Setting& setting,
                            SceneCheck& check);

// Whether a list of groups, and their fills in all, are few enough to be looked at.
template <typename Group>
bool CheckGroupCounts(const std::string& path, const google::protobuf::RepeatedPtrField<Group>& groups,
                      int most, SceneCheck& check) {
  constexpr int kMaxFills = 4096;
  if (groups.size() > most) {
    check.Error(path, "must have at most " + Shown(most) + " entries, not " + Shown(groups.size()));
    return false;
  }
  int fills = 0;
  for (const Group& group : groups) fills += group.fill_size();
  if (fills > kMaxFills)
    check.Error(path, "must have at most " + Shown(kMaxFills) + " fills in all, not " + Shown(fills));
  return fills <= kMaxFills;
}

// Adds a group to the plan, from the particles that each of its fills at `path` adds. Returns their sum.
double PlanGroup(const std::string& name, const std::string& path, const std::vector<double>& particles,
                 double spacing, SolverPlan& plan, SceneCheck& check);

// How many substeps of this length a step takes. `cause` says who needs them for what, as in "the liquid
// needs substeps of 0.1 s for its speed", and `remedy` what helps beside a lower dt.
int64_t CountSubsteps(double dt, double substep, const std::string& cause, const std::string& remedy,
                      SceneCheck& check);

// Sets the plan's advice, and `too_large` if it has more particles than `most`. Its bytes must be set.
void LimitParticles(double particles, bool exact, double most, const std::string& size_name, double size,
                    SolverPlan& plan);

}  // namespace orrery
