// The drawer for an array of equations with two axes: a coloured sheet, with its first axis to the right.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/render/caption.h"
#include "orrery/v1/frame.pb.h"
#include "orrery/v1/layout.pb.h"

namespace orrery::render {

class FieldView {
 public:
  static bool IsField(const v1::ArrayLayout& array);

  FieldView(const std::string& group, const v1::ArrayLayout& array, std::optional<Range> range);

  std::string NeededArray() const { return group_ + "." + array_; }

  // Its height over its width.
  double Aspect() const { return static_cast<double>(up_) / static_cast<double>(across_); }

  // Draws the first copy as large as the top `rows` of the picture allow.
  absl::Status Draw(const v1::Frame& frame, int rows, Image& image);

  Caption::Ramp Key() const { return {array_, "", scale_.range()}; }

 private:
  std::string group_, array_;
  size_t across_, up_;
  ColorScale scale_;
};

}  // namespace orrery::render
