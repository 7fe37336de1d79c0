// The arrays and rows that a caller wants in its frames.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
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

  // The first and the count of what it takes of so many cells along an axis of a grid.
  std::pair<int64_t, int64_t> Along(int axis, int64_t cells) const;

  // Of an array, as a frame has it.
  std::vector<int64_t> ShapeOf(const v1::ArrayLayout& array) const;
  int64_t BytesOf(const v1::ArrayLayout& array) const;

  // The stride and the slice for one array, whose shape must be its present one.
  Selection Of(const v1::GroupLayout& group, const v1::ArrayLayout& array) const;

  std::vector<Pick> picks;
  int64_t stride = 1, max_points = 0;
  std::array<std::optional<int64_t>, 3> slice;
  int64_t frame_bytes = 0;  // no frame with these picks is larger on the wire

  bool operator==(const Selection&) const = default;
};

// What an empty list of names picks.
enum class Unnamed { kNothing, kDefaults };

// A name is an array's, such as "position", or "group.array", or "none". Errors name the request's field.
absl::StatusOr<Selection> Select(const v1::Layout& layout,
                                 const google::protobuf::RepeatedPtrField<std::string>& names, int64_t stride,
                                 Unnamed unnamed, const v1::Slice& slice = v1::Slice::default_instance(),
                                 int64_t max_points = 0);

}  // namespace orrery
