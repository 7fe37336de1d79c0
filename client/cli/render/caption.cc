#include "client/cli/render/caption.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/render/lettering.h"
#include "client/cli/render/stage.h"
#include "common/text/unicode.h"

namespace orrery::render {
namespace {

float TextSize(int width, int height) {
  const double size = std::min(std::sqrt(static_cast<double>(width) * height) / 44, width / 30.0);
  return static_cast<float>(std::max(size, 10.0));
}

// Fills the caption's line from right to left.
class Pen {
 public:
  Pen(Image& image, float size)
      : image_(image),
        size_(size),
        baseline_(image.height - static_cast<int>(size)),
        x_(static_cast<float>(image.width) - 1.4f * size) {}

  int baseline() const { return baseline_; }
  float x() const { return x_; }
  void Skip(float letters) { x_ -= letters * size_; }

  void Write(const std::string& text, Color color) {
    x_ -= TextWidth(text, size_);
    DrawText(text, size_, x_, baseline_, color, image_);
    Skip(0.5f);
  }

  // A bar that is `letters` long, in the colours that `color_at` gives from 0 to 1.
  template <typename ColorAt>
  void Bar(float letters, const ColorAt& color_at) {
    const int right = static_cast<int>(x_);
    Skip(letters);
    const int left = static_cast<int>(x_);
    for (int x = left; x < right; ++x) {
      for (int y = baseline_ - static_cast<int>(0.64f * size_); y < baseline_; ++y) {
        Blend(image_, x, y, color_at((x - left + 0.5) / (right - left)), 1);
      }
    }
    Skip(0.5f);
  }

 private:
  Image& image_;
  float size_;
  int baseline_;
  float x_;
};

// Cuts a long name between two letters.
std::string Shortened(const std::string& name) {
  constexpr size_t kMostBytes = 24;
  return name.size() <= kMostBytes ? name : std::string(WholeCharacters(name, kMostBytes)) + "…";
}

}  // namespace

int CaptionHeight(int width, int height) {
  return width < 240 || height < 120 ? 0 : static_cast<int>(2.4f * TextSize(width, height));
}

void DrawCaption(const Caption& caption, Image& image) {
  const int rows = CaptionHeight(image.width, image.height);
  if (rows == 0) return;
  // A zoomed scene reaches under the caption.
  for (int y = image.height - rows; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) Blend(image, x, y, kBackground, 1);
  }
  const float size = TextSize(image.width, image.height);
  const Color faint = Mix(kInk, kBackground, 0.3f);
  Pen pen(image, size);
  DrawText(caption.time, size, 1.4f * size, pen.baseline(), kInk, image);
  const float time_end = 2.4f * size + TextWidth(caption.time, size);
  const auto fits = [&](const std::string& text, float letters) {
    return pen.x() - TextWidth(text, size) - letters * size > time_end;
  };

  if (caption.ramp) {
    const Caption::Ramp& ramp = *caption.ramp;
    pen.Write(absl::StrFormat("%.6g%s%s", ramp.range.high, ramp.unit.empty() ? "" : " ", ramp.unit), faint);
    pen.Bar(std::clamp((pen.x() - time_end) / size - 8, 2.0f, 9.0f), RampColor);
    pen.Write(absl::StrFormat("%.6g", ramp.range.low + 0.0), faint);  // Adding 0 turns -0 into 0.
    pen.Skip(0.4f);
    if (fits(ramp.quantity, 0)) pen.Write(ramp.quantity, kInk);
    pen.Skip(1);
  }

  // As many keys as there is room for, the first on the left.
  size_t shown = 0;
  for (std::string names; shown < caption.keys.size(); ++shown) {
    names += Shortened(caption.keys[shown].name);
    if (!fits(names, 2.3f * static_cast<float>(shown + 1) + 2)) break;
  }
  if (shown > 0 && shown < caption.keys.size())
    pen.Write(absl::StrCat("+", caption.keys.size() - shown), faint);
  while (shown-- > 0) {
    const Caption::Key& key = caption.keys[shown];
    pen.Write(Shortened(key.name), kInk);
    pen.Bar(0.7f, [&key](double) { return key.color; });
    pen.Skip(0.6f);
  }
}

}  // namespace orrery::render
