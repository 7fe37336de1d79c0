#include "client/cli/output/exports/vtk_folder.h"

#include <cerrno>
#include <cstdlib>
#include <utility>

#include "absl/functional/function_ref.h"
#include "client/cli/output/file.h"
#include "client/cli/output/paths.h"
#include "common/files.h"

namespace orrery::cli {
namespace {

namespace fs = std::filesystem;

// Only files that are named as ours are.
absl::Status ForEachFrame(const fs::path& folder, absl::FunctionRef<absl::Status(const fs::path&)> visit) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (!IsVtkFrameName(entry->path().filename())) continue;
    if (absl::Status status = visit(entry->path()); !status.ok()) return status;
  }
  return error ? CannotWrite(folder, error.value()) : absl::OkStatus();
}

absl::Status RemoveFrames(const fs::path& folder) {
  return ForEachFrame(folder, [](const fs::path& frame) {
    std::error_code ignored;  // One that stays is in no collection.
    fs::remove(frame, ignored);
    return absl::OkStatus();
  });
}

}  // namespace

VtkFolder::VtkFolder(std::string collection)
    : collection_(std::move(collection)), folder_(VtkFolderOf(collection_)) {}

VtkFolder::~VtkFolder() {
  std::error_code ignored;
  if (!drafts_.empty()) fs::remove_all(drafts_, ignored);
}

absl::Status VtkFolder::Open() {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) return CannotWrite(folder_, error.value());
  if (!File::WouldReplace(collection_)) return RemoveFrames(folder_);
  std::string name = folder_ / "part-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) return CannotWrite(folder_, errno);
  drafts_ = name;
  return absl::OkStatus();
}

absl::Status VtkFolder::Write(const std::string& name, std::string_view bytes) const {
  return WriteFile((drafts_.empty() ? folder_ : drafts_) / name, bytes);
}

absl::Status VtkFolder::SyncDrafts() const {
  if (drafts_.empty()) return absl::OkStatus();
  return ForEachFrame(drafts_, [](const fs::path& frame) { return Sync(frame); });
}

absl::Status VtkFolder::Close() {
  if (drafts_.empty()) return absl::OkStatus();
  // The collection is the new one now, so its frames are kept whatever happens.
  const fs::path drafts = std::exchange(drafts_, {});
  absl::Status status = RemoveFrames(folder_);
  if (status.ok())
    status = ForEachFrame(drafts,
                          [&](const fs::path& frame) { return Rename(frame, folder_ / frame.filename()); });
  if (!status.ok()) return status;
  std::error_code ignored;
  fs::remove(drafts, ignored);
  return Sync(folder_);
}

}  // namespace orrery::cli
