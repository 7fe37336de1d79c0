// Turns a session's feed, which has to be asked and wakes its reader, into callbacks.
#pragma once

#include <functional>
#include <memory>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "server/session/mutex.h"
#include "server/session/service.h"

namespace orrery::rpc {

class FeedReader {
 public:
  using Wake = std::function<void()>;
  using Receiver = std::function<void(Delivery)>;

  // If `open` fails, its error is the only delivery.
  static std::shared_ptr<FeedReader> Open(absl::FunctionRef<Service::Feed(Wake)> open);

  // Calls `receiver` once, with a frame or the end, perhaps at once or else on any thread. No lock is held.
  void Next(Receiver receiver);

  // Cancels the order. A receiver that waits, or comes later, is never called.
  void Close();

 private:
  void Deliver();

  Mutex mutex_;
  Service::Feed feed_ ABSL_GUARDED_BY(mutex_) = nullptr;  // It is null once the reader is closed.
  Receiver receiver_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace orrery::rpc
