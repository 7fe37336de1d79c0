// Who the callers are, by their tokens, and what each may use.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "server/session/budget.h"
#include "server/session/model_cache.h"
#include "server/session/mutex.h"
#include "server/session/options.h"
#include "server/session/scheduler.h"
#include "server/session/secrets.h"

namespace orrery {

struct Budgets {
  Budget memory, sessions, streams;
};

// It lasts as long as the service.
struct Tenant : Budgets {
  // For logs and callers. The owner of a token with no name is a digest of it, which must not get out.
  std::string name() const { return owner.starts_with('#') ? "(unnamed)" : owner; }

  // Of batches, and of scenes that are being checked or built. Each has a thread while it waits for a core.
  absl::Status StartTask();
  void EndTask() { --tasks; }

  const std::string owner;  // as in SessionRecord
  Scheduler::Party cores;
  std::atomic<int> tasks = 0;
  ModelCache models;
};

struct Caller {
  bool is_guest() const { return !watched_id.empty(); }

  Tenant* tenant;
  std::string watched_id, watch_secret;  // of the only session that a guest may see
  int64_t max_reply_bytes = 4 << 20;     // What it can receive; gRPC's stock limit unless it says otherwise.
};

class Tenants {
 public:
  explicit Tenants(const ServiceOptions& options);

  // Reads the token file, if there is one. After a failure the old tokens stay. Only the first time must it
  // hold any. No error quotes a line.
  absl::Status ReadTokens();

  // UNAUTHENTICATED unless the token, which may be empty, is allowed.
  absl::StatusOr<Tenant*> WithToken(std::string_view token);

  bool MayCall(const Tenant& tenant);

  Tenant& Named(const std::string& owner);
  const Budgets& all() const { return all_; }

 private:
  const ServiceOptions& options_;
  Budgets all_;
  Mutex mutex_;
  std::map<std::string, std::unique_ptr<Tenant>> tenants_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::pair<Digest, Tenant*>> tokens_ ABSL_GUARDED_BY(mutex_);
  Tenant& anonymous_;
  bool has_read_ = false;
};

inline constexpr std::string_view kWatchTokenPrefix = "watch-";

absl::Status UnknownToken();

// Writes a file with one new token, and returns that. Empty if the file is there already.
absl::StatusOr<std::string> CreateTokenFile(const std::string& path);

}  // namespace orrery
