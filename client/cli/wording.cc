#include "client/cli/wording.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/text/byte_size.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

std::string Thousands(int64_t count) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > (count < 0 ? 1 : 0); at -= 3) digits.insert(at, ",");
  return digits;
}

std::string Bytes(int64_t bytes) { return FormatByteSize(static_cast<double>(bytes)); }

std::string StateOf(const v1::Session& session) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::SessionState_Name(session.state()), "SESSION_STATE_"));
}

}  // namespace

std::string Table(const Rows& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], Printable(row[i]).size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      absl::StrAppendFormat(&text, "%-*s", widths[i] + 2, Printable(row[i]));
    absl::StripTrailingAsciiWhitespace(&text);
    text += '\n';
  }
  return text;
}

std::string Counted(int64_t count, const std::string& noun) {
  return absl::StrCat(Thousands(count), " ", noun, count == 1 ? "" : "s");
}

std::string Duration(double seconds) {
  if (seconds < 59.95) return absl::StrFormat("%.*g s", seconds < 1 ? 2 : 3, seconds);
  if (seconds > 48 * 3600) return absl::StrFormat("%.3g days", seconds / (24 * 3600));
  const int64_t whole = std::lround(seconds);
  return whole < 3600 ? absl::StrCat(whole / 60, " min ", whole % 60, " s")
                      : absl::StrCat(whole / 3600, " h ", whole / 60 % 60, " min");
}

std::string Moment(const v1::Frame& frame) {
  return absl::StrFormat("step %d, t = %.6g s, hash %s", frame.step(), frame.time(), Printable(frame.hash()));
}

std::string GroupSummaries(const v1::Layout& layout, const v1::Frame& frame) {
  std::string text;
  for (const v1::GroupLayout& group : layout.groups()) {
    if (!frame.groups().contains(group.name())) continue;
    const auto& values = frame.groups().at(group.name()).diagnostics();
    std::vector<std::string> parts;
    for (const v1::DiagnosticLayout& diagnostic : group.diagnostics()) {
      const std::string& name = diagnostic.name();
      // The rest would crowd the line, and is in the CSV.
      const bool is_shown = diagnostic.unit().empty() || name == "kinetic_energy" || group.arrays().empty();
      if (!values.contains(name) || !is_shown) continue;
      const double value = values.at(name);
      const bool whole = std::abs(value) < 1e15 && value == std::floor(value);
      parts.push_back(absl::StrCat(
          name, " ", whole ? Thousands(static_cast<int64_t>(value)) : absl::StrFormat("%.3g", value),
          diagnostic.unit().empty() ? "" : " ", diagnostic.unit()));
    }
    absl::StrAppend(&text, "  ", Printable(absl::StrCat(group.name(), ": ", absl::StrJoin(parts, ", "))),
                    "\n");
  }
  return text;
}

std::string EstimateText(const std::string& source, const v1::ValidateSceneResponse& report) {
  std::string text = absl::StrCat(source, ": ok, needs ", Bytes(report.memory_bytes()), " of memory\n");
  for (const v1::GroupEstimate& group : report.groups()) {
    absl::StrAppend(&text, "  ", Printable(group.name()), ": count ", Thousands(group.count()), ", ",
                    Counted(group.substeps(), "substep"), " in the first step",
                    group.substep_cause().empty() ? "" : ", for ", Printable(group.substep_cause()), "\n");
  }
  return text;
}

std::string StateText(const v1::Session& session) {
  return absl::StrCat(StateOf(session), " at step ", session.step(), ", t = ", session.time(), " s");
}

std::string ExpiryText(const v1::Session& session) {
  return session.has_expires_in_seconds()
             ? "in " + Duration(std::min(session.expires_in_seconds(), 1e12)) + ", unless it is used"
             : "never";
}

std::string SessionTable(const v1::ListSessionsResponse& list) {
  Rows rows = {{"ID", "STATE", "STEP", "TIME", "MEMORY", "NAME"}};
  for (const v1::Session& session : list.sessions()) {
    rows.push_back({session.id(), StateOf(session), absl::StrCat(session.step()),
                    absl::StrCat(session.time(), " s"), Bytes(session.memory_bytes()), session.name()});
  }
  return Table(rows);
}

std::string SessionText(const v1::Session& session) {
  Rows rows = {{"session", session.id()},
               {"name", session.name()},
               {"state", StateOf(session)},
               {"step", absl::StrCat(session.step())},
               {"time", absl::StrCat(session.time(), " s")},
               {"dt", absl::StrCat(session.dt(), " s")},
               {"memory", Bytes(session.memory_bytes())}};
  if (session.has_expires_in_seconds()) rows.push_back({"expires", ExpiryText(session)});
  if (session.has_checkpoint_step())
    rows.push_back({"checkpoint", absl::StrCat("step ", session.checkpoint_step())});
  if (!session.checkpoint_failure().empty())
    rows.push_back({"checkpoint failed", session.checkpoint_failure()});
  if (session.has_recovered_step())
    rows.push_back({"recovered", absl::StrCat("at step ", session.recovered_step())});
  if (session.has_replayed_step())
    rows.push_back({"replaying", absl::StrCat("at step ", session.replayed_step(), " of its journal")});
  if (!session.recovery_warning().empty()) rows.push_back({"recovery warning", session.recovery_warning()});
  if (!session.failure().empty()) rows.push_back({"failure", session.failure()});
  for (const v1::GroupLayout& group : session.layout().groups()) {
    for (const v1::ArrayLayout& array : group.arrays()) {
      rows.push_back({"array", absl::StrCat(group.name(), ".", array.name(), " [",
                                            absl::StrJoin(array.shape(), ", "), "] ", array.unit())});
    }
  }
  return Table(rows);
}

std::string ServerText(const std::string& address, const v1::GetServerInfoResponse& info) {
  Rows rows = {
      {"server", address},
      {"version", info.version()},
      {"threads", absl::StrCat(info.threads())},
      {"simd", absl::StrCat(info.simd_target(), " (it has ", absl::StrJoin(info.simd_targets(), ", "), ")")},
      {"sessions", absl::StrCat(info.sessions(), " of ", Thousands(info.limits().max_tenant_sessions()))},
      {"memory",
       absl::StrCat(Bytes(info.memory_bytes()), " of ", Bytes(info.limits().max_tenant_memory_bytes()))}};
  const v1::Limits& limits = info.limits();
  rows.push_back({"limits", absl::StrCat(Thousands(limits.max_tenant_streams()), " streams, ",
                                         Bytes(limits.max_request_bytes()), " a request, ",
                                         Bytes(limits.max_upload_bytes()), " a request in parts, ",
                                         Bytes(limits.max_snapshot_bytes()), " a snapshot, ",
                                         Thousands(limits.max_substeps()), " substeps a step")});
  if (!info.web_url().empty()) rows.push_back({"live view", info.web_url()});
  if (!info.tenant().empty()) rows.push_back({"tenant", info.tenant()});
  if (info.has_checkpoint_seconds())
    rows.push_back({"checkpoints", "every " + Duration(std::min(info.checkpoint_seconds(), 1e12))});
  if (info.has_idle_timeout_seconds())
    rows.push_back({"idle timeout", Duration(std::min(info.idle_timeout_seconds(), 1e12))});
  return Table(rows);
}

std::string JsonText(const google::protobuf::Message& message, bool with_defaults) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  options.always_print_primitive_fields = with_defaults;
  std::string json;
  google::protobuf::util::MessageToJsonString(message, &json, options);
  return json + '\n';
}

}  // namespace orrery::cli
