// Saves, loads and hashes the whole state of a world.
#include <xxhash.h>

#include "absl/strings/str_format.h"
#include "server/physics/base/check.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/yield.h"
#include "server/world/coupling/exchange.h"
#include "server/world/solver_control.h"
#include "server/world/world.h"

namespace orrery {
namespace {

// The hash of the hashes of chunks of a fixed size, so that threads can share the work.
class Hasher final : public StateHasher {
 public:
  explicit Hasher(Executor& executor) : executor_(executor) {}

  uint64_t Total() const { return XXH3_64bits(hashes_.data(), hashes_.size() * sizeof(uint64_t)); }

 private:
  void AddBytes(std::span<const std::byte> bytes) override {
    constexpr size_t kChunk = size_t{256} << 10U;
    const size_t first = hashes_.size();
    hashes_.resize(first + (bytes.size() + kChunk - 1) / kChunk);
    executor_.ForRanges(bytes.size(), kChunk, [&](size_t begin, size_t end) {
      hashes_[first + begin / kChunk] = XXH3_64bits(&bytes[begin], end - begin);
    });
  }

  Executor& executor_;
  std::vector<uint64_t> hashes_;
};

class ByteCounter final : public StateHasher {
 public:
  int64_t total = 0;

 private:
  void AddBytes(std::span<const std::byte> bytes) override { total += std::ssize(bytes); }
};

}  // namespace

// Matter comes last, since it needs its colliders before it can load.
void World::VisitState(Archive& archive) {
  const YieldScope yielding(archive.executor());
  const MeterScope metering(meter_);
  int64_t version = layout_->version();
  archive.EnterGroup("");
  archive.Value("step", "", step_);
  archive.Value("layout_version", "", version);
  archive.Require(IsSane(step_), "step");
  archive.Require(IsSane(version) && version > 0, "layout_version");
  held_.VisitState(archive);

  const auto visit = [&](const std::unique_ptr<SolverControl>& control) {
    archive.EnterGroup(control->solver().Groups()[0].name);
    control->VisitState(archive, {step_, time()});
  };
  std::ranges::for_each(std::span(controls_).first(first_matter_), visit);
  archive.EnterGroup("");
  if (exchange_) exchange_->VisitState(archive);
  std::ranges::for_each(std::span(controls_).subspan(first_matter_), visit);
  if (!archive.is_loading()) return;

  summary_.reset();
  if (version != layout_->version()) RenewLayout(version);
  if (const absl::Status status = meter_->Ask(); !status.ok()) throw NoRoom(status);
}

void World::HashState(StateHasher& hasher) const {
  hasher.AddValue(step_);
  held_.HashState(hasher);
  for (size_t i = 0; i <= controls_.size(); ++i) {
    if (exchange_ && i == first_matter_) exchange_->HashState(hasher);
    if (i < controls_.size()) controls_[i]->solver().HashState(hasher);
  }
}

int64_t World::StateBytes() const {
  ByteCounter counter;
  HashState(counter);
  return counter.total;
}

std::string World::Hash(Executor& executor) const {
  Hasher hasher(executor);
  HashState(hasher);
  return absl::StrFormat("%016x", hasher.Total());
}

}  // namespace orrery
