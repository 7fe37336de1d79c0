#include "client/cli/output/plot.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/cli/render/color_scale.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

constexpr int kWidth = 620, kHeight = 340;
constexpr int kLeft = 70, kTop = 34, kInnerWidth = 400, kInnerHeight = 256;
constexpr std::array kColors = {"#1f6fd0", "#e0661a", "#1f9d55", "#c9307a", "#7a4fd0", "#a68200",
                                "#0e9aa7", "#d22f2f", "#6b8e23", "#8a5a3c", "#5c6bc0", "#777777"};

class Axis {
 public:
  Axis(const Plot& plot, std::vector<double> Series::*values) : logarithmic_(plot.logarithmic) {
    if (plot.window) {
      const bool is_across = values == &Series::x;
      low_ = is_across ? plot.window->left : plot.window->bottom;
      high_ = is_across ? plot.window->right : plot.window->top;
      return;
    }
    double near_low = HUGE_VAL, near_high = -HUGE_VAL;
    for (const Series& series : plot.series) {
      for (const double raw : series.*values) {
        const double value = Scaled(raw);
        if (!std::isfinite(value)) continue;
        low_ = std::min(low_, value);
        high_ = std::max(high_, value);
        if (series.is_reference) near_low = std::min(near_low, value), near_high = std::max(near_high, value);
      }
    }
    if (const double reach = near_high - near_low; reach > 1e-6 * (std::abs(near_high) + 1)) {
      low_ = std::max(low_, near_low - reach);
      high_ = std::min(high_, near_high + reach);
    }
    if (low_ > high_) low_ = high_ = 0;
    const double margin = std::max(
        0.04 * (high_ - low_), high_ > low_ ? 1e-12 * std::abs(high_) + 1e-300 : 0.5 * std::abs(high_) + 0.5);
    low_ -= margin;
    high_ += margin;
  }

  // From 0 to 1 inside the plot; NaN for what cannot be shown.
  double Share(double raw) const {
    return std::isfinite(Scaled(raw)) ? std::clamp((Scaled(raw) - low_) / (high_ - low_), -50.0, 50.0) : NAN;
  }

  std::vector<double> Ticks() const {
    const double step = render::RoundStep((high_ - low_) / 3);
    std::vector<double> ticks;
    if (logarithmic_ && step < 1) {
      for (double power = std::floor(low_); power <= high_; ++power) {
        for (const double digit : {1, 2, 5}) ticks.push_back(digit * std::pow(10, power));
      }
    } else {
      for (double k = std::ceil(low_ / step); k * step <= high_ && ticks.size() < 12; ++k)
        ticks.push_back(logarithmic_ ? std::pow(10, k * step) : k * step + 0.0);
    }
    std::erase_if(ticks, [this](double tick) { return !(Share(tick) >= 0 && Share(tick) <= 1); });
    return ticks;
  }

 private:
  double Scaled(double value) const {
    return std::abs(value) > 1e300 ? NAN : logarithmic_ ? std::log10(value) : value;
  }

  bool logarithmic_;
  double low_ = HUGE_VAL, high_ = -HUGE_VAL;
};

std::string Text(double x, double y, const char* attributes, const std::string& text) {
  return absl::StrFormat("<text x=\"%.1f\" y=\"%.1f\" %s>%s</text>\n", x, y, attributes, Escaped(text));
}

std::string Panel(const Plot& plot) {
  const Axis across(plot, &Series::x), up(plot, &Series::y);
  const auto x_of = [&](double value) { return kInnerWidth * across.Share(value); };
  const auto y_of = [&](double value) { return kInnerHeight * (1 - up.Share(value)); };
  std::string out = Text(0, -14, R"(font-size="14" font-weight="bold")", plot.title), grid, lines;
  for (const double tick : across.Ticks()) {
    absl::StrAppendFormat(&grid, "M%.1f 0V%d", x_of(tick), kInnerHeight);
    out += Text(x_of(tick), kInnerHeight + 15, R"(text-anchor="middle")", absl::StrFormat("%.6g", tick));
  }
  for (const double tick : up.Ticks()) {
    absl::StrAppendFormat(&grid, "M0 %.1fH%d", y_of(tick), kInnerWidth);
    out += Text(-6, y_of(tick) + 4, R"(text-anchor="end")", absl::StrFormat("%.6g", tick));
  }
  out += Text(kInnerWidth / 2.0, kInnerHeight + 34, R"(text-anchor="middle")", plot.x_label);
  out += Text(-kInnerHeight / 2.0, -56, R"x(text-anchor="middle" transform="rotate(-90)")x", plot.y_label);
  std::string shade;
  for (const Patch& patch : plot.patches)
    absl::StrAppendFormat(&shade, "M%.1f %.1fH%.1fV%.1fH%.1fz", x_of(patch.left), y_of(patch.bottom),
                          x_of(patch.right), y_of(patch.top), x_of(patch.left));
  if (!shade.empty())
    absl::StrAppend(&lines, "<path d=\"", shade, "\" fill=\"#1f9d55\" fill-opacity=\"0.25\"/>\n");
  for (size_t s = 0; s < plot.series.size(); ++s) {
    const Series& series = plot.series[s];
    const char* const color = series.is_reference ? "#222222" : kColors[s % kColors.size()];
    const std::string stroke = absl::StrFormat(R"(fill="none" stroke="%s" stroke-width="1.5"%s)", color,
                                               series.is_reference ? R"( stroke-dasharray="4 4")" : "");
    std::string path;
    for (size_t i = 0, run = 0; i < series.x.size(); ++i) {
      const double x = x_of(series.x[i]), y = y_of(series.y[i]);
      run = std::isnan(x + y) ? 0 : run + 1;
      if (run > 0 && plot.has_lines && !series.is_scatter)
        absl::StrAppendFormat(&path, "%c%.1f %.1f", run == 1 ? 'M' : 'L', x, y);
      if (run > 0 && (plot.logarithmic || plot.has_dots || series.is_scatter || series.x.size() == 1))
        absl::StrAppendFormat(&lines, R"(<circle cx="%.1f" cy="%.1f" r="3" fill="%s"/>)", x, y, color);
    }
    absl::StrAppendFormat(&lines, "<path d=\"%s\" %s/>\n", path, stroke);
    if (s >= 16 || series.name.empty()) continue;
    out += series.is_scatter
               ? absl::StrFormat("<circle cx=\"%d\" cy=\"%d\" r=\"3\" fill=\"%s\"/>\n", kInnerWidth + 19,
                                 8 + 16 * s, color)
               : absl::StrFormat("<path d=\"M%d %dh18\" %s/>\n", kInnerWidth + 10, 8 + 16 * s, stroke);
    out += Text(kInnerWidth + 33, 12 + 16 * static_cast<double>(s), "", series.name);
  }
  // The inner svg element clips the lines.
  return absl::StrFormat(
      "<path d=\"%s\" stroke=\"#e4e4e4\"/>\n<rect width=\"%d\" height=\"%d\" fill=\"none\" "
      "stroke=\"#888888\"/>\n%s<svg width=\"%d\" height=\"%d\">%s</svg>\n",
      grid, kInnerWidth, kInnerHeight, out, kInnerWidth, kInnerHeight, lines);
}

}  // namespace

std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(
      Printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"\uFFFE", "?"}, {"\uFFFF", "?"}});
}

std::string Svg(const std::vector<Plot>& plots, int columns) {
  const auto count = static_cast<int>(plots.size());
  const int width = kWidth * std::clamp(count, 1, columns),
            height = kHeight * std::max((count + columns - 1) / columns, 1);
  std::string out = absl::StrFormat(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" "
      "font-family=\"sans-serif\" "
      "font-size=\"11\">\n<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
      width, height, width, height);
  for (int i = 0; i < count; ++i) {
    absl::StrAppendFormat(&out, "<g transform=\"translate(%d %d)\">\n%s</g>\n",
                          kWidth * (i % columns) + kLeft, kHeight * (i / columns) + kTop, Panel(plots[i]));
  }
  return out + "</svg>\n";
}

}  // namespace orrery::cli
