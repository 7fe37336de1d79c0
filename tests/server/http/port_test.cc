// The HTTP port on real sockets, with and without TLS, in front of a mock service. `./dev sanitize` and
// `./dev races` run it too.
#include "server/http/port.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "common/error_info.h"
#include "tests/server/http/mock_service.h"
#include "tests/server/http/web_client.h"

namespace orrery::http {
namespace {

using namespace std::chrono_literals;
using test::CallHead;
using test::Framed;
using test::WebClient;
using testing::ElementsAre;
using testing::HasSubstr;

// Any value of the header names a tenant.
constexpr const char *kAnn = "Authorization: ann\r\n", *kBob = "Authorization: bob\r\n";

template <typename Condition>
bool Eventually(Condition condition) {
  for (int attempt = 0; attempt < 12'000; ++attempt) {
    if (condition()) return true;
    std::this_thread::sleep_for(5ms);
  }
  return false;
}

std::string RandomBytes(size_t size, std::mt19937& random) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

// The parameter says whether it speaks TLS.
class HttpPort : public testing::TestWithParam<bool> {
 protected:
  // Only the test of timeouts meets one.
  HttpPort() { limits_.read_time = 1h; }

  void Serve() {
    const auto tls = GetParam() ? std::optional(test::SelfSignedCertificate()) : std::nullopt;
    auto listener = Listener::Bind("127.0.0.1", 0, tls, limits_).value();
    number_ = listener->port();
    const auto identify = [](const std::string& token) {
      return token.empty() ? std::nullopt : std::optional(Payer{token});
    };
    port_.emplace(std::move(listener), Origins({}, true),
                  Backend{identify, [] { return "metrics\n"; }, [] { return true; }}, limits_);
    port_->Serve(service_->Channel());
  }

  WebClient Connect() const { return {number_, GetParam()}; }

  // It stays open until the end of the test, or until `held_` is cleared.
  WebClient& Hold() { return held_.emplace_back(number_, GetParam()); }

  WebClient& OpenStream(const std::string& method, const std::string& tenant, size_t message_bytes = 10) {
    WebClient& client = Hold();
    const std::string body = Framed(std::string(message_bytes, 'x'));
    client.Send(CallHead(method, tenant, body.size()) + body);
    EXPECT_EQ(client.ReadHead().status, 200);
    EXPECT_TRUE(client.ReadChunk().starts_with('\0'));
    return client;
  }

  absl::Status Echo(const std::string& tenant, size_t bytes = 10) const {
    return Connect().Call("/mock/Echo", tenant, Framed(std::string(bytes, 'x'))).status;
  }

  bool CallsEnd() const {
    return Eventually([this] { return service_->open_calls() == 0; });
  }

  // 32 connections, of which 24 may have calls, and 16 those of one tenant.
  Limits limits_ = Limits::For(2000, 2 << 20, 64);
  std::unique_ptr<test::MockService> service_ = test::MockService::Start();
  std::optional<Port> port_;
  int number_ = 0;
  std::deque<WebClient> held_;
};

INSTANTIATE_TEST_SUITE_P(, HttpPort, testing::Bool(),
                         [](const auto& info) { return info.param ? "Tls" : "Plain"; });

TEST_P(HttpPort, MessagesSurviveEveryEncodingAndEveryCutOfTheBody) {
  Serve();
  WebClient client = Connect();
  std::mt19937 random(1);
  for (int trial = 0; trial < 32; ++trial) {
    const bool sends_text = (trial & 1) != 0, accepts_text = (trial & 2) != 0, is_chunked = (trial & 4) != 0;
    std::vector<std::string> messages(1 + random() % 4);
    std::string body;
    for (std::string& message : messages) {
      message = RandomBytes(random() % (1U << random() % 20), random);
      body += sends_text ? absl::Base64Escape(Framed(message)) + "\n" : Framed(message);
    }
    client.Send(absl::StrCat(
        "POST /mock/Echo HTTP/1.1\r\n", kAnn, "Content-Type: application/grpc-web", sends_text ? "-text" : "",
        "\r\nAccept: application/grpc-web", accepts_text ? "-text" : "", "\r\n",
        is_chunked ? "Transfer-Encoding: chunked" : absl::StrCat("Content-Length: ", body.size()),
        "\r\n\r\n"));
    for (size_t from = 0; from < body.size();) {
      const std::string piece = body.substr(from, 1 + random() % (1U << random() % 18));
      client.Send(is_chunked ? absl::StrCat(absl::Hex(piece.size()), "\r\n", piece, "\r\n") : piece);
      from += piece.size();
    }
    if (is_chunked) client.Send("0\r\n\r\n");

    ASSERT_THAT(client.ReadHead().head, HasSubstr(accepts_text ? "grpc-web-text+proto" : "grpc-web+proto"));
    std::string reply;
    for (std::string chunk = client.ReadChunk(); !chunk.empty(); chunk = client.ReadChunk()) {
      std::string bytes = chunk;
      ASSERT_TRUE(!accepts_text || absl::Base64Unescape(chunk, &bytes));
      reply += bytes;
    }
    const test::CallResult result = test::Unframed(reply);
    EXPECT_EQ(result.status, absl::OkStatus()) << trial;
    EXPECT_TRUE(result.messages == messages) << trial;
  }
}

TEST_P(HttpPort, SpeaksTheRestOfHttp) {
  Serve();
  WebClient client = Connect();
  const std::string body = Framed("orrery-max-reply-bytes");
  const std::string headers = absl::StrCat(kAnn, "Orrery-Max-Reply-Bytes: 123\r\n");
  const std::string call = CallHead("/mock/Header", headers, body.size()) + body;
  client.Send(call + "HEAD /healthz HTTP/1.1\r\n\r\nGET /%6detrics?x=1 HTTP/1.1\r\n\r\n");
  EXPECT_THAT(test::Unframed(client.ReadResponse().body).messages, ElementsAre("123"));
  EXPECT_THAT(client.ReadHead().head, HasSubstr("Content-Length: 3\r\n"));
  EXPECT_EQ(client.ReadResponse().body, "metrics\n");

  client.Send(CallHead("/mock/Echo", headers + "Expect: 100-continue\r\n", body.size()));
  EXPECT_EQ(client.ReadHead().status, 100);
  client.Send(body);
  EXPECT_EQ(test::Unframed(client.ReadResponse().body).messages.size(), 1);

  // A proxy may speak HTTP/1.0, in which the end of the connection ends the body.
  client.Send(std::string(call).replace(call.find("1.1"), 3, "1.0"));
  EXPECT_THAT(test::Unframed(client.ReadResponse().body).messages, ElementsAre("123"));
}

TEST_P(HttpPort, TheLongestIdleConnectionsGiveWayToACrowdButCallsDoNot) {
  Serve();
  OpenStream("/mock/Hang", kAnn);
  const std::vector<std::string> beginnings = {"", "GET /hea", "GET / HTTP/1.1\r\n\r\n",
                                               CallHead("/grpc.health.v1.Health/Check", "", 100)};
  const int crowd = 4 * static_cast<int>(limits_.connections);
  for (int i = 0; i < crowd; ++i) Hold().Send(beginnings[i % beginnings.size()]);
  EXPECT_EQ(Connect().Get("/healthz").body, "ok\n");
  EXPECT_EQ(Echo(kBob), absl::OkStatus());
  for (int i = 1; i <= crowd / 2; ++i) ASSERT_TRUE(held_[i].AwaitClose()) << i;
  EXPECT_EQ(held_[crowd - 3].Get("/healthz").body, "ok\n");
  EXPECT_TRUE(Eventually([this] { return service_->open_calls() == 1; }));
}

TEST_P(HttpPort, CallsLeaveRoomForOtherTenantsAndForHealth) {
  Serve();
  for (int i = 0; i < limits_.calls.tenant; ++i) OpenStream("/mock/Hang", kAnn);
  EXPECT_EQ(InfoOf(Echo(kAnn)).limit(), v1::LIMIT_CALLS);
  for (int64_t i = limits_.calls.tenant; i < limits_.calls.all; ++i) OpenStream("/mock/Hang", kBob);
  EXPECT_EQ(InfoOf(Echo(kBob)).limit(), v1::LIMIT_CALLS);
  EXPECT_EQ(Connect().Get("/healthz").status, 200);
  EXPECT_THAT(Connect().Call("/grpc.health.v1.Health/Check", "", Framed("a")).messages, ElementsAre("a"));
  held_.clear();
  EXPECT_TRUE(Eventually([this] { return Echo(kAnn).ok(); }));
}

TEST_P(HttpPort, BodiesAreBoundedOneByOneAndTogether) {
  limits_.body_bytes = {5 << 20, 3 << 20};
  Serve();
  const size_t largest = limits_.message_bytes;
  EXPECT_EQ(InfoOf(Echo(kAnn, largest + 1)).limit(), v1::LIMIT_MESSAGE_SIZE);
  EXPECT_EQ(InfoOf(Echo(kAnn, 8 * largest)).limit(), v1::LIMIT_MESSAGE_SIZE);
  Hold().Send(CallHead("/mock/Echo", kAnn, largest));  // An announced length holds nothing.
  OpenStream("/mock/Hang", kAnn, largest);
  EXPECT_EQ(InfoOf(Echo(kAnn, largest)).limit(), v1::LIMIT_CALLS);
  OpenStream("/mock/Hang", kBob, largest);
  EXPECT_EQ(InfoOf(Echo("Authorization: cy\r\n", largest)).limit(), v1::LIMIT_CALLS);
  // Empty messages take memory too.
  EXPECT_EQ(InfoOf(Connect().Call("/mock/Echo", kAnn, std::string(15'000, '\0')).status).limit(),
            v1::LIMIT_CALLS);
  EXPECT_EQ(Echo(kAnn), absl::OkStatus());
  held_.clear();
  EXPECT_TRUE(Eventually([&] { return Echo(kAnn, largest).ok(); }));
}

TEST_P(HttpPort, WithoutATokenOnlyHealthAndReflectionGetTheirSmallBodies) {
  Serve();
  for (const char* method : {"/grpc.health.v1.Health/Watch", "/grpc.reflection.v1.ServerReflection/Info",
                             "/grpc.reflection.v1alpha.ServerReflection/Info"}) {
    EXPECT_THAT(Connect().Call(method, "", Framed("a") + Framed("b")).messages, ElementsAre("a", "b"));
    for (const std::string& body : {Framed(std::string(kSmallBody, 'x')), std::string(1000, '\0')})
      EXPECT_EQ(InfoOf(Connect().Call(method, "", body).status).limit(), v1::LIMIT_MESSAGE_SIZE);
  }
  EXPECT_THAT(Connect().Call("/mock/Echo", "", Framed("a")).messages, ElementsAre(""));
}

TEST_P(HttpPort, SilentAndSlowCallersTimeOut) {
  limits_.read_time = 300ms;
  limits_.body_time = 600ms;
  Serve();
  held_.emplace_back(number_, /*uses_tls=*/false);
  Hold().Send("GET / HTTP/1.1\r\nHost: loc");
  Hold().Send(CallHead("/mock/Echo", kAnn, 100) + '\0');
  Hold().Send("GET /healthz HTTP/1.1\r\n\r\n");
  for (const std::string& beginning :
       {std::string("GET /"),
        CallHead("/mock/Echo", kAnn, 20'000) + Framed(std::string(19'995, 'x')).substr(0, 5)}) {
    WebClient trickler = Connect();
    trickler.Send(beginning);
    EXPECT_TRUE(Eventually([&] { return !trickler.Send("x"); }));
  }
  for (WebClient& client : held_) EXPECT_TRUE(client.AwaitClose());
}

TEST_P(HttpPort, AReaderThatTakesNothingIsCutOffButAQuietStreamIsNot) {
  limits_.write_time = 1s;
  Serve();
  OpenStream("/mock/Hang", kAnn);
  WebClient& stalled = OpenStream("/mock/Flood", kAnn, 1 << 20);
  EXPECT_TRUE(Eventually([this] { return service_->open_calls() < 2; }));
  EXPECT_EQ(service_->open_calls(), 1);
  EXPECT_TRUE(stalled.AwaitClose());
  // The service could send only what the sockets' buffers hold.
  EXPECT_LT(service_->replies(), 64);
}

TEST_P(HttpPort, ACallerThatLeavesCancelsItsCall) {
  Serve();
  for (const char* method : {"/mock/Hang", "/mock/Flood"}) {
    for (const size_t bytes : {1, 1 << 20}) {
      OpenStream(method, kAnn, bytes);
      OpenStream(method, kAnn, bytes).Send("GET /healthz HTTP/1.1\r\n\r\n");
      Hold().Send(CallHead(method, kAnn, 6) + Framed("x"));
      held_.clear();
      ASSERT_TRUE(CallsEnd()) << method << bytes;
    }
  }
}

TEST_P(HttpPort, MalformedRequestsHarmNothing) {
  Serve();
  const auto status_of = [this](const std::vector<std::string>& pieces) {
    WebClient client = Connect();
    for (const std::string& piece : pieces) {
      client.Send(piece);
      std::this_thread::sleep_for(2ms);  // So the server most likely reads each piece alone.
    }
    return client.ReadResponse().status;
  };
  const std::string line = "a: " + std::string(3000, 'b') + "\r\n";
  std::vector<std::string> lines(20, line);
  lines.front() = "GET /healthz HTTP/1.1\r\n";
  lines.back() = "\r\n";
  EXPECT_EQ(status_of(lines), 431);
  EXPECT_EQ(status_of({"GET /" + std::string(1 << 20, 'x')}), 431);
  EXPECT_EQ(status_of({"GET / HTTP/1.1\r\n" + line + " " + line + " " + line + "\r\n"}), 431);
  EXPECT_EQ(status_of({"GET / HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n"}), 400);
  EXPECT_EQ(status_of({"GET / HTTP/1.1\r\nContent-Length: -1\r\n\r\n"}), 400);
  EXPECT_EQ(InfoOf(Connect().Call("/mock/Echo", kAnn, "\1").status).reason(), v1::ERROR_REASON_BAD_INPUT);

  const std::string good = absl::StrCat("POST /mock/Ech%6f HTTP/1.1\r\n", kAnn,
                                        "Content-Type: application/grpc-web-text\r\ngrpc-timeout: 10S\r\n",
                                        "Accept: application/grpc-web;q=0.5\r\nTransfer-Encoding: "
                                        "chunked\r\n\r\n8;a=b\r\nAAAAAAF4\r\n0\r\nc: d\r\n\r\n");
  std::mt19937 random(2);
  for (int trial = 0; trial < (GetParam() ? 60 : 400); ++trial) {
    std::string request = good;
    for (int i = trial % 3; i > 0; --i) request[random() % request.size()] = static_cast<char>(random());
    WebClient client(number_, GetParam() && trial % 10 != 0);
    const size_t cut = random() % request.size();
    client.Send(request.substr(0, cut));
    if (trial % 7 != 0) client.Send(request.substr(cut));
    client.StopSending();
    ASSERT_TRUE(client.AwaitClose()) << trial;
  }
  EXPECT_TRUE(Eventually([this] { return Echo(kAnn).ok(); }));
  EXPECT_TRUE(CallsEnd());
}

TEST_P(HttpPort, OpenStreamsHearThatTheServiceHasStopped) {
  Serve();
  WebClient& stream = OpenStream("/mock/Hang", kAnn);
  port_->RefuseCalls();
  EXPECT_EQ(InfoOf(Echo(kAnn)).reason(), v1::ERROR_REASON_SHUTTING_DOWN);
  EXPECT_EQ(service_->open_calls(), 1);
  service_.reset();
  EXPECT_THAT(stream.ReadChunk(), HasSubstr("grpc-status: 14"));
}

TEST_P(HttpPort, StopsInMidStreamWhileCallsKeepComing) {
  for (int round = 0; round < 6; ++round) {
    service_ = test::MockService::Start();
    Serve();
    OpenStream("/mock/Hang", kAnn);
    OpenStream("/mock/Flood", kAnn, 1 << 20);
    Hold().Send(CallHead("/mock/Echo", kAnn, 100));
    std::atomic<int> answers = 0;
    std::vector<std::jthread> callers;
    callers.emplace_back([&reader = OpenStream("/mock/Flood", kAnn)] { EXPECT_TRUE(reader.AwaitClose()); });
    for (int i = 0; i < 3; ++i) {
      callers.emplace_back([&answers, &client = Hold()] {
        while (!absl::IsDataLoss(client.Call("/mock/Echo", kBob, Framed("x")).status)) ++answers;
      });
    }
    EXPECT_TRUE(Eventually([&] { return answers > 10; }));
    // The server stops its service first, but the port must not depend on that.
    port_->RefuseCalls();
    if (round % 2 == 0) service_.reset();
    port_.reset();
    callers.clear();
    for (WebClient& client : held_) EXPECT_TRUE(client.AwaitClose());
    EXPECT_TRUE(service_ == nullptr || CallsEnd());
    held_.clear();
  }
}

TEST(Quota, ATenantAndItsGuestsTogetherLeaveRoomForOthers) {
  Quota quota({.all = 12, .tenant = 8});
  const Payer owner{"a"}, guest{"a", true};
  EXPECT_TRUE(quota.Take(guest, 4));
  EXPECT_FALSE(quota.Take(guest, 1));
  EXPECT_TRUE(quota.Take(owner, 4));
  EXPECT_FALSE(quota.Take(owner, 1));
  EXPECT_TRUE(quota.Take({"b"}, 4));
  quota.Return(guest, 4);
  EXPECT_TRUE(quota.Take(owner, 4));
}

}  // namespace
}  // namespace orrery::http
