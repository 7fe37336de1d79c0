#include <thread>

#include "absl/strings/str_cat.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/catalog.h"
#include "server/world/bodies/control.h"
#include "server/world/bodies/load_keyframes.h"
#include "server/world/bodies/load_robots.h"
#include "server/world/bodies/load_visual.h"
#include "server/world/bodies/starting_bodies.h"
#include "server/world/coupling/interactions.h"
#include "server/world/load/loader.h"

namespace orrery {
namespace {

// The bytes for each pair of a body and a solver of matter that it is coupled to.
constexpr double kCouplingBytes = 2000;

// The last owner of a plan may hold a core, and a destructor cannot yield. So a long list of bodies is freed
// on a thread of its own, which takes a small part of the time that making it did.
template <typename Bodies>
void FreeBodies(Bodies* bodies) {
  constexpr size_t kMany = 50'000;
  std::unique_ptr<Bodies> own(bodies);
  if (own->bodies.size() < kMany) return;
  try {
    std::thread([own = std::move(own)] {}).detach();
  } catch (const std::exception&) {
    return;  // With no thread to be had, they have been freed here.
  }
}

// Estimates the broad-phase pairs among the copies of a repeated body.
double PairsAmongCopies(const rigid::BodyDef& def, const std::array<int64_t, 3>& counts, const Vec3& pitch) {
  if (def.motion != rigid::Motion::kDynamic || counts[0] * counts[1] * counts[2] == 1) return 0;
  Vec3 low{HUGE_VAL, HUGE_VAL, HUGE_VAL}, high = -1 * low;
  for (const Convex& piece : def.shape->pieces) {
    YieldPoint(100);
    const Aabb box = PlacedConvex{piece, def.pose * def.shape->frame * piece.pose}.Bounds();
    low = Min(low, box.min);
    high = Max(high, box.max);
  }
  double copies = 1, near = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const auto count = static_cast<double>(counts[axis]);
    const double reach = std::min(
        std::floor((high[axis] - low[axis] + 0.2 * def.shape->size) / std::abs(pitch[axis])), count - 1);
    copies *= count;
    near *= count * (2 * reach + 1) - reach * (reach + 1);
  }
  return std::min((near - copies) / 2, 50 * copies) * static_cast<double>(def.shape->pieces.size());
}

std::array<int64_t, 3> LoadCounts(const std::string& path, const v1::Repeat& repeat, SceneCheck& check) {
  std::array<int64_t, 3> counts = {1, 1, 1};
  if (repeat.counts_size() != 3)
    check.Error(path, absl::StrCat("must have 3 whole numbers, not ", repeat.counts_size()));
  for (int axis = 0; axis < 3 && repeat.counts_size() == 3; ++axis)
    counts[axis] = static_cast<int64_t>(
        check.Number(Indexed(path, axis), static_cast<double>(repeat.counts(axis)), {1, kMaxBodies}));
  return counts;
}

rigid::BodyDef LoadProperties(const std::string& path, const v1::Body& in, SceneCheck& check) {
  rigid::BodyDef def{
      .pose = {check.Vector(path + ".position", in.position(), kPlaces, Vec3()),
               LoadRotation(path + ".rotation", in.rotation(), check)},
      .velocity = check.Vector(path + ".velocity", in.velocity(), kSpeeds, Vec3()),
      .spin = check.Vector(path + ".angular_velocity", in.angular_velocity(), kSpins, Vec3()),
      .friction = in.has_friction() ? check.Number(path + ".friction", in.friction(), {0, 100}) : 0.5,
      .restitution = check.Number(path + ".restitution", in.restitution(), {0, 1}),
      .rolling_resistance = check.Number(path + ".rolling_resistance", in.rolling_resistance(), {0, 100}),
      .motion = in.fixed()                        ? rigid::Motion::kFixed
                : in.kinematic() || HasCourse(in) ? rigid::Motion::kKinematic
                                                  : rigid::Motion::kDynamic,
      .group = in.has_collision_group() ? in.collision_group() : 1,
      .mask = in.has_collision_mask() ? in.collision_mask() : rigid::kNone};
  if (in.has_path()) def.path = LoadPath(path, in, check);
  if (in.fixed() && in.kinematic()) check.Error(path + ".kinematic", "is not allowed beside fixed");
  if (in.fixed() && Square(def.velocity) + Square(def.spin) > 0)
    check.Error(path + ".fixed", "a fixed body has no velocity; make it kinematic instead");
  if (in.has_mass() && in.has_density())
    check.Error(path + ".mass", "is not allowed beside density; give one of them");
  return def;
}

void LoadJoints(const v1::Scene& scene, BodyCatalog& catalog, rigid::RigidDef& def, MemoryClaim& claim,
                SceneCheck& check) {
  const size_t errors = check.error_count();
  if (scene.joints_size() > kMaxBodies / 4)
    check.Error("joints", absl::StrCat("must have at most ", kMaxBodies / 4, " entries"));
  for (int i = 0; i < scene.joints_size() && check.error_count() < SceneCheck::kMaxProblems; ++i) {
    MakeRoom(def.joints);
    def.joints.push_back(LoadJoint(Indexed("joints", i), scene.joints(i), def.bodies, catalog, check));
    claim.Resize(static_cast<size_t>(catalog.bytes));
  }
  if (check.error_count() > errors) return;
  for (int i = 0; i < scene.joints_size() && check.error_count() < SceneCheck::kMaxProblems; ++i) {
    YieldPoint(100);
    LoadMimic(Indexed("joints", i), scene.joints(i), i, catalog, def.joints, check);
  }
}

std::vector<Collider> CollidersOf(const std::vector<rigid::BodyDef>& bodies) {
  std::map<const Shape*, std::shared_ptr<const Solid>> solids;
  std::vector<Collider> colliders;
  colliders.reserve(bodies.size());
  for (uint32_t id = 0; id < bodies.size(); ++id) {
    YieldPoint(200);
    const std::optional<Collider> collider = rigid::ColliderOf(bodies[id], id);
    if (!collider) continue;
    std::shared_ptr<const Solid>& solid = solids[bodies[id].shape.get()];
    if (!solid) solid = SolidOf(bodies[id].shape);
    colliders.emplace_back(*collider).solid = solid;
  }
  return colliders;
}

}  // namespace

uint32_t FindName(const std::string& path, const std::string& name, const char* kind,
                  const absl::flat_hash_map<std::string, uint32_t>& ids, SceneCheck& check) {
  if (const auto found = ids.find(name); found != ids.end()) return found->second;
  std::vector<std::string> names;
  if (check.error_count() < 5 && ids.size() < 10'000) {
    for (const auto& [known, id] : ids) names.push_back(known);
  }
  YieldPoint(2000 * names.size());
  std::ranges::sort(names);
  check.Error(path, name.empty() ? absl::StrCat("is required: name a ", kind)
                                 : absl::StrCat("no ", kind, " is called ", Quote(name), ".",
                                                DidYouMean(name, names)));
  return rigid::kNone;
}

void LoadBody(const std::string& path, const v1::Body& in, BodyCatalog& catalog,
              std::vector<rigid::BodyDef>& defs, SceneCheck& check) {
  const size_t errors = check.error_count();
  rigid::BodyDef def = LoadProperties(path, in, check);
  check.Label(path + ".name", in.name());
  const auto surface = in.keyframes().empty() ? nullptr : LoadTrack(path, in, catalog, def, check);
  if (Deforms(in) && !surface) return;
  v1::Shape speck;
  speck.mutable_sphere()->set_radius(kSizes.low);
  const uint32_t shape = LoadShape(path + ".shape", surface ? speck : in.shape(), def.motion, catalog, check);
  def.shape_number = in.has_visual() ? LoadVisual(path + ".visual", in.visual(), catalog, check) : shape;
  const double density =
      in.has_density() ? check.Number(path + ".density", in.density(), {1e-3, 1e9, "kg/m^3"}) : 1000;
  constexpr Range kMasses{rigid::kLeastMass, 1e15, "kg"};
  if (in.has_mass()) def.mass = check.Number(path + ".mass", in.mass(), kMasses);
  const auto counts = in.has_repeat() ? LoadCounts(path + ".repeat.counts", in.repeat(), check)
                                      : std::array<int64_t, 3>{1, 1, 1};
  const Vec3 pitch =
      in.has_repeat() ? check.Vector(path + ".repeat.pitch", in.repeat().pitch(), {-1e6, 1e6, "m"}) : Vec3();
  if (check.error_count() > errors) return;
  def.shape = catalog.shapes[shape].shape;
  if (!in.has_mass()) def.mass = density * def.shape->volume;
  if (def.motion == rigid::Motion::kDynamic && (def.mass < kMasses.low || def.mass > kMasses.high))
    return check.Error(path + ".density", absl::StrCat("gives a mass of ", Shown(def.mass),
                                                       " kg, which must be from 1e-12 to 1e15"));
  LoadMassProperties(path, in, def, catalog, check);
  const int64_t count = counts[0] * counts[1] * counts[2], pieces = std::ssize(def.shape->pieces);
  if (count > kMaxBodies - std::ssize(catalog.bodies) || count * pieces > kMaxPieces - catalog.pieces) {
    return check.Error(in.has_repeat() ? path + ".repeat.counts" : path,
                       absl::StrCat("a scene may have ", kMaxBodies, " bodies, with ", kMaxPieces,
                                    " parts and triangles in all"));
  }
  // Once the bodies are counted in the catalog, the caller's claim covers them.
  const double bytes_each = catalog.BytesOfBody(pieces, def.mask != 0);
  RequireRoom(static_cast<size_t>(bytes_each) * count);
  MakeRoom(defs, count);
  if (static_cast<size_t>(count) > catalog.body_ids.size())
    catalog.body_ids.reserve(catalog.body_ids.size() + count);

  catalog.first_pairs += PairsAmongCopies(def, counts, pitch);
  if (surface) catalog.deforming.emplace(catalog.next_id, surface);
  const std::string stem = in.name().empty() ? absl::StrCat("body", catalog.next_id) : in.name();
  for (int64_t i = 0; i < count; ++i) {
    YieldPoint(1000);
    const std::string name = in.has_repeat() ? absl::StrCat(stem, "[", i, "]") : stem;
    if (!catalog.body_ids.emplace(name, catalog.next_id).second)
      return check.Error(path + ".name", absl::StrCat(Quote(name), " is taken by another body"));
    catalog.bodies.emplace_hint(catalog.bodies.end(), catalog.next_id++,
                                BodyCatalog::Entry{name, def.motion, shape, HasCourse(in), def.mask != 0});
    const int64_t x = i % counts[0], y = i / counts[0] % counts[1], z = i / counts[0] / counts[1];
    defs.emplace_back(def).pose.position +=
        Times(pitch, {static_cast<double>(x), static_cast<double>(y), static_cast<double>(z)});
    catalog.pieces += pieces;
    catalog.bytes += bytes_each;
  }
}

std::vector<SolverPlan> LoadBodies(const v1::Scene& scene, const Setting& setting, SceneCheck& check) {
  const bool has_robots = !scene.articulations().empty() || !scene.sensors().empty();
  if (scene.bodies().empty() && scene.joints().empty() && !scene.has_rigid() && !has_robots &&
      scene.tendons().empty() && scene.contact_rules().empty())
    return {};
  const size_t errors = check.error_count();
  const std::shared_ptr<BodyCatalog> catalog(new BodyCatalog(), FreeBodies<BodyCatalog>);
  catalog->domain = setting.domain;
  const int coupled_solvers = CountCoupledSolvers(scene);
  catalog->coupling_bytes = kCouplingBytes * coupled_solvers;
  catalog->shares_gravity = coupled_solvers > 0;
  MemoryClaim claim;
  const std::shared_ptr<rigid::RigidDef> def(
      new rigid::RigidDef{setting.gravity, setting.dt, setting.Walls()}, FreeBodies<rigid::RigidDef>);
  def->has_ground = setting.StandsOnGround();
  def->medium = LoadMedium(scene.rigid().medium(), check);
  def->rules.sleep = !scene.rigid().has_sleep() || scene.rigid().sleep();
  if (scene.rigid().has_substeps())
    def->rules.substeps = static_cast<int>(
        check.Number("rigid.substeps", static_cast<double>(scene.rigid().substeps()), {1, 1000}));
  for (int i = 0; i < scene.bodies_size() && check.error_count() < SceneCheck::kMaxProblems; ++i) {
    LoadBody(Indexed("bodies", i), scene.bodies(i), *catalog, def->bodies, check);
    claim.Resize(static_cast<size_t>(catalog->bytes));
  }
  if (check.error_count() > errors) return {};
  LoadJoints(scene, *catalog, *def, claim, check);
  if (check.error_count() > errors) return {};
  LoadAttachments(scene, *catalog, *def, check);
  const TendonIds tendons = LoadTendons(scene, *catalog, *def, check);
  catalog->tendon_ids = std::make_shared<TendonIds>(tendons);
  LoadContactRules(scene, *catalog, *def, check);
  if (check.error_count() > errors) return {};
  const auto robots = has_robots ? std::make_shared<rigid::Robots>() : nullptr;
  if (robots) LoadArticulations(scene, tendons, *catalog, *def, *robots, check);
  const double sensor_bytes = robots ? LoadSensors(scene, tendons, *catalog, *def, *robots, check) : 0;
  if (check.error_count() > errors) return {};

  const double robot_bytes =
      robots ? 8 * static_cast<double>(robots->all.positions.size() + robots->all.dofs.size()) : 0;
  const double frame_bytes =
      kFramesHeld * (108.0 * static_cast<double>(def->bodies.size()) + robot_bytes + sensor_bytes);
  SolverPlan plan{.bytes = catalog->bytes + rigid::kPairBytes * catalog->first_pairs + frame_bytes,
                  .frame_bytes = frame_bytes,
                  .metered_bytes = rigid::kPairBytes * catalog->first_pairs +
                                   rigid::kMeteredBodyBytes * static_cast<double>(def->bodies.size()) +
                                   rigid::kMeteredJointBytes * static_cast<double>(def->joints.size()),
                  .size_path = "bodies",
                  .catalog = catalog};
  v1::GroupEstimate& group = plan.groups.emplace_back();
  group.set_name("bodies");
  group.set_count(std::ssize(def->bodies));
  group.set_substeps(static_cast<int64_t>(std::min(std::ceil(239.9 * setting.dt), 1e15)));
  if (coupled_solvers > 0) plan.bodies = CollidersOf(def->bodies);
  plan.advise = [](double /*allowed*/) { return "Use fewer bodies"; };
  const auto start = std::make_shared<StartingBodies>(def, robots, *catalog);
  plan.model_bytes = catalog->shape_bytes + start->bytes();
  plan.bytes += start->bytes() + (robots ? rigid::RobotModel::OwnBytes(*def, *robots) : 0);
  plan.definition = std::shared_ptr<const rigid::RigidDef>(def);
  plan.make = [start](Executor& executor) { return start->MakeSolver(executor); };
  plan.control = [catalog](std::unique_ptr<Solver> solver) {
    return std::make_unique<BodyControl>(std::move(solver), catalog);
  };
  std::vector<SolverPlan> plans;
  plans.push_back(std::move(plan));
  return plans;
}

}  // namespace orrery
