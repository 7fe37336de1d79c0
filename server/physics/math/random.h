// Counter-based random numbers, which have no state.
#pragma once

#include <cmath>
#include <cstdint>

namespace orrery {

// SplitMix64's mixing function (Steele, Lea and Flood 2014).
inline uint64_t Mix(uint64_t x) {
  x += 0x9e3779b97f4a7c15U;
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

// Returns a uniform number in [0, 1). It depends only on the arguments, so a copy of a system starts the same
// however many copies there are.
inline double Random(uint64_t seed, size_t copy, size_t draw) {
  return std::ldexp(Mix(Mix(Mix(seed) + copy) + draw) >> 11U, -53);
}

}  // namespace orrery
