// Many runs of bytes that grow side by side, for formats that want each in one piece. They wait in a file
// with no name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace orrery::cli {

class Spool {
 public:
  // It lies beside `path`, since the temporary folder may be in memory.
  explicit Spool(std::string path) : path_(std::move(path)) {}
  ~Spool();
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;

  size_t AddRun();
  void Append(size_t run, std::string_view bytes);

  // The first failure.
  const absl::Status& status() const { return status_; }

  // In pieces of a few megabytes.
  absl::Status Read(size_t run, absl::FunctionRef<absl::Status(std::string_view)> take);

 private:
  // On disk, a run is a chain of pieces, each after one of these.
  struct Link {
    int64_t next = -1, size = 0;
  };
  struct Run {
    std::string fresh;
    int64_t first = -1, last = -1;
  };

  void Flush();
  void Put(const void* bytes, size_t size, int64_t at);
  void Fail();

  std::string path_;
  int descriptor_ = -1;
  std::vector<Run> runs_;
  size_t fresh_bytes_ = 0;
  int64_t end_ = 0;
  absl::Status status_;
};

}  // namespace orrery::cli
