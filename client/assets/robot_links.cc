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

// Joints are solved one at a time, which passes a load too slowly through a link that is far lighter than it.
// So a link has at least these shares of what it carries.
constexpr double kLeastMass = 0.005, kLeastMoment = 0.005;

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
  sum.center = into * group.Center();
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

// Returns whether it had to raise a moment to `least`. One that is truly negative is left for the server to
// refuse.
bool SetInertia(Matrix3d inertia, double least, v1::Body& body) {
  const Eigen::SelfAdjointEigenSolver<Matrix3d> solver(inertia);
  const Vector3d& moments = solver.eigenvalues();
  least = std::max(least, 1e-6 * moments[2]);
  const bool is_raised = moments[0] < least && moments[0] >= -1e-4 * moments[2];
  if (is_raised)
    inertia =
        solver.eigenvectors() * moments.cwiseMax(least).asDiagonal() * solver.eigenvectors().transpose();
  for (const double entry :
       {inertia(0, 0), inertia(1, 1), inertia(2, 2), inertia(0, 1), inertia(0, 2), inertia(1, 2)})
    body.add_inertia(entry);
  return is_raised;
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

void SumLoads(std::vector<LinkGroup>& groups) {
  std::vector<Vector3d> pivots;
  for (const LinkGroup& group : groups)
    pivots.push_back(group.parent ? Vector3d(group.members[0].frame.translation()) : group.Center());
  for (size_t load = 0; load < groups.size(); ++load) {
    const double mass = groups[load].Mass();
    const double own = InertialOf(groups[load], Frame::Identity()).inertia.trace() / 3;
    double lever = 0;
    Vector3d from = groups[load].Center();
    for (std::optional<size_t> at = load; at; at = groups[*at].parent) {
      lever += (pivots[*at] - from).norm();
      from = pivots[*at];
      groups[*at].carried_mass += mass;
      groups[*at].carried_moment += own + mass * lever * lever;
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
  body.set_mass(group.carried_mass > 0 ? std::max(mass, kLeastMass * group.carried_mass)
                                       : context.spare_mass);
  if (body.mass() > mass)
    warn(absl::StrCat("has too little mass to move stably, so it gets ", body.mass(), " kg"));
  SetVector(inertial.center, *body.mutable_center_of_mass());
  const double least = kLeastMoment * group.carried_moment;
  if (least < 1e-12 * body.mass() && inertial.inertia.norm() < 1e-12 * body.mass()) {
    if (mass > 0) warn("has no inertia, so it takes that of its shape");
  } else if (SetInertia(inertial.inertia, least, body)) {
    warn(absl::StrCat("has too little inertia for what it carries, so its least moments are raised to ",
                      least, " kg m^2"));
  }
  return body;
}

}  // namespace orrery::assets
