// A world's state as a whole: its list, and its hash.
#include <xxhash.h>

#include "absl/strings/str_format.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/control.h"
#include "server/world/coupling/exchange.h"
#include "server/world/world.h"

namespace orrery {
namespace {

// The hash of the hashes of chunks of a fixed size, so that threads can share the work.
class Hasher final : public Archive {
 public:
  explicit Hasher(Executor& executor) : Archive(Purpose::kHash), executor_(executor) {}

  uint64_t Total() const { return XXH3_64bits(hashes_.data(), hashes_.size() * sizeof(uint64_t)); }

 private:
  void Bytes(std::string_view /*name*/, std::span<std::byte> bytes) override {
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

}  // namespace

void World::VisitState(Archive& archive, Executor& executor) {
  const YieldScope yielding(executor);
  const MeterScope metering(meter_);
  const auto claim = [&] {
    if (const absl::Status status = meter_->Ask(); !status.ok()) throw NoRoom(status);
  };
  archive.Numbers("step", std::span(&step_, 1));
  int64_t version = layout_->version();
  if (!archive.is_hashing()) {
    archive.Numbers("layout_version", std::span(&version, 1));
    archive.Require(version > 0, "layout_version");
    if (bodies_) bodies_->VisitState(archive, claim, executor);
  }
  for (Solver* const solver : loners_) solver->VisitState(archive, time(), executor);
  if (exchanged_bodies_ != nullptr) exchanged_bodies_->VisitState(archive, time(), executor);
  if (exchange_) exchange_->VisitState(archive, time(), executor);
  if (!archive.is_loading()) return;

  claim();
  summary_.reset();
  if (version != layout_->version()) RenewLayout(version);
}

std::string World::Hash(Executor& executor) {
  Hasher hasher(executor);
  VisitState(hasher, executor);
  return absl::StrFormat("%016x", hasher.Total());
}

}  // namespace orrery
