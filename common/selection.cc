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
constexpr int64_t kArrayOverhead = 64;
constexpr int64_t kEntryOverhead = 16;

// A group's name may have dots of its own.
bool Names(std::string_view name, const std::string& group, const std::string& array) {
  return name == array || (name.size() == group.size() + 1 + array.size() && name.starts_with(group) &&
                           name[group.size()] == '.' && name.ends_with(array));
}

absl::Status CheckName(const v1::Layout& layout, const std::string& name) {
  std::set<std::string> known;
  std::vector<std::string> candidates;
  for (const v1::GroupLayout& group : layout.groups()) {
    for (const v1::ArrayLayout& array : group.arrays()) {
      if (Names(name, group.name(), array.name())) return absl::OkStatus();
    }
  }
  for (const v1::GroupLayout& group : layout.groups()) {
    for (const v1::ArrayLayout& array : group.arrays()) {
      if (known.insert(array.name()).second) candidates.push_back(array.name());
      candidates.push_back(absl::StrCat(group.name(), ".", array.name()));
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat("arrays: no array is called ", Quote(name), ".", DidYouMean(name, candidates),
                   " The session has: ", known.empty() ? "none" : absl::StrJoin(known, ", ")));
}

}  // namespace

int64_t RowsAtStride(const v1::ArrayLayout& array, int64_t stride) {
  return array.shape(0) == 0 ? 0 : (array.shape(0) - 1) / stride + 1;
}

int64_t BytesAtStride(const v1::ArrayLayout& array, int64_t stride) {
  int64_t bytes = RowsAtStride(array, stride) * (array.type() == v1::ELEMENT_TYPE_FLOAT64 ? 8 : 4);
  for (int axis = 1; axis < array.shape_size(); ++axis) bytes *= array.shape(axis);
  return bytes;
}

absl::StatusOr<Selection> Select(const v1::Layout& layout,
                                 const google::protobuf::RepeatedPtrField<std::string>& names, int64_t stride,
                                 Unnamed unnamed) {
  if (stride < 1) return absl::InvalidArgumentError(absl::StrCat("stride: must be at least 1, not ", stride));
  if (names.size() > kMaxNames) {
    return absl::InvalidArgumentError(
        absl::StrCat("arrays: must have at most ", kMaxNames, " names, not ", names.size()));
  }
  const bool none = names.size() == 1 && names[0] == "none";
  for (int i = 0; i < names.size() && !none; ++i) {
    if (absl::Status status = CheckName(layout, names[i]); !status.ok()) return status;
  }

  // No array has this many rows, and it keeps the solvers' arithmetic from overflowing.
  Selection selection{.stride = std::min(stride, int64_t{1} << 40), .frame_bytes = kFrameOverhead};
  for (int g = 0; g < layout.groups_size(); ++g) {
    const v1::GroupLayout& group = layout.groups(g);
    selection.frame_bytes += kEntryOverhead + std::ssize(group.name());
    for (const v1::DiagnosticLayout& diagnostic : group.diagnostics()) {
      selection.frame_bytes += kEntryOverhead + std::ssize(diagnostic.name());
    }
    for (int a = 0; a < group.arrays_size() && !none; ++a) {
      const v1::ArrayLayout& array = group.arrays(a);
      const auto names_it = [&](const std::string& name) { return Names(name, group.name(), array.name()); };
      if (names.empty() ? unnamed == Unnamed::kDefaults && array.sent_by_default()
                        : std::any_of(names.begin(), names.end(), names_it)) {
        selection.picks.push_back({g, a});
        selection.frame_bytes +=
            kArrayOverhead + std::ssize(array.name()) + BytesAtStride(array, selection.stride);
      }
    }
  }
  return selection;
}

}  // namespace orrery
