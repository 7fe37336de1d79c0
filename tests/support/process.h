// Child processes with captured output.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace orrery::test {

// Only there to turn a hang into a failure.
inline constexpr std::chrono::milliseconds kDeadline = std::chrono::seconds(120);

struct ProcessOptions {
  bool keep_input_open = false;                    // otherwise its standard input is empty
  std::map<std::string, std::string> environment;  // changes to ours
};

struct ProcessResult {
  int exit_code = -1;  // 128 + the signal's number when one ended it, as in a shell
  std::string out;
  std::string err;
};

// A child in a process group of its own, which is killed with this object. Its output is read only inside the
// methods that wait. argv[0] is looked up on PATH; a program that cannot start exits with 127.
class Process {
 public:
  explicit Process(const std::vector<std::string>& argv, const ProcessOptions& options = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t pid() const { return pid_; }
  const std::string& out() const { return result_.out; }

  void Signal(int signal) const;

  // Waits until standard output holds `text`. False when it ends or the deadline passes first.
  bool WaitForOutput(const std::string& text, std::chrono::milliseconds deadline = kDeadline);

  // Waits until it has ended and its output is closed. At the deadline it is killed.
  ProcessResult Wait(std::chrono::milliseconds deadline = kDeadline);

 private:
  // Gathers output until `done`. False at the deadline.
  bool Pump(const std::function<bool()>& done, std::chrono::milliseconds deadline);
  bool Reap(int options);
  void KillGroup();

  pid_t pid_ = -1;
  int in_ = -1;
  int out_ = -1;
  int err_ = -1;
  bool ended_ = false;
  ProcessResult result_;
};

// Runs a program to its end.
ProcessResult RunProcess(const std::vector<std::string>& argv, const ProcessOptions& options = {},
                         std::chrono::milliseconds deadline = kDeadline);

// The path of one of this build's programs, such as "orrery-server".
std::string ProgramPath(const std::string& name);

// Polls until `condition` holds. False at the deadline.
bool Eventually(const std::function<bool()>& condition, std::chrono::milliseconds deadline = kDeadline);

}  // namespace orrery::test
