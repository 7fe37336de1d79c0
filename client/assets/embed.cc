#include "client/assets/embed.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/assets/mesh_file.h"
#include "client/assets/robot.h"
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

class Embedder {
 public:
  Embedder(std::filesystem::path folder, SceneFile& file) : folder_(std::move(folder)), file_(file) {}

  absl::StatusOr<std::vector<std::string>> Run() {
    Visit("", file_.scene);
    for (int i = 0; i < file_.scene.robots_size(); ++i)
      Try(absl::StrCat("robots[", i, "]"), [&] { AddRobot(i); });
    file_.scene.clear_robots();
    if (!errors_.empty()) return absl::InvalidArgumentError(absl::StrJoin(errors_, "\n"));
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
    if (auto* cloth = DynamicCastToGenerated<v1::Cloth>(&message);
        cloth != nullptr && !cloth->mesh().file().empty()) {
      return Try(path, [&] {
        Embed(*cloth->mutable_mesh(), "mesh.file");
        Sew(*cloth);
      });
    }
    if (auto* mesh = DynamicCastToGenerated<v1::Shape::Mesh>(&message);
        mesh != nullptr && !mesh->file().empty())
      return Try(path, [&] { Embed(*mesh, "file"); });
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
      const std::string given_up = mesh.up();
      mesh.MergeFrom(meshes_.Read(folder_ / mesh.file()));
      if (!given_up.empty()) mesh.set_up(given_up);
      mesh.clear_file();
      Charge(mesh);
    } catch (const Failure& failure) {
      throw Failure(failure.cause, field);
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
    RobotParts parts = ExpandRobot(robot, index, file_, folder_, meshes_);
    for (const std::string& warning : parts.warnings)
      warnings_.push_back(
          Printable(file_.Describe(path, absl::StrCat("warning: ", robot.file(), ": ", warning))));
    const auto append = [&](const char* list, const char* kind, auto& from, auto& to) {
      for (auto& part : from) {
        file_.origins[absl::StrCat(list, "[", to.size(), "]")] = {
            path, absl::StrCat(robot.file(), ": ", kind, " ", Quote(part.name()))};
        if (!robot.name().empty()) part.set_name(absl::StrCat(robot.name(), "/", part.name()));
        Charge(part);
        *to.Add() = std::move(part);
      }
    };
    for (v1::Joint& joint : parts.joints) {
      if (robot.name().empty()) break;
      joint.set_a(absl::StrCat(robot.name(), "/", joint.a()));
      joint.set_b(absl::StrCat(robot.name(), "/", joint.b()));
    }
    append("bodies", "link", parts.bodies, *scene.mutable_bodies());
    append("joints", "joint", parts.joints, *scene.mutable_joints());
  }

  const std::filesystem::path folder_;
  SceneFile& file_;
  MeshFiles meshes_;
  size_t bytes_ = file_.scene.ByteSizeLong();
  std::vector<std::string> errors_, warnings_;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> EmbedFiles(const std::filesystem::path& folder, SceneFile& file) {
  return Embedder(folder, file).Run();
}

}  // namespace orrery::assets
