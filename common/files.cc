#include "common/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "common/text/quote.h"

namespace orrery {
namespace {

absl::Status Cannot(const char* verb, const std::string& path, int error = errno) {
  const bool is_full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  return {is_full ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInvalidArgument,
          absl::StrCat("cannot ", verb, " ", Printable(path), ": ", std::generic_category().message(error))};
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t most) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return Cannot("read", path);
  const absl::Cleanup closer = [file] { close(file); };
  std::string bytes;
  if (struct stat info{}; fstat(file, &info) == 0) {
    if (static_cast<size_t>(info.st_size) > most) return Cannot("read", path, EFBIG);
    bytes.reserve(info.st_size);
  }
  std::array<char, 1 << 16> block{};
  for (ssize_t count = 0; (count = read(file, block.data(), block.size())) != 0;) {
    if (count < 0 && errno != EINTR) return Cannot("read", path);
    if (count > 0) bytes.append(block.data(), count);
    if (bytes.size() > most) return Cannot("read", path, EFBIG);
  }
  return bytes;
}

absl::Status Sync(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return Cannot("write", path);
  const absl::Cleanup closer = [file] { close(file); };
  // Some file systems cannot do it for a folder.
  return fsync(file) == 0 || errno == EINVAL ? absl::OkStatus() : Cannot("write", path);
}

absl::Status Rename(const std::string& from, const std::string& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : Cannot("write", to);
}

Draft::Draft(std::string path, mode_t mode)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, mode)) {
  if (descriptor_ < 0) status_ = Cannot("write", path_);
}

Draft::~Draft() {
  if (descriptor_ >= 0) close(descriptor_);
  if (descriptor_ >= 0 || !status_.ok()) unlink(path_.c_str());
}

absl::Status Draft::Write(std::string_view bytes) {
  while (status_.ok() && !bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count >= 0) bytes.remove_prefix(count);
    if (count < 0 && errno != EINTR) status_ = Cannot("write", path_);
  }
  return status_;
}

absl::Status Draft::Close() {
  if (status_.ok() && close(std::exchange(descriptor_, -1)) != 0) status_ = Cannot("write", path_);
  return status_;
}

absl::Status Draft::Replace(const std::string& target) {
  if (Close().ok()) status_ = Sync(path_);
  if (status_.ok()) status_ = Rename(path_, target);
  return status_.ok() ? Sync(std::filesystem::absolute(target).parent_path()) : status_;
}

std::string DraftPath(const std::string& path) { return absl::StrCat(path, ".", getpid(), ".part"); }

absl::Status ReplaceFile(const std::string& path, std::string_view bytes, mode_t mode) {
  Draft draft(DraftPath(path), mode);
  const absl::Status status = draft.Write(bytes);
  return status.ok() ? draft.Replace(path) : status;
}

}  // namespace orrery
