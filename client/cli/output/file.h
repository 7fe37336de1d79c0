// A file that the CLI writes. One that was there before stays whole until the new one is closed: meanwhile
// the new one is a draft beside it, NAME.part. Pipes and devices are written directly.
#pragma once

#include <sys/types.h>

#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace orrery::cli {

// Of a value of errno.
absl::Status CannotWrite(const std::string& path, int error);

class File {
 public:
  // These differ only where there is no earlier file. One that replaces another is always synced first.
  enum class Kind {
    kGrowing,  // It is valid after each record, so it is written under its own name from the start.
    kWhole,    // It gets its name when it is closed.
    kSynced,   // Likewise, and it then survives a loss of power.
  };

  // Nothing is touched before Open or the first Write.
  explicit File(std::string path, Kind kind = Kind::kWhole) : path_(std::move(path)), kind_(kind) {}

  // A write to it that blocks is given up once `stop` is triggered and a signal interrupts it.
  static File StandardOutput(std::stop_token stop);

  // Makes the folders that lead to `path`, and checks that it could be written. A file that is there stays as
  // it is.
  static absl::Status Prepare(const std::string& path);

  // Whether writing `path` would replace an earlier file.
  static bool WouldReplace(const std::string& path);

  // Removes a draft that was not closed.
  ~File();
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;

  // Write calls it. It is for libraries that write to `written_path` themselves.
  absl::Status Open();

  // Appends `record`, and then `trailer`, which the next record overwrites. After a failure, such as a full
  // disk, it holds the records before. CANCELLED when the reader of a pipe has gone.
  absl::Status Write(std::string_view record, std::string_view trailer = {});

  // Puts a draft in its place.
  absl::Status Close();

  const std::string& path() const { return path_; }
  const std::string& written_path() const { return draft_.empty() ? path_ : draft_; }

 private:
  absl::Status OpenDraft(mode_t mode);
  bool WriteAll(std::string_view bytes) const;

  std::string path_;
  Kind kind_;
  std::string target_;  // Where `path_` leads. It is empty for a pipe or a device.
  std::string draft_;   // It is empty unless a draft is being written.
  int descriptor_ = -1;
  off_t size_ = 0;  // without the trailer
  std::stop_token stop_;
};

// Writes a file at one go.
absl::Status WriteFile(const std::string& path, std::string_view bytes, File::Kind kind = File::Kind::kWhole);

}  // namespace orrery::cli
