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

// The mass of a frame that has none, kg. It is the least that the server takes.
constexpr double kFrameMass = 1e-12;

// What the parallel axis theorem adds.
Matrix3d PointInertia(double mass, const Vector3d& arm) {
  return mass * (arm.squaredNorm() * Matrix3d::Identity() - arm * arm.transpose());
}

void SetRotation(const Frame& frame, v1::Rotation& rotation) {
  const Eigen::AngleAxisd turn(frame.linear());
  rotation.set_degrees(turn.angle() * 180 / std::numbers::pi);
  SetVector(turn.axis(), *rotation.mutable_axis());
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

v1::Shape::Compound CollisionsOf(const LinkGroup& group, const BodyContext& context) {
  v1::Shape::Compound compound;
  size_t bytes = 0;
  for (const LinkGroup::Member& member : group.members) {
    for (const urdf::CollisionSharedPtr& collision : member.link->collision_array) {
      v1::Shape::Part& part = *compound.add_parts();
      SetPlace(group.PlaceOf(member) * FrameOf(collision->origin), part);
      try {
        *part.mutable_shape() = ShapeOf(*collision->geometry, context);
        if ((bytes += part.ByteSizeLong()) > kMaxSceneFileBytes)
          throw Failure("its meshes are too large for a request");
      } catch (const Failure& failure) {
        throw Failure(absl::StrCat("link ", Quote(member.link->name), ": ", failure.cause), failure.field);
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

// No moment of a real body is more than the sum of the other two. Files round theirs, so they get some slack.
bool BreaksTriangle(const Vector3d& moments) { return moments[2] > 1.01 * (moments[0] + moments[1]); }

// Raises the moments that no body could have, as little as it can. A point or a line gets next to nothing.
// The error of one that is welded to others matters only if their sum is impossible too.
void MendInertia(Matrix3d& inertia, double mass, bool is_whole_possible,
                 const std::function<void(const std::string&)>& warn) {
  const Eigen::SelfAdjointEigenSolver<Matrix3d> principal(inertia);
  const Vector3d& given = principal.eigenvalues();
  const double least = std::max(1e-8 * given.cwiseAbs().maxCoeff(), 1e-9 * mass);
  if (given[0] >= least / 2 && (is_whole_possible || !BreaksTriangle(given))) return;
  Vector3d moments = given.cwiseMax(least);
  if (BreaksTriangle(moments)) moments.head<2>().array() += (moments[2] - moments[0] - moments[1]) / 2;
  inertia = principal.eigenvectors() * moments.asDiagonal() * principal.eigenvectors().transpose();
  warn(absl::StrFormat(
      "has the principal moments %.4g, %.4g and %.4g kg m^2, which no solid body has, so they "
      "become %.4g, %.4g and %.4g",
      given[0], given[1], given[2], moments[0], moments[1], moments[2]));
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

void SetPlace(const Frame& place, v1::Shape::Part& part) {
  SetVector(place.translation(), *part.mutable_position());
  SetRotation(place, *part.mutable_rotation());
}

void ScaleMesh(const urdf::Vector3& scale, Mesh& mesh) {
  for (int i = 0; mesh.up() == "y" && i < mesh.vertices_size(); i += 3) {
    const double y = mesh.vertices(i + 1);
    mesh.set_vertices(i + 1, -mesh.vertices(i + 2));
    mesh.set_vertices(i + 2, y);
  }
  mesh.clear_up();
  const Vector3d factors(scale.x, scale.y, scale.z);
  for (int i = 0; i < mesh.vertices_size(); ++i) mesh.set_vertices(i, factors[i % 3] * mesh.vertices(i));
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
    *shape.mutable_mesh() = context.read_mesh(given.filename);
    ScaleMesh(given.scale, *shape.mutable_mesh());
  }
  return shape;
}

void SetMass(double mass, urdf::Link& link) {
  if (!link.inertial) link.inertial = std::make_shared<urdf::Inertial>();
  urdf::Inertial& own = *link.inertial;
  const double ratio = own.mass > 0 ? mass / own.mass : 1;
  for (double* const entry : {&own.ixx, &own.iyy, &own.izz, &own.ixy, &own.ixz, &own.iyz}) *entry *= ratio;
  own.mass = mass;
}

const LinkGroup::Member& LinkGroup::Leader() const {
  return *std::ranges::max_element(members, {}, [](const Member& member) {
    return MassOf(*member.link) > 0 ? 2 : member.link->collision_array.empty() ? 0 : 1;
  });
}

Frame LinkGroup::PlaceOf(const Member& member) const {
  const Member& leader = Leader();
  return member.link == leader.link ? Frame::Identity() : leader.frame.inverse() * member.frame;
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

void CheckWeldedInertias(std::vector<LinkGroup>& groups) {
  std::vector<LinkGroup> wholes(groups.size());
  std::vector<size_t> whole_of;
  for (size_t i = 0; i < groups.size(); ++i) {
    whole_of.push_back(groups[i].is_welded ? whole_of[*groups[i].parent] : i);
    std::ranges::copy(groups[i].members, std::back_inserter(wholes[whole_of[i]].members));
  }
  for (size_t i = 0; i < groups.size(); ++i) {
    groups[i].is_whole_possible = whole_of[i] != i
                                      ? groups[whole_of[i]].is_whole_possible
                                      : !BreaksTriangle(Eigen::SelfAdjointEigenSolver<Matrix3d>(
                                                            InertialOf(wholes[i], Frame::Identity()).inertia)
                                                            .eigenvalues());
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
  v1::Shape::Compound compound = CollisionsOf(group, context);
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
  body.set_mass(mass > 0 ? std::max(mass, kFrameMass) : kFrameMass);
  SetVector(inertial.center, *body.mutable_center_of_mass());
  if (mass == 0) return body;
  Matrix3d inertia = inertial.inertia;
  if (inertia.norm() == 0 && !group.parent && !is_bare) {
    warn("is free and has no inertia, so it takes that of its shape");
    return body;
  }
  MendInertia(inertia, mass, group.is_whole_possible, warn);
  for (const double entry :
       {inertia(0, 0), inertia(1, 1), inertia(2, 2), inertia(0, 1), inertia(0, 2), inertia(1, 2)})
    body.add_inertia(entry);
  return body;
}

}  // namespace orrery::assets
