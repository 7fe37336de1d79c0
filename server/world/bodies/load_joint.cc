#include <numbers>

#include "absl/strings/str_cat.h"
#include "common/text/quote.h"
#include "server/world/bodies/catalog.h"

namespace orrery {
namespace {

using rigid::JointKind;

constexpr double kRadians = std::numbers::pi / 180;
constexpr Range kAmounts{0, kLoads.high}, kDegrees{-1e7, 1e7};

class JointLoader {
 public:
  JointLoader(std::string path, rigid::JointDef& def, SceneCheck& check)
      : path_(std::move(path)), def_(def), drive_(def.drives[0]), check_(check) {}

  void Load(const v1::Joint::Ball& in) {
    if (!in.axis().empty()) def_.axis = LoadDirection(path_ + ".axis", in.axis(), check_);
    LoadResistance(in);
    def_.drives[1] = drive_;
    def_.drives[2] = drive_;
    if (in.has_twist_degrees()) {
      drive_.upper = Number("twist_degrees", in.twist_degrees(), {0, 170}, kRadians);
      drive_.lower = -drive_.upper;
    }
    if (in.has_cone_degrees())
      def_.drives[3].upper = Number("cone_degrees", in.cone_degrees(), {0, 170}, kRadians);
    if (in.has_twist_degrees() || in.has_cone_degrees() || Resists()) def_.kind = JointKind::kDrivenBall;
  }

  void Load(const v1::Joint::Hinge& in) {
    def_.kind = JointKind::kHinge;
    def_.axis = LoadDirection(path_ + ".axis", in.axis(), check_);
    LoadResistance(in);
    def_.start = kRadians * check_.Number(path_ + ".start_degrees", in.start_degrees(), {-1e5, 1e5});
    drive_.rest = Number("rest_degrees", in.rest_degrees(), kDegrees, kRadians);
    if (in.has_min_degrees()) drive_.lower = Number("min_degrees", in.min_degrees(), kDegrees, kRadians);
    if (in.has_max_degrees()) drive_.upper = Number("max_degrees", in.max_degrees(), kDegrees, kRadians);
    if (drive_.lower > drive_.upper) check_.Error(path_ + ".max_degrees", "must be at least min_degrees");
    LoadTransmission(in);
    if (!in.has_motor()) return;
    const v1::Joint::TurningMotor& motor = in.motor();
    def_.motor.force = Number("motor.max_torque", motor.max_torque(), kAmounts);
    def_.motor.has_force = motor.has_max_torque() ? 1 : 0;
    def_.motor.target = Number("motor.target_degrees", motor.target_degrees(), kDegrees, kRadians);
    LoadSpeed(motor, motor.has_target_degrees());
  }

  void Load(const v1::Joint::Slider& in) {
    def_.kind = JointKind::kSlider;
    def_.axis = LoadDirection(path_ + ".axis", in.axis(), check_);
    def_.start = check_.Number(path_ + ".start", in.start(), {-1e6, 1e6, "m"});
    drive_.rest = Number("rest", in.rest(), kPlaces);
    LoadTravel(in, kPlaces);
    LoadTransmission(in);
  }

  void Load(const v1::Joint::Distance& in) {
    def_.length = in.has_length() ? check_.Number(path_ + ".length", in.length(), {0, 1e9, "m"})
                                  : Norm(def_.anchor - def_.base_anchor);
    drive_.rest = def_.length;
    LoadTravel(in, {0, 1e9, "m"});
    def_.kind =
        in.has_min() || in.has_max() || in.has_motor() || Resists() ? JointKind::kTether : JointKind::kRod;
    if (def_.kind == JointKind::kRod && def_.length < kSizes.low)
      check_.Error(
          path_,
          "has no length: its two ends are at one place. Give anchor or anchor_b, or use a ball joint");
  }

 private:
  double Number(const char* field, double value, const Range& range, double unit = 1) {
    return unit * check_.Number(absl::StrCat(path_, ".", field), value, range);
  }

  bool Resists() const { return drive_.stiffness + drive_.damping + drive_.friction > 0; }

  template <typename Message>
  void LoadResistance(const Message& in) {
    drive_.stiffness = Number("stiffness", in.stiffness(), kAmounts);
    drive_.damping = Number("damping", in.damping(), kAmounts);
    drive_.friction = Number("friction", in.friction(), kAmounts);
  }

  // The joint that it mimics may come later, so LoadMimic looks that up.
  template <typename Message>
  void LoadTransmission(const Message& in) {
    def_.armature = Number("armature", in.armature(), kAmounts);
    if (in.mimic().has_multiplier())
      def_.multiplier = Number("mimic.multiplier", in.mimic().multiplier(), {-1e6, 1e6});
    def_.offset = Number("mimic.offset", in.mimic().offset(), {-1e6, 1e6});
    if (!in.has_actuator()) return;
    if (in.has_motor()) check_.Error(path_ + ".actuator", "is not allowed beside motor; give one of them");
    def_.motor = LoadActuator(path_ + ".actuator", in.actuator(), check_);
    def_.motor.target = def_.start;
  }

  template <typename Motor>
  void LoadSpeed(const Motor& motor, bool has_target) {
    def_.wants_motor = true;
    def_.motor.seeks_target = has_target ? 1 : 0;
    def_.motor.speed = has_target && !motor.has_speed()
                           ? rigid::DefaultMotorSpeed(def_.kind)
                           : Number("motor.speed", motor.speed(), {has_target ? 0 : -1e6, 1e6});
  }

  template <typename Message>
  void LoadTravel(const Message& in, const Range& range) {
    LoadResistance(in);
    if (in.has_min()) drive_.lower = Number("min", in.min(), range);
    if (in.has_max()) drive_.upper = Number("max", in.max(), range);
    if (drive_.lower > drive_.upper) check_.Error(path_ + ".max", "must be at least min");
    if (!in.has_motor()) return;
    const v1::Joint::Motor& motor = in.motor();
    def_.motor.force = Number("motor.max_force", motor.max_force(), kAmounts);
    def_.motor.has_force = motor.has_max_force() ? 1 : 0;
    def_.motor.target = Number("motor.target", motor.target(), range);
    LoadSpeed(motor, motor.has_target());
  }

  const std::string path_;
  rigid::JointDef& def_;
  rigid::Drive& drive_;
  SceneCheck& check_;
};

}  // namespace

rigid::Motor LoadActuator(const std::string& path, const v1::Joint::Actuator& in, SceneCheck& check) {
  return {.force = in.has_max_effort() ? check.Number(path + ".max_effort", in.max_effort(), kAmounts)
                                       : kAmounts.high,
          .has_force = 1,
          .is_actuator = 1,
          .stiffness = check.Number(path + ".stiffness", in.stiffness(), kAmounts),
          .damping = check.Number(path + ".damping", in.damping(), kAmounts)};
}

rigid::JointDef LoadJoint(const std::string& path, const v1::Joint& in,
                          const std::vector<rigid::BodyDef>& bodies, BodyCatalog& catalog,
                          SceneCheck& check) {
  const size_t errors = check.error_count();
  const auto id = static_cast<uint32_t>(catalog.joint_ids.size());
  const std::string name = in.name().empty() ? absl::StrCat("joint", id) : in.name();
  check.Label(path + ".name", name);
  if (!catalog.joint_ids.emplace(name, id).second)
    check.Error(path + ".name", absl::StrCat(Quote(name), " is taken by another joint"));
  catalog.bytes += rigid::kJointBytes;
  rigid::JointDef def{
      .body = FindName(path + ".a", in.a(), "body", catalog.body_ids, check),
      .base = in.b().empty() ? rigid::kNone : FindName(path + ".b", in.b(), "body", catalog.body_ids, check)};
  if (check.error_count() > errors) return def;
  const auto moves = [&](uint32_t body) {
    return body != rigid::kNone && bodies[body].motion == rigid::Motion::kDynamic;
  };
  if (def.body == def.base) check.Error(path + ".b", "is the same body as a");
  if (!moves(def.body) && !moves(def.base))
    check.Error(path, "joins nothing that forces can move: each side is fixed, kinematic or the world");
  const Vec3& position = bodies[def.body].pose.position;
  def.anchor = check.Vector(path + ".anchor", in.anchor(), kPlaces, position);
  def.base_anchor = def.anchor;
  if (in.has_distance()) {
    const bool to_world = def.base == rigid::kNone;
    Vec3& far_anchor = to_world ? def.anchor : def.base_anchor;
    far_anchor = check.Vector(path + ".distance.anchor_b", in.distance().anchor_b(), kPlaces,
                              to_world ? position : bodies[def.base].pose.position);
    JointLoader(path + ".distance", def, check).Load(in.distance());
  }
  if (in.has_ball()) JointLoader(path + ".ball", def, check).Load(in.ball());
  if (in.has_hinge()) JointLoader(path + ".hinge", def, check).Load(in.hinge());
  if (in.has_slider()) JointLoader(path + ".slider", def, check).Load(in.slider());
  if (in.has_weld()) def.kind = JointKind::kWeld;
  if (in.kind_case() == v1::Joint::KIND_NOT_SET)
    check.Error(path, "needs one of ball, hinge, slider, weld or distance");
  return def;
}

void LoadMimic(const std::string& path, const v1::Joint& in, uint32_t id, const BodyCatalog& catalog,
               std::vector<rigid::JointDef>& defs, SceneCheck& check) {
  if (!in.hinge().has_mimic() && !in.slider().has_mimic()) return;
  const std::string at = path + (in.has_hinge() ? ".hinge.mimic.joint" : ".slider.mimic.joint");
  const std::string& name = (in.has_hinge() ? in.hinge().mimic() : in.slider().mimic()).joint();
  const uint32_t leader = FindName(at, name, "joint", catalog.joint_ids, check);
  if (leader == rigid::kNone) return;
  if (leader == id) return check.Error(at, "is this joint itself");
  if (!rigid::IsAxis(defs[leader].kind))
    return check.Error(at, absl::StrCat(Quote(name), " is not a hinge or a slider"));
  rigid::JointDef& def = defs[id];
  def.leader = leader;
  const double start = def.multiplier * defs[leader].start + def.offset;
  if (std::abs(def.start - start) > 1e-3)
    check.Warn(at, absl::StrCat("puts this joint at ", Shown(start), " but it starts at ", Shown(def.start),
                                ", in radians or metres, so the two move until they agree"));
}

}  // namespace orrery
