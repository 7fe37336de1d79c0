#include "server/physics/soft/load_substepping.h"
#include "server/physics/math/elementary.h"
#include "server/physics/soft/tuning.h"

#include <algorithm>

#include <utility>

namespace orrery::soft {
LoadSubstepping::LoadSubstepping(const Object& object, double longest, double resolved)
    : weight_(std::holds_alternative<ClothDef>(object.def.kind) ? 9.81 * object.mass : HUGE_VAL),
      longest_(longest),
      resolved_(resolved) {}

void LoadSubstepping::Bear(const Load& load, double duration, absl::FunctionRef<double()> elastic_energy,
                           Object& object) {
  // One pass leaves a constraint stretched by its force times the square of the substep, so a load needs
  // shorter ones. A stiffness that changed under the load would pump energy into it. So the pace is set by
  // what is about to arrive, and then held.
  // Other matter spreads its load, and so gains nothing from more than the true stiffness.
  const double weight = load.weight + std::min(load.of_matter, weight_ * math::Squared(longest_ / resolved_));
  peak_ = weight < peak_ / 4 ? peak_ / (1 + duration / kTuning.load_memory) : std::max(peak_, weight);
  object.pace = peak_ > 0 || load.impulse > 0
                    ? longest_ / std::clamp(std::sqrt(peak_ / weight_), 1.0, kTuning.max_load_refinement)
                    : 0;

  // A pass of damping can slow the cloth's own points, but not what it carries. Damping should scale each
  // force by 1 + damping * (rate of stretch) / stretch. While the whole cloth slackens, that is done.
  const double before = std::exchange(stretch_, load.impulse > duration * weight_ && object.def.damping > 0
                                                    ? std::sqrt(elastic_energy())
                                                    : 0);
  rate_ += ((stretch_ > 0 && before > 0 ? math::Log(stretch_ / before) : 0) - duration * rate_) /
           (duration + kTuning.stretch_rate_smoothing);
  object.firmness = std::clamp(1 + kTuning.force_share_dead_band +
                                   std::min(object.def.damping, 3 * kTuning.stretch_rate_smoothing) * rate_,
                               kTuning.min_force_share, 1.0);
}

}  // namespace orrery::soft
