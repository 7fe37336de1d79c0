#include "server/http/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/http/write.hpp>
#include <utility>

#include "server/http/request_reader.h"

namespace orrery::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::ip::tcp;
using beast::error_code;

// All operations take this one type of handler, so that each of Beast's templates is compiled once.
using Completion = std::function<void(error_code, size_t)>;

// A caller that has gone without a word is found out by TCP's keepalive probes.
void SetOptions(tcp::socket& socket) {
  const int yes = 1, idle_seconds = 60, probe_seconds = 5;
  const int handle = socket.native_handle();
  setsockopt(handle, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes));
  setsockopt(handle, SOL_SOCKET, SO_KEEPALIVE, &yes, sizeof(yes));
  setsockopt(handle, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof(idle_seconds));
  setsockopt(handle, IPPROTO_TCP, TCP_KEEPINTVL, &probe_seconds, sizeof(probe_seconds));
}

// A response on its way out.
struct Outgoing {
  beast::http::response<beast::http::buffer_body> message;
  beast::http::response_serializer<beast::http::buffer_body> serializer{message};
};

class BeastConnection final : public Connection, public std::enable_shared_from_this<BeastConnection> {
 public:
  BeastConnection(tcp::socket socket, Context& context)
      : context_(context), socket_(std::move(socket)), timer_(socket_.get_executor()) {
    SetOptions(socket_);
    if (context.tls) tls_.emplace(socket_, *context.tls);
  }

  void Start() {
    AwaitRequest();
    if (!tls_) return Read();
    tls_->async_handshake(asio::ssl::stream_base::server,
                          [this, self = shared_from_this()](error_code error) {
                            if (error) return Close();
                            Advance();
                          });
  }

  void Close() override {
    if (phase_ == Phase::kClosed) return;
    phase_ = Phase::kClosed;
    const std::shared_ptr<Connection> self = shared_from_this();
    if (const auto exchange = std::exchange(response_.exchange, nullptr)) exchange->Cancel();
    LeaveIdleList();
    timer_.cancel();
    error_code ignored;
    socket_.close(ignored);
    context_.on_closed(self);
  }

 private:
  enum class Phase { kHead, kContinue, kBody, kResponse, kLinger, kClosed };

  void BecomeIdle() {
    LeaveIdleList();
    idle_entry_ = context_.idle.insert(context_.idle.end(), {this, Clock::now()});
  }

  void LeaveIdleList() {
    if (idle_entry_) context_.idle.erase(*idle_entry_);
    idle_entry_.reset();
  }

  // Reading.

  void AwaitRequest() {
    phase_ = Phase::kHead;
    BecomeIdle();
    reader_.emplace();
    CloseAt(Clock::now() + context_.limits.read_time);
  }

  void Read() {
    if (has_input_ended_) return Close();
    if (is_reading_) return;
    is_reading_ = true;
    const bool decrypts = tls_ && phase_ != Phase::kLinger;
    const Completion then = [this, self = shared_from_this(), decrypts](error_code error, size_t count) {
      is_reading_ = false;
      input_.append(received_.data(), count);
      // The end of TLS is not yet the end of a lingering socket.
      if (error && !(decrypts && phase_ == Phase::kLinger)) has_input_ended_ = true;
      Advance();
    };
    if (decrypts) return tls_->async_read_some(asio::buffer(received_), then);
    socket_.async_read_some(asio::buffer(received_), then);
  }

  // Does what the phase does with the input so far.
  void Advance() {
    switch (phase_) {
      case Phase::kHead:
        return ReadHead();
      case Phase::kBody:
        return ReadBody();
      case Phase::kResponse:
        return WatchCaller();
      case Phase::kLinger:
        input_.clear();
        return Read();
      case Phase::kContinue:
      case Phase::kClosed:
        return;
    }
  }

  void ReadHead() {
    if (const auto fault = reader_->ReadHead(input_); fault != RequestReader::Fault::kNone)
      return Refuse(fault);
    if (!reader_->has_head()) return Read();
    response_ = context_.handler(reader_->Head());
    if (!response_.exchange) return Respond();
    if (response_.exchange->is_protected()) LeaveIdleList();
    body_deadline_ = Clock::now() + context_.limits.body_time;
    if (reader_->expects_continue() && WantsBody()) return SendContinue();
    ReadBody();
  }

  bool WantsBody() const { return !reader_->is_done() && response_.exchange->wants_body(); }

  void ReadBody() {
    phase_ = Phase::kBody;
    if (WantsBody()) {
      std::string piece;
      if (const auto fault = reader_->ReadBody(input_, piece); fault != RequestReader::Fault::kNone)
        return Refuse(fault);
      response_.exchange->Receive(piece);
    }
    if (WantsBody()) {
      CloseAt(std::min(body_deadline_, Clock::now() + context_.limits.read_time));
      return Read();
    }
    response_.exchange->Start();
    Respond();
  }

  // A read stays open during a call, whose end of input tells that the caller has gone. What it brings is
  // the next request. Once enough of that is waiting, only the timer can end a call that says nothing.
  void WatchCaller() {
    if (!response_.exchange) return;
    if (!keeps_alive_) input_.clear();
    if (input_.size() < kLargestHead) return Read();
    CloseAt(Clock::now() + context_.limits.write_time);
  }

  // Writing.

  void SendContinue() {
    phase_ = Phase::kContinue;
    outgoing_.emplace();
    outgoing_->message.result(beast::http::status::continue_);
    WriteHead(&BeastConnection::ReadBody);
  }

  void Refuse(RequestReader::Fault fault) {
    is_malformed_ = true;
    BecomeIdle();
    response_ = fault == RequestReader::Fault::kHeadTooLarge
                    ? Response::Text(431, "The request's headers are over 32 KiB.\n")
                    : Response::Text(400, "The request is not HTTP/1.1.\n");
    Respond();
  }

  void Respond() {
    phase_ = Phase::kResponse;
    const unsigned version = is_malformed_ ? 11 : reader_->version();
    const bool is_chunked = response_.exchange && version >= 11;
    // An unread body must never be taken for the next request. In HTTP/1.0, closing is what ends a stream.
    keeps_alive_ =
        !is_malformed_ && reader_->is_done() && reader_->keeps_alive() && (is_chunked || !response_.exchange);
    outgoing_.emplace();
    auto& message = outgoing_->message;
    message.version(version);
    message.result(response_.status);
    for (const auto& [name, value] : response_.headers) message.insert(name, value);
    message.keep_alive(keeps_alive_);
    if (is_chunked) message.chunked(true);
    if (response_.body) message.content_length(response_.body->size());
    WriteHead(&BeastConnection::WriteBody);
    WatchCaller();
  }

  void WriteBody() {
    if (response_.exchange) return PullPiece();
    if (!response_.body || response_.body->empty() || reader_->is_head_request()) return EndResponse();
    WritePiece(*response_.body, &BeastConnection::EndResponse, /*is_last=*/true);
  }

  // The next piece is asked for only when the last has been sent, so flow control reaches back to the call.
  void PullPiece() {
    std::string().swap(piece_);  // A stream that waits holds no buffer.
    if (input_.size() < kLargestHead) timer_.expires_at(Clock::time_point::max());
    response_.exchange->Pull([this, self = shared_from_this()](std::string piece, bool is_last) {
      piece_ = std::move(piece);
      WritePiece(piece_, is_last ? &BeastConnection::EndResponse : &BeastConnection::PullPiece, is_last);
    });
  }

  using Step = void (BeastConnection::*)();

  // Starts the clock for a write, and returns its handler.
  Completion AfterWrite(Step next) {
    CloseAt(Clock::now() + context_.limits.write_time);
    return [this, self = shared_from_this(), next](error_code error, size_t /*count*/) {
      if (error && error != beast::http::error::need_buffer) Close();
      if (phase_ != Phase::kClosed) (this->*next)();
    };
  }

  void WriteHead(Step next) {
    if (tls_) return beast::http::async_write_header(*tls_, outgoing_->serializer, AfterWrite(next));
    beast::http::async_write_header(socket_, outgoing_->serializer, AfterWrite(next));
  }

  void WritePiece(const std::string& piece, Step next, bool is_last) {
    // Beast only reads through this pointer.
    outgoing_->message.body() = {const_cast<char*>(piece.data()), piece.size(), !is_last};
    if (tls_) return beast::http::async_write(*tls_, outgoing_->serializer, AfterWrite(next));
    beast::http::async_write(socket_, outgoing_->serializer, AfterWrite(next));
  }

  void EndResponse() {
    outgoing_.reset();
    response_ = {};
    if (keeps_alive_) {
      AwaitRequest();
    } else {
      Linger();
    }
    Advance();
  }

  // Closing with bytes unread would reset the connection, and the caller might lose its response. So only
  // the sending half is closed, and the input is discarded until the caller closes too.
  void Linger() {
    phase_ = Phase::kLinger;
    BecomeIdle();
    CloseAt(Clock::now() + context_.limits.read_time);
    const auto stop_sending = [this, self = shared_from_this()](error_code error) {
      socket_.shutdown(tcp::socket::shutdown_send, error);
    };
    if (!tls_) return stop_sending({});
    // With this flag, OpenSSL sends its close_notify and does not wait for the caller's.
    SSL_set_shutdown(tls_->native_handle(), SSL_RECEIVED_SHUTDOWN);
    tls_->async_shutdown(stop_sending);
  }

  void CloseAt(Clock::time_point deadline) {
    timer_.expires_at(deadline);
    timer_.async_wait([this, self = shared_from_this()](error_code error) {
      // The deadline may have moved after this handler was queued.
      if (!error && timer_.expiry() <= Clock::now()) Close();
    });
  }

  Context& context_;
  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  asio::steady_timer timer_;
  Phase phase_ = Phase::kHead;
  std::optional<std::list<Idle>::iterator> idle_entry_;
  Clock::time_point body_deadline_;

  std::array<char, 16 << 10> received_;
  std::string input_;  // What has been received and not yet parsed.
  bool is_reading_ = false, has_input_ended_ = false;
  std::optional<RequestReader> reader_;
  bool is_malformed_ = false, keeps_alive_ = false;

  Response response_;
  std::optional<Outgoing> outgoing_;
  std::string piece_;  // The part of an exchange's response that is being written.
};

}  // namespace

std::shared_ptr<Connection> Connection::Open(tcp::socket socket, Context& context) {
  auto connection = std::make_shared<BeastConnection>(std::move(socket), context);
  connection->Start();
  return connection;
}

}  // namespace orrery::http
