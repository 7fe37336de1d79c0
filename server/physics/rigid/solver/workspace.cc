#include "server/physics/rigid/solver/workspace.h"

#include <atomic>
#include <bit>
#include <tuple>
#include <utility>

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {
namespace {

constexpr uint32_t kKinds = 8;

constexpr size_t kBodyGrain = 128, kLinkGrain = 512;

}  // namespace

void Workspace::Resize(size_t slots) {
  for (auto* vectors : {&velocity, &outside, &warm, &mark, &shift, &attitude, &inertia, &swing})
    orrery::Resize(*vectors, slots);
}

// A stick gives more than `least_stick` times as much about its length as across it.
void Workspace::SetSlot(size_t slot, const Body& body, const Vec3& gravity, double h, float least_stick) {
  mark[slot] = velocity[slot] = {ToFloat4(body.velocity, body.inverse_mass), ToFloat4(body.spin)};
  const Float4 moments = ToFloat4(body.inverse_inertia);
  attitude[slot] = {ToFloat4(body.pose.rotation.v, body.pose.rotation.w), moments};
  outside[slot] = warm[slot] = shift[slot] = {};
  if (body.is_dynamic()) outside[slot].linear = ToFloat4(h / 2 * (gravity + body.inverse_mass * body.force));
  if (Square(body.torque) > 0) outside[slot].angular = ToFloat4(h / 2 * body.SpinFrom(body.torque));
  swing[slot] = {{0, 0, 0, 1}, {slot < dynamic && moments.x > least_stick * moments.y ? 1.0f : 0.0f}};
}

// link_of(item) has bodies in the place of slots.
template <typename LinkOf>
void Workspace::MakeLinks(const Model& model, std::span<const uint32_t> items,
                          const std::vector<uint32_t>& slots, double h, Loops loops, const LinkOf& link_of) {
  orrery::Resize(links_, items.size());
  std::atomic<bool> needs_copies = false;
  loops.ForRanges(items.size(), kLinkGrain, [&](size_t begin, size_t end) {
    const auto slot_of = [&](uint32_t body) {
      if (slots[body] != kNone) return slots[body];
      if (model.bodies[body].motion == Motion::kFixed) return dynamic;
      needs_copies.store(true, std::memory_order_relaxed);
      return kNone;
    };
    for (size_t i = begin; i < end; ++i) {
      const Link link = link_of(items[i]);
      links_[i] = {link.item, slot_of(link.a), slot_of(link.b), link.kind, link.color, link.may_impact};
    }
  });
  if (!needs_copies) return;
  const auto copy_of = [&](uint32_t body) {
    const auto [copy, is_new] = copies_.emplace(body, velocity.size());
    if (is_new) {
      Resize(velocity.size() + 1);
      SetSlot(copy->second, model.bodies[body], {}, h, 0);
    }
    return copy->second;
  };
  for (Link& link : links_) {
    YieldPoint(10);
    if (link.a == kNone) link.a = copy_of(link_of(link.item).a);
    if (link.b == kNone) link.b = copy_of(link_of(link.item).b);
  }
}

// Greedily. A link keeps its colour if it can, since a change of order stirs a stack.
void Workspace::Color(size_t lanes, bool mixes_kinds, Schedule& schedule) {
  schedule.color_ends.clear();
  seats_.clear();
  if (links_.empty()) return;
  coloring_.Reset(velocity.size(), dynamic);
  std::array<uint32_t, (kColors + 1) * kKinds> counts{};
  uint64_t used = 0;
  const auto count = [&](Link link) {
    used |= uint64_t{1} << link.color;
    ++counts[link.color * kKinds + link.kind];
  };
  YieldPoint(10 * links_.size());
  uncolored_.clear();
  for (const Link& link : links_) {
    if (coloring_.IsFree(link.slots(), link.color)) {
      coloring_.Assign(link.slots(), link.color);
      count(link);
    } else {
      uncolored_.push_back(static_cast<uint32_t>(&link - links_.data()));
    }
  }
  YieldPoint(10 * links_.size());
  for (const uint32_t index : uncolored_) {
    Link& link = links_[index];
    link.color = coloring_.AssignLowest(link.slots());
    count(link);
  }

  // Counts become the next seat of each colour and kind.
  size_t seat = 0;
  for (uint32_t color = 0, colors = std::bit_width(used); color < colors; ++color) {
    for (uint32_t kind = kKinds; kind-- > 0;) {
      seat += std::exchange(counts[color * kKinds + kind], seat) * (color == kColors ? lanes : 1);
      if (!mixes_kinds || kind == 0) seat = (seat + lanes - 1) & ~(lanes - 1);
    }
    if (color < kColors) schedule.color_ends.push_back(seat / lanes);
  }
  YieldPoint(10 * links_.size());
  seats_.assign(seat, kNone);
  uint32_t index = 0;
  for (const Link& link : links_) {
    uint32_t& next = counts[link.color * kKinds + link.kind];
    seats_[std::exchange(next, next + (link.color == kColors ? lanes : 1))] = index++;
  }
}

template <typename KeepColor>
void Workspace::FillBatches(size_t lanes, Loops loops, Schedule& schedule, const KeepColor& keep_color) {
  orrery::Resize(schedule.batches, seats_.size() / lanes);
  loops.ForRanges(schedule.batches.size(), kLinkGrain / lanes, [&](size_t begin, size_t end) {
    const Link nobody{kNone, dynamic, dynamic};
    for (size_t i = begin; i < end; ++i) {
      Batch& batch = schedule.batches[i];
      batch.kind = links_[seats_[i * lanes]].kind;
      for (size_t lane = 0; lane < lanes; ++lane) {
        const uint32_t seated = seats_[i * lanes + lane];
        const Link& link = seated == kNone ? nobody : links_[seated];
        batch.items[lane] = link.item;
        batch.a[lane] = link.a * sizeof(SpatialVector);
        batch.b[lane] = link.b * sizeof(SpatialVector);
      }
    }
  });
  loops.ForRanges(uncolored_.size(), kLinkGrain, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) keep_color(links_[uncolored_[i]]);
  });
  uncolored_.clear();
}

void Workspace::Arrange(Model& model, const Group& group, std::vector<uint32_t>& slots, size_t lanes,
                        double h, Loops loops) {
  if (mechanisms.size() < group.mechanisms.size()) mechanisms.resize(group.mechanisms.size());
  loops.ForRanges(group.mechanisms.size(), 1, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) mechanisms[i].Load(model, group.mechanisms[i], model.places, h);
  });
  dynamic = static_cast<uint32_t>(group.bodies.size());
  Resize(dynamic + 1);
  std::atomic<bool> any_stick = false;
  loops.ForRanges(dynamic, kBodyGrain, [&](size_t begin, size_t end) {
    float sticks = 0;
    for (size_t slot = begin; slot < end; ++slot) {
      slots[group.bodies[slot]] = static_cast<uint32_t>(slot);
      SetSlot(slot, model.bodies[group.bodies[slot]], model.gravity, h,
              model.mechanisms->IsArticulated(group.bodies[slot]) ? kUnlimited
              : group.joints.empty()                              ? 3
                                                                  : 8);
      sticks += swing[slot].angular.x;
    }
    if (sticks > 0) any_stick.store(true, std::memory_order_relaxed);
  });
  has_sticks = any_stick;
  static const Body kStill;
  SetSlot(dynamic, kStill, {}, h, 0);
  copies_.clear();

  MakeLinks(model, group.pairs, slots, h, loops, [&](uint32_t index) {
    const Pair& pair = model.pairs[index];
    // In a crowd, an impact with no bounce is as well left to the solver.
    return Link{
        index,
        pair.body_a,
        pair.body_b,
        pair.points,
        pair.color,
        pair.has_impacts != 0 && (dynamic <= kGroupBodies || model.contacts[index].grip_impulse.w > 0)};
  });
  if (!group.mechanisms.empty()) {
    std::vector<uint8_t> is_touched(velocity.size());
    for (const Link& link : links_) is_touched[link.a] = is_touched[link.b] = 1;
    loops.ForRanges(group.mechanisms.size(), 1, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) mechanisms[i].SetMasses(*this, slots, is_touched);
    });
  }
  candidates.clear();
  for (const Link& link : links_) {
    if (link.may_impact) candidates.push_back({link.item, link.a, link.b});
  }
  std::ranges::sort(candidates, Yielding(), [](const Candidate& c) { return std::tuple(c.b, c.a, c.pair); });
  Color(lanes, /*mixes_kinds=*/true, contacts);
  FillBatches(lanes, loops, contacts, [&](const Link& link) { model.pairs[link.item].color = link.color; });

  MakeLinks(model, group.joints, slots, h, loops, [&](uint32_t index) {
    const Joint& joint = model.joints[index];
    return Link{index, joint.a, joint.b, static_cast<uint8_t>(joint.kind),
                static_cast<uint8_t>(std::min(joint.color, kColors))};
  });
  Color(lanes, /*mixes_kinds=*/false, joints);
  FillBatches(lanes, loops, joints, [&](const Link& link) { model.joints[link.item].color = link.color; });

  const size_t used = velocity.size();
  Resize(Padded(used));
  for (size_t slot = used; slot < velocity.size(); ++slot) SetSlot(slot, kStill, {}, h, 0);
}

void Workspace::Finish(Model& model, const Group& group, double dt, Loops loops) {
  const double gravity = Norm(model.gravity);
  loops.ForRanges(dynamic, kBodyGrain, [&](size_t begin, size_t end) {
    for (size_t slot = begin; slot < end; ++slot) {
      Body& body = model.bodies[group.bodies[slot]];
      const Vec3 moved = shift[slot].linear.xyz();
      const double turn = Norm(shift[slot].angular.xyz());
      const bool is_steady =
          Square(moved - body.shift) <= math::Squared(kTuning.slight_acceleration * gravity * dt * dt);
      if (!model.mechanisms->IsArticulated(group.bodies[slot])) {
        body.velocity = velocity[slot].linear.xyz();
        body.spin = QuatOf(swing[slot].linear).Inverse() * velocity[slot].angular.xyz();
        body.pose.rotation = QuatOf(attitude[slot].linear).Normalized();
        body.pose.position += moved;
        body.shift = moved;
        body.turn = turn;
      }

      // Over the step, since jitter goes nowhere, and what is being pushed out of another moves with no
      // velocity.
      const double travel = Norm(moved) + turn * body.reach, little = kTuning.slow_speed * dt;
      const bool is_still =
          is_steady && travel * travel <= little * little * gravity * body.reach && !body.is_pushed();
      body.still_time = is_still ? body.still_time + dt : 0;
    }
  });
  loops.ForRanges(group.mechanisms.size(), 4, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) mechanisms[i].Store(dt);
  });
}

}  // namespace orrery::rigid
