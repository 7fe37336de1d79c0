// The reader of snapshots, and a step from whatever it lets through.
#include <cstring>
#include <random>

#include "tests/fuzz/trial.h"

namespace orrery::test {
namespace {

template <typename T>
void Overwrite(std::string& block, std::mt19937& random) {
  constexpr std::array<double, 12> kOdd = {0, 1, 3, 1e-30, 1e-9, 100, 1e4, 1e6, 1e9, 1e15, 1e30, 1e300};
  if (block.size() < sizeof(T)) return;
  const double value = std::min<double>(kOdd[random() % kOdd.size()],
                                        std::is_integral_v<T> ? 1e9 : std::numeric_limits<T>::max());
  const auto odd = static_cast<T>(random() % 4 == 0 ? -value : value);
  std::memcpy(&block[random() % (block.size() / sizeof(T)) * sizeof(T)], &odd, sizeof(T));
}

}  // namespace

// Mostly it changes a block and mends the checksums, or nothing would get past them.
extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t most, unsigned seed) {
  std::mt19937 random(seed);
  Blocks blocks = BlocksOf({data, size});
  if (blocks.empty() || random() % 20 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string& block = blocks[random() % blocks.size()].second;
  const size_t length = block.size();
  switch (random() % 8) {
    case 0:
    case 1:
      Overwrite<float>(block, random);
      break;
    case 2:
    case 3:
    case 4:
      Overwrite<double>(block, random);
      break;
    case 5:
      Overwrite<int32_t>(block, random);
      break;
    case 6:
      block.resize(length + 64);
      block.resize(LLVMFuzzerMutate(block.data(), length, block.size()));
      break;
    default:
      if (length > 0) LLVMFuzzerMutate(block.data(), length, length);
  }
  // Without its caches, a state takes another way in.
  if (random() % 10 == 0) std::erase_if(blocks, [](const auto& entry) { return IsCache(entry.first); });
  const std::string bytes = FileOf(blocks, snapshot::Reader::Open({data, size})->version());
  return bytes.size() <= most ? bytes.copy(data, most) : size;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  absl::StatusOr<snapshot::Reader> reader = snapshot::Reader::Open({data, size});
  const auto opening = reader.ok() ? reader->Start(1 << 20) : reader.status();
  if (opening.ok())
    TryWorld(opening->scene, [&](Executor& executor) {
      return Restored({data, size}, executor, kFuzzMemory);
    });
  return 0;
}

}  // namespace orrery::test
