// The limits of one core: its arithmetic on vectors of 256 bits, and its memory. Prints JSON.
#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "server/physics/base/buffer.h"
#include "tests/benchmarks/bench.h"

namespace orrery::bench {
namespace {

using Floats = float __attribute__((vector_size(32)));

template <typename Work>
double BestSeconds(const Work& work) {
  double best = Seconds(work);
  for (int round = 1; round < 4 * kRounds; ++round) best = std::min(best, Seconds(work));
  return best;
}

// Independent chains of instructions, a second: the first kFused multiply and add, and the others only add.
template <size_t kFused, size_t... kChain>
double InstructionRate(std::index_sequence<kChain...> /*chains*/) {
  constexpr int kTurns = 5'000'000;
  static volatile float unknown = 0.5f;
  const double seconds = BestSeconds([] {
    const Floats step = Floats{} + unknown;
    std::array<Floats, sizeof...(kChain)> chains = {(Floats{} + unknown * static_cast<float>(kChain))...};
    for (int turn = 0; turn < kTurns; ++turn)
      ((chains[kChain] = kChain < kFused ? chains[kChain] * step + step : chains[kChain] + step), ...);
    for (const Floats& chain : chains) unknown = std::min(chain[0] + chain[7], 0.5f);
  });
  return kTurns * sizeof...(kChain) / seconds;
}

// STREAM's triad (McCalpin 1995), in bytes a second.
double Triad() {
  constexpr size_t kSize = 1 << 26;
  std::array<Buffer<float>, 3> arrays;
  for (Buffer<float>& array : arrays) std::fill_n((array = Buffer<float>::Dense(kSize)).data(), kSize, 1.0f);
  return 12 * kSize / BestSeconds([&] {
           auto& [a, b, c] = arrays;
           const float factor = a[0];
           for (size_t i = 0; i < kSize; ++i) a[i] = b[i] + factor * c[i];
         });
}

}  // namespace
}  // namespace orrery::bench

int main() {
  using orrery::bench::InstructionRate;
  constexpr auto kChains = std::make_index_sequence<14>();
  const double fused = InstructionRate<14>(kChains);
  std::printf("{\"flops\": %g, \"instructions\": %g, \"bytes\": %g}\n", 16 * fused,
              std::max(fused, InstructionRate<8>(kChains)), orrery::bench::Triad());
}
