// What the operator decides.
#pragma once

#include <cstdint>
#include <string>

#include "server/physics/solver/solver.h"

namespace orrery {

struct ServiceOptions {
  // Of all tenants together, or of one.
  struct Quota {
    int64_t memory_bytes = INT64_MAX, sessions = INT64_MAX, streams = INT64_MAX;
  };

  int threads = 1;
  Quota all = {int64_t{4} << 30, 10'000, 2'000}, tenant;
  int64_t max_message_bytes = 16 << 20, max_upload_bytes = 1 << 30, max_snapshot_bytes = int64_t{8} << 30;
  int64_t max_substeps = kDefaultMaxSubsteps;

  std::string token_file;
  bool allow_anonymous = false;  // beside those with tokens

  std::string data_dir;
  bool syncs_replies = false;
  double checkpoint_seconds = 60, stop_seconds = 8;
  double idle_seconds = HUGE_VAL;
};

}  // namespace orrery
