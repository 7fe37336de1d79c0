#include <algorithm>
#include <array>
#include <map>
#include <numbers>

#include "absl/strings/str_cat.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/math/elementary.h"
#include "server/physics/ode/points/point_masses.h"
#include "server/physics/parallel/yield.h"
#include "server/world/load/load_integrator.h"
#include "server/world/load/loader.h"

namespace orrery {
namespace {

// These limits are for a whole scene, so that checking it takes about a second at most.
constexpr int kMaxGroups = 1000;
constexpr int64_t kMaxPointParts = 1'000'000;

class GroupLoader {
 public:
  GroupLoader(std::string path, ode::PointMassesDef& def, SceneCheck& check)
      : path_(std::move(path)), def_(def), check_(check) {}

  void Load(const v1::PointMasses& in) {
    const size_t errors = check_.error_count();
    def_.integrator = LoadIntegrator(path_ + ".integrator", in.integrator(),
                                     {.is_second_order = true, .is_of_points = true}, check_);
    if (!CanTurnImplicit(in)) def_.integrator.when_stiff = nullptr;
    def_.gravitation = check_.Number(path_ + ".gravitation", in.gravitation(), {0, 1e30});
    if (in.points().empty()) check_.Error(path_ + ".points", "is required: give at least one point");
    def_.points.reserve(in.points_size());
    def_.springs.reserve(in.springs_size());
    def_.rods.reserve(in.rods_size());
    for (const v1::Point& point : in.points()) LoadPoint(point);
    if (check_.error_count() > errors) return;
    for (const v1::Spring& spring : in.springs()) LoadSpring(spring);
    for (const v1::Rod& rod : in.rods()) {
      YieldPoint(300);
      LoadRod(rod);
    }
    if (def_.gravitation > 0) CheckApart();
  }

 private:
  // Only springs are stiff. Newton's method cannot follow friction, and room for a large group's factors
  // would be taken from those that never need it.
  bool CanTurnImplicit(const v1::PointMasses& in) const {
    constexpr int kMostPoints = 200;
    const bool rubs = std::ranges::any_of(def_.walls, [](const Wall& wall) { return wall.friction > 0; });
    return !in.springs().empty() && in.points_size() <= kMostPoints && !rubs;
  }

  std::string At(const char* list, size_t index) const {
    return absl::StrCat(path_, ".", list, "[", index, "]");
  }

  void LoadPoint(const v1::Point& in) {
    const std::string path = At("points", def_.points.size());
    ode::PointDef& point = def_.points.emplace_back(ode::PointDef{
        check_.Vector(path + ".position", in.position(), {-1e30, 1e30, "m"}, Vec3()),
        check_.Vector(path + ".velocity", in.velocity(), kVelocities, Vec3()),
        in.has_mass() ? check_.Number(path + ".mass", in.mass(), {1e-40, 1e50, "kg"}) : 1, in.fixed()});
    constexpr double kStoneDensity = 2500;  // kg/m^3
    point.radius =
        in.has_radius()
            ? check_.Number(path + ".radius", in.radius(), {1e-9, 1e9, "m"})
            : std::clamp(math::Cbrt(3 * point.mass / (4 * std::numbers::pi * kStoneDensity)), 1e-9, 1e9);
    for (const Wall& wall : def_.walls) {
      const double depth = wall.side * (wall.position - point.position[wall.axis]);
      if (point.fixed || depth <= 1e-9 * (1 + std::abs(wall.position))) continue;
      check_.Error(path + ".position",
                   absl::StrCat("is ", Shown(depth), " m ",
                                wall.axis == 2 && wall.side > 0 ? "below the ground or the domain's floor"
                                                                : "outside the domain"));
    }
  }

  // Returns the link between two points, whose length is 0 after an error.
  ode::Link LoadEnds(const std::string& path, int64_t a, int64_t b) {
    const auto count = static_cast<int64_t>(def_.points.size());
    for (const auto& [field, end] : {std::pair{".a", a}, {".b", b}}) {
      if (end >= 0 && end < count) continue;
      check_.Error(path + field,
                   absl::StrCat("must be the number of a point, from 0 to ", count - 1, ", not ", end));
      return {};
    }
    if (a == b) check_.Error(path, absl::StrCat("joins point ", a, " to itself; a and b must differ"));
    return {static_cast<uint32_t>(a), static_cast<uint32_t>(b),
            Norm(def_.points[b].position - def_.points[a].position)};
  }

  void LoadSpring(const v1::Spring& in) {
    const std::string path = At("springs", def_.springs.size());
    ode::Link& spring = def_.springs.emplace_back(LoadEnds(path, in.a(), in.b()));
    spring.stiffness = check_.Number(path + ".stiffness", in.stiffness(), {0, 1e30, "N/m"});
    spring.damping = check_.Number(path + ".damping", in.damping(), {0, 1e30, "N s/m"});
    if (in.stiffness() == 0 && in.damping() == 0)
      check_.Warn(path, "has no stiffness and no damping, so it does nothing");
    if (in.has_rest_length())
      spring.length = check_.Number(path + ".rest_length", in.rest_length(), {0, 1e30, "m"});
  }

  void LoadRod(const v1::Rod& in) {
    const std::string path = At("rods", def_.rods.size());
    const ode::Link& rod = def_.rods.emplace_back(LoadEnds(path, in.a(), in.b()));
    if (rod.a == rod.b) return;
    if (rod.length < kLengths.low)
      return check_.Error(path, "has no length: its points start at the same place");
    const ode::PointDef &a = def_.points[rod.a], &b = def_.points[rod.b];
    const double parting = Dot(b.position - a.position, b.velocity - a.velocity) / rod.length;
    if (std::abs(parting) > 1e-6 * (Norm(a.velocity) + Norm(b.velocity)))
      check_.Error(path, absl::StrCat("the starting velocities of its points change its length, at ",
                                      Shown(parting), " m/s"));
  }

  void CheckApart() {
    std::map<std::array<double, 3>, size_t> places;
    for (size_t i = 0; i < def_.points.size(); ++i) {
      YieldPoint(500);
      const Vec3& p = def_.points[i].position;
      if (const auto [first, is_new] = places.insert({{p.x, p.y, p.z}, i}); !is_new) {
        check_.Error(At("points", i) + ".position", absl::StrCat("is that of point ", first->second,
                                                                 " too, so their gravitation is infinite"));
      }
    }
  }

  const std::string path_;
  ode::PointMassesDef& def_;
  SceneCheck& check_;
};

SolverPlan Plan(const std::shared_ptr<const ode::PointMassesDef>& def, const std::string& path, double dt) {
  const ode::PointMassesCost cost = ode::EstimatePointMasses(*def);
  SolverPlan plan{.kind = MatterKind::kPoints,
                  .bytes = cost.bytes + kFramesHeld * cost.frame_bytes,
                  .frame_bytes = kFramesHeld * cost.frame_bytes,
                  .size_path = path + ".points"};
  v1::GroupEstimate& group = plan.groups.emplace_back();
  group.set_name(def->name);
  group.set_count(static_cast<int64_t>(def->points.size()));
  group.set_substeps(def->integrator.substeps);
  plan.advise = [](double /*allowed*/) { return "Use fewer points, springs or rods"; };
  if (cost.too_dense) {
    plan.too_large.emplace().set_path(path);
    plan.too_large->set_message(
        "its points are linked too widely to solve for all at once. Use fewer links, or springs under an "
        "explicit method");
  }
  plan.definition = std::shared_ptr<const ode::PointMassesDef>(def);
  plan.make = [def, dt](Executor& executor) { return ode::MakePointMassesSolver(def, dt, executor); };
  return plan;
}

}  // namespace

std::vector<SolverPlan> LoadPointMasses(const v1::Scene& scene, const Setting& setting, SceneCheck& check) {
  int64_t parts = 0;
  for (const v1::PointMasses& in : scene.point_masses())
    parts += int64_t{in.points_size()} + in.springs_size() + in.rods_size();
  if (scene.point_masses_size() > kMaxGroups || parts > kMaxPointParts) {
    check.Error("point_masses", absl::StrCat("must have at most ", kMaxGroups, " groups, with ",
                                             kMaxPointParts, " points, springs and rods in all, not ",
                                             scene.point_masses_size(), " with ", parts));
    return {};
  }
  const MemoryClaim claim(parts * sizeof(ode::PointDef));
  std::vector<SolverPlan> plans;
  for (int i = 0; i < scene.point_masses_size(); ++i) {
    const v1::PointMasses& in = scene.point_masses(i);
    const std::string path = Indexed("point_masses", i);
    const size_t errors = check.error_count();
    const auto def = std::make_shared<ode::PointMassesDef>(
        ode::PointMassesDef{.name = in.name().empty() ? absl::StrCat("point_masses", i) : in.name(),
                            .gravity = setting.gravity,
                            .walls = setting.Walls()});
    check.GroupName(path + ".name", def->name);
    def->force_fields = FieldsOn(setting.force_fields, def->name);
    GroupLoader(path, *def, check).Load(in);
    if (check.error_count() == errors) plans.push_back(Plan(def, path, setting.dt));
  }
  return plans;
}

}  // namespace orrery
