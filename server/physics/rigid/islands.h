// Finds which bodies act on each other, puts them to sleep and wakes them, and says which solver they get.
#pragma once

#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/chunk_buffers.h"
#include "server/physics/rigid/model.h"

namespace orrery::rigid {

struct Members {
  std::vector<uint32_t> bodies, pairs, joints;
};

// Islands for the iterative solver that take the same substeps, and are solved together. Nothing else touches
// their bodies. Its own joints are those of nets.
struct Group : Members {
  int substeps = 1;
  std::vector<std::vector<uint32_t>> floating;  // the bodies of each island that nothing holds
  std::vector<Members> mechanisms;  // each with its joints, and its pairs with what is not dynamic
};

// A group with more bodies than this is one island, and is worth sharing among threads.
inline constexpr size_t kGroupBodies = 400;

struct IslandRules {
  bool sleep = true;
  int substeps = 0;  // in each step; 0 chooses them by load
};

// Wakes the bodies whose islands have these sleeping_islands.
void WakeIslands(Model& model, std::vector<uint32_t> sleeping_islands);

// Makes Model::moving agree with Model::is_moving.
void ListMoving(Model& model);

class Islands {
 public:
  // After the narrow phase. Those that fall asleep stay among the moving until the broad phase has seen them
  // stand.
  std::vector<Group> Find(Model& model, const IslandRules& rules, double dt, Executor& executor);

  // The bodies with no contact and no joint, which are in no group.
  const std::vector<uint32_t>& free_bodies() const { return free_bodies_; }

  // The islands for the direct solver.
  std::span<const Members> direct() const { return std::span(direct_).first(direct_count_); }

  // Whether a body that is awake has a contact.
  bool IsMet(uint32_t body) const { return is_met_[body] != 0; }

 private:
  struct Tally {
    void Add(const Tally& part);

    size_t bodies = 0, links = 0, loaded = 0;
    double still_time = HUGE_VAL, pace = 0;
    double strain = 0, most_strain = 0, joint_strain = 0, tumble = 0;
    int64_t substeps = 0;
    size_t mechanisms = 0;  // with the bodies that have no joint
    double couplings = 0;   // about how many pairs of dynamic bodies touch
    double lightest = HUGE_VAL, heaviest = 0;
    bool is_held = false, has_net = false;
    bool is_hard = false;     // whether it has a tree, a bounce or a great push
    bool is_hit = false;      // whether it has a hard hit with no bounce
    bool is_stirred = false;  // whether a body moves, or the iterative solver had it last
  };

  struct Island : Tally {
    uint32_t root = 0, group = kNone, floating = kNone, direct = kNone;
    bool sleeps = false;
  };

  // Items of one island that follow each other.
  struct Run {
    uint32_t island, begin, end;
    Tally tally;
  };

  // Some of the bodies, contacts or joints that are awake. The serial work reads only these, and mostly runs.
  struct Part {
    struct Ends {
      uint32_t awake, other;
    };

    void clear();
    std::span<const uint32_t> Of(const Run& run) const { return {&items[run.begin], run.end - run.begin}; }

    MeteredVector<uint32_t> items;
    MeteredVector<Ends> ends;                // of each link
    std::vector<uint32_t> sleeping_islands;  // that those disturb
    MeteredVector<Run> runs;
  };

  std::vector<uint32_t> Gather(const Model& model, Executor& executor);
  void Join(const Model& model);
  void Survey(const Model& model, Executor& executor);
  static double Pace(const Island& island);
  static size_t ChooseTier(Island& island, double dt);
  static bool IsDirect(const Model& model, const Island& island);
  std::vector<Group> OpenGroups(const Model& model, const IslandRules& rules, double dt);
  static void SetMechanismsApart(const Model& model, Group& group);
  void Fill(std::vector<Group>& groups, Model& model, double dt);
  void TellBodies(Model& model, Executor& executor);

  std::vector<uint32_t> parents_;  // kNone for a body that is not dynamic and awake
  std::vector<uint32_t> numbers_;  // of each body's island
  std::vector<uint8_t> is_met_;
  ChunkBuffers<Part> awake_, pairs_, joints_;
  std::vector<uint32_t> free_bodies_;
  std::vector<Island> islands_;
  std::vector<Members> direct_;  // The first are in use.
  size_t direct_count_ = 0;
};

}  // namespace orrery::rigid
