#include "tests/support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

namespace orrery::test {
namespace {

using Clock = std::chrono::steady_clock;

std::array<int, 2> MakePipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  return ends;
}

void Close(int& fd) {
  if (fd >= 0) close(std::exchange(fd, -1));
}

std::vector<std::string> Environment(const ProcessOptions& options) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!options.environment.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : options.environment) entries.push_back(name + "=" + value);
  return entries;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// A test runner may ignore or block signals, and children would inherit that.
void ResetSignals() {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (const int number : {SIGPIPE, SIGINT, SIGTERM, SIGHUP, SIGQUIT}) std::signal(number, SIG_DFL);
}

void ReadSome(int& fd, std::string& text) {
  std::array<char, 65536> buffer{};
  const ssize_t count = read(fd, buffer.data(), buffer.size());
  if (count > 0) {
    text.append(buffer.data(), count);
  } else if (count == 0 || errno != EINTR) {
    Close(fd);
  }
}

}  // namespace

Process::Process(const std::vector<std::string>& argv, const ProcessOptions& options) {
  std::signal(SIGPIPE, SIG_IGN);  // A write to a child that has ended must not end the test.
  std::vector<std::string> arguments = argv;
  std::vector<std::string> environment = Environment(options);
  const std::vector<char*> argument_pointers = Pointers(arguments);
  const std::vector<char*> environment_pointers = Pointers(environment);
  const std::array<int, 2> in = MakePipe();
  const std::array<int, 2> out = MakePipe();
  const std::array<int, 2> err = MakePipe();
  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (pid_ == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // A test that crashes leaves nothing running.
    ResetSignals();
    dup2(in[0], STDIN_FILENO);
    dup2(out[1], STDOUT_FILENO);
    dup2(err[1], STDERR_FILENO);
    execvpe(argument_pointers[0], argument_pointers.data(), environment_pointers.data());
    _exit(127);
  }
  setpgid(pid_, pid_);
  for (const int fd : {in[0], out[1], err[1]}) close(fd);
  in_ = in[1];
  out_ = out[0];
  err_ = err[0];
  if (!options.keep_input_open) Close(in_);
}

Process::~Process() {
  KillGroup();
  Close(in_);
  Close(out_);
  Close(err_);
}

void Process::Signal(int signal) const {
  if (!ended_) kill(pid_, signal);
}

bool Process::WaitForOutput(const std::string& text, std::chrono::milliseconds deadline) {
  const auto found = [&] { return out().find(text) != std::string::npos; };
  return Pump([&] { return found() || out_ < 0; }, deadline) && found();
}

ProcessResult Process::Wait(std::chrono::milliseconds deadline) {
  if (!Pump([&] { return out_ < 0 && err_ < 0 && Reap(WNOHANG); }, deadline)) KillGroup();
  return result_;
}

bool Process::Pump(const std::function<bool()>& done, std::chrono::milliseconds deadline) {
  constexpr int kPollMilliseconds = 2;
  const Clock::time_point end = Clock::now() + deadline;
  while (!done()) {
    if (Clock::now() > end) return false;
    std::array<pollfd, 2> fds = {{{out_, POLLIN, 0}, {err_, POLLIN, 0}}};
    if (poll(fds.data(), fds.size(), kPollMilliseconds) <= 0) continue;
    if (fds[0].revents != 0) ReadSome(out_, result_.out);
    if (fds[1].revents != 0) ReadSome(err_, result_.err);
  }
  return true;
}

bool Process::Reap(int options) {
  int status = 0;
  if (!ended_ && waitpid(pid_, &status, options) == pid_) {
    ended_ = true;
    result_.exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return ended_;
}

void Process::KillGroup() {
  if (!ended_) kill(-pid_, SIGKILL);
  Reap(0);
}

ProcessResult RunProcess(const std::vector<std::string>& argv, const ProcessOptions& options,
                         std::chrono::milliseconds deadline) {
  return Process(argv, options).Wait(deadline);
}

std::string ProgramPath(const std::string& name) { return ORRERY_BIN_DIR "/" + name; }

bool Eventually(const std::function<bool()>& condition, std::chrono::milliseconds deadline) {
  const Clock::time_point end = Clock::now() + deadline;
  while (!condition()) {
    if (Clock::now() > end) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

}  // namespace orrery::test
