// Copies trees into the lanes of the articulated-body algorithm, and back.
#if defined(ORRERY_ARTICULATION_TREE_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_ARTICULATION_TREE_LANES_INL_H
#undef ORRERY_ARTICULATION_TREE_LANES_INL_H
#else
#define ORRERY_ARTICULATION_TREE_LANES_INL_H
#endif

#include "server/physics/articulation/dynamics-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::articulation::HWY_NAMESPACE {

// One record for each lane.
template <typename R, typename Record>
struct Records {
  HWY_INLINE R Get(const double& first) const {
    if constexpr (R::kCount == 1) return R::Of(first);
    std::array<double, R::kCount> values;
    for (size_t lane = 0; lane < R::kCount; ++lane) values[lane] = *Sibling(&first, lane);
    return R::Load(values.data());
  }
  HWY_INLINE Vector<R> Get(const Vec3& first) const { return {Get(first.x), Get(first.y), Get(first.z)}; }
  HWY_INLINE Rotation<R> Get(const Quat& first) const { return {Get(first.w), Get(first.v)}; }
  HWY_INLINE SpringLanes<R> Get(const Spring& first) const {
    return {Get(first.stiffness), Get(first.position), Get(first.damping), Get(first.speed),
            Get(first.limit)};
  }

  HWY_INLINE void Set(double& first, R value) const {
    std::array<double, R::kCount> values;
    value.Store(values.data());
    for (size_t lane = 0; lane < R::kCount; ++lane) *Sibling(&first, lane) = values[lane];
  }
  HWY_INLINE void Set(Vec3& first, const Vector<R>& value) const {
    Set(first.x, value.x);
    Set(first.y, value.y);
    Set(first.z, value.z);
  }
  HWY_INLINE void Set(Quat& first, const Rotation<R>& value) const {
    Set(first.w, value.w);
    Set(first.v, value.v);
  }

  // The field of a lane's list that lies where `first` does in the first lane's.
  template <typename Field>
  HWY_INLINE Field* Sibling(Field* first, size_t lane) const {
    using Byte = std::conditional_t<std::is_const_v<Field>, const char, char>;
    const ptrdiff_t offset = reinterpret_cast<const char*>(first) - reinterpret_cast<const char*>(lists[0]);
    return reinterpret_cast<Field*>(reinterpret_cast<Byte*>(lists[lane]) + offset);
  }

  Record& operator[](size_t index) const { return lists[0][index]; }

  std::array<Record*, R::kCount> lists;
};

// Spare lanes repeat the last tree.
template <typename R>
class TreeLanes {
 public:
  explicit TreeLanes(std::span<FlowTask* const> all) {
    for (size_t lane = 0; lane < R::kCount; ++lane) {
      FlowTask* const task = all[std::min(lane, all.size() - 1)];
      tasks.lists[lane] = task;
      links_.lists[lane] = task->links.data();
      loads_.lists[lane] = task->loads.data();
      states_.lists[lane] = task->states.data();
      responses_.lists[lane] = task->responses.data();
    }
  }

  HWY_NOINLINE void Read(Dynamics<R>& tree) const {
    tree.gravity = tasks.Get(tasks[0].gravity);
    tree.has_loads = !tasks[0].loads.empty();
    tree.base_turns = std::ranges::any_of(
        tasks.lists, [](const FlowTask* task) { return Square(task->base.twist.spin) > 0; });
    tree.nodes[0].start = tasks.Get(tasks[0].base.pose.rotation);
    tree.nodes[0].spin = tasks.Get(tasks[0].base.twist.spin);
    tree.nodes[0].center = Vector<R>::Zero();
    uint32_t first_freedom = 0;
    for (uint32_t i = 0; i + 1 < tree.nodes.size(); ++i) {
      YieldPoint(50);
      const Link& link = links_[i];
      const LinkState& state = states_[i];
      Node<R>& node = tree.nodes[i + 1];
      Freedom<R>* const own = &tree.freedoms[first_freedom];
      node.parent = link.is_root() ? 0 : i + 1 - link.parent_offset;
      node.first_freedom = first_freedom;
      node.type = link.type;
      node.mass = links_.Get(link.mass);
      node.moments = links_.Get(link.moments);
      node.center = -links_.Get(link.anchor);
      node.lever = links_.Get(link.parent_anchor) + tree.nodes[node.parent].center;
      node.start = states_.Get(link.type >= JointType::kBall ? state.pose.rotation : state.relative);
      first_freedom += DegreesOfFreedom(link.type);
      if (link.type >= JointType::kBall) tree.Set(own, &Freedom<R>::speed, states_.Get(state.twist.spin));
      if (link.type == JointType::kFree)
        tree.Set(own + 3, &Freedom<R>::speed, states_.Get(state.twist.velocity));
      if (DegreesOfFreedom(link.type) == 1) {
        own->speed = states_.Get(state.speed.x);
        node.coordinate = states_.Get(state.coordinate);
        node.axis = links_.Get(link.axis);
        node.armature = links_.Get(link.armature);
      }
      node.is_pushed = false;
      if (tree.has_loads) ReadLoad(i, node);
    }
  }

  // The kinematics must be those of the end, with no shifts. `travel` is that of a free root.
  HWY_NOINLINE void Write(Dynamics<R>& tree, const Vector<R>& travel) const {
    if (tree.has_loads) WriteResponses(tree);

    // The accelerations are done with, so those fields carry the place and the velocity of each anchor.
    const auto place = [&](uint32_t node) -> Vector<R>& { return tree.nodes[node].angular_acceleration; };
    const auto velocity = [&](uint32_t node) -> Vector<R>& { return tree.nodes[node].acceleration; };
    const bool is_free = tree.nodes[1].type == JointType::kFree;
    Vector<R> origin = states_.Get(states_[0].pose.position) + travel;
    place(0) = Vector<R>::Zero();
    velocity(0) = tasks.Get(tasks[0].base.twist.velocity);
    if (!is_free)
      origin = MulAdd(tasks.Get(tasks[0].duration), velocity(0), tasks.Get(tasks[0].base.pose.position));
    for (uint32_t i = 1; i < tree.nodes.size(); ++i) {
      YieldPoint(50);
      const Node<R>&node = tree.nodes[i], &parent = tree.nodes[node.parent];
      const Freedom<R>* const own = &tree.freedoms[node.first_freedom];
      LinkState& state = states_[i - 1];
      place(i) = place(node.parent) + node.arm;
      velocity(i) = CrossAdd(parent.spin, node.arm, velocity(node.parent));
      if (node.type == JointType::kFree) velocity(i) = tree.Get(own + 3, &Freedom<R>::speed);
      if (node.type == JointType::kSlider) velocity(i) = MulAdd(own->speed, node.gain.z, velocity(i));
      states_.Set(state.pose.position, origin + (place(i) + node.offset));
      states_.Set(state.pose.rotation, node.rotation.Normalized());
      states_.Set(state.twist.velocity, CrossAdd(node.spin, node.offset, velocity(i)));
      states_.Set(state.twist.spin, node.spin);
      if (node.type == JointType::kBall) states_.Set(state.speed, node.spin - parent.spin);
      if (DegreesOfFreedom(node.type) != 1) continue;
      states_.Set(state.coordinate, node.coordinate);
      states_.Set(state.speed.x, own->speed);
      states_.Set(state.relative, node.start);
    }
  }

  Records<R, FlowTask> tasks;

 private:
  HWY_INLINE void ReadLoad(uint32_t i, Node<R>& node) const {
    const LinkLoad& load = loads_[i];
    node.is_pushed = std::ranges::any_of(loads_.lists, [&](const LinkLoad* list) {
      return Square(list[i].force) + Square(list[i].torque) > 0;
    });
    if (node.is_pushed) {
      node.force = loads_.Get(load.force);
      node.torque = loads_.Get(load.torque);
    }
    node.spring.damping = loads_.Get(load.spring.damping);
    if (DegreesOfFreedom(node.type) != 1) return;
    node.effort = loads_.Get(load.effort);
    node.spring = loads_.Get(load.spring);
    node.actuator = loads_.Get(load.actuator);
  }

  HWY_INLINE void WriteResponses(const Dynamics<R>& tree) const {
    for (uint32_t i = 1; i < tree.nodes.size(); ++i) {
      YieldPoint(50);
      const Node<R>& node = tree.nodes[i];
      LinkResponse& response = responses_[i - 1];
      responses_.Set(response.force,
                     node.b.Into(node.angular_acceleration) + node.c * node.acceleration + node.bias_force);
      responses_.Set(response.torque,
                     node.a * node.angular_acceleration + node.b * node.acceleration + node.bias_torque);
      if (node.type == JointType::kWeld) continue;
      responses_.Set(response.inertia, node.type >= JointType::kBall
                                           ? R::Of(1) / node.a.Inverse().Trace()
                                           : tree.freedoms[node.first_freedom].inertia);
    }
  }

  Records<R, const Link> links_;
  Records<R, const LinkLoad> loads_;
  Records<R, LinkState> states_;
  Records<R, LinkResponse> responses_;
};

}  // namespace orrery::articulation::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
