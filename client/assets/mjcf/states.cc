// Keyframes, and the state in which a robot starts.
#include "absl/strings/str_cat.h"
#include "client/assets/mjcf/translation.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"

namespace orrery::assets::mjcf {
namespace {

// All keyframes together may have so many numbers.
constexpr size_t kMaxKeyframeNumbers = 10'000'000;

// As in MuJoCo, a list may stop early, and the rest then keep their defaults.
void ReadValues(const Attributes& attributes, const char* name, size_t count, std::vector<double>& values) {
  const std::vector<double> given = attributes.List(name);
  if (given.size() > count)
    attributes.Refuse(name, absl::StrCat("has ", given.size(), " numbers, but the model has only ", count));
  std::ranges::copy(given, values.begin());
}

void SetStarts(const Model& model, const google::protobuf::Map<std::string, double>& starts, Joint::Kind kind,
               State& state) {
  const bool is_hinge = kind == Joint::Kind::kHinge;
  const char* const field = is_hinge ? "start_degrees" : "start_offsets";
  const double unit = is_hinge ? kDegreesPerRadian : 1;
  // Files round their limits, as in 1.57 for a right angle.
  const double slack = is_hinge ? 2e-3 : 1e-9;
  for (const auto& [name, value] : std::map<std::string, double>(starts.begin(), starts.end())) {
    const auto joint = std::ranges::find(model.joints, name, &Joint::name);
    if (joint == model.joints.end() || joint->kind != kind) {
      std::vector<std::string> names;
      for (const Joint& other : model.joints) {
        if (other.kind == kind) names.push_back(other.name);
      }
      throw Failure(absl::StrCat("no ", is_hinge ? "hinge" : "slide", " joint is called ", Quote(name), ".",
                                 DidYouMean(name, names)),
                    field);
    }
    const Range range = joint->range.value_or(Range{-1e3, 1e3});
    if (!(value / unit >= range.min - slack && value / unit <= range.max + slack)) {
      throw Failure(absl::StrCat(Quote(name), " must be within its limits, from ", range.min * unit, " to ",
                                 range.max * unit, ", not ", value),
                    field);
    }
    state.qpos[joint->first_position] = std::clamp(value / unit, range.min, range.max);
  }
}

// A joint that an equality ties to one that the scene has moved starts where that puts it.
void MoveFollowers(const Model& model, const v1::Robot& robot, State& state) {
  std::vector<int> moved;
  for (int i = 0; i < std::ssize(model.joints); ++i) {
    const std::string& name = model.joints[i].name;
    if (robot.start_degrees().contains(name) || robot.start_offsets().contains(name)) moved.push_back(i);
  }
  if (moved.empty() || !model.options.has_equalities) return;
  std::map<int, std::vector<Attributes>> equalities;  // By their leaders.
  for (const Element* entry : EntriesOf(model.root, "equality")) {
    if (entry->tag != "joint" || entry->Find("joint2") == nullptr) continue;
    const Attributes attributes = model.defaults.Of(*entry);
    if (attributes.Flag("active", true))
      equalities[model.joint_names.Find(attributes, "joint2")].push_back(attributes);
  }
  std::set<int> settled(moved.begin(), moved.end());
  for (size_t i = 0; i < moved.size(); ++i) {
    const Joint& leader = model.joints[moved[i]];
    for (const Attributes& attributes : equalities[moved[i]]) {
      const int number = model.joint_names.Find(attributes, "joint1");
      if (!settled.insert(number).second) continue;
      const Joint& follower = model.joints[number];
      const auto a = attributes.Numbers<5>("polycoef", {0, 1, 0, 0, 0}, 1);
      state.qpos[follower.first_position] =
          follower.ref + a[0] + a[1] * (state.qpos[leader.first_position] - leader.ref);
      moved.push_back(number);
    }
  }
}

void AddQuaternion(const Eigen::Quaterniond& turn, google::protobuf::RepeatedField<double>& numbers) {
  for (const double number : {turn.w(), turn.x(), turn.y(), turn.z()}) numbers.Add(number);
}

// Writes one joint's positions and velocities as the articulation counts them.
void AddCoordinate(const Joint& joint, const State& state, const Translation& translation,
                   v1::Articulation::Keyframe& keyframe) {
  const int first = joint.first_position;
  Eigen::VectorXd speeds = Eigen::VectorXd::Map(&state.qvel[joint.first_velocity], joint.VelocityCount());
  if (joint.IsScalar()) {
    keyframe.add_qpos(state.qpos[first]);
  } else if (joint.kind == Joint::Kind::kBall) {
    AddQuaternion(QuaternionAt(translation.start.qpos, first).conjugate() * QuaternionAt(state.qpos, first),
                  *keyframe.mutable_qpos());
  } else {
    const Pose& origin = translation.origin;
    const Vector3d position = origin * Vector3d(&state.qpos[first]);
    keyframe.mutable_qpos()->Add(position.begin(), position.end());
    AddQuaternion(Eigen::Quaterniond(origin.linear()) * QuaternionAt(state.qpos, first + 3),
                  *keyframe.mutable_qpos());
    speeds.head<3>() = origin.linear() * Vector3d(speeds.head<3>());
  }
  keyframe.mutable_qvel()->Add(speeds.begin(), speeds.end());
}

double ControlIn(const State& state, const ControlSource& source, const Model& model) {
  return source.actuator >= 0 ? state.controls[source.actuator]
                              : state.qpos[model.joints[source.joint].first_position];
}

}  // namespace

std::vector<Keyframe> ReadKeyframes(const Model& model) {
  // The joints that the scene has added come after the file's, and have no element.
  size_t positions = 0, velocities = 0;
  for (const Joint& joint : model.joints) {
    positions += joint.element == nullptr ? 0 : joint.PositionCount();
    velocities += joint.element == nullptr ? 0 : joint.VelocityCount();
  }
  std::vector<Keyframe> keyframes;
  Names names("keyframe");
  for (const Element* entry : EntriesOf(model.root, "keyframe")) {
    if (entry->tag != "key") continue;
    const Attributes attributes(*entry);
    State& state = keyframes.emplace_back(Keyframe{names.Add(attributes, 0), model.reference}).state;
    if (keyframes.size() * (positions + velocities + state.controls.size()) > kMaxKeyframeNumbers)
      entry->Refuse(absl::StrCat("is past the limit of ", kMaxKeyframeNumbers, " numbers in all keyframes"));
    ReadValues(attributes, "qpos", positions, state.qpos);
    ReadValues(attributes, "qvel", velocities, state.qvel);
    ReadValues(attributes, "ctrl", state.controls.size(), state.controls);
  }
  for (size_t i = 0; i < keyframes.size(); ++i) {
    if (keyframes[i].name.empty()) keyframes[i].name = names.Invent(absl::StrCat("key", i));
  }
  return keyframes;
}

State StartOf(const Model& model, const v1::Robot& robot, const std::vector<Keyframe>& keyframes) {
  State start = model.reference;
  if (!robot.keyframe().empty()) {
    const auto found = std::ranges::find(keyframes, robot.keyframe(), &Keyframe::name);
    if (found == keyframes.end()) {
      std::vector<std::string> names;
      for (const Keyframe& keyframe : keyframes) names.push_back(keyframe.name);
      throw Failure(absl::StrCat("no keyframe is called ", Quote(robot.keyframe()), ".",
                                 DidYouMean(robot.keyframe(), names)),
                    "keyframe");
    }
    start = found->state;
  }
  SetStarts(model, robot.start_degrees(), Joint::Kind::kHinge, start);
  SetStarts(model, robot.start_offsets(), Joint::Kind::kSlide, start);
  MoveFollowers(model, robot, start);
  return start;
}

void AddStates(const std::vector<Keyframe>& keyframes, Translation& translation) {
  const Model& model = translation.model;
  v1::Articulation& articulation = translation.parts.articulation;
  for (int i = 0; i < articulation.controls_size(); ++i)
    articulation.mutable_controls(i)->set_initial(
        ControlIn(translation.start, translation.control_sources[i], model));
  for (const Keyframe& keyframe : keyframes) {
    v1::Articulation::Keyframe& written = *articulation.add_keyframes();
    written.set_name(keyframe.name);
    for (const Body& body : model.bodies) {
      for (const int joint : body.joints)
        AddCoordinate(model.joints[joint], keyframe.state, translation, written);
    }
    for (const ControlSource& source : translation.control_sources)
      written.add_controls(ControlIn(keyframe.state, source, model));
  }
}

}  // namespace orrery::assets::mjcf
