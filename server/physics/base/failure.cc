#include "server/physics/base/failure.h"

#include "absl/strings/cord.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace orrery {
namespace {

constexpr const char* kSubstepsKey = "orrery/too_many_substeps";
// Names are separated by line breaks, which no group's name has.
constexpr const char* kGroupsKey = "orrery/groups";

}  // namespace

absl::Status Reworded(const absl::Status& status, const std::string& message) {
  absl::Status result(status.code(), message);
  status.ForEachPayload(
      [&](absl::string_view key, const absl::Cord& value) { result.SetPayload(key, value); });
  return result;
}

absl::Status TooManySubsteps(const std::string& message) {
  absl::Status status = absl::ResourceExhaustedError(message);
  status.SetPayload(kSubstepsKey, absl::Cord());
  return status;
}

bool IsTooManySubsteps(const absl::Status& status) { return status.GetPayload(kSubstepsKey).has_value(); }

absl::Status InGroups(absl::Status status, std::span<const std::string> groups) {
  status.SetPayload(kGroupsKey, absl::Cord(absl::StrJoin(groups, "\n")));
  return status;
}

std::vector<std::string> GroupsOf(const absl::Status& status) {
  return absl::StrSplit(std::string(status.GetPayload(kGroupsKey).value_or(absl::Cord())), '\n',
                        absl::SkipEmpty());
}

}  // namespace orrery
