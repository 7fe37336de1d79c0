#include "client/assets/files.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <fstream>

#include "absl/strings/str_replace.h"
#include "common/scene_file/node.h"
#include "common/text/byte_size.h"

namespace orrery::assets {
namespace {

constexpr int64_t kMaxFileBytes = 256 << 20;

// The last byte of a child's answer.
constexpr char kParsed = '+', kRefused = '-';

Failure SystemFailure() { return Failure("cannot be read: " + std::generic_category().message(errno)); }

[[noreturn]] void Answer(absl::FunctionRef<std::string()> parse, size_t input_bytes, int pipe) {
  const rlim_t seconds = 10 + input_bytes / 1'000'000;
  const rlimit time{seconds, seconds}, none{0, 0};
  setrlimit(RLIMIT_CPU, &time);
  setrlimit(RLIMIT_CORE, &none);
#ifndef __SANITIZE_ADDRESS__
  const rlim_t bytes = (rlim_t{512} << 20U) + 20 * input_bytes;
  const rlimit memory{bytes, bytes};
  setrlimit(RLIMIT_AS, &memory);
#endif
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  std::string answer;
  try {
    answer = parse() + kParsed;
  } catch (const std::bad_alloc&) {
    _exit(1);
  } catch (const std::exception& error) {
    answer = std::string(error.what()) + kRefused;
  }
  FILE* const out = fdopen(pipe, "w");
  _exit(std::fwrite(answer.data(), 1, answer.size(), out) == answer.size() && std::fclose(out) == 0 ? 0 : 1);
}

}  // namespace

std::string ReadBytes(const std::filesystem::path& path) {
  std::error_code error;
  const bool is_regular = std::filesystem::is_regular_file(path, error);
  if (error) throw Failure("cannot be read: " + error.message());
  if (!is_regular) throw Failure("is not a regular file");
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (size == 0) throw Failure("is empty");
  if (size > kMaxFileBytes) throw Failure("is larger than " + FormatByteSize(kMaxFileBytes));
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) throw SystemFailure();
  if (bytes.starts_with("version https://git-lfs"))
    throw Failure("is only a Git LFS pointer; fetch the file with git lfs pull");
  return bytes;
}

std::string AsText(std::string bytes) {
  try {
    if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) return scene_file::Decode(bytes);
  } catch (const scene_file::Mistake& mistake) {
    throw Failure(mistake.cause);
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &bytes);
  return bytes;
}

std::string Isolated(absl::FunctionRef<std::string()> parse, size_t input_bytes) {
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
  return answer;
}

}  // namespace orrery::assets
