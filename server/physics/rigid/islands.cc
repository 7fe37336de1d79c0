#include "server/physics/rigid/islands.h"

#include "absl/container/flat_hash_map.h"
#include "server/physics/parallel/union_find.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/mechanisms.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {
namespace {

constexpr std::array kSubsteps = {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64};

// Small islands are packed into groups of up to so many bodies, which fill their lanes and fit the cache.
constexpr size_t kPackedBodies = 256;

// In a crowd, loads are shared and there is always some impact, so the bounds give a little.
double Crowd(size_t contacts) { return 1 + static_cast<double>(contacts) / 500; }

// A contact that falls asleep goes on reporting what it carries.
void KeepLoad(Contact& contact, double dt) {
  contact.impulses = ToFloat4(dt * contact.forces.xyz(), dt * contact.forces.w);
  contact.grip_impulse = ToFloat4(dt * contact.grip.xyz(), contact.grip_impulse.w);
}

bool IsDriven(const Joint& joint) {
  const Motor& motor = joint.motor;
  const bool has_its_speed = motor.seeks_target == 0 || std::abs(joint.speed) > motor.speed / 2;
  return motor.Effort() != 0 || (motor.HoldsSpeed() && motor.speed != 0 && has_its_speed);
}

}  // namespace

void ListMoving(Model& model) {
  model.moving.clear();
  for (uint32_t i = 0; i < model.is_moving.size(); ++i) {
    if (model.is_moving[i] != 0) model.moving.push_back(i);
  }
}

void WakeIslands(Model& model, std::vector<uint32_t> sleeping_islands) {
  std::erase(sleeping_islands, kNone);
  if (sleeping_islands.empty()) return;
  std::ranges::sort(sleeping_islands, Yielding());
  for (size_t i = 0; i < model.bodies.size(); ++i) {
    YieldPoint(20);
    Body& body = model.bodies[i];
    if (body.sleeping_island == kNone || !std::ranges::binary_search(sleeping_islands, body.sleeping_island))
      continue;
    body.sleeping_island = kNone;
    body.still_time = 0;
    model.is_moving[i] = 1;
  }
  ListMoving(model);
}

void Islands::Tally::Add(const Tally& part) {
  bodies += part.bodies;
  links += part.links;
  loaded += part.loaded;
  still_time = std::min(still_time, part.still_time);
  pace = std::max(pace, part.pace);
  strain += part.strain;
  most_strain = std::max(most_strain, part.most_strain);
  joint_strain = std::max(joint_strain, part.joint_strain);
  tumble = std::max(tumble, part.tumble);
  substeps = std::max(substeps, part.substeps);
  mechanisms += part.mechanisms;
  couplings += part.couplings;
  lightest = std::min(lightest, part.lightest);
  heaviest = std::max(heaviest, part.heaviest);
  is_held = is_held || part.is_held;
  has_net = has_net || part.has_net;
  is_hard = is_hard || part.is_hard;
  is_hit = is_hit || part.is_hit;
  is_stirred = is_stirred || part.is_stirred;
}

void Islands::Part::clear() {
  items.clear();
  ends.clear();
  sleeping_islands.clear();
  runs.clear();
}

// Returns the sleeping_islands that are disturbed.
std::vector<uint32_t> Islands::Gather(const Model& model, Executor& executor) {
  parents_.assign(model.bodies.size(), kNone);
  awake_.Collect(model.moving.size(), 256, executor, [&](size_t begin, size_t end, Part& part) {
    for (const uint32_t body : std::span(model.moving).subspan(begin, end - begin)) {
      if (model.bodies[body].is_dynamic()) part.items.push_back(parents_[body] = body);
    }
  });
  const auto link = [&](size_t index, uint32_t a, uint32_t b, Part& part) {
    if (model.is_moving[a] != model.is_moving[b]) {
      if (const uint32_t sleeping_island = model.bodies[model.is_moving[a] != 0 ? b : a].sleeping_island;
          sleeping_island != kNone)
        part.sleeping_islands.push_back(sleeping_island);
    }
    if (parents_[a] == kNone) std::swap(a, b);
    if (parents_[a] == kNone) return;
    part.items.push_back(static_cast<uint32_t>(index));
    part.ends.push_back({a, b});
  };
  pairs_.Collect(model.pairs.size(), 1024, executor, [&](size_t begin, size_t end, Part& part) {
    for (size_t i = begin; i < end; ++i) {
      if (const Pair& pair = model.pairs[i]; (pair.points | pair.is_near) != 0)
        link(i, pair.body_a, pair.body_b, part);
    }
  });
  joints_.Collect(model.joints.size(), 256, executor, [&](size_t begin, size_t end, Part& part) {
    for (size_t i = begin; i < end; ++i) link(i, model.joints[i].a, model.joints[i].b, part);
  });
  std::vector<uint32_t> sleeping_islands;
  for (const auto& [a, b] : model.mechanisms->ties) {
    YieldPoint(10);
    const uint32_t island = model.bodies[model.is_moving[a] != 0 ? b : a].sleeping_island;
    if (model.is_moving[a] != model.is_moving[b] && island != kNone) sleeping_islands.push_back(island);
  }
  for (const auto* links : {&pairs_, &joints_}) {
    for (const Part& part : *links)
      sleeping_islands.insert(sleeping_islands.end(), part.sleeping_islands.begin(),
                              part.sleeping_islands.end());
  }
  return sleeping_islands;
}

// Each island's root is its first body, so a parent comes before its children.
void Islands::Join(const Model& model) {
  is_met_.assign(parents_.size(), 0);
  UnionFind sets(parents_);
  for (const auto& [a, b] : model.mechanisms->ties) {
    YieldPoint(10);
    if (parents_[a] != kNone) sets.Unite(a, b);
  }
  for (const auto* links : {&pairs_, &joints_}) {
    for (const Part& part : *links) {
      YieldPoint(10 * part.ends.size());
      for (const auto [a, b] : part.ends) {
        if (links == &pairs_) is_met_[a] = is_met_[b] = 1;
        if (parents_[b] != kNone) sets.Unite(a, b);
      }
    }
  }
  numbers_.resize(parents_.size());
  islands_.clear();
  for (const Part& part : awake_) {
    YieldPoint(30 * part.items.size());
    MakeRoom(islands_, part.items.size());
    for (const uint32_t body : part.items) {
      const bool is_root = parents_[body] == body;
      numbers_[body] = is_root ? static_cast<uint32_t>(islands_.size()) : numbers_[parents_[body]];
      if (is_root) islands_.emplace_back().root = body;
    }
  }
}

void Islands::Survey(const Model& model, Executor& executor) {
  const auto survey = [&](ChunkBuffers<Part>& parts, const auto& count) {
    executor.ForEach(parts.size(), [&](size_t index) {
      Part& part = parts[index];
      const auto island_of = [&](size_t i) {
        return numbers_[part.ends.empty() ? part.items[i] : part.ends[i].awake];
      };
      for (uint32_t i = 0; i < part.items.size();) {
        Run run{island_of(i), i};
        for (; i < part.items.size() && island_of(i) == run.island; ++i) {
          count(part.items[i], run.tally);
          if (part.ends.empty() || parents_[part.ends[i].other] != kNone) continue;
          run.tally.is_held = true;
          if (model.is_moving[part.ends[i].other] != 0) run.tally.still_time = 0;
        }
        run.end = i;
        part.runs.push_back(run);
      }
    });
    for (const Part& part : parts) {
      YieldPoint(20 * part.runs.size());
      for (const Run& run : part.runs) islands_[run.island].Add(run.tally);
    }
  };
  const double gravity = Norm(model.gravity);
  survey(awake_, [&](uint32_t index, Tally& tally) {
    const Body& body = model.bodies[index];
    ++tally.bodies;
    tally.still_time = std::min(tally.still_time, body.still_time);
    tally.pace = std::max(tally.pace, body.pace);
    tally.substeps = std::max(tally.substeps, body.substeps);
    tally.is_stirred = tally.is_stirred || body.pile_size > 0 ||
                       Square(body.velocity) + Square(body.reach * body.spin) >
                           math::Squared(kTuning.slow_speed) * gravity * body.reach;
    tally.lightest = std::min(tally.lightest, body.mass);
    tally.heaviest = std::max(tally.heaviest, body.mass);
    tally.is_hard = tally.is_hard || (body.stray > 0 && Square(body.force) > 0);
    const Mechanisms::Tree* const tree = model.mechanisms->TreeOf(index);
    if (tree == nullptr || tree->mechanism == index) ++tally.mechanisms;
    if (tree != nullptr) (tree->is_net ? tally.has_net : tally.is_hard) = true;
    if (body.inverse_inertia.x > 1.001 * body.inverse_inertia.z)
      tally.tumble = std::max(tally.tumble, Square(body.spin));
  });
  survey(pairs_, [&](uint32_t index, Tally& tally) {
    const Pair& pair = model.pairs[index];
    const double strain = pair.strain;
    ++tally.links;
    if (pair.is_hit > 1) (model.contacts[index].grip_impulse.w > 0 ? tally.is_hard : tally.is_hit) = true;
    if (pair.clearance < 0.01f * model.pieces[pair.b].size && parents_[pair.body_a] != kNone &&
        parents_[pair.body_b] != kNone)
      tally.couplings += 1.0 / std::max(model.bodies[pair.body_a].pieces, model.bodies[pair.body_b].pieces);
    tally.loaded += strain > 0 ? 1 : 0;
    tally.strain += strain;
    tally.most_strain = std::max(tally.most_strain, strain);
  });
  survey(joints_, [&](uint32_t index, Tally& tally) {
    const Joint& joint = model.joints[index];
    ++tally.links;
    if (!model.mechanisms->IsArticulated(DynamicBodyOf(model, joint))) {
      tally.joint_strain = std::max<double>(tally.joint_strain, joint.strain);
      tally.tumble = std::max(tally.tumble, Square(model.bodies[joint.b].spin));
    }
    if (joint.kind != JointKind::kBall && IsDriven(joint)) tally.still_time = 0;
  });
}

double Islands::Pace(const Island& island) {
  const double mean = island.strain / static_cast<double>(std::max<size_t>(island.loaded, 1));
  // Stretching costs energy, which a pendulum would show. A small mechanism can afford less.
  const double stretch = kTuning.max_joint_stretch * std::min(static_cast<double>(island.bodies) / 30, 1.0);
  const double by_load = std::sqrt(std::max(
      {mean / kTuning.mean_compression / std::sqrt(Crowd(island.loaded)),
       island.most_strain / kTuning.max_compression / Crowd(island.loaded), island.joint_strain / stretch}));
  return std::max({kTuning.min_substep_rate, by_load, std::sqrt(island.tumble) / kTuning.max_substep_angle});
}

// Each change stirs a stack, so the number falls late.
size_t Islands::ChooseTier(Island& island, double dt) {
  const auto tier_for = [](double substeps) {
    return static_cast<size_t>(std::ranges::lower_bound(kSubsteps,
                                                        std::min<double>(0.999 * substeps, kSubsteps.back()),
                                                        {}, [](int n) { return 1.0 * n; }) -
                               kSubsteps.begin());
  };
  const bool is_new = island.pace == 0 && island.links > 1;
  island.pace = std::max(Pace(island), island.pace * std::max(1 - 4 * dt, 0.0));
  island.pace = std::min(island.pace, std::max(kSubsteps.back() / Crowd(island.loaded), 8.0) / dt);
  const double needed = island.pace * dt, spare = island.pace > kTuning.min_substep_rate ? 1.12 : 1;
  const size_t tier = tier_for(std::clamp(static_cast<double>(island.substeps), needed, spare * needed));
  island.substeps = kSubsteps[tier];
  // Of a new stack, the loads are not known yet.
  return is_new ? tier_for(32) : tier;
}

// An island is solved directly if it has joints, a bounce or very unequal masses. So is one for which that is
// cheap, as it is small or at rest. Among many bodies, a small one needs a hard hit too.
bool Islands::IsDirect(const Model& model, const Island& island) {
  const auto mechanisms = static_cast<double>(island.mechanisms);
  if (island.has_net || island.mechanisms > kTuning.max_direct_mechanisms ||
      island.couplings - mechanisms > kTuning.max_direct_loops)
    return false;
  if (island.is_hard || island.heaviest > kTuning.max_iterated_ratio * island.lightest) return true;
  const bool is_small = island.mechanisms <= kTuning.max_plain_bodies;
  return model.dynamic_bodies <= kTuning.max_direct_scene ? is_small || !island.is_stirred
                                                          : is_small && island.is_hit;
}

std::vector<Group> Islands::OpenGroups(const Model& model, const IslandRules& rules, double dt) {
  direct_count_ = 0;
  std::vector<Group> groups;
  std::vector<Tally> totals;
  std::array<uint32_t, kSubsteps.size()> open;
  open.fill(kNone);
  for (Island& island : islands_) {
    YieldPoint(50);
    island.sleeps = rules.sleep && island.still_time >= kTuning.sleep_time;
    if (island.sleeps || island.links == 0) continue;
    if (IsDirect(model, island)) {
      island.direct = static_cast<uint32_t>(direct_count_++);
      if (direct_.size() < direct_count_) direct_.emplace_back();
      for (auto* list :
           {&direct_[island.direct].bodies, &direct_[island.direct].pairs, &direct_[island.direct].joints})
        list->clear();
      continue;
    }
    const size_t tier = rules.substeps > 0 ? 0 : ChooseTier(island, dt);
    const bool is_large = island.bodies > kGroupBodies;
    island.group = open[tier];
    if (is_large || island.group == kNone || totals[island.group].bodies + island.bodies > kPackedBodies) {
      island.group = static_cast<uint32_t>(groups.size());
      groups.emplace_back().substeps = rules.substeps > 0 ? rules.substeps : kSubsteps[tier];
      totals.emplace_back();
      if (!is_large) open[tier] = island.group;
    }
    totals[island.group].Add(island);
    if (island.is_held) continue;
    island.floating = static_cast<uint32_t>(groups[island.group].floating.size());
    groups[island.group].floating.emplace_back();
  }
  for (size_t i = 0; i < groups.size(); ++i) groups[i].bodies.reserve(totals[i].bodies);
  return groups;
}

void Islands::Fill(std::vector<Group>& groups, Model& model, double dt) {
  const auto for_runs = [&](const ChunkBuffers<Part>& parts, const auto& deal) {
    for (const Part& part : parts) {
      YieldPoint(20 * part.items.size());
      for (const Run& run : part.runs) deal(islands_[run.island], part.Of(run));
    }
  };
  const auto append = [](std::span<const uint32_t> items, std::vector<uint32_t>& list) {
    list.insert(list.end(), items.begin(), items.end());
  };
  const auto members_of = [&](const Island& island) -> Members& {
    return island.direct != kNone ? direct_[island.direct] : groups[island.group];
  };
  free_bodies_.clear();
  for_runs(awake_, [&](const Island& island, std::span<const uint32_t> bodies) {
    if (island.sleeps) return;
    append(bodies, island.links == 0 ? free_bodies_ : members_of(island).bodies);
    if (island.floating != kNone) append(bodies, groups[island.group].floating[island.floating]);
  });
  for_runs(pairs_, [&](const Island& island, std::span<const uint32_t> pairs) {
    if (island.direct != kNone) return append(pairs, direct_[island.direct].pairs);
    if (!island.sleeps) {
      std::ranges::copy_if(pairs, std::back_inserter(groups[island.group].pairs), [&](uint32_t pair) {
        return model.pairs[pair].points > 0 || !model.joints.empty();
      });
      return;
    }
    for (const uint32_t pair : pairs) KeepLoad(model.contacts[pair], dt);
  });
  for_runs(joints_, [&](const Island& island, std::span<const uint32_t> joints) {
    if (!island.sleeps) return append(joints, members_of(island).joints);
    for (const uint32_t joint : joints) model.joints[joint].speed = 0;
  });
  for (Group& group : groups) {
    if (!model.joints.empty()) SetMechanismsApart(model, group);
  }
}

// The links stay among the group's bodies too.
void Islands::SetMechanismsApart(const Model& model, Group& group) {
  absl::flat_hash_map<uint32_t, size_t> numbers;
  const auto mechanism_of = [&](uint32_t body) -> Members* {
    YieldPoint(20);
    if (!model.mechanisms->IsArticulated(body)) return nullptr;
    const auto [entry, is_new] =
        numbers.emplace(model.mechanisms->TreeOf(body)->mechanism, group.mechanisms.size());
    return is_new ? &group.mechanisms.emplace_back() : &group.mechanisms[entry->second];
  };
  for (const uint32_t body : group.bodies) {
    if (Members* const mechanism = mechanism_of(body)) mechanism->bodies.push_back(body);
  }
  std::erase_if(group.joints, [&](uint32_t joint) {
    Members* const mechanism = mechanism_of(DynamicBodyOf(model, model.joints[joint]));
    if (mechanism != nullptr) mechanism->joints.push_back(joint);
    return mechanism != nullptr;
  });
  std::erase_if(group.pairs, [&](uint32_t index) {
    const Pair& pair = model.pairs[index];
    const bool a_moves = model.bodies[pair.body_a].is_dynamic(),
               b_moves = model.bodies[pair.body_b].is_dynamic();
    const bool bounces = pair.is_hit > 1 && pair.has_impacts != 0;
    Members* const mechanism =
        (a_moves && b_moves) || bounces ? nullptr : mechanism_of(a_moves ? pair.body_a : pair.body_b);
    if (mechanism != nullptr) mechanism->pairs.push_back(index);
    return mechanism != nullptr || pair.points == 0;
  });
}

void Islands::TellBodies(Model& model, Executor& executor) {
  executor.ForEach(awake_.size(), [&](size_t part) {
    for (const uint32_t index : awake_[part].items) {
      Body& body = model.bodies[index];
      const Island& island = islands_[numbers_[index]];
      if (island.sleeps) {
        body.sleeping_island = model.bodies[island.root].id;
        body.velocity = body.spin = body.shift = {};
        body.turn = body.stray = body.next_stray = 0;
      } else {
        body.pace = std::max(island.pace, kTuning.min_substep_rate);
        body.substeps = island.substeps;
        body.pile_size = island.group == kNone ? 0 : static_cast<int64_t>(island.bodies);
      }
    }
  });
}

std::vector<Group> Islands::Find(Model& model, const IslandRules& rules, double dt, Executor& executor) {
  for (std::vector<uint32_t> disturbed = Gather(model, executor); !disturbed.empty();
       disturbed = Gather(model, executor))
    WakeIslands(model, std::move(disturbed));
  Join(model);
  Survey(model, executor);
  std::vector<Group> groups = OpenGroups(model, rules, dt);
  Fill(groups, model, dt);
  TellBodies(model, executor);
  return groups;
}

}  // namespace orrery::rigid
