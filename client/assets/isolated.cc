#include "client/assets/isolated.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <fstream>

#include "client/assets/files.h"

namespace orrery::assets {
namespace {

// The last byte of a child's answer.
constexpr char kParsed = '+', kRefused = '-';

[[noreturn]] void Answer(absl::FunctionRef<Mesh()> parse, size_t input_bytes, int pipe) {
  const rlim_t seconds = 10 + input_bytes / 1'000'000;
  const rlimit time{seconds, seconds}, none{0, 0};
  setrlimit(RLIMIT_CPU, &time);
  setrlimit(RLIMIT_CORE, &none);
#ifndef __SANITIZE_ADDRESS__
  // It has inherited its parent's address space, which is large once that has threads.
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t bytes = pages * getpagesize() + (rlim_t{512} << 20U) + 20 * input_bytes;
  const rlimit memory{bytes, bytes};
  setrlimit(RLIMIT_AS, &memory);
#endif
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  std::string answer;
  try {
    answer = parse().SerializeAsString() + kParsed;
  } catch (const std::bad_alloc&) {
    _exit(1);
  } catch (const std::exception& error) {
    answer = std::string(error.what()) + kRefused;
  }
  FILE* const out = fdopen(pipe, "w");
  _exit(std::fwrite(answer.data(), 1, answer.size(), out) == answer.size() && std::fclose(out) == 0 ? 0 : 1);
}

}  // namespace

Mesh Isolated(absl::FunctionRef<Mesh()> parse, size_t input_bytes) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw SystemFailure();
  const pid_t child = fork();
  if (child == 0) {
    close(ends[0]);
    Answer(parse, input_bytes, ends[1]);
  }
  close(ends[1]);
  std::string answer;
  std::array<char, 1 << 16> block{};
  for (ssize_t count = 0; (count = read(ends[0], block.data(), block.size())) > 0;)
    answer.append(block.data(), count);
  close(ends[0]);
  if (child < 0) throw SystemFailure();
  int status = 0;
  waitpid(child, &status, 0);
  if (status != 0 || answer.empty()) throw Failure("is damaged: its parser crashed, or did not finish");
  const char verdict = answer.back();
  answer.pop_back();
  if (verdict != kParsed) throw Failure(answer);
  Mesh mesh;
  if (!mesh.ParseFromString(answer)) throw Failure("is too large");
  return mesh;
}

}  // namespace orrery::assets
