// A sweep's table and plots.
#pragma once

#include "client/cli/sweep/journal.h"
#include "client/cli/sweep/variation.h"

namespace orrery::cli {

std::string SweepCsv(const Variation& variation, const Outcomes& outcomes);

// Each of `columns` against the first varied field, with a line for each combination of the others.
std::string SweepSvg(const Variation& variation, const Outcomes& outcomes,
                     const std::vector<std::string>& columns);

}  // namespace orrery::cli
