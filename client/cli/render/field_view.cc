#include "client/cli/render/field_view.h"

#include <cmath>

#include "common/array_view.h"

namespace orrery::render {

bool FieldView::IsField(const v1::ArrayLayout& array) {
  return array.sent_by_default() && !array.on_grid() && array.shape_size() == 3 &&
         array.type() == v1::ELEMENT_TYPE_FLOAT64;
}

FieldView::FieldView(const std::string& group, const v1::ArrayLayout& array, std::optional<Range> range)
    : group_(group), array_(array.name()), across_(array.shape(1)), up_(array.shape(2)), scale_(range) {}

absl::Status FieldView::Draw(const v1::Frame& frame, int rows, Image& image) {
  const absl::StatusOr<ArrayView> array = ArrayView::Of(frame, group_, array_);
  if (!array.ok()) return array.status();
  if (array->rows() == 0 || array->columns() != across_ * up_)
    return absl::DataLossError("a frame does not match its layout");
  std::vector<double> values(array->columns());
  for (size_t i = 0; i < values.size(); ++i) values[i] = (*array)[i];
  scale_.Observe(values, std::nullopt);

  const auto across = static_cast<double>(across_), up = static_cast<double>(up_);
  const double side = 0.96 * std::min(image.width / across, rows / up);  // Of an element, in pixels.
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const double j = (x + 0.5 - image.width / 2.0) / side + across / 2,
                   k = up / 2 - (y + 0.5 - rows / 2.0) / side;
      if (j >= 0 && j < across && k >= 0 && k < up)
        image.at(x, y) = ToPixel(
            RampColor(scale_.Position(values[static_cast<size_t>(j) * up_ + static_cast<size_t>(k)])));
    }
  }
  return absl::OkStatus();
}

}  // namespace orrery::render
