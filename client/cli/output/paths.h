// Where the name of an output leads, and the names that it stands for.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace orrery::cli {

// The absolute path at which a write to `path` arrives once its folders are made. It follows every symbolic
// link, also to what does not exist yet, but not the link of an open descriptor, where /dev/stdout ends.
std::filesystem::path Resolved(const std::filesystem::path& path);

// The name of a file for each frame, with %d or %04d for the frame's number.
class NumberedPath {
 public:
  static std::optional<NumberedPath> Parse(const std::string& path);

  std::filesystem::path folder() const { return folder_; }
  std::string NameOf(int64_t number) const;

  // Whether some number gives a file this name.
  bool Gives(const std::string& name) const;

 private:
  std::string folder_, prefix_, suffix_;
  int digits_ = 1;
};

// The folder beside a .pvd that holds its frames.
std::filesystem::path VtkFolderOf(const std::filesystem::path& collection);

// Whether a file in that folder is named as our frames are.
bool IsVtkFrameName(const std::string& name);

}  // namespace orrery::cli
