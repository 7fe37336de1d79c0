// What a session remembers of its last requests, so that a retry changes nothing a second time.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "orrery/v1/service.pb.h"

namespace orrery {

using Commands = google::protobuf::RepeatedPtrField<v1::Command>;

// The part of a Step, or of one session's share in a StepMany, that changes the session.
struct ChangeRequest {
  // A request with no id is known by its contents, if those say at which step it applies. One with steps
  // needs no receipt for that, since it leaves the step that it expects.
  bool IsKnownByContents() const {
    return request_id.empty() && expected_step && steps == 0 && !commands.empty();
  }

  // It is a StepRequest, and its bytes are the same for the same request.
  std::string Serialize() const;

  // What a retry has in common with it. It is empty if a retry could not be known.
  std::optional<uint64_t> Key() const;

  const Commands& commands;
  int64_t steps = 0;
  std::optional<int64_t> expected_step;
  std::string_view request_id;
};

template <typename Request>
std::optional<int64_t> ExpectedStep(const Request& request) {
  return request.has_expected_step() ? std::optional(request.expected_step()) : std::nullopt;
}

class Receipts {
 public:
  static constexpr size_t kMostKept = 256;

  // For a retry, the steps that are left to take of it. Otherwise empty.
  std::optional<int64_t> StepsLeft(uint64_t key, const ChangeRequest& request, int64_t step) const;

  // Notes a request that has commands or an id, and was carried out from this step.
  void Note(std::optional<uint64_t> key, const ChangeRequest& request, int64_t step);

  // Notes a change after which the last request is neither finished by a retry, nor known by its contents.
  void Interrupt();

  void Save(v1::SnapshotHeader& header) const;
  void Load(const v1::SnapshotHeader& header);

 private:
  struct Receipt {
    uint64_t key;
    int64_t last_step;
    bool is_named;
  };

  std::vector<Receipt> receipts_;  // The oldest is first.
};

}  // namespace orrery
