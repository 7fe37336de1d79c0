// A real orrery-server for one test. Name it among the test's PROGRAMS, so that it is built.
#pragma once

#include <string>
#include <vector>

#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace orrery::test {

class TestServer {
 public:
  enum class Transport { kTcp, kUnix };

  // Starts it on a free port of loopback or a new Unix socket, and waits until it listens. Throws when it
  // does not.
  explicit TestServer(const std::vector<std::string>& flags = {}, Transport transport = Transport::kTcp);

  // Ends it with SIGTERM.
  ~TestServer();

  // "127.0.0.1:41237" or "unix:/path".
  const std::string& address() const { return address_; }
  Process& process() { return process_; }

  // Sends SIGTERM and waits for the end.
  ProcessResult Stop();

 private:
  TempDir folder_;
  Process process_;
  std::string address_;
};

}  // namespace orrery::test
