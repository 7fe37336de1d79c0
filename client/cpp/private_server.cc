#include "client/cpp/private_server.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"

namespace orrery {
namespace {

absl::Status Failure(const std::string& what, int error) {
  return absl::UnavailableError(absl::StrCat(what, ": ", std::generic_category().message(error)));
}

std::string FindProgram() {
  std::error_code error;
  const auto beside =
      std::filesystem::read_symlink("/proc/self/exe", error).replace_filename("orrery-server");
  return std::filesystem::exists(beside, error) ? beside.string() : "orrery-server";
}

// Empty on failure. A socket's path must be short, and gRPC reads it as part of a URI.
std::string MakeFolder() {
  const char* const preferred = std::getenv("TMPDIR");
  for (const std::string parent : {preferred == nullptr ? "" : preferred, "/tmp", "/dev/shm"}) {
    if (!parent.starts_with('/') || parent.size() > 80 || parent.find_first_of("%?#,") != std::string::npos)
      continue;
    if (std::string path = parent + "/orrery-XXXXXX"; mkdtemp(path.data()) != nullptr) return path;
  }
  return "";
}

// Without what is meant for a server that others share. It ends with a null.
std::vector<char*> Environment() {
  constexpr std::array<std::string_view, 7> kShared = {
      "ORRERY_ALLOW_", "ORRERY_DATA_DIR=",     "ORRERY_HTTP=", "ORRERY_IDLE_TIMEOUT=",
      "ORRERY_TOKEN",  "ORRERY_CREATE_TOKEN=", "ORRERY_TLS"};
  std::vector<char*> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::ranges::none_of(
            kShared, [&](std::string_view name) { return std::string_view(*entry).starts_with(name); }))
      kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

int Reap(pid_t pid) {
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace

absl::StatusOr<std::unique_ptr<PrivateServer>> PrivateServer::Start(const std::vector<std::string>& flags,
                                                                    bool with_http) {
  std::unique_ptr<PrivateServer> server(new PrivateServer());
  server->folder_ = MakeFolder();
  if (server->folder_.empty())
    return Failure("cannot make a temporary folder for the server's socket", errno);
  std::vector<std::string> command = {FindProgram(), "--exit-with-stdin", "--listen", server->address(),
                                      "--log-level=off"};
  if (with_http)
    command.insert(command.end(),
                   {"--http=127.0.0.1:0", "--create-token", "--token-file=" + server->folder_ + "/token"});
  command.insert(command.end(), flags.begin(), flags.end());
  absl::Status status = server->Spawn(std::move(command));
  if (status.ok()) status = server->WaitUntilReady();
  if (!status.ok()) return status;
  return server;
}

PrivateServer::~PrivateServer() {
  if (link_ >= 0) close(link_);
  if (pid_ > 0) Reap(pid_);
  std::error_code ignored;
  if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
}

absl::Status PrivateServer::Spawn(std::vector<std::string> command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return Failure("cannot start orrery-server", errno);
  link_ = ends[0];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);

  // In a process group of its own it does not get the terminal's Ctrl-C, so this process can wind up in
  // order.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  const int error =
      posix_spawnp(&pid_, arguments[0], &actions, &attributes, arguments.data(), Environment().data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error == 0) return absl::OkStatus();
  pid_ = -1;
  return Failure("cannot start orrery-server, which must be beside this program or on PATH", error);
}

absl::Status PrivateServer::WaitUntilReady() {
  std::string line;
  for (char letter = 0; letter != '\n' || !line.starts_with("listening on");) {
    if (letter == '\n') {
      token_ = line.substr(line.rfind(' ') + 1);
      line.clear();
    }
    letter = 0;
    const ssize_t count = read(link_, &letter, 1);
    if (count == 1 && letter != '\n') line += letter;
    if (count == 1 || (count < 0 && errno == EINTR)) continue;
    const int status = Reap(std::exchange(pid_, -1));
    const bool bad_flags = WIFEXITED(status) && WEXITSTATUS(status) == 2;
    return {bad_flags ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kUnavailable,
            "the private server did not start"};
  }
  return absl::OkStatus();
}

}  // namespace orrery
