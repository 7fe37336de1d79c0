#include "client/cli/output/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/output/paths.h"
#include "common/files.h"
#include "common/text/quote.h"

namespace orrery::cli {

namespace fs = std::filesystem;

absl::Status CannotWrite(const std::string& path, int error) {
  if (error == EPIPE || error == EINTR) return absl::CancelledError();
  return absl::InvalidArgumentError(
      absl::StrCat("cannot write ", Printable(path), ": ", std::generic_category().message(error)));
}

File File::StandardOutput(std::stop_token stop) {
  File file("standard output");
  file.descriptor_ = STDOUT_FILENO;
  file.stop_ = std::move(stop);
  return file;
}

absl::Status File::Prepare(const std::string& path) {
  std::error_code error;
  fs::create_directories(fs::absolute(path).parent_path(), error);
  if (error) return CannotWrite(path, error.value());
  if (fs::is_directory(path, error)) return CannotWrite(path, EISDIR);
  const bool exists = access(path.c_str(), W_OK) == 0;
  if (!exists && errno != ENOENT) return CannotWrite(path, errno);
  if (exists && !WouldReplace(path)) return absl::OkStatus();
  const std::string folder = Resolved(path).parent_path();
  if (access(folder.c_str(), W_OK) == 0) return absl::OkStatus();
  const int cause = errno;
  return CannotWrite(absl::StrCat(path, " in the folder ", folder), cause);
}

bool File::WouldReplace(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(fs::symlink_status(Resolved(path), ignored));
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)),
      kind_(other.kind_),
      target_(std::exchange(other.target_, {})),
      draft_(std::exchange(other.draft_, {})),
      descriptor_(std::exchange(other.descriptor_, -1)),
      size_(other.size_),
      stop_(std::move(other.stop_)) {}

File::~File() {
  if (descriptor_ > STDERR_FILENO) close(descriptor_);
  if (!draft_.empty()) unlink(draft_.c_str());
}

absl::Status File::Open() {
  if (descriptor_ >= 0) return absl::OkStatus();
  const std::string target = Resolved(path_);
  struct stat earlier {};
  const bool exists = lstat(target.c_str(), &earlier) == 0;
  if (!exists || S_ISREG(earlier.st_mode)) target_ = target;
  if (target_.empty() || (!exists && kind_ == Kind::kGrowing)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return descriptor_ >= 0 ? absl::OkStatus() : CannotWrite(path_, errno);
  }
  if (!exists) return OpenDraft(0666);

  if (access(target.c_str(), W_OK) != 0) return CannotWrite(path_, errno);
  kind_ = Kind::kSynced;
  if (absl::Status status = OpenDraft(0600); !status.ok()) return status;
  // It takes over the earlier file's owner and permissions, as far as this user and file system allow.
  if (fchown(descriptor_, earlier.st_uid, earlier.st_gid) != 0)
    std::ignore = fchown(descriptor_, -1, earlier.st_gid);
  fchmod(descriptor_, earlier.st_mode & 0777U);
  return absl::OkStatus();
}

// It takes a name that nothing has, so it harms neither another file nor another writer's draft.
absl::Status File::OpenDraft(mode_t mode) {
  constexpr size_t kLongestStem = 200;  // A name has at most 255 bytes.
  const std::string stem = target_.substr(0, target_.rfind('/') + 1 + kLongestStem);
  for (int taken = 0;; ++taken) {
    const std::string name = taken == 0 ? stem + ".part" : absl::StrCat(stem, ".", taken, ".part");
    descriptor_ = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor_ >= 0) {
      draft_ = name;
      return absl::OkStatus();
    }
    if (errno != EEXIST) return CannotWrite(path_, errno);
  }
}

absl::Status File::Close() {
  if (target_.empty() || descriptor_ < 0) return absl::OkStatus();
  if (kind_ == Kind::kSynced && fsync(descriptor_) != 0) return CannotWrite(path_, errno);
  if (close(std::exchange(descriptor_, -1)) != 0) return CannotWrite(path_, errno);
  if (draft_.empty()) return absl::OkStatus();
  const std::string draft = std::exchange(draft_, {});
  if (const absl::Status status = Rename(draft, target_); !status.ok())
    return absl::InvalidArgumentError(absl::StrCat(status.message(), ". The new file is ", Printable(draft)));
  return kind_ == Kind::kSynced ? Sync(fs::path(target_).parent_path()) : absl::OkStatus();
}

absl::Status File::Write(std::string_view record, std::string_view trailer) {
  if (absl::Status status = Open(); !status.ok()) return status;
  if (!trailer.empty()) lseek(descriptor_, size_, SEEK_SET);
  if (WriteAll(record) && WriteAll(trailer)) {
    size_ += std::ssize(record);
    return absl::OkStatus();
  }
  const int error = errno;
  if (descriptor_ != STDOUT_FILENO && ftruncate(descriptor_, size_) == 0 && size_ > 0) {
    lseek(descriptor_, size_, SEEK_SET);
    WriteAll(trailer);
  }
  // A new file with no record would be valid in no format.
  if (size_ == 0 && draft_.empty() && !target_.empty()) unlink(target_.c_str());
  return CannotWrite(path_, error);
}

bool File::WriteAll(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd writable{descriptor_, POLLOUT, 0};
      if (poll(&writable, 1, -1) < 0 && stop_.stop_requested()) return false;
    } else if (errno != EINTR || stop_.stop_requested()) {
      return false;
    }
  }
  return true;
}

absl::Status WriteFile(const std::string& path, std::string_view bytes, File::Kind kind) {
  File file(path, kind);
  const absl::Status status = file.Write(bytes);
  return status.ok() ? file.Close() : status;
}

}  // namespace orrery::cli
