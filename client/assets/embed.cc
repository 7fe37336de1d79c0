#include "client/assets/embed.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/assets/animation.h"
#include "client/assets/mesh_file.h"
#include "client/assets/mjcf/mjcf.h"
#include "client/assets/robot.h"
#include "client/assets/welded_robots.h"
#include "common/text/byte_size.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

using google::protobuf::DynamicCastToGenerated;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr size_t kMaxErrors = 20;

// A server takes this much in parts, unless its --max-upload-size says otherwise.
constexpr size_t kMaxSceneBytes = size_t{1} << 30U;

// A scene may have so many.
constexpr int kMaxSensors = 1024;

// Puts the prefix before each name of a body, a part, a joint, a tendon, a control or a sensor in the
// message, and before each reference to one. An articulation and its keyframes keep their names.
void PrefixNames(const std::string& prefix, Message& message) {
  static const std::set<std::string> kNaming = {"name", "a", "b", "attached_to", "body", "joint", "tendon"};
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  const bool keeps_name = message.GetDescriptor() == v1::Articulation::descriptor() ||
                          message.GetDescriptor() == v1::Articulation::Keyframe::descriptor();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const int count = field->is_repeated() ? reflection.FieldSize(message, field) : 0;
    if (field->message_type() != nullptr) {
      if (!field->is_repeated()) PrefixNames(prefix, *reflection.MutableMessage(&message, field));
      for (int i = 0; i < count; ++i)
        PrefixNames(prefix, *reflection.MutableRepeatedMessage(&message, field, i));
    } else if (!keeps_name && field->type() == FieldDescriptor::TYPE_STRING &&
               kNaming.contains(field->name())) {
      if (!field->is_repeated())
        reflection.SetString(&message, field, prefix + reflection.GetString(message, field));
      for (int i = 0; i < count; ++i)
        reflection.SetRepeatedString(&message, field, i,
                                     prefix + reflection.GetRepeatedString(message, field, i));
    }
  }
}

// The scene's `up` overrides the file's.
void ReplaceFile(const Mesh& contents, Mesh& mesh) {
  const std::string given_up = mesh.up();
  mesh.MergeFrom(contents);
  if (!given_up.empty()) mesh.set_up(given_up);
  mesh.clear_file();
}

class Embedder {
 public:
  Embedder(std::filesystem::path folder, SceneFile& file) : folder_(std::move(folder)), file_(file) {}

  absl::StatusOr<std::vector<std::string>> Run() {
    Visit("", file_.scene);
    const OwnCounts own{file_.scene.bodies_size(), file_.scene.joints_size(),
                        file_.scene.articulations_size()};
    for (int i = 0; i < file_.scene.robots_size(); ++i)
      Try(absl::StrCat("robots[", i, "]"), [&] { AddRobot(i); });
    file_.scene.clear_robots();
    JoinWeldedRobots(own, file_.scene);
    PutRulesInOrder();
    if (!errors_.empty()) return absl::InvalidArgumentError(absl::StrJoin(errors_, "\n"));
    warnings_.insert(warnings_.end(), cosmetic_warnings_.begin(), cosmetic_warnings_.end());
    return std::move(warnings_);
  }

 private:
  void Try(const std::string& path, absl::FunctionRef<void()> work) {
    if (errors_.size() >= kMaxErrors || bytes_ >= kMaxSceneBytes) return;
    try {
      work();
    } catch (const Failure& failure) {
      errors_.push_back(Printable(file_.Describe(absl::StrCat(path, ".", failure.field), failure.cause)));
    }
  }

  void Charge(const Message& added) {
    bytes_ += added.ByteSizeLong();
    if (bytes_ < kMaxSceneBytes) return;
    throw Failure(absl::StrCat("makes the scene larger than ", FormatByteSize(kMaxSceneBytes),
                               ", the limit for a scene with its meshes. Use coarser ones"));
  }

  void Visit(const std::string& path, Message& message) {
    if (auto* body = DynamicCastToGenerated<v1::Body>(&message);
        body != nullptr && !body->shape().mesh().animation().empty()) {
      Try(path, [&] { Animate(*body); });
      if (body->has_visual()) Visit(path + ".visual", *body->mutable_visual());
      return;
    }
    if (auto* cloth = DynamicCastToGenerated<v1::Cloth>(&message);
        cloth != nullptr && !cloth->mesh().file().empty() && cloth->mesh().animation().empty()) {
      return Try(path, [&] {
        Embed(*cloth->mutable_mesh(), "mesh.file");
        Sew(*cloth);
      });
    }
    if (auto* mesh = DynamicCastToGenerated<v1::Shape::Mesh>(&message); mesh != nullptr) {
      return Try(path, [&] {
        if (!mesh->animation().empty())
          throw Failure(
              "is only for a mesh that is a body's whole shape, not for a cloth, a fill, a visual or a part "
              "of a compound",
              "animation");
        if (!mesh->file().empty()) Embed(*mesh, "file");
      });
    }
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    std::vector<const FieldDescriptor*> fields;
    reflection.ListFields(message, &fields);
    for (const FieldDescriptor* field : fields) {
      if (field->message_type() == nullptr || field->is_map()) continue;
      const std::string inner = absl::StrCat(path, path.empty() ? "" : ".", field->name());
      if (!field->is_repeated()) Visit(inner, *reflection.MutableMessage(&message, field));
      for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i)
        Visit(absl::StrCat(inner, "[", i, "]"), *reflection.MutableRepeatedMessage(&message, field, i));
    }
  }

  void Embed(v1::Shape::Mesh& mesh, const char* field) {
    try {
      if (!mesh.vertices().empty() || !mesh.triangles().empty())
        throw Failure("is not allowed beside vertices or triangles");
      ReplaceFile(meshes_.Read(folder_ / mesh.file()), mesh);
      Charge(mesh);
    } catch (const Failure& failure) {
      throw Failure(failure.cause, field);
    }
  }

  void Animate(v1::Body& body) {
    Mesh& mesh = *body.mutable_shape()->mutable_mesh();
    try {
      if (mesh.file().empty() || !mesh.vertices().empty() || !mesh.triangles().empty())
        throw Failure("needs a glTF file, in the place of vertices and triangles");
      if (!body.keyframes().empty())
        throw Failure("is not allowed beside the body's keyframes, since it makes them; give one of the two");
      if (body.fixed() || body.has_path() || body.has_repeat() || !body.velocity().empty() ||
          !body.angular_velocity().empty())
        throw Failure("is not allowed beside the body's fixed, path, repeat, velocity or angular_velocity");
      const v1::Body& baked = meshes_.ReadAnimation(folder_ / mesh.file(), mesh.animation());
      Charge(baked);
      ReplaceFile(baked.shape().mesh(), mesh);
      mesh.clear_animation();
      *body.mutable_keyframes() = baked.keyframes();
      PlaceKeyframes(body);
    } catch (const Failure& failure) {
      throw Failure(failure.cause, "shape.mesh.animation");
    }
  }

  // Pins and ties name the file's vertices, of which some may be gone from the cloth.
  static void Sew(v1::Cloth& cloth) {
    const std::vector<int64_t> numbers = Tidy(*cloth.mutable_mesh(), 2e-5);
    const auto renumber = [&](const std::string& field, google::protobuf::RepeatedField<int64_t>& points) {
      for (int i = 0; i < points.size(); ++i) {
        const bool exists = points[i] >= 0 && points[i] < std::ssize(numbers);
        if (!exists || numbers[points[i]] < 0) {
          throw Failure(exists ? absl::StrCat("the file's vertex ", points[i], " is in no face")
                               : absl::StrCat("there is no point ", points[i], ": the file's run from 0 to ",
                                              numbers.size() - 1),
                        absl::StrCat(field, "[", i, "]"));
        }
        points[i] = numbers[points[i]];
      }
    };
    renumber("pins", *cloth.mutable_pins());
    for (int i = 0; i < cloth.ties_size(); ++i)
      renumber(absl::StrCat("ties[", i, "].points"), *cloth.mutable_ties(i)->mutable_points());
  }

  void AddRobot(int index) {
    v1::Scene& scene = file_.scene;
    const v1::Robot& robot = scene.robots(index);
    const std::string path = absl::StrCat("robots[", index, "]");
    const std::optional<std::string> mjcf = MjcfBytesOf(robot, file_, folder_);
    const MjcfContext context{kMaxSensors - scene.sensors_size(), has_ground_friction_};
    RobotParts parts = mjcf ? ExpandMjcf(*mjcf, robot, context, folder_, meshes_)
                            : ExpandRobot(robot, index, file_, folder_, meshes_);
    TakeSurroundings(path, robot.file(), parts);
    const auto describe = [&](const std::string& warning) {
      return Printable(file_.Describe(path, absl::StrCat("warning: ", robot.file(), ": ", warning)));
    };
    for (const std::string& warning : parts.warnings) warnings_.push_back(describe(warning));
    if (!parts.cosmetic.empty())
      cosmetic_warnings_.push_back(
          describe("these change no motion, and are left out: " + absl::StrJoin(parts.cosmetic, ", ")));

    // `label` says what the message is in the robot's file.
    const auto add = [&](const char* list, const std::string& label, auto& message, auto& to) {
      file_.origins[absl::StrCat(list, "[", to.size(), "]")] = {path,
                                                                absl::StrCat(robot.file(), ": ", label)};
      if (!robot.name().empty()) PrefixNames(robot.name() + "/", message);
      Charge(message);
      *to.Add() = std::move(message);
    };
    const auto add_all = [&](const char* list, const char* kind, auto& from, auto& to) {
      for (auto& message : from) add(list, absl::StrCat(kind, " ", Quote(message.name())), message, to);
    };
    add_all("bodies", mjcf ? "body" : "link", parts.bodies, *scene.mutable_bodies());
    add_all("joints", "joint", parts.joints, *scene.mutable_joints());
    add_all("tendons", "tendon", parts.tendons, *scene.mutable_tendons());
    add_all("sensors", "sensor", parts.sensors, *scene.mutable_sensors());
    for (v1::ContactRule& rule : parts.contact_rules)
      add("contact_rules", "contact rule", rule, robots_rules_);
    if (parts.articulation.coordinates().empty()) return;
    parts.articulation.set_name(robot.name());
    add("articulations", "articulation", parts.articulation, *scene.mutable_articulations());
  }

  // The scene has the first word, and then the first robot whose file says anything.
  void TakeSurroundings(const std::string& path, const std::string& name, RobotParts& parts) {
    v1::Scene& scene = file_.scene;
    if (parts.dt && !scene.has_dt()) {
      scene.set_dt(*parts.dt);
      file_.origins["dt"] = {path, name + ": timestep"};
    }
    if (!parts.gravity.empty() && scene.gravity().empty()) {
      scene.mutable_gravity()->Assign(parts.gravity.begin(), parts.gravity.end());
      file_.origins["gravity"] = {path, name + ": gravity"};
    }
    if (parts.ground && !scene.has_ground()) {
      *scene.mutable_ground() = *parts.ground;
      file_.origins["ground"] = {path, name + ": plane"};
    } else if (parts.ground && parts.ground->height() != scene.ground().height()) {
      parts.warnings.push_back(absl::StrCat("its plane at a height of ", parts.ground->height(),
                                            " m gives way to the scene's ground, at ",
                                            scene.ground().height(), " m"));
    }
    if (parts.medium && !scene.rigid().has_medium()) {
      if (!scene.has_rigid()) file_.origins["rigid"] = {path, name + ": option"};
      *scene.mutable_rigid()->mutable_medium() = *parts.medium;
    }
  }

  // The last rule wins, so the scene's own go after those of the robots' files.
  void PutRulesInOrder() {
    auto& rules = *file_.scene.mutable_contact_rules();
    if (robots_rules_.empty()) return;
    for (int i = 0; i < rules.size(); ++i) {
      // An error in one of them still names its place and its line in the scene's file.
      const std::string own_path = absl::StrCat("contact_rules[", i, "]");
      file_.origins[absl::StrCat("contact_rules[", robots_rules_.size(), "]")] = {
          "contact_rules", absl::StrCat("rule ", i, ", on line ", file_.LineOf(own_path))};
      *robots_rules_.Add() = std::move(rules[i]);
    }
    rules = std::move(robots_rules_);
  }

  const std::filesystem::path folder_;
  SceneFile& file_;
  MeshFiles meshes_;
  size_t bytes_ = file_.scene.ByteSizeLong();
  const bool has_ground_friction_ = file_.scene.ground().has_friction();
  google::protobuf::RepeatedPtrField<v1::ContactRule> robots_rules_;
  std::vector<std::string> errors_, warnings_, cosmetic_warnings_;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> EmbedFiles(const std::filesystem::path& folder, SceneFile& file) {
  return Embedder(folder, file).Run();
}

}  // namespace orrery::assets
