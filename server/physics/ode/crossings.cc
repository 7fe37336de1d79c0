#include "server/physics/ode/crossings.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "server/physics/ode/tuning.h"

namespace orrery::ode {
namespace {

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
  Search(absl::FunctionRef<Probe(double)> probe, absl::FunctionRef<bool(const Probe&, const Probe&)> found)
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

  bool Report(const Probe& a, const Probe& b) {
    std::optional<Probe> reached;
    while (true) {
      const Probe& start = reached ? *reached : a;
      std::optional<Probe> first = LocateFirst(start, b);
      if (!first) return true;
      if (!found_(start, *first)) return false;
      reached = std::move(first);
    }
  }

 private:
  // About how long ago a guard has crossed.
  static double Lag(size_t guard, const Probe& a, const Probe& b) {
    const double share = b.guards[guard] / (b.guards[guard] - a.guards[guard]);
    return (b.t - a.t) * (std::isfinite(share) ? share : 1);
  }

  // It locates the guard that seems to be the first, and then any that has crossed clearly before that one.
  // Many that cross together, as in an array, so cost one search.
  std::optional<Probe> LocateFirst(const Probe& a, const Probe& b) {
    std::optional<Probe> first;
    std::vector<size_t> located;
    for (double least_lag = -1;;) {
      const Probe& end = first ? *first : b;
      std::optional<size_t> earliest;
      for (size_t guard = 0; guard < a.guards.size() / 2; ++guard) {
        if (!Crosses(a.guards[guard], end.guards[guard]) || !(Lag(guard, a, end) > least_lag) ||
            std::ranges::count(located, guard) > 0)
          continue;
        least_lag = Lag(guard, a, end);
        earliest = guard;
      }
      if (!earliest) return first;
      first = Locate(*earliest, a, end);
      located.push_back(*earliest);
      least_lag = 2e-15 * std::max(std::abs(first->t), first->t - a.t) +
                  std::min(2 * Lag(*earliest, a, *first), 1e-12 * first->t);
    }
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
  absl::FunctionRef<bool(const Probe&, const Probe&)> found_;
  int cuts_left_ = 20'000;  // A guard that is all rounding noise is never understood.
};

}  // namespace

// The cubic with those values and rates stays between its Bezier points. How much they bend tells how far the
// guard may be from it.
bool StaysPositive(double start, double start_rate, double end, double end_rate, double h) {
  const double second = start + h * start_rate / 3, third = end - h * end_rate / 3;
  const double doubt = std::abs(start - 2 * second + third) + std::abs(second - 2 * third + end);
  return std::min({start, second, third, end}) > doubt;
}

void FindCrossings(const Probe& start, const Probe& end, bool is_smooth,
                   absl::FunctionRef<Probe(double t)> probe,
                   absl::FunctionRef<bool(const Probe& before, const Probe& at)> found) {
  Search search(probe, found);
  if (is_smooth) {
    search.Scan(start, end, 0);
  } else {
    search.Report(start, end);
  }
}

}  // namespace orrery::ode
