#include "server/telemetry/log.h"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <nlohmann/json.hpp>
#include <thread>

namespace orrery {
namespace {

constexpr size_t kQueuedLines = 2048;

struct Logging {
  LogLevel least = LogLevel::kOff;
  std::shared_ptr<spdlog::details::thread_pool> pool;
  std::shared_ptr<spdlog::async_logger> logger;
};

Logging& TheLog() {
  static Logging log;
  return log;
}

}  // namespace

void StartLog(LogLevel least) {
  if (least == LogLevel::kOff) return;
  Logging& log = TheLog();
  log.least = least;
  log.pool = std::make_shared<spdlog::details::thread_pool>(kQueuedLines, 1);
  log.logger =
      std::make_shared<spdlog::async_logger>("", std::make_shared<spdlog::sinks::stderr_sink_st>(), log.pool,
                                             spdlog::async_overflow_policy::overrun_oldest);
  log.logger->set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ",%v)", spdlog::pattern_time_type::utc);
}

bool FlushLog() {
  const auto& pool = TheLog().pool;
  if (!pool) return true;
  // Once this has left the queue, every line before it has been written.
  TheLog().logger->flush();
  for (int wait = 0; wait < 300 && pool->queue_size() > 0; ++wait)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return pool->queue_size() == 0;
}

bool IsLogged(LogLevel level) { return level >= TheLog().least; }

void Log(LogLevel level, const char* event, std::initializer_list<LogField> fields) {
  if (!IsLogged(level)) return;
  constexpr std::array kNames = {"debug", "info", "warning", "error"};
  nlohmann::ordered_json line = {{"level", kNames[static_cast<size_t>(level)]}, {"event", event}};
  for (const LogField& field : fields)
    std::visit([&](const auto& value) { line[field.first] = value; }, field.second);
  const std::string text =
      line.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
  TheLog().logger->log(spdlog::level::critical, std::string_view(text).substr(1));
}

}  // namespace orrery
