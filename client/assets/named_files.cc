#include "client/assets/named_files.h"

#include "client/assets/mjcf/mjcf.h"
#include "client/assets/robot.h"

namespace orrery::assets {
namespace {

namespace fs = std::filesystem;
using google::protobuf::DynamicCastToGenerated;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

void AddMeshes(const fs::path& folder, const Message& message, std::set<fs::path>& files) {
  if (const auto* mesh = DynamicCastToGenerated<Mesh>(&message); mesh != nullptr && !mesh->file().empty())
    files.insert(folder / mesh->file());
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr || field->is_map()) continue;
    if (!field->is_repeated()) AddMeshes(folder, reflection.GetMessage(message, field), files);
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i)
      AddMeshes(folder, reflection.GetRepeatedMessage(message, field, i), files);
  }
}

}  // namespace

std::set<fs::path> NamedFiles(const fs::path& folder, const SceneFile& file) {
  std::set<fs::path> files, meshes;
  AddMeshes(folder, file.scene, meshes);
  for (const v1::Robot& robot : file.scene.robots()) {
    if (robot.file() != file.robot_name) files.insert(folder / robot.file());
    if (const std::optional<std::string> mjcf = MjcfBytesOf(robot, file, folder)) {
      meshes.merge(FilesOfMjcf(*mjcf, robot, folder));
    } else {
      for (const fs::path& mesh : MeshesOfRobot(robot, file, folder)) meshes.insert(mesh);
    }
  }
  for (const fs::path& mesh : meshes) {
    files.insert(mesh);
    for (const fs::path& buffer : FilesOfMesh(mesh)) files.insert(buffer);
  }
  return files;
}

}  // namespace orrery::assets
