#include "common/problems.h"

#include <string>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "common/text/quote.h"

namespace orrery {
namespace {

// Of the 8 KiB, a margin is left for the other headers.
constexpr size_t kHeaderBudget = 7000;

// An error with no problems fits in them if its message and its groups are no longer than this.
constexpr size_t kLongestMessage = 1200;
constexpr int kMostGroups = 8;

constexpr const char* kProblemsKey = "type.googleapis.com/orrery.v1.Problem";

// The payload is a StatusDetails that has nothing else.
v1::StatusDetails PackedProblems(const absl::Status& status) {
  v1::StatusDetails details;
  if (const auto payload = status.GetPayload(kProblemsKey)) details.ParseFromString(std::string(*payload));
  return details;
}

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
  std::string message;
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
  status.SetPayload(kProblemsKey, absl::Cord(details.SerializeAsString()));
  return status;
}

std::vector<v1::Problem> ProblemsOf(const absl::Status& status) {
  std::vector<v1::Problem> problems;
  const v1::StatusDetails details = PackedProblems(status);
  for (const google::protobuf::Any& detail : details.details()) {
    if (v1::Problem problem; detail.UnpackTo(&problem)) problems.push_back(std::move(problem));
  }
  return problems;
}

v1::StatusDetails ToDetails(const absl::Status& status) {
  v1::StatusDetails details = PackedProblems(status);
  details.set_code(static_cast<int>(status.code()));
  const std::string message(status.message());
  details.set_message(details.details().empty() ? Shortened(message, kLongestMessage) : message);
  v1::ErrorInfo info = InfoOf(status);
  while (info.groups_size() > kMostGroups) info.mutable_groups()->RemoveLast();
  details.add_details()->PackFrom(info);
  return details;
}

absl::Status FromDetails(const v1::StatusDetails& details) {
  absl::Status status(static_cast<absl::StatusCode>(details.code()), details.message());
  v1::StatusDetails problems;
  for (const google::protobuf::Any& detail : details.details()) {
    if (v1::ErrorInfo info; detail.UnpackTo(&info)) status = WithInfo(std::move(status), info);
    if (detail.Is<v1::Problem>()) *problems.add_details() = detail;
  }
  if (!problems.details().empty()) status.SetPayload(kProblemsKey, absl::Cord(problems.SerializeAsString()));
  return status;
}

}  // namespace orrery
