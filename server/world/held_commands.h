// The forces and efforts of commands that last for more than one step.
#pragma once

#include <vector>

#include "orrery/v1/service.pb.h"
#include "server/physics/solver/archive.h"
#include "server/physics/solver/state_hasher.h"

namespace orrery {

// Each is kept as a command with only its force, whose `steps` are those that are left after the next.
class HeldCommands {
 public:
  static constexpr size_t kMost = 10'000;

  static bool Lasts(const v1::Command& command) {
    return command.steps() > 1 &&
           (command.has_push() || command.has_push_body() || command.has_drive_joint());
  }

  size_t size() const { return commands_.size(); }
  const v1::Command& operator[](size_t index) const { return commands_[index]; }

  // The command must last, and have just been applied.
  void Add(const v1::Command& command);
  void Drop(size_t index) { commands_.erase(commands_.begin() + static_cast<ptrdiff_t>(index)); }

  void DropPushesOn(const std::string& body);

  // Call it once they have been applied again.
  void CountStep();

  int64_t bytes() const { return 1000 * std::ssize(commands_); }
  void HashState(StateHasher& hasher) const;
  void VisitState(Archive& archive);

 private:
  std::string Serialize() const;

  std::vector<v1::Command> commands_;
};

}  // namespace orrery
