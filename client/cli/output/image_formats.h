// Pictures as PNG and as animated GIF.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/render/image.h"
#include "client/cli/render/palette.h"

struct GifFileType;

namespace orrery::cli {

absl::StatusOr<std::string> EncodePng(const render::Image& image);

// An animation that loops. A frame holds only the pixels that differ from the one before.
class GifEncoder {
 public:
  // What ends the file.
  static constexpr std::string_view kTrailer = ";";

  // Players slow down anything faster.
  static constexpr double kMaxFramesPerSecond = 50;

  GifEncoder(const render::Image& first, const std::vector<render::Color>& swatches,
             double frames_per_second);
  ~GifEncoder();
  GifEncoder(const GifEncoder&) = delete;
  GifEncoder& operator=(const GifEncoder&) = delete;

  // The bytes that add this frame, after the header if it is the first.
  absl::StatusOr<std::string> Add(const render::Image& image);

 private:
  bool PutHeader();
  bool PutFrame(const render::Image& image);

  render::Palette palette_;
  double frames_per_second_;
  int frames_ = 0;
  render::Raster<uint8_t> shown_;
  std::string bytes_;
  GifFileType* gif_;
};

}  // namespace orrery::cli
