// Amounts of memory as people write them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace orrery {

// Reads "4GiB", "1.5 GB", "512m" or "1048576". kB, MB, GB and TB are powers of 1000; KiB, MiB, GiB, TiB and
// the bare letters are powers of 1024. Case does not count.
absl::StatusOr<int64_t> ParseByteSize(std::string_view text);

// "512 B", "1.5 KiB", "390 MiB": about three significant digits.
std::string FormatByteSize(double bytes);

}  // namespace orrery
