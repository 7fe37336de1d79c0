#include "server/world/held_commands.h"

#include "server/physics/parallel/yield.h"

namespace orrery {

void HeldCommands::Add(const v1::Command& command) {
  v1::Command& own = commands_.emplace_back();
  own.set_steps(command.steps() - 1);
  if (command.has_drive_joint()) {
    own.mutable_drive_joint()->set_joint(command.drive_joint().joint());
    own.mutable_drive_joint()->set_effort(command.drive_joint().effort());
  } else if (command.has_push()) {
    *own.mutable_push() = command.push();
    own.mutable_push()->clear_impulse();
  } else {
    *own.mutable_push_body() = command.push_body();
    own.mutable_push_body()->clear_impulse();
    own.mutable_push_body()->clear_angular_impulse();
  }
  own.DiscardUnknownFields();
}

void HeldCommands::DropPushesOn(const std::string& body) {
  YieldPoint(20 * commands_.size());
  std::erase_if(commands_, [&](const v1::Command& command) {
    return command.has_push_body() && command.push_body().body() == body;
  });
}

void HeldCommands::CountStep() {
  for (v1::Command& command : commands_) command.set_steps(command.steps() - 1);
  std::erase_if(commands_, [](const v1::Command& command) { return command.steps() == 0; });
}

// They are the commands of a StepRequest.
std::string HeldCommands::Serialize() const {
  v1::StepRequest request;
  for (const v1::Command& command : commands_) {
    YieldPoint(500);
    *request.add_commands() = command;
  }
  return request.SerializeAsString();
}

void HeldCommands::HashState(StateHasher& hasher) const {
  if (!commands_.empty()) hasher.Add(Serialize());
}

// The array exists only if there are any.
void HeldCommands::VisitState(Archive& archive) {
  constexpr size_t kMostBytes = 1000 * kMost;
  std::string bytes = Serialize();
  if (archive.CountRows<char>("held_commands", "", bytes.size(), kMostBytes) == 0) return;
  archive.List("held_commands", "", bytes, kMostBytes);
  if (!archive.is_loading()) return;
  v1::StepRequest request;
  archive.Require(request.ParseFromString(bytes) && static_cast<size_t>(request.commands_size()) <= kMost,
                  "held_commands");
  for (v1::Command& command : *request.mutable_commands()) {
    YieldPoint(500);
    archive.Require(IsSane(command.steps()), "held_commands");
    command.set_steps(command.steps() + 1);
    archive.Require(Lasts(command), "held_commands");
    Add(command);
  }
}

}  // namespace orrery
