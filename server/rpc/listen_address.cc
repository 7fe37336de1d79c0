#include "server/rpc/listen_address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/text/quote.h"

namespace orrery::rpc {
namespace {

constexpr std::string_view kUnix = "unix:";

absl::Status FromErrno(int error) { return absl::UnavailableError(std::generic_category().message(error)); }

absl::Status CheckUnix(std::string path) {
  if (path.starts_with("//")) path.erase(0, 2);
  sockaddr_un name{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(name.sun_path)) {
    return absl::InvalidArgumentError(
        absl::StrCat("a socket's path has from 1 to ", sizeof(name.sun_path) - 1, " bytes"));
  }
  path.copy(name.sun_path, path.size());
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
  const absl::Cleanup closer = [probe] { close(probe); };
  const auto* const generic = reinterpret_cast<const sockaddr*>(&name);
  if (std::error_code ignored; std::filesystem::is_socket(path, ignored)) {
    const bool stale = connect(probe, generic, sizeof(name)) != 0 && errno == ECONNREFUSED;
    return stale ? absl::OkStatus() : FromErrno(EADDRINUSE);
  }
  if (bind(probe, generic, sizeof(name)) != 0) return FromErrno(errno == EADDRINUSE ? EEXIST : errno);
  unlink(path.c_str());
  return absl::OkStatus();
}

absl::Status CheckTcp(const std::string& address) {
  const std::optional<HostAndPort> place = SplitAddress(address);
  if (!place)
    return absl::InvalidArgumentError(
        "write HOST:PORT, as in 127.0.0.1:50051 or 0.0.0.0:50051, or unix:PATH");
  auto [host, port] = *place;
  if (host == "::") host = "0.0.0.0";  // gRPC falls back to this where there is no IPv6.

  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found); error != 0) {
    return absl::UnavailableError(gai_strerror(error));
  }
  const absl::Cleanup freer = [found] { freeaddrinfo(found); };
  int error = 0;
  bool any_bound = false;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    const int probe = socket(entry->ai_family, entry->ai_socktype, 0);
    const int yes = 1;
    setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
    error = bind(probe, entry->ai_addr, entry->ai_addrlen) == 0 ? 0 : errno;
    close(probe);
    if (error == EADDRINUSE) return FromErrno(error);
    any_bound = any_bound || error == 0;
  }
  return any_bound ? absl::OkStatus() : FromErrno(error);
}

}  // namespace

bool IsUnixAddress(const std::string& address) { return address.starts_with(kUnix); }

std::optional<HostAndPort> SplitAddress(const std::string& address) {
  const size_t colon = address.rfind(':');
  HostAndPort place{address.substr(0, colon)};
  if (colon == std::string::npos || colon == 0 || IsUnixAddress(address) ||
      !absl::SimpleAtoi(address.substr(colon + 1), &place.port) || place.port < 0 || place.port > 65535)
    return std::nullopt;
  if (place.host.starts_with('[') && place.host.ends_with(']'))
    place.host = place.host.substr(1, place.host.size() - 2);
  return place;
}

bool IsLoopback(const std::string& address) {
  const std::optional<HostAndPort> place = SplitAddress(address);
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (!place || getaddrinfo(place->host.c_str(), nullptr, &hints, &found) != 0) return IsUnixAddress(address);
  const absl::Cleanup freer = [found] { freeaddrinfo(found); };
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    const bool is_local =
        entry->ai_family == AF_INET
            ? ntohl(reinterpret_cast<const sockaddr_in*>(entry->ai_addr)->sin_addr.s_addr) >> 24U ==
                  IN_LOOPBACKNET
            : IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(entry->ai_addr)->sin6_addr);
    if (!is_local) return false;
  }
  return true;
}

absl::Status CannotListen(const std::string& address, const absl::Status& cause) {
  return {cause.code(), absl::StrCat("cannot listen on ", Quote(address, 200), ": ", cause.message())};
}

absl::Status CheckListenAddress(const std::string& address) {
  const absl::Status status =
      IsUnixAddress(address) ? CheckUnix(address.substr(kUnix.size())) : CheckTcp(address);
  return status.ok() ? status : CannotListen(address, status);
}

}  // namespace orrery::rpc
