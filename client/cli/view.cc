// view: opens the server's own pages in a browser.
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/output/plot.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

// The server knows its port, but not under which name the caller reaches it.
std::string Reachable(const std::string& url, const std::string& server) {
  const size_t host = url.find("://") + 3, port = url.rfind(':');
  const std::string own = url.substr(host, port - host);
  if (own != "0.0.0.0" && own != "[::]") return url;
  return url.substr(0, host) +
         (server.starts_with("unix:") ? "127.0.0.1" : server.substr(0, server.rfind(':'))) + url.substr(port);
}

void OpenInBrowser(std::string url) {
  const char* const chosen = std::getenv("BROWSER");
  std::string program = chosen != nullptr && *chosen != 0 ? chosen : "xdg-open";
  const std::array<char*, 3> arguments = {program.data(), url.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);

  // The browser outlives this program's Ctrl-C, and gets none of its blocked signals.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  if (posix_spawnp(nullptr, arguments[0], &actions, &attributes, arguments.data(), environ) != 0)
    std::cerr << "orrery: there is no " << Printable(program)
              << ", so open that address in a browser yourself\n";
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
}

}  // namespace

absl::Status View(const Context& context) {
  const auto info = context.client.GetServerInfo(context.stop);
  if (!info.ok()) return info.status();
  if (!info->web_url().starts_with("http://") && !info->web_url().starts_with("https://"))
    return absl::InvalidArgumentError("--server: it has no live view; start it with --http");

  // Other users can read the browser's command line. So a private server's token goes through a file, and the
  // page asks for a shared one's.
  std::string url = Reachable(info->web_url(), context.options.server) + "/#";
  if (context.own_server != nullptr) absl::StrAppend(&url, "token=", context.own_server->token(), "&");
  if (!context.scenes.empty()) {
    const absl::StatusOr<v1::Session> session = CreateSession(context);
    if (!session.ok()) return session.status();
    absl::StrAppend(&url, "session=", session->id(), "&play&");
  }
  url.pop_back();
  if (absl::Status status = Print(context, Printable(url) + '\n'); !status.ok()) return status;
  if (context.options.opens && context.own_server != nullptr) {
    const std::string page = context.own_server->folder() + "/open.html";
    if (WriteFile(page,
                  R"(<!doctype html><meta http-equiv="refresh" content="0; url=)" + Escaped(url) + "\">")
            .ok())
      OpenInBrowser(page);
  } else if (context.options.opens) {
    OpenInBrowser(url);
  }
  if (context.own_server == nullptr) return absl::OkStatus();

  std::cerr << "orrery: the live view is at that address until Ctrl-C\n";
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait(lock, context.stop, [] { return false; });
  return absl::OkStatus();
}

}  // namespace orrery::cli
