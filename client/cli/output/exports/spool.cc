#include "client/cli/output/exports/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "client/cli/output/file.h"

namespace orrery::cli {
namespace {

constexpr size_t kFreshBytes = 8 << 20;

}  // namespace

Spool::~Spool() {
  if (descriptor_ >= 0) close(descriptor_);
}

size_t Spool::AddRun() {
  runs_.emplace_back();
  return runs_.size() - 1;
}

void Spool::Append(size_t run, std::string_view bytes) {
  while (!bytes.empty() && status_.ok()) {
    const std::string_view part = bytes.substr(0, kFreshBytes - fresh_bytes_);
    runs_[run].fresh += part;
    bytes.remove_prefix(part.size());
    if ((fresh_bytes_ += part.size()) == kFreshBytes) Flush();
  }
}

void Spool::Fail() { status_.Update(CannotWrite(path_, errno)); }

void Spool::Put(const void* bytes, size_t size, int64_t at) {
  for (size_t done = 0; done < size && status_.ok();) {
    const ssize_t count = pwrite(descriptor_, static_cast<const char*>(bytes) + done, size - done,
                                 at + static_cast<int64_t>(done));
    count > 0 ? void(done += count) : Fail();
  }
}

void Spool::Flush() {
  if (descriptor_ < 0) {
    std::string name = std::filesystem::absolute(path_).parent_path() / ".orrery-XXXXXX";
    descriptor_ = mkostemp(name.data(), O_CLOEXEC);
    if (descriptor_ < 0) return Fail();
    unlink(name.c_str());
  }
  for (Run& run : runs_) {
    if (run.fresh.empty()) continue;
    const Link link{.size = std::ssize(run.fresh)};
    Put(&link, sizeof(link), end_);
    Put(run.fresh.data(), run.fresh.size(), end_ + int64_t{sizeof(link)});
    run.last < 0 ? void(run.first = end_) : Put(&end_, sizeof(end_), run.last);
    run.last = end_;
    end_ += int64_t{sizeof(link)} + link.size;
    std::string().swap(run.fresh);
  }
  fresh_bytes_ = 0;
}

absl::Status Spool::Read(size_t run, absl::FunctionRef<absl::Status(std::string_view)> take) {
  std::string piece;
  Link link;
  for (int64_t at = runs_[run].first; at >= 0 && status_.ok(); at = link.next) {
    if (pread(descriptor_, &link, sizeof(link), at) != sizeof(link)) Fail();
    piece.resize(link.size);
    if (pread(descriptor_, piece.data(), piece.size(), at + int64_t{sizeof(link)}) != link.size) Fail();
    if (status_.ok()) status_ = take(piece);
  }
  return status_.ok() ? take(runs_[run].fresh) : status_;
}

}  // namespace orrery::cli
