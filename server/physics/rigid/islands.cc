#include "server/physics/rigid/islands.h"

namespace orrery::rigid {
namespace {

constexpr double kSleepTime = 0.5;  // s
constexpr std::array kSubsteps = {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64};

// A solver that stops after a few passes acts as a spring, which a load squeezes by about its acceleration
// times the square of the substep. These bound that, as shares of the bodies' size.
constexpr double kMeanSqueeze = 3e-4, kMostSqueeze = 4e-3, kJointStretch = 7e-3;

constexpr double kLeastPace = 240;  // substeps a second
constexpr double kMostTurn = 0.25;  // rad in a substep

// In a crowd, loads are shared and there is always some impact, so the bounds give a little.
double Crowd(size_t contacts) { return 1 + static_cast<double>(contacts) / 500; }

// A contact that falls asleep goes on reporting what it carries.
void KeepLoad(Contact& contact, double dt) {
  contact.impulses = ToFloat4(dt * contact.forces.xyz(), dt * contact.forces.w);
  contact.grip_impulse = ToFloat4(dt * contact.grip.xyz(), contact.grip_impulse.w);
}

bool IsDriven(const Joint& joint) {
  const Drive& drive = joint.drives[0];
  return drive.effort != 0 || (drive.motor_force > 0 && drive.seeks_target == 0 && drive.motor_speed != 0);
}

}  // namespace

void ListMoving(Model& model) {
  model.moving.clear();
  for (uint32_t i = 0; i < model.is_moving.size(); ++i) {
    if (model.is_moving[i] != 0) model.moving.push_back(i);
  }
}

void WakeBeds(Model& model, std::vector<uint32_t> beds) {
  std::erase(beds, kNone);
  if (beds.empty()) return;
  std::ranges::sort(beds);
  for (size_t i = 0; i < model.bodies.size(); ++i) {
    Body& body = model.bodies[i];
    if (body.bed == kNone || !std::ranges::binary_search(beds, body.bed)) continue;
    body.bed = kNone;
    body.still_time = 0;
    model.is_moving[i] = 1;
  }
  ListMoving(model);
}

uint32_t Islands::Root(uint32_t body) {
  while (parents_[body] != body) body = parents_[body] = parents_[parents_[body]];
  return body;
}

void Islands::WakeTouched(Model& model) {
  std::vector<uint32_t> beds;
  const auto touch = [&](uint32_t a, uint32_t b) {
    if (model.is_moving[a] != model.is_moving[b])
      beds.push_back(model.bodies[model.is_moving[a] != 0 ? b : a].bed);
  };
  for (const Pair& pair : model.pairs) {
    if (pair.points > 0) touch(pair.body_a, pair.body_b);
  }
  for (const Joint& joint : model.joints) touch(joint.a, joint.b);
  WakeBeds(model, std::move(beds));
}

// Each island's root is its first body.
void Islands::Join(Model& model) {
  parents_.assign(model.bodies.size(), kNone);
  numbers_.resize(model.bodies.size());
  for (auto* list : {&awake_, &pairs_, &joints_, &loners_}) list->clear();
  for (const uint32_t body : model.moving) {
    if (model.bodies[body].is_dynamic()) awake_.push_back(parents_[body] = body);
  }
  const auto link = [&](uint32_t a, uint32_t b) {
    if (parents_[a] == kNone || parents_[b] == kNone) return parents_[a] != parents_[b];
    const uint32_t root_a = Root(a), root_b = Root(b);
    parents_[std::max(root_a, root_b)] = std::min(root_a, root_b);
    return true;
  };
  for (uint32_t i = 0; i < model.pairs.size(); ++i) {
    if (model.pairs[i].points > 0 && link(model.pairs[i].body_a, model.pairs[i].body_b)) pairs_.push_back(i);
  }
  for (uint32_t i = 0; i < model.joints.size(); ++i) {
    if (link(model.joints[i].a, model.joints[i].b)) joints_.push_back(i);
  }
  islands_.clear();
  for (const uint32_t body : awake_) {
    const uint32_t root = Root(body);
    numbers_[body] = root == body ? static_cast<uint32_t>(islands_.size()) : numbers_[root];
    if (root == body) islands_.emplace_back();
  }
}

void Islands::Survey(const Model& model) {
  for (const uint32_t index : awake_) {
    const Body& body = model.bodies[index];
    Island& island = IslandOf(index, index);
    ++island.bodies;
    island.still_time = std::min(island.still_time, body.still_time);
    island.pace = std::max(island.pace, body.pace);
    island.substeps = std::max(island.substeps, body.substeps);
    if (body.inverse_inertia.x > 1.001 * body.inverse_inertia.z)
      island.tumble = std::max(island.tumble, Square(body.spin));
  }
  const auto link = [&](uint32_t a, uint32_t b) -> Island& {
    Island& island = IslandOf(a, b);
    ++island.links;
    const uint32_t other = parents_[a] == kNone ? a : b;
    island.is_held = island.is_held || parents_[other] == kNone;
    if (parents_[other] == kNone && model.is_moving[other] != 0) island.still_time = 0;
    return island;
  };
  for (const uint32_t index : pairs_) {
    const Pair& pair = model.pairs[index];
    Island& island = link(pair.body_a, pair.body_b);
    island.loaded += pair.strain > 0 ? 1 : 0;
    island.strain += pair.strain;
    island.most_strain = std::max<double>(island.most_strain, pair.strain);
  }
  for (const uint32_t index : joints_) {
    const Joint& joint = model.joints[index];
    Island& island = link(joint.a, joint.b);
    island.joint_strain = std::max<double>(island.joint_strain, joint.strain);
    island.tumble = std::max(island.tumble, Square(model.bodies[joint.b].spin));
    if (joint.kind != JointKind::kBall && IsDriven(joint)) island.still_time = 0;
  }
}

double Islands::Pace(const Island& island) {
  const double mean = island.strain / static_cast<double>(std::max<size_t>(island.loaded, 1));
  // Stretching costs energy, which a pendulum would show. A small mechanism can afford less.
  const double stretch = kJointStretch * std::min(static_cast<double>(island.bodies) / 30, 1.0);
  const double by_load = std::sqrt(
      std::max({mean / kMeanSqueeze / std::sqrt(Crowd(island.loaded)),
                island.most_strain / kMostSqueeze / Crowd(island.loaded), island.joint_strain / stretch}));
  return std::max({kLeastPace, by_load, std::sqrt(island.tumble) / kMostTurn});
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
  const double needed = island.pace * dt, spare = island.pace > kLeastPace ? 1.12 : 1;
  const size_t tier = tier_for(std::clamp(static_cast<double>(island.substeps), needed, spare * needed));
  island.substeps = kSubsteps[tier];
  // Of a new stack, the loads are not known yet.
  return is_new ? tier_for(32) : tier;
}

std::vector<Group> Islands::Find(Model& model, const IslandRules& rules, double dt) {
  WakeTouched(model);
  Join(model);
  Survey(model);
  std::vector<Group> groups;
  std::array<uint32_t, kSubsteps.size()> open;
  open.fill(kNone);
  const auto sleeps = [&](const Island& island) { return rules.sleep && island.still_time >= kSleepTime; };
  for (Island& island : islands_) {
    if (sleeps(island)) continue;
    if (island.links == 0) continue;
    const size_t tier = rules.substeps > 0 ? 0 : ChooseTier(island, dt);
    const bool is_large = island.bodies > kGroupBodies;
    island.group = open[tier];
    if (is_large || island.group == kNone ||
        groups[island.group].bodies.size() + island.bodies > kGroupBodies) {
      island.group = static_cast<uint32_t>(groups.size());
      groups.push_back({rules.substeps > 0 ? rules.substeps : kSubsteps[tier]});
      if (!is_large) open[tier] = island.group;
    }
    Group& group = groups[island.group];
    group.bodies.resize(group.bodies.size() + island.bodies);
    if (island.is_held) continue;
    island.floating = static_cast<uint32_t>(group.floating.size());
    group.floating.emplace_back();
  }

  for (Group& group : groups) group.bodies.clear();
  for (const uint32_t index : awake_) {
    Body& body = model.bodies[index];
    const Island& island = IslandOf(index, index);
    if (sleeps(island)) {
      body.bed = model.bodies[Root(index)].id;
      body.velocity = body.spin = body.shift = {};
      body.turn = 0;
      continue;
    }
    body.pace = std::max(island.pace, kLeastPace);
    body.substeps = island.substeps;
    (island.links == 0 ? loners_ : groups[island.group].bodies).push_back(index);
    if (island.floating != kNone) groups[island.group].floating[island.floating].push_back(index);
  }
  for (const uint32_t index : pairs_) {
    const uint32_t group = IslandOf(model.pairs[index].body_a, model.pairs[index].body_b).group;
    group == kNone ? KeepLoad(model.contacts[index], dt) : groups[group].pairs.push_back(index);
  }
  for (const uint32_t index : joints_) {
    if (const uint32_t group = IslandOf(model.joints[index].a, model.joints[index].b).group; group != kNone)
      groups[group].joints.push_back(index);
  }
  return groups;
}

}  // namespace orrery::rigid
