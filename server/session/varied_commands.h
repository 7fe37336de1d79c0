// The commands of a StepMany, with each session's own numbers in them.
#pragma once

#include <vector>

#include "absl/status/status.h"
#include "server/session/receipts.h"

namespace orrery {

class VariedCommands {
 public:
  explicit VariedCommands(const v1::StepManyRequest& request) : request_(request) {}

  // The request must have sessions.
  absl::Status Prepare();

  // They are the request's own if nothing varies, and otherwise a copy in `room`.
  const Commands& For(int session, Commands& room) const;

 private:
  const v1::StepManyRequest& request_;
  std::vector<std::vector<const google::protobuf::FieldDescriptor*>> paths_;
};

}  // namespace orrery
