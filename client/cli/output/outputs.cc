#include "client/cli/output/outputs.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "client/cli/output/text_formats.h"
#include "common/selection.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

bool IsPicture(Format format) {
  return format == Format::kGif || format == Format::kLastPng || format == Format::kEveryPng;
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
  std::set<std::filesystem::path> seen;
  for (const std::string& path : options.paths) {
    if (const auto format = FormatOf(path); !format.ok()) return format.status();
    if (!seen.insert(std::filesystem::absolute(path).lexically_normal()).second) {
      return absl::InvalidArgumentError(absl::StrCat("--out: ", Quote(path, 200), " is named twice"));
    }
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
  if (options.jsonl || std::ranges::count(formats, Format::kJsonLines) > 0)
    outputs->json_arrays_ = *std::move(arrays);
  const bool plots = std::ranges::count(formats, Format::kSvg) > 0;
  if (plots || std::ranges::count(formats, Format::kCsv) > 0)
    outputs->series_arrays_ = SeriesArrays(layout, plots);
  const auto picked = Select(layout, {}, options.stride, Unnamed::kNothing, options.slice);
  if (!picked.ok()) return absl::InvalidArgumentError(absl::StrCat("--", picked.status().message()));
  Animation animation{options.frames_per_second};
  if (std::ranges::any_of(formats, IsPicture)) {
    auto painter = render::Painter::For(layout, *picked, options.style);
    if (!painter.ok()) return painter.status();
    animation.swatches = outputs->painter_.emplace(*std::move(painter)).Swatches();
  }
  for (size_t i = 0; i < formats.size(); ++i) {
    if (absl::Status status = File::Prepare(options.paths[i]); !status.ok()) return status;
    outputs->sinks_.push_back(MakeSink(formats[i], File(options.paths[i]), animation));
  }
  if (options.jsonl)
    outputs->sinks_.push_back(MakeSink(Format::kJsonLines, File::StandardOutput(stop), animation));
  return outputs;
}

google::protobuf::RepeatedPtrField<std::string> Outputs::NeededArrays() const {
  std::vector<std::string> names = painter_ ? painter_->NeededArrays() : std::vector<std::string>();
  names.insert(names.end(), json_arrays_.begin(), json_arrays_.end());
  names.insert(names.end(), series_arrays_.begin(), series_arrays_.end());
  if (names.empty()) names.emplace_back("none");
  return {names.begin(), names.end()};
}

absl::Status Outputs::Add(const v1::Layout& layout, v1::Frame frame) {
  if (layout.version() != layout_.version()) layout_ = layout;
  last_ = std::move(frame);
  picture_.reset();
  ++frames_;
  return Offer(&Sink::Add);
}

absl::Status Outputs::Finish() { return frames_ == 0 ? absl::OkStatus() : Offer(&Sink::Finish); }

// One sink's failure does not keep the frame from the others.
absl::Status Outputs::Offer(absl::Status (Sink::*method)(const Shot&)) {
  std::optional<absl::StatusOr<std::string>> line;
  const auto json = [&]() -> const auto& {
    return line ? *line : line.emplace(JsonLine(layout_, last_, json_arrays_));
  };
  const auto picture = [&]() -> const auto& {
    return picture_ ? *picture_ : picture_.emplace(painter_.value().Paint(layout_, last_));
  };
  absl::Status status;
  for (const std::unique_ptr<Sink>& sink : sinks_)
    status.Update((*sink.*method)({layout_, last_, json, picture}));
  return status;
}

}  // namespace orrery::cli
