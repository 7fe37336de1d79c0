#include "server/session/tenants.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/files.h"
#include "common/text/quote.h"
#include "common/text/token_file.h"
#include "server/telemetry/log.h"

namespace orrery {
namespace {

constexpr size_t kShortestGoodToken = 16;

// Empty if the line is good.
std::string Complaint(const std::vector<std::string>& words) {
  if (words.size() > 2) return "has more than a token and a tenant's name; neither may have spaces";
  if (!IsWellFormedToken(words[0])) return "has a token that is too long, or is not plain ASCII";
  if (words[0].starts_with(kWatchTokenPrefix))
    return "has a token that starts with \"watch-\", as only those for watching do";
  if (words.size() == 2 && (words[1].size() > 200 || !IsPrintable(words[1])))
    return "has a name that is too long, or is not printable";
  // Names are logged.
  if (words.size() == 2 && words[0].size() < kShortestGoodToken && words[1].size() >= 2 * kShortestGoodToken)
    return "seems to have the name before the token";
  return "";
}

}  // namespace

absl::Status Tenant::StartTask() {
  constexpr int kMostTasks = 1000;
  if (++tasks <= kMostTasks) return absl::OkStatus();
  EndTask();
  return OverLimit(v1::LIMIT_CALLS, absl::StrCat("the limit of ", kMostTasks,
                                                 " batches and scenes under way at once is reached"));
}

Tenants::Tenants(const ServiceOptions& options)
    : options_(options),
      all_{{options.all.memory_bytes, "--max-memory", v1::LIMIT_MEMORY},
           {options.all.sessions, "--max-sessions", v1::LIMIT_SESSIONS},
           {options.all.streams, "--max-streams", v1::LIMIT_STREAMS}},
      anonymous_(Named("")) {}

Tenant& Tenants::Named(const std::string& owner) {
  const ServiceOptions::Quota& quota = options_.tenant;
  const MutexLock lock(mutex_);
  std::unique_ptr<Tenant>& tenant = tenants_[owner];
  if (!tenant) {
    tenant.reset(
        new Tenant{{{quota.memory_bytes, "--max-tenant-memory", v1::LIMIT_TENANT_MEMORY, &all_.memory},
                    {quota.sessions, "--max-tenant-sessions", v1::LIMIT_TENANT_SESSIONS, &all_.sessions},
                    {quota.streams, "--max-tenant-streams", v1::LIMIT_TENANT_STREAMS, &all_.streams}},
                   owner});
  }
  return *tenant;
}

absl::Status Tenants::ReadTokens() {
  if (options_.token_file.empty()) return absl::OkStatus();
  const absl::StatusOr<std::string> text = ReadFile(options_.token_file, kMaxTokenFileBytes);
  if (!text.ok()) return text.status();

  std::vector<std::pair<Digest, Tenant*>> tokens;
  std::set<std::string> seen;
  for (const auto& [number, words] : TokenLines(*text)) {
    const std::string complaint = seen.insert(words[0]).second ? Complaint(words) : "repeats a token";
    if (!complaint.empty())
      return absl::InvalidArgumentError(
          absl::StrCat("line ", number, " of ", Printable(options_.token_file), " ", complaint));
    if (words[0].size() < kShortestGoodToken) Log(LogLevel::kWarning, "short_token", {{"line", number}});
    const Digest digest(words[0]);
    tokens.emplace_back(digest, &Named(words.size() == 2 ? words[1] : "#" + digest.Hex()));
  }
  if (tokens.empty() && !has_read_)
    return absl::InvalidArgumentError(Printable(options_.token_file) + " holds no token");
  const MutexLock lock(mutex_);
  tokens_ = std::move(tokens);
  has_read_ = true;
  return absl::OkStatus();
}

absl::StatusOr<Tenant*> Tenants::WithToken(std::string_view token) {
  if (options_.token_file.empty() || (token.empty() && options_.allow_anonymous)) return &anonymous_;
  if (token.empty())
    return absl::UnauthenticatedError("this server needs a token, sent as \"authorization: Bearer TOKEN\"");
  const Digest digest(token);
  Tenant* found = nullptr;
  const MutexLock lock(mutex_);
  for (const auto& [known, tenant] : tokens_) found = known.Matches(digest) ? tenant : found;
  if (found == nullptr) return UnknownToken();
  return found;
}

bool Tenants::MayCall(const Tenant& tenant) {
  if (&tenant == &anonymous_) return options_.token_file.empty() || options_.allow_anonymous;
  const MutexLock lock(mutex_);
  return std::ranges::any_of(tokens_, [&](const auto& entry) { return entry.second == &tenant; });
}

absl::Status UnknownToken() { return absl::UnauthenticatedError("this server does not know the token"); }

absl::StatusOr<std::string> CreateTokenFile(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored)) return "";
  std::filesystem::create_directories(std::filesystem::absolute(path).parent_path(), ignored);
  const std::string token = RandomSecret();
  if (absl::Status status = ReplaceFile(path, token + " default\n", 0600); !status.ok()) return status;
  return token;
}

}  // namespace orrery
