// What ropes, cloths and soft bodies are made from, in SI units.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "server/physics/geometry/region.h"
#include "server/physics/geometry/wall.h"

namespace orrery::soft {

inline constexpr double kMaxPoints = 2e7;

using Line = std::array<uint32_t, 2>;
using Triangle = std::array<uint32_t, 3>;

struct RopeDef {
  Vec3 start, end;
  double length = 0;
  uint32_t points = 0;
  double linear_density = 0.1;      // kg/m
  std::optional<double> stiffness;  // N
  double bend_stiffness = 0;        // N m^2
  std::vector<std::pair<uint32_t, double>> masses;
};

struct Rectangle {
  Vec3 origin, u, v;
  std::array<uint32_t, 2> points = {};  // along u, which counts fastest, and v
};

struct Mesh {
  std::vector<Vec3> vertices;
  std::vector<Triangle> triangles;
};

// The defaults are round figures for a cotton sheet.
struct ClothDef {
  std::variant<Rectangle, Mesh> shape;
  double area_density = 0.15;       // kg/m^2
  double stretch_stiffness = 5000;  // N/m
  double shear_stiffness = 50;      // N/m
  double bend_stiffness = 1e-5;     // N m
  double tear_strain = HUGE_VAL;
  double least_stretch = 0.005;  // under its own weight, which substeps need not resolve
};

struct BodyDef {
  std::vector<Fill> fills;
  double spacing = 0;
  double density = 1000, youngs_modulus = 1e5, poisson_ratio = 0.3;
  std::vector<Aabb> pinned;
  std::optional<Aabb> domain;  // which clips the fills
};

// The surface of a body that deforms as its keyframes say. All its points are pinned.
struct SurfaceDef {
  Mesh mesh;
  uint32_t body = 0;  // Its id.
};

struct Wind {
  Vec3 velocity;
  double density = 1.2, gusts = 0;
};

struct TieDef {
  uint32_t point, body;  // the body's id
  double load;           // its share of a dynamic body's mass, kg
};

struct ObjectDef {
  std::string name;
  std::variant<RopeDef, ClothDef, BodyDef, SurfaceDef> kind;
  std::vector<uint32_t> pins;
  std::vector<TieDef> ties;
  Vec3 velocity;
  double radius = 0;  // half its thickness
  double friction = 0.5;
  double drag = 0;     // 1/s
  double damping = 0;  // s
  bool hits_itself = false;
  std::optional<Wind> air;  // It takes the place of the grid fluid.
};

struct SoftDef {
  Vec3 gravity;
  std::vector<Wall> walls;
  std::vector<ObjectDef> objects;
};

}  // namespace orrery::soft
