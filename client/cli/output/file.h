// A file that is written in whole records, so that it is valid whenever the program stops.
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
  // The file is made, or emptied, by the first Write.
  explicit File(std::string path) : path_(std::move(path)) {}

  // A write to it that blocks is given up once `stop` is triggered and a signal interrupts it.
  static File StandardOutput(std::stop_token stop);

  // Makes the folders that lead to `path`, and checks that it could be written. A file that is there stays as
  // it is.
  static absl::Status Prepare(const std::string& path);

  ~File();
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;

  // Appends `record`, and then `trailer`, which the next record overwrites. After a failure, such as a full
  // disk, the file is as it was before. CANCELLED when the reader of a pipe has gone.
  absl::Status Write(std::string_view record, std::string_view trailer = {});

  const std::string& path() const { return path_; }

 private:
  bool WriteAll(std::string_view bytes) const;

  std::string path_;
  int descriptor_ = -1;
  off_t size_ = 0;  // without the trailer
  std::stop_token stop_;
};

}  // namespace orrery::cli
