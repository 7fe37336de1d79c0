#include "common/selection.h"

#include <algorithm>
#include <set>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"

namespace orrery {
namespace {

constexpr int kMaxNames = 4096;

// Tags, lengths and numbers around a name on the wire.
constexpr int64_t kFrameOverhead = 128;
constexpr int64_t kBytesOfArrayHeader = 64;
constexpr int64_t kEntryOverhead = 16;

// An error compares a name with so many at most, and lists no more.
constexpr size_t kMostCandidates = 2000;

// The names of a request. Thousands of them may meet as many arrays.
class Names {
 public:
  explicit Names(const google::protobuf::RepeatedPtrField<std::string>& names) {
    entries_.reserve(names.size());
    for (const std::string& name : names) entries_.push_back({name});
    std::ranges::sort(entries_, {}, &Entry::name);
    const auto repeats = std::ranges::unique(entries_, {}, &Entry::name);
    entries_.erase(repeats.begin(), repeats.end());
  }

  // Whether one of them picks the array. A group's name may have dots of its own.
  bool Pick(const std::string& group, const std::string& array) {
    full_name_.assign(group).append(".").append(array);
    bool is_picked = false;
    for (Entry* const entry : {Find(array), Find(full_name_)}) {
      if (entry == nullptr) continue;
      entry->has_picked = true;
      is_picked = true;
    }
    return is_picked;
  }

  bool HasPicked(std::string_view name) { return Find(name)->has_picked; }

 private:
  struct Entry {
    std::string_view name;
    bool has_picked = false;
  };

  Entry* Find(std::string_view name) {
    const auto found = std::ranges::lower_bound(entries_, name, {}, &Entry::name);
    return found != entries_.end() && found->name == name ? &*found : nullptr;
  }

  std::vector<Entry> entries_;
  std::string full_name_;
};

absl::Status NoSuchArray(const v1::Layout& layout, const std::string& name) {
  std::set<std::string> known;
  std::vector<std::string> candidates;
  for (const v1::GroupLayout& group : layout.groups()) {
    for (const v1::ArrayLayout& array : group.arrays()) {
      if (candidates.size() >= kMostCandidates) break;
      if (known.insert(array.name()).second) candidates.push_back(array.name());
      candidates.push_back(absl::StrCat(group.name(), ".", array.name()));
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat("arrays: no array is called ", Quote(name), ".", DidYouMean(name, candidates),
                   " The session has: ", known.empty() ? "none" : absl::StrJoin(known, ", "),
                   candidates.size() >= kMostCandidates ? ", ..." : ""));
}

absl::Status CheckSlice(const v1::Layout& layout, const Selection& selection) {
  const auto grid = std::ranges::find_if(layout.groups(), &v1::GroupLayout::has_grid);
  for (int axis = 0; axis < 3; ++axis) {
    const std::optional<int64_t> index = selection.slice[axis];
    if (!index) continue;
    if (grid == layout.groups().end() || grid->grid().cells_size() != 3)
      return absl::InvalidArgumentError("slice: the session has no grid");
    if (*index < 0 || *index >= grid->grid().cells(axis)) {
      return absl::InvalidArgumentError(absl::StrCat("slice: ", std::string(1, "xyz"[axis]),
                                                     " must be the index of a cell, from 0 to ",
                                                     grid->grid().cells(axis) - 1, ", not ", *index));
    }
  }
  return absl::OkStatus();
}

int64_t CountAtStride(int64_t count, int64_t stride) { return count == 0 ? 0 : (count - 1) / stride + 1; }

}  // namespace

std::pair<int64_t, int64_t> Selection::Along(int axis, int64_t cells) const {
  return {slice[axis].value_or(0), slice[axis] ? 1 : CountAtStride(cells, stride)};
}

std::vector<int64_t> Selection::ShapeOf(const v1::ArrayLayout& array) const {
  std::vector<int64_t> shape(array.shape().begin(), array.shape().end());
  for (int axis = 0; axis < std::min(array.shape_size(), array.on_grid() ? 3 : 1); ++axis)
    shape[axis] = array.on_grid() ? Along(axis, shape[axis]).second : CountAtStride(shape[axis], stride);
  return shape;
}

int64_t Selection::BytesOf(const v1::ArrayLayout& array) const {
  int64_t bytes = array.type() == v1::ELEMENT_TYPE_FLOAT64 ? 8 : 4;
  for (const int64_t extent : ShapeOf(array)) bytes *= extent;
  return bytes;
}

Selection Selection::Of(const v1::GroupLayout& group, const v1::ArrayLayout& array) const {
  Selection own{.stride = stride, .slice = slice};
  if (max_points > 0 && group.has_points() && group.points().links().empty())
    own.stride = std::max(stride, CountAtStride(array.shape(0), max_points));
  const auto cells = [&] {
    return own.Along(0, array.shape(0)).second * own.Along(1, array.shape(1)).second *
           own.Along(2, array.shape(2)).second;
  };
  while (max_points > 0 && array.on_grid() && cells() > max_points) ++own.stride;
  return own;
}

absl::StatusOr<Selection> Select(const v1::Layout& layout,
                                 const google::protobuf::RepeatedPtrField<std::string>& names, int64_t stride,
                                 Unnamed unnamed, const v1::Slice& slice, int64_t max_points) {
  if (max_points < 0)
    return absl::InvalidArgumentError(absl::StrCat("max_points: must be at least 0, not ", max_points));
  if (stride < 1) return absl::InvalidArgumentError(absl::StrCat("stride: must be at least 1, not ", stride));
  if (names.size() > kMaxNames) {
    return absl::InvalidArgumentError(
        absl::StrCat("arrays: must have at most ", kMaxNames, " names, not ", names.size()));
  }
  const bool none = names.size() == 1 && names[0] == "none";
  Names wanted(names);

  // No array has this many rows, and it keeps the solvers' arithmetic from overflowing.
  Selection selection{
      .stride = std::min(stride, int64_t{1} << 40), .max_points = max_points, .frame_bytes = kFrameOverhead};
  if (slice.has_x()) selection.slice[0] = slice.x();
  if (slice.has_y()) selection.slice[1] = slice.y();
  if (slice.has_z()) selection.slice[2] = slice.z();
  if (absl::Status status = CheckSlice(layout, selection); !status.ok()) return status;
  for (int g = 0; g < layout.groups_size(); ++g) {
    const v1::GroupLayout& group = layout.groups(g);
    selection.frame_bytes += kEntryOverhead + std::ssize(group.name());
    for (const v1::DiagnosticLayout& diagnostic : group.diagnostics()) {
      selection.frame_bytes += kEntryOverhead + std::ssize(diagnostic.name());
    }
    for (int a = 0; a < group.arrays_size() && !none; ++a) {
      const v1::ArrayLayout& array = group.arrays(a);
      if (names.empty() ? unnamed == Unnamed::kDefaults && array.sent_by_default()
                        : wanted.Pick(group.name(), array.name())) {
        selection.picks.push_back({g, a});
        v1::ArrayLayout largest = array;
        if (array.rows_vary()) largest.set_shape(0, array.most_rows());
        // With fewer rows, a smaller stride may leave up to twice as many.
        const Selection own = selection.Of(group, largest);
        selection.frame_bytes += kBytesOfArrayHeader + std::ssize(array.name()) +
                                 own.BytesOf(largest) * (array.rows_vary() && own.stride > stride ? 2 : 1);
      }
    }
  }
  for (const std::string& name : names) {
    if (!none && !wanted.HasPicked(name)) return NoSuchArray(layout, name);
  }
  return selection;
}

}  // namespace orrery
