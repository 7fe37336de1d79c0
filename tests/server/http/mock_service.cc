#include "tests/server/http/mock_service.h"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <atomic>
#include <thread>
#include <vector>

namespace orrery::test {
namespace {

// A call has a queue and a thread of its own, so that it can wait for each operation.
struct Call {
  ~Call() {
    queue.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue.Next(&tag, &ok);) {
    }
  }

  // The tag of an operation is the call, and the tag of the call's end is `is_over`.
  bool Await(const void* wanted) {
    void* tag = nullptr;
    bool ok = false;
    while (tag != wanted && queue.Next(&tag, &ok)) is_over = is_over || tag == &is_over;
    return ok;
  }
  void AwaitEnd() {
    if (!is_over) Await(&is_over);
  }
  bool Read(grpc::ByteBuffer& message) {
    stream.Read(&message, this);
    return Await(this);
  }
  bool Write(const grpc::ByteBuffer& message) {
    stream.Write(message, this);
    return Await(this);
  }

  grpc::ByteBuffer Header(const grpc::ByteBuffer& name) const {
    grpc::Slice letters;
    name.DumpToSingleSlice(&letters).IgnoreError();
    const auto found = context.client_metadata().find(std::string(letters.begin(), letters.end()));
    if (found == context.client_metadata().end()) return name;
    const grpc::Slice value(found->second.data(), found->second.size());
    return {&value, 1};
  }

  grpc::CompletionQueue queue;
  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
  bool is_over = false;
};

class GenericMockService final : public MockService {
 public:
  GenericMockService() {
    grpc::ServerBuilder builder;
    builder.RegisterAsyncGenericService(&service_);
    builder.SetMaxReceiveMessageSize(-1);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    acceptor_ = std::thread([this] { Accept(); });
  }

  ~GenericMockService() override {
    server_->Shutdown(std::chrono::system_clock::now());
    acceptor_.join();
    queue_->Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue_->Next(&tag, &ok);) {
    }
  }

  std::shared_ptr<grpc::Channel> Channel() override {
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    return server_->InProcessChannel(arguments);
  }
  int open_calls() const override { return open_calls_; }
  int64_t replies() const override { return replies_; }

 private:
  void Accept() {
    std::vector<std::jthread> threads;
    while (true) {
      auto call = std::make_unique<Call>();
      call->context.AsyncNotifyWhenDone(&call->is_over);
      service_.RequestCall(&call->context, &call->stream, &call->queue, queue_.get(), call.get());
      void* tag = nullptr;
      if (bool ok = false; !queue_->Next(&tag, &ok) || !ok) return;
      ++open_calls_;
      threads.emplace_back([this, call = std::move(call)] {
        Answer(*call);
        call->stream.Finish(grpc::Status::OK, call.get());
        call->Await(call.get());
        call->AwaitEnd();
        --open_calls_;
      });
    }
  }

  void Answer(Call& call) {
    const std::string& method = call.context.method();
    for (grpc::ByteBuffer message; call.Read(message);) {
      if (!call.Write(method == "/mock/Header" ? call.Header(message) : message)) return;
      ++replies_;
      while (method == "/mock/Flood" && call.Write(message)) ++replies_;
      if (method == "/mock/Hang") return call.AwaitEnd();
    }
  }

  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::thread acceptor_;
  std::atomic<int> open_calls_ = 0;
  std::atomic<int64_t> replies_ = 0;
};

}  // namespace

std::unique_ptr<MockService> MockService::Start() { return std::make_unique<GenericMockService>(); }

}  // namespace orrery::test
