#include "server/world/bodies/load_keyframes.h"

#include "absl/strings/str_cat.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

using GivenKeyframes = google::protobuf::RepeatedPtrField<v1::Body::Keyframe>;

std::shared_ptr<const MeteredVector<Vec3>> LoadVertices(const std::string& path,
                                                        const SceneCheck::Numbers& numbers, size_t count,
                                                        const MeshFrame& mesh, SceneCheck& check) {
  const auto vertices = std::make_shared<MeteredVector<Vec3>>(count);
  if (static_cast<size_t>(numbers.size()) != 3 * count) {
    check.Error(path, absl::StrCat("must have 3 numbers for each of the mesh's ", count, " vertices, not ",
                                   numbers.size(), " in all"));
    return vertices;
  }
  const Range range = {kPlaces.low / mesh.scale, kPlaces.high / mesh.scale};
  for (int i = 0; i < numbers.size(); ++i) {
    YieldPoint(10);
    if (!range.Has(numbers[i])) {
      check.Number(Indexed(path, i), numbers[i], range);
      break;
    }
    (*vertices)[i / 3][i % 3] = numbers[i];
  }
  for (Vec3& vertex : *vertices) vertex = mesh.Place(vertex);
  return vertices;
}

// What the first leaves out is as in `last`.
void Append(const std::string& path, const GivenKeyframes& given, Keyframe last, const MeshFrame* mesh,
            MeteredVector<Keyframe>& keyframes, SceneCheck& check) {
  const size_t errors = check.error_count();
  if (keyframes.size() + given.size() > Track::kMostKeyframes + (keyframes.empty() ? 0 : 1))
    check.Error(path,
                absl::StrCat("a body may have at most ", Track::kMostKeyframes, " keyframes ahead of it"));
  for (int i = 0; i < given.size() && check.error_count() == errors; ++i) {
    YieldPoint(500);
    const v1::Body::Keyframe& in = given[i];
    const std::string at = Indexed(path, i);
    const double time = check.Number(at + ".time", in.time(), {0, 1e15, "s"});
    if (i > 0 && time <= last.time && check.error_count() == errors)
      check.Error(at + ".time", absl::StrCat("must be later than the ", Shown(last.time),
                                             " s of the keyframe before, not ", Shown(time)));
    last.time = time;
    last.pose.position = check.Vector(at + ".position", in.position(), kPlaces, last.pose.position);
    if (in.has_rotation()) last.pose.rotation = LoadRotation(at + ".rotation", in.rotation(), check);
    if (!in.vertices().empty() && mesh == nullptr) {
      check.Error(at + ".vertices", "are only for a body that the scene has given keyframes with vertices");
    } else if (!in.vertices().empty()) {
      last.vertices = LoadVertices(at + ".vertices", in.vertices(), last.vertices->size(), *mesh, check);
    }
    keyframes.push_back(last);
  }
}

}  // namespace

bool Deforms(const v1::Body& body) {
  return std::ranges::any_of(body.keyframes(),
                             [](const v1::Body::Keyframe& own) { return !own.vertices().empty(); });
}

std::shared_ptr<const DeformingBody> LoadTrack(const std::string& path, const v1::Body& body,
                                               const BodyCatalog& catalog, rigid::BodyDef& def,
                                               SceneCheck& check) {
  const size_t errors = check.error_count();
  const std::string at = path + ".keyframes";
  if (body.fixed() || body.has_path() || body.has_repeat())
    check.Error(at, "are not allowed beside fixed, path or repeat");
  if (!body.velocity().empty() || !body.angular_velocity().empty())
    check.Error(at, "are not allowed beside velocity or angular_velocity");
  const bool deforms = Deforms(body);
  if (deforms && !body.shape().has_mesh())
    check.Error(at, "have vertices, so the body's shape must be a mesh");
  if (deforms && def.mask == 0) check.Error(path + ".collision_mask", "cannot be 0 for a body that deforms");
  if (check.error_count() > errors) return nullptr;
  Keyframe first = {.pose = def.pose};
  PlacedMesh mesh;
  if (deforms) {
    mesh = PlaceMesh(path + ".shape.mesh", body.shape().mesh(), MeshUse::kCollider, catalog.domain, check);
    first.vertices = std::make_shared<MeteredVector<Vec3>>(mesh.vertices.begin(), mesh.vertices.end());
  }
  MeteredVector<Keyframe> keyframes;
  if (check.error_count() == errors)
    Append(at, body.keyframes(), first, deforms ? &mesh.frame : nullptr, keyframes, check);
  if (check.error_count() > errors) return nullptr;
  first = keyframes[0];
  def.pose = first.pose;
  def.track = std::make_shared<const Track>(std::move(keyframes));
  if (!deforms) return nullptr;
  for (size_t i = 0; i < mesh.vertices.size(); ++i) mesh.vertices[i] = first.pose * (*first.vertices)[i];
  def.mask = 0;
  return std::make_shared<const DeformingBody>(
      DeformingBody{path, std::move(mesh), def.friction, body.shape().mesh().hollow()});
}

std::shared_ptr<const Track> ContinueTrack(const std::string& path, const v1::AddKeyframes& command,
                                           const Track& track, double now, const MeshFrame* mesh,
                                           SceneCheck& check) {
  const size_t errors = check.error_count();
  const std::string at = path + ".keyframes";
  if (command.keyframes().empty()) {
    check.Error(at, "is required: give at least one");
    return nullptr;
  }
  const double first = command.keyframes(0).time();
  if (!(first > now)) {
    check.Error(at + "[0].time",
                absl::StrCat("must be later than the present ", Shown(now), " s, not ", Shown(first)));
    return nullptr;
  }
  MeteredVector<Keyframe> keyframes = track.Between(now, first);
  Append(at, command.keyframes(), keyframes.back(), mesh, keyframes, check);
  return check.error_count() > errors ? nullptr : std::make_shared<const Track>(std::move(keyframes));
}

}  // namespace orrery
