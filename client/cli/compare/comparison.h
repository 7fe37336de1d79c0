// The results of `orrery compare`, and how they are shown.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "client/cli/output/plot.h"

namespace orrery::cli {

struct Case {
  std::string method;
  double dt = 0;        // s
  double rtol = NAN;    // of an adaptive run
  std::string failure;  // empty if it reached the end
  double error = NAN;   // the largest in any state variable at the end
  double order = NAN;   // from this case and the one of the same method before it
  double energy_drift = NAN;
  double evaluations = NAN, seconds = NAN;
  std::vector<double> last_state;

  // Of the first copy of the first system, or else of the last point that is free.
  std::vector<double> time, first, second, energy;
};

struct Comparison {
  std::string title;
  std::string first_name, second_name;  // of the variables that are plotted
  Case reference;
  std::vector<Case> cases;     // by method, and then from the longest step to the shortest
  std::vector<Case> adaptive;  // by method, and then from the loosest tolerance to the tightest
  std::vector<Plot> regions;   // of stability, for each method
};

std::string ComparisonText(const Comparison& comparison);
std::string AdaptiveText(const Comparison& comparison);
std::string ComparisonSvg(const Comparison& comparison);
std::string ComparisonPage(const Comparison& comparison);

}  // namespace orrery::cli
