// What a caller asks of a session, and what it gets.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "server/session/budget.h"
#include "server/world/world.h"

namespace orrery {

struct Order {
  enum class Kind { kStep, kRun, kWatch };

  // Whether it only asks for the hash and the diagnostics of the present state.
  bool IsGlance() const {
    return steps == 0 && selection.picks.empty() && commands.empty() && rays.empty() && !expected_step &&
           request_id.empty();
  }

  Kind kind = Kind::kStep;
  Selection selection;
  int64_t steps = 0;
  int64_t every = 1;
  std::optional<int64_t> expected_step;
  std::string request_id;
  google::protobuf::RepeatedPtrField<v1::Command> commands;
  World::Rays rays;
  std::string watch_secret;      // Only a guest has one.
  Budget::Share memory, stream;  // They are held as long as its feed.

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

// An order that has been placed, and how far it has got. The session's mutex guards it.
struct Subscription {
  // A Run may be this far ahead of its reader, or one frame if that is larger.
  static constexpr int64_t kQueueBytes = 32 << 10;

  bool WaitsForReader() const {
    return steps_to_frame == 0 && !frames.empty() &&
           (std::ssize(frames) + 1) * order.selection.frame_bytes > kQueueBytes;
  }

  Order order;
  int64_t steps_left = 0;
  int64_t steps_to_frame = 0;
  int64_t shown_revision = -1;  // The revision of a watcher's newest frame.
  std::deque<Delivery> frames;
  std::optional<absl::Status> end;
  std::optional<int64_t> commands_step;
  bool is_repeated = false;
  bool has_begun = false;   // Whether its step has been checked, and its commands applied.
  bool is_waiting = false;  // Whether its reader wants to be woken.
};

using Subscriptions = std::vector<std::shared_ptr<Subscription>>;

}  // namespace orrery
