// The wire format of gRPC-Web, in binary and in base64. Bodies are read and written in pieces, so that a
// large message never keeps the listener's thread for long.
// https://github.com/grpc/grpc/blob/master/doc/PROTOCOL-WEB.md
#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "server/http/message.h"

namespace orrery::http {

// Each message follows a byte of flags and four of length.
constexpr size_t kPrefixBytes = 5;

enum class Encoding { kBinary, kText };

bool IsGrpcWeb(const Request& request);

Encoding RequestEncoding(const Request& request);

// The one that the header Accept prefers, or else the request's.
Encoding ResponseEncoding(const Request& request);

const char* ContentType(Encoding encoding);

// From the header grpc-timeout.
std::optional<std::chrono::microseconds> TimeoutOf(const Request& request);

// Cuts a request's body into its messages.
class BodyDecoder {
 public:
  explicit BodyDecoder(Encoding encoding) : encoding_(encoding) {}

  absl::Status Add(std::string_view bytes);

  // At the end of the body.
  absl::Status Finish();

  // The size so far, in binary.
  int64_t bytes() const { return bytes_; }

  std::deque<grpc::ByteBuffer>& messages() { return messages_; }

 private:
  absl::Status AddText(size_t letters);
  absl::Status AddBinary(std::string_view bytes);

  Encoding encoding_;
  std::string text_;  // Base64 that is not yet decoded.
  int64_t bytes_ = 0;

  // The message under way is `slices_` and then `tail_`, and lacks `missing_` bytes.
  std::string prefix_, tail_;
  std::vector<grpc::Slice> slices_;
  size_t missing_ = 0;

  std::deque<grpc::ByteBuffer> messages_;
};

// Makes a response's body, one message at a time.
class BodyEncoder {
 public:
  explicit BodyEncoder(Encoding encoding) : encoding_(encoding) {}

  // These need it to be empty.
  void AddMessage(const grpc::ByteBuffer& message);
  void AddTrailers(const grpc::Status& status);

  bool empty() const { return slices_.empty(); }

  // A piece has at most 256 KiB.
  std::string TakePiece();

 private:
  const Encoding encoding_;
  std::deque<grpc::Slice> slices_;
};

}  // namespace orrery::http
