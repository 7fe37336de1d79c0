// A Jacobian that serves for many steps.
//
// A copy's memory has the point at which it was taken. A thread that takes the copy over, or a server that
// has loaded it, takes the Jacobian there again, and so goes on with the same bits.
#pragma once

#include <algorithm>

#include "server/physics/ode/method.h"

namespace orrery::ode {

class KeptJacobian {
 public:
  // Its places among the single numbers of a memory. The point is the memory's first vector.
  enum : size_t { kSerial = 1, kTime, kAge, kFirstFree };

  explicit KeptJacobian(System& system) : system_(system) {}

  void Renew(double* memory, const double* t, const double* y) {
    system_.Linearize(t, y);
    if (memory == nullptr) return;
    std::copy_n(y, system_.shape.rows, memory + kMemoryNumbers);
    memory[kTime] = *t;
    memory[kAge] = 0;
    owner_ = memory;
    epoch_ = system_.epoch;
    serial_ = ++memory[kSerial];
  }

  void Recall(const double* memory) {
    if (owner_ == memory && epoch_ == system_.epoch && serial_ == memory[kSerial]) return;
    system_.Linearize(memory + kTime, memory + kMemoryNumbers);
    owner_ = memory;
    epoch_ = system_.epoch;
    serial_ = memory[kSerial];
  }

 private:
  System& system_;
  const double* owner_ = nullptr;
  double serial_ = 0;
  int64_t epoch_ = 0;
};

}  // namespace orrery::ode
