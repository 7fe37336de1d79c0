// What every gRPC call has in common.
//
// Calls use gRPC's completion queues. Its synchronous API would need a thread for each stream and could only
// poll for a cancellation, and its callback API, in this version, sleeps for 100 ms after each idle second.
#pragma once

#include <grpcpp/grpcpp.h>

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "orrery/v1/service.grpc.pb.h"
#include "server/session/service.h"

namespace orrery::rpc {

// Every tag on a queue is one of these. Whoever takes it off calls it and deletes it.
using Continuation = std::function<void(bool ok)>;

// Counts calls, those that wait for a caller too. The queue may be shut down once there are none.
class CallCount {
 public:
  void Add(int change) {
    const std::lock_guard lock(mutex_);
    count_ += change;
    if (count_ == 0) none_.notify_all();
  }
  void WaitForNone() {
    std::unique_lock lock(mutex_);
    none_.wait(lock, [this] { return count_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable none_;
  int count_ = 0;
};

struct Host {
  v1::SimulationService::AsyncService& methods;
  grpc::ServerCompletionQueue& queue;
  Service& service;
  CallCount& calls;
};

class Call : public std::enable_shared_from_this<Call> {
 public:
  // `method` must be a literal.
  Call(const Host& host, const char* method) : host_(host), method_(method) { host_.calls.Add(1); }
  virtual ~Call() {
    if (began_) Report();
    host_.calls.Add(-1);
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  // Waits for a caller.
  void Listen() {
    Continuation* const over = Then([this](bool /*ok*/) { Over(context_.IsCancelled()); });
    context_.AsyncNotifyWhenDone(over);
    Request(Then([this, over](bool ok) {
      if (!ok) {
        delete over;  // gRPC never returns this tag for a call that did not begin.
        return;
      }
      began_ = std::chrono::steady_clock::now();
      Begin();
      Successor()->Listen();
    }));
  }

 protected:
  // A tag that keeps this call alive.
  template <typename Action>
  Continuation* Then(Action action) {
    return new Continuation([self = shared_from_this(), action](bool ok) { action(ok); });
  }
  Continuation* ThenNothing() {
    return Then([](bool /*ok*/) {});
  }

  // Who is calling, unless it or its request is refused.
  absl::StatusOr<Caller> Admit(const google::protobuf::Message& request);

  // The status to end with. A call that never does so counts as cancelled.
  grpc::Status Outcome(const absl::Status& status);

  template <typename Self>
  std::shared_ptr<Call> Another() const {
    return std::make_shared<Self>(host_, method_);
  }

  const Host& host() const { return host_; }
  grpc::ServerContext& context() { return context_; }

 private:
  virtual std::shared_ptr<Call> Successor() const = 0;
  virtual void Request(Continuation* tag) = 0;
  virtual void Begin() = 0;

  // The caller has its answer, or has gone. With several threads on the queue, this may come before Begin.
  virtual void Over(bool cancelled) = 0;

  void Report() const;

  const Host& host_;
  const char* const method_;
  std::optional<std::chrono::steady_clock::time_point> began_;
  std::atomic<absl::StatusCode> code_ = absl::StatusCode::kCancelled;
  grpc::ServerContext context_;
};

}  // namespace orrery::rpc
