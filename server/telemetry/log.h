// A line of JSON on standard error for each event. Logging never waits: if nobody reads, the oldest lines are
// dropped.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <variant>

namespace orrery {

enum class LogLevel { kDebug, kInfo, kWarning, kError, kOff };

// Nothing is logged before it.
void StartLog(LogLevel least);

// Waits a moment for the last lines. False if they are stuck, and then the process must end with _Exit.
bool FlushLog();

bool IsLogged(LogLevel level);

using LogField = std::pair<const char*, std::variant<std::string, int64_t, double>>;
void Log(LogLevel level, const char* event, std::initializer_list<LogField> fields = {});

}  // namespace orrery
