// Formulas with arrays, as loops over the elements.
//
// A loop takes a few hundred elements at a time. It gathers what they read into rows, and runs an ordinary
// program on those, with an element in each SIMD lane. Each sum is found by a loop of its own before it is
// used.
#pragma once

#include <deque>

#include "absl/functional/function_ref.h"
#include "server/physics/ode/formula/program.h"

namespace orrery::ode {

// Calls `visit` with the values of a formula of indices alone, a piece at a time. The deepest index varies
// fastest, except that the one at the depth `slowest` goes before all others.
void Tabulate(Expr formula, const Domain& domain, absl::FunctionRef<void(std::span<const double>)> visit,
              int slowest = 0);

struct Loops {
  // The whole numbers start, start + step, and so on.
  struct Run {
    int32_t count, start, step;
  };

  // Fills a row with such numbers, or with the entries of a bank at those places.
  struct Gather {
    std::optional<Bank> bank;
    size_t first;
    size_t runs;  // Its place among the loop's lists of runs.
  };

  struct Loop {
    size_t size = 1, lanes = 1;
    size_t period = 1;  // The size of each result. The values of elements that are so far apart are added.
    Bank bank = Bank::kOutput;
    std::vector<size_t> firsts;  // Where the results go in that bank.
    Program scalars;             // What all elements share. The body has it as its parameters.
    Program body;                // It has the gathered rows as its state.
    std::vector<Gather> gathers;
    std::vector<MeteredVector<Run>> runs;
  };

  explicit Loops(const Exprs& results);

  std::deque<Loop> loops;
  size_t sums = 0;  // The size of Bank::kSums.
  size_t work = 0;
};

class LoopMachine {
 public:
  LoopMachine(const Loops& loops, const double* parameters, Past* past);

  void Run(const double* time, const double* state, double* out, const double* extra);

 private:
  struct Cursor {
    size_t run = 0;
    int32_t done = 0;
  };

  struct Stage {
    Stage(const Loops::Loop& loop, const double* parameters, Past* past);

    MemoryClaim claim;
    Buffer<double> shared, gathered, results;
    Machine scalars, body;
    std::vector<Cursor> cursors;
  };

  const Loops& loops_;
  const double* const parameters_;
  MeteredVector<double> sums_, scalars_;
  std::deque<Stage> stages_;
};

}  // namespace orrery::ode
