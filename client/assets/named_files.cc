#include "client/assets/named_files.h"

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

std::set<fs::path> NamedFiles(const fs::path& folder, const v1::Scene& scene) {
  std::set<fs::path> files;
  AddMeshes(folder, scene, files);
  for (const v1::Robot& robot : scene.robots()) {
    files.insert(folder / robot.file());
    for (const fs::path& mesh : MeshesOfRobot(robot, folder)) files.insert(mesh);
  }
  return files;
}

}  // namespace orrery::assets
