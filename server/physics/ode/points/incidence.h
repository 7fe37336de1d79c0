// Which links meet at each point.
#pragma once

#include <numeric>
#include <span>

#include "server/physics/ode/points/point_masses.h"

namespace orrery::ode {

class Incidence {
 public:
  struct End {
    uint32_t link;
    int32_t sign;  // of a tension's pull along Across: 1 at the link's a, and -1 at its b
  };

  // Fixed points get none, since nothing acts on them.
  Incidence(const std::vector<PointDef>& points, const std::vector<Link>& links)
      : starts_(points.size() + 1) {
    const auto each_end = [&](const auto& visit) {
      for (uint32_t k = 0; k < links.size(); ++k) {
        if (!points[links[k].a].fixed) visit(links[k].a, End{k, 1});
        if (!points[links[k].b].fixed) visit(links[k].b, End{k, -1});
      }
    };
    each_end([&](size_t point, End /*end*/) { ++starts_[point + 1]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    ends_.resize(starts_.back());
    std::vector<uint32_t> next = starts_;
    each_end([&](size_t point, End end) { ends_[next[point]++] = end; });
  }

  std::span<const End> operator[](size_t point) const {
    return std::span(ends_).subspan(starts_[point], starts_[point + 1] - starts_[point]);
  }

 private:
  std::vector<uint32_t> starts_;
  std::vector<End> ends_;
};

}  // namespace orrery::ode
