// Turns actuators into an articulation's controls, and into the actuators of its joints and tendons.
//
// An actuator's force is gain u + b0 + b1 l + b2 l', where u is its control and l = gear q its length. The
// effort on q is gear times that force, and so
//
//   effort = gear (gain u + b0) - K q - D q',  with K = -b1 gear^2 and D = -b2 gear^2.
//
// The scene's actuator gives K (target - q) + D (speed - q'), with the sums of K and D over all that drive q.
// The first term above therefore goes to `target`, divided by K; or without a stiffness to `speed`, divided
// by D; or without either, straight to the effort.
#include <limits>

#include "absl/strings/str_cat.h"
#include "client/assets/mjcf/translation.h"

namespace orrery::assets::mjcf {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// The parameters of <general>, for which the other actuators are shorthand.
struct ForceLaw {
  std::string dynamics = "none", gain_type = "fixed", bias_type = "none";
  double gain = 1;
  Vector3d bias = Vector3d::Zero();  // A last number above 0 is a position servo's damping ratio.
  double inherit_range = 0;
};

// A class has one law, which each layer changes according to its own tag.
void ApplyLayer(const Element& layer, ForceLaw& law) {
  const Attributes given(layer);
  if (layer.tag == "general") {
    using Parameters = Eigen::Vector<double, 10>;
    Parameters gains = Parameters::Zero(), biases = Parameters::Zero();
    gains[0] = law.gain;
    biases.head<3>() = law.bias;
    law.gain = given.Numbers<10>("gainprm", gains, 1)[0];
    law.bias = given.Numbers<10>("biasprm", biases, 1).head<3>();
    law.dynamics = given.Text("dyntype", law.dynamics);
    law.gain_type = given.Text("gaintype", law.gain_type);
    law.bias_type = given.Text("biastype", law.bias_type);
    given.List("dynprm");
  } else if (layer.tag == "motor") {
    law = {.bias = law.bias};
  } else if (layer.tag == "velocity") {
    const double kv = given.NonNegative("kv", law.gain);
    law = {.bias_type = "affine", .gain = kv, .bias = {0, 0, -kv}};
  } else if (layer.tag == "position") {
    if (given.Has("kv") && given.Has("dampratio")) given.Refuse("kv", "is not allowed beside dampratio");
    law.gain = given.NonNegative("kp", law.gain);
    law.bias[1] = -law.gain;
    if (given.Has("kv")) law.bias[2] = -given.NonNegative("kv", 0);
    if (given.Has("dampratio")) law.bias[2] = given.NonNegative("dampratio", 0);
    if (given.Has("timeconst")) law.dynamics = given.NonNegative("timeconst", 0) > 0 ? "filterexact" : "none";
    law.inherit_range = given.NonNegative("inheritrange", law.inherit_range);
    law.gain_type = "fixed";
    law.bias_type = "affine";
  } else {
    law.gain_type = layer.tag;
  }
}

// An actuator in the units of its joint or tendon.
struct Actuator {
  bool IsServo() const { return stiffness > 0 || damping > 0; }

  const Element* element = nullptr;
  std::string name;
  Transmission transmission;
  double gain = 0, offset = 0, stiffness = 0, damping = 0;
  std::optional<Range> control_range, effort_range;
};

// All the actuators of one joint or tendon together.
struct Drive {
  int servos = 0, motors = 0;
  double stiffness = 0, damping = 0;
  double servo_effort = 0, whole_effort = 0;  // The sums of their limits.
  std::optional<Range> effort_range;          // The joint's or the tendon's own limit.
};

double ReachOf(const std::optional<Range>& range) {
  return range ? std::max(-range->min, range->max) : kUnlimited;
}

Range Sorted(double a, double b) { return {std::min(a, b), std::max(a, b)}; }

class ControlWriter {
 public:
  explicit ControlWriter(Translation& translation) : out_(translation), model_(translation.model) {}

  void Run() {
    for (const Element* entry : EntriesOf(model_.root, "actuator")) actuators_.push_back(Read(*entry));
    for (const Actuator& actuator : actuators_) {
      out_.transmissions.push_back(actuator.transmission);
      if (IsMapped(actuator)) AddToDrive(actuator);
    }
    std::set<int> waiting = ApplyJointSettings();
    const std::set<int> overridden = waiting;
    for (int i = 0; i < std::ssize(actuators_); ++i) {
      const int joint = actuators_[i].transmission.joint;
      if (!overridden.contains(joint)) AddControl(i);
      if (waiting.erase(joint) > 0) AddTargetControl(joint, actuators_[i].name);
    }
    for (const int joint : waiting) AddTargetControl(joint, "");
  }

 private:
  static bool IsMapped(const Actuator& actuator) {
    return actuator.transmission.joint >= 0 || actuator.transmission.tendon >= 0;
  }

  Drive& DriveOf(const Actuator& actuator) {
    return drives_[{actuator.transmission.joint, actuator.transmission.tendon}];
  }

  Actuator Read(const Element& element) {
    Actuator actuator{.element = &element};
    actuator.name = out_.actuator_names.Add(Attributes(element), static_cast<int>(actuators_.size()));
    const auto leave_out = [&](const std::string& what) {
      model_.omissions.Warn(element, what + " is not supported, so its control does nothing");
      element.use = Element::Use::kDismissed;
      return Actuator{.element = &element, .name = actuator.name};
    };
    if (element.tag != "general" && element.tag != "motor" && element.tag != "position" &&
        element.tag != "velocity")
      return leave_out(absl::StrCat("the actuator <", element.tag.substr(0, 64), ">"));
    const Attributes attributes = model_.defaults.Of(element);
    ForceLaw law;
    for (const Element* layer : attributes.layers()) ApplyLayer(*layer, law);
    if (law.bias_type == "none") law.bias.setZero();
    actuator.transmission = TransmissionOf(attributes);
    actuator.control_range = model_.compiler.LimitOf(attributes, "ctrlrange", "ctrllimited");
    const std::optional<Range> force_range =
        model_.compiler.LimitOf(attributes, "forcerange", "forcelimited");
    if (!IsMapped(actuator))
      return leave_out("an actuator on anything but a hinge, a slide or a fixed tendon");

    const bool is_filtered = law.dynamics == "filter" || law.dynamics == "filterexact";
    if ((law.dynamics != "none" && !is_filtered) || law.gain_type != "fixed" ||
        (law.bias_type != "none" && law.bias_type != "affine"))
      return leave_out("an actuator with a state, a gain that varies or a bias that is not affine");
    if (law.bias[2] > 0 && law.gain > 0 && law.bias[1] == -law.gain)
      law.bias[2] *= -2 * std::sqrt(law.gain * ReflectedInertia(actuator.transmission));
    if (law.bias[1] > 0 || law.bias[2] > 0)
      return leave_out("an actuator with a negative stiffness or damping");
    if (is_filtered)
      model_.omissions.Warn(element, "an actuator's filter is left out: its control acts at once");
    if (law.inherit_range > 0)
      actuator.control_range = InheritedRange(attributes, actuator, law.inherit_range);
    if (!model_.options.clamps_controls) actuator.control_range.reset();

    const double gear = model_.options.has_actuation ? actuator.transmission.gear : 0;
    actuator.gain = gear * law.gain;
    actuator.offset = gear * law.bias[0];
    actuator.stiffness = -gear * gear * law.bias[1];
    actuator.damping = -gear * gear * law.bias[2];
    if (force_range) actuator.effort_range = Sorted(gear * force_range->min, gear * force_range->max);
    return actuator;
  }

  Transmission TransmissionOf(const Attributes& attributes) const {
    Transmission transmission{.gear = attributes.Numbers<6>("gear", Eigen::Vector<double, 6>::Unit(0), 1)[0]};
    if (attributes.Has("joint") || attributes.Has("jointinparent")) {
      const int joint =
          model_.joint_names.Find(attributes, attributes.Has("joint") ? "joint" : "jointinparent");
      if (model_.joints[joint].IsScalar()) transmission.joint = joint;
    } else if (attributes.Has("tendon")) {
      const int tendon = out_.tendon_names.Find(attributes, "tendon");
      if (out_.tendons[tendon].place >= 0) transmission.tendon = tendon;
    } else if (!attributes.Has("site") && !attributes.Has("body") && !attributes.Has("cranksite")) {
      attributes.element().Refuse("needs a joint or a tendon to drive");
    }
    return transmission;
  }

  // The inertia that the actuator's length feels in the reference state, with each joint taken by itself.
  double ReflectedInertia(const Transmission& transmission) const {
    const Terms terms =
        transmission.joint >= 0 ? Terms{{transmission.joint, 1}} : out_.tendons[transmission.tendon].terms;
    double inertia = 0;
    for (const auto& [joint, coefficient] : terms) {
      const double arm = transmission.gear * coefficient;
      if (arm * arm > 1e-15) inertia += JointInertia(model_, out_.at_reference, joint) / (arm * arm);
    }
    return inertia;
  }

  std::optional<Range> InheritedRange(const Attributes& attributes, const Actuator& actuator,
                                      double share) const {
    if (actuator.control_range) attributes.Refuse("ctrlrange", "is not allowed beside inheritrange");
    const Transmission& driven = actuator.transmission;
    const Range range = driven.joint >= 0 ? model_.joints[driven.joint].written_range
                                          : out_.tendons[driven.tendon].written_range;
    if (range.min >= range.max)
      attributes.Refuse("inheritrange", "needs a joint or a tendon that has a range");
    if (attributes.Text("ctrllimited") == "false") return std::nullopt;
    const double middle = (range.min + range.max) / 2, radius = share * (range.max - range.min) / 2;
    return Range{middle - radius, middle + radius};
  }

  void AddToDrive(const Actuator& actuator) {
    const Transmission& driven = actuator.transmission;
    Drive& drive = DriveOf(actuator);
    drive.effort_range = driven.joint >= 0 ? model_.joints[driven.joint].effort_range
                                           : out_.tendons[driven.tendon].effort_range;
    drive.stiffness += actuator.stiffness;
    drive.damping += actuator.damping;
    if (actuator.IsServo()) {
      ++drive.servos;
      drive.servo_effort += ReachOf(actuator.effort_range);
      drive.whole_effort += ReachOf(actuator.effort_range);
      return;
    }
    ++drive.motors;
    double reach = ReachOf(actuator.effort_range);
    if (actuator.control_range)
      reach = std::min(reach,
                       std::abs(actuator.gain) * ReachOf(actuator.control_range) + std::abs(actuator.offset));
    drive.whole_effort += reach;
  }

  // Returns the joints whose actuators the scene replaces.
  std::set<int> ApplyJointSettings() {
    std::set<int> overridden;
    for (int i = 0; i < std::ssize(model_.joints); ++i) {
      const Joint& joint = model_.joints[i];
      if (!joint.IsScalar()) continue;
      double limit = ReachOf(joint.effort_range);
      if (drives_.contains({i, -1})) limit = std::min(limit, drives_.at({i, -1}).whole_effort);
      v1::Joint& written = out_.parts.joints[out_.joint_places[i]];
      ApplySettings(SettingsOfJoint(out_.robot, joint.name), limit < kUnlimited ? limit : 0, written);
      if (VisitScalar(written, [](auto& kind) { return kind.has_actuator(); })) overridden.insert(i);
    }
    return overridden;
  }

  // It has the name of the first actuator that it replaces, or else that of its joint.
  void AddTargetControl(int joint, const std::string& name) {
    v1::Articulation::Control& control = *out_.parts.articulation.add_controls();
    control.set_name(name.empty() ? out_.actuator_names.Invent(model_.joints[joint].name) : name);
    control.set_joint(model_.joints[joint].name);
    control.set_sets("target");
    out_.control_sources.push_back({.joint = joint});
  }

  void AddControl(int number) {
    const Actuator& actuator = actuators_[number];
    const Transmission& driven = actuator.transmission;
    v1::Articulation::Control control;
    if (driven.tendon >= 0) {
      control.set_tendon(out_.parts.tendons[out_.tendons[driven.tendon].place].name());
    } else if (driven.joint >= 0) {
      control.set_joint(model_.joints[driven.joint].name);
    } else {
      // It keeps its place, so that the later controls keep theirs. Any joint will do for that.
      const auto any = std::ranges::find_if(model_.joints, &Joint::IsScalar);
      if (any == model_.joints.end()) return;
      control.set_joint(any->name);
    }
    control.set_name(actuator.name.empty() ? out_.actuator_names.Invent(absl::StrCat("actuator", number))
                                           : actuator.name);
    control.set_gain(actuator.gain);
    control.set_offset(actuator.offset);
    if (actuator.control_range) {
      control.set_min(actuator.control_range->min);
      control.set_max(actuator.control_range->max);
    }
    if (actuator.IsServo()) {
      SetServo(actuator, control);
    } else if (actuator.gain != 0 || actuator.offset != 0) {
      LimitEffort(actuator.effort_range, control);
      LimitEffort(DriveOf(actuator).effort_range, control);
    }
    if (IsMapped(actuator)) WarnOfSharedLimits(actuator);
    *out_.parts.articulation.add_controls() = std::move(control);
    out_.control_sources.push_back({.actuator = number});
  }

  // Narrows a motor's inputs to those whose efforts are in the range.
  static void LimitEffort(const std::optional<Range>& efforts, v1::Articulation::Control& control) {
    if (!efforts) return;
    if (control.gain() == 0)
      return control.set_offset(std::clamp(control.offset(), efforts->min, efforts->max));
    const Range inputs = Sorted((efforts->min - control.offset()) / control.gain(),
                                (efforts->max - control.offset()) / control.gain());
    control.set_min(std::clamp(control.has_min() ? control.min() : -kUnlimited, inputs.min, inputs.max));
    control.set_max(std::clamp(control.has_max() ? control.max() : kUnlimited, inputs.min, inputs.max));
  }

  void SetServo(const Actuator& actuator, v1::Articulation::Control& control) {
    const Drive& drive = DriveOf(actuator);
    const double divisor = actuator.stiffness > 0 ? drive.stiffness : drive.damping;
    control.set_sets(actuator.stiffness > 0 ? "target" : "speed");
    control.set_gain(actuator.gain / divisor);
    control.set_offset(actuator.offset / divisor);

    const Transmission& driven = actuator.transmission;
    v1::Joint::Actuator& servo =
        driven.joint >= 0 ? *VisitScalar(out_.parts.joints[out_.joint_places[driven.joint]],
                                         [](auto& kind) { return kind.mutable_actuator(); })
                          : *out_.parts.tendons[out_.tendons[driven.tendon].place].mutable_actuator();
    servo.set_stiffness(drive.stiffness);
    servo.set_damping(drive.damping);
    const double limit = std::min(drive.servo_effort, ReachOf(drive.effort_range));
    if (limit < kUnlimited) servo.set_max_effort(std::min(limit, 1e18));
    for (const std::optional<Range>& range : {actuator.effort_range, drive.effort_range}) {
      if (range && range->min != -range->max)
        model_.omissions.Warn(*actuator.element,
                              "a servo's range of force is made symmetric, with the larger of its ends");
    }
  }

  void WarnOfSharedLimits(const Actuator& actuator) {
    const Drive& drive = DriveOf(actuator);
    if (actuator.IsServo() && actuator.effort_range && drive.servos > 1)
      model_.omissions.Warn(*actuator.element,
                            "servos on one joint or tendon share the sum of their forceranges");
    bool is_shared = drive.effort_range && drive.motors > 0 && drive.motors + drive.servos > 1;
    if (actuator.transmission.tendon >= 0) {
      for (const auto& [joint, coefficient] : out_.tendons[actuator.transmission.tendon].terms)
        is_shared = is_shared || model_.joints[joint].effort_range;
    }
    if (is_shared) {
      model_.omissions.Warn(
          *actuator.element,
          "actuatorfrcrange bounds a joint's own actuators one by one, and not the sum of all that move it");
    }
  }

  Translation& out_;
  Model& model_;
  std::vector<Actuator> actuators_;
  std::map<std::pair<int, int>, Drive> drives_;  // By the joint and the tendon of a transmission.
};

}  // namespace

void AddControls(Translation& translation) { ControlWriter(translation).Run(); }

}  // namespace orrery::assets::mjcf
