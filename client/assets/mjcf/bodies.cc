// Turns bodies and their geoms into the scene's bodies, and a level plane into its ground.
#include "absl/strings/str_cat.h"
#include "client/assets/mjcf/translation.h"
#include "common/text/byte_size.h"

namespace orrery::assets::mjcf {
namespace {

// The mass of a body that has none, kg. It is the least that the server takes.
constexpr double kMasslessKilograms = 1e-12;

// A body that touches nothing still needs a shape. These are radii, m.
constexpr double kMarkerRadius = 0.005, kFrameRadius = 1e-5;

// A plane that is not the ground becomes a slab with these extents, m.
constexpr double kSlabWidth = 200, kSlabThickness = 1;

constexpr size_t kMaxBodyBytes = size_t{1} << 30U;

// Points on circles of latitude, which include the ends of all three axes.
v1::Shape::Hull EllipsoidHull(const Vector3d& size) {
  constexpr int kBands = 12;
  v1::Shape::Hull hull;
  for (int band = 0; band <= kBands; ++band) {
    const double polar = std::numbers::pi * band / kBands;
    const int count = std::max(1, 4 * static_cast<int>(std::lround(7 * std::sin(polar))));
    for (int i = 0; i < count; ++i) {
      const double azimuth = 2 * std::numbers::pi * i / count;
      const Vector3d point = size.cwiseProduct(Vector3d(
          std::sin(polar) * std::cos(azimuth), std::sin(polar) * std::sin(azimuth), std::cos(polar)));
      hull.mutable_vertices()->Add(point.begin(), point.end());
    }
  }
  return hull;
}

void SetMass(const Inertial& inertial, v1::Body& body) {
  body.set_mass(std::max(inertial.mass, kMasslessKilograms));
  SetNumbers(inertial.frame.translation(), *body.mutable_center_of_mass());
  // The tensor must be positive definite, so a point or a line gets next to nothing.
  Inertial solid = inertial;
  solid.moments = solid.moments.cwiseMax(
      std::max(1e-12 * solid.moments.maxCoeff(), body.mass() * kFrameRadius * kFrameRadius));
  const Matrix3d tensor = solid.Tensor();
  for (int i = 0; i < 3; ++i) body.add_inertia(tensor(i, i));
  // Drag acts along the principal axes, which rounding would turn at random where two moments are equal.
  for (const double product : {tensor(0, 1), tensor(0, 2), tensor(1, 2)})
    body.add_inertia(std::abs(product) < 1e-14 * tensor.trace() ? 0 : product);
}

void SetMotion(const Motion& motion, const Vector3d& center, v1::Body& body) {
  SetPose(motion.pose, body);
  if (motion.velocity.isZero(0) && motion.angular_velocity.isZero(0)) return;
  SetNumbers(motion.VelocityAt(motion.pose * center), *body.mutable_velocity());
  SetNumbers(motion.angular_velocity, *body.mutable_angular_velocity());
}

void MakeIntangible(double radius, v1::Body& body) {
  body.mutable_shape()->mutable_sphere()->set_radius(radius);
  body.set_collision_mask(0);
}

class BodyWriter {
 public:
  BodyWriter(const std::vector<GeomPair>& pairs, Translation& translation)
      : out_(translation), model_(translation.model), is_paired_(model_.geoms.size()) {
    for (const GeomPair& pair : pairs) is_paired_[pair.first] = is_paired_[pair.second] = true;
    out_.part_names.resize(model_.geoms.size());
    out_.carried.resize(model_.joints.size());
  }

  void Run() {
    for (int i = 1; i < std::ssize(model_.bodies); ++i) {
      AddFramesBefore(model_.bodies[i]);
      AddBody(i);
    }
    AddBody(kWorld);
  }

 private:
  // Each of a body's joints but the last moves a massless frame.
  void AddFramesBefore(const Body& body) {
    for (const int joint : body.joints) {
      out_.carried[joint] = body.name;
      if (joint == body.joints.back()) break;
      out_.carried[joint] = model_.body_names.Invent(absl::StrCat(body.name, "_", model_.joints[joint].name));
      v1::Body& frame = out_.parts.bodies.emplace_back();
      frame.set_name(out_.carried[joint]);
      SetMotion(out_.at_start.joints[joint], Vector3d::Zero(), frame);
      SetMass({}, frame);
      MakeIntangible(kFrameRadius, frame);
    }
  }

  void AddBody(int number) {
    const Body& body = model_.bodies[number];
    v1::Body& written = out_.parts.bodies.emplace_back();
    written.set_name(body.name);
    written.set_fixed(body.is_fixed);
    SetMotion(out_.at_start.bodies[number], body.inertial.frame.translation(), written);
    if (!body.is_fixed) SetMass(body.inertial, written);
    if (!body.is_fixed && body.joints.empty()) {
      written.set_attached_to(model_.bodies[body.parent].name);
      out_.joined.emplace_back(number, body.parent);
    }
    for (const int geom : body.geoms) AddGeom(geom, written);
    if (!written.has_shape()) MakeIntangible(kMarkerRadius, written);
  }

  bool CanCollide(int number) const {
    const Geom& geom = model_.geoms[number];
    if (!model_.options.has_contacts) return false;
    if (is_paired_[number]) return true;
    if ((geom.contype | geom.conaffinity) == 0) return false;
    if (geom.form != Form::kPlane) return true;
    // A plane is only a backdrop if all that moves in the file passes through it.
    const auto moves = [&](const Geom& other) { return !model_.bodies[other.body].is_fixed; };
    const auto lands = [&](const Geom& other) { return moves(other) && PassesFilter(geom, other); };
    return std::ranges::any_of(model_.geoms, lands) || std::ranges::none_of(model_.geoms, moves);
  }

  void AddGeom(int number, v1::Body& body) {
    const Geom& geom = model_.geoms[number];
    const bool collides = CanCollide(number);
    if (geom.form == Form::kPlane || geom.form == Form::kHeightfield) {
      if (!model_.bodies[geom.body].is_fixed)
        geom.element->Refuse("is a plane or a height field, so its body must not move");
    }
    if (geom.form == Form::kPlane) {
      if (!collides)
        return model_.omissions.NoteCosmetic(*geom.element, "a plane that nothing collides with");
      if (TakeAsGround(number)) return;
      model_.omissions.Warn(*geom.element,
                            absl::StrCat("a plane that is not the level ground becomes a fixed box, ",
                                         kSlabWidth, " m wide and ", kSlabThickness, " m thick"));
    }
    if (collides) {
      out_.part_names[number] = model_.body_names.Invent(PartNameFor(number));
      AddPart(geom, /*is_drawing=*/false, *body.mutable_shape()).set_name(out_.part_names[number]);
      body.set_friction(std::max(body.friction(), geom.friction));
      if (geom.condim > 3) model_.omissions.Warn(*geom.element, kSpinWarning);
    }
    if (HasVisuals(out_.robot) && geom.IsShown()) {
      v1::Shape::Part& part = AddPart(geom, /*is_drawing=*/true, *body.mutable_visual());
      SetNumbers(geom.rgba.head<3>().cwiseMax(0).cwiseMin(1), *part.mutable_color());
    }
  }

  // Parts and bodies share their names, so a geom that is named after a body gets an ending.
  std::string PartNameFor(int number) const {
    const std::string& name = model_.geoms[number].name;
    if (name.empty()) return absl::StrCat("geom", number);
    return model_.body_names.Contains(name) ? name + "_geom" : name;
  }

  bool TakeAsGround(int number) {
    const Geom& geom = model_.geoms[number];
    const Pose pose = out_.at_start.bodies[geom.body].pose * geom.pose;
    if (out_.ground >= 0 || model_.bodies[geom.body].weld != kWorld ||
        !pose.linear().col(2).isApprox(Vector3d::UnitZ(), 1e-9))
      return false;
    out_.ground = number;
    v1::Ground& ground = out_.parts.ground.emplace();
    ground.set_height(pose.translation().z());
    ground.set_friction(geom.friction);
    if (geom.condim > 3) model_.omissions.Warn(*geom.element, kSpinWarning);
    return true;
  }

  v1::Shape::Part& AddPart(const Geom& geom, bool is_drawing, v1::Shape& compound) {
    v1::Shape::Part& part = *compound.mutable_compound()->add_parts();
    v1::Shape& shape = *part.mutable_shape();
    Pose pose = geom.pose;
    if (geom.form == Form::kPlane) {
      // It is drawn only as large as the file says, and thin, so that it does not hide the rest.
      Vector3d size(kSlabWidth, kSlabWidth, kSlabThickness);
      if (is_drawing && geom.size.head<2>().minCoeff() > 0) size << 2 * geom.size.head<2>(), kMarkerRadius;
      SetNumbers(size, *shape.mutable_box()->mutable_size());
      pose.translate(Vector3d(0, 0, -size.z() / 2));
    } else if (geom.form == Form::kHeightfield) {
      *shape.mutable_heightfield() = model_.assets.Heightfield(geom.asset);
    } else if (geom.form != Form::kMesh) {
      shape = PrimitiveShapeOf(geom);
    } else if (is_drawing) {
      *shape.mutable_mesh() = model_.assets.Drawing(geom.asset);
    } else {
      *shape.mutable_hull()->mutable_vertices() = model_.assets.Hull(geom.asset).vertices();
    }
    SetPose(pose, part);
    bytes_ += part.ByteSizeLong();
    if (bytes_ > kMaxBodyBytes)
      geom.element->Refuse(
          absl::StrCat("makes the shapes larger than ", FormatByteSize(kMaxBodyBytes), " in all"));
    return part;
  }

  Translation& out_;
  Model& model_;
  std::vector<bool> is_paired_;
  size_t bytes_ = 0;
};

}  // namespace

v1::Shape PrimitiveShapeOf(const Solid& solid) {
  v1::Shape shape;
  if (solid.form == Form::kSphere) {
    shape.mutable_sphere()->set_radius(solid.size[0]);
  } else if (solid.form == Form::kBox) {
    SetNumbers(2 * solid.size, *shape.mutable_box()->mutable_size());
  } else if (solid.form == Form::kEllipsoid) {
    *shape.mutable_hull() = EllipsoidHull(solid.size);
  } else {
    v1::Shape::Tube& tube =
        solid.form == Form::kCapsule ? *shape.mutable_capsule() : *shape.mutable_cylinder();
    tube.set_radius(solid.size[0]);
    tube.set_length(2 * solid.size[1]);
  }
  return shape;
}

void AddBodies(const std::vector<GeomPair>& pairs, Translation& translation) {
  BodyWriter(pairs, translation).Run();
}

void DropIdleWorld(Translation& translation) {
  const v1::Body& world = translation.parts.bodies.back();
  const auto is_on_world = [&](const v1::Sensor& sensor) {
    const std::string& name = world.name();
    return sensor.frame().body() == name || sensor.imu().body() == name || sensor.range().body() == name ||
           sensor.touch().body() == name;
  };
  if (!world.shape().has_compound() && !world.has_visual() &&
      std::ranges::none_of(translation.parts.sensors, is_on_world))
    translation.parts.bodies.pop_back();
}

}  // namespace orrery::assets::mjcf
