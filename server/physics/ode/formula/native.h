// A program as x86-64 machine code, which keeps values in SIMD registers from one operation to the next. It
// does the same operations in the same order as the interpreter, so it gives the same bits.
#pragma once

#include <memory>

#include "server/physics/ode/formula/program.h"

namespace orrery::ode {

class NativeCode {
 public:
  // Null if the program is very long or has more than arithmetic and elementary functions for many lanes, if
  // the SIMD target is neither AVX2 nor AVX-512, or if the system forbids making code.
  static std::unique_ptr<NativeCode> For(const Program& program, size_t lanes);

  virtual ~NativeCode() = default;

  // `banks` is in the order of Bank.
  void Run(double* const* banks) const { function_(banks); }

 protected:
  void (*function_)(double* const*) = nullptr;
};

}  // namespace orrery::ode
