#include "server/physics/solver/substep_driver.h"

#include <string>

#include "absl/strings/str_format.h"
#include "server/physics/base/check.h"
#include "server/physics/base/failure.h"

namespace orrery {

std::string SubstepLimit::Describe() const {
  return std::string(cause) + (group.empty() ? "" : " of \"" + std::string(group) + "\"");
}

absl::Status SubstepDriver::Run(double duration, absl::FunctionRef<SubstepLimit(const Substep&)> limit,
                                absl::FunctionRef<absl::Status(Substep&)> take) const {
  double uniform = 0;
  for (Substep substep{.remaining = duration}; substep.remaining > 0;) {
    if (uniform > 0) {
      // Rounding must not leave a sliver after the last part.
      substep.length = uniform;
      if (substep.remaining < 1.5 * uniform) substep.remaining = uniform;
    } else {
      const SubstepLimit next = limit(substep);
      const double counted = next.sustained.value_or(next.seconds);
      if (!(step / counted <= static_cast<double>(max_substeps))) {
        return TooManySubsteps(absl::StrFormat("%s needs substeps of %.3g s, which is %s. %s",
                                               next.Describe(), counted, MoreSubstepsThan(max_substeps),
                                               std::string(advice)));
      }
      substep.length = EqualPart(substep.remaining, next.seconds, slack);
      if (plan == Plan::kUniform) uniform = substep.length;
    }

    if (absl::Status status = take(substep); !status.ok()) return status;
    ORRERY_DCHECK(substep.length > 0 && substep.length <= substep.remaining);
    if (substep.is_last()) break;

    substep.elapsed += substep.length;
    substep.remaining =
        plan == Plan::kAdaptiveBySum ? duration - substep.elapsed : substep.remaining - substep.length;
    substep.previous = substep.length;
  }
  return absl::OkStatus();
}

}  // namespace orrery
