#include <numbers>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "common/text/quote.h"
#include "server/physics/math/elementary.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/load_robots.h"

namespace orrery {
namespace {

using rigid::SensorDef;

class SensorLoader {
 public:
  SensorLoader(const TendonIds& tendons, BodyCatalog& catalog, const rigid::RigidDef& def, SceneCheck& check)
      : tendons_(tendons), catalog_(catalog), def_(def), check_(check) {}

  SensorDef Load(const std::string& path, const v1::Sensor& in) {
    sensor_ = {.name = in.name()};
    CheckName(path + ".name", in.name());
    if (in.has_imu()) Mount(path + ".imu", in.imu(), SensorDef::Kind::kImu);
    if (in.has_frame()) Mount(path + ".frame", in.frame(), SensorDef::Kind::kFrame);
    if (in.has_touch()) Load(path + ".touch", in.touch());
    if (in.has_force_torque()) Load(path + ".force_torque", in.force_torque());
    if (in.has_range()) Load(path + ".range", in.range());
    if (in.has_depth()) Load(path + ".depth", in.depth());
    if (in.has_encoder()) Load(path + ".encoder", in.encoder());
    if (in.kind_case() == v1::Sensor::KIND_NOT_SET)
      check_.Error(path, "needs one of imu, touch, force_torque, range, depth, frame or encoder");
    if (in.has_scale()) sensor_.scale = check_.Number(path + ".scale", in.scale(), kLoads);
    if (sensor_.casts_rays() && !in.entries().empty()) {
      check_.Error(path + ".entries", "is not for a range or a depth sensor");
    } else if (const size_t size = sensor_.WholeSize();
               HasAtMost(path + ".entries", in.entries_size(), 25, check_)) {
      for (int i = 0; i < in.entries_size(); ++i) {
        sensor_.entries.push_back(static_cast<uint32_t>(check_.Number(Indexed(path + ".entries", i),
                                                                      static_cast<double>(in.entries(i)),
                                                                      {0, static_cast<double>(size - 1)})));
      }
    }
    return std::move(sensor_);
  }

 private:
  static constexpr Range kOffsets{-kSizes.high, kSizes.high, "m"};

  void CheckName(const std::string& path, const std::string& name) {
    check_.Label(path, name);
    if (name.empty()) return check_.Error(path, "is required");
    if (!IsPrintable(name)) check_.Error(path, absl::StrCat(Quote(name), " has a control character"));
    if (!names_.insert(name).second)
      check_.Error(path, absl::StrCat(Quote(name), " is taken by another sensor"));
  }

  template <typename Message>
  void Mount(const std::string& path, const Message& in, SensorDef::Kind kind) {
    sensor_.kind = kind;
    sensor_.body = FindName(path + ".body", in.body(), "body", catalog_.body_ids, check_);
    sensor_.mount = {check_.Vector(path + ".position", in.position(), kOffsets, Vec3()),
                     LoadRotation(path + ".rotation", in.rotation(), check_)};
  }

  template <typename Message>
  void LoadReach(const std::string& path, const Message& in) {
    sensor_.max_distance = in.has_max_distance()
                               ? check_.Number(path + ".max_distance", in.max_distance(), {1e-6, 1e6, "m"})
                               : 100;
  }

  void Load(const std::string& path, const v1::Sensor::Touch& in) {
    Mount(path, in, SensorDef::Kind::kTouch);
    if (!in.has_zone()) return;
    if (!in.zone().has_sphere() && !in.zone().has_box() && !in.zone().has_capsule() &&
        !in.zone().has_cylinder())
      return check_.Error(path + ".zone", "must be a sphere, a box, a capsule or a cylinder");
    const uint32_t shape = LoadShape(path + ".zone", in.zone(), rigid::Motion::kFixed, catalog_, check_);
    if (shape != rigid::kNone) sensor_.zone = catalog_.shapes[shape].shape;
  }

  void Load(const std::string& path, const v1::Sensor::ForceTorque& in) {
    sensor_.kind = SensorDef::Kind::kForceTorque;
    if (in.has_body()) {
      const uint32_t body = FindName(path + ".body", in.body(), "body", catalog_.body_ids, check_);
      const auto weld = std::ranges::find_if(def_.joints, [&](const rigid::JointDef& joint) {
        YieldPoint(5);
        return joint.is_hidden && joint.body == body;
      });
      if (weld != def_.joints.end()) sensor_.joint = static_cast<uint32_t>(weld - def_.joints.begin());
      if (weld == def_.joints.end() && body != rigid::kNone)
        check_.Error(path + ".body",
                     absl::StrCat(Quote(in.body()), " has no attached_to; name a joint instead"));
    } else {
      sensor_.joint = FindName(path + ".joint", in.joint(), "joint", catalog_.joint_ids, check_);
    }
    if (sensor_.joint == rigid::kNone) return;
    const rigid::JointDef& joint = def_.joints[sensor_.joint];
    sensor_.body = joint.body;
    sensor_.mount = {check_.Vector(path + ".position", in.position(), kOffsets,
                                   def_.bodies[joint.body].pose.Inverse() * joint.anchor),
                     LoadRotation(path + ".rotation", in.rotation(), check_)};
  }

  void Load(const std::string& path, const v1::Sensor::Range& in) {
    constexpr int kMostRays = 20'000;
    Mount(path, in, SensorDef::Kind::kRange);
    LoadReach(path, in);
    const int count = in.rays_size() / 3;
    if (count == 0 || count > kMostRays || in.rays_size() % 3 != 0) {
      return check_.Error(path + ".rays", absl::StrCat("must have 3 numbers for each of 1 to ", kMostRays,
                                                       " rays, not ", in.rays_size(), " in all"));
    }
    const size_t errors = check_.error_count();
    CheckNumbers(path + ".rays", in.rays(), in.rays_size(), {-1e100, 1e100}, check_);
    for (int i = 0; i < count && check_.error_count() == errors; ++i) {
      YieldPoint(20);
      const Vec3 ray = {in.rays(3 * i), in.rays(3 * i + 1), in.rays(3 * i + 2)};
      if (Norm(ray) < 1e-100)
        check_.Error(Indexed(path + ".rays", 3 * i), "starts a ray whose direction is [0, 0, 0]");
      sensor_.rays.push_back(Unit(ray));
    }
  }

  void Load(const std::string& path, const v1::Sensor::Depth& in) {
    Mount(path, in, SensorDef::Kind::kDepth);
    LoadReach(path, in);
    if (in.size_size() != 2)
      return check_.Error(path + ".size",
                          absl::StrCat("must have 2 whole numbers, [width, height], not ", in.size_size()));
    const auto pixels = [&](int axis) {
      return static_cast<size_t>(
          check_.Number(Indexed(path + ".size", axis), static_cast<double>(in.size(axis)), {1, 2048}));
    };
    sensor_.width = pixels(0);
    sensor_.height = pixels(1);
    const double half =
        (in.has_degrees() ? check_.Number(path + ".degrees", in.degrees(), {1e-3, 179}) : 60) *
        std::numbers::pi / 360;
    sensor_.pixel = 2 * math::Sin(half) / math::Cos(half) / static_cast<double>(sensor_.height);
  }

  void Load(const std::string& path, const v1::Sensor::Encoder& in) {
    sensor_.kind = SensorDef::Kind::kEncoder;
    if (in.has_tendon()) {
      sensor_.tendon = FindName(path + ".tendon", in.tendon(), "tendon", tendons_, check_);
    } else {
      sensor_.joint = FindAxis(path + ".joint", in.joint(), catalog_, def_, check_);
    }
  }

  const TendonIds& tendons_;
  BodyCatalog& catalog_;
  const rigid::RigidDef& def_;
  SceneCheck& check_;
  absl::flat_hash_set<std::string> names_;
  SensorDef sensor_;
};

}  // namespace

double LoadSensors(const v1::Scene& scene, const TendonIds& tendons, BodyCatalog& catalog,
                   const rigid::RigidDef& def, rigid::Robots& robots, SceneCheck& check) {
  constexpr int kMostSensors = 1024;
  if (scene.sensors().empty() || !HasAtMost("sensors", scene.sensors_size(), kMostSensors, check)) return 0;
  check.GroupName("sensors", "sensors");
  SensorLoader loader(tendons, catalog, def, check);
  size_t sent = 0, largest = 0;
  for (int i = 0; i < scene.sensors_size() && check.error_count() < SceneCheck::kMaxProblems; ++i) {
    const SensorDef& sensor =
        robots.sensors.emplace_back(loader.Load(Indexed("sensors", i), scene.sensors(i)));
    if (sensor.kind == SensorDef::Kind::kImu) robots.imu_bodies.push_back(sensor.body);
    if (sensor.kind != SensorDef::Kind::kDepth) sent += sensor.WholeSize();
    largest = std::max(largest, sensor.WholeSize());
    catalog.CountShape(static_cast<double>(sizeof(Vec3) * sensor.rays.size()));
  }
  std::ranges::sort(robots.imu_bodies);
  robots.imu_bodies.erase(std::unique(robots.imu_bodies.begin(), robots.imu_bodies.end()),
                          robots.imu_bodies.end());
  catalog.bytes += static_cast<double>(sizeof(double) * largest);
  return static_cast<double>(sizeof(double) * sent);
}

}  // namespace orrery
