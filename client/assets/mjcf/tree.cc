// Reads the kinematic tree, and gives each body its mass.
#include "absl/strings/str_cat.h"
#include "client/assets/mjcf/model.h"

namespace orrery::assets::mjcf {
namespace {

constexpr size_t kMaxBodies = 10'000, kMaxGeoms = 20'000;

// MuJoCo takes a mass below this for none, kg.
constexpr double kNoMass = 1e-14;

Inertial ReadInertial(const Attributes& attributes, const Compiler& compiler) {
  attributes.Require("pos");
  attributes.Require("mass");
  const Inertial given{attributes.NonNegative("mass", 0), compiler.PoseOf(attributes),
                       attributes.Numbers<3>("diaginertia", Vector3d::Zero())};
  if (given.moments.minCoeff() < 0) attributes.Refuse("diaginertia", "must have no number below 0");
  if (!attributes.Has("fullinertia")) return given;
  if (attributes.Has("diaginertia") || !given.frame.linear().isIdentity())
    attributes.Refuse("fullinertia", "is not allowed beside diaginertia or an orientation");
  const auto full = attributes.Numbers<6>("fullinertia", Eigen::Vector<double, 6>::Zero());
  const Matrix3d tensor{
      {full[0], full[3], full[4]}, {full[3], full[1], full[5]}, {full[4], full[5], full[2]}};
  Inertial inertial = Inertial::FromTensor(given.mass, given.frame.translation(), tensor);
  if (inertial.moments.minCoeff() <= 0) attributes.Refuse("fullinertia", "must be positive definite");
  return inertial;
}

class TreeReader {
 public:
  explicit TreeReader(Model& model) : model_(model) {}

  void Run(bool has_visuals) {
    model_.bodies.push_back({.element = &model_.root});
    model_.bodies[kWorld].name =
        model_.body_names.Add(Attributes(std::vector<const Element*>()), kWorld, "world");
    Contents contents;
    for (const Element* entry : EntriesOf(model_.root, "worldbody"))
      ReadEntry(*entry, {kWorld, "main", Pose::Identity()}, contents);
    ReadChildren(kWorld, contents);
    NameTheUnnamed();
    ReadMeshesAhead(has_visuals);
    for (size_t i = 1; i < model_.bodies.size(); ++i) SetInertial(inertials_[i], model_.bodies[i]);
    SetTotalMass();
  }

 private:
  // What an element takes from the <body> and the <frame> elements around it.
  struct Scope {
    int body;
    std::string default_class;
    Pose frame;
  };

  // Children wait until the rest of their parent has been read, so that its joints and geoms come first.
  struct Contents {
    std::vector<std::pair<const Element*, Scope>> children;
    const Element* inertial = nullptr;
  };

  void ReadEntry(const Element& element, const Scope& scope, Contents& contents) {
    if (element.tag == "body") {
      contents.children.emplace_back(&element, scope);
    } else if (element.tag == "frame") {
      const Attributes attributes(element);
      const Scope inner{scope.body, model_.defaults.ClassOf(attributes, "childclass", scope.default_class),
                        scope.frame * model_.compiler.PoseOf(attributes)};
      for (const Element& child : element.children) ReadEntry(child, inner, contents);
    } else if (element.tag == "inertial") {
      if (scope.body == kWorld || contents.inertial != nullptr)
        element.Refuse("is allowed only once in each <body>");
      contents.inertial = &element;
    } else if (element.tag == "joint" || element.tag == "freejoint") {
      AddJoint(element, scope);
    } else if (element.tag == "geom" || element.tag == "site") {
      AddSolid(element, scope);
    }
  }

  void AddSolid(const Element& element, const Scope& scope) {
    const Attributes attributes = model_.defaults.Of(element, scope.default_class);
    if (element.tag == "site") {
      Solid site = ReadSite(attributes, scope.frame, model_);
      site.name = model_.site_names.Add(attributes, static_cast<int>(model_.sites.size()));
      site.body = scope.body;
      model_.sites.push_back(std::move(site));
      return;
    }
    if (model_.geoms.size() == kMaxGeoms)
      element.Refuse(absl::StrCat("is past the limit of ", kMaxGeoms, " geoms"));
    const int number = static_cast<int>(model_.geoms.size());
    Geom geom = ReadGeom(attributes, scope.frame, model_);
    geom.name = model_.geom_names.Add(attributes, number);
    geom.body = scope.body;
    model_.geoms.push_back(std::move(geom));
    model_.bodies[scope.body].geoms.push_back(number);
  }

  void AddJoint(const Element& element, const Scope& scope) {
    const Body& body = model_.bodies[scope.body];
    if (scope.body == kWorld || body.is_mocap) element.Refuse("cannot be in the world or in a mocap body");
    Joint joint{.element = &element, .kind = Joint::Kind::kFree, .body = scope.body};
    joint.name = model_.joint_names.Add(Attributes(element), static_cast<int>(model_.joints.size()));
    if (element.tag == "joint")
      ReadJoint(model_.defaults.Of(element, scope.default_class), scope.frame, joint);
    if (joint.kind == Joint::Kind::kFree && body.parent != kWorld)
      element.Refuse("is free, so its body must be a child of the world");
    int freedoms = joint.VelocityCount();
    for (const int earlier : body.joints) freedoms += model_.joints[earlier].VelocityCount();
    if (freedoms > 6) element.Refuse("gives its body more than 6 degrees of freedom");
    model_.AddJoint(std::move(joint));
  }

  void ReadJoint(const Attributes& attributes, const Pose& frame, Joint& joint) {
    static const std::map<std::string, Joint::Kind> kKinds = {{"hinge", Joint::Kind::kHinge},
                                                              {"slide", Joint::Kind::kSlide},
                                                              {"ball", Joint::Kind::kBall},
                                                              {"free", Joint::Kind::kFree}};
    const Options& options = model_.options;
    joint.kind = kKinds.at(attributes.Keyword("type", {"hinge", "slide", "ball", "free"}));
    joint.anchor = frame * attributes.Numbers<3>("pos", Vector3d::Zero());
    const Vector3d axis = attributes.Numbers<3>("axis", Vector3d::UnitZ());
    if (joint.IsScalar()) joint.axis = frame.linear() * DirectionOf(attributes, "axis", axis);

    const double unit = joint.kind == Joint::Kind::kSlide ? 1 : model_.compiler.angle_unit;
    joint.ref = unit * attributes.Number("ref", 0);
    joint.spring_ref = unit * attributes.Number("springref", 0);
    const Eigen::Vector2d ends = unit * attributes.Numbers<2>("range", {0, 0});
    joint.written_range = {ends[0], ends[1]};
    // A free joint has no limits, whatever its class says.
    const bool may_be_limited = attributes.Text("limited") != "false" && joint.kind != Joint::Kind::kFree;
    if (may_be_limited && model_.compiler.LimitOf(attributes, "range", "limited") && options.has_limits)
      joint.range = joint.written_range;
    joint.effort_range = model_.compiler.LimitOf(attributes, "actuatorfrcrange", "actuatorfrclimited");
    joint.stiffness = LinearCoefficientOf(attributes, "stiffness", model_.omissions);
    joint.damping = LinearCoefficientOf(attributes, "damping", model_.omissions);
    joint.armature = attributes.NonNegative("armature", 0);
    joint.friction = attributes.NonNegative("frictionloss", 0);
    if (!options.has_springs) joint.stiffness = 0;
    if (!options.has_dampers) joint.damping = 0;
    if (!options.has_friction_loss) joint.friction = 0;
  }

  void ReadChildren(int parent, const Contents& contents) {
    for (const auto& [element, scope] : contents.children) ReadBody(*element, scope);
    model_.bodies[parent].end = static_cast<int>(model_.bodies.size());
  }

  void ReadBody(const Element& element, const Scope& outer) {
    if (model_.bodies.size() > kMaxBodies)
      element.Refuse(absl::StrCat("is past the limit of ", kMaxBodies, " bodies"));
    const Attributes attributes(element);
    const int number = static_cast<int>(model_.bodies.size());
    model_.bodies.push_back({.element = &element,
                             .name = model_.body_names.Add(attributes, number),
                             .parent = outer.body,
                             .pose = outer.frame * model_.compiler.PoseOf(attributes),
                             .is_mocap = attributes.Flag("mocap", false)});
    if (model_.bodies[number].is_mocap && outer.body != kWorld)
      attributes.Refuse("mocap", "is only for a child of the world");
    const Scope scope{number, model_.defaults.ClassOf(attributes, "childclass", outer.default_class),
                      Pose::Identity()};
    Contents contents;
    for (const Element& child : element.children) ReadEntry(child, scope, contents);
    inertials_.push_back(contents.inertial);
    ReadChildren(number, contents);
  }

  bool AddsMass(const Geom& geom) const {
    const Compiler& compiler = model_.compiler;
    const bool is_from_geoms = compiler.inertia_from_geoms == "true" ||
                               (compiler.inertia_from_geoms == "auto" && inertials_[geom.body] == nullptr);
    return is_from_geoms && geom.body != kWorld && geom.mass.value_or(geom.density) > 0 &&
           geom.group >= compiler.inertia_groups[0] && geom.group <= compiler.inertia_groups[1];
  }

  void ReadMeshesAhead(bool has_visuals) {
    std::set<std::pair<int, MeshFiles::Use>> uses;
    for (const Geom& geom : model_.geoms) {
      if (geom.form != Form::kMesh) continue;
      if (AddsMass(geom) || (geom.contype | geom.conaffinity) != 0)
        uses.emplace(geom.asset, MeshFiles::Use::kExact);
      if (has_visuals && geom.IsShown()) uses.emplace(geom.asset, MeshFiles::Use::kDrawing);
    }
    model_.assets.ReadAhead(uses);
  }

  void SetInertial(const Element* given, Body& body) {
    const Compiler& compiler = model_.compiler;
    // MuJoCo puts the `boundmass` of an empty body at the body's own offset from its frame.
    if (compiler.least_mass > 0) body.inertial.frame = body.pose;
    if (given != nullptr) body.inertial = ReadInertial(Attributes(*given), compiler);
    std::vector<Inertial> pieces;
    for (const int number : body.geoms) {
      if (!AddsMass(model_.geoms[number])) continue;
      if (const Inertial piece = InertialOfGeom(model_.geoms[number], model_.assets); piece.mass > kNoMass)
        pieces.push_back(piece);
    }
    if (!pieces.empty()) body.inertial = Combine(pieces);
    Vector3d& moments = body.inertial.moments;
    body.inertial.mass = std::max(body.inertial.mass, compiler.least_mass);
    moments = moments.cwiseMax(compiler.least_inertia);
    if (2 * moments.maxCoeff() <= (1 + 1e-12) * moments.sum()) return;
    if (!compiler.balances_inertia) {
      (given != nullptr ? given : body.element)
          ->Refuse(
              "has a principal moment that is more than the sum of the other two; correct it, or set "
              "balanceinertia=\"true\" in <compiler>");
    }
    moments.setConstant(moments.mean());
  }

  void NameTheUnnamed() {
    for (size_t i = 0; i < model_.bodies.size(); ++i) {
      if (model_.bodies[i].name.empty())
        model_.bodies[i].name = model_.body_names.Invent(absl::StrCat("body", i));
    }
    for (size_t i = 0; i < model_.joints.size(); ++i) {
      if (model_.joints[i].name.empty())
        model_.joints[i].name = model_.joint_names.Invent(absl::StrCat("joint", i));
    }
  }

  void SetTotalMass() {
    double total = 0;
    for (const Body& body : model_.bodies) total += body.inertial.mass;
    if (model_.compiler.total_mass <= 0 || total == 0) return;
    for (Body& body : model_.bodies) body.inertial.Scale(model_.compiler.total_mass / total);
  }

  Model& model_;
  std::vector<const Element*> inertials_ = {nullptr};  // For each body, its <inertial> if it has one.
};

}  // namespace

void Model::AddJoint(Joint joint) {
  joint.first_position = static_cast<int>(reference.qpos.size());
  joint.first_velocity = static_cast<int>(reference.qvel.size());
  const Pose& pose = bodies[joint.body].pose;
  std::vector<double>& qpos = reference.qpos;
  if (joint.IsScalar()) {
    qpos.push_back(joint.ref);
  } else if (joint.kind == Joint::Kind::kBall) {
    qpos.insert(qpos.end(), {1, 0, 0, 0});
  } else {
    const Vector3d at = pose.translation();
    const Eigen::Quaterniond turn(pose.linear());
    qpos.insert(qpos.end(), {at.x(), at.y(), at.z(), turn.w(), turn.x(), turn.y(), turn.z()});
  }
  reference.qvel.resize(reference.qvel.size() + joint.VelocityCount());
  bodies[joint.body].joints.push_back(static_cast<int>(joints.size()));
  joints.push_back(std::move(joint));
}

void ReadTree(bool has_visuals, Model& model) { TreeReader(model).Run(has_visuals); }

void FindWelds(Model& model) {
  for (int i = 1; i < std::ssize(model.bodies); ++i) {
    Body& body = model.bodies[i];
    const Body& parent = model.bodies[body.parent];
    body.weld = body.joints.empty() && !body.is_mocap ? parent.weld : i;
    body.root = body.parent == kWorld ? i : parent.root;
    body.is_fixed = body.joints.empty() && parent.is_fixed;
    const auto has_mass = [](const Body& other) { return other.inertial.mass > 0; };
    if (!body.joints.empty() &&
        std::none_of(model.bodies.begin() + i, model.bodies.begin() + body.end, has_mass))
      body.element->Refuse(
          "moves, but neither it nor any body in it has mass; give it a <geom> or an <inertial>");
  }
}

double LinearCoefficientOf(const Attributes& attributes, const char* name, Omissions& omissions) {
  const Vector3d polynomial = attributes.Numbers<3>(name, Vector3d::Zero(), 1);
  if (polynomial[0] < 0) attributes.Refuse(name, absl::StrCat("must be at least 0, not ", polynomial[0]));
  if (!polynomial.tail<2>().isZero(0))
    omissions.Warn(attributes.element(),
                   absl::StrCat("the terms of ", name, " that are not linear are left out"));
  return polynomial[0];
}

}  // namespace orrery::assets::mjcf
