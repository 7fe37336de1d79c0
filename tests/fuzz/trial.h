// What the fuzzers of scenes and snapshots do with a world.
#pragma once

#include <chrono>

#include "tests/support/snapshots.h"

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t most);

namespace orrery::test {

inline constexpr int64_t kFuzzMemory = 8 << 20;

// A step may take as long as it likes, if it can be stopped. One that cannot is what the fuzzer's timeout
// finds.
class ImpatientCore final : public CoreSource {
 public:
  int Acquire(int /*wanted*/) override {
    if (ShouldYield()) throw WorkAbandoned();
    return 1;
  }
  bool ShouldYield() const override { return std::chrono::steady_clock::now() > end_; }

 private:
  std::chrono::steady_clock::time_point end_ =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
};

// Reads it, steps it and reads it again. What can then be saved must open.
template <typename Make>
void TryWorld(const v1::Scene& scene, const Make& make) {
  ImpatientCore core;
  Executor executor(core);
  try {
    const absl::StatusOr<std::unique_ptr<World>> world = make(executor);
    if (!world.ok()) return;
    Everything(**world, executor);
    if (!(*world)->Step(executor).ok()) return;
    Everything(**world, executor);
    const absl::StatusOr<std::string> saved = Saved(**world, scene, executor);
    if (saved.ok()) Must(Restored(*saved, executor, kFuzzMemory).status());
  } catch (const WorkAbandoned&) {
    return;
  }
}

}  // namespace orrery::test
