#include "server/physics/rigid/solver/workspace.h"

#include <bit>
#include <tuple>
#include <utility>

namespace orrery::rigid {
namespace {

constexpr uint32_t kColors = 63;  // and one for what is left
constexpr uint32_t kKinds = 8;

}  // namespace

void Workspace::AddSlot(const Body& body, const Vec3& gravity, double h) {
  velocity.push_back({ToFloat4(body.velocity, body.inverse_mass), ToFloat4(body.spin)});
  attitude.push_back({ToFloat4(body.pose.rotation.v, body.pose.rotation.w), ToFloat4(body.inverse_inertia)});
  Twin& push = outside.emplace_back();
  if (body.is_dynamic()) push.linear = ToFloat4(h / 2 * (gravity + body.inverse_mass * body.force));
  if (Square(body.torque) > 0) push.angular = ToFloat4(h / 2 * body.SpinFrom(body.torque));
}

// Greedily. A link keeps its colour if it can, since a change of order stirs a stack.
void Workspace::Color(size_t lanes, bool mixes_kinds, Schedule& schedule) {
  taken_.assign(velocity.size(), 0);
  const auto take = [&](const Link& link) {
    if (link.a < dynamic) taken_[link.a] |= uint64_t{1} << link.color;
    if (link.b < dynamic) taken_[link.b] |= uint64_t{1} << link.color;
  };
  for (Link& link : links_) {
    if (link.color < kColors && ((taken_[link.a] | taken_[link.b]) >> link.color & 1U) == 0) {
      take(link);
    } else {
      link.color = kNone;
    }
  }
  std::array<uint32_t, (kColors + 1) * kKinds> counts{};
  uint32_t colors = 0;
  for (Link& link : links_) {
    if (link.color == kNone) {
      link.color = std::min<uint32_t>(std::countr_one(taken_[link.a] | taken_[link.b]), kColors);
      take(link);
    }
    ++counts[link.color * kKinds + link.kind];
    colors = std::max(colors, link.color + 1);
  }

  // Counts become the next place of each colour and kind.
  schedule.color_ends.clear();
  size_t place = 0;
  for (uint32_t color = 0; color < colors; ++color) {
    for (uint32_t kind = kKinds; kind-- > 0;) {
      place += std::exchange(counts[color * kKinds + kind], place) * (color == kColors ? lanes : 1);
      if (!mixes_kinds || kind == 0) place = (place + lanes - 1) & ~(lanes - 1);
    }
    if (color < kColors) schedule.color_ends.push_back(place / lanes);
  }
  Batch empty;
  empty.items.fill(kNone);
  empty.a.fill(dynamic * sizeof(Twin));
  empty.b = empty.a;
  schedule.batches.assign(place / lanes, empty);
  const int lane_bits = std::countr_zero(lanes);
  for (const Link& link : links_) {
    uint32_t& next = counts[link.color * kKinds + link.kind];
    Batch& batch = schedule.batches[next >> lane_bits];
    const size_t lane = next & (lanes - 1);
    next += link.color == kColors ? lanes : 1;
    batch.kind = std::max(batch.kind, link.kind);
    batch.items[lane] = link.item;
    batch.a[lane] = link.a * sizeof(Twin);
    batch.b[lane] = link.b * sizeof(Twin);
  }
}

void Workspace::Arrange(Model& model, const Group& group, std::vector<uint32_t>& slots, size_t lanes,
                        double h) {
  for (auto* twins : {&velocity, &outside, &attitude}) twins->clear();
  for (const uint32_t body : group.bodies) {
    slots[body] = static_cast<uint32_t>(velocity.size());
    AddSlot(model.bodies[body], model.gravity, h);
  }
  dynamic = static_cast<uint32_t>(velocity.size());
  AddSlot({}, {}, h);
  copies_.clear();
  const auto slot_of = [&](uint32_t body) {
    if (slots[body] != kNone) return slots[body];
    if (model.bodies[body].motion == Motion::kFixed) return dynamic;
    const auto [copy, is_new] = copies_.emplace(body, velocity.size());
    if (is_new) AddSlot(model.bodies[body], {}, h);
    return copy->second;
  };

  links_.clear();
  candidates.clear();
  for (const uint32_t index : group.pairs) {
    const Pair& pair = model.pairs[index];
    const Link& link =
        links_.emplace_back(Link{index, slot_of(pair.body_a), slot_of(pair.body_b), pair.points, pair.color});
    // In a crowd, an impact with no bounce is as well left to the solver.
    if (pair.has_impacts != 0 && (dynamic <= kGroupBodies || model.contacts[index].grip_impulse.w > 0))
      candidates.push_back({index, link.a, link.b});
  }
  std::ranges::sort(candidates, {}, [](const Candidate& c) { return std::tuple(c.b, c.a, c.pair); });
  Color(lanes, /*mixes_kinds=*/true, contacts);
  for (const Link& link : links_) model.pairs[link.item].color = static_cast<uint8_t>(link.color);

  links_.clear();
  for (const uint32_t index : group.joints) {
    const Joint& joint = model.joints[index];
    links_.push_back(
        {index, slot_of(joint.a), slot_of(joint.b), static_cast<uint32_t>(joint.kind), joint.color});
  }
  Color(lanes, /*mixes_kinds=*/false, joints);
  for (const Link& link : links_) model.joints[link.item].color = link.color;

  while (velocity.size() % kMaxLanes != 0) AddSlot({}, {}, h);
  for (auto* twins : {&warm, &shift}) twins->assign(velocity.size(), {});
  inertia.resize(velocity.size());
  swing.assign(velocity.size(), {{0, 0, 0, 1}, {}});
  has_sticks = false;
  for (size_t slot = 0; slot < dynamic; ++slot) {
    if (attitude[slot].angular.x <= (group.joints.empty() ? 3.0f : 8.0f) * attitude[slot].angular.y) continue;
    swing[slot].angular.x = 1;
    has_sticks = true;
  }
  mark = velocity;
}

void Workspace::Finish(Model& model, const Group& group, double dt) {
  for (size_t slot = 0; slot < dynamic; ++slot) {
    Body& body = model.bodies[group.bodies[slot]];
    body.shift = shift[slot].linear.xyz();
    body.velocity = velocity[slot].linear.xyz();
    body.spin = QuatOf(swing[slot].linear).Inverse() * velocity[slot].angular.xyz();
    body.pose.rotation = QuatOf(attitude[slot].linear).Normalized();
    body.pose.position += body.shift;
    body.turn = Norm(shift[slot].angular.xyz());

    // Over the step, since jitter goes nowhere, and what is being pushed out of another moves with no
    // velocity.
    const double speed = (Norm(body.shift) + body.turn * body.reach) / dt,
                 slow = 2e-3 * std::sqrt(Norm(model.gravity) * body.reach);
    const bool is_still = speed <= slow && Square(body.force) + Square(body.torque) == 0;
    body.still_time = is_still ? body.still_time + dt : 0;
  }
}

}  // namespace orrery::rigid
