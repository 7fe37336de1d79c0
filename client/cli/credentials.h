// The token and the certificates that the flags name.
#pragma once

#include "client/cli/options.h"
#include "client/cpp/client.h"

namespace orrery::cli {

absl::StatusOr<Credentials> CredentialsOf(const Options& options);

}  // namespace orrery::cli
