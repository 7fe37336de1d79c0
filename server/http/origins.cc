#include "server/http/origins.h"

#include <arpa/inet.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/text/quote.h"

namespace orrery::http {
namespace {

// Empty unless it is of HTTP or HTTPS.
std::string HostOf(absl::string_view origin) {
  return absl::ConsumePrefix(&origin, "http://") || absl::ConsumePrefix(&origin, "https://")
             ? std::string(origin)
             : "";
}

}  // namespace

absl::StatusOr<std::string> ParseOrigin(const std::string& text) {
  const std::string origin = absl::AsciiStrToLower(absl::StripSuffix(absl::StripAsciiWhitespace(text), "/"));
  const std::string host = HostOf(origin);
  if (host.empty() ||
      host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_:[]") != std::string::npos)
    return absl::InvalidArgumentError(
        "must be a scheme, a host and perhaps a port, as in http://localhost:5173, not " + Quote(text));
  return std::string(absl::StripSuffix(origin, origin.starts_with("https") ? ":443" : ":80"));
}

Origins::Origins(std::vector<std::string> allowed, bool checks_names)
    : allowed_(std::move(allowed)), checks_names_(checks_names) {}

bool Origins::IsAllowed(const std::string& origin) const { return std::ranges::count(allowed_, origin) > 0; }

bool Origins::IsOwnName(const std::string& host) const {
  if (host.starts_with('[')) return true;
  const std::string name = host.substr(0, host.find(':'));
  in_addr address{};
  return name == "localhost" || inet_pton(AF_INET, name.c_str(), &address) == 1 ||
         std::ranges::any_of(allowed_, [&](const std::string& origin) { return HostOf(origin) == host; });
}

absl::Status Origins::Check(const std::string& host, const std::string& origin) const {
  const std::string name = absl::AsciiStrToLower(host);
  const auto refuse = [](const char* what, const std::string& which) {
    return absl::PermissionDeniedError(
        absl::StrCat("this server takes no calls ", what, Quote(which, 200), "; see its --allow-origin"));
  };
  if (checks_names_ && !name.empty() && !IsOwnName(name)) return refuse("under the name ", host);
  if (origin.empty() || IsAllowed(origin) || (!name.empty() && HostOf(origin) == name))
    return absl::OkStatus();
  return refuse("from pages of ", origin);
}

}  // namespace orrery::http
