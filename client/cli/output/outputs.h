// Everything that a command does with its frames.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "client/cli/output/sink.h"
#include "client/cli/render/painter.h"

namespace orrery::cli {

struct OutputOptions {
  bool jsonl = false;  // to standard output
  std::vector<std::string>
      arrays;  // for JSON lines and exports, as a request names them; empty means the default ones
  std::vector<std::string> paths;
  bool surface = false;
  int64_t stride = 1;
  v1::Slice slice;
  render::Style style;
  double frames_per_second = 25;
};

class Outputs {
 public:
  // Checks what can be checked without a scene.
  static absl::Status Check(const OutputOptions& options);

  // Makes folders, but touches no file before the first frame.
  static absl::StatusOr<std::unique_ptr<Outputs>> Open(const OutputOptions& options, const v1::Layout& layout,
                                                       const std::stop_token& stop);

  // For the request: just what the outputs need.
  google::protobuf::RepeatedPtrField<std::string> NeededArrays() const;

  absl::Status Add(const v1::Layout& layout, v1::Frame frame);

  // Puts the files in their places. If a failed write has cut the run short, all earlier files stay.
  absl::Status Finish();

  int64_t frames() const { return frames_; }
  const v1::Layout& layout() const { return layout_; }
  const v1::Frame& last() const { return last_; }

 private:
  struct Output {
    std::unique_ptr<Sink> sink;
    bool replaces_file = false;
  };

  Outputs() = default;
  void WarnOfValuesThatAreNotFinite();
  absl::Status Offer(absl::Status (Sink::*method)(const Shot&));

  std::vector<std::string> json_arrays_;  // as "group.array"
  std::vector<std::string> series_arrays_, export_arrays_;
  std::optional<render::Painter> painter_;
  std::vector<Output> outputs_;
  std::set<std::string> not_finite_;  // The arrays that have had their warning.
  bool has_failed_write_ = false;
  int64_t frames_ = 0;
  v1::Layout layout_;
  v1::Frame last_;
  std::optional<absl::StatusOr<render::Image>> picture_;  // of last_
  std::optional<Surfaces> surfaces_;                      // likewise
};

}  // namespace orrery::cli
