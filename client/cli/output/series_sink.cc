// A run's numbers against time, as an SVG file.
#include "absl/strings/str_cat.h"
#include "client/cli/output/plot.h"
#include "client/cli/output/sink.h"
#include "common/array_view.h"

namespace orrery::cli {
namespace {

constexpr size_t kMaxPlots = 24;
constexpr size_t kMaxPoints = 8000;

bool IsPlotted(const v1::ArrayLayout& array) {
  return array.sent_by_default() && array.shape_size() == 1 && array.type() == v1::ELEMENT_TYPE_FLOAT64;
}

class SeriesSink final : public Sink {
 public:
  explicit SeriesSink(File file) : file_(std::move(file)) {}

  absl::Status Add(const Shot& shot) override {
    if (frames_++ % stride_ != 0) return absl::OkStatus();
    size_t next = 0;
    const auto add = [&](const std::string& group, const std::string& name, const std::string& unit,
                         double value) {
      if (next == kMaxPlots) return;
      if (next == plots_.size())
        plots_.push_back({absl::StrCat(group, ": ", name), "time (s)", unit, false, {{name}}});
      Series& series = plots_[next++].series[0];
      series.x.push_back(shot.frame.time());
      series.y.push_back(value);
    };
    for (const v1::GroupLayout& group : shot.layout.groups()) {
      for (const v1::ArrayLayout& array : group.arrays()) {
        const auto view = ArrayView::Of(shot.frame, group.name(), array.name());
        if (IsPlotted(array) && view.ok() && view->rows() > 0)
          add(group.name(), array.name(), array.unit(), (*view)[0]);
      }
      for (const v1::DiagnosticLayout& diagnostic : group.diagnostics()) {
        if (diagnostic.unit() == "J")
          add(group.name(), diagnostic.name(), "J",
              shot.frame.groups().at(group.name()).diagnostics().at(diagnostic.name()));
      }
    }
    if (frames_ > stride_ * kMaxPoints) Thin();
    return absl::OkStatus();
  }

  absl::Status Finish(const Shot& /*last*/) override { return file_.Write(Svg(plots_, 2)); }

 private:
  // Drops every other point, so that a run of any length takes bounded memory.
  void Thin() {
    stride_ *= 2;
    for (Plot& plot : plots_) {
      for (std::vector<double>* values : {&plot.series[0].x, &plot.series[0].y}) {
        for (size_t i = 0; 2 * i < values->size(); ++i) (*values)[i] = (*values)[2 * i];
        values->resize((values->size() + 1) / 2);
      }
    }
  }

  File file_;
  std::vector<Plot> plots_;
  size_t frames_ = 0, stride_ = 1;
};

}  // namespace

std::vector<std::string> SeriesArrays(const v1::Layout& layout) {
  std::vector<std::string> names;
  for (const v1::GroupLayout& group : layout.groups()) {
    for (const v1::ArrayLayout& array : group.arrays()) {
      if (IsPlotted(array) && names.size() < kMaxPlots)
        names.push_back(absl::StrCat(group.name(), ".", array.name()));
    }
  }
  return names;
}

std::unique_ptr<Sink> MakeSeriesSink(File file) { return std::make_unique<SeriesSink>(std::move(file)); }

}  // namespace orrery::cli
