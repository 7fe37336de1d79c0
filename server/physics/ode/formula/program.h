// Formulas as a list of operations on rows. A row has one number for each copy of a tile, so the cost of
// interpreting an operation is shared by them all. Each number gets the same bits whatever the width of its
// row.
#pragma once

#include <vector>

#include "server/physics/core/buffer.h"
#include "server/physics/ode/formula/graph.h"

namespace orrery::ode {

// A row's width is 1, or a multiple of this.
inline constexpr size_t kLaneBlock = 16;

struct Program {
  struct Row {
    Bank bank;
    uint32_t index;
  };
  struct Instruction {
    Op op;
    Row out, a, b;
  };

  Program() = default;
  explicit Program(const Exprs& outputs);

  size_t outputs = 0;
  size_t scratch_rows = 0;
  std::vector<double> constants;  // the first rows of scratch
  std::vector<Instruction> code;
};

// Runs a program for one thread. The program and the rows of parameters must outlive it.
class Machine {
 public:
  Machine(const Program& program, const double* parameters, size_t lanes);

  // `out` must not overlap an input.
  void Run(const double* time, const double* state, double* out, const double* extra = nullptr);

 private:
  const Program& program_;
  size_t lanes_;
  const double* parameters_;
  Buffer<double> rows_;
};

}  // namespace orrery::ode
