#include "client/cli/sweep/journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "client/cli/output/file.h"
#include "common/files.h"
#include "common/text/quote.h"

namespace orrery::cli {

Journal::~Journal() {
  if (descriptor_ >= 0) close(descriptor_);
}

// The first line is the fingerprint, and each other one a case. One that a crash has cut short is passed
// over.
absl::Status Journal::Open(const std::string& path, const std::string& fingerprint) {
  path_ = path;
  descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor_ < 0) return CannotWrite(path, errno);
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return absl::InvalidArgumentError("--out: another sweep is writing " + Printable(path));
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return text.status();
  for (const absl::string_view line : absl::StrSplit(*text, '\n')) {
    try {
      const auto entry = nlohmann::json::parse(line.begin(), line.end());
      outcomes_[entry.at("case")] = {entry.at("status"), entry.at("error"), entry.at("hash"),
                                     entry.at("numbers")};
    } catch (const nlohmann::json::exception&) {
      continue;
    }
  }
  if (outcomes_.empty())
    return ftruncate(descriptor_, 0) == 0 ? Append(fingerprint) : CannotWrite(path, errno);
  if (text->starts_with(fingerprint + '\n')) return Append("");
  return absl::InvalidArgumentError(Printable(path) +
                                    " holds cases of a sweep with another scene, other flags or another "
                                    "server. Remove it to start anew, or use another --out");
}

absl::Status Journal::Append(const std::string& line) const {
  const std::string bytes = line + '\n';
  errno = ENOSPC;
  return descriptor_ < 0 || write(descriptor_, bytes.data(), bytes.size()) == std::ssize(bytes)
             ? absl::OkStatus()
             : CannotWrite(path_, errno);
}

absl::Status Journal::Add(int64_t index, Outcome outcome) {
  const nlohmann::json entry = {{"case", index},
                                {"status", outcome.status},
                                {"error", outcome.error},
                                {"hash", outcome.hash},
                                {"numbers", nlohmann::json(outcome.numbers)}};
  const std::lock_guard lock(mutex_);
  outcomes_[index] = std::move(outcome);
  return Append(entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

int64_t Journal::size() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(outcomes_);
}

void Journal::Remove() const {
  if (descriptor_ >= 0) unlink(path_.c_str());
}

}  // namespace orrery::cli
