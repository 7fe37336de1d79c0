#include "client/cli/interruption.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

namespace orrery::cli {
namespace {

// After a request to stop, a write that nobody reads is interrupted with this signal, this often.
constexpr int kNudge = SIGUSR1;
constexpr int kNudgeMs = 500;

}  // namespace

Interruption::Interruption(bool watch_output) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGINT);
  sigaddset(&set, SIGTERM);
  // nohup has the program ignore it.
  if (struct sigaction hangup{}; sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
    sigaddset(&set, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  // A limit on the size of files then fails a write as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  struct sigaction nudge {};
  nudge.sa_handler = [](int /*signal*/) {};
  sigaction(kNudge, &nudge, nullptr);

  signals_ = signalfd(-1, &set, SFD_CLOEXEC);
  finished_ = eventfd(0, EFD_CLOEXEC);
  listener_ = std::thread(&Interruption::Listen, this, watch_output);
}

Interruption::~Interruption() {
  eventfd_write(finished_, 1);
  listener_.join();
  close(finished_);
  close(signals_);
}

void Interruption::Listen(bool watch_output) {
  std::array<pollfd, 3> events = {
      {{finished_, POLLIN, 0}, {signals_, POLLIN, 0}, {watch_output ? STDOUT_FILENO : -1, 0, 0}}};
  // Some programs, such as timeout, send their signal twice. Only one that comes after a pause counts as a
  // second.
  bool paused = false;
  while (true) {
    const int ready = poll(events.data(), events.size(), stop_.stop_requested() ? kNudgeMs : -1);
    if (ready < 0) continue;
    if (ready == 0) {
      paused = true;
      pthread_kill(main_thread_, kNudge);
      continue;
    }
    if (events[0].revents != 0) return;
    if (signalfd_siginfo info{}; events[1].revents != 0 && read(signals_, &info, sizeof(info)) > 0) {
      if (paused) DieOf(static_cast<int>(info.ssi_signo));
      signal_ = static_cast<int>(info.ssi_signo);
    }
    events[2].fd = -1;
    stop_.request_stop();
  }
}

void DieOf(int signal) {
  std::signal(signal, SIG_DFL);
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  std::raise(signal);
  std::_Exit(128 + signal);
}

}  // namespace orrery::cli
