// A run's numbers against time, as an SVG file.
#include "absl/strings/str_cat.h"
#include "client/cli/output/plot.h"
#include "client/cli/output/sink.h"
#include "client/cli/output/text_formats.h"
#include "common/array_view.h"

namespace orrery::cli {
namespace {

constexpr size_t kMaxPlots = 24;
constexpr size_t kMaxPoints = 8000;

constexpr size_t kMaxPaths = 8;

// The positions of a few things, which a liquid's particles are not.
bool IsPaths(const v1::ArrayLayout& array) {
  return array.sent_by_default() && array.name() == "position" && array.shape_size() == 2 &&
         array.shape(1) == 3 && array.type() == v1::ELEMENT_TYPE_FLOAT64;
}

// An array of equations with one axis, which an event's times are not.
bool IsProfile(const v1::GroupLayout& group, const v1::ArrayLayout& array) {
  const bool has_steps =
      std::ranges::count(group.diagnostics(), "accepted_steps", &v1::DiagnosticLayout::name) > 0;
  return has_steps && group.points().links().empty() && array.sent_by_default() && array.shape_size() == 2 &&
         !array.name().ends_with("_times");
}

class SeriesSink final : public Sink {
 public:
  explicit SeriesSink(File file) : file_(std::move(file)) {}

  absl::Status Add(const Shot& shot) override {
    if (frames_ % profile_stride_ == 0) AddProfiles(shot);
    if (frames_++ % stride_ != 0) return absl::OkStatus();
    size_t next = 0;
    const auto add = [&](const std::string& group, const std::string& name, const std::string& unit,
                         const std::vector<double>& values) {
      if (next == kMaxPlots) return;
      if (next == plots_.size()) plots_.push_back({absl::StrCat(group, ": ", name), "time (s)", unit});
      std::vector<Series>& series = plots_[next++].series;
      for (size_t i = 0; i < values.size(); ++i) {
        if (i == series.size()) series.push_back({values.size() == 1 ? name : absl::StrCat("point ", i)});
        series[i].x.push_back(shot.frame.time());
        series[i].y.push_back(values[i]);
      }
    };
    for (const v1::GroupLayout& group : shot.layout.groups()) {
      for (const v1::ArrayLayout& array : group.arrays()) {
        const auto view = ArrayView::Of(shot.frame, group.name(), array.name());
        if (!view.ok() || view->rows() == 0) continue;
        if (IsSeries(array)) add(group.name(), array.name(), array.unit(), {(*view)[0]});
        for (size_t axis = 0; axis < 3 && IsPaths(array); ++axis) {
          std::vector<double> values;
          for (size_t row = 0; row < std::min(view->rows(), kMaxPaths); ++row)
            values.push_back((*view)(row, axis));
          add(group.name(), std::string(1, "xyz"[axis]), array.unit(), values);
        }
      }
      for (const v1::DiagnosticLayout& diagnostic : group.diagnostics()) {
        // A group with no arrays, such as the probes, exists for its diagnostics.
        if (diagnostic.unit() == "J" || group.arrays().empty())
          add(group.name(), diagnostic.name(), diagnostic.unit(),
              {shot.frame.groups().at(group.name()).diagnostics().at(diagnostic.name())});
      }
    }
    if (frames_ > stride_ * kMaxPoints) Thin();
    return absl::OkStatus();
  }

  absl::Status Finish(const Shot& last) override {
    if (last.frame.time() != profile_time_) AddProfiles(last);
    plots_.insert(plots_.end(), profiles_.begin(), profiles_.end());
    const absl::Status status = file_.Write(Svg(plots_, 2));
    return status.ok() ? file_.Close() : status;
  }

 private:
  // Plots the first copy's elements against their index. Of many frames, every other one is dropped again.
  void AddProfiles(const Shot& shot) {
    constexpr size_t kMaxProfiles = 8;
    if (!profiles_.empty() && profiles_[0].series.size() == kMaxProfiles) {
      profile_stride_ *= 2;
      for (Plot& plot : profiles_) {
        for (size_t i = 1; 2 * i < kMaxProfiles; ++i) plot.series[i] = std::move(plot.series[2 * i]);
        plot.series.resize(kMaxProfiles / 2);
      }
    }
    profile_time_ = shot.frame.time();
    size_t next = 0;
    for (const v1::GroupLayout& group : shot.layout.groups()) {
      for (const v1::ArrayLayout& array : group.arrays()) {
        const auto view = ArrayView::Of(shot.frame, group.name(), array.name());
        if (!IsProfile(group, array) || !view.ok() || view->rows() == 0 || next == kMaxPlots) continue;
        if (next == profiles_.size())
          profiles_.push_back({absl::StrCat(group.name(), ": ", array.name()), "index", array.unit()});
        Series& series = profiles_[next++].series.emplace_back(Series{absl::StrCat("t = ", profile_time_)});
        for (size_t i = 0; i < view->columns(); i += 1 + view->columns() / kMaxPoints) {
          series.x.push_back(static_cast<double>(i));
          series.y.push_back((*view)[i]);
        }
      }
    }
  }

  // Drops every other point, so that a run of any length takes bounded memory.
  void Thin() {
    stride_ *= 2;
    for (Plot& plot : plots_) {
      for (Series& series : plot.series) {
        for (std::vector<double>* values : {&series.x, &series.y}) {
          for (size_t i = 0; 2 * i < values->size(); ++i) (*values)[i] = (*values)[2 * i];
          values->resize((values->size() + 1) / 2);
        }
      }
    }
  }

  File file_;
  std::vector<Plot> plots_, profiles_;
  size_t frames_ = 0, stride_ = 1, profile_stride_ = 1;
  double profile_time_ = 0;  // Of the latest.
};

}  // namespace

std::vector<std::string> SeriesArrays(const v1::Layout& layout, bool with_paths) {
  std::vector<std::string> names;
  for (const v1::GroupLayout& group : layout.groups()) {
    for (const v1::ArrayLayout& array : group.arrays()) {
      if (IsSeries(array) || (with_paths && (IsPaths(array) || IsProfile(group, array))))
        names.push_back(absl::StrCat(group.name(), ".", array.name()));
    }
  }
  return names;
}

std::unique_ptr<Sink> MakeSeriesSink(File file) { return std::make_unique<SeriesSink>(std::move(file)); }

}  // namespace orrery::cli
