// Attachments, tendons and the medium.
#include "absl/strings/str_cat.h"
#include "common/text/quote.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/load_robots.h"

namespace orrery {
namespace {

rigid::Joint LoadTendonAxis(const std::string& path, const v1::Tendon& in, SceneCheck& check) {
  rigid::Joint axis = rigid::Tendon().axis;
  rigid::Drive& drive = axis.drives[0];
  if (in.has_min()) drive.lower = check.Number(path + ".min", in.min(), kJointPositions);
  if (in.has_max()) drive.upper = check.Number(path + ".max", in.max(), kJointPositions);
  if (drive.lower > drive.upper) check.Error(path + ".max", "must be at least min");
  drive.stiffness = check.Number(path + ".stiffness", in.stiffness(), kGains);
  drive.rest = check.Number(path + ".rest", in.rest(), kJointPositions);
  drive.damping = check.Number(path + ".damping", in.damping(), kGains);
  drive.friction = check.Number(path + ".friction", in.friction(), kGains);
  if (in.has_actuator()) axis.motor = LoadActuator(path + ".actuator", in.actuator(), check);
  return axis;
}

}  // namespace

bool HasAtMost(const std::string& path, int count, int most, SceneCheck& check) {
  if (count > most) check.Error(path, absl::StrCat("must have at most ", most, " entries, not ", count));
  return count <= most;
}

uint32_t FindAxis(const std::string& path, const std::string& name, const BodyCatalog& catalog,
                  const rigid::RigidDef& def, SceneCheck& check) {
  const uint32_t id = FindName(path, name, "joint", catalog.joint_ids, check);
  if (id == rigid::kNone || rigid::IsAxis(def.joints[id].kind)) return id;
  check.Error(path, absl::StrCat(Quote(name), " is not a hinge or a slider"));
  return rigid::kNone;
}

void LoadAttachments(const v1::Scene& scene, BodyCatalog& catalog, rigid::RigidDef& def, SceneCheck& check) {
  uint32_t next_id = 0;
  for (int i = 0; i < scene.bodies_size(); ++i) {
    YieldPoint(20);
    const v1::Body& in = scene.bodies(i);
    const uint32_t id = std::exchange(next_id, next_id + CopiesOf(in));
    if (in.attached_to().empty()) continue;
    const std::string path = Indexed("bodies", i) + ".attached_to";
    const uint32_t base = FindName(path, in.attached_to(), "body", catalog.body_ids, check);
    if (base == id) check.Error(path, "is this body itself");
    if (in.has_repeat()) check.Error(path, "is not allowed beside repeat");
    if (def.bodies[id].motion != rigid::Motion::kDynamic) check.Error(path, "is only for a dynamic body");
    const Vec3& anchor = def.bodies[id].pose.position;
    RequireRoom(static_cast<size_t>(rigid::kJointBytes) * def.joints.size());
    MakeRoom(def.joints);
    def.joints.push_back({.kind = rigid::JointKind::kWeld,
                          .body = id,
                          .base = base,
                          .anchor = anchor,
                          .base_anchor = anchor,
                          .is_hidden = true});
    catalog.bytes += rigid::kJointBytes;
  }
}

TendonIds LoadTendons(const v1::Scene& scene, BodyCatalog& catalog, rigid::RigidDef& def, SceneCheck& check) {
  constexpr int kMostTendons = 10'000, kMostTerms = 64;
  TendonIds ids;
  if (!HasAtMost("tendons", scene.tendons_size(), kMostTendons, check)) return ids;
  for (int i = 0; i < scene.tendons_size() && check.error_count() < SceneCheck::kMaxProblems; ++i) {
    const std::string path = Indexed("tendons", i);
    const v1::Tendon& in = scene.tendons(i);
    check.Label(path + ".name", in.name());
    if (in.name().empty()) check.Error(path + ".name", "is required");
    if (!ids.emplace(in.name(), i).second && !in.name().empty())
      check.Error(path + ".name", absl::StrCat(Quote(in.name()), " is taken by another tendon"));
    rigid::Tendon& tendon = def.tendons.emplace_back(rigid::Tendon{LoadTendonAxis(path, in, check)});
    if (in.terms().empty()) check.Error(path + ".terms", "is required: name at least one joint");
    if (!HasAtMost(path + ".terms", in.terms_size(), kMostTerms, check)) continue;
    for (int j = 0; j < in.terms_size(); ++j) {
      const std::string at = Indexed(path + ".terms", j);
      const v1::Tendon::Term& term = in.terms(j);
      const uint32_t joint = FindAxis(at + ".joint", term.joint(), catalog, def, check);
      const double coefficient =
          term.has_coefficient() ? check.Number(at + ".coefficient", term.coefficient(), {-1e6, 1e6}) : 1;
      if (joint == rigid::kNone) continue;
      tendon.terms.push_back({joint, coefficient});
      tendon.axis.motor.target += coefficient * def.joints[joint].start;
    }
    catalog.bytes += rigid::kJointBytes + 500.0 * in.terms_size();
  }
  return ids;
}

rigid::Medium LoadMedium(const v1::Medium& in, SceneCheck& check) {
  return {check.Number("rigid.medium.density", in.density(), {0, 1e6, "kg/m^3"}),
          check.Number("rigid.medium.viscosity", in.viscosity(), {0, 1e6, "Pa s"}),
          check.Vector("rigid.medium.wind", in.wind(), kSpeeds, Vec3())};
}

}  // namespace orrery
