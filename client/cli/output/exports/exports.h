// The formats that other programs open. None holds more than a frame in memory.
#pragma once

#include <set>

#include "client/cli/output/sink.h"
#include "common/selection.h"

namespace orrery::cli {

struct Export {
  std::set<std::string> arrays;  // that the user chose, as "group.array"
  Selection picked;              // for its stride and slice
  bool surface = false;

  bool Wants(const v1::GroupLayout& group, const v1::ArrayLayout& array) const {
    return arrays.contains(group.name() + "." + array.name());
  }
};

// Those without which the groups have no shape, as "group.array".
std::vector<std::string> GeometryArrays(const v1::Layout& layout);

std::unique_ptr<Sink> MakeVtkSink(File file, const Export& what);
std::unique_ptr<Sink> MakeUsdSink(File file, const Export& what);
std::unique_ptr<Sink> MakeNpzSink(File file, const Export& what);

// Of all liquids together.
absl::Status WritePly(const Shot& shot, File& file);

}  // namespace orrery::cli
