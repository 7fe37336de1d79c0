#include "client/assets/isolated.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <thread>

#include "client/assets/files.h"

namespace orrery::assets {
namespace {

// The last byte of a child's answer.
constexpr char kParsed = '+', kRefused = '-';

// More children than this gain little, and each may take much memory.
constexpr unsigned kMaxChildren = 8;

[[noreturn]] void Answer(const Parser& parser, int pipe) {
  const rlim_t seconds = 10 + parser.input_bytes / 1'000'000;
  const rlimit time{seconds, seconds}, none{0, 0};
  setrlimit(RLIMIT_CPU, &time);
  setrlimit(RLIMIT_CORE, &none);
#ifndef __SANITIZE_ADDRESS__
  // It has inherited its parent's address space, which is large once that has threads.
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t bytes = pages * getpagesize() + (rlim_t{512} << 20U) + 20 * parser.input_bytes;
  const rlimit memory{bytes, bytes};
  setrlimit(RLIMIT_AS, &memory);
#endif
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  std::string answer;
  try {
    answer = parser.parse().SerializeAsString() + kParsed;
  } catch (const std::bad_alloc&) {
    _exit(1);
  } catch (const std::exception& error) {
    answer = std::string(error.what()) + kRefused;
  }
  FILE* const out = fdopen(pipe, "w");
  _exit(std::fwrite(answer.data(), 1, answer.size(), out) == answer.size() && std::fclose(out) == 0 ? 0 : 1);
}

struct Child {
  size_t parser;
  pid_t id;
  int pipe;
  std::string answer;
};

Child StartChild(std::span<const Parser> parsers, size_t parser) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw SystemFailure();
  const pid_t id = fork();
  if (id == 0) {
    close(ends[0]);
    Answer(parsers[parser], ends[1]);
  }
  close(ends[1]);
  if (id > 0) return {parser, id, ends[0]};
  close(ends[0]);
  throw SystemFailure();
}

// Returns false at the end of the answer.
bool ReadMore(Child& child) {
  std::array<char, 1 << 16> block;
  const ssize_t count = read(child.pipe, block.data(), block.size());
  if (count > 0) child.answer.append(block.data(), count);
  return count > 0 || (count < 0 && errno == EINTR);
}

absl::StatusOr<v1::Body> FinishChild(Child child) {
  close(child.pipe);
  int status = 0;
  waitpid(child.id, &status, 0);
  if (status != 0 || child.answer.empty())
    return absl::DataLossError("is damaged: its parser crashed, or did not finish");
  const char verdict = child.answer.back();
  child.answer.pop_back();
  if (verdict != kParsed) return absl::DataLossError(child.answer);
  v1::Body body;
  if (!body.ParseFromString(child.answer)) return absl::DataLossError("is too large");
  return body;
}

}  // namespace

// The largest inputs start first, so that the cores finish at about the same time.
std::vector<absl::StatusOr<v1::Body>> RunIsolated(std::span<const Parser> parsers) {
  std::vector<size_t> waiting(parsers.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  std::ranges::sort(waiting, {}, [&](size_t parser) { return parsers[parser].input_bytes; });
  const size_t most_children = std::clamp(std::thread::hardware_concurrency(), 1U, kMaxChildren);
  std::vector<absl::StatusOr<v1::Body>> results(parsers.size());
  std::vector<Child> children;
  while (!waiting.empty() || !children.empty()) {
    if (!waiting.empty() && children.size() < most_children) {
      try {
        children.push_back(StartChild(parsers, waiting.back()));
      } catch (const Failure& failure) {
        results[waiting.back()] = absl::UnavailableError(failure.cause);
      }
      waiting.pop_back();
      continue;
    }
    std::vector<pollfd> pipes;
    for (const Child& child : children) pipes.push_back({.fd = child.pipe, .events = POLLIN});
    poll(pipes.data(), pipes.size(), /*timeout=*/-1);
    for (size_t i = children.size(); i-- > 0;) {
      if (pipes[i].revents == 0 || ReadMore(children[i])) continue;
      const size_t parser = children[i].parser;
      results[parser] = FinishChild(std::move(children[i]));
      children.erase(children.begin() + static_cast<ptrdiff_t>(i));
    }
  }
  return results;
}

}  // namespace orrery::assets
