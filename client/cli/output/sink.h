// One place that frames go to.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cli/output/file.h"
#include "client/cli/render/image.h"
#include "client/cli/surface/surface.h"
#include "orrery/v1/layout.pb.h"

namespace orrery::cli {

// Of the liquids, by their places in the layout.
using Surfaces = std::map<int, surface::Mesh>;

// A frame, with the forms of it that several sinks may want. Each is made once, when it is first asked for.
struct Shot {
  const v1::Layout& layout;
  const v1::Frame& frame;
  absl::FunctionRef<const absl::StatusOr<std::string>&()> json;
  absl::FunctionRef<const absl::StatusOr<render::Image>&()> picture;
  absl::FunctionRef<const Surfaces&()> surfaces;
};

class Sink {
 public:
  virtual ~Sink() = default;

  virtual absl::Status Add(const Shot& /*shot*/) { return absl::OkStatus(); }

  // With the last frame that was added. Without this call, an earlier file is not replaced.
  virtual absl::Status Finish(const Shot& /*last*/) { return absl::OkStatus(); }
};

enum class Format {
  kJsonLines,
  kCsv,
  kSvg,
  kGif,
  kLastPng,
  kEveryPng,
  kLastPly,
  kEveryPly,
  kVtk,
  kUsd,
  kNpz
};

// By the path's ending. The name of a PNG or a PLY with %d or %04d in it makes a file for each frame.
absl::StatusOr<Format> FormatOf(const std::string& path);

struct Animation {
  double frames_per_second = 0;
  std::vector<render::Color> swatches;
};

struct Export;
std::unique_ptr<Sink> MakeSink(Format format, const std::string& path, const Animation& animation,
                               const Export& what);
std::unique_ptr<Sink> MakeJsonLinesSink(File file);

// Plots the first copy of each system of equations, and other groups' energies. It needs SeriesArrays in its
// frames.
std::unique_ptr<Sink> MakeSeriesSink(File file);
std::vector<std::string> SeriesArrays(const v1::Layout& layout, bool with_paths);

}  // namespace orrery::cli
