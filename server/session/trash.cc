#include "server/session/trash.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "server/session/secrets.h"

namespace orrery {
namespace {

constexpr const char* kEnding = ".trash";

// Larger files, and more of them, are unlinked at once. That bounds the room that the trash takes.
constexpr off_t kLargestFile = 64 << 10;
constexpr size_t kMostFiles = 50'000;

// While files keep coming, unlinking would only slow their senders down. It waits for a pause of this length,
// unless the trash is half full.
constexpr std::chrono::milliseconds kPause{20};

}  // namespace

Trash::Trash(std::string folder) : folder_(std::move(folder)) {
  const MutexLock lock(mutex_);
  std::error_code error;
  for (std::filesystem::directory_iterator file(folder_, error), end; file != end; file.increment(error)) {
    if (file->path().extension() == kEnding && IsRandomSecret(file->path().stem().string()))
      paths_.push_back(file->path());
  }
  thread_ = std::thread(&Trash::Serve, this);
}

Trash::~Trash() {
  {
    const MutexLock lock(mutex_);
    is_closing_ = true;
  }
  woken_.NotifyAll();
  thread_.join();
}

bool Trash::Remove(const std::string& path) {
  struct stat file {};
  if (lstat(path.c_str(), &file) != 0) return false;
  if (S_ISREG(file.st_mode) && file.st_size <= kLargestFile) {
    std::string waiting = folder_ + "/" + RandomSecret() + kEnding;
    const MutexLock lock(mutex_);
    if (paths_.size() < kMostFiles && rename(path.c_str(), waiting.c_str()) == 0) {
      paths_.push_back(std::move(waiting));
      last_added_ = Clock::now();
      if (paths_.size() == 1) woken_.NotifyAll();
      return true;
    }
  }
  return unlink(path.c_str()) == 0;
}

void Trash::Serve() {
  const MutexLock lock(mutex_);
  while (!is_closing_) {
    if (paths_.empty()) {
      woken_.Wait(mutex_);
      continue;
    }
    if (paths_.size() < kMostFiles / 2 && Clock::now() < last_added_ + kPause) {
      woken_.WaitUntil(mutex_, last_added_ + kPause);
      continue;
    }
    const std::string path = std::move(paths_.front());
    paths_.pop_front();
    const MutexUnlock unlock(mutex_);
    unlink(path.c_str());
  }
}

}  // namespace orrery
