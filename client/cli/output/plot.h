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
  bool is_scatter = false;    // It is drawn as dots, with no line.
};

// A rectangle in a plot's own units.
struct Patch {
  double left, right, bottom, top;
};

struct Plot {
  std::string title, x_label, y_label;
  bool logarithmic = false;  // both axes, with a mark at each point
  std::vector<Series> series;
  bool has_dots = false, has_lines = true;
  std::optional<Patch> window;  // What the axes show. By default they hold the series.
  std::vector<Patch> patches;   // These are shaded.
};

// One svg element with the plots in rows of `columns`.
std::string Svg(const std::vector<Plot>& plots, int columns);

// Text for XML or HTML.
std::string Escaped(const std::string& text);

}  // namespace orrery::cli
