// Keeps a command from writing over what it reads, and from writing one file twice.
#pragma once

#include <filesystem>
#include <set>

#include "absl/status/status.h"
#include "client/cli/options.h"

namespace orrery::cli {

// Refuses an output that is, by any path or link, another output, an input on the command line, or one of
// `scene_files`. An output stands for every name that it could write or remove. Pipes and devices never
// clash.
absl::Status CheckClashes(const Options& options, const std::set<std::filesystem::path>& scene_files = {});

}  // namespace orrery::cli
