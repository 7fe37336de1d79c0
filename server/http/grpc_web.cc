#include "server/http/grpc_web.h"

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <deque>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text/byte_size.h"

namespace orrery::http {
namespace {

constexpr size_t kPrefix = 5;
constexpr char kMessage = 0, kTrailers = static_cast<char>(0x80);
constexpr size_t kMostMessages = 10'000;

// Nothing tells of a caller that has gone, so it looks this often.
constexpr std::chrono::milliseconds kPatience{200};

std::string Prefix(char kind, size_t size) {
  std::string prefix(1, kind);
  for (int shift = 24; shift >= 0; shift -= 8) prefix += static_cast<char>(size >> shift);
  return prefix;
}

std::string Trailers(const grpc::Status& status) {
  std::string text = absl::StrCat("grpc-status: ", status.error_code(), "\r\ngrpc-message: ");
  for (const unsigned char letter : status.error_message())
    text += absl::ascii_isprint(letter) && letter != '%' ? std::string(1, static_cast<char>(letter))
                                                         : absl::StrFormat("%%%02X", letter);
  if (!status.error_details().empty())
    absl::StrAppend(&text, "\r\ngrpc-status-details-bin: ", absl::Base64Escape(status.error_details()));
  text += "\r\n";
  return Prefix(kTrailers, text.size()) + text;
}

// It may be several runs, each with its own padding.
bool DecodeBase64(std::string& text) {
  std::string bytes, run;
  for (size_t from = 0, to = 0; from < text.size(); from = to) {
    to = std::min(text.find_first_not_of('=', text.find('=', from)), text.size());
    if (!absl::Base64Unescape(absl::string_view(text).substr(from, to - from), &run)) return false;
    bytes += run;
  }
  text = std::move(bytes);
  return true;
}

class Relay {
 public:
  Relay(std::string method, bool is_text) : method_(std::move(method)), is_text_(is_text) {}

  void ReadHeaders(const httplib::Request& request) {
    std::string token = request.get_header_value("Authorization");
    std::ranges::replace_if(
        token, [](unsigned char letter) { return !absl::ascii_isprint(letter); }, '?');
    if (!token.empty()) context_.AddMetadata("authorization", token);
    const std::string timeout = request.get_header_value("grpc-timeout");
    constexpr std::array kSeconds = {3600.0, 60.0, 1.0, 1e-3, 1e-6, 1e-9};
    const size_t unit = timeout.empty() ? std::string::npos : std::string_view("HMSmun").find(timeout.back());
    if (uint32_t count = 0;
        unit != std::string::npos && absl::SimpleAtoi(timeout.substr(0, timeout.size() - 1), &count)) {
      const double seconds = std::min(count * kSeconds[unit], 1e8);
      context_.set_deadline(std::chrono::system_clock::now() +
                            std::chrono::microseconds(static_cast<int64_t>(1e6 * seconds)));
    }
  }

  void ReadBody(const httplib::ContentReader& read, int64_t most) {
    const size_t limit = (most + kPrefix + 2) * (is_text_ ? 4 : 3) / 3;
    std::string body;
    if (!read([&](const char* bytes, size_t size) { return body.append(bytes, size).size() <= limit; })) {
      if (body.size() <= limit) return Refuse("it is cut short");
      status_ = {grpc::RESOURCE_EXHAUSTED, "the request is over the server's --max-message-size of " +
                                               FormatByteSize(static_cast<double>(most))};
      return;
    }
    if (is_text_ && !DecodeBase64(body)) return Refuse("it is not base64");
    for (std::string_view rest = body; !rest.empty();) {
      size_t size = 0;
      for (size_t i = 1; i < std::min(kPrefix, rest.size()); ++i)
        size = size << 8U | static_cast<uint8_t>(rest[i]);
      if (rest[0] != kMessage) return Refuse("it is compressed, or has no length before a message");
      if (kPrefix + size > rest.size()) return Refuse("it is cut short");
      if (requests_.size() == kMostMessages) return Refuse("it has over 10,000 messages");
      Add(rest.substr(kPrefix, size));
      rest.remove_prefix(kPrefix + size);
    }
    if (requests_.empty()) Refuse("it has no message");
  }

  void Add(std::string_view message) {
    const grpc::Slice slice(message.data(), message.size());
    requests_.emplace_back(&slice, 1);
  }

  bool Run(Gate& gate, httplib::DataSink& sink) {
    if (status_.ok()) Call(gate, sink);
    if (has_left_ || !Send(Trailers(status_), sink)) return false;
    sink.done();
    return true;
  }

 private:
  enum Event : intptr_t { kStarted, kWritten, kRead, kOver };
  static void* Tag(Event event) { return reinterpret_cast<void*>(event); }

  void Refuse(const char* cause) {
    status_ = {grpc::INVALID_ARGUMENT, absl::StrCat("the body is not gRPC-Web: ", cause)};
  }

  bool Send(const std::string& bytes, httplib::DataSink& sink) const {
    if (!is_text_) return sink.write(bytes.data(), bytes.size());
    const std::string text = absl::Base64Escape(bytes);
    return sink.write(text.data(), text.size());
  }

  bool Forward(const grpc::ByteBuffer& message, httplib::DataSink& sink) const {
    std::vector<grpc::Slice> slices;
    if (!message.Dump(&slices).ok()) return false;
    std::string bytes = Prefix(kMessage, message.Length());
    bytes.reserve(kPrefix + message.Length());
    for (const grpc::Slice& slice : slices) bytes.append(slice.begin(), slice.end());
    return Send(bytes, sink);
  }

  // The next answer is read only when the last has been sent, so flow control reaches back to the session.
  void Call(Gate& gate, httplib::DataSink& sink) {
    std::unique_lock lock(gate.mutex);
    if (!gate.channel) {
      status_ = {grpc::UNAVAILABLE, "the server is shutting down"};
      return;
    }
    grpc::CompletionQueue queue;
    const auto call = grpc::GenericStub(gate.channel).PrepareCall(&context_, method_, &queue);
    grpc::ByteBuffer answer;
    call->StartCall(Tag(kStarted));
    lock.unlock();
    for (int pending = 1; pending > 0;) {
      void* tag = nullptr;
      bool ok = false;
      const bool has_event = queue.AsyncNext(&tag, &ok, std::chrono::system_clock::now() + kPatience) ==
                             grpc::CompletionQueue::GOT_EVENT;
      if (!has_left_ &&
          !(has_event && tag == Tag(kRead) && ok ? Forward(answer, sink) : sink.is_writable())) {
        has_left_ = true;
        context_.TryCancel();
      }
      if (!has_event) continue;
      --pending;
      if (tag == Tag(kStarted) || tag == Tag(kRead)) {
        ok ? call->Read(&answer, Tag(kRead)) : call->Finish(&status_, Tag(kOver));
        ++pending;
      }
      if ((tag == Tag(kStarted) || tag == Tag(kWritten)) && ok && !requests_.empty()) {
        const grpc::WriteOptions options;
        requests_.size() > 1 ? call->Write(requests_.front(), Tag(kWritten))
                             : call->WriteLast(requests_.front(), options, Tag(kWritten));
        requests_.pop_front();
        ++pending;
      }
    }
    queue.Shutdown();
  }

  const std::string method_;
  const bool is_text_;
  grpc::ClientContext context_;
  std::deque<grpc::ByteBuffer> requests_;
  grpc::Status status_;
  bool has_left_ = false;
};

}  // namespace

bool IsGrpcWeb(const httplib::Request& request) {
  const std::string type = request.get_header_value("Content-Type");
  const auto is_plain = [](unsigned char letter) {
    return absl::ascii_isalnum(letter) || letter == '.' || letter == '/' || letter == '_';
  };
  return request.method == "POST" && type.starts_with("application/grpc-web") &&
         type.find("+json") == std::string::npos && request.path.starts_with('/') &&
         request.path.size() < 200 && std::ranges::all_of(request.path, is_plain);
}

void AnswerGrpcWeb(const httplib::Request& request, const httplib::ContentReader& body, Gate& gate,
                   Service& service, httplib::Response& response) {
  const bool is_text = request.get_header_value("Content-Type").starts_with("application/grpc-web-text");
  const auto relay = std::make_shared<Relay>(request.path, is_text);
  relay->ReadHeaders(request);
  // A stranger's body takes no memory. The handler refuses it as it would on the gRPC port.
  if (service.Authenticate(request.get_header_value("Authorization")).ok()) {
    relay->ReadBody(body, service.options().max_message_bytes);
  } else {
    relay->Add("");
  }
  response.status = 200;
  response.set_header("Cache-Control", "no-store");
  response.set_header("X-Accel-Buffering", "no");
  response.set_chunked_content_provider(
      is_text ? "application/grpc-web-text+proto" : "application/grpc-web+proto",
      [relay, &gate](size_t /*offset*/, httplib::DataSink& sink) { return relay->Run(gate, sink); });
}

}  // namespace orrery::http
