// The folder of a .pvd's frames. While an earlier collection needs the frames that are there, the new ones
// wait as drafts in a folder inside it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace orrery::cli {

class VtkFolder {
 public:
  explicit VtkFolder(std::string collection);

  // Removes the drafts, unless it was closed.
  ~VtkFolder();
  VtkFolder(const VtkFolder&) = delete;
  VtkFolder& operator=(const VtkFolder&) = delete;

  // Call it before the collection's first record is written.
  absl::Status Open();
  absl::Status Write(const std::string& name, std::string_view bytes) const;
  absl::Status SyncDrafts() const;

  // Puts the drafts in the place of the earlier frames.
  absl::Status Close();

  std::string name() const { return folder_.filename(); }

 private:
  const std::string collection_;
  const std::filesystem::path folder_;
  std::filesystem::path drafts_;  // It is empty if frames go straight to their places.
};

}  // namespace orrery::cli
