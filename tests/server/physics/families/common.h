// Draws, parts of scenes and measurements that several families share.
#pragma once

#include "tests/support/family.h"
#include "tests/support/martin_and_moyce.h"

namespace orrery::test {

inline constexpr const char* kNoGravity = "gravity: [0, 0, 0], ";

// From 20 to 240 steps a second.
inline double FrameTime(Case& c) { return c.LogUniform("dt", 1.0 / 240, 1.0 / 20); }

// A place on the ground, up to so far from the origin along each axis.
inline Vec3 GroundPlace(Case& c, double reach) {
  return {c.Uniform("place x", -reach, reach), c.Uniform("place y", -reach, reach), 0};
}

inline std::string BoxShape(const Vec3& size) { return Yaml("shape: {box: {size: ", size, "}}"); }
inline std::string SphereShape(double radius) { return Yaml("shape: {sphere: {radius: ", radius, "}}"); }

// The axes of a scene that has to line up with a grid. Its own x may be any of the first `choices` axes of
// the world, so with 2 it stays upright. Its origin is at `corner`.
struct GridFrame {
  GridFrame(Case& c, int choices, double reach)
      : along(c.Integer("axis", 0, choices - 1)), corner(c.Point("corner", reach)) {}

  // The world's axis for one of the scene's. Swapping two axes is its own inverse.
  int Axis(int axis) const { return axis == 0 ? along : axis == along ? 0 : axis; }
  Vec3 Swap(const Vec3& v) const { return {v[Axis(0)], v[Axis(1)], v[Axis(2)]}; }
  Vec3 Own(const Vec3& world) const { return Swap(world - corner); }
  Vec3 World(const Vec3& own) const { return corner + Swap(own); }
  Aabb Box(const Vec3& min, const Vec3& max) const { return {World(min), World(max)}; }

  int along;
  Vec3 corner;
};

inline Vec3 MeanOf(const std::vector<Vec3>& rows) {
  Vec3 sum;
  for (const Vec3& row : rows) sum += row;
  return sum / static_cast<double>(rows.size());
}

// The sums of diagnostics over all groups. The angular momentum is about `center`.
struct Totals {
  Totals(Simulation& run, const Vec3& center) {
    for (int group = run.layout().groups_size(); group-- > 0;) {
      momentum += Total(run.Group(group), "momentum");
      angular_momentum += Total(run, "angular_momentum");
      energy += run.Energy();
    }
    angular_momentum -= Cross(center, momentum);
  }

  Vec3 momentum, angular_momentum;
  double energy = 0;
};

// Follows a signal that swings about 0.
class Swings {
 public:
  void Add(double time, double value) {
    if (value * last_value_ < 0) {
      crossings_.push_back(time - (time - last_time_) * value / (value - last_value_));
      peaks_.push_back(0);
    }
    peaks_.back() = std::max(peaks_.back(), std::abs(value));
    last_time_ = time;
    last_value_ = value;
  }

  // The mean over at most so many whole periods, or NaN if there has been none.
  double Period(int most) const {
    const int periods = std::min(most, (static_cast<int>(crossings_.size()) - 1) / 2);
    return periods < 1 ? NAN : (crossings_[size_t{2} * periods] - crossings_[0]) / periods;
  }

  // The share of the first peak that has been lost so many periods later.
  double Loss(size_t periods) const {
    return 2 * periods < peaks_.size() ? 1 - peaks_[2 * periods] / peaks_[0] : 1;
  }

 private:
  double last_time_ = 0, last_value_ = 0;
  std::vector<double> crossings_, peaks_ = {0};
};

// The largest relative error of a dam break's front. The front is the 99.9% quantile, plus half a spacing.
inline double DamFrontError(Simulation& run, const GridFrame& frame, double width, double spacing,
                            double dt) {
  return WorstFrontError(width, dt, [&] {
    std::vector<double> reaches;
    for (const Vec3& position : run.Step().Rows("position")) reaches.push_back(frame.Own(position).x);
    std::ranges::sort(reaches);
    return reaches[reaches.size() * 999 / 1000] + spacing / 2;
  });
}

}  // namespace orrery::test
