// orrery-server: wiring, and signals.
#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>

#include "common/text/quote.h"
#include "server/flags.h"
#include "server/http/http_server.h"
#include "server/physics/math/simd_target.h"
#include "server/rpc/listen_address.h"
#include "server/rpc/rpc_server.h"
#include "server/session/service.h"

namespace orrery {
namespace {

int Complain(int exit_code, const std::string& flag, const absl::Status& status) {
  std::cerr << "orrery-server: " << flag << ": " << status.message() << '\n';
  return exit_code;
}

// libgomp's idle threads spin for milliseconds unless this is set, and it reads it before main.
void RestartWithShortSpins(char** argv) {
  if (std::getenv("GOMP_SPINCOUNT") != nullptr || std::getenv("OMP_WAIT_POLICY") != nullptr) return;
  std::error_code error;
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe", error);
  if (!error && setenv("GOMP_SPINCOUNT", "3000", 1) == 0) execv(self.c_str(), argv);
}

// Must come before any thread starts, so that all of them inherit the mask.
int CatchSignals(bool has_tokens) {
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (has_tokens || hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // nohup ignores it
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signalfd(-1, &signals, SFD_CLOEXEC);
}

// Each caller takes a descriptor, and the usual soft limit is 1,024.
void AllowManyCallers() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void WaitForStop(int signals, bool exit_with_stdin, Service& service) {
  std::array<pollfd, 2> events = {{{signals, POLLIN, 0}, {exit_with_stdin ? STDIN_FILENO : -1, POLLIN, 0}}};
  std::array<char, 4096> ignored{};
  while (true) {
    if (poll(events.data(), events.size(), -1) <= 0) continue;
    if (events[1].revents != 0 && read(STDIN_FILENO, ignored.data(), ignored.size()) <= 0) return;
    signalfd_siginfo signal{};
    if (events[0].revents == 0 || read(signals, &signal, sizeof(signal)) <= 0) continue;
    if (signal.ssi_signo != SIGHUP || service.options().token_file.empty()) return;
    const absl::Status status = service.ReadTokens();
    status.ok() ? Log(LogLevel::kInfo, "tokens_read")
                : Log(LogLevel::kError, "tokens_not_read", {{"cause", std::string(status.message())}});
  }
}

int CannotListen(const char* flag, const absl::Status& status) {
  return Complain(absl::IsInvalidArgument(status) ? kBadInput : kCannotListen, flag, status);
}

// Before the sessions are read, which may take a while.
std::optional<int> CheckAddress(const Flags& flags, const char* flag, const std::string& address) {
  if (address.empty()) return std::nullopt;
  if (const absl::Status status = rpc::CheckListenAddress(address); !status.ok())
    return CannotListen(flag, status);
  if (rpc::IsLoopback(address)) return std::nullopt;
  if (flags.service.token_file.empty() && !flags.service.allow_anonymous) {
    return Complain(
        kBadInput, flag,
        absl::InvalidArgumentError(
            "other machines can reach " + Quote(address, 200) +
            ", and anyone there could use the server. Give it a --token-file, or --allow-anonymous"));
  }
  if (flags.tls_cert.empty())
    Log(LogLevel::kWarning, "no_tls",
        {{"address", address}, {"cause", "tokens and data cross the network in the clear; see --tls-cert"}});
  return std::nullopt;
}

int Serve(const Flags& flags, int signals) {
  if (const absl::Status status = PinSimdTarget(flags.simd); !status.ok())
    return Complain(kBadInput, "--simd", status);
  if (const std::optional<int> exit_code = CheckAddress(flags, "--listen", flags.listen)) return *exit_code;
  if (const std::optional<int> exit_code = CheckAddress(flags, "--http", flags.http)) return *exit_code;
  std::optional<TlsFiles> tls;
  if (!flags.tls_cert.empty()) {
    const absl::StatusOr<TlsFiles> files = TlsFiles::Read(flags.tls_cert, flags.tls_key);
    if (!files.ok()) return Complain(kBadInput, "--tls-cert, --tls-key", files.status());
    tls = *files;
  }
  if (flags.create_token) {
    const absl::StatusOr<std::string> token = CreateTokenFile(flags.service.token_file);
    if (!token.ok()) return Complain(kBadInput, "--create-token", token.status());
    if (!token->empty()) std::cout << "new token, shown only now: " << *token << std::endl;
  }

  Service service(flags.service);
  if (const absl::Status status = service.ReadTokens(); !status.ok())
    return Complain(kBadInput, "--token-file", status);
  if (const absl::Status status = service.Start(); !status.ok())
    return Complain(kBadInput, "--data-dir", status);
  const auto http = flags.http.empty() ? std::unique_ptr<HttpServer>()
                                       : HttpServer::Bind(flags.http, flags.origins, tls, service);
  if (!http.ok()) return CannotListen("--http", http.status());
  if (*http) service.SetWebUrl((*http)->url());
  auto server = RpcServer::Start(flags.listen, tls, service);
  if (!server.ok()) return CannotListen("--listen", server.status());

  if (*http) (*http)->Serve((*server)->InnerChannel());

  Log(LogLevel::kInfo, "started",
      {{"version", ORRERY_VERSION},
       {"address", (*server)->address()},
       {"simd", CurrentSimdTarget()},
       {"threads", int64_t{flags.service.threads}},
       {"max_memory_bytes", flags.service.all.memory_bytes}});
  std::cout << "listening on " + (*server)->address() + (*http ? "\nserving " + (*http)->url() : "")
            << std::endl;
  WaitForStop(signals, flags.exit_with_stdin, service);
  Log(LogLevel::kInfo, "stopping");
  if (*http) (*http)->RefuseCalls();
  server->reset();
  const absl::Status kept = service.Close();
  return kept.ok() ? 0 : Complain(kNotKept, "--data-dir", kept);
}

int Main(int argc, char** argv) {
  Flags flags;
  if (const std::optional<int> exit_code = ParseFlags(argc, argv, flags)) return *exit_code;
  RestartWithShortSpins(argv);
  // Large arrays go straight back to the system, and the parts of frames are reused without page faults.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  AllowManyCallers();
  const int signals = CatchSignals(!flags.service.token_file.empty());
  StartLog(flags.log_level);
  const int exit_code = Serve(flags, signals);
  if (!FlushLog()) std::_Exit(exit_code);
  return exit_code;
}

}  // namespace
}  // namespace orrery

int main(int argc, char** argv) { return orrery::Main(argc, argv); }
