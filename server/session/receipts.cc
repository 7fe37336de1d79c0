#include "server/session/receipts.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <xxhash.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"

namespace orrery {
std::string ChangeRequest::Serialize() const {
  // The message borrows the commands, since copying them would cost more than writing them.
  v1::StepRequest request;
  Commands& borrowed = *request.mutable_commands();
  const absl::Cleanup give_back = [&] { borrowed.UnsafeArenaExtractSubrange(0, borrowed.size(), nullptr); };
  for (const v1::Command& command : commands)
    borrowed.UnsafeArenaAddAllocated(const_cast<v1::Command*>(&command));
  request.set_steps(steps);
  if (expected_step) request.set_expected_step(*expected_step);
  if (!request_id.empty()) request.mutable_request_id()->assign(request_id);
  if (!IsKnownByContents()) return request.SerializeAsString();

  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    request.SerializeToCodedStream(&coded);
  }
  return bytes;
}

std::optional<uint64_t> ChangeRequest::Key() const {
  if (!request_id.empty()) return XXH3_64bits(request_id.data(), request_id.size());
  if (!IsKnownByContents()) return std::nullopt;
  const std::string contents = Serialize();
  return XXH3_64bits_withSeed(contents.data(), contents.size(), 1);
}

std::optional<int64_t> Receipts::StepsLeft(uint64_t key, const ChangeRequest& request, int64_t step) const {
  const auto found = std::ranges::find(receipts_, key, &Receipt::key);
  if (found == receipts_.end() || (!found->is_named && found->last_step != step)) return std::nullopt;
  return std::clamp<int64_t>(found->last_step - step, 0, request.steps);
}

void Receipts::Note(std::optional<uint64_t> key, const ChangeRequest& request, int64_t step) {
  Interrupt();
  const bool is_named = !request.request_id.empty();
  if (!key) return;
  if (is_named && receipts_.size() >= kMostKept) receipts_.erase(receipts_.begin());
  receipts_.push_back({*key, step + request.steps, is_named});
}

void Receipts::Interrupt() {
  if (receipts_.empty()) return;
  receipts_.back().last_step = 0;
  if (!receipts_.back().is_named) receipts_.pop_back();
}

void Receipts::Save(v1::SnapshotHeader& header) const {
  for (const auto& [key, last_step, is_named] : receipts_) {
    v1::RequestReceipt& receipt = *header.add_receipts();
    receipt.set_key(key);
    receipt.set_last_step(last_step);
    receipt.set_is_named(is_named);
  }
}

void Receipts::Load(const v1::SnapshotHeader& header) {
  for (const v1::RequestReceipt& receipt : header.receipts())
    receipts_.push_back({receipt.key(), std::max<int64_t>(receipt.last_step(), 0), receipt.is_named()});
}

}  // namespace orrery
