#include "client/cli/output/file.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/text/quote.h"

namespace orrery::cli {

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
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return CannotWrite(path, error.value());
  if (std::filesystem::is_directory(path, error)) return CannotWrite(path, EISDIR);
  const bool writable =
      access(path.c_str(), W_OK) == 0 || (errno == ENOENT && access(folder.c_str(), W_OK) == 0);
  return writable ? absl::OkStatus() : CannotWrite(path, errno);
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)),
      descriptor_(std::exchange(other.descriptor_, -1)),
      size_(other.size_),
      stop_(std::move(other.stop_)) {}

File::~File() {
  if (descriptor_ > STDERR_FILENO) close(descriptor_);
}

absl::Status File::Write(std::string_view record, std::string_view trailer) {
  if (descriptor_ < 0) descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor_ < 0) return CannotWrite(path_, errno);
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

}  // namespace orrery::cli
