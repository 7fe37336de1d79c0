#include "client/cli/output/image_formats.h"

#include <gif_lib.h>
#include <png.h>

#include <array>
#include <cmath>
#include <utility>

namespace orrery::cli {
namespace {

constexpr uint8_t kTransparent = 255;

int Collect(GifFileType* gif, const GifByteType* data, int size) {
  static_cast<std::string*>(gif->UserData)->append(reinterpret_cast<const char*>(data), size);
  return size;
}

}  // namespace

absl::StatusOr<std::string> EncodePng(const render::Image& image) {
  static_assert(sizeof(render::Rgb) == 3);
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.width),
                .height = static_cast<png_uint_32>(image.height),
                .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&png, bytes.data(), &size, 0, image.pixels.data(), 0, nullptr) == 0) {
    return absl::InternalError(std::string("cannot encode a PNG: ") + png.message);
  }
  bytes.resize(size);
  return bytes;
}

GifEncoder::GifEncoder(const render::Image& first, const std::vector<render::Color>& swatches,
                       double frames_per_second)
    : palette_(first, swatches, kTransparent),
      frames_per_second_(frames_per_second),
      shown_(first.width, first.height, kTransparent),
      gif_(EGifOpen(&bytes_, Collect, nullptr)) {}

GifEncoder::~GifEncoder() {
  if (gif_ != nullptr) EGifCloseFile(gif_, nullptr);
}

absl::StatusOr<std::string> GifEncoder::Add(const render::Image& image) {
  if (gif_ == nullptr || (frames_ == 0 && !PutHeader()) || !PutFrame(image))
    return absl::InternalError("cannot encode a GIF");
  ++frames_;
  return std::exchange(bytes_, {});
}

bool GifEncoder::PutHeader() {
  std::array<GifColorType, 256> colors{};
  std::ranges::transform(palette_.colors(), colors.begin(), [](render::Rgb p) {
    return GifColorType{p.r, p.g, p.b};
  });
  const ColorMapObject map{.ColorCount = colors.size(), .BitsPerPixel = 8, .Colors = colors.data()};
  constexpr std::string_view kLooping = "NETSCAPE2.0";
  constexpr std::array<uint8_t, 3> kForever = {1, 0, 0};
  EGifSetGifVersion(gif_, true);
  return EGifPutScreenDesc(gif_, shown_.width, shown_.height, 8, 0, &map) == GIF_OK &&
         EGifPutExtensionLeader(gif_, APPLICATION_EXT_FUNC_CODE) == GIF_OK &&
         EGifPutExtensionBlock(gif_, kLooping.size(), kLooping.data()) == GIF_OK &&
         EGifPutExtensionBlock(gif_, kForever.size(), kForever.data()) == GIF_OK &&
         EGifPutExtensionTrailer(gif_) == GIF_OK;
}

bool GifEncoder::PutFrame(const render::Image& image) {
  // Delays are whole hundredths of a second. Rounding the ends of frames keeps the mean rate right.
  const auto hundredths = [this](int frames) { return std::lround(100.0 * frames / frames_per_second_); };
  const GraphicsControlBlock control{
      .DisposalMode = DISPOSE_DO_NOT,
      .DelayTime = static_cast<int>(hundredths(frames_ + 1) - hundredths(frames_)),
      .TransparentColor = frames_ == 0 ? NO_TRANSPARENT_COLOR : kTransparent};
  std::array<GifByteType, 4> extension{};
  EGifGCBToExtension(&control, extension.data());

  std::vector<uint8_t> changes(image.pixels.size());
  for (size_t i = 0; i < changes.size(); ++i) {
    const uint8_t index = palette_.Nearest(image.pixels[i]);
    changes[i] = std::exchange(shown_.pixels[i], index) == index ? kTransparent : index;
  }
  return EGifPutExtension(gif_, GRAPHICS_EXT_FUNC_CODE, extension.size(), extension.data()) == GIF_OK &&
         EGifPutImageDesc(gif_, 0, 0, image.width, image.height, false, nullptr) == GIF_OK &&
         EGifPutLine(gif_, changes.data(), static_cast<int>(changes.size())) == GIF_OK;
}

}  // namespace orrery::cli
