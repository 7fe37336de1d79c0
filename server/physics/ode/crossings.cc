#include "server/physics/ode/crossings.h"
#include "server/physics/ode/tuning.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace orrery::ode {
namespace {

bool Crosses(double before, double after) { return (before > 0 && after <= 0) || (before < 0 && after >= 0); }

// Compares the guard with the cubic that has its values and rates at both ends. A cubic stays between its
// Bezier points.
bool IsUnderstood(size_t guard, const Probe& a, const Probe& cut, const Probe& b) {
  const size_t rate = a.guards.size() / 2 + guard;
  const double h = b.t - a.t, r = 1 - kTuning.bisection_point;
  const double p0 = a.guards[guard], p3 = b.guards[guard];
  const double p1 = p0 + h * a.guards[rate] / 3, p2 = p3 - h * b.guards[rate] / 3;
  const double value = r * r * r * p0 +
                       3 * r * kTuning.bisection_point * (r * p1 + kTuning.bisection_point * p2) +
                       kTuning.bisection_point * kTuning.bisection_point * kTuning.bisection_point * p3;
  const double slope = 3 * (r * r * (p1 - p0) + 2 * r * kTuning.bisection_point * (p2 - p1) +
                            kTuning.bisection_point * kTuning.bisection_point * (p3 - p2));
  const double doubt = 2 * std::abs(value - cut.guards[guard]) + std::abs(slope - h * cut.guards[rate]);
  // The search closes in on where a guard begins or ceases to have a value.
  if (!std::isfinite(doubt))
    return std::isfinite(p0) == std::isfinite(p3) && std::isfinite(p0) == std::isfinite(cut.guards[guard]);
  const bool clear = std::min({p0, p1, p2, p3}) >= doubt || std::max({p0, p1, p2, p3}) <= -doubt;
  const bool monotone =
      std::min({p1 - p0, p2 - p1, p3 - p2}) > doubt || std::max({p1 - p0, p2 - p1, p3 - p2}) < -doubt;
  return clear || monotone;
}

class Search {
 public:
  Search(absl::FunctionRef<Probe(double)> probe, absl::FunctionRef<bool(const Crossing&)> found)
      : probe_(probe), found_(found) {}

  bool Scan(const Probe& a, const Probe& b, int depth) {
    const double t = a.t + kTuning.bisection_point * (b.t - a.t);
    if (t <= a.t || t >= b.t || depth == kTuning.max_bisections || --cuts_left_ < 0) return Report(a, b);
    const Probe cut = probe_(t);
    bool understood = true;
    for (size_t guard = 0; guard < a.guards.size() / 2; ++guard)
      understood = understood && IsUnderstood(guard, a, cut, b);
    return understood ? Report(a, cut) && Report(cut, b) : Scan(a, cut, depth + 1) && Scan(cut, b, depth + 1);
  }

 private:
  bool Report(const Probe& a, const Probe& b) {
    std::vector<Crossing> crossings;
    for (size_t guard = 0; guard < a.guards.size() / 2; ++guard) {
      if (Crosses(a.guards[guard], b.guards[guard]))
        crossings.push_back({guard, a.guards[guard] < 0, Locate(guard, a, b)});
    }
    std::ranges::stable_sort(crossings, {}, [](const Crossing& crossing) { return crossing.at.t; });
    return std::ranges::all_of(crossings, found_);
  }

  // The Illinois method (Dowell and Jarratt 1971, BIT 11:168), with a bisection now and then in case it
  // crawls.
  Probe Locate(size_t guard, const Probe& start, Probe past) {
    double t = start.t, before = start.guards[guard], after = past.guards[guard];
    const double resolution = 4e-16 * std::max(std::abs(past.t), 1e-3 * (past.t - t));
    for (int iteration = 1, side = 0;
         iteration < 200 && past.guards[guard] != 0 && past.t - t > 2 * resolution; ++iteration) {
      const double share =
          iteration % 8 == 0 || !std::isfinite(before - after) ? 0.5 : before / (before - after);
      Probe next = probe_(std::clamp(t + share * (past.t - t), t + resolution,
                                     std::max(t + resolution, past.t - resolution)));
      if (Crosses(start.guards[guard], next.guards[guard])) {
        after = next.guards[guard];
        past = std::move(next);
        if (std::exchange(side, 1) == 1) before /= 2;
      } else {
        before = next.guards[guard];
        t = next.t;
        if (std::exchange(side, -1) == -1) after /= 2;
      }
      if (std::isnan(before)) break;
    }
    return past;
  }

  absl::FunctionRef<Probe(double)> probe_;
  absl::FunctionRef<bool(const Crossing&)> found_;
  int cuts_left_ = 20'000;  // A guard that is all rounding noise is never understood.
};

}  // namespace

void FindCrossings(const Probe& start, const Probe& end, absl::FunctionRef<Probe(double t)> probe,
                   absl::FunctionRef<bool(const Crossing&)> found) {
  Search(probe, found).Scan(start, end, 0);
}

}  // namespace orrery::ode
