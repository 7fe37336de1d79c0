#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/soft/soft.h"
#include "server/world/bodies/catalog.h"
#include "server/world/bodies/load_keyframes.h"
#include "server/world/load/load_mesh.h"
#include "server/world/load/particle_groups.h"

namespace orrery {
namespace {

constexpr int kMaxObjects = 1024, kMaxFillsOfBody = 64;
constexpr Range kSpots{-1e9, 1e9, "m"}, kSpans{1e-6, 1e6, "m"}, kRates{0, 1e9, "1/s"}, kFrictions{0, 100},
    kDampings{0, 1e3, "s"};

constexpr double kLayoutBytesPerPoint = 100;
constexpr double kSurfaceRadius = 0.001;  // A deforming body is as thick as a cloth, m.

// A woven cotton loses about a tenth of its stiffness in phase as it swings at 5 Hz, s.
constexpr double kCottonDamping = 0.003;

// Reads one rope, cloth or soft body.
class ObjectLoader {
 public:
  ObjectLoader(std::string path, const v1::Scene& scene, const Setting& setting, SceneCheck& check)
      : path_(std::move(path)),
        scene_(scene),
        setting_(setting),
        check_(check),
        errors_(check.error_count()) {}

  soft::ObjectDef Load(const v1::Rope& in, const std::string& name) {
    LoadCommonFields(in, name);
    soft::RopeDef rope{.start = check_.Vector(At("start"), in.start(), kSpots),
                       .end = check_.Vector(At("end"), in.end(), kSpots)};
    const double gap = Norm(rope.end - rope.start);
    rope.length = NumberOr(gap, "length", in.has_length(), in.length(), kSpans);
    if (rope.length < kSpans.low && !failed())
      check_.Error(At("length"), "is required when start and end are one place");
    rope.points = static_cast<uint32_t>(
        NumberOr(50, "points", in.has_points(), static_cast<double>(in.points()), {2, 1e5}));
    rope.linear_density =
        NumberOr(0.1, "linear_density", in.has_linear_density(), in.linear_density(), {1e-9, 1e6, "kg/m"});
    if (in.has_stiffness())
      rope.stiffness = check_.Number(At("stiffness"), in.stiffness(), {1e-9, 1e15, "N"});
    rope.bend_stiffness = check_.Number(At("bend_stiffness"), in.bend_stiffness(), {0, 1e12, "N m^2"});
    def_.radius = NumberOr(0.005, "radius", in.has_radius(), in.radius(), {0, 1e3, "m"});
    LoadRopeOrClothFields(in, rope.points);
    for (int i = 0; i < in.masses_size() && !failed(); ++i) {
      const std::string path = Indexed(At("masses"), i);
      rope.masses.emplace_back(
          Point(path + ".point", in.masses(i).point(), rope.points),
          check_.RequiredNumber(path + ".mass", in.masses(i).mass(), {1e-12, 1e12, "kg"}));
    }
    const auto other =
        std::find_if(def_.pins.begin(), def_.pins.end(), [&](uint32_t pin) { return pin != def_.pins[0]; });
    if (!failed() && !rope.stiffness && other != def_.pins.end() && rope.length < gap * (1 - 1e-6)) {
      check_.Error(At("length"),
                   absl::StrCat(Shown(rope.length), " m is shorter than the gap of ", Shown(gap),
                                " m from start to end, so the rope cannot reach from pin ", def_.pins[0],
                                " to pin ", *other, ". Lengthen it, or give it a stiffness"));
    }
    if (!failed() && rope.points == 2 && rope.length > gap * (1 + 1e-6))
      check_.Error(At("points"), "must be at least 3 for a rope that sags");
    WarnIfOutside(std::array{rope.start, rope.end});
    def_.kind = std::move(rope);
    return def_;
  }

  soft::ObjectDef Load(const v1::Cloth& in, const std::string& name) {
    LoadCommonFields(in, name);
    soft::ClothDef cloth;
    double points = 1;
    if (in.has_rectangle()) {
      const soft::Rectangle& rectangle = cloth.shape.emplace<soft::Rectangle>(LoadRectangle(in.rectangle()));
      points = 1.0 * rectangle.points[0] * rectangle.points[1];
    } else if (in.has_mesh()) {
      points = static_cast<double>(cloth.shape.emplace<soft::Mesh>(LoadSheet(in.mesh())).vertices.size());
    } else {
      check_.Error(path_, "needs a shape: rectangle or mesh");
    }
    cloth.area_density = NumberOr(cloth.area_density, "area_density", in.has_area_density(),
                                  in.area_density(), {1e-6, 1e6, "kg/m^2"});
    cloth.stretch_stiffness =
        NumberOr(cloth.stretch_stiffness, "stretch_stiffness", in.has_stretch_stiffness(),
                 in.stretch_stiffness(), {1e-6, 1e12, "N/m"});
    if (in.has_stretch_stiffness()) cloth.least_stretch = 1e-4;
    cloth.shear_stiffness = NumberOr(cloth.stretch_stiffness / 100, "shear_stiffness",
                                     in.has_shear_stiffness(), in.shear_stiffness(), {0, 1e12, "N/m"});
    if (in.has_shear_stiffness() && in.has_mesh())
      check_.Warn(At("shear_stiffness"), "is left out: a mesh is as stiff in every direction");
    cloth.bend_stiffness = NumberOr(cloth.bend_stiffness, "bend_stiffness", in.has_bend_stiffness(),
                                    in.bend_stiffness(), {0, 1e9, "N m"});
    def_.radius = NumberOr(0.002, "thickness", in.has_thickness(), in.thickness(), {0, 1e3, "m"}) / 2;
    if (in.has_tear_strain()) {
      cloth.tear_strain = check_.Number(At("tear_strain"), in.tear_strain(), {1e-4, 1e6});
      cloth.least_stretch = 1e-4;
    }
    def_.damping = NumberOr(kCottonDamping, "damping", in.has_damping(), in.damping(), kDampings);
    LoadRopeOrClothFields(in, points);
    const soft::Wind wind = {
        check_.Vector(At("wind"), in.wind(), kSpeeds, Vec3()),
        NumberOr(1.2, "air_density", in.has_air_density(), in.air_density(), {0, 1e6, "kg/m^3"})};
    if (!in.wind().empty() || (in.has_air_density() && !scene_.has_grid_fluid())) def_.air = wind;
    if (const auto* const rectangle = std::get_if<soft::Rectangle>(&cloth.shape)) {
      const auto& [origin, u, v, counts] = *rectangle;
      WarnIfOutside(std::array{origin, origin + u, origin + v, origin + u + v});
    } else {
      WarnIfOutside(std::get<soft::Mesh>(cloth.shape).vertices);
    }
    const double gusts = check_.Number(At("gusts"), in.gusts(), {0, 1});
    if (def_.air) def_.air->gusts = gusts;
    if (gusts > 0 && in.wind().empty()) check_.Warn(At("gusts"), "is left out: there is no wind");
    def_.kind = std::move(cloth);
    return def_;
  }

  soft::ObjectDef Load(const v1::SoftBody& in, const std::string& name) {
    LoadCommonFields(in, name);
    soft::BodyDef body{.spacing = check_.RequiredNumber(At("spacing"), in.spacing(), kSpans)};
    if (std::max(in.fill_size(), in.pinned_size()) > kMaxFillsOfBody) {
      check_.Error(path_,
                   absl::StrCat("may have at most ", kMaxFillsOfBody, " fills, and as many pinned boxes"));
      return def_;
    }
    body.fills = LoadFills(At("fill"), in.fill(), setting_, check_);
    body.domain = setting_.domain;
    body.density = NumberOr(body.density, "density", in.has_density(), in.density(), kDensities);
    body.youngs_modulus = NumberOr(body.youngs_modulus, "youngs_modulus", in.has_youngs_modulus(),
                                   in.youngs_modulus(), {1e-3, 1e13, "Pa"});
    body.poisson_ratio =
        NumberOr(body.poisson_ratio, "poisson_ratio", in.has_poisson_ratio(), in.poisson_ratio(), {0, 0.499});
    def_.damping = check_.Number(At("damping"), in.damping(), kDampings);
    def_.hits_itself = !in.has_self_collision() || in.self_collision();
    for (int i = 0; i < in.pinned_size(); ++i) {
      const Aabb& box = body.pinned.emplace_back(
          check_.Corners(Indexed(At("pinned"), i), in.pinned(i).min(), in.pinned(i).max()));
      if (!failed() && !soft::MayHoldPoint(body, box))
        check_.Error(Indexed(At("pinned"), i),
                     "holds no point: it is outside the fills, or between two layers of points");
    }
    def_.kind = std::move(body);
    return def_;
  }

 private:
  bool failed() const { return check_.error_count() > errors_; }
  std::string At(const char* field) const { return absl::StrCat(path_, ".", field); }

  double NumberOr(double fallback, const char* field, bool is_given, double value, const Range& range) {
    return is_given ? check_.Number(At(field), value, range) : fallback;
  }

  void WarnIfOutside(std::span<const Vec3> points) {
    if (failed()) return;
    double depth = 0;
    for (const Wall& wall : setting_.Walls()) {
      YieldPoint(points.size());
      for (const Vec3& point : points)
        depth =
            std::max(depth, wall.side * (wall.position - point[wall.axis]) - 1e-6 * std::abs(wall.position));
    }
    if (depth > 1e-6)
      check_.Warn(path_, absl::StrFormat("starts up to %.3g m outside the domain or under the ground, and "
                                         "what is not pinned is pushed in",
                                         depth));
  }

  uint32_t Point(const std::string& path, int64_t point, double points) {
    YieldPoint(200);
    if (point >= 0 && static_cast<double>(point) < points) return static_cast<uint32_t>(point);
    check_.Error(path, absl::StrCat("there is no point ", point, ": they run from 0 to ", Shown(points - 1)));
    return 0;
  }

  template <typename Message>
  void LoadCommonFields(const Message& in, const std::string& name) {
    def_.name = in.name().empty() ? name : in.name();
    check_.GroupName(At("name"), def_.name);
    def_.drag = check_.Number(At("drag"), in.drag(), kRates);
    def_.friction = NumberOr(0.5, "friction", in.has_friction(), in.friction(), kFrictions);
  }

  // Loads the fields that ropes and cloths share.
  template <typename Message>
  void LoadRopeOrClothFields(const Message& in, double points) {
    def_.velocity = check_.Vector(At("velocity"), in.velocity(), kSpeeds, Vec3());
    def_.hits_itself = !in.has_self_collision() || in.self_collision();
    for (int i = 0; i < in.pins_size() && !failed(); ++i)
      def_.pins.push_back(Point(Indexed(At("pins"), i), in.pins(i), points));
    for (int i = 0; i < in.ties_size() && !failed(); ++i) LoadTie(Indexed(At("ties"), i), in.ties(i), points);
  }

  void LoadTie(const std::string& path, const v1::Tie& in, double points) {
    if (!setting_.catalog) return check_.Error(path + ".body", "the scene has no bodies");
    const uint32_t id = FindName(path + ".body", in.body(), "body", setting_.catalog->body_ids, check_);
    if (failed()) return;
    if (setting_.catalog->deforming.contains(id))
      return check_.Error(path + ".body", "deforms, so nothing can be tied to it");
    const auto body = std::ranges::lower_bound(setting_.bodies, id, {}, &Collider::id);
    if (body == setting_.bodies.end() || body->id != id)
      return check_.Error(path + ".body", "has a collision_mask of 0, so nothing can be tied to it");
    if (in.points().empty())
      check_.Error(path + ".points", "is required: give the number of at least one point");

    if (held_.empty()) held_.insert(def_.pins.begin(), def_.pins.end());
    for (int i = 0; i < in.points_size() && !failed(); ++i) {
      const uint32_t point = Point(Indexed(path + ".points", i), in.points(i), points);
      if (!failed() && !held_.insert(point).second)
        check_.Error(Indexed(path + ".points", i),
                     absl::StrCat("point ", point, " is pinned or tied already"));
      def_.ties.push_back({point, id, body->is_dynamic() ? 1 / (body->inverse_mass * in.points_size()) : 0});
    }
  }

  soft::Rectangle LoadRectangle(const v1::Cloth::Rectangle& in) {
    soft::Rectangle rectangle{check_.Vector(At("rectangle.origin"), in.origin(), kSpots),
                              check_.Vector(At("rectangle.u"), in.u(), {-1e6, 1e6, "m"}),
                              check_.Vector(At("rectangle.v"), in.v(), {-1e6, 1e6, "m"})};
    const double u = Norm(rectangle.u), v = Norm(rectangle.v);
    if (!failed() && (std::min(u, v) < kSpans.low || Norm(Cross(rectangle.u, rectangle.v)) < 0.01 * u * v))
      check_.Error(At("rectangle"), "has no area: u and v must have a length, and not run the same way");
    if (in.points_size() != 2)
      check_.Error(At("rectangle.points"),
                   absl::StrCat("must have 2 whole numbers, along u and along v, not ", in.points_size()));
    for (int i = 0; i < 2 && in.points_size() == 2; ++i)
      rectangle.points[i] = static_cast<uint32_t>(
          check_.Number(Indexed(At("rectangle.points"), i), static_cast<double>(in.points(i)), {2, 1e6}));
    return rectangle;
  }

  soft::Mesh LoadSheet(const v1::Shape::Mesh& in) {
    PlacedMesh placed = PlaceMesh(At("mesh"), in, MeshUse::kMatter, setting_.domain, check_);
    soft::Mesh mesh{std::move(placed.vertices), std::move(placed.triangles)};
    std::vector<bool> is_used(mesh.vertices.size());
    for (int i = 0; i < std::ssize(mesh.triangles) && !failed(); ++i) {
      YieldPoint(30);
      for (const uint32_t point : mesh.triangles[i]) is_used[point] = true;
      CheckArea(mesh, i);
    }
    if (const auto unused = std::find(is_used.begin(), is_used.end(), false);
        unused != is_used.end() && !failed())
      check_.Error(At("mesh.vertices"),
                   absl::StrCat("vertex ", unused - is_used.begin(), " is in no triangle"));
    return mesh;
  }

  void CheckArea(const soft::Mesh& mesh, int index) {
    const auto [a, b, c] = mesh.triangles[index];
    const Vec3 u = mesh.vertices[b] - mesh.vertices[a], v = mesh.vertices[c] - mesh.vertices[a];
    if (Norm(Cross(u, v)) > std::max(1e-5 * (Square(u) + Square(v)), 1e-14)) return;
    check_.Error(At("mesh.triangles"), absl::StrCat("triangle ", index, " is degenerate: its vertices ", a,
                                                    ", ", b, " and ", c, " lie on a line"));
  }

  std::string path_;
  const v1::Scene& scene_;
  const Setting& setting_;
  SceneCheck& check_;
  size_t errors_;
  soft::ObjectDef def_;
  std::set<uint32_t> held_;  // The points that are pinned or tied.
};

SolverPlan Plan(const std::shared_ptr<const soft::SoftDef>& def, const std::vector<std::string>& paths,
                double dt, SceneCheck& check) {
  SolverPlan plan{.kind = MatterKind::kSoft};
  double substep = HUGE_VAL, most = 0, total = 0;
  std::string cause;
  for (size_t i = 0; i < paths.size(); ++i) {
    const soft::ObjectDef& object = def->objects[i];
    const soft::Estimate estimate = soft::EstimateObject(object, def->gravity);
    if (estimate.points == 0)
      check.Error(paths[i] + ".fill", "holds no cell: it is too thin for the spacing");
    v1::GroupEstimate& group = plan.groups.emplace_back();
    group.set_name(object.name);
    group.set_count(static_cast<int64_t>(std::min(estimate.points, 1e18)));
    total += estimate.points;
    plan.bytes += estimate.bytes + kLayoutBytesPerPoint * estimate.points;
    if (estimate.bytes > most) std::tie(most, plan.size_path) = std::pair(estimate.bytes, paths[i]);
    if (estimate.substep < substep)
      std::tie(substep, cause) = std::pair(estimate.substep, "the stiffness of \"" + object.name + "\"");
  }
  plan.frame_bytes = kFramesHeld * kFrameBytesPerParticle * total;
  plan.bytes += plan.frame_bytes;
  plan.advise = [](double /*allowed*/) { return "Use fewer points"; };
  if (total > soft::kMaxPoints) {
    plan.too_large.emplace().set_path(plan.size_path);
    plan.too_large->set_message(
        absl::StrFormat("there are %.3g points in all, and the limit is %.3g", total, soft::kMaxPoints));
    return plan;
  }
  const int64_t substeps =
      CountSubsteps(dt, substep * (1 + 1e-9), absl::StrFormat("%s needs substeps of %.3g s", cause, substep),
                    "use fewer points", check);
  for (v1::GroupEstimate& group : plan.groups) {
    group.set_substeps(substeps);
    if (substeps > 1) group.set_substep_cause(cause);
  }
  plan.definition = std::shared_ptr<const soft::SoftDef>(def);
  plan.make = [def](Executor& executor) { return soft::MakeSoftSolver(*def, executor); };
  return plan;
}

}  // namespace

std::vector<SolverPlan> LoadSoft(const v1::Scene& scene, const Setting& setting, SceneCheck& check) {
  const int count = scene.ropes_size() + scene.cloths_size() + scene.soft_bodies_size() +
                    (setting.catalog ? static_cast<int>(setting.catalog->deforming.size()) : 0);
  if (count > kMaxObjects)
    check.Error("", absl::StrCat("ropes, cloths, soft_bodies and bodies that deform may be ", kMaxObjects,
                                 " in all, not ", count));
  if (count == 0 || count > kMaxObjects) return {};
  check.Number("dt", setting.dt, kParticleSteps);
  const auto def = std::make_shared<soft::SoftDef>(soft::SoftDef{setting.gravity, setting.Walls()});
  std::vector<std::string> paths;
  const auto load = [&](const char* field, const char* stem, const auto& list) {
    for (int i = 0; i < list.size(); ++i)
      def->objects.push_back(ObjectLoader(paths.emplace_back(Indexed(field, i)), scene, setting, check)
                                 .Load(list[i], absl::StrCat(stem, i)));
  };
  load("ropes", "rope", scene.ropes());
  load("cloths", "cloth", scene.cloths());
  load("soft_bodies", "soft", scene.soft_bodies());
  if (setting.catalog) {
    for (const auto& [id, body] : setting.catalog->deforming) {
      const std::string& name = setting.catalog->bodies.at(id).name;
      check.GroupName(paths.emplace_back(body->path) + ".name", name);
      def->objects.push_back({.name = name,
                              .kind = soft::SurfaceDef{{body->start.vertices, body->start.triangles}, id},
                              .radius = kSurfaceRadius,
                              .friction = body->friction});
    }
  }
  if (check.error_count() > 0) return {};
  return {Plan(def, paths, setting.dt, check)};
}

}  // namespace orrery
