// The bodies, joints, geoms and sites of an MJCF file, numbered as MuJoCo numbers them.
// Angles are in radians.
#pragma once

#include "client/assets/mjcf/assets.h"
#include "client/assets/mjcf/omissions.h"

namespace orrery::assets::mjcf {

inline constexpr int kWorld = 0;

struct Body {
  const Element* element = nullptr;
  std::string name;
  int parent = kWorld;
  int end = 0;                   // It and its descendants are the bodies from its own number up to this one.
  Pose pose = Pose::Identity();  // In its parent's frame.
  std::vector<int> joints, geoms;
  Inertial inertial;
  bool is_mocap = false;

  // These follow from the joints.
  int weld = kWorld;  // The first of the bodies that it is rigidly one with.
  int root = kWorld;  // Its ancestor that is a child of the world.
  bool is_fixed = true;
};

struct Joint {
  enum class Kind { kHinge, kSlide, kBall, kFree };

  bool IsScalar() const { return kind == Kind::kHinge || kind == Kind::kSlide; }
  int PositionCount() const { return IsScalar() ? 1 : kind == Kind::kBall ? 4 : 7; }
  int VelocityCount() const { return IsScalar() ? 1 : kind == Kind::kBall ? 3 : 6; }

  const Element* element = nullptr;
  std::string name;
  Kind kind = Kind::kHinge;
  int body = kWorld;
  Vector3d anchor = Vector3d::Zero(), axis = Vector3d::UnitZ();  // In the body's frame.
  std::optional<Range> range, effort_range;
  Range written_range;  // An actuator may inherit it even if it limits nothing.
  double ref = 0, spring_ref = 0;
  double stiffness = 0, damping = 0, armature = 0, friction = 0;
  int first_position = 0, first_velocity = 0;  // Its places in a State.
};

enum class Form { kSphere, kCapsule, kEllipsoid, kCylinder, kBox, kPlane, kHeightfield, kMesh };

// What geoms and sites share.
struct Solid {
  const Element* element = nullptr;
  std::string name;
  int body = kWorld;
  Form form = Form::kSphere;
  Pose pose = Pose::Identity();  // In the body's frame.
  Vector3d size = Vector3d::Zero();
};

struct Geom : Solid {
  // MuJoCo's viewer hides the later groups, in which files keep their collision shapes.
  bool IsShown() const { return group <= 2 && rgba[3] > 0; }

  int asset = 0;  // Its mesh or height field.
  uint32_t contype = 1, conaffinity = 1;
  int condim = 3, priority = 0, group = 0;
  double friction = 1;
  std::optional<double> mass;
  double density = 0;
  Eigen::Vector4d rgba;
};

// Positions and velocities in MuJoCo's layout, in the file's world, and one control for each actuator.
struct State {
  std::vector<double> qpos, qvel, controls;
};

struct Keyframe {
  std::string name;
  State state;
};

// It refers to the elements of `root`, which must outlive it.
struct Model {
  Model(const Element& root, const std::filesystem::path& folder, MeshFiles& files)
      : root(root),
        compiler(root),
        options(root),
        defaults(root),
        assets(root, compiler, defaults, folder, files) {}

  // Appends the joint to its body, and gives it its place in `reference`.
  void AddJoint(Joint joint);

  const Element& root;
  const Compiler compiler;
  const Options options;
  const Defaults defaults;
  Assets assets;
  Omissions omissions;

  std::vector<Body> bodies;  // Depth first, from the world.
  std::vector<Joint> joints;
  std::vector<Geom> geoms;
  std::vector<Solid> sites;
  Names body_names{"body"}, joint_names{"joint"}, geom_names{"geom"}, site_names{"site"};
  State reference;  // The state in which the file draws its bodies, which MuJoCo calls qpos0.
};

// Fills the model from the <worldbody> sections. It is in tree.cc.
void ReadTree(bool has_visuals, Model& model);

// Sets each body's `weld`, `root` and `is_fixed`. It is in tree.cc.
void FindWelds(Model& model);

// These are in geoms.cc. `frame` is the pose of the <frame> around the element, in the body's frame.
Geom ReadGeom(const Attributes& attributes, const Pose& frame, Model& model);
Solid ReadSite(const Attributes& attributes, const Pose& frame, const Model& model);
Inertial InertialOfGeom(const Geom& geom, Assets& assets);

// Reads a stiffness or a damping, which may be the first coefficient of a polynomial. It is in tree.cc.
double LinearCoefficientOf(const Attributes& attributes, const char* name, Omissions& omissions);

}  // namespace orrery::assets::mjcf
