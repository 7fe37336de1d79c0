// Turns tendons and equalities into the scene's tendons, joints and mimics.
#include "absl/strings/str_cat.h"
#include "client/assets/mjcf/translation.h"
#include "common/text/quote.h"

namespace orrery::assets::mjcf {
namespace {

// A loop that is open by more than this at the start gets a warning, m or rad.
constexpr double kLoopSlack = 1e-3;

// A frame that is fixed in a body.
struct Attachment {
  Pose In(const Kinematics& kinematics) const { return kinematics.bodies[body].pose * pose; }

  int body = kWorld;
  Pose pose = Pose::Identity();
};

Attachment AttachmentOfSite(const Model& model, const Attributes& attributes, const char* name) {
  const Solid& site = model.sites[model.site_names.Find(attributes, name)];
  return {site.body, site.pose};
}

int FindScalarJoint(const Model& model, const Attributes& attributes, const char* name) {
  const int joint = model.joint_names.Find(attributes, name);
  if (!model.joints[joint].IsScalar())
    attributes.Refuse(name, Quote(model.joints[joint].name) + " must be a hinge or a slide");
  return joint;
}

double LengthOf(const Model& model, const Terms& terms, double Joint::*position) {
  double length = 0;
  for (const auto& [joint, coefficient] : terms) length += coefficient * model.joints[joint].*position;
  return length;
}

v1::Tendon& AppendTendon(const std::string& name, const Terms& terms, Translation& translation) {
  v1::Tendon& tendon = translation.parts.tendons.emplace_back();
  tendon.set_name(name);
  for (const auto& [joint, coefficient] : terms) {
    v1::Tendon::Term& term = *tendon.add_terms();
    term.set_joint(translation.model.joints[joint].name);
    term.set_coefficient(coefficient);
  }
  return tendon;
}

// Adds a joint that closes a loop, unless the two cannot move apart anyway. It swaps them if only the second
// moves.
v1::Joint* AppendLoopJoint(const std::string& name, Attachment& first, Attachment& second,
                           Translation& translation) {
  Model& model = translation.model;
  if (model.bodies[first.body].is_fixed) std::swap(first, second);
  if (model.bodies[first.body].is_fixed || model.bodies[first.body].weld == model.bodies[second.body].weld)
    return nullptr;
  v1::Joint& joint = translation.parts.joints.emplace_back();
  joint.set_name(model.joint_names.Invent(name));
  joint.set_a(model.bodies[first.body].name);
  joint.set_b(translation.JointSideOf(second.body));
  SetNumbers(first.In(translation.at_start).translation(), *joint.mutable_anchor());
  if (second.body != kWorld) translation.joined.emplace_back(first.body, second.body);
  return &joint;
}

// Sets what a fixed tendon shares with a distance joint, and returns the length at which its spring is slack.
template <typename Message>
double ReadTendonForces(const Attributes& attributes, double natural_length, Model& model, Message& message) {
  const Options& options = model.options;
  if (const auto range = model.compiler.LimitOf(attributes, "range", "limited");
      range && options.has_limits) {
    message.set_min(range->min);
    message.set_max(range->max);
  }
  const double stiffness = LinearCoefficientOf(attributes, "stiffness", model.omissions);
  const double damping = LinearCoefficientOf(attributes, "damping", model.omissions);
  const double friction = attributes.NonNegative("frictionloss", 0);
  message.set_stiffness(options.has_springs ? stiffness : 0);
  message.set_damping(options.has_dampers ? damping : 0);
  message.set_friction(options.has_friction_loss ? friction : 0);
  const std::vector<double> slack = attributes.List("springlength");
  if (slack.size() > 2) attributes.Refuse("springlength", "needs 1 or 2 numbers");
  if (slack.empty() || (slack.front() == -1 && slack.back() == -1)) return natural_length;
  if (slack.front() != slack.back() && message.stiffness() > 0)
    model.omissions.Warn(attributes.element(),
                         "the dead band of springlength is left out: the spring rests at its middle");
  return (slack.front() + slack.back()) / 2;
}

void ReadFixedTendon(const Attributes& attributes, const std::string& name, Translation& translation,
                     Tendon& tendon) {
  Model& model = translation.model;
  for (const Element& child : attributes.element().children) {
    if (child.tag != "joint") continue;
    const Attributes term(child);
    term.Require("coef");
    tendon.terms[FindScalarJoint(model, term, "joint")] += term.Number("coef", 0);
  }
  if (tendon.terms.empty()) attributes.element().Refuse("needs a <joint>");
  tendon.place = static_cast<int>(translation.parts.tendons.size());
  tendon.effort_range = model.compiler.LimitOf(attributes, "actuatorfrcrange", "actuatorfrclimited");
  const Eigen::Vector2d ends = attributes.Numbers<2>("range", {0, 0});
  tendon.written_range = {ends[0], ends[1]};
  v1::Tendon& written = AppendTendon(name, tendon.terms, translation);
  written.set_rest(
      ReadTendonForces(attributes, LengthOf(model, tendon.terms, &Joint::spring_ref), model, written));
}

// A spatial tendon that runs straight from one site to another is a rope or a spring.
void ReadSpatialTendon(const Element& element, const std::string& name, Translation& translation) {
  Model& model = translation.model;
  const std::vector<Element>& path = element.children;
  if (path.size() != 2 || path[0].tag != "site" || path[1].tag != "site") {
    model.omissions.Warn(element,
                         "a <spatial> tendon that has more than two sites, or wraps a geom, is left out");
    element.use = Element::Use::kDismissed;
    return;
  }
  Attachment first = AttachmentOfSite(model, Attributes(path[0]), "site");
  Attachment second = AttachmentOfSite(model, Attributes(path[1]), "site");
  State slack = model.reference;
  for (const Joint& joint : model.joints) {
    if (joint.IsScalar()) slack.qpos[joint.first_position] = joint.spring_ref;
  }
  const Kinematics at_rest(model, slack, translation.origin);
  const double natural_length = (first.In(at_rest).translation() - second.In(at_rest).translation()).norm();
  v1::Joint::Distance distance;
  const double rest = ReadTendonForces(model.defaults.Of(element), natural_length, model, distance);
  if (distance.stiffness() > 0) distance.set_length(rest);
  if (distance.min() <= 0) distance.clear_min();
  if (!distance.has_max() && distance.stiffness() + distance.damping() + distance.friction() == 0)
    return model.omissions.NoteCosmetic(element, "a <spatial> tendon that has no force");
  v1::Joint* const joint = AppendLoopJoint(name, first, second, translation);
  if (joint == nullptr) return;
  // With no second body, a distance joint's `anchor` is its end in the world.
  if (second.body == kWorld) std::swap(first, second);
  SetNumbers(first.In(translation.at_start).translation(), *joint->mutable_anchor());
  SetNumbers(second.In(translation.at_start).translation(), *distance.mutable_anchor_b());
  *joint->mutable_distance() = std::move(distance);
}

// Returns the two frames that a <connect> or a <weld> holds together.
std::pair<Attachment, Attachment> AttachmentsOf(const Attributes& attributes,
                                                const Translation& translation) {
  const Model& model = translation.model;
  if (attributes.Has("site1") || attributes.Has("site2"))
    return {AttachmentOfSite(model, attributes, "site1"), AttachmentOfSite(model, attributes, "site2")};
  Attachment first{model.body_names.Find(attributes, "body1")};
  Attachment second{attributes.Has("body2") ? model.body_names.Find(attributes, "body2") : kWorld};
  const Pose second_in_first =
      first.In(translation.at_reference).inverse() * second.In(translation.at_reference);
  const Vector3d anchor = attributes.Numbers<3>("anchor", Vector3d::Zero());
  if (attributes.element().tag == "connect") {
    attributes.Require("anchor");
    first.pose.translation() = anchor;
    second.pose = second_in_first.inverse() * first.pose;
    return {first, second};
  }
  second.pose.translation() = anchor;
  first.pose = second_in_first * second.pose;
  const auto given = attributes.Numbers<7>("relpose", Eigen::Vector<double, 7>::Zero());
  if (!given.tail<4>().isZero(0))
    first.pose = Eigen::Translation3d(given.head<3>()) * QuaternionAt({given.begin(), given.end()}, 3);
  return {first, second};
}

void AddLoop(const Attributes& attributes, const std::string& name, Translation& translation) {
  const Element& element = attributes.element();
  Omissions& omissions = translation.model.omissions;
  const bool is_weld = element.tag == "weld";
  auto [first, second] = AttachmentsOf(attributes, translation);
  // A rigid weld has no use for the scale of its torque, but with none it is a ball joint.
  const bool holds_rotation = is_weld && attributes.Number("torquescale", 1) != 0;
  v1::Joint* const joint = AppendLoopJoint(name, first, second, translation);
  if (joint == nullptr) return omissions.NoteCosmetic(element, "an equality between bodies that move as one");
  if (holds_rotation) {
    joint->mutable_weld();
  } else {
    joint->mutable_ball();
  }
  const Pose gap = first.In(translation.at_start).inverse() * second.In(translation.at_start);
  if (gap.translation().norm() > kLoopSlack ||
      (holds_rotation && Eigen::AngleAxisd(gap.linear()).angle() > kLoopSlack))
    omissions.Warn(element, absl::StrCat("a <", element.tag,
                                         "> that is not met at the start holds its bodies as they start"));
}

// Each joint follows at most one other, and they must not go round in a ring.
bool CanMimic(int follower, int leader, const std::map<int, int>& leaders) {
  if (leaders.contains(follower)) return false;
  while (leader != follower && leaders.contains(leader)) leader = leaders.at(leader);
  return leader != follower;
}

// The equality is y - y0 = a0 + a1 (x - x0), where y0 and x0 are the lengths in the reference state.
void AddLinearEquality(const Attributes& attributes, const std::string& name, std::map<int, int>& leaders,
                       Translation& translation) {
  Model& model = translation.model;
  const bool is_of_joints = attributes.element().tag == "joint";
  const auto terms_of = [&](const char* side) {
    return is_of_joints ? Terms{{FindScalarJoint(model, attributes, side), 1}}
                        : translation.tendons[translation.tendon_names.Find(attributes, side)].terms;
  };
  const char* const second = is_of_joints ? "joint2" : "tendon2";
  const Terms y = terms_of(is_of_joints ? "joint1" : "tendon1");
  const Terms x = attributes.Has(second) ? terms_of(second) : Terms();
  const auto a = attributes.Numbers<5>("polycoef", {0, 1, 0, 0, 0}, 1);
  if (y.empty() || (x.empty() && attributes.Has(second)))
    return model.omissions.Warn(attributes.element(), "an equality of a <spatial> tendon is left out");
  if (!x.empty() && !a.tail<3>().isZero(0))
    model.omissions.Warn(attributes.element(), "the terms of polycoef that are not linear are left out");

  Terms difference = y;
  for (const auto& [joint, coefficient] : x) difference[joint] -= a[1] * coefficient;
  const double offset = a[0] + LengthOf(model, difference, &Joint::ref);
  const int follower = y.begin()->first;
  v1::Joint& joint = translation.parts.joints[translation.joint_places[follower]];
  if (is_of_joints && x.empty()) {
    SetLimits({offset, offset}, joint);
  } else if (is_of_joints && CanMimic(follower, x.begin()->first, leaders)) {
    leaders[follower] = x.begin()->first;
    v1::Joint::Mimic& mimic = *VisitScalar(joint, [](auto& kind) { return kind.mutable_mimic(); });
    mimic.set_joint(model.joints[x.begin()->first].name);
    mimic.set_multiplier(a[1]);
    mimic.set_offset(offset);
  } else {
    v1::Tendon& tendon = AppendTendon(translation.tendon_names.Invent(name), difference, translation);
    tendon.set_min(offset);
    tendon.set_max(offset);
  }
}

}  // namespace

void AddTendons(Translation& translation) {
  std::vector<const Element*> entries = EntriesOf(translation.model.root, "tendon");
  std::erase_if(entries,
                [](const Element* entry) { return entry->tag != "fixed" && entry->tag != "spatial"; });
  std::vector<std::string> names;
  for (const Element* entry : entries)
    names.push_back(translation.tendon_names.Add(Attributes(*entry), static_cast<int>(names.size())));
  translation.tendons.resize(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    if (names[i].empty()) names[i] = translation.tendon_names.Invent(absl::StrCat("tendon", i));
    if (entries[i]->tag == "fixed") {
      ReadFixedTendon(translation.model.defaults.Of(*entries[i]), names[i], translation,
                      translation.tendons[i]);
    } else {
      ReadSpatialTendon(*entries[i], names[i], translation);
    }
  }
}

void AddEqualities(Translation& translation) {
  Model& model = translation.model;
  Names names("equality");
  std::map<int, int> leaders;
  int number = 0;
  for (const Element* entry : EntriesOf(model.root, "equality")) {
    const bool is_loop = entry->tag == "connect" || entry->tag == "weld";
    if (!is_loop && entry->tag != "joint" && entry->tag != "tendon") continue;
    const Attributes attributes = model.defaults.Of(*entry);
    std::string name = names.Add(attributes, number);
    if (name.empty()) name = absl::StrCat("equality", number);
    ++number;
    if (!attributes.Flag("active", true) || !model.options.has_equalities) {
      model.omissions.NoteCosmetic(*entry, "an equality that is not active");
      entry->use = Element::Use::kDismissed;
    } else if (is_loop) {
      AddLoop(attributes, name, translation);
    } else {
      AddLinearEquality(attributes, name, leaders, translation);
    }
  }
}

}  // namespace orrery::assets::mjcf
