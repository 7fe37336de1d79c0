// Files that are read whole, or that must be whole after a crash. Errors name the file and the cause.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace orrery {

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t most = SIZE_MAX);

// Makes the contents of a file, or the names in a folder, last through a loss of power.
absl::Status Sync(const std::string& path);

absl::Status Rename(const std::string& from, const std::string& to);

// A new file that is removed again unless it is closed whole.
class Draft {
 public:
  Draft(std::string path, mode_t mode);
  ~Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  // The first failure, also that of opening it, is returned by every later call.
  absl::Status Write(std::string_view bytes);
  absl::Status Close();

  // Closes it, and puts it in the place of `target`, which has its old contents or the new ones at any
  // moment.
  absl::Status Replace(const std::string& target);

 private:
  std::string path_;
  int descriptor_;
  absl::Status status_;
};

// A name beside `path` for a Draft of it.
std::string DraftPath(const std::string& path);

absl::Status ReplaceFile(const std::string& path, std::string_view bytes, mode_t mode);

}  // namespace orrery
