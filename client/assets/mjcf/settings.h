// The <compiler> and <option> elements, and the attributes whose meaning depends on them.
#pragma once

#include <Eigen/Geometry>
#include <numbers>
#include <optional>

#include "client/assets/mjcf/attributes.h"

namespace orrery::assets::mjcf {

using Eigen::Matrix3d;
using Eigen::Vector3d;
using Pose = Eigen::Isometry3d;

inline constexpr double kDegreesPerRadian = 180 / std::numbers::pi;

struct Range {
  double min = 0, max = 0;
};

struct Compiler {
  explicit Compiler(const Element& root);

  // Reads `pos`, and whichever of `quat`, `axisangle`, `euler`, `xyaxes` and `zaxis` is given.
  Pose PoseOf(const Attributes& attributes) const;

  // Reads a range and the flag that says whether it holds, such as `ctrlrange` and `ctrllimited`.
  std::optional<Range> LimitOf(const Attributes& attributes, const char* range, const char* flag) const;

  double angle_unit = 1;  // In radians.
  std::string euler_sequence;
  bool has_auto_limits = true;

  std::filesystem::path mesh_folder;
  bool strips_paths = false;
  bool fits_aabb = false;

  std::string inertia_from_geoms;  // It is "auto", "true" or "false".
  Eigen::Vector2d inertia_groups;  // The first and the last group of the geoms that have mass.
  double least_mass = 0, least_inertia = 0;
  bool balances_inertia = false;
  double total_mass = 0;  // It holds only if it is above 0.
};

struct Options {
  explicit Options(const Element& root);

  double timestep = 0;
  Vector3d gravity, wind;
  double density = 0, viscosity = 0;

  // Each of these is false if a <flag> disables it.
  bool has_contacts = true, has_equalities = true, has_limits = true, has_friction_loss = true;
  bool has_springs = true, has_dampers = true, has_actuation = true, has_sensors = true;
  bool clamps_controls = true, filters_parents = true;
};

// Reads an attribute that is w, x, y and z, of any length but 0.
Matrix3d QuaternionOf(const Attributes& attributes, const char* name);

// Returns the least rotation that turns z into a unit vector.
Matrix3d RotationOfZTo(const Vector3d& direction);

// Returns the direction of a vector from an attribute, which must not be 0.
Vector3d DirectionOf(const Attributes& attributes, const char* name, const Vector3d& vector);

}  // namespace orrery::assets::mjcf
