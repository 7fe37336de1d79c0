// The commands of some sessions of a StepMany, with each one's own numbers in them.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "server/session/receipts.h"

namespace orrery {

class VariedCommands {
 public:
  using Varied = google::protobuf::RepeatedPtrField<v1::StepManyRequest::Varied>;

  // A thread's copy of the commands, in which only the numbers change from one session to the next.
  struct Room {
    const VariedCommands* owner = nullptr;
    Commands commands;
  };

  // They are for `count` sessions, which must be at least one.
  VariedCommands(const Commands& commands, const Varied& varied, int count)
      : commands_(&commands), varied_(&varied), count_(count) {}

  // An error's message starts with the name of its field.
  absl::Status Prepare();

  // They are the request's own if nothing varies, and otherwise those in `room`.
  const Commands& For(int session, Room& room) const;

 private:
  const Commands* commands_;
  const Varied* varied_;
  int count_;
  std::vector<std::vector<const google::protobuf::FieldDescriptor*>> paths_;
};

}  // namespace orrery
