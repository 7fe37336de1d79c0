#include "tests/support/test_server.h"

#include <csignal>
#include <stdexcept>
#include <string_view>

namespace orrery::test {
namespace {

std::vector<std::string> Command(const std::string& address, const std::vector<std::string>& flags) {
  std::vector<std::string> command = {ProgramPath("orrery-server"), "--listen", address};
  command.insert(command.end(), flags.begin(), flags.end());
  return command;
}

}  // namespace

TestServer::TestServer(const std::vector<std::string>& flags, Transport transport)
    : process_(
          Command(transport == Transport::kTcp ? "127.0.0.1:0" : "unix:" + folder_.Path("socket"), flags)) {
  constexpr std::string_view kReady = "listening on ";
  if (!process_.WaitForOutput("\n") || !process_.out().starts_with(kReady)) {
    throw std::runtime_error("orrery-server did not start: " + Stop().err);
  }
  address_ = process_.out().substr(kReady.size(), process_.out().find('\n') - kReady.size());
}

TestServer::~TestServer() { Stop(); }

ProcessResult TestServer::Stop() {
  process_.Signal(SIGTERM);
  return process_.Wait();
}

}  // namespace orrery::test
