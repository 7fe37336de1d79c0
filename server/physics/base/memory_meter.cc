#include "server/physics/base/memory_meter.h"

#include "server/physics/base/failure.h"

namespace orrery {
namespace {

constinit const std::shared_ptr<MemoryMeter> kNoMeter;
constinit thread_local const std::shared_ptr<MemoryMeter>* current_meter = &kNoMeter;

}  // namespace

absl::Status CatchNoRoom(const char* subject, absl::FunctionRef<absl::Status()> work) {
  try {
    return work();
  } catch (const NoRoom& error) {
    return Prefixed(subject, error.refusal());
  }
}

absl::Status MemoryMeter::Ask() {
  const std::lock_guard lock(mutex_);
  const int64_t used = used_;
  absl::Status status = source_(used);
  if (status.ok()) granted_ = used;
  return status;
}

void MemoryMeter::Add(int64_t bytes) {
  const int64_t used = used_.fetch_add(bytes) + bytes;
  if (used <= granted_ || allows_overdraft_) return;
  const absl::Status status = Ask();
  if (status.ok()) return;
  Remove(bytes);
  throw NoRoom(status);
}

MeterScope::MeterScope(const std::shared_ptr<MemoryMeter>& meter)
    : outer_(std::exchange(current_meter, &meter)) {}

MeterScope::~MeterScope() { current_meter = outer_; }

const std::shared_ptr<MemoryMeter>& MeterScope::Current() { return *current_meter; }

void MemoryClaim::Resize(size_t bytes) {
  if (meter_ != MeterScope::Current()) {
    Release();
    meter_ = MeterScope::Current();
  }
  if (meter_ == nullptr) return;
  const int64_t more = static_cast<int64_t>(bytes) - bytes_;
  if (more > 0) {
    meter_->Add(more);
  } else {
    meter_->Remove(-more);
  }
  bytes_ += more;
}

void MemoryClaim::Release() {
  if (meter_ != nullptr) meter_->Remove(bytes_);
  bytes_ = 0;
}

}  // namespace orrery
