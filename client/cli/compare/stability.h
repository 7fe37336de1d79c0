// Where a method is stable, as its steps on a test equation show, and where a system's eigenvalues lie.
#pragma once

#include <complex>

#include "client/cli/cases.h"
#include "client/cli/output/plot.h"

namespace orrery::cli {

// The eigenvalues of the first system's Jacobian, at some times along a run of `scene`. There are none if its
// frames have no Jacobian.
absl::StatusOr<std::vector<std::complex<double>>> Eigenvalues(const Context& context, Cases& cases,
                                                              const SceneFile& file);

// The region of h lambda in which the method's solution does not grow, with the eigenvalues times each step
// on it.
absl::StatusOr<Plot> StabilityPlot(const Context& context, Cases& cases, const std::string& method,
                                   const std::vector<std::complex<double>>& eigenvalues,
                                   const std::vector<double>& steps);

}  // namespace orrery::cli
