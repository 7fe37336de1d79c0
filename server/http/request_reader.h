// Parses one request with Beast, from bytes as they arrive. Only connection.cc includes this, because Beast
// compiles slowly.
//
// Beast's async_read is not used, for three reasons. A connection goes on reading during a response, to learn
// that its caller has gone. The parser's header_limit does not count lines that arrive one at a time. And the
// parser throws at a long folded header, which async_read would pass to the event loop.
#pragma once

#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <charconv>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"

#include "absl/strings/match.h"
#include "server/http/limits.h"
#include "server/http/message.h"

namespace orrery::http {

class RequestReader {
 public:
  enum class Fault { kNone, kMalformed, kHeadTooLarge };

  RequestReader() {
    parser_.header_limit(kLargestHead);
    parser_.body_limit(UINT64_MAX);  // The exchange has the limit.
  }

  // These two remove from `input` what they have parsed.
  Fault ReadHead(std::string& input) {
    const size_t before = input.size();
    const Fault fault = Parse(input);
    head_bytes_ += before - input.size();
    if (head_bytes_ > kLargestHead) return Fault::kHeadTooLarge;
    // Nobody can tell where a body in another transfer coding ends.
    if (has_head() && !parser_.chunked() && parser_.get().count("Transfer-Encoding") > 0)
      return Fault::kMalformed;
    return fault;
  }

  Fault ReadBody(std::string& input, std::string& piece) {
    piece.resize(input.size());
    auto& room = parser_.get().body();
    room.data = piece.data();
    room.size = piece.size();
    parser_.eager(true);
    const Fault fault = Parse(input);
    piece.resize(piece.size() - room.size);
    return fault;
  }

  bool has_head() const { return parser_.is_header_done(); }
  bool is_done() const { return parser_.is_done(); }

  // The rest need the head.
  bool keeps_alive() const { return parser_.keep_alive(); }
  unsigned version() const { return parser_.get().version(); }
  bool is_head_request() const { return parser_.get().method() == boost::beast::http::verb::head; }
  bool expects_continue() const {
    return version() >= 11 && absl::EqualsIgnoreCase(std::string(parser_.get()["Expect"]), "100-continue");
  }

  Request Head() const {
    const auto& message = parser_.get();
    const std::string_view target = message.target();
    Request request{std::string(message.method_string()), PercentDecoded(target.substr(0, target.find('?')))};
    for (const auto& field : message) {
      std::string& value = request.headers[absl::AsciiStrToLower(std::string(field.name_string()))];
      if (!value.empty()) value += ", ";
      value += field.value();
    }
    return request;
  }

 private:
  static std::string PercentDecoded(std::string_view text) {
    std::string decoded;
    while (!text.empty()) {
      uint8_t byte = 0;
      const bool is_escape = text.size() >= 3 && text[0] == '%' &&
                             std::from_chars(&text[1], text.data() + 3, byte, 16).ptr == text.data() + 3;
      decoded += is_escape ? static_cast<char>(byte) : text[0];
      text.remove_prefix(is_escape ? 3 : 1);
    }
    return decoded;
  }

  Fault Parse(std::string& input) {
    if (input.empty()) return Fault::kNone;
    boost::beast::error_code error;
    try {
      input.erase(0, parser_.put(boost::asio::const_buffer(input.data(), input.size()), error));
    } catch (const std::length_error&) {
      return Fault::kHeadTooLarge;
    }
    if (error == boost::beast::http::error::need_more)
      return input.size() < kLargestHead ? Fault::kNone : Fault::kHeadTooLarge;
    if (error == boost::beast::http::error::header_limit) return Fault::kHeadTooLarge;
    return error ? Fault::kMalformed : Fault::kNone;
  }

  boost::beast::http::request_parser<boost::beast::http::buffer_body> parser_;
  size_t head_bytes_ = 0;
};

}  // namespace orrery::http
