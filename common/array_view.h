// Typed, read-only access to the arrays of a frame.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

#include "absl/status/statusor.h"
#include "orrery/v1/frame.pb.h"

namespace orrery {

// The size of the whole array that `array`'s type and shape describe, bytes. Fails when they make no sense.
absl::StatusOr<size_t> WholeArrayBytes(const v1::Array& array);

// An array as a table: its first axis is the rows, and all the others together are the columns. The array
// must outlive the view.
class ArrayView {
 public:
  // Fails unless the data is as long as type and shape say.
  static absl::StatusOr<ArrayView> Of(const v1::Array& array);

  // NOT_FOUND when the frame has no such array.
  static absl::StatusOr<ArrayView> Of(const v1::Frame& frame, const std::string& group,
                                      const std::string& array);

  v1::ElementType type() const { return type_; }
  size_t rows() const { return rows_; }
  size_t columns() const { return columns_; }
  size_t size() const { return rows_ * columns_; }

  // An element of any type. A double holds each of them exactly.
  double operator[](size_t index) const {
    if (type_ == v1::ELEMENT_TYPE_FLOAT32) return Load<float>(index);
    if (type_ == v1::ELEMENT_TYPE_FLOAT64) return Load<double>(index);
    return Load<uint32_t>(index);
  }
  double operator()(size_t row, size_t column) const { return (*this)[row * columns_ + column]; }

 private:
  ArrayView() = default;

  // Protobuf does not align its bytes.
  template <typename T>
  T Load(size_t index) const {
    T value;
    std::memcpy(&value, data_ + index * sizeof(T), sizeof(T));
    return value;
  }

  const char* data_ = nullptr;
  v1::ElementType type_ = v1::ELEMENT_TYPE_UNSPECIFIED;
  size_t rows_ = 1;
  size_t columns_ = 1;
};

}  // namespace orrery
