// Finds which bodies act on each other, puts them to sleep and wakes them, and says how many substeps they
// need.
#pragma once

#include "server/physics/rigid/model.h"

namespace orrery::rigid {

// Islands that take the same substeps, and are solved together. Nothing else touches their bodies.
struct Group {
  int substeps = 1;
  std::vector<uint32_t> bodies, pairs, joints;
  std::vector<std::vector<uint32_t>> floating;  // the bodies of each island that nothing holds
};

// A group with more bodies than this is one island, and is worth sharing among threads.
inline constexpr size_t kGroupBodies = 400;

struct IslandRules {
  bool sleep = true;
  int substeps = 0;  // in each step; 0 chooses them by load
};

// Wakes the bodies whose islands have these beds.
void WakeBeds(Model& model, std::vector<uint32_t> beds);

// Makes Model::moving agree with Model::is_moving.
void ListMoving(Model& model);

class Islands {
 public:
  // After the narrow phase. Those that fall asleep stay among the moving until the broad phase has seen them
  // stand.
  std::vector<Group> Find(Model& model, const IslandRules& rules, double dt);

  // The bodies with no contact and no joint, which are in no group.
  const std::vector<uint32_t>& loners() const { return loners_; }

 private:
  struct Island {
    size_t bodies = 0, links = 0, loaded = 0;
    double still_time = HUGE_VAL, pace = 0;
    double strain = 0, most_strain = 0, joint_strain = 0, tumble = 0;
    int64_t substeps = 0;
    bool is_held = false;
    uint32_t group = kNone, floating = kNone;
  };

  uint32_t Root(uint32_t body);
  void WakeTouched(Model& model);
  void Join(Model& model);
  void Survey(const Model& model);
  static double Pace(const Island& island);
  static size_t ChooseTier(Island& island, double dt);

  Island& IslandOf(uint32_t a, uint32_t b) { return islands_[numbers_[parents_[a] != kNone ? a : b]]; }

  std::vector<uint32_t> parents_;  // kNone for a body that is not dynamic and awake
  std::vector<uint32_t> numbers_;  // of each body's island
  std::vector<uint32_t> awake_, pairs_, joints_, loners_;
  std::vector<Island> islands_;
};

}  // namespace orrery::rigid
