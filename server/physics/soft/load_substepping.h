// How an object copes with bodies that are far heavier than it.
#pragma once

#include "absl/functional/function_ref.h"
#include "server/physics/soft/model.h"

namespace orrery::soft {

// From dynamic bodies and other matter, in an exchange.
struct Load {
  double weight = 0;   // of the bodies that are near it or tied to it, as far as nothing else carries them, N
  double impulse = 0;  // the sum of the sizes of those between it and them
  double of_matter = 0;  // The sum of the sizes of other matter's forces, N.
};

// It has no padding, so it can be hashed as bytes.
class LoadSubstepping {
 public:
  // `longest` is the substep at rest, and `resolved` that in which a cloth has its true stiffness.
  LoadSubstepping(const Object& object, double longest, double resolved);

  // Sets the object's pace and firmness, after an exchange of `duration` seconds.
  void Bear(const Load& load, double duration, absl::FunctionRef<double()> elastic_energy, Object& object);

  void VisitState(Archive& archive) {
    archive.Value("peak_load", "N", peak_);
    archive.Value("root_elastic_energy", "J^0.5", stretch_);
    archive.Value("stretch_rate", "1/s", rate_);
    archive.Require(AreSane(peak_, stretch_, rate_) && peak_ >= 0, "peak_load");
  }

 private:
  double weight_;  // of a cloth, N; infinite for other objects
  double longest_, resolved_;
  double peak_ = 0;     // of the load's weight, lately
  double stretch_ = 0;  // the root of the elastic energy at the last exchange
  double rate_ = 0;     // of the logarithm of that, smoothed
};

}  // namespace orrery::soft
