// The command line, parsed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "client/cli/output/outputs.h"

namespace orrery::cli {

enum ExitCode { kDone = 0, kBadInput = 2, kSimulationFailed = 3, kNoServer = 4 };

enum class Command {
  kRun,
  kCheck,
  kCompare,
  kFit,
  kSweep,
  kCreate,
  kStep,
  kWatch,
  kList,
  kDelete,
  kInfo,
  kSave,
  kFork,
  kPlay,
  kPause,
  kKeep,
  kShare,
  kReset,
  kView,
  kPack
};

// Whether it starts a private server when none is named.
inline bool StandsAlone(Command command) {
  return command == Command::kRun || command == Command::kCheck || command == Command::kCompare ||
         command == Command::kFit || command == Command::kSweep || command == Command::kView;
}

struct Options {
  Command command = Command::kRun;
  std::string server;                     // empty when none was named
  std::vector<std::string> server_flags;  // for a private server
  std::vector<std::string> scenes;        // paths
  std::vector<std::string> overrides;
  std::vector<std::string> sessions;  // ids
  std::string token, token_file, tls_ca;
  bool tls = false;
  std::optional<int64_t> steps, every, frames, expected_step, before, jobs;
  std::optional<double> speed, keep_seconds, reconnect_seconds;
  std::string save;  // the path of a snapshot
  bool renew = false, opens = true;
  OutputOptions output;
  std::vector<std::string> methods = {"explicit_euler", "midpoint", "rk4"};  // for compare, like the next two
  std::vector<double> step_sizes, tolerances;
  std::vector<std::string> pages = {"compare.html"};
  std::vector<std::string> parameters, columns;  // for fit, like the next
  std::string data, time_column, decimal_mark, fit_plot = "fit.svg";
  std::vector<std::string> variations, tables, plots;  // for sweep, like the next two
  int64_t samples = 0, seed = 0;
  bool lists_files = false, is_binary = false;  // for pack
  bool json = false;
  bool quiet = false;
};

// Gives an exit code instead when it has printed help, the version or an error.
std::variant<Options, ExitCode> ParseOptions(int argc, char** argv);

}  // namespace orrery::cli
