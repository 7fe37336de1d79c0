#include "common/frame_parts.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/array_view.h"
#include "common/text/quote.h"

namespace orrery {
namespace {

constexpr size_t kLargestElement = 8;

// Tags, lengths and numbers around a name on the wire.
constexpr size_t kArrayOverhead = 80, kDiagnosticOverhead = 16;

absl::Status Append(v1::Frame& part, v1::Frame& frame) {
  if (part.step() != frame.step()) {
    return absl::DataLossError(
        absl::StrCat("a part of step ", part.step(), " came before step ", frame.step(), " was complete"));
  }
  for (auto& [group_name, group] : *part.mutable_groups()) {
    v1::Group& whole_group = (*frame.mutable_groups())[group_name];
    whole_group.mutable_diagnostics()->insert(group.diagnostics().begin(), group.diagnostics().end());
    auto& arrays = *whole_group.mutable_arrays();
    for (auto& [name, piece] : *group.mutable_arrays()) {
      v1::Array& whole = arrays[name];
      if (piece.offset() != static_cast<int64_t>(whole.data().size())) {
        return absl::DataLossError(absl::StrCat("a part of array ", Quote(name), " is missing or repeated"));
      }
      if (piece.offset() == 0) {
        whole = std::move(piece);
      } else {
        whole.mutable_data()->append(piece.data());
      }
    }
  }
  frame.set_more(part.more());
  return absl::OkStatus();
}

absl::Status CheckArrays(const v1::Frame& frame) {
  for (const auto& [group_name, group] : frame.groups()) {
    for (const auto& [name, array] : group.arrays()) {
      if (const auto view = ArrayView::Of(array); !view.ok()) return view.status();
    }
  }
  return absl::OkStatus();
}

}  // namespace

FrameSplitter::FrameSplitter(std::shared_ptr<const v1::Frame> frame, size_t part_bytes)
    : frame_(std::move(frame)),
      part_bytes_(std::max(part_bytes, kLargestElement)),
      next_group_(frame_->groups().begin()) {
  for (const auto& [group_name, group] : frame_->groups()) {
    for (const auto& [name, array] : group.arrays()) arrays_.push_back({&group_name, &name, &array});
  }
  std::ranges::sort(arrays_, {}, [](const Entry& entry) { return std::tie(*entry.group, *entry.name); });
}

void FrameSplitter::Next(v1::Frame& part, bool with_arrays) {
  part.Clear();
  part.set_step(frame_->step());
  part.set_time(frame_->time());
  part.set_hash(frame_->hash());
  part.set_compute_seconds(frame_->compute_seconds());
  part.set_layout_version(frame_->layout_version());
  if (!started_) part.set_recovery_warning(frame_->recovery_warning());
  started_ = true;
  AddDiagnostics(part);
  if (with_arrays) AddArrays(part);
  part.set_more(!done());
}

// No group has enough of them to fill a part, so each group's stay together.
void FrameSplitter::AddDiagnostics(v1::Frame& part) {
  for (size_t bytes = 0; next_group_ != frame_->groups().end(); ++next_group_) {
    const auto& [name, group] = *next_group_;
    bytes += kDiagnosticOverhead + name.size();
    for (const auto& diagnostic : group.diagnostics()) bytes += kDiagnosticOverhead + diagnostic.first.size();
    if (bytes > 2 * part_bytes_ && !part.groups().empty()) return;
    *(*part.mutable_groups())[name].mutable_diagnostics() = group.diagnostics();
  }
}

void FrameSplitter::AddArrays(v1::Frame& part) {
  for (size_t room = part_bytes_; room >= kLargestElement && next_ < arrays_.size();) {
    const auto& [group, name, whole] = arrays_[next_];
    const size_t bytes = std::min(whole->data().size() - offset_, room - room % kLargestElement);
    v1::Array& piece = (*(*part.mutable_groups())[*group].mutable_arrays())[*name];
    piece.set_type(whole->type());
    *piece.mutable_shape() = whole->shape();
    piece.set_offset(static_cast<int64_t>(offset_));
    piece.mutable_data()->assign(whole->data(), offset_, bytes);
    room -= std::min(room, bytes + kArrayOverhead + group->size() + name->size());
    offset_ += bytes;
    if (offset_ == whole->data().size()) {
      ++next_;
      offset_ = 0;
    }
  }
}

absl::StatusOr<std::optional<v1::Frame>> FrameJoiner::Add(v1::Frame part) {
  std::optional<v1::Frame> frame = std::exchange(frame_, std::nullopt);
  if (!frame) {
    frame = std::move(part);
  } else if (absl::Status appended = Append(part, *frame); !appended.ok()) {
    return appended;
  }
  if (frame->more()) {
    frame_ = std::move(frame);
    return std::optional<v1::Frame>();
  }
  if (absl::Status checked = CheckArrays(*frame); !checked.ok()) return checked;
  return frame;
}

}  // namespace orrery
