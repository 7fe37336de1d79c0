// What the benchmarks share.
#pragma once

#include <chrono>
#include <fstream>
#include <string>

namespace orrery::bench {

// Identical runs differ by a lot, so contenders run in turn this many times, and the best of each is
// compared.
inline constexpr int kRounds = 5;

template <typename Work>
double Seconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// What follows the colon on the first line of a /proc file that starts with `key`.
inline std::string ProcValue(const std::string& path, const std::string& key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return line.substr(line.find(':') + 2);
  }
  return "unknown";
}

inline std::string CpuName() { return ProcValue("/proc/cpuinfo", "model name"); }

}  // namespace orrery::bench
