// Line plots as SVG.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace orrery::cli {

struct Series {
  std::string name;
  std::vector<double> x,
      y;  // points that are not finite, or not positive on a logarithmic axis, break the line
  bool is_reference = false;  // drawn dashed. The axes stay near it, however far the others stray
};

struct Plot {
  std::string title, x_label, y_label;
  bool logarithmic = false;  // both axes, with a mark at each point
  std::vector<Series> series;
  bool has_dots = false, has_lines = true;
};

// One svg element with the plots in rows of `columns`.
std::string Svg(const std::vector<Plot>& plots, int columns);

// Text for XML or HTML.
std::string Escaped(const std::string& text);

}  // namespace orrery::cli
