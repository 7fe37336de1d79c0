// Turns sensors and sites into the scene's sensors.
#include "absl/strings/str_cat.h"
#include "client/assets/mjcf/translation.h"

namespace orrery::assets::mjcf {
namespace {

// Which of the scene's sensors has a reading, and where among its numbers.
struct Reading {
  enum class Source { kImu, kSiteFrame, kObjectFrame, kLoad, kJoint, kTendon, kActuator, kTouch, kRay };

  Source source;
  int first = 0, count = 0;  // With a count of 0, it has all the numbers.
};

const std::map<std::string, Reading>& Readings() {
  using enum Reading::Source;
  static const std::map<std::string, Reading> kReadings = {{"accelerometer", {kImu, 0, 3}},
                                                           {"gyro", {kImu, 3, 3}},
                                                           {"velocimeter", {kSiteFrame, 13, 3}},
                                                           {"framepos", {kObjectFrame, 0, 3}},
                                                           {"framequat", {kObjectFrame, 3, 4}},
                                                           {"framelinvel", {kObjectFrame, 7, 3}},
                                                           {"frameangvel", {kObjectFrame, 10, 3}},
                                                           {"framexaxis", {kObjectFrame, 16, 3}},
                                                           {"frameyaxis", {kObjectFrame, 19, 3}},
                                                           {"framezaxis", {kObjectFrame, 22, 3}},
                                                           {"force", {kLoad, 0, 3}},
                                                           {"torque", {kLoad, 3, 3}},
                                                           {"jointpos", {kJoint, 0, 1}},
                                                           {"jointvel", {kJoint, 1, 1}},
                                                           {"jointactuatorfrc", {kJoint, 2, 1}},
                                                           {"tendonpos", {kTendon, 0, 1}},
                                                           {"tendonvel", {kTendon, 1, 1}},
                                                           {"tendonactuatorfrc", {kTendon, 2, 1}},
                                                           {"actuatorpos", {kActuator, 0, 1}},
                                                           {"actuatorvel", {kActuator, 1, 1}},
                                                           {"actuatorfrc", {kActuator, 2, 1}},
                                                           {"touch", {kTouch}},
                                                           {"rangefinder", {kRay}}};
  return kReadings;
}

class SensorWriter {
 public:
  SensorWriter(int free_places, Translation& translation)
      : out_(translation), model_(translation.model), free_places_(free_places) {}

  void Run() {
    const std::vector<const Element*> entries = EntriesOf(model_.root, "sensor");
    std::vector<std::string> names;
    for (const Element* entry : entries) names.push_back(names_.Add(Attributes(*entry), 0));
    for (size_t i = 0; i < entries.size(); ++i)
      AddSensor(*entries[i], names[i].empty() ? names_.Invent(absl::StrCat(entries[i]->tag, i)) : names[i]);
    for (const Solid& site : model_.sites) {
      if (site.name.empty()) continue;
      v1::Sensor sensor;
      Mount(site, *sensor.mutable_frame());
      const std::string name = names_.Invent(names_.Contains(site.name) ? site.name + "_site" : site.name);
      Append(*site.element, name, {Reading::Source::kSiteFrame, 0, 7}, std::move(sensor));
    }
  }

 private:
  void AddSensor(const Element& element, const std::string& name) {
    const auto reading = Readings().find(element.tag);
    if (reading == Readings().end() || !model_.options.has_sensors) {
      element.use = Element::Use::kUnread;
      return;
    }
    v1::Sensor sensor;
    if (const std::string obstacle = Fill(Attributes(element), reading->second, sensor); !obstacle.empty()) {
      model_.omissions.NoteCosmetic(element, absl::StrCat("<", element.tag, "> ", obstacle));
      element.use = Element::Use::kDismissed;
      return;
    }
    Append(element, name, reading->second, std::move(sensor));
  }

  void Append(const Element& element, const std::string& name, const Reading& reading, v1::Sensor sensor) {
    if (std::ssize(out_.parts.sensors) >= free_places_)
      return model_.omissions.NoteCosmetic(element, "sensors and sites past the scene's limit of sensors");
    sensor.set_name(name);
    for (int i = 0; i < reading.count; ++i) sensor.add_entries(reading.first + i);
    out_.parts.sensors.push_back(std::move(sensor));
  }

  template <typename Message>
  void Mount(const Solid& site, Message& message) const {
    message.set_body(model_.bodies[site.body].name);
    SetPose(site.pose, message);
  }

  // Each of these returns why the sensor is left out, or nothing if it is not.
  std::string Fill(const Attributes& attributes, const Reading& reading, v1::Sensor& sensor) {
    using enum Reading::Source;
    if (reading.source == kObjectFrame) return FillFrame(attributes, *sensor.mutable_frame());
    if (reading.source == kActuator) return FillActuator(attributes, sensor);
    if (reading.source == kJoint)
      return FillEncoder({.joint = model_.joint_names.Find(attributes, "joint")}, sensor);
    if (reading.source == kTendon) return FillTendon(attributes, sensor);
    if (attributes.Has("camera")) return "of a camera";
    Solid site = model_.sites[model_.site_names.Find(attributes, "site")];
    if (reading.source == kLoad) return FillLoad(site, *sensor.mutable_force_torque());
    if (reading.source == kImu) Mount(site, *sensor.mutable_imu());
    if (reading.source == kSiteFrame) Mount(site, *sensor.mutable_frame());
    if (reading.source == kTouch) {
      if (site.form == Form::kEllipsoid) site.form = Form::kBox;
      Mount(site, *sensor.mutable_touch());
      *sensor.mutable_touch()->mutable_zone() = PrimitiveShapeOf(site);
    }
    if (reading.source == kRay) {
      Mount(site, *sensor.mutable_range());
      SetNumbers(Vector3d::UnitZ(), *sensor.mutable_range()->mutable_rays());
      if (const double cutoff = attributes.NonNegative("cutoff", 0); cutoff > 0)
        sensor.mutable_range()->set_max_distance(cutoff);
    }
    return "";
  }

  std::string FillFrame(const Attributes& attributes, v1::Sensor::Mount& mount) {
    attributes.Require("objtype");
    const std::string type = attributes.Keyword("objtype", {"body", "xbody", "geom", "site", "camera"});
    if (type == "camera") return "of a camera";
    const bool is_in_world = attributes.Text("reftype", "body").ends_with("body") &&
                             attributes.Text("refname", "world") == "world";
    if (!is_in_world) return "with a reference frame";
    Solid object;
    if (type == "site") {
      object = model_.sites[model_.site_names.Find(attributes, "objname")];
    } else if (type == "geom") {
      const Geom& geom = model_.geoms[model_.geom_names.Find(attributes, "objname")];
      object.body = geom.body;
      object.pose =
          geom.form == Form::kMesh ? geom.pose * model_.assets.UnitInertial(geom.asset).frame : geom.pose;
    } else {
      object.body = model_.body_names.Find(attributes, "objname");
      if (type == "body") object.pose = model_.bodies[object.body].inertial.frame;
    }
    Mount(object, mount);
    return "";
  }

  std::string FillLoad(const Solid& site, v1::Sensor::ForceTorque& load) const {
    const Body& body = model_.bodies[site.body];
    if (body.is_fixed) return "on a fixed body";
    if (body.joints.empty()) {
      load.set_body(body.name);
    } else if (const Joint& last = model_.joints[body.joints.back()]; last.kind != Joint::Kind::kFree) {
      load.set_joint(last.name);
    } else {
      return "on a free body";
    }
    SetPose(site.pose, load);
    return "";
  }

  std::string FillEncoder(const Transmission& axis, v1::Sensor& sensor) const {
    if (axis.joint >= 0 && model_.joints[axis.joint].IsScalar()) {
      sensor.mutable_encoder()->set_joint(model_.joints[axis.joint].name);
    } else if (axis.tendon >= 0 && out_.tendons[axis.tendon].place >= 0) {
      sensor.mutable_encoder()->set_tendon(out_.parts.tendons[out_.tendons[axis.tendon].place].name());
    } else {
      return "of anything but a hinge, a slide or a fixed tendon";
    }
    return "";
  }

  // MuJoCo gives the force of a tendon's actuators before their gears.
  std::string FillTendon(const Attributes& attributes, v1::Sensor& sensor) const {
    const int tendon = out_.tendon_names.Find(attributes, "tendon");
    std::set<double> gears;
    for (const Transmission& other : out_.transmissions) {
      if (other.tendon == tendon && attributes.element().tag == "tendonactuatorfrc") gears.insert(other.gear);
    }
    if (gears.size() > 1 || gears.contains(0)) return "of a tendon whose actuators have different gears";
    if (!gears.empty()) sensor.set_scale(1 / *gears.begin());
    return FillEncoder({.tendon = tendon}, sensor);
  }

  bool DrivesThroughTendon(const Transmission& actuator, int joint) const {
    if (joint < 0 || actuator.tendon < 0 || out_.tendons[actuator.tendon].place < 0) return false;
    return std::ranges::any_of(
        out_.parts.tendons[out_.tendons[actuator.tendon].place].terms(),
        [&](const v1::Tendon::Term& term) { return term.joint() == model_.joints[joint].name; });
  }

  std::string FillActuator(const Attributes& attributes, v1::Sensor& sensor) const {
    const Transmission& own = out_.transmissions[out_.actuator_names.Find(attributes, "actuator")];
    if ((own.joint < 0 && own.tendon < 0) || own.gear == 0) return "of an actuator that does nothing";
    const bool is_force = attributes.element().tag == "actuatorfrc";
    const auto shares_axis = [&](const Transmission& other) {
      return (other.joint == own.joint && other.tendon == own.tendon) ||
             DrivesThroughTendon(other, own.joint);
    };
    if (is_force && std::ranges::count_if(out_.transmissions, shares_axis) > 1)
      return "of one of several actuators on a joint or a tendon";
    sensor.set_scale(is_force ? 1 / own.gear : own.gear);
    return FillEncoder(own, sensor);
  }

  Translation& out_;
  Model& model_;
  const int free_places_;
  Names names_{"sensor"};
};

}  // namespace

void AddSensors(int free_places, Translation& translation) { SensorWriter(free_places, translation).Run(); }

}  // namespace orrery::assets::mjcf
