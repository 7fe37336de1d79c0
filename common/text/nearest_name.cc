#include "common/text/nearest_name.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "common/text/quote.h"

namespace orrery {
namespace {

// Bounds the quadratic cost of a comparison.
constexpr size_t kMaxCompared = 128;

std::string Folded(std::string_view name) {
  std::string folded;
  for (const char c : name.substr(0, kMaxCompared)) {
    if (c != '_' && c != '-') folded += absl::ascii_tolower(c);
  }
  return folded;
}

// Insertions, deletions, replacements and swaps of two neighbours each cost one.
size_t EditDistance(const std::string& a, const std::string& b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> old(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

// "pos" for "position", "tension" for "surface_tension".
bool OneHoldsTheOther(const std::string& a, const std::string& b) {
  return std::min(a.size(), b.size()) >= 3 &&
         (a.find(b) != std::string::npos || b.find(a) != std::string::npos);
}

}  // namespace

std::optional<std::string> NearestName(std::string_view word, const std::vector<std::string>& candidates) {
  const std::string folded = Folded(word);
  std::optional<std::string> best;
  size_t best_distance = 0;
  for (const std::string& candidate : candidates) {
    const std::string other = Folded(candidate);
    const size_t distance = EditDistance(folded, other);
    const size_t longest = std::max(folded.size(), other.size());
    const bool close = distance < longest && distance <= (longest + 2) / 3;
    if (!close && !OneHoldsTheOther(folded, other)) continue;
    if (!best || distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

std::string DidYouMean(std::string_view word, const std::vector<std::string>& candidates) {
  const std::optional<std::string> nearest = NearestName(word, candidates);
  return nearest ? " Did you mean " + Quote(*nearest) + "?" : "";
}

}  // namespace orrery
