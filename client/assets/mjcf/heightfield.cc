#include "client/assets/mjcf/heightfield.h"

#include <png.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "client/assets/files.h"

namespace orrery::assets::mjcf {
namespace {

constexpr int64_t kMaxCells = 500'000;

struct Elevations {
  Elevations(int64_t rows, int64_t columns) : rows(rows), columns(columns) {
    if (rows < 2 || columns < 2 || rows > kMaxCells || columns > kMaxCells ||
        (rows - 1) * (columns - 1) > kMaxCells) {
      throw Failure(absl::StrCat("has ", rows, " rows and ", columns,
                                 " columns, but needs at least 2 of each, and at most ", kMaxCells,
                                 " cells between them"));
    }
    values.resize(rows * columns);
  }

  int64_t rows, columns;
  std::vector<double> values;
  bool starts_at_top = true;  // Whether the first row has the greatest y, as in a picture.
};

Elevations ElevationsOfPng(const std::string& bytes) {
  png_image image{.version = PNG_IMAGE_VERSION};
  const absl::Cleanup free_image = [&] { png_image_free(&image); };
  const auto check = [&](int is_good) {
    if (is_good == 0) throw Failure(absl::StrCat("is not a valid PNG image: ", image.message));
  };
  check(png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()));
  Elevations grid(image.height, image.width);
  image.format = PNG_FORMAT_RGBA;
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // Heights must not go through a gamma curve.
  std::vector<png_byte> pixels(4 * grid.values.size());
  check(png_image_finish_read(&image, nullptr, pixels.data(), 0, nullptr));
  for (size_t i = 0; i < grid.values.size(); ++i) grid.values[i] = pixels[4 * i];
  return grid;
}

// The file has the numbers of rows and of columns as 32-bit integers, and then the elevations as 32-bit
// floats.
Elevations ElevationsOfBinary(const std::string& bytes) {
  constexpr size_t kHeader = 8;
  if (bytes.size() < kHeader) throw Failure("is cut short");
  Elevations grid(LittleEndian32(bytes, 0), LittleEndian32(bytes, 4));
  grid.starts_at_top = false;
  if (const size_t size = kHeader + 4 * grid.values.size(); bytes.size() != size)
    throw Failure(absl::StrCat("has ", bytes.size(), " bytes, but its rows and columns need ", size));
  for (size_t i = 0; i < grid.values.size(); ++i) {
    grid.values[i] = std::bit_cast<float>(LittleEndian32(bytes, kHeader + 4 * i));
    if (!std::isfinite(grid.values[i])) throw Failure("has an elevation that is not a finite number");
  }
  return grid;
}

Elevations ElevationsOf(const Attributes& attributes, const std::filesystem::path& path) {
  const int rows = attributes.Integer("nrow", 0), columns = attributes.Integer("ncol", 0);
  const std::vector<double> given = attributes.List("elevation");
  try {
    if (!path.empty()) {
      const std::string bytes = ReadBytes(path);
      return bytes.starts_with("\x89PNG") ? ElevationsOfPng(bytes) : ElevationsOfBinary(bytes);
    }
    Elevations grid(rows, columns);
    if (!given.empty() && given.size() != grid.values.size())
      throw Failure(absl::StrCat("elevation needs ", grid.values.size(), " numbers, not ", given.size()));
    std::ranges::copy(given, grid.values.begin());
    return grid;
  } catch (const Failure& failure) {
    attributes.element().Refuse(absl::StrCat(path.string(), path.empty() ? "" : ": ", failure.cause));
  }
}

}  // namespace

v1::Shape::Heightfield ReadHeightfield(const Attributes& attributes, const std::filesystem::path& path) {
  attributes.Require("size");
  const Eigen::Vector4d size = attributes.Numbers<4>("size", Eigen::Vector4d::Zero());
  if (size.minCoeff() <= 0) attributes.Refuse("size", "needs 4 numbers above 0");
  const Elevations grid = ElevationsOf(attributes, path);
  const auto [low, high] = std::ranges::minmax(grid.values);
  const double scale = high > low ? size[2] / (high - low) : 0;
  v1::Shape::Heightfield field;
  field.add_size(2 * size[0]);
  field.add_size(2 * size[1]);
  field.add_counts(grid.columns);
  field.add_counts(grid.rows);
  for (int64_t y = 0; y < grid.rows; ++y) {
    const int64_t row = grid.starts_at_top ? grid.rows - 1 - y : y;
    for (int64_t x = 0; x < grid.columns; ++x)
      field.add_heights(scale * (grid.values[row * grid.columns + x] - low));
  }
  return field;
}

}  // namespace orrery::assets::mjcf
