// Turns Ctrl-C, SIGTERM, SIGHUP and a closed pipe into a request to stop, so that a command can wind up in
// order.
#pragma once

#include <pthread.h>

#include <atomic>
#include <stop_token>
#include <thread>

namespace orrery::cli {

// Make it before any other thread starts. A second signal ends the program at once.
class Interruption {
 public:
  // With `watch_output`, it also notices when the reader of standard output goes, though nothing is being
  // written.
  explicit Interruption(bool watch_output);
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  std::stop_token token() const { return stop_.get_token(); }

  // The signal that came, or 0.
  int signal() const { return signal_; }

 private:
  void Listen(bool watch_output);

  std::stop_source stop_;
  std::atomic<int> signal_ = 0;
  pthread_t main_thread_ = pthread_self();
  int signals_ = -1;
  int finished_ = -1;
  std::thread listener_;
};

// Ends the program as the signal would have, so that a shell's loop stops too.
[[noreturn]] void DieOf(int signal);

}  // namespace orrery::cli
