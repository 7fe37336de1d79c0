// Arrays, diagnostics and commands.
#include <cstring>
#include <map>

#include "absl/strings/str_cat.h"
#include "server/physics/base/check.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/soft/boundary.h"
#include "server/physics/soft/soft.h"
#include "server/physics/soft/stepper.h"
#include "server/physics/solver/boundary_solver.h"
#include "server/physics/solver/motion_totals.h"

namespace orrery::soft {
namespace {

enum Array : size_t { kPositions, kVelocities, kIds, kMasses, kPinned };

GroupInfo Describe(const Object& object) {
  const auto rows = std::ssize(object.places);
  GroupInfo info{.name = object.def.name,
                 .arrays = {{"position", ElementType::kFloat32, {rows, 3}, "m", true},
                            {"velocity", ElementType::kFloat32, {rows, 3}, "m/s", true},
                            {"id", ElementType::kUint32, {rows}, "", true},
                            {"mass", ElementType::kFloat32, {rows}, "kg"},
                            {"pinned", ElementType::kUint32, {rows}, ""}},
                 .diagnostics = MotionDiagnostics(),
                 .point_radius = object.def.radius};
  info.diagnostics.insert(info.diagnostics.end(),
                          {{"elastic_energy", "J"}, {"contacts", ""}, {"substeps", ""}});
  if (rows == 0) return info;
  const auto [first, last] = std::ranges::minmax(object.places);
  std::vector<uint32_t> ids(last - first + 1);
  for (uint32_t id = 0; id < rows; ++id) ids[object.places[id] - first] = id;
  for (const Line& line : object.rest_mesh.lines) {
    for (const uint32_t point : line) info.lines.push_back(ids[point - first]);
  }
  info.triangles.reserve(3 * object.rest_mesh.triangles.size());
  for (const Triangle& triangle : object.rest_mesh.triangles) {
    YieldPoint(20);
    for (const uint32_t point : triangle) info.triangles.push_back(ids[point - first]);
  }
  return info;
}

class SoftSolver final : public MatterSolver, public DeformableBoundary {
 public:
  SoftSolver(const SoftDef& def, Executor& executor) : model_(def, executor), stepper_(model_, executor) {
    for (const Object& object : model_.objects) {
      groups_.push_back(Describe(object));
      heaviest_ = std::max(heaviest_, object.mass);
    }
  }

  void SetColliders(std::span<Collider> colliders, Executor& executor) override {
    stepper_.SetColliders(colliders, executor);
    ratio_ = 1e-12;
    for (const Collider& body : colliders) ratio_ = std::max(ratio_, heaviest_ * body.inverse_mass);
  }

  // The lighter a body is against an object, the sooner it needs them. Each rounds its count of substeps up,
  // so they are longer than usual only where that saves half of them.
  double ExchangeInterval() const override {
    const double usual = 8 * stepper_.LongestSubstep(),
                 allowed = std::min(1.0 / 240, std::ceil(8 / std::sqrt(ratio_)) * stepper_.LongestSubstep());
    return allowed > 2 * usual ? allowed : std::min(allowed, usual);
  }
  double Resolution() const override { return 0.2 * model_.size; }

  void StartStep(double duration, Executor& /*executor*/) override {
    for (const auto& [object, track] : tracks_)
      AimAtTrack(*track, stepper_.time() + duration, model_.objects[object], model_);
    stepper_.StartStep(duration);
  }
  void FinishStep(Executor& /*executor*/) override { stepper_.FinishStep(); }

  absl::Status Proceed(double duration, Executor& executor) override {
    for (const Object& object : model_.objects) {
      if (object.places.empty())
        return absl::AbortedError(
            absl::StrCat("\"", object.def.name, "\" holds no cell: its fills are too thin for its spacing"));
    }
    absl::Status status = CatchNoRoom("their contacts need ", [&] {
      if (failure_.ok())
        executor.WithWorkerPool(pool_size_,
                                [&] { failure_ = stepper_.Proceed(duration, max_substeps(), executor); });
      return failure_;
    });
    if (status.ok()) return status;
    return Prefixed(
        absl::StrCat("\"", groups_[0].name, "\"",
                     groups_.size() > 1 ? " and the other ropes, cloths and soft bodies" : "", ": "),
        status);
  }

  MatterBounds Bounds(Executor& executor) const override {
    return executor.Reduce(
        model_.patches.size(), 4, MatterBounds{.speed = stepper_.speed()}, [&](size_t begin, size_t end) {
          MatterBounds part;
          for (const Patch& patch : std::span(model_.patches).subspan(begin, end - begin)) {
            Aabbf box = Aabbf::Empty();
            for (uint32_t point = patch.begin; point < patch.end; ++point)
              box = box.Including({model_.place[point].x, model_.place[point].y, model_.place[point].z});
            const Aabb own = {model_.origin + box.min.xyz(), model_.origin + box.max.xyz()};
            part.box.Include(own.Grown(model_.objects[patch.object].def.radius));
          }
          return part;
        });
  }

  void ListGrains(const Aabb& box, unsigned kinds, MeteredVector<Grain>& grains,
                  Executor& /*executor*/) const override {
    soft::ListGrains(model_, box, kinds, grains);
  }

  void LoadGrains(std::span<const Grain> grains, std::span<const GrainLoad> loads, double /*h*/,
                  Executor& /*executor*/) override {
    for (size_t i = 0; i < grains.size(); ++i) {
      const uint32_t point = grains[i].slot;
      const Vec3 jump = loads[i].jump.xyz(), acceleration = loads[i].acceleration.xyz();
      const double mass = model_.rest[point].w;
      if (Square(jump) > 0) stepper_.AddVelocity(point, mass * model_.InverseMass(point) * jump);
      if (Square(acceleration) > 0) AddLoad(point, mass * acceleration, {{Vec3(), Vec3(), Vec3()}});
    }
  }

  const Sheets& sheets() override { return stepper_.sheets(); }
  void AddLoad(uint32_t point, const Vec3& force, const Mat3& damping) override {
    stepper_.loads().Add(point, force, damping);
  }
  Vec3 MeanVelocity(uint32_t point) const override { return stepper_.loads().MeanVelocity(point); }
  void AddGuests(std::span<Guest> guests) override { stepper_.guests().Add(guests); }
  std::vector<uint32_t> PointsInOrder() const override {
    std::vector<uint32_t> points;
    YieldPoint(model_.place.size());
    for (const Object& object : model_.objects)
      points.insert(points.end(), object.places.begin(), object.places.end());
    return points;
  }

  Vec3 PositionOf(uint32_t point) const override { return model_.origin + model_.Position(point); }
  Vec3 VelocityOf(uint32_t point) const override { return model_.velocity[point].xyz(); }

  void Press(uint32_t point, const Vec3& impulse, const Vec3& force) override {
    stepper_.AddVelocity(point, model_.InverseMass(point) * impulse);
    stepper_.loads().Press(point, force);
  }

  void AdvancePart(double duration, Executor& executor) override {
    if (failure_.ok()) failure_ = stepper_.Advance(duration, max_substeps(), executor);
  }

  void Follow(const BoundarySolver& bodies) override {
    for (size_t object = 0; object < model_.objects.size(); ++object) {
      if (const auto* const surface = std::get_if<SurfaceDef>(&model_.objects[object].def.kind))
        tracks_[object] = bodies.TrackOf(surface->body);
    }
    std::erase_if(tracks_, [](const auto& entry) { return entry.second == nullptr; });
  }

  bool TakeRedrawing() override {
    if (!stepper_.TakeTorn()) return false;
    for (size_t group = 0; group < groups_.size(); ++group) groups_[group] = Describe(model_.objects[group]);
    return true;
  }

  double LargestStableSubstep() const override { return stepper_.LongestSubstep(); }
  const std::vector<GroupInfo>& Groups() const override { return groups_; }

  void ReadArray(size_t group, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const override {
    ORRERY_DCHECK(group < model_.objects.size() && stride > 0);
    const std::vector<uint32_t>& places = model_.objects[group].places;
    const auto write = [&](const auto& value_of) {
      executor.ForRanges((places.size() + stride - 1) / stride, 8192, [&](size_t begin, size_t end) {
        for (size_t row = begin; row < end; ++row) {
          const auto value = value_of(static_cast<uint32_t>(row * stride), places[row * stride]);
          std::memcpy(&out[row * sizeof(value)], &value, sizeof(value));
        }
      });
    };
    if (array == kIds) return write([](uint32_t id, uint32_t /*point*/) { return id; });
    if (array == kMasses) return write([&](uint32_t /*id*/, uint32_t point) { return model_.rest[point].w; });
    if (array == kPinned)
      return write([&](uint32_t /*id*/, uint32_t point) { return uint32_t{model_.InverseMass(point) == 0}; });
    write([&](uint32_t /*id*/, uint32_t point) {
      const Float4 value =
          ToFloat4(array == kPositions ? model_.origin + model_.Position(point) : Velocity(group, point));
      return std::array{value.x, value.y, value.z};
    });
  }

  std::vector<double> Diagnostics(size_t group, Executor& /*executor*/) const override {
    MotionTotals totals;
    for (const uint32_t point : model_.objects[group].places) {
      YieldPoint(20);
      const Vec3 position = model_.origin + model_.Position(point);
      totals.AddPoint(model_.rest[point].w, position, Velocity(group, point));
      totals.potential_energy -= model_.rest[point].w * Dot(model_.gravity, position);
    }
    std::vector<double> values = totals.Values();
    const auto object = static_cast<uint32_t>(group);
    values.insert(values.end(),
                  {stepper_.ElasticEnergy(object), static_cast<double>(stepper_.Contacts(object)),
                   static_cast<double>(stepper_.substeps())});
    return values;
  }

  absl::Status Check(const Assignment& assignment) const override {
    const auto refuse = [](const auto&... parts) {
      return absl::InvalidArgumentError(absl::StrCat(parts...));
    };
    const size_t points = model_.objects[assignment.group].places.size(), count = assignment.values.size();
    const std::string& name = assignment.name;
    if (model_.objects[assignment.group].is_driven())
      return refuse("group: a body that deforms follows its keyframes; use add_keyframes");
    if (assignment.is_push)
      return refuse("group: a rope, a cloth or a soft body takes no push; set its velocity");
    if (assignment.row.value_or(0) >= points)
      return refuse("copy: must be the number of a point, from 0 to ", points - 1);
    if (name != "position" && name != "velocity" && name != "pin" && name != "pinned")
      return refuse("name: must be position, velocity, pin or pinned");
    const size_t each = name == "pinned" ? 1 : 3;
    if (count != each && (assignment.row || count != each * points))
      return refuse("values: must have ", each == 1 ? "1 number" : "3 numbers",
                    ", or as many for each point, not ", count);
    if (std::any_of(assignment.values.begin(), assignment.values.end(),
                    [](double value) { return std::abs(value) > 1e9; }))
      return refuse("values: must be within 1e9 of 0");
    return absl::OkStatus();
  }

  void Assign(const Assignment& assignment, Executor& /*executor*/) override {
    const std::vector<uint32_t>& places = model_.objects[assignment.group].places;
    const std::string& name = assignment.name;
    const size_t each = name == "pinned" ? 1 : 3, first = assignment.row.value_or(0);
    for (size_t id = first; id < (assignment.row ? first + 1 : places.size()); ++id) {
      YieldPoint(30);
      const double* const values = &assignment.values[assignment.values.size() > each ? each * id : 0];
      const uint32_t point = places[id];
      if (name == "pinned") {
        SetPin(point, values[0] != 0 ? std::optional(model_.Position(point)) : std::nullopt);
        continue;
      }
      const Vec3 value = {values[0], values[1], values[2]};
      if (name == "velocity")
        model_.velocity[point] =
            ToFloat4(value - stepper_.VelocityGain(static_cast<uint32_t>(assignment.group)));
      if (name == "position") model_.Put(point, value - model_.origin);
      if (name == "pin" || (name == "position" && model_.InverseMass(point) == 0))
        SetPin(point, value - model_.origin);
    }
    has_jumped_ |= name == "position";
    is_disturbed_ |= name != "pin";
  }

  void FinishAssignments(Executor& /*executor*/) override {
    TidyPins();
    if (std::exchange(is_disturbed_, false)) stepper_.Disturb(std::exchange(has_jumped_, false));
  }

  void HashState(StateHasher& hasher) const override {
    model_.HashState(hasher);
    stepper_.HashState(hasher);
  }

  void VisitState(Archive& archive, const StepTime& now) override {
    const bool has_caches = archive.HasCaches("soft 3");
    model_.VisitState(archive, has_caches);
    stepper_.VisitState(archive, has_caches, now.time);
    if (archive.is_loading()) TakeRedrawing();
  }

 private:
  Vec3 Velocity(size_t group, uint32_t point) const {
    return model_.velocity[point].xyz() +
           (model_.InverseMass(point) > 0 ? stepper_.VelocityGain(static_cast<uint32_t>(group)) : Vec3());
  }

  // The last word on each point counts.
  void TidyPins() {
    std::vector<Pin>& pins = model_.pins;
    std::reverse(pins.begin(), pins.end());
    std::stable_sort(pins.begin(), pins.end(),
                     Yielding([](const Pin& a, const Pin& b) { return a.point < b.point; }));
    pins.erase(
        std::unique(pins.begin(), pins.end(), [](const Pin& a, const Pin& b) { return a.point == b.point; }),
        pins.end());
    std::erase_if(pins, [&](const Pin& pin) { return model_.place[pin.point].w > 0; });
  }

  void SetPin(uint32_t point, const std::optional<Vec3>& target) {
    is_disturbed_ |= (model_.InverseMass(point) == 0) != target.has_value();
    model_.place[point].w = target ? 0 : 1 / model_.rest[point].w;
    // A long list of commands must not pile up a pin for each time that a point is named.
    if (model_.pins.size() > 2 * model_.place.size()) TidyPins();
    if (target) model_.pins.push_back({*target, point});
  }

  Model model_;
  Stepper stepper_;
  std::vector<GroupInfo> groups_;
  std::map<size_t, std::shared_ptr<const Track>> tracks_;  // Of the objects that are driven.
  absl::Status failure_;
  int pool_size_ = 1;
  double heaviest_ = 0, ratio_ = 1;  // the mass of an object, and that over the lightest body's
  bool is_disturbed_ = false, has_jumped_ = false;  // by the commands so far
};

}  // namespace

std::unique_ptr<Solver> MakeSoftSolver(const SoftDef& def, Executor& executor) {
  return std::make_unique<SoftSolver>(def, executor);
}

}  // namespace orrery::soft
