#include "server/physics/probes/wave_gauge.h"

#include <span>

#include "server/physics/parallel/yield.h"
#include "server/physics/probes/spline.h"

namespace orrery::probes {
namespace {

// The volume fraction is found at levels this many spacings apart.
constexpr double kLevelStep = 0.25;

// Below this fraction there is air. A lone particle reaches 0.11.
constexpr double kAirFraction = 0.2;

// A stretch of liquid is spray if it neither reaches this fraction nor holds this depth, in spacings. A drop
// of three particles a side reaches 0.77 and holds 2.3, and a sheet that is two particles deep reaches 1.
constexpr double kBulkFraction = 0.85, kBulkDepth = 3;

// The fraction beneath a level is the largest in this many levels, which span the spline.
constexpr size_t kLevelsBeneath = 12;

// Returns the level of the surface of the highest stretch of liquid that is not spray.
std::optional<double> SurfaceLevel(std::span<const double> fractions) {
  const auto excess = [&](size_t level) {
    const size_t first = level - std::min(level, kLevelsBeneath);
    const double beneath = std::ranges::max(fractions.subspan(first, level - first + 1));
    return fractions[level] - std::max(std::min(beneath, 1.0) / 2, kAirFraction);
  };
  std::optional<double> top;
  double depth = 0;
  for (size_t level = fractions.size(); level-- > 0;) {
    YieldPoint(30);
    if (fractions[level] < kAirFraction) {
      top.reset();
      depth = 0;
      continue;
    }
    if (const double here = excess(level); !top && here >= 0) {
      const double above = level + 1 < fractions.size() ? excess(level + 1) : 0;
      top = static_cast<double>(level) + (above < 0 ? here / (here - above) : 1);
    }
    depth += kLevelStep * fractions[level];
    if (top && (fractions[level] >= kBulkFraction || depth >= kBulkDepth)) return top;
  }
  return std::nullopt;
}

// The samples are in order of height.
std::optional<double> SurfaceOfCluster(std::span<const ColumnSample> samples, double ceiling) {
  const auto level_under = [&](double height) {
    return static_cast<size_t>(std::clamp(height, 0.0, ceiling) / kLevelStep);
  };
  const size_t first = level_under(samples.front().height - kSplineReach);
  std::vector<double> fractions;
  Resize(fractions, level_under(samples.back().height + kSplineReach + kLevelStep) - first + 1);
  for (const auto& [height, depth] : samples) {
    YieldPoint(100);
    for (size_t level = level_under(height - kSplineReach); level <= level_under(height + kSplineReach);
         ++level)
      fractions[level - first] +=
          depth * WalledSpline(kLevelStep * static_cast<double>(level), 1, 0, ceiling)(height);
  }
  const std::optional<double> level = SurfaceLevel(fractions);
  if (!level) return std::nullopt;
  return std::min(kLevelStep * (static_cast<double>(first) + *level), ceiling);
}

}  // namespace

// Clusters whose splines do not meet are taken one by one, so the air between them costs nothing.
std::optional<double> FindSurface(std::vector<ColumnSample> samples, double ceiling) {
  std::ranges::stable_sort(samples, Yielding(), &ColumnSample::height);
  size_t end = samples.size();
  for (size_t begin = end; begin-- > 0;) {
    if (begin > 0 && samples[begin].height - samples[begin - 1].height < 2 * kSplineReach) continue;
    if (const auto height = SurfaceOfCluster(std::span(samples).subspan(begin, end - begin), ceiling))
      return height;
    end = begin;
  }
  return std::nullopt;
}

}  // namespace orrery::probes
