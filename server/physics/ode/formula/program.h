// Formulas as a list of operations on rows. A row has one number for each copy of a tile, so the cost of
// interpreting an operation is shared by them all. Each number gets the same bits whatever the width of its
// row.
#pragma once

#include <memory>
#include <vector>

#include "server/physics/base/buffer.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/ode/formula/graph.h"

namespace orrery::ode {

// A row's width is 1, or a multiple of this.
inline constexpr size_t kLaneBlock = 16;

// The state at earlier times.
class Past {
 public:
  virtual double ValueAt(size_t row, double time) = 0;
  virtual double RateAt(size_t row, double time) = 0;

 protected:
  ~Past() = default;
};

struct Loops;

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

  // With `in_place`, the outputs are written last, so they may take the place of the state. An array has an
  // output for each element. A program with arrays runs for one copy at a time.
  explicit Program(const Exprs& results, bool in_place = false);

  bool Reads(Bank bank) const { return (banks >> static_cast<unsigned>(bank) & 1U) != 0; }

  size_t outputs = 0;
  size_t work = 0;  // The operations on numbers in one run for one copy.
  uint8_t banks = 0;
  bool in_place = false;
  size_t scratch_rows = 0;
  std::vector<double> constants;  // the first rows of scratch
  MeteredVector<Instruction> code;
  std::shared_ptr<const Loops> loops;  // In the place of the code, if there are arrays.
};

class LoopMachine;
class NativeCode;

// Runs a program for one thread. The program and the rows of parameters must outlive it.
class Machine {
 public:
  Machine(const Program& program, const double* parameters, size_t lanes, Past* past = nullptr);
  Machine(Machine&& other) noexcept;
  ~Machine();

  // `out` must not overlap an input, unless the program works in place.
  void Run(const double* time, const double* state, double* out, const double* extra = nullptr,
           const double* sums = nullptr);

 private:
  const Program& program_;
  size_t lanes_;
  const double* parameters_;
  Past* past_;
  Buffer<double> rows_;
  int runs_ = 0;  // until it has been translated
  std::unique_ptr<NativeCode> native_;
  std::unique_ptr<LoopMachine> loops_;
};

}  // namespace orrery::ode
