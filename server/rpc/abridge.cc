#include "server/rpc/abridge.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/error_info.h"
#include "orrery/v1/service.pb.h"

namespace orrery::rpc {
namespace {

int64_t BytesOf(const Message& message) { return static_cast<int64_t>(message.ByteSizeLong()); }

void LeaveOutGeometry(v1::GroupLayout& group) {
  if (group.has_shapes()) group.mutable_shapes()->clear_shapes();
  if (!group.has_mesh()) return;
  group.mutable_mesh()->clear_lines();
  group.mutable_mesh()->clear_triangles();
}

void LeaveOutNames(v1::GroupLayout& group) {
  if (!group.has_shapes()) return;
  group.mutable_shapes()->clear_names();
  group.mutable_shapes()->clear_joint_names();
}

// Saves `excess` bytes, as far as it can. First the geometry of drawings goes and then their names, from the
// largest groups first. Then the last groups go whole.
void Abridge(v1::Layout& layout, int64_t excess) {
  constexpr int64_t kFlagBytes = 2;
  layout.set_abridged(true);
  excess += kFlagBytes;
  for (const auto leave_out : {LeaveOutGeometry, LeaveOutNames}) {
    std::vector<std::pair<int64_t, int>> sizes;
    for (int i = 0; i < layout.groups_size(); ++i) sizes.emplace_back(BytesOf(layout.groups(i)), i);
    std::ranges::sort(sizes, std::greater());
    for (const auto& [bytes, index] : sizes) {
      if (excess <= 0) return;
      leave_out(*layout.mutable_groups(index));
      excess -= bytes - BytesOf(layout.groups(index));
    }
  }
  while (excess > 0 && !layout.groups().empty()) {
    excess -= BytesOf(*layout.groups().rbegin());
    layout.mutable_groups()->RemoveLast();
  }
}

// Each Shorten leaves out as little as it must to bring a reply within `most` bytes.
template <typename Response>
void Shorten(Response& response, int64_t most) {
  if constexpr (requires { response.session(); }) {
    if (response.session().has_layout())
      Abridge(*response.mutable_session()->mutable_layout(), BytesOf(response) - most);
  } else if (response.has_layout()) {
    Abridge(*response.mutable_layout(), BytesOf(response) - most);
  }
  if constexpr (requires { response.warnings(); }) {
    while (!response.warnings().empty() && BytesOf(response) > most)
      response.mutable_warnings()->RemoveLast();
  }
}

// The size that a Step checks beforehand cannot foresee hits, contacts or added bodies.
void Shorten(v1::StepResponse& response, int64_t most) {
  Shorten<v1::StepResponse>(response, most);
  const auto fits = [&] { return BytesOf(response) <= most; };
  if (fits()) return;
  v1::Frame& frame = *response.mutable_frame();
  frame.set_more(true);
  for (auto& [name, group] : *frame.mutable_groups()) group.clear_arrays();
  if (fits()) return;
  for (v1::RayHit& hit : *response.mutable_hits()) hit.clear_body();
  if (fits()) return;
  frame.clear_groups();
  if (!fits()) response.clear_hits();
  if (!fits()) response.clear_layout();
}

// Errors keep their codes and reasons, and one of them stays whole.
void Shorten(v1::StepManyResponse& response, int64_t most) {
  bool is_first = true;
  for (auto& [index, error] : *response.mutable_errors()) {
    if (std::exchange(is_first, false)) continue;
    v1::ErrorInfo info;
    const bool has_info = !error.details().empty() && error.details().rbegin()->UnpackTo(&info);
    info.clear_groups();
    error.clear_message();
    error.clear_details();
    if (has_info) error.add_details()->PackFrom(info);
  }
  if (BytesOf(response) <= most) return;
  for (v1::Frame& summary : *response.mutable_summaries()) {
    summary.clear_groups();
    summary.set_more(true);
  }
}

// Null unless the answer is one of these kinds.
template <typename Response, typename... Others>
std::unique_ptr<Message> ShortenedCopy(const Answer& answer) {
  if (const auto* whole = dynamic_cast<const Response*>(answer.message.get())) {
    auto copy = std::make_unique<Response>(*whole);
    Shorten(*copy, answer.max_bytes);
    return copy;
  }
  if constexpr (sizeof...(Others) > 0) return ShortenedCopy<Others...>(answer);
  return nullptr;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Message>> Abridged(const Answer& answer) {
  std::unique_ptr<Message> copy;
  if (!answer.is_plain_read) {
    copy = ShortenedCopy<v1::CreateSessionResponse, v1::GetSessionResponse, v1::ResetSessionResponse,
                         v1::ForkSessionResponse, v1::RestoreSnapshotResponse, v1::StepResponse,
                         v1::StepManyResponse, v1::RunResponse, v1::WatchResponse>(answer);
  }
  if (copy && BytesOf(*copy) <= answer.max_bytes) return copy;
  return OverLimit(
      v1::LIMIT_REPLY_SIZE,
      absl::StrCat("the reply has ", BytesOf(*answer.message), " bytes, and the caller takes ",
                   answer.max_bytes,
                   ". Raise your client's limit and state it in the header orrery-max-reply-bytes, "
                   "or make the call through CallInParts"));
}

}  // namespace orrery::rpc
