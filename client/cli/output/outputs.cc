#include "client/cli/output/outputs.h"

#include <algorithm>
#include <cmath>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "client/cli/output/exports/exports.h"
#include "client/cli/output/exports/geometry.h"
#include "client/cli/output/text_formats.h"
#include "client/cli/render/layout.h"
#include "common/array_view.h"
#include "common/selection.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

bool IsPicture(Format format) {
  return format == Format::kGif || format == Format::kLastPng || format == Format::kEveryPng;
}

bool IsPly(Format format) { return format == Format::kLastPly || format == Format::kEveryPly; }
bool IsExport(Format format) {
  return format == Format::kVtk || format == Format::kUsd || format == Format::kNpz;
}

bool IsLiquid(const v1::GroupLayout& group) { return group.points().liquid() && group.points().radius() > 0; }

Surfaces SurfacesOf(const v1::Layout& layout, const v1::Frame& frame) {
  Surfaces surfaces;
  const std::optional<render::Box> domain = render::DomainOf(layout);
  for (int i = 0; domain && i < layout.groups_size(); ++i) {
    const v1::GroupLayout& group = layout.groups(i);
    if (const auto positions = Find(frame, group, "position", 3); positions && IsLiquid(group))
      surfaces[i] = surface::Around(*positions, 2 * group.points().radius(), *domain);
  }
  return surfaces;
}

absl::Status CheckExports(const OutputOptions& options, const std::vector<Format>& formats,
                          const v1::Layout& layout) {
  const bool has_ply = std::ranges::any_of(formats, IsPly);
  if (options.surface && !has_ply && std::ranges::none_of(formats, IsExport))
    return absl::InvalidArgumentError("--surface: needs an --out that ends in .ply, .pvd, .usda or .npz");
  const std::string flag =
      options.surface ? "--surface: " : "--out: a .ply holds the surface of a liquid, and ";
  if ((options.surface || has_ply) && std::ranges::none_of(layout.groups(), IsLiquid))
    return absl::InvalidArgumentError(flag + "the scene has no liquid");
  if ((options.surface || has_ply) && options.stride > 1)
    return absl::InvalidArgumentError(flag + "needs every particle, so --stride must be 1");
  if (std::ranges::count(formats, Format::kUsd) > 0 && GeometryArrays(layout).empty())
    return absl::InvalidArgumentError(
        "--out: a .usda holds bodies, points and meshes, and the scene has none. Use .pvd or .npz");
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> FullNames(const v1::Layout& layout,
                                                   const std::vector<std::string>& names) {
  const auto selection = Select(layout, {names.begin(), names.end()}, 1, Unnamed::kDefaults);
  if (!selection.ok()) return absl::InvalidArgumentError(absl::StrCat("--", selection.status().message()));
  std::vector<std::string> full;
  for (const auto [group, array] : selection->picks) {
    full.push_back(absl::StrCat(layout.groups(group).name(), ".", layout.groups(group).arrays(array).name()));
  }
  return full;
}

}  // namespace

absl::Status Outputs::Check(const OutputOptions& options) {
  for (const std::string& path : options.paths) {
    if (const auto format = FormatOf(path); !format.ok()) return format.status();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Outputs>> Outputs::Open(const OutputOptions& options, const v1::Layout& layout,
                                                       const std::stop_token& stop) {
  std::vector<Format> formats;
  for (const std::string& path : options.paths) {
    const absl::StatusOr<Format> format = FormatOf(path);
    if (!format.ok()) return format.status();
    formats.push_back(*format);
  }

  std::unique_ptr<Outputs> outputs(new Outputs());
  auto arrays = FullNames(layout, options.arrays);
  if (!arrays.ok()) return arrays.status();
  if (options.jsonl || std::ranges::count(formats, Format::kJsonLines) > 0) outputs->json_arrays_ = *arrays;
  const bool plots = std::ranges::count(formats, Format::kSvg) > 0;
  if (plots || std::ranges::count(formats, Format::kCsv) > 0)
    outputs->series_arrays_ = SeriesArrays(layout, plots);
  const auto picked = Select(layout, {}, options.stride, Unnamed::kNothing, options.slice);
  if (!picked.ok()) return absl::InvalidArgumentError(absl::StrCat("--", picked.status().message()));
  if (absl::Status status = CheckExports(options, formats, layout); !status.ok()) return status;
  const Export what{{arrays->begin(), arrays->end()}, *picked, options.surface};
  const bool exports = std::ranges::any_of(formats, IsExport);
  if (exports || std::ranges::any_of(formats, IsPly)) outputs->export_arrays_ = GeometryArrays(layout);
  if (exports) outputs->export_arrays_.insert(outputs->export_arrays_.end(), arrays->begin(), arrays->end());
  Animation animation{options.frames_per_second};
  if (std::ranges::any_of(formats, IsPicture)) {
    auto painter = render::Painter::For(layout, *picked, options.style);
    if (!painter.ok()) return painter.status();
    animation.swatches = outputs->painter_.emplace(*std::move(painter)).Swatches();
  }
  for (size_t i = 0; i < formats.size(); ++i) {
    if (absl::Status status = File::Prepare(options.paths[i]); !status.ok()) return status;
    outputs->outputs_.push_back(
        {MakeSink(formats[i], options.paths[i], animation, what), File::WouldReplace(options.paths[i])});
  }
  if (options.jsonl) outputs->outputs_.push_back({MakeJsonLinesSink(File::StandardOutput(stop))});
  return outputs;
}

google::protobuf::RepeatedPtrField<std::string> Outputs::NeededArrays() const {
  std::vector<std::string> names = painter_ ? painter_->NeededArrays() : std::vector<std::string>();
  names.insert(names.end(), json_arrays_.begin(), json_arrays_.end());
  names.insert(names.end(), series_arrays_.begin(), series_arrays_.end());
  names.insert(names.end(), export_arrays_.begin(), export_arrays_.end());
  if (names.empty()) names.emplace_back("none");
  return {names.begin(), names.end()};
}

absl::Status Outputs::Add(const v1::Layout& layout, v1::Frame frame) {
  if (layout.version() != layout_.version()) layout_ = layout;
  last_ = std::move(frame);
  picture_.reset();
  surfaces_.reset();
  ++frames_;
  WarnOfValuesThatAreNotFinite();
  absl::Status status = Offer(&Sink::Add);
  if (!status.ok() && !absl::IsCancelled(status)) has_failed_write_ = true;
  return status;
}

// A state that is not finite ends a run, but an observed value does not.
void Outputs::WarnOfValuesThatAreNotFinite() {
  for (const v1::GroupLayout& group : layout_.groups()) {
    for (const v1::ArrayLayout& array : group.arrays()) {
      if (!IsSeries(array)) continue;
      const auto values = ArrayView::Of(last_, group.name(), array.name());
      for (size_t i = 0; values.ok() && i < values->size(); ++i) {
        if (std::isfinite((*values)[i])) continue;
        const std::string name = Printable(absl::StrCat(group.name(), ".", array.name()));
        if (not_finite_.insert(name).second)
          std::cerr << absl::StrCat("orrery: warning: ", name, " is not finite at t = ", last_.time(),
                                    " s\n");
        break;
      }
    }
  }
}

absl::Status Outputs::Finish() {
  if (has_failed_write_) std::erase_if(outputs_, [](const Output& output) { return output.replaces_file; });
  return frames_ == 0 ? absl::OkStatus() : Offer(&Sink::Finish);
}

// One sink's failure does not keep the frame from the others.
absl::Status Outputs::Offer(absl::Status (Sink::*method)(const Shot&)) {
  std::optional<absl::StatusOr<std::string>> line;
  const auto json = [&]() -> const auto& {
    return line ? *line : line.emplace(JsonLine(layout_, last_, json_arrays_));
  };
  const auto picture = [&]() -> const auto& {
    return picture_ ? *picture_ : picture_.emplace(painter_.value().Paint(layout_, last_));
  };
  const auto surfaces = [&]() -> const auto& {
    return surfaces_ ? *surfaces_ : surfaces_.emplace(SurfacesOf(layout_, last_));
  };
  absl::Status status;
  for (const Output& output : outputs_)
    status.Update((*output.sink.*method)({layout_, last_, json, picture, surfaces}));
  return status;
}

}  // namespace orrery::cli
