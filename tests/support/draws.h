// Seeded inputs that are the same with every standard library and on every CPU.
#pragma once

#include <cstdint>
#include <string_view>

#include "server/physics/math/random.h"
#include "server/physics/math/vec3.h"

namespace orrery::test {

// A number in [0, 1) that depends only on the seed and the two names.
inline double NamedRandom(uint64_t seed, std::string_view owner, std::string_view name) {
  const auto hash = [](std::string_view text) {
    uint64_t mixed = 0;
    for (const char letter : text) mixed = Mix(mixed + static_cast<unsigned char>(letter));
    return mixed;
  };
  return Random(seed, hash(owner), hash(name));
}

// A stream of numbers, for tests that need too many to name each.
class Draws {
 public:
  explicit Draws(uint64_t seed) : seed_(seed) {}

  double Uniform(double low, double high) { return low + (high - low) * Random(seed_, 0, count_++); }
  uint32_t Below(size_t limit) { return static_cast<uint32_t>(Uniform(0, static_cast<double>(limit))); }
  Vec3 Point(double low, double high) { return {Uniform(low, high), Uniform(low, high), Uniform(low, high)}; }

 private:
  uint64_t seed_;
  size_t count_ = 0;
};

}  // namespace orrery::test
