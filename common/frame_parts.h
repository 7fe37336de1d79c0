// A frame as the messages of a stream, each small enough for any client. See Frame in frame.proto.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "orrery/v1/frame.pb.h"

namespace orrery {

// Array data in one part, bytes. A multiple of every element's size.
inline constexpr size_t kFramePartBytes = size_t{1} << 20U;

// Cuts a whole frame into parts, one at a time, in order of group and array name. With their names, a part's
// arrays take about `part_bytes`. Diagnostics come first, and take up to twice that beside them.
class FrameSplitter {
 public:
  explicit FrameSplitter(std::shared_ptr<const v1::Frame> frame, size_t part_bytes = kFramePartBytes);

  bool done() const { return started_ && next_group_ == frame_->groups().end() && next_ == arrays_.size(); }

  // Replaces `part` with the next one.
  void Next(v1::Frame& part, bool with_arrays = true);

 private:
  struct Entry {
    const std::string* group;
    const std::string* name;
    const v1::Array* array;
  };

  void AddDiagnostics(v1::Frame& part);
  void AddArrays(v1::Frame& part);

  std::shared_ptr<const v1::Frame> frame_;
  size_t part_bytes_;
  std::vector<Entry> arrays_;
  bool started_ = false;
  google::protobuf::Map<std::string, v1::Group>::const_iterator next_group_;  // Its diagnostics come next.
  size_t next_ = 0;                                                           // in arrays_
  size_t offset_ = 0;                                                         // in that array's data
};

// Puts the parts of a stream together again.
class FrameJoiner {
 public:
  // Returns the whole frame when `part` is its last, and nothing before. Fails when a part does not continue
  // the ones before it, or when a finished array is not as long as its shape says.
  absl::StatusOr<std::optional<v1::Frame>> Add(v1::Frame part);

 private:
  std::optional<v1::Frame> frame_;
};

}  // namespace orrery
