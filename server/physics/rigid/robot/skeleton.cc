#include "server/physics/rigid/robot/skeleton.h"

#include "server/physics/parallel/union_find.h"
#include "server/physics/parallel/yield.h"

namespace orrery::rigid {
namespace {

// A spanning forest by Kruskal's algorithm. A free root counts as joined to the world, and so does all that
// is not dynamic.
class SpanningForest {
 public:
  explicit SpanningForest(const RigidDef& def) : def_(def), sets_(def.bodies.size() + 1) {}

  // Returns false, and leaves it out, if it would close a loop.
  bool Add(const Coordinate& coordinate) {
    YieldPoint(50);
    const uint32_t a = SetOf(coordinate.is_free ? coordinate.id : def_.joints[coordinate.id].body),
                   b = SetOf(coordinate.is_free ? kNone : def_.joints[coordinate.id].base);
    if (a == b) return false;
    sets_.Unite(a, b);
    if (!coordinate.is_free) joints.push_back(coordinate.id);
    return true;
  }

  // Attachments have the last ids, and come first.
  void AddWelds() {
    for (auto id = static_cast<uint32_t>(def_.joints.size()); id-- > 0;) {
      YieldPoint(10);
      if (def_.joints[id].kind == JointKind::kWeld) Add({false, id});
    }
  }

  bool IsRooted(uint32_t body) { return SetOf(body) == SetOf(kNone); }

  std::vector<uint32_t> joints;

 private:
  uint32_t SetOf(uint32_t body) {
    return sets_.Root(body != kNone && def_.bodies[body].motion == Motion::kDynamic ? body + 1 : 0);
  }

  const RigidDef& def_;
  UnionFind sets_;
};

JointType TypeOf(JointKind kind) {
  if (kind == JointKind::kHinge) return JointType::kHinge;
  if (kind == JointKind::kSlider) return JointType::kSlider;
  return kind == JointKind::kWeld ? JointType::kWeld : JointType::kBall;
}

class SkeletonBuilder {
 public:
  SkeletonBuilder(const RigidDef& def, std::span<const uint32_t> joints) : def_(def) {
    for (const uint32_t joint : joints) {
      YieldPoint(20);
      joints_of_.emplace_back(def.joints[joint].body, joint);
      joints_of_.emplace_back(def.joints[joint].base, joint);
    }
    std::ranges::sort(joints_of_, Yielding());
    skeleton_.body_members.assign(def.bodies.size(), kNone);
    skeleton_.joint_members.assign(def.joints.size(), kNone);
  }

  Skeleton Build(std::span<const Coordinate> coordinates) {
    for (const auto& [body, joint] : joints_of_) {
      YieldPoint(10);
      if (!IsDynamic(body)) Grow(OtherEnd(joint, body), joint);
    }
    for (const Coordinate& coordinate : coordinates) {
      if (coordinate.is_free) Grow(coordinate.id, kNone);
    }
    if (skeleton_.dofs.size() <= kMostDenseDofs) ListEntries();
    return std::move(skeleton_);
  }

 private:
  bool IsDynamic(uint32_t body) const {
    return body != kNone && def_.bodies[body].motion == Motion::kDynamic;
  }
  uint32_t OtherEnd(uint32_t joint, uint32_t body) const {
    return def_.joints[joint].body == body ? def_.joints[joint].base : def_.joints[joint].body;
  }
  Pose PrincipalPose(uint32_t body) const {
    return body == kNone ? Pose() : def_.bodies[body].pose * def_.bodies[body].shape->frame;
  }

  // Breadth first.
  void Grow(uint32_t root, uint32_t joint) {
    const size_t first_member = skeleton_.members.size(), first_link = skeleton_.links.size();
    AddMember(root, joint, kNone);
    for (size_t at = first_member; at < skeleton_.members.size(); ++at) {
      for (const auto& [body, next] : std::ranges::equal_range(joints_of_, skeleton_.members[at].body, {},
                                                               &std::pair<uint32_t, uint32_t>::first)) {
        if (skeleton_.joint_members[next] == kNone)
          AddMember(OtherEnd(next, body), next, static_cast<uint32_t>(at));
      }
    }
    const auto members = std::span(skeleton_.members).subspan(first_member);
    const auto massive = std::ranges::find_if(
        members, [&](const Skeleton::Member& member) { return def_.bodies[member.body].mass > kLeastMass; });
    for (Skeleton::Link& link : std::span(skeleton_.links).subspan(first_link))
      link.origin = (massive == members.end() ? members[0] : *massive).link;
  }

  void AddMember(uint32_t body, uint32_t joint, uint32_t parent) {
    YieldPoint(500);
    const auto index = static_cast<uint32_t>(skeleton_.members.size());
    const bool is_welded = parent != kNone && def_.joints[joint].kind == JointKind::kWeld;
    if (!is_welded) AddLink(body, joint, parent);
    const uint32_t link =
        is_welded ? skeleton_.members[parent].link : static_cast<uint32_t>(frames_.size() - 1);
    const Pose into = frames_[link].Inverse();
    skeleton_.members.push_back({.body = body,
                                 .link = link,
                                 .parent = parent,
                                 .joint = joint,
                                 .is_forward = joint == kNone || def_.joints[joint].body == body,
                                 .pose = into * PrincipalPose(body),
                                 .given_pose = into * def_.bodies[body].pose,
                                 .anchor = joint == kNone ? Vec3() : into * def_.joints[joint].anchor,
                                 .moments = def_.bodies[body].shape->moments});
    skeleton_.body_members[body] = index;
    if (joint != kNone) skeleton_.joint_members[joint] = index;
  }

  void AddLink(uint32_t body, uint32_t joint, uint32_t parent_member) {
    Skeleton::Link link{.first_position = static_cast<uint32_t>(skeleton_.start.size()),
                        .first_dof = static_cast<uint32_t>(skeleton_.dofs.size()),
                        .member = static_cast<uint32_t>(skeleton_.members.size())};
    Pose frame = def_.bodies[body].pose;
    if (joint == kNone) {
      const auto& [position, rotation] = frame;
      skeleton_.start.insert(skeleton_.start.end(), {position.x, position.y, position.z, rotation.w,
                                                     rotation.v.x, rotation.v.y, rotation.v.z});
    } else {
      if (parent_member != kNone) {
        link.parent = skeleton_.members[parent_member].link;
        link.last_dof = skeleton_.links[link.parent].last_dof;
      } else {
        link.base = OtherEnd(joint, body);
        link.base_pose = PrincipalPose(link.base);
      }
      PlaceAtJoint(def_.joints[joint], def_.joints[joint].body == body, link, frame);
    }
    for (int i = 0; i < DegreesOfFreedom(link.type); ++i) {
      const bool turns = link.type == JointType::kFree ? i >= 3 : link.type != JointType::kSlider;
      dof_parents_.push_back(link.last_dof);
      link.last_dof = static_cast<uint32_t>(skeleton_.dofs.size());
      skeleton_.dofs.push_back({.link = static_cast<uint32_t>(frames_.size()), .turns = turns});
    }
    frames_.push_back(frame);
    skeleton_.links.push_back(link);
  }

  // Moves `frame` to the joint, and sets the link's type and its pose at rest.
  void PlaceAtJoint(const JointDef& joint, bool is_forward, Skeleton::Link& link, Pose& frame) {
    link.type = TypeOf(joint.kind);
    frame.position = joint.anchor;
    Pose back;
    if (DegreesOfFreedom(link.type) == 1) {
      frame.rotation = Quat::FromZ(is_forward ? joint.axis : -joint.axis);
      const Vec3 along = {0, 0, -joint.start};
      back = link.type == JointType::kHinge ? Pose{{}, Quat::Turn(along)} : Pose{along};
      skeleton_.start.push_back(joint.start);
    }
    if (link.type == JointType::kBall) skeleton_.start.insert(skeleton_.start.end(), {1, 0, 0, 0});
    link.rest = (link.parent != kNone ? frames_[link.parent] : link.base_pose).Inverse() * frame * back;
    link.rest.rotation = link.rest.rotation.Normalized();
  }

  void ListEntries() {
    for (uint32_t i = 0; i < skeleton_.dofs.size(); ++i) {
      Skeleton::Dof& dof = skeleton_.dofs[i];
      dof.first_entry = static_cast<uint32_t>(skeleton_.entries.size());
      for (uint32_t above = i; above != kNone; above = dof_parents_[above])
        skeleton_.entries.push_back(above);
      std::reverse(skeleton_.entries.begin() + dof.first_entry, skeleton_.entries.end());
      dof.depth = static_cast<uint32_t>(skeleton_.entries.size()) - dof.first_entry - 1;
    }
  }

  const RigidDef& def_;
  std::vector<std::pair<uint32_t, uint32_t>> joints_of_;
  std::vector<Pose> frames_;  // Of the links in the world, at the start.
  std::vector<uint32_t> dof_parents_;
  Skeleton skeleton_;
};

Skeleton SkeletonOf(const RigidDef& def, std::span<const Coordinate> coordinates) {
  SpanningForest forest(def);
  for (const Coordinate& coordinate : coordinates) forest.Add(coordinate);
  forest.AddWelds();
  Skeleton skeleton = SkeletonBuilder(def, forest.joints).Build(coordinates);
  skeleton.is_whole =
      std::ranges::count(skeleton.joint_members, kNone) == 0 &&
      std::ranges::count(def.bodies, Motion::kDynamic, &BodyDef::motion) == std::ssize(skeleton.members);
  return skeleton;
}

// Adds those of the other joints that are in a tree with one of the coordinates.
std::vector<Coordinate> WithTheirBranches(const RigidDef& def, std::vector<Coordinate> coordinates,
                                          std::span<const Coordinate> others) {
  const auto is_dynamic = [&](uint32_t body) {
    return body != kNone && def.bodies[body].motion == Motion::kDynamic;
  };
  const auto body_of = [&](const Coordinate& own) {
    return own.is_free                           ? own.id
           : is_dynamic(def.joints[own.id].body) ? def.joints[own.id].body
                                                 : def.joints[own.id].base;
  };
  UnionFind sets(def.bodies.size());
  for (const JointDef& joint : def.joints) {
    YieldPoint(30);
    if (!IsDistance(joint.kind) && is_dynamic(joint.body) && is_dynamic(joint.base))
      sets.Unite(joint.body, joint.base);
  }
  std::vector<uint8_t> is_listed(def.bodies.size());
  for (const Coordinate& own : coordinates) is_listed[sets.Root(body_of(own))] = 1;
  for (const Coordinate& other : others) {
    YieldPoint(30);
    if (!other.is_free && is_listed[sets.Root(body_of(other))] != 0) coordinates.push_back(other);
  }
  return coordinates;
}

}  // namespace

std::vector<Coordinate> OtherCoordinates(const RigidDef& def, std::span<const Coordinate> taken) {
  SpanningForest forest(def);
  for (const Coordinate& coordinate : taken) forest.Add(coordinate);
  forest.AddWelds();
  std::vector<Coordinate> joints, all;
  for (uint32_t id = 0; id < def.joints.size(); ++id) {
    if (!IsDistance(def.joints[id].kind) && forest.Add({false, id})) joints.push_back({false, id});
  }
  for (uint32_t id = 0; id < def.bodies.size(); ++id) {
    if (forest.Add({true, id})) all.push_back({true, id});
  }
  all.insert(all.end(), joints.begin(), joints.end());
  return all;
}

std::optional<std::pair<size_t, const char*>> FaultOf(const RigidDef& def,
                                                      std::span<const Coordinate> coordinates) {
  SpanningForest forest(def);
  for (size_t i = 0; i < coordinates.size(); ++i) {
    if (!forest.Add(coordinates[i]))
      return std::pair(i, "closes a loop with those before it, or is listed twice");
  }
  forest.AddWelds();
  for (size_t i = 0; i < coordinates.size(); ++i) {
    if (!coordinates[i].is_free && !forest.IsRooted(def.joints[coordinates[i].id].body))
      return std::pair(i,
                       "hangs on nothing: list the joints above it too, or the free body at its tree's root");
  }
  return std::nullopt;
}

Skeleton MakeSkeleton(const RigidDef& def, std::vector<Coordinate> coordinates) {
  const std::vector<Coordinate> others = OtherCoordinates(def, coordinates);
  Skeleton own = SkeletonOf(def, WithTheirBranches(def, coordinates, others));
  if (own.is_whole || def.bodies.size() > kMostLaneBodies) return own;
  coordinates.insert(coordinates.end(), others.begin(), others.end());
  Skeleton whole = SkeletonOf(def, coordinates);
  return whole.is_whole && whole.dofs.size() <= kMostLaneDofs ? whole : own;
}

}  // namespace orrery::rigid
