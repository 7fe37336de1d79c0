#include "server/rpc/listen_address.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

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
  const size_t colon = address.rfind(':');
  int port = 0;
  if (colon == std::string::npos || colon == 0 || !absl::SimpleAtoi(address.substr(colon + 1), &port) ||
      port < 0 || port > 65535) {
    return absl::InvalidArgumentError(
        "write HOST:PORT, as in 127.0.0.1:50051 or 0.0.0.0:50051, or unix:PATH");
  }
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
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

absl::Status CheckListenAddress(const std::string& address) {
  return IsUnixAddress(address) ? CheckUnix(address.substr(kUnix.size())) : CheckTcp(address);
}

}  // namespace orrery::rpc
