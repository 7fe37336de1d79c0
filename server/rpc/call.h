// What every gRPC call has in common.
//
// Calls use gRPC's completion queues. Its synchronous API would need a thread for each stream and could only
// poll for a cancellation, and its callback API, in this version, sleeps for 100 ms after each idle second.
//
// A call is one chain of callbacks, each of which starts the next. So its own fields need no lock, whichever
// threads they run on. Only a cancellation comes from the side, and that just abandons the work under way.
#pragma once

#include <grpcpp/grpcpp.h>

#include <chrono>
#include <memory>
#include <optional>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "orrery/v1/service.grpc.pb.h"
#include "server/rpc/pollers.h"
#include "server/rpc/unary_methods.h"
#include "server/session/mutex.h"
#include "server/session/service.h"

namespace orrery::rpc {

// Counts calls, those that wait for a caller too. The queue may be shut down once there are none.
class CallCount {
 public:
  void Add(int change) {
    const MutexLock lock(mutex_);
    count_ += change;
    if (count_ == 0) none_.NotifyAll();
  }
  void WaitForNone() {
    const MutexLock lock(mutex_);
    while (count_ != 0) none_.Wait(mutex_);
  }

 private:
  Condition none_;
  Mutex mutex_;
  int count_ ABSL_GUARDED_BY(mutex_) = 0;
};

// The service, with all messages as bytes. gRPC would parse them on a poller, before any check of the token.
class RawMethods final : public v1::SimulationService::Service {
 public:
  RawMethods() {
    for (int i = 0; i < descriptor().method_count(); ++i) MarkMethodRaw(i);
  }

  static const google::protobuf::ServiceDescriptor& descriptor() {
    return *v1::StepRequest::descriptor()->file()->service(0);
  }

  using grpc::Service::RequestAsyncBidiStreaming;
  using grpc::Service::RequestAsyncClientStreaming;
  using grpc::Service::RequestAsyncServerStreaming;
  using grpc::Service::RequestAsyncUnary;
};

struct Host {
  RawMethods& methods;
  grpc::ServerCompletionQueue& queue;
  Service& service;
  CallCount& calls;
  ThreadCache& helpers;  // They serialise large replies and free large requests.
};

class Call : public std::enable_shared_from_this<Call> {
 public:
  Call(const Host& host, const google::protobuf::MethodDescriptor& method) : host_(host), method_(method) {
    host_.calls.Add(1);
  }
  virtual ~Call() {
    if (began_) Report();
    host_.calls.Add(-1);
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  // Waits for a caller.
  void Listen();

 protected:
  struct Request {
    Caller caller;
    std::shared_ptr<Message> message;
  };

  // A tag that keeps this call alive.
  template <typename Action>
  Continuation* Then(Action action) {
    return new Continuation([self = shared_from_this(), action](bool ok) { action(ok); });
  }
  Continuation* ThenNothing() {
    return Then([](bool /*ok*/) {});
  }

  // Who is calling, and how large a reply it takes, unless it is refused.
  absl::StatusOr<Caller> Admit();

  // The functions that take a `then` keep this call alive, and call `then` at once or on any thread. If the
  // caller has gone, they may never call it.

  // Admits the caller, checks the size of a message that has come, and parses it. `bytes` is left empty.
  void Receive(grpc::ByteBuffer& bytes, const Message& empty, Service::Reply<Request> then);

  // A large request is parsed on a core of the tenant's.
  void Parse(const Caller& caller, grpc::ByteBuffer& bytes, const Message& empty,
             Service::Reply<Request> then);

  // Makes the call, and prepares its reply.
  void Invoke(const UnaryMethod& method, const Request& request, Service::Reply<grpc::ByteBuffer> then);

  // Gives what is to be sent: the reply, abridged if it must be, or an error. Whatever shows a session must
  // pass through this, which holds it back until it is kept.
  void Prepare(absl::StatusOr<Answer> answer, Shows shows, Service::Reply<grpc::ByteBuffer> then);

  // Calls `start`, unless the work has been abandoned. What it returns abandons the work from now on.
  void StartWork(absl::FunctionRef<Service::Abandon()> start) ABSL_LOCKS_EXCLUDED(mutex_);

  // It happens by itself when the call ends with anything but OK. That deletes any session that the call has
  // made, since the caller cannot know its id.
  void AbandonWork() ABSL_LOCKS_EXCLUDED(mutex_);

  // The status to end with. A call that never does so counts as cancelled.
  grpc::Status Outcome(const absl::Status& status);

  template <typename Self>
  std::shared_ptr<Call> Another() const {
    return std::make_shared<Self>(host_, method_);
  }

  const Host& host() const { return host_; }
  const google::protobuf::MethodDescriptor& method() const { return method_; }
  grpc::ServerContext& context() { return context_; }

 private:
  virtual std::shared_ptr<Call> Successor() const = 0;
  virtual void Accept(Continuation* tag) = 0;
  virtual void Begin() = 0;

  void Release(absl::StatusOr<grpc::ByteBuffer> bytes, Shows shows, Service::Reply<grpc::ByteBuffer> then);
  void Report() const;

  const Host& host_;
  const google::protobuf::MethodDescriptor& method_;
  std::optional<std::chrono::steady_clock::time_point> began_;
  std::atomic<absl::StatusCode> code_ = absl::StatusCode::kCancelled;
  grpc::ServerContext context_;

  Mutex mutex_;
  bool is_abandoned_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t works_started_ ABSL_GUARDED_BY(mutex_) = 0;
  Service::Abandon abandon_ ABSL_GUARDED_BY(mutex_);  // It belongs to the latest work.
};

}  // namespace orrery::rpc
