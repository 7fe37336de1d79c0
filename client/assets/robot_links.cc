#include "client/assets/robot_links.h"

#include <Eigen/Eigenvalues>
#include <numbers>

#include "absl/strings/str_cat.h"
#include "common/scene_file/scene_file.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

using Eigen::Matrix3d;
using Eigen::Vector3d;

// The least moment of inertia that a link keeps, as a share of its greatest.
constexpr double kLeastMoment = 1e-4;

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

// By the parallel axis theorem.
Inertial InertialOf(const LinkGroup& group, const Frame& into) {
  Inertial sum;
  const double mass = group.Mass();
  for (const auto& [link, frame] : group.members) {
    if (MassOf(*link) > 0)
      sum.center += MassOf(*link) / mass * (into * frame * FrameOf(link->inertial->origin)).translation();
  }
  for (const auto& [link, frame] : group.members) {
    if (MassOf(*link) == 0) continue;
    const urdf::Inertial& own = *link->inertial;
    const Frame place = into * frame * FrameOf(own.origin);
    const Matrix3d inertia{
        {own.ixx, own.ixy, own.ixz}, {own.ixy, own.iyy, own.iyz}, {own.ixz, own.iyz, own.izz}};
    const Vector3d arm = place.translation() - sum.center;
    sum.inertia += place.linear() * inertia * place.linear().transpose() +
                   own.mass * (arm.squaredNorm() * Matrix3d::Identity() - arm * arm.transpose());
  }
  return sum;
}

// Returns what it had to change, if anything. An inertia that cannot be mended is left for the server to
// refuse.
const char* SetInertia(Matrix3d inertia, double mass, v1::Body& body) {
  Eigen::SelfAdjointEigenSolver<Matrix3d> solver;
  const Vector3d moments = solver.computeDirect(inertia).eigenvalues();
  if (moments.cwiseAbs().maxCoeff() < 1e-12 * mass) return "has no inertia, so it takes that of its shape";
  const bool is_needle = std::abs(moments[0]) < kLeastMoment * moments[2];
  if (is_needle) inertia += (kLeastMoment * moments[2] - moments[0]) * Matrix3d::Identity();
  for (const double entry :
       {inertia(0, 0), inertia(1, 1), inertia(2, 2), inertia(0, 1), inertia(0, 2), inertia(1, 2)})
    body.add_inertia(entry);
  return is_needle ? "has next to no inertia about one axis, so it gets 1/10,000 of its greatest" : nullptr;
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

  if (mass > 0) {
    body.set_mass(mass);
    SetVector(inertial.center, *body.mutable_center_of_mass());
    if (const char* change = SetInertia(inertial.inertia, mass, body)) warn(change);
  } else if (is_bare) {
    body.set_mass(context.spare_mass);
    warn(absl::StrCat("moves, but has neither mass nor shape, so it gets ", context.spare_mass, " kg"));
  } else {
    warn("moves, but has no mass, so it gets that of its shape at 1000 kg/m^3");
  }
  return body;
}

}  // namespace orrery::assets
