#include "server/session/varied_commands.h"

#include <google/protobuf/reflection.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/text/quote.h"

namespace orrery {

using google::protobuf::FieldDescriptor;

namespace {

// Reflection costs as much as a small robot's step, so the lists that controllers vary at each step do
// without.
google::protobuf::RepeatedField<double>* CommonList(const FieldDescriptor& field, v1::Command& command) {
  const int number = field.number();
  if (command.has_drive_robot())
    return number == v1::DriveRobot::kControlsFieldNumber ? command.mutable_drive_robot()->mutable_controls()
                                                          : command.mutable_drive_robot()->mutable_efforts();
  if (command.has_set_robot())
    return number == v1::SetRobot::kQposFieldNumber ? command.mutable_set_robot()->mutable_qpos()
                                                    : command.mutable_set_robot()->mutable_qvel();
  return command.has_set() ? command.mutable_set()->mutable_values() : nullptr;
}

}  // namespace

absl::Status VariedCommands::Prepare() {
  for (const v1::StepManyRequest::Varied& varied : *varied_) {
    const auto refuse = [place = paths_.size()](const std::string& cause) {
      return absl::InvalidArgumentError(absl::StrCat("varied[", place, "].", cause));
    };
    if (varied.command() < 0 || varied.command() >= commands_->size())
      return refuse(absl::StrCat("command: there is no command ", varied.command()));
    auto& path = paths_.emplace_back();
    const google::protobuf::Descriptor* kind = v1::Command::descriptor();
    for (const absl::string_view name : absl::StrSplit(varied.field(), '.')) {
      path.push_back(kind != nullptr && path.size() < 8 ? kind->FindFieldByName(std::string(name)) : nullptr);
      if (path.back() == nullptr) break;
      kind = path.back()->is_repeated() ? nullptr : path.back()->message_type();
    }
    if (path.back() == nullptr || path.back()->cpp_type() != FieldDescriptor::CPPTYPE_DOUBLE ||
        path[0]->number() != (*commands_)[varied.command()].kind_case())
      return refuse("field: " + Quote(varied.field()) +
                    " is no real number of that command, nor a list of them");
    const int count = count_, values = varied.values_size();
    if (values == 0 || values % count != 0 || (!path.back()->is_repeated() && values != count))
      return refuse(absl::StrCat("values: must have ", path.back()->is_repeated() ? "equally many" : "one",
                                 " for each of the ", count, " sessions, not ", values, " in all"));
  }
  return absl::OkStatus();
}

const Commands& VariedCommands::For(int session, Room& room) const {
  if (paths_.empty()) return *commands_;
  if (std::exchange(room.owner, this) != this) room.commands = *commands_;
  for (int i = 0; i < varied_->size(); ++i) {
    const v1::StepManyRequest::Varied& varied = (*varied_)[i];
    const int each = varied.values_size() / count_;
    const double* const values = varied.values().data() + static_cast<ptrdiff_t>(session) * each;
    if (auto* const list = CommonList(*paths_[i].back(), room.commands[varied.command()])) {
      list->Resize(each, 0);
      std::copy_n(values, each, list->begin());
      continue;
    }
    google::protobuf::Message* message = &room.commands[varied.command()];
    for (size_t depth = 0; depth + 1 < paths_[i].size(); ++depth)
      message = message->GetReflection()->MutableMessage(message, paths_[i][depth]);
    const google::protobuf::Reflection& reflection = *message->GetReflection();
    const FieldDescriptor* const field = paths_[i].back();
    if (!field->is_repeated()) {
      reflection.SetDouble(message, field, *values);
      continue;
    }
    const auto numbers = reflection.GetMutableRepeatedFieldRef<double>(message, field);
    numbers.Clear();
    for (int at = 0; at < each; ++at) numbers.Add(values[at]);
  }
  return room.commands;
}

}  // namespace orrery
