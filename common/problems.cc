#include "common/problems.h"

#include <string>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "orrery/v1/status_details.pb.h"

namespace orrery {
namespace {

// Of the 8 KiB, a margin is left for the other headers.
constexpr size_t kHeaderBudget = 7000;

// A line travels three times: percent-encoded as the message, and twice in the details, in base 64.
size_t HeaderBytes(const std::string& line) {
  constexpr size_t kWrapping = 64;
  size_t encoded = 0;
  for (const char c : line) encoded += c >= ' ' && c <= '~' && c != '%' ? 1 : 3;
  return encoded + (2 * line.size() + kWrapping) * 4 / 3;
}

}  // namespace

absl::Status StatusWithProblems(absl::StatusCode code, const std::vector<v1::Problem>& problems) {
  v1::StatusDetails details;
  details.set_code(static_cast<int>(code));
  std::string& message = *details.mutable_message();
  size_t used = 0;
  for (const v1::Problem& problem : problems) {
    const std::string line =
        absl::StrCat(problem.path(), problem.path().empty() ? "" : ": ", problem.message());
    const size_t listed = details.details_size();
    used += HeaderBytes(line);
    if (listed > 0 && used > kHeaderBudget) {
      absl::StrAppend(&message, "\nand ", problems.size() - listed, " more, which ValidateScene lists");
      break;
    }
    absl::StrAppend(&message, listed > 0 ? "\n" : "", line);
    details.add_details()->PackFrom(problem);
  }
  absl::Status status(code, message);
  status.SetPayload(kDetailsUrl, absl::Cord(details.SerializeAsString()));
  return status;
}

std::vector<v1::Problem> ProblemsOf(const absl::Status& status) {
  std::vector<v1::Problem> problems;
  const auto payload = status.GetPayload(kDetailsUrl);
  v1::StatusDetails details;
  if (!payload || !details.ParseFromString(std::string(*payload))) return problems;
  for (const google::protobuf::Any& detail : details.details()) {
    if (v1::Problem problem; detail.UnpackTo(&problem)) problems.push_back(std::move(problem));
  }
  return problems;
}

}  // namespace orrery
