#include "client/cli/output/paths.h"

#include <deque>
#include <regex>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"

namespace orrery::cli {

namespace fs = std::filesystem;

fs::path Resolved(const fs::path& path) {
  constexpr int kMostLinks = 40;  // Linux's own limit.
  std::error_code error;
  const fs::path whole = fs::absolute(path, error);
  std::deque<fs::path> parts(whole.begin(), whole.end());
  fs::path reached;
  int links = 0;
  while (!parts.empty()) {
    const fs::path part = parts.front();
    parts.pop_front();
    if (part.empty() || part == ".") continue;
    const fs::path next = part == ".." ? reached.parent_path() : reached / part;
    const fs::path target = fs::read_symlink(next, error);
    const bool is_descriptor = parts.empty() && next.native().starts_with("/proc/");
    if (error || is_descriptor || links == kMostLinks) {
      reached = next;
    } else {
      ++links;
      parts.insert(parts.begin(), target.begin(), target.end());
    }
  }
  return reached;
}

std::optional<NumberedPath> NumberedPath::Parse(const std::string& path) {
  static const std::regex kCounter(R"(%(?:0?(\d))?d)");
  NumberedPath numbered;
  numbered.folder_ = path.substr(0, path.rfind('/') + 1);
  const std::string name = path.substr(numbered.folder_.size());
  std::smatch counter;
  if (!std::regex_search(name, counter, kCounter)) return std::nullopt;
  numbered.prefix_ = counter.prefix();
  numbered.suffix_ = counter.suffix();
  if (counter[1].matched) numbered.digits_ = *counter[1].first - '0';
  return numbered;
}

std::string NumberedPath::NameOf(int64_t number) const {
  return absl::StrFormat("%s%0*d%s", prefix_, digits_, number, suffix_);
}

bool NumberedPath::Gives(const std::string& name) const {
  const size_t fixed = prefix_.size() + suffix_.size();
  int64_t number = 0;
  return name.size() > fixed && absl::SimpleAtoi(name.substr(prefix_.size(), name.size() - fixed), &number) &&
         number >= 0 && name == NameOf(number);
}

fs::path VtkFolderOf(const fs::path& collection) {
  return collection.parent_path() / (collection.stem().string() + "_files");
}

bool IsVtkFrameName(const std::string& name) {
  static const std::regex kFrame(R"(\d+_\w+_\d{5,}\.vt[pi])");
  return std::regex_match(name, kFrame);
}

}  // namespace orrery::cli
