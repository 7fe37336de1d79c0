#include "common/array_view.h"

#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text/quote.h"

namespace orrery {

static_assert(std::endian::native == std::endian::little, "Arrays travel as little-endian bytes.");

absl::StatusOr<size_t> WholeArrayBytes(const v1::Array& array) {
  if (array.type() == v1::ELEMENT_TYPE_UNSPECIFIED || !v1::ElementType_IsValid(array.type())) {
    return absl::DataLossError(absl::StrCat("an array has the unknown element type ", array.type()));
  }
  int64_t bytes = array.type() == v1::ELEMENT_TYPE_FLOAT64 ? 8 : 4;
  for (const int64_t extent : array.shape()) {
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes)) {
      return absl::DataLossError(
          absl::StrCat("an array has the impossible shape [", absl::StrJoin(array.shape(), ", "), "]"));
    }
  }
  return static_cast<size_t>(bytes);
}

absl::StatusOr<ArrayView> ArrayView::Of(const v1::Array& array) {
  const absl::StatusOr<size_t> bytes = WholeArrayBytes(array);
  if (!bytes.ok()) return bytes.status();
  if (*bytes != array.data().size()) {
    return absl::DataLossError(absl::StrCat("an array of shape [", absl::StrJoin(array.shape(), ", "),
                                            "] has ", array.data().size(), " bytes instead of ", *bytes));
  }
  ArrayView view;
  view.data_ = array.data().data();
  view.type_ = array.type();
  if (array.shape_size() > 0) view.rows_ = array.shape(0);
  for (int axis = 1; axis < array.shape_size(); ++axis) view.columns_ *= array.shape(axis);
  return view;
}

absl::StatusOr<ArrayView> ArrayView::Of(const v1::Frame& frame, const std::string& group,
                                        const std::string& array) {
  if (const auto found = frame.groups().find(group); found != frame.groups().end()) {
    const auto& arrays = found->second.arrays();
    if (const auto named = arrays.find(array); named != arrays.end()) return Of(named->second);
  }
  return absl::NotFoundError(
      absl::StrCat("the frame has no array ", Quote(array), " in group ", Quote(group)));
}

}  // namespace orrery
