#include "client/assets/animation.h"

#include <cmath>
#include <numbers>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/assets/gltf_accessors.h"
#include "client/assets/gltf_rig.h"

namespace orrery::assets {
namespace {

using Eigen::Affine3d;
using Eigen::AngleAxisd;
using Eigen::Isometry3d;
using Eigen::Matrix3Xd;
using Eigen::Quaterniond;
using Eigen::Vector3d;
using Numbers = google::protobuf::RepeatedField<double>;

constexpr double kDegree = std::numbers::pi / 180;

// The server moves points along chords between keyframes. A chord of 10° stays within 0.4% of its arc's
// radius.
constexpr double kSamplesPerSecond = 30, kMaxTurn = 10 * kDegree;

// The time in which a STEP channel goes from one value to the next, s.
constexpr double kJumpSeconds = 1e-3;

// The departure from a rigid motion that counts as rounding, as a share of the mesh's size. Files hold
// floats.
constexpr double kRigidTolerance = 1e-5;

// The server takes no more.
constexpr size_t kMaxKeyframes = 100'000;

// Limits on counts times keyframes. The first comes to 240 MB, and the others to seconds of work.
constexpr size_t kMaxVertexSamples = 10'000'000, kMaxNodeSamples = 30'000'000,
                 kMaxTermSamples = 1'000'000'000;

void CheckSamples(size_t count, const char* what, size_t keyframes, size_t limit) {
  if (count * keyframes <= limit) return;
  throw Failure(absl::StrCat("is too large: it has ", count, " ", what, " and needs ", keyframes,
                             " keyframes, and the limit for their product is ", limit,
                             ". Use a simpler model or a shorter animation"));
}

void CheckKeyframeCount(const Rig& rig, double keyframes) {
  if (!(keyframes <= kMaxKeyframes))
    throw Failure(absl::StrCat("needs more than ", kMaxKeyframes,
                               " keyframes, the limit for a body. Use a shorter animation"));
  size_t count = rig.nodes.size() + rig.joints.size() + rig.channels.size();
  for (const Rig::Node& node : rig.nodes) count += node.morph_weights.size();
  CheckSamples(count, "nodes, joints, channels and morph targets", static_cast<size_t>(keyframes),
               kMaxNodeSamples);
}

// Whether every vertex moves at an even rate between keys: if only translations blend, or only morph weights.
bool IsPiecewiseLinear(const Rig& rig) {
  const auto blends_only = [&](Channel::Path path) {
    return std::ranges::all_of(rig.channels, [&](const Channel& channel) {
      return channel.interpolation == Channel::Interpolation::kStep ||
             (channel.interpolation == Channel::Interpolation::kLinear && channel.path == path);
    });
  };
  return blends_only(Channel::Path::kTranslation) || blends_only(Channel::Path::kWeights);
}

// The largest angle through which a node turns between two times with no key between them. A spline may turn
// and come back, so it is measured in parts.
double LargestTurn(const Rig& rig, double start, double end) {
  double largest = 0;
  for (const Channel& channel : rig.channels) {
    if (channel.path != Channel::Path::kRotation || channel.interpolation == Channel::Interpolation::kStep)
      continue;
    const int parts = channel.interpolation == Channel::Interpolation::kCubicSpline ? 4 : 1;
    const auto at = [&](int i) {
      return Quaterniond(Eigen::Vector4d(channel.At(start + (end - start) * i / parts)));
    };
    for (int i = 0; i < parts; ++i) largest = std::max(largest, parts * at(i).angularDistance(at(i + 1)));
  }
  return largest;
}

// Time 0, the keys of all channels, a time just before each jump, and enough between them to follow curves.
std::vector<double> SampleTimes(const Rig& rig) {
  std::set<double> keys = {0};
  for (const Channel& channel : rig.channels) {
    for (Eigen::Index i = 0; i < std::ssize(channel.times) && keys.size() <= kMaxKeyframes; ++i) {
      keys.insert(channel.times[i]);
      if (channel.interpolation == Channel::Interpolation::kStep && i > 0 &&
          channel.values.col(i) != channel.values.col(i - 1))
        keys.insert(std::max(channel.times[i] - kJumpSeconds, (channel.times[i - 1] + channel.times[i]) / 2));
    }
  }
  CheckKeyframeCount(rig, static_cast<double>(keys.size()));
  if (IsPiecewiseLinear(rig)) return {keys.begin(), keys.end()};

  // Without this slack, keys that are 1/30 s apart but for rounding would get a sample between them.
  constexpr double kSlack = 1e-3;
  std::vector<double> times = {0};
  keys.erase(0);
  for (const double end : keys) {
    const double start = times.back();
    const double parts = std::ceil(
        std::max((end - start) * kSamplesPerSecond, LargestTurn(rig, start, end) / kMaxTurn) - kSlack);
    for (int i = 1; i < parts && times.size() <= kMaxKeyframes; ++i)
      times.push_back(start + (end - start) * i / parts);
    times.push_back(end);
  }
  CheckKeyframeCount(rig, static_cast<double>(times.size()));
  return times;
}

// Returns the rigid motion that takes the mesh from `first` to `pose`, if there is one: that is, if the morph
// weights stay, and all joints make the same rotation and translation. `bounds` are the mesh's in `first`.
std::optional<Isometry3d> RigidMotion(const Rig::Pose& first, const Rig::Pose& pose,
                                      const Eigen::AlignedBox3d& bounds) {
  if (pose.morph_weights != first.morph_weights) return std::nullopt;
  const Affine3d lead = pose.joint_matrices[0] * first.joint_matrices[0].inverse();
  if (!lead.matrix().allFinite()) return std::nullopt;
  Isometry3d motion(Quaterniond(lead.linear()).normalized());
  motion.translation() = lead * bounds.center() - motion.linear() * bounds.center();
  for (size_t i = 0; i < pose.joint_matrices.size(); ++i) {
    const Affine3d own = pose.joint_matrices[i] * first.joint_matrices[i].inverse();
    const double strain = (own.linear() - motion.linear()).norm();
    const double shift = (own * bounds.center() - motion * bounds.center()).norm();
    if (!(strain <= kRigidTolerance && shift <= kRigidTolerance * bounds.diagonal().norm()))
      return std::nullopt;
  }
  return motion;
}

void SetVertices(const Matrix3Xd& vertices, double time, Numbers& numbers) {
  if (!vertices.allFinite()) throw Failure(absl::StrCat("has a vertex that is not finite at ", time, " s"));
  numbers.Assign(vertices.data(), vertices.data() + vertices.size());
}

void SetPose(const Isometry3d& pose, v1::Body::Keyframe& keyframe) {
  const Vector3d position = pose.translation();
  const AngleAxisd rotation(pose.linear());
  keyframe.mutable_position()->Assign(position.begin(), position.end());
  keyframe.mutable_rotation()->mutable_axis()->Assign(rotation.axis().begin(), rotation.axis().end());
  keyframe.mutable_rotation()->set_degrees(rotation.angle() / kDegree);
}

// What is left out or invalid counts as no shift or no turn.
Isometry3d PoseOf(const Numbers& position, const v1::Rotation& rotation) {
  const auto vector_of = [](const Numbers& numbers) {
    return numbers.size() == 3 ? Vector3d(numbers.data()) : Vector3d(0, 0, 0);
  };
  Isometry3d pose(Eigen::Translation3d(vector_of(position)));
  if (const Vector3d axis = vector_of(rotation.axis()); !axis.isZero(0))
    pose.rotate(AngleAxisd(rotation.degrees() * kDegree, axis.stableNormalized()));
  return pose;
}

// The quarter turn that takes the up axis to z.
AngleAxisd UprightOf(const std::string& up) {
  if (absl::EqualsIgnoreCase(up, "x")) return {-90 * kDegree, Vector3d::UnitY()};
  if (absl::EqualsIgnoreCase(up, "y")) return {90 * kDegree, Vector3d::UnitX()};
  return AngleAxisd::Identity();
}

// Adds nothing, and returns false, unless the mesh moves rigidly at all the times.
bool AddRigidKeyframes(const Rig& rig, const std::vector<double>& times, const Matrix3Xd& vertices,
                       v1::Body& body) {
  const Rig::Pose first = rig.PoseAt(0);
  const Eigen::AlignedBox3d bounds(vertices.rowwise().minCoeff(), vertices.rowwise().maxCoeff());
  for (const double time : times) {
    const std::optional<Isometry3d> motion = RigidMotion(first, rig.PoseAt(time), bounds);
    if (!motion) {
      body.clear_keyframes();
      return false;
    }
    v1::Body::Keyframe& keyframe = *body.add_keyframes();
    keyframe.set_time(time);
    SetPose(*motion, keyframe);
  }
  return true;
}

void AddDeformingKeyframes(const Rig& rig, const std::vector<double>& times, v1::Body& body) {
  size_t terms = 0;
  for (const Rig::Vertex& vertex : rig.vertices) terms += vertex.influences.size() + vertex.morphs.size();
  CheckSamples(rig.vertices.size(), "vertices", times.size(), kMaxVertexSamples);
  CheckSamples(terms, "joint weights and morph displacements", times.size(), kMaxTermSamples);
  for (const double time : times) {
    v1::Body::Keyframe& keyframe = *body.add_keyframes();
    keyframe.set_time(time);
    SetVertices(rig.VerticesIn(rig.PoseAt(time)), time, *keyframe.mutable_vertices());
  }
}

}  // namespace

v1::Body BakeAnimation(const std::filesystem::path& path, const std::string& animation) {
  const GltfFile file(path);
  file.CheckFeatures();
  GltfAccessors accessors(file);
  const Rig rig = ReadRig(file, accessors, animation);
  const std::vector<double> times = SampleTimes(rig);
  const Matrix3Xd vertices = rig.VerticesIn(rig.PoseAt(0));

  v1::Body body;
  Mesh& mesh = *body.mutable_shape()->mutable_mesh();
  SetVertices(vertices, 0, *mesh.mutable_vertices());
  mesh.mutable_triangles()->Assign(rig.triangles.begin(), rig.triangles.end());
  mesh.set_up("y");
  if (!AddRigidKeyframes(rig, times, vertices, body)) AddDeformingKeyframes(rig, times, body);
  return body;
}

// The server puts a vertex v at K F (s v), with K the keyframe's pose, F the mesh's frame and s its scale. It
// belongs at B F M (s v), with B the body's pose and M the motion in metres. So K = B F M F^-1.
void PlaceKeyframes(v1::Body& body) {
  const Mesh& mesh = body.shape().mesh();
  const Isometry3d pose = PoseOf(body.position(), body.rotation());
  const Isometry3d frame = PoseOf(mesh.offset(), mesh.rotation()) * UprightOf(mesh.up());
  for (v1::Body::Keyframe& keyframe : *body.mutable_keyframes()) {
    if (!keyframe.vertices().empty()) continue;
    Isometry3d motion = PoseOf(keyframe.position(), keyframe.rotation());
    if (mesh.has_scale()) motion.translation() *= mesh.scale();
    SetPose(pose * frame * motion * frame.inverse(), keyframe);
  }
}

}  // namespace orrery::assets
