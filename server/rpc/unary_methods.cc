#include "server/rpc/unary_methods.h"

#include <algorithm>
#include <array>
#include <climits>
#include <type_traits>
#include <utility>

#include "server/rpc/feed_reader.h"

namespace orrery::rpc {
namespace {

// A Step and a StepMany may state a limit of their own.
template <typename In>
int64_t MaxReplyBytes(const Caller& caller, const In& request) {
  if constexpr (requires { request.max_reply_bytes(); }) {
    if (request.has_max_reply_bytes()) return std::min<int64_t>(request.max_reply_bytes(), INT_MAX);
  }
  return caller.max_reply_bytes;
}

// kHandle is the Service's method, which returns its response or takes a Reply.
template <typename In, typename Out, auto kHandle>
Service::Abandon Start(Service& service, const Caller& caller, const Message& message,
                       Service::Reply<Answer> reply) {
  const auto& request = static_cast<const In&>(message);
  auto respond = [reply = std::move(reply),
                  max_bytes = MaxReplyBytes(caller, request)](absl::StatusOr<Out> response) {
    if (!response.ok()) return reply(response.status());
    reply(Answer{std::make_shared<Out>(*std::move(response)), max_bytes});
  };
  if constexpr (std::is_invocable_v<decltype(kHandle), Service&, const Caller&, const In&>) {
    respond((service.*kHandle)(caller, request));
    return nullptr;
  } else {
    return (service.*kHandle)(caller, request, std::move(respond));
  }
}

template <typename In, typename Out, auto kHandle>
UnaryMethod Method(std::string_view name, Shows shows = Shows::kSession) {
  return {name, In::default_instance(), shows, &Start<In, Out, kHandle>};
}

// A StepResponse that borrows its frame and its layout from the session.
class StepReply {
 public:
  StepReply(Delivery delivery, bool with_layout) : delivery_(std::move(delivery)) {
    response_.unsafe_arena_set_allocated_frame(const_cast<v1::Frame*>(delivery_.frame.get()));
    if (with_layout)
      response_.unsafe_arena_set_allocated_layout(const_cast<v1::Layout*>(delivery_.layout.get()));
    if (delivery_.commands_step) response_.set_commands_step(*delivery_.commands_step);
    response_.set_repeated(delivery_.is_repeated);
    for (v1::RayHit& hit : delivery_.hits) *response_.add_hits() = std::move(hit);
  }
  ~StepReply() {
    response_.unsafe_arena_release_frame();
    response_.unsafe_arena_release_layout();
  }
  StepReply(const StepReply&) = delete;
  StepReply& operator=(const StepReply&) = delete;

  const v1::StepResponse& response() const { return response_; }

 private:
  Delivery delivery_;
  v1::StepResponse response_;
};

Service::Abandon StartStep(Service& service, const Caller& caller, const Message& message,
                           Service::Reply<Answer> reply) {
  const auto& request = static_cast<const v1::StepRequest&>(message);
  const std::shared_ptr<FeedReader> reader =
      FeedReader::Open([&](FeedReader::Wake wake) { return service.Step(caller, request, std::move(wake)); });
  reader->Next([reader, &request, max_bytes = MaxReplyBytes(caller, request),
                reply = std::move(reply)](Delivery delivery) {
    reader->Close();
    if (delivery.end) return reply(*delivery.end);
    const bool changes_layout = std::ranges::any_of(request.commands(), [](const v1::Command& command) {
      return command.has_add_body() || command.has_remove_body();
    });
    const auto own = std::make_shared<StepReply>(std::move(delivery), changes_layout);
    reply(Answer{.message = {own, &own->response()},
                 .max_bytes = max_bytes,
                 .is_plain_read = request.steps() == 0 && request.commands().empty()});
  });
  return [reader] { reader->Close(); };
}

}  // namespace

std::span<const UnaryMethod> UnaryMethods() {
  using namespace v1;  // NOLINT(google-build-using-namespace)
  static const std::array kMethods = {
      UnaryMethod{"Step", StepRequest::default_instance(), Shows::kSession, &StartStep},
      Method<StepManyRequest, StepManyResponse, &Service::StepMany>("StepMany"),
      Method<CreateSessionRequest, CreateSessionResponse, &Service::CreateSession>("CreateSession"),
      Method<GetSessionRequest, GetSessionResponse, &Service::GetSession>("GetSession"),
      Method<ListSessionsRequest, ListSessionsResponse, &Service::ListSessions>("ListSessions"),
      Method<GetSceneRequest, GetSceneResponse, &Service::GetScene>("GetScene"),
      Method<ResetSessionRequest, ResetSessionResponse, &Service::ResetSession>("ResetSession"),
      Method<PlayRequest, PlayResponse, &Service::Play>("Play"),
      Method<PauseRequest, PauseResponse, &Service::Pause>("Pause"),
      Method<ForkSessionRequest, ForkSessionResponse, &Service::ForkSession>("ForkSession"),
      Method<KeepSessionRequest, KeepSessionResponse, &Service::KeepSession>("KeepSession"),
      Method<ShareSessionRequest, ShareSessionResponse, &Service::ShareSession>("ShareSession"),
      Method<DeleteSessionRequest, DeleteSessionResponse, &Service::DeleteSession>("DeleteSession",
                                                                                   Shows::kNoSession),
      Method<ValidateSceneRequest, ValidateSceneResponse, &Service::ValidateScene>("ValidateScene",
                                                                                   Shows::kNoSession),
      Method<ReadSceneRequest, ReadSceneResponse, &Service::ReadScene>("ReadScene", Shows::kNoSession),
      Method<GetServerInfoRequest, GetServerInfoResponse, &Service::GetServerInfo>("GetServerInfo",
                                                                                   Shows::kNoSession)};
  return kMethods;
}

const UnaryMethod* FindUnaryMethod(std::string_view name) {
  const std::span<const UnaryMethod> methods = UnaryMethods();
  const auto found = std::ranges::find(methods, name, &UnaryMethod::name);
  return found == methods.end() ? nullptr : &*found;
}

}  // namespace orrery::rpc
