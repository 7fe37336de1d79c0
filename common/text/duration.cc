#include "common/text/duration.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/time/time.h"
#include "common/text/quote.h"

namespace orrery {

absl::StatusOr<double> ParseSeconds(const std::string& text) {
  if (text == "forever" || text == "never") return HUGE_VAL;
  const bool in_days = text.ends_with('d');
  double seconds = -1;
  if (absl::Duration duration; absl::ParseDuration(text, &duration)) {
    seconds = absl::ToDoubleSeconds(duration);
  } else if (double number = 0; absl::SimpleAtod(text.substr(0, text.size() - (in_days ? 1 : 0)), &number)) {
    seconds = in_days ? 86'400 * number : number;
  }
  if (seconds >= 0) return seconds;
  return absl::InvalidArgumentError("must be a time such as 30s, 10m, 12h or 7d, not " + Quote(text));
}

}  // namespace orrery
