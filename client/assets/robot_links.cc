#include "client/assets/robot_links.h"

#include <Eigen/Eigenvalues>
#include <numbers>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/scene_file/scene_file.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

using Eigen::Matrix3d;
using Eigen::Vector3d;

// Joints are solved one at a time, which passes a load too slowly through a link that is far lighter than
// it. So a link has at least these shares of: the mass that it carries; the inertia of that about its joint;
// the same with the robot stretched out, about any axis; and in a chain, the inertia of its own lever.
constexpr double kMassShare = 0.005, kInertiaShare = 0.002, kStretchedShare = 0.0002, kLeverShare = 0.03;

// What the parallel axis theorem adds.
Matrix3d PointInertia(double mass, const Vector3d& arm) {
  return mass * (arm.squaredNorm() * Matrix3d::Identity() - arm * arm.transpose());
}

void SetRotation(const Frame& frame, v1::Rotation& rotation) {
  const Eigen::AngleAxisd turn(frame.linear());
  rotation.set_degrees(turn.angle() * 180 / std::numbers::pi);
  SetVector(turn.axis(), *rotation.mutable_axis());
}

v1::Shape ShapeOf(const urdf::Geometry& geometry, const BodyContext& context) {
  v1::Shape shape;
  if (geometry.type == urdf::Geometry::SPHERE) {
    shape.mutable_sphere()->set_radius(static_cast<const urdf::Sphere&>(geometry).radius);
  } else if (geometry.type == urdf::Geometry::BOX) {
    const urdf::Vector3& size = static_cast<const urdf::Box&>(geometry).dim;
    SetVector({size.x, size.y, size.z}, *shape.mutable_box()->mutable_size());
  } else if (geometry.type == urdf::Geometry::CYLINDER) {
    shape.mutable_cylinder()->set_radius(static_cast<const urdf::Cylinder&>(geometry).radius);
    shape.mutable_cylinder()->set_length(static_cast<const urdf::Cylinder&>(geometry).length);
  } else {
    const auto& given = static_cast<const urdf::Mesh&>(geometry);
    const Vector3d scale(given.scale.x, given.scale.y, given.scale.z);
    Mesh& mesh = *shape.mutable_mesh() = context.read_mesh(given.filename);
    // The scale is along the link's axes, so a Y-up mesh is turned first.
    for (int i = 0; mesh.up() == "y" && i < mesh.vertices_size(); i += 3) {
      const double y = mesh.vertices(i + 1);
      mesh.set_vertices(i + 1, -mesh.vertices(i + 2));
      mesh.set_vertices(i + 2, y);
    }
    mesh.clear_up();
    for (int i = 0; i < mesh.vertices_size(); ++i) mesh.set_vertices(i, scale[i % 3] * mesh.vertices(i));
  }
  return shape;
}

// A lone mesh stays a mesh, since liquids meet the true surface only of those.
v1::Shape Simplest(v1::Shape::Compound compound) {
  v1::Shape shape;
  const v1::Shape::Part& first = compound.parts(0);
  const bool is_centered = first.rotation().degrees() == 0 &&
                           std::ranges::all_of(first.position(), [](double x) { return x == 0; });
  if (compound.parts_size() > 1 || !(is_centered || first.shape().has_mesh())) {
    *shape.mutable_compound() = std::move(compound);
    return shape;
  }
  shape = first.shape();
  if (!is_centered) {
    *shape.mutable_mesh()->mutable_offset() = first.position();
    *shape.mutable_mesh()->mutable_rotation() = first.rotation();
  }
  return shape;
}

v1::Shape::Compound CollisionsOf(const LinkGroup& group, const Frame& into, const BodyContext& context) {
  v1::Shape::Compound compound;
  size_t bytes = 0;
  for (const auto& [link, frame] : group.members) {
    for (const urdf::CollisionSharedPtr& collision : link->collision_array) {
      const Frame place =
          (link == group.Leader().link ? Frame::Identity() : into * frame) * FrameOf(collision->origin);
      v1::Shape::Part& part = *compound.add_parts();
      SetVector(place.translation(), *part.mutable_position());
      SetRotation(place, *part.mutable_rotation());
      try {
        *part.mutable_shape() = ShapeOf(*collision->geometry, context);
        if ((bytes += part.ByteSizeLong()) > kMaxSceneFileBytes)
          throw Failure("its meshes are too large for a request");
      } catch (const Failure& failure) {
        throw Failure(absl::StrCat("link ", Quote(link->name), ": ", failure.cause), failure.field);
      }
    }
  }
  return compound;
}

struct Inertial {
  Vector3d center = Vector3d::Zero();
  Matrix3d inertia = Matrix3d::Zero();
};

Inertial InertialOf(const LinkGroup& group, const Frame& into) {
  Inertial sum;
  sum.center = into * group.Center();
  for (const auto& [link, frame] : group.members) {
    if (MassOf(*link) == 0) continue;
    const urdf::Inertial& own = *link->inertial;
    const Frame place = into * frame * FrameOf(own.origin);
    const Matrix3d inertia{
        {own.ixx, own.ixy, own.ixz}, {own.ixy, own.iyy, own.iyz}, {own.ixz, own.iyz, own.izz}};

    sum.inertia += place.linear() * inertia * place.linear().transpose() +
                   PointInertia(own.mass, place.translation() - sum.center);
  }
  return sum;
}

// Raises it along just those axes where it is below `least`, and returns whether there were any. One that is
// truly negative is left for the server to refuse.
bool Raise(Matrix3d& inertia, const Matrix3d& least) {
  const Vector3d moments = Eigen::SelfAdjointEigenSolver<Matrix3d>(inertia).eigenvalues();
  const Eigen::LLT<Matrix3d> factors(least);
  if (moments[0] < -1e-4 * moments[2] || factors.info() != Eigen::Success) return false;
  const Matrix3d root = factors.matrixL();
  const Eigen::SelfAdjointEigenSolver<Matrix3d> ratios(root.inverse() * inertia * root.inverse().transpose());
  if (!(ratios.eigenvalues()[0] < 1)) return false;
  const Matrix3d axes = root * ratios.eigenvectors();
  inertia = axes * ratios.eigenvalues().cwiseMax(1).asDiagonal() * axes.transpose();
  return true;
}

}  // namespace

Frame FrameOf(const urdf::Pose& pose) {
  const urdf::Rotation& q = pose.rotation;
  return Eigen::Translation3d(pose.position.x, pose.position.y, pose.position.z) *
         Eigen::Quaterniond(q.w, q.x, q.y, q.z);
}

void SetVector(const Vector3d& vector, google::protobuf::RepeatedField<double>& field) {
  for (const double value : vector) field.Add(value);
}

const LinkGroup::Member& LinkGroup::Leader() const {
  return *std::ranges::max_element(members, {}, [](const Member& member) {
    return MassOf(*member.link) > 0 ? 2 : member.link->collision_array.empty() ? 0 : 1;
  });
}

double LinkGroup::Mass() const {
  double mass = 0;
  for (const Member& member : members) mass += MassOf(*member.link);
  return mass;
}

Vector3d LinkGroup::Center() const {
  const double mass = Mass();
  Vector3d center = mass > 0 ? Vector3d::Zero() : Vector3d(Leader().frame.translation());
  for (const auto& [link, frame] : members) {
    if (MassOf(*link) > 0)
      center += MassOf(*link) / mass * (frame * FrameOf(link->inertial->origin)).translation();
  }
  return center;
}

void SetLeast(std::vector<LinkGroup>& groups) {
  std::vector<Vector3d> pivots;
  std::vector<bool> is_chained(groups.size());
  for (size_t i = 0; i < groups.size(); ++i) {
    const std::optional<size_t> parent = groups[i].parent;
    pivots.push_back(parent ? Vector3d(groups[i].members[0].frame.translation()) : groups[i].Center());
    if (parent && !groups[*parent].is_fixed) is_chained[i] = is_chained[*parent] = true;
  }
  for (size_t load = 0; load < groups.size(); ++load) {
    const double mass = groups[load].Mass();
    const auto [center, own] = InertialOf(groups[load], Frame::Identity());
    if (is_chained[load])
      groups[load].least_inertia += kLeverShare * PointInertia(mass, center - pivots[load]);
    double lever = 0;
    Vector3d from = center;
    for (std::optional<size_t> at = load; at; at = groups[*at].parent) {
      lever += (pivots[*at] - from).norm();
      from = pivots[*at];
      groups[*at].least_mass += kMassShare * mass;
      groups[*at].least_inertia +=
          kInertiaShare * (own + PointInertia(mass, center - from)) +
          kStretchedShare * (own.trace() / 3 + mass * lever * lever) * Matrix3d::Identity();
    }
  }
}

v1::Body BodyOf(const LinkGroup& group, const BodyContext& context, std::vector<std::string>& warnings) {
  const auto& [leader, frame] = group.Leader();
  const auto warn = [&, name = leader->name](const std::string& text) {
    warnings.push_back(absl::StrCat("link ", Quote(name), " ", text));
  };
  v1::Body body;
  body.set_name(leader->name);
  body.set_fixed(group.is_fixed);
  SetVector(frame.translation(), *body.mutable_position());
  SetRotation(frame, *body.mutable_rotation());

  const double mass = group.Mass();
  const Inertial inertial = InertialOf(group, frame.inverse());
  v1::Shape::Compound compound = CollisionsOf(group, frame.inverse(), context);
  const bool is_bare = compound.parts().empty();
  if (is_bare) {
    // A ball, half as wide as one with its inertia, shows where it is.
    const double radius =
        mass > 0 ? std::sqrt(std::max(inertial.inertia.trace(), 0.0) / (1.2 * mass)) / 2 : 0;
    v1::Shape::Part& part = *compound.add_parts();
    part.mutable_shape()->mutable_sphere()->set_radius(radius > 1e-3 ? radius : context.spare_radius);
    SetVector(inertial.center, *part.mutable_position());
    body.set_collision_mask(0);
  }
  *body.mutable_shape() = Simplest(std::move(compound));
  if (group.is_fixed) return body;

  if (mass == 0 && !is_bare) {
    warn("moves, but has no mass, so it gets that of its shape at 1000 kg/m^3");
    return body;
  }
  body.set_mass(group.least_mass > 0 ? std::max(mass, group.least_mass) : context.spare_mass);
  if (body.mass() > mass)
    warn(absl::StrCat("has too little mass to move steadily, so it gets ", body.mass(), " kg"));
  SetVector(inertial.center, *body.mutable_center_of_mass());
  Matrix3d inertia = inertial.inertia;
  if (Raise(inertia, frame.linear().transpose() * group.least_inertia * frame.linear())) {
    warn(absl::StrFormat(
        "has too little inertia to move steadily, so its ixx, iyy and izz become %.3g, %.3g and %.3g",
        inertia(0, 0), inertia(1, 1), inertia(2, 2)));
  }
  if (inertia.norm() < 1e-12 * body.mass()) {
    if (mass > 0) warn("has no inertia, so it takes that of its shape");
    return body;
  }
  for (const double entry :
       {inertia(0, 0), inertia(1, 1), inertia(2, 2), inertia(0, 1), inertia(0, 2), inertia(1, 2)})
    body.add_inertia(entry);
  return body;
}

}  // namespace orrery::assets
