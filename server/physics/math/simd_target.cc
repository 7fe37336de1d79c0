#include "server/physics/math/simd_target.h"

#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "hwy/targets.h"

namespace orrery {
namespace {

std::string NameOf(int64_t target) {
  if (target == HWY_AVX3) return "avx512";
  if (target == HWY_SCALAR || target == HWY_EMU128) return "scalar";
  return absl::AsciiStrToLower(hwy::TargetName(target));
}

// Read once, because pinning hides the other targets from Highway.
const std::vector<int64_t>& Targets() {
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

int64_t& Current() {
  static int64_t current = Targets().front();
  return current;
}

}  // namespace

std::vector<std::string> AvailableSimdTargets() {
  std::vector<std::string> names;
  for (const int64_t target : Targets()) names.push_back(NameOf(target));
  return names;
}

std::string CurrentSimdTarget() { return NameOf(Current()); }

absl::Status PinSimdTarget(const std::string& name) {
  const std::string wanted = absl::AsciiStrToLower(name);
  for (const int64_t target : Targets()) {
    if (wanted != "auto" && wanted != NameOf(target) &&
        wanted != absl::AsciiStrToLower(hwy::TargetName(target))) {
      continue;
    }
    Current() = target;
    hwy::SetSupportedTargetsForTest(target);  // Despite its name, Highway's only way to pin a target.
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat("\"", name,
                                                 "\" is not a SIMD target of this machine, which has ",
                                                 absl::StrJoin(AvailableSimdTargets(), ", ")));
}

}  // namespace orrery
