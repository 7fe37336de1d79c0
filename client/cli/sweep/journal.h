// The finished cases of a sweep, kept in a file so that it can go on after any interruption.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace orrery::cli {

struct Outcome {
  std::string status, error, hash;
  std::vector<std::pair<std::string, std::string>> numbers;  // the columns of a frame's CSV
};
using Outcomes = std::map<int64_t, Outcome>;

class Journal {
 public:
  // Of the sweep whose first --out is `table`.
  static std::string PathBeside(const std::string& table) { return table + ".progress"; }

  Journal() = default;
  ~Journal();
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  // Reads what is there, if it is of the sweep with this fingerprint, and refuses it if not. Without this, it
  // keeps no file.
  absl::Status Open(const std::string& path, const std::string& fingerprint);

  // Any thread may call these two.
  absl::Status Add(int64_t index, Outcome outcome);
  int64_t size() const;

  const Outcomes& outcomes() const { return outcomes_; }
  void Remove() const;

 private:
  absl::Status Append(const std::string& line) const;

  mutable std::mutex mutex_;
  std::string path_;
  int descriptor_ = -1;
  Outcomes outcomes_;
};

}  // namespace orrery::cli
