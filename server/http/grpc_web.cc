#include "server/http/grpc_web.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "server/http/limits.h"

namespace orrery::http {
namespace {

constexpr char kMessage = 0, kTrailers = static_cast<char>(0x80);

// A request's message is kept in slices of about this size, however small the pieces in which it comes.
constexpr size_t kSliceBytes = 64 << 10;

// It is a multiple of 3, so base64 has padding only at the end of a message.
constexpr size_t kPieceBytes = 192 << 10;

absl::Status NotGrpcWeb(const char* cause) {
  return absl::InvalidArgumentError(absl::StrCat("the body is not gRPC-Web: ", cause));
}

std::string Prefix(char flags, size_t size) {
  std::string prefix(1, flags);
  for (int shift = 24; shift >= 0; shift -= 8) prefix += static_cast<char>(size >> shift);
  return prefix;
}

size_t LengthIn(std::string_view prefix) {
  size_t length = 0;
  for (const char byte : prefix.substr(1)) length = length << 8U | static_cast<uint8_t>(byte);
  return length;
}

// The weight that an Accept header gives to a media type, with or without "+proto". It is -1 if the header
// does not name the type.
double WeightOf(const std::string& type, const std::string& accept) {
  double best = -1;
  for (const absl::string_view entry : absl::StrSplit(accept, ',')) {
    const std::vector<absl::string_view> parts = absl::StrSplit(entry, ';');
    if (absl::StripSuffix(absl::StripAsciiWhitespace(parts[0]), "+proto") != type) continue;
    double weight = 1;
    for (absl::string_view part : parts) {
      part = absl::StripAsciiWhitespace(part);
      if (absl::ConsumePrefix(&part, "q=") && !absl::SimpleAtod(part, &weight)) weight = 1;
    }
    best = std::max(best, weight);
  }
  return best;
}

}  // namespace

bool IsGrpcWeb(const Request& request) {
  const std::string type = request.Header("content-type");
  const auto is_plain = [](unsigned char letter) {
    return absl::ascii_isalnum(letter) || letter == '.' || letter == '/' || letter == '_';
  };
  return request.method == "POST" && type.starts_with("application/grpc-web") &&
         type.find("+json") == std::string::npos && request.path.starts_with('/') &&
         request.path.size() < 200 && std::all_of(request.path.begin(), request.path.end(), is_plain);
}

Encoding RequestEncoding(const Request& request) {
  return request.Header("content-type").starts_with("application/grpc-web-text") ? Encoding::kText
                                                                                 : Encoding::kBinary;
}

Encoding ResponseEncoding(const Request& request) {
  const std::string accept = absl::AsciiStrToLower(request.Header("accept"));
  const auto weight_of = [&](const char* type) {
    // A type that is not named ranks below any that is asked for, and above one that q=0 refuses.
    const double weight = WeightOf(type, accept);
    return weight < 0 ? 1e-6 : weight;
  };
  const double text = weight_of("application/grpc-web-text"), binary = weight_of("application/grpc-web");
  if (text == binary) return RequestEncoding(request);
  return text > binary ? Encoding::kText : Encoding::kBinary;
}

const char* ContentType(Encoding encoding) {
  return encoding == Encoding::kText ? "application/grpc-web-text+proto" : "application/grpc-web+proto";
}

std::optional<std::chrono::microseconds> TimeoutOf(const Request& request) {
  constexpr std::string_view kUnits = "HMSmun";
  constexpr std::array kSeconds = {3600.0, 60.0, 1.0, 1e-3, 1e-6, 1e-9};
  const std::string timeout = request.Header("grpc-timeout");
  const size_t unit = timeout.empty() ? std::string::npos : kUnits.find(timeout.back());
  uint32_t count = 0;
  if (unit == std::string::npos || !absl::SimpleAtoi(timeout.substr(0, timeout.size() - 1), &count))
    return std::nullopt;
  return std::chrono::microseconds(static_cast<int64_t>(1e6 * std::min(count * kSeconds[unit], 1e8)));
}

absl::Status BodyDecoder::Add(std::string_view bytes) {
  if (encoding_ == Encoding::kBinary) return AddBinary(bytes);
  std::copy_if(bytes.begin(), bytes.end(), std::back_inserter(text_),
               [](unsigned char letter) { return !absl::ascii_isspace(letter); });
  return AddText(text_.size() / 4 * 4);
}

absl::Status BodyDecoder::Finish() {
  if (absl::Status status = AddText(text_.size()); !status.ok()) return status;
  if (!prefix_.empty()) return NotGrpcWeb("it is cut short");
  return messages_.empty() ? NotGrpcWeb("it has no message") : absl::OkStatus();
}

// Decodes the first `letters` of the text. They may be several runs, each with its own padding.
absl::Status BodyDecoder::AddText(size_t letters) {
  std::string run;
  for (absl::string_view rest(text_.data(), letters); !rest.empty();) {
    const size_t end = std::min(rest.find_first_not_of('=', rest.find('=')), rest.size());
    if (!absl::Base64Unescape(rest.substr(0, end), &run)) return NotGrpcWeb("it is not base64");
    if (absl::Status status = AddBinary(run); !status.ok()) return status;
    rest.remove_prefix(end);
  }
  text_.erase(0, letters);
  return absl::OkStatus();
}

absl::Status BodyDecoder::AddBinary(std::string_view bytes) {
  bytes_ += std::ssize(bytes);
  const auto take = [&bytes](size_t most) {
    const std::string_view taken = bytes.substr(0, most);
    bytes.remove_prefix(taken.size());
    return taken;
  };
  while (!bytes.empty()) {
    if (prefix_.size() < kPrefixBytes) {
      prefix_ += take(kPrefixBytes - prefix_.size());
      if (prefix_[0] != kMessage) return NotGrpcWeb("it is compressed, or has no length before a message");
      if (std::ssize(messages_) == kMostMessages) return NotGrpcWeb("it has over 10,000 messages");
      if (prefix_.size() < kPrefixBytes) break;
      missing_ = LengthIn(prefix_);
    }
    const std::string_view data = take(missing_);
    tail_ += data;
    missing_ -= data.size();
    if (missing_ == 0 || tail_.size() >= kSliceBytes) {
      slices_.emplace_back(tail_);
      tail_.clear();
    }
    if (missing_ == 0) {
      messages_.emplace_back(slices_.data(), slices_.size());
      slices_.clear();
      prefix_.clear();
    }
  }
  return absl::OkStatus();
}

void BodyEncoder::AddMessage(const grpc::ByteBuffer& message) {
  std::vector<grpc::Slice> slices;
  message.Dump(&slices).IgnoreError();  // It fails only for a buffer that holds no message.
  slices_.emplace_back(Prefix(kMessage, message.Length()));
  for (grpc::Slice& slice : slices) {
    if (slice.size() > 0) slices_.push_back(std::move(slice));
  }
}

void BodyEncoder::AddTrailers(const grpc::Status& status) {
  std::string text = absl::StrCat("grpc-status: ", status.error_code(), "\r\ngrpc-message: ");
  for (const unsigned char letter : status.error_message())
    text += absl::ascii_isprint(letter) && letter != '%' ? std::string(1, static_cast<char>(letter))
                                                         : absl::StrFormat("%%%02X", letter);
  if (!status.error_details().empty())
    absl::StrAppend(&text, "\r\ngrpc-status-details-bin: ", absl::Base64Escape(status.error_details()));
  text += "\r\n";
  slices_.emplace_back(Prefix(kTrailers, text.size()) + text);
}

std::string BodyEncoder::TakePiece() {
  std::string piece;
  while (!slices_.empty() && piece.size() < kPieceBytes) {
    grpc::Slice& slice = slices_.front();
    const size_t count = std::min(slice.size(), kPieceBytes - piece.size());
    piece.append(reinterpret_cast<const char*>(slice.begin()), count);
    slice = slice.sub(count, slice.size());
    if (slice.size() == 0) slices_.pop_front();
  }
  if (encoding_ == Encoding::kText) return absl::Base64Escape(piece);
  return piece;
}

}  // namespace orrery::http
