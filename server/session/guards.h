// What the threads that work for sessions have in common.
#pragma once

#include <mutex>
#include <new>
#include <string>

#include "absl/status/status.h"

namespace orrery {

// Lets go of a lock for as long as it lives.
class Unlocked {
 public:
  explicit Unlocked(std::unique_lock<std::mutex>& lock) : lock_(lock) { lock_.unlock(); }
  ~Unlocked() { lock_.lock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  std::unique_lock<std::mutex>& lock_;
};

inline absl::Status NoThread() {
  return absl::ResourceExhaustedError("the system allows the server no more threads");
}

inline absl::Status ShuttingDown() { return absl::UnavailableError("the server is shutting down"); }

// Of any exception but WorkAbandoned.
inline absl::Status StatusOf(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr
             ? absl::ResourceExhaustedError("the machine ran out of memory; lower the server's --max-memory")
             : absl::InternalError(error.what());
}

}  // namespace orrery
