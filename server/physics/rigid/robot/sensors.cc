#include "server/physics/rigid/robot/sensors.h"

#include "server/physics/geometry/distance.h"
#include "server/physics/rigid/robot/observer.h"

namespace orrery::rigid {
namespace {

using SensorKind = SensorDef::Kind;

// A contact on the very surface of a zone counts, though the pieces overlap or part a little.
bool IsInZone(const Shape& zone, const Pose& pose, const Vec3& point) {
  static const Convex kPoint;
  const PlacedConvex placed(zone.pieces[0], pose * zone.frame * zone.pieces[0].pose);
  return SeparationOf(placed, {kPoint, {point}}).distance <= 0.01 * zone.size;
}

double ReadTouch(const SensorDef& sensor, const Pose& pose, const Observer& observer) {
  double sum = 0;
  observer.ForContacts([&](const ContactLoad& contact) {
    if (contact.a != sensor.body && contact.b != sensor.body) return;
    if (!sensor.zone || IsInZone(*sensor.zone, pose, contact.position))
      sum += Dot(contact.force, contact.normal);
  });
  return sum;
}

void CastRays(const SensorDef& sensor, const Pose& pose, const RigidSolver& bodies, std::span<double> out,
              Executor& executor) {
  const auto direction_of = [&](size_t i) {
    if (sensor.kind == SensorKind::kRange) return sensor.rays[i];
    const auto offset = [&](size_t place, size_t count) {
      return sensor.pixel * (static_cast<double>(count - 1) / 2 - static_cast<double>(place));
    };
    return Vec3{1, offset(i % sensor.width, sensor.width), offset(i / sensor.width, sensor.height)};
  };
  executor.ForRanges(out.size(), 64, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const Vec3 direction = pose.rotation * direction_of(i);
      const double length = Norm(direction);
      const std::optional<RayHit> hit =
          bodies.CastRay(pose.position, direction / length, sensor.max_distance * length, kNone, sensor.body);
      out[i] = hit ? hit->distance / length : sensor.max_distance;
    }
  });
}

// It leaves the numbers as they are if what it reads has been removed.
void ReadWhole(const SensorDef& sensor, const Observer& observer, const RigidSolver* bodies,
               std::span<double> out, Executor& executor) {
  if (sensor.kind == SensorKind::kEncoder) {
    const std::optional<AxisReading> axis =
        sensor.joint != kNone ? observer.ReadJoint(sensor.joint) : observer.ReadTendon(sensor.tendon);
    const double further = sensor.joint != kNone ? observer.TendonEffortOn(sensor.joint) : 0;
    if (axis) Put(Vec3{axis->position, axis->speed, axis->effort + further}, out, 0);
    return;
  }
  const std::optional<MovingFrame> body = observer.GivenFrame(sensor.body);
  if (!body) return;
  const auto [pose, twist, acceleration] = body->At(sensor.mount);
  const Quat into = pose.rotation.Inverse();
  if (sensor.kind == SensorKind::kImu) {
    Put(into * (acceleration.velocity - observer.gravity()), out, 0);
    Put(into * twist.spin, out, 3);
    Put(pose.rotation, out, 6);
  } else if (sensor.kind == SensorKind::kFrame) {
    Put(pose.position, out, 0);
    Put(pose.rotation, out, 3);
    Put(twist.velocity, out, 7);
    Put(twist.spin, out, 10);
    Put(into * twist.velocity, out, 13);
    for (int axis = 0; axis < 3; ++axis) Put(pose.rotation * Mat3()[axis], out, 16 + 3 * axis);
  } else if (sensor.kind == SensorKind::kTouch) {
    out[0] = ReadTouch(sensor, pose, observer);
  } else if (sensor.casts_rays()) {
    CastRays(sensor, pose, *bodies, out, executor);
  } else if (const std::optional<Impulse> load = observer.JointLoad(sensor.joint, pose.position)) {
    Put(into * load->linear, out, 0);
    Put(into * load->angular, out, 3);
  }
}

}  // namespace

size_t SensorDef::WholeSize() const {
  const std::array<size_t, 7> sizes = {10, 1, 6, rays.size(), width * height, 25, 3};
  return sizes[static_cast<size_t>(kind)];
}

ArrayInfo SensorDef::Describe() const {
  if (kind == Kind::kDepth)
    return {name, ElementType::kFloat64, {static_cast<int64_t>(height), static_cast<int64_t>(width)}, "m"};
  const char* const unit = scale != 1 ? "" : kind == Kind::kRange ? "m" : kind == Kind::kTouch ? "N" : "";
  return {name,
          ElementType::kFloat64,
          {static_cast<int64_t>(entries.empty() ? WholeSize() : entries.size())},
          unit,
          true};
}

std::vector<double> ReadSensor(const SensorDef& sensor, const Observer& observer, const RigidSolver* bodies,
                               Executor& executor) {
  std::vector<double> whole(sensor.WholeSize(), std::nan(""));
  ReadWhole(sensor, observer, bodies, whole, executor);
  for (double& number : whole) number *= sensor.scale;
  if (sensor.entries.empty()) return whole;
  std::vector<double> picked;
  picked.reserve(sensor.entries.size());
  for (const uint32_t entry : sensor.entries) picked.push_back(whole[entry]);
  return picked;
}

}  // namespace orrery::rigid
