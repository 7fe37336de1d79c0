// What a caller asks of a session, and what it gets.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "server/session/budget.h"
#include "server/world/world.h"

namespace orrery {

struct Order {
  enum class Kind { kStep, kRun, kWatch };

  Kind kind = Kind::kStep;
  Selection selection;
  int64_t steps = 0;
  int64_t every = 1;
  std::optional<int64_t> expected_step;
  google::protobuf::RepeatedPtrField<v1::Command> commands;
  World::Rays rays;
  std::string watch_secret;      // of a guest
  Budget::Share memory, stream;  // held as long as its feed

  // Called, on any thread, when there is news for a reader whose last Take found none.
  std::function<void()> wake;
};

// The next thing for a reader: a frame, the end of the call, or for now neither.
struct Delivery {
  std::shared_ptr<const v1::Frame> frame;
  std::optional<absl::Status> end;
  std::shared_ptr<const v1::Layout> layout;  // the frame's
  std::vector<v1::RayHit> hits;
  std::optional<int64_t> commands_step;  // The step after which the order's commands were applied.
  bool is_repeated = false;              // Whether the session knew the order as a retry.
};

}  // namespace orrery
