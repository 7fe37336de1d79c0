// The physical properties of a scene's bodies and joints that commands can change.
#pragma once

#include <algorithm>
#include <vector>

#include "server/physics/math/vec3.h"

namespace orrery::rigid {

struct Properties {
  struct OfBody {
    uint32_t id;
    double mass, friction;
  };

  // A tendon counts as a joint whose id is this plus its place.
  static constexpr uint32_t kFirstTendon = 1U << 31U;

  struct OfJoint {
    uint32_t id;
    double armature, stiffness, damping, friction, actuator_stiffness, actuator_damping;
  };

  // These return null if it does not exist.
  const OfBody* FindBody(uint32_t id) const { return Find(bodies, id); }
  const OfJoint* FindJoint(uint32_t id) const { return Find(joints, id); }
  OfBody* FindBody(uint32_t id) { return Find(bodies, id); }
  OfJoint* FindJoint(uint32_t id) { return Find(joints, id); }

  Vec3 gravity;
  double friction_scale = 1;
  std::vector<OfBody> bodies;  // In order of id, as are the joints.
  std::vector<OfJoint> joints;

 private:
  template <typename List>
  static auto Find(List& list, uint32_t id) -> decltype(list.data()) {
    const auto found = std::ranges::lower_bound(list, id, {}, &List::value_type::id);
    return found != list.end() && found->id == id ? &*found : nullptr;
  }
};

}  // namespace orrery::rigid
