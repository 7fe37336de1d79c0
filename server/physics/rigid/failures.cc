#include "server/physics/rigid/failures.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "server/physics/parallel/yield.h"

namespace orrery::rigid {
namespace {

std::string Listed(const Model& model, const std::set<uint32_t>& bodies, const BodyNamer& name_of) {
  constexpr size_t kMostNames = 4;
  std::vector<std::string> names;
  for (const uint32_t body : bodies) {
    const uint32_t id = model.bodies[body].id;
    names.push_back(body == 0 ? "the world" : id == kNone ? "the ground or a wall" : name_of(id));
    if (names.size() < kMostNames || bodies.size() == kMostNames) continue;
    return absl::StrCat(absl::StrJoin(names, ", "), " and ", bodies.size() - kMostNames, " more");
  }
  return absl::StrJoin(names, ", ");
}

}  // namespace

std::string DescribeLoss(const Model& model, uint32_t index, const BodyNamer& name_of) {
  const Body& body = model.bodies[index];
  std::set<uint32_t> touched, joined;
  bool is_driven = false, is_squeezed = false;
  for (const Pair& pair : model.pairs) {
    YieldPoint(10);
    if (pair.points == 0 || (pair.body_a != index && pair.body_b != index)) continue;
    touched.insert(pair.body_a + pair.body_b - index);
    is_squeezed = is_squeezed || model.bodies[pair.body_a + pair.body_b - index].motion == Motion::kKinematic;
  }
  for (const Joint& joint : model.joints) {
    YieldPoint(10);
    if (joint.a != index && joint.b != index) continue;
    joined.insert(joint.a + joint.b - index);
    is_driven = is_driven || joint.motor.Effort() != 0 || joint.motor.force > 0 ||
                joint.drives[0].stiffness + joint.drives[0].damping > 0;
  }
  std::string text = absl::StrCat("bodies: ", name_of(body.id), " flew off without bound");
  if (!touched.empty()) absl::StrAppend(&text, ". It touches ", Listed(model, touched, name_of));
  if (!joined.empty()) absl::StrAppend(&text, ". It is joined to ", Listed(model, joined, name_of));
  if (Square(body.force) + Square(body.torque) > 0)
    absl::StrAppend(&text, ". The force or torque on it may be far too strong for its mass");
  if (is_driven)
    absl::StrAppend(
        &text,
        ". The effort, motor, spring or damper of one of its joints may be far too strong for its inertia");
  if (is_squeezed) absl::StrAppend(&text, ". A kinematic body may be crushing it");
  return text;
}

// The new pairs are not known, so it takes the first body that overlaps the next.
std::string DescribeCrowding(const Model& model, const BodyNamer& name_of) {
  std::string example;
  for (size_t i = 1; i < model.pieces.size() && example.empty(); ++i) {
    YieldPoint(10);
    const Body &a = model.bodies[model.pieces[i - 1].body], &b = model.bodies[model.pieces[i].body];
    if (&a != &b && a.is_dynamic() && b.is_dynamic() && model.loose[i - 1].Overlaps(model.loose[i]))
      example = absl::StrCat(", such as ", name_of(a.id), " and ", name_of(b.id));
  }
  return absl::StrCat("bodies: too many overlap each other", example,
                      ". Do they start in one place, or move very fast through a crowd?");
}

}  // namespace orrery::rigid
