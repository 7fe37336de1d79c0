// How an object copes with bodies that are far heavier than it.
#pragma once

#include "absl/functional/function_ref.h"
#include "server/physics/soft/model.h"

namespace orrery::soft {

// From dynamic bodies, in an exchange.
struct Load {
  double weight = 0;   // of the bodies that are near it or tied to it, as far as nothing else carries them, N
  double impulse = 0;  // the sum of the sizes of those between it and them
};

// It has no padding, so it can be hashed as bytes.
class LoadSubstepping {
 public:
  // `longest` is the substep at rest.
  LoadSubstepping(const Object& object, double longest);

  // Sets the object's pace and firmness, after an exchange of `duration` seconds.
  void Bear(const Load& load, double duration, absl::FunctionRef<double()> elastic_energy, Object& object);

  // Copies what changes from another of the same object, and says whether it is possible.
  bool Take(const LoadSubstepping& other) {
    std::tie(peak_, stretch_, rate_) = std::tie(other.peak_, other.stretch_, other.rate_);
    return AreSane(peak_, stretch_, rate_) && peak_ >= 0;
  }

 private:
  double weight_;  // of a cloth, N; infinite for other objects
  double longest_;
  double peak_ = 0;     // of the load's weight, lately
  double stretch_ = 0;  // the root of the elastic energy at the last exchange
  double rate_ = 0;     // of the logarithm of that, smoothed
};

}  // namespace orrery::soft
