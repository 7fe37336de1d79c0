// Colours for values and for groups.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "client/cli/render/image.h"

namespace orrery::render {

// Runs from deep blue at 0 through turquoise to warm white at 1, ever lighter, so that it also reads in grey.
Color RampColor(double position);

// A colour that stands apart from those of the other groups.
Color GroupColor(size_t index);

// The largest of 1, 2 or 5 times a power of ten that is at most `length`, which is positive.
double RoundStep(double length);

struct Range {
  double low = 0, high = 1;

  bool operator==(const Range&) const = default;
};

// The values at the two ends of the ramp. So that a colour keeps its meaning through an animation, the range
// is set by the first frame, and only widens when values leave it far behind.
class ColorScale {
 public:
  // A `fixed` range never changes.
  explicit ColorScale(std::optional<Range> fixed)
      : range_(fixed.value_or(Range{})), fixed_(fixed.has_value()) {}

  // Takes in a frame's values. The first range also covers `expected`.
  void Observe(std::vector<double> values, std::optional<Range> expected);

  Range range() const { return range_; }

  // Where on the ramp a value lies, from 0 to 1.
  double Position(double value) const {
    const double position = (value - range_.low) / (range_.high - range_.low);
    return position > 0 ? std::min(position, 1.0) : 0;
  }

 private:
  Range range_;
  bool fixed_;
  bool settled_ = false;
};

}  // namespace orrery::render
