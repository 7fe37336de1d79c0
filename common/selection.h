// The arrays and rows that a caller wants in its frames.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "orrery/v1/layout.pb.h"

namespace orrery {

struct Selection {
  // Places in the layout.
  struct Pick {
    int group = 0, array = 0;

    bool operator==(const Pick&) const = default;
  };

  std::vector<Pick> picks;
  int64_t stride = 1;
  int64_t frame_bytes = 0;  // no frame with these picks is larger on the wire

  bool operator==(const Selection&) const = default;
};

// What an empty list of names picks.
enum class Unnamed { kNothing, kDefaults };

// A name is an array's, such as "position", or "group.array", or "none". Errors name the request's field.
absl::StatusOr<Selection> Select(const v1::Layout& layout,
                                 const google::protobuf::RepeatedPtrField<std::string>& names, int64_t stride,
                                 Unnamed unnamed);

// Rows 0, stride, 2 stride, ... of an array: how many they are, and their size in bytes.
int64_t RowsAtStride(const v1::ArrayLayout& array, int64_t stride);
int64_t BytesAtStride(const v1::ArrayLayout& array, int64_t stride);

}  // namespace orrery
