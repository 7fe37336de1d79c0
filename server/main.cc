// orrery-server: flags and wiring.
#include <malloc.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>

#include "common/text/byte_size.h"
#include "common/text/quote.h"
#include "server/machine.h"
#include "server/physics/core/simd_target.h"
#include "server/rpc/rpc_server.h"
#include "server/session/service.h"

namespace orrery {
namespace {

constexpr int kBadInput = 2;
constexpr int kCannotListen = 4;
constexpr int kMaxThreads = 1024;

struct Flags {
  std::string listen = "127.0.0.1:50051";
  std::string simd = "auto";
  std::string max_memory;
  bool exit_with_stdin = false;
  ServiceOptions service;
};

void Declare(CLI::App& app, Flags& flags) {
  app.set_version_flag("--version", "orrery-server " ORRERY_VERSION);
  app.add_option("--listen", flags.listen, "HOST:PORT or unix:PATH. Port 0 picks a free one")
      ->type_name("ADDR")
      ->capture_default_str();
  app.add_option("--threads", flags.service.threads, "Cores that all sessions share (default: all)")
      ->type_name("N")
      ->check(CLI::Range(1, kMaxThreads).description(""));
  app.add_option("--simd", flags.simd, "Instruction set: auto, avx512, avx2, sse4, neon or scalar")
      ->type_name("TARGET")
      ->capture_default_str();
  app.add_option("--max-memory", flags.max_memory,
                 "Memory for all sessions (default: 4GiB, or 3/4 of the machine's if less)")
      ->type_name("SIZE");
  app.add_option("--max-sessions", flags.service.max_sessions, "Sessions at a time")
      ->type_name("N")
      ->check(CLI::Range(1, 1'000'000).description(""))
      ->capture_default_str();
  app.add_flag("--exit-with-stdin", flags.exit_with_stdin,
               "End when standard input closes, as it does when a parent dies");
  app.footer(
      "Examples:\n"
      "  orrery-server                                         this machine only\n"
      "  orrery-server --listen 0.0.0.0:50051 --max-memory 16GiB   anyone who can reach the port");
}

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
int CatchStopSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signalfd(-1, &signals, SFD_CLOEXEC);
}

void WaitForStop(int signals, bool exit_with_stdin) {
  std::array<pollfd, 2> events = {{{signals, POLLIN, 0}, {exit_with_stdin ? STDIN_FILENO : -1, POLLIN, 0}}};
  std::array<char, 4096> ignored{};
  while (true) {
    if (poll(events.data(), events.size(), -1) <= 0) continue;
    if (events[0].revents != 0 || read(STDIN_FILENO, ignored.data(), ignored.size()) <= 0) return;
  }
}

int Serve(Flags& flags) {
  if (const absl::Status status = PinSimdTarget(flags.simd); !status.ok())
    return Complain(kBadInput, "--simd", status);
  if (!flags.max_memory.empty()) {
    const absl::StatusOr<int64_t> bytes = ParseByteSize(flags.max_memory);
    if (!bytes.ok()) return Complain(kBadInput, "--max-memory", bytes.status());
    flags.service.max_memory_bytes = *bytes;
  }
  // Large arrays go straight back to the system, and the parts of frames are reused without page faults.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);

  const int signals = CatchStopSignals();
  Service service(flags.service);
  const auto server = RpcServer::Start(flags.listen, service, flags.service.threads);
  if (!server.ok()) {
    return Complain(absl::IsInvalidArgument(server.status()) ? kBadInput : kCannotListen, "--listen",
                    server.status());
  }
  std::cout << "listening on " << (*server)->address() << std::endl;
  WaitForStop(signals, flags.exit_with_stdin);
  return 0;
}

int Main(int argc, char** argv) {
  Flags flags;
  flags.service.threads = std::min(UsableCores(), kMaxThreads);
  flags.service.max_memory_bytes = std::min(flags.service.max_memory_bytes, UsableMemory() / 4 * 3);
  CLI::App app("Hosts Orrery's simulation sessions over gRPC.", "orrery-server");
  Declare(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::cerr << "orrery-server: " << Printable(error.what()) << "\nTry orrery-server --help.\n";
    return kBadInput;
  }
  RestartWithShortSpins(argv);
  return Serve(flags);
}

}  // namespace
}  // namespace orrery

int main(int argc, char** argv) { return orrery::Main(argc, argv); }
