#include "server/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/text/byte_size.h"
#include "common/text/duration.h"
#include "common/text/quote.h"
#include "server/http/origins.h"
#include "server/machine.h"

namespace orrery {
namespace {

constexpr int kMaxThreads = 1024;

std::string VariableOf(const std::string& flag) {
  return "ORRERY_" + absl::AsciiStrToUpper(absl::StrReplaceAll(flag.substr(2), {{"-", "_"}}));
}

// The flags under one heading. Each can also be set by a variable.
struct Section {
  using Store = std::function<absl::Status(const std::string&)>;

  void Add(const std::string& flag, const char* form, const std::string& help, const Store& store) const {
    const auto parse = [flag, store](const std::string& text) {
      if (const absl::Status status = store(text); !status.ok())
        throw CLI::ValidationError(flag, std::string(status.message()));
    };
    app.add_option_function<std::string>(flag, parse, help)
        ->type_name(form)
        ->envname(VariableOf(flag))
        ->group(heading)
        ->take_last();
  }

  void Text(const std::string& flag, const char* form, const std::string& help, std::string& value) const {
    Add(flag, form, help, [&value](const std::string& text) {
      value = text;
      return text.empty() ? absl::InvalidArgumentError("must not be empty") : absl::OkStatus();
    });
  }

  template <typename T>
  void Count(const std::string& flag, const std::string& help, int64_t most, T& value) const {
    Add(flag, "N", help, [&value, most](const std::string& text) {
      if (absl::SimpleAtoi(text, &value) && value >= 1 && value <= most) return absl::OkStatus();
      return absl::InvalidArgumentError(
          absl::StrCat("must be a whole number from 1 to ", most, ", not ", Quote(text)));
    });
  }

  void Size(const std::string& flag, const std::string& help, int64_t& value, int64_t least = 1,
            int64_t most = INT64_MAX) const {
    Add(flag, "SIZE", help, [&value, least, most](const std::string& text) {
      const absl::StatusOr<int64_t> bytes = ParseByteSize(text);
      value = bytes.value_or(least);
      if (value >= least && value <= most) return bytes.status();
      return absl::InvalidArgumentError(absl::StrCat("must be from ",
                                                     FormatByteSize(static_cast<double>(least)), " to ",
                                                     FormatByteSize(static_cast<double>(most))));
    });
  }

  void Time(const std::string& flag, const std::string& help, double& value, double least,
            double most = HUGE_VAL) const {
    Add(flag, "TIME", help, [&value, least, most](const std::string& text) {
      const absl::StatusOr<double> seconds = ParseSeconds(text);
      value = std::min(seconds.value_or(least), most);
      return value >= least
                 ? seconds.status()
                 : absl::InvalidArgumentError(absl::StrCat("must be at least ", least, " s, or \"never\""));
    });
  }

  void Switch(const std::string& flag, const std::string& help, bool& value) const {
    app.add_flag(flag, value, help)->envname(VariableOf(flag))->group(heading);
  }

  CLI::App& app;
  const char* heading;
};

absl::Status ParseLevel(LogLevel& level, const std::string& text) {
  constexpr std::array<std::string_view, 5> kNames = {"debug", "info", "warning", "error", "off"};
  const auto* const found = std::ranges::find(kNames, text);
  if (found == kNames.end())
    return absl::InvalidArgumentError("must be debug, info, warning, error or off, not " + Quote(text));
  level = static_cast<LogLevel>(found - kNames.begin());
  return absl::OkStatus();
}

absl::Status ParseOrigins(std::vector<std::string>& origins, const std::string& text) {
  for (const absl::string_view entry : absl::StrSplit(text, ',')) {
    const absl::StatusOr<std::string> origin = http::ParseOrigin(std::string(entry));
    if (!origin.ok()) return origin.status();
    origins.push_back(*origin);
  }
  return absl::OkStatus();
}

void Declare(CLI::App& app, Flags& flags) {
  ServiceOptions& service = flags.service;
  app.set_version_flag("--version", "orrery-server " ORRERY_VERSION);
  const Section main{app, "Options"};
  main.Text("--listen", "ADDR", "HOST:PORT or unix:PATH. Port 0 picks a free one (default: 127.0.0.1:50051)",
            flags.listen);
  main.Text("--http", "ADDR", "HOST:PORT for the live view, gRPC-Web and /metrics (default: none)",
            flags.http);
  main.Count("--threads", "Cores that all sessions share (default: all)", kMaxThreads, service.threads);
  main.Text("--simd", "TARGET", "Instruction set: auto, avx512, avx2, sse4, neon or scalar (default: auto)",
            flags.simd);
  main.Add("--log-level", "LEVEL", "debug, info, warning, error or off (default: info)",
           std::bind_front(ParseLevel, std::ref(flags.log_level)));
  main.Switch("--exit-with-stdin", "End when standard input closes, as it does when a parent dies",
              flags.exit_with_stdin);

  const Section keeping{app, "Keeping sessions"};
  keeping.Text("--data-dir", "DIR",
               "For the journal and checkpoints, so that sessions outlive the server (default: none)",
               service.data_dir);
  keeping.Switch("--sync-replies", "Sync the journal before each reply, and not only within a second",
                 service.syncs_replies);
  keeping.Time("--checkpoint-interval", "Between two checkpoints of a session that changes (default: 60s)",
               service.checkpoint_seconds, 0.001);
  keeping.Time("--stop-timeout", "For the last checkpoints, after SIGTERM (default: 8s)",
               service.stop_seconds, 0, 1e6);
  keeping.Time("--idle-timeout", "After which a session that nobody uses is deleted (default: never)",
               service.idle_seconds, 0.001);

  const Section access{app, "Access"};
  access.Text("--token-file", "FILE",
              "A token a line, each with a tenant's name if it has one. SIGHUP reads it again",
              service.token_file);
  access.Switch("--create-token", "Make that file if it is missing, and print its token", flags.create_token);
  access.Switch("--allow-anonymous", "Serve callers with no token, also off loopback",
                service.allow_anonymous);
  access.Add("--allow-origin", "A,B", "Other sites whose pages may call it, as in http://localhost:5173",
             std::bind_front(ParseOrigins, std::ref(flags.origins)));
  access.Text("--tls-cert", "FILE", "The server's certificate chain, in PEM", flags.tls_cert);
  access.Text("--tls-key", "FILE", "Its key, in PEM", flags.tls_key);

  const Section limits{app, "Limits"};
  limits.Size("--max-memory", "For all sessions (default: 3/4 of the machine's or the container's)",
              service.all.memory_bytes);
  limits.Count("--max-sessions", "Sessions at a time (default: 10000)", 1'000'000, service.all.sessions);
  limits.Count("--max-streams", "Streams at a time (default: 2000)", 1'000'000, service.all.streams);
  limits.Size("--max-tenant-memory", "For one tenant (default: no limit of its own)",
              service.tenant.memory_bytes);
  limits.Count("--max-tenant-sessions", "Likewise", 1'000'000, service.tenant.sessions);
  limits.Count("--max-tenant-streams", "Likewise", 1'000'000, service.tenant.streams);
  limits.Size("--max-message-size", "Of a request (default: 16MiB)", service.max_message_bytes, 1 << 10,
              1 << 30);
  limits.Size("--max-upload-size", "Of a request that is sent in parts (default: 1GiB)",
              service.max_upload_bytes, 1 << 10, INT_MAX);
  limits.Size("--max-snapshot-size", "Of a snapshot that is sent or received (default: 8GiB)",
              service.max_snapshot_bytes);
  limits.Count("--max-substeps", "In one step (default: 1000000)", 1'000'000'000, service.max_substeps);

  app.footer(
      "Examples:\n"
      "  orrery-server                 this machine only\n"
      "  orrery-server --listen 0.0.0.0:50051 --token-file tokens --tls-cert cert.pem --tls-key key.pem "
      "--data-dir data");
}

}  // namespace

std::optional<int> ParseFlags(int argc, char** argv, Flags& flags) {
  flags.service.threads = std::min(UsableCores(), kMaxThreads);
  flags.service.all.memory_bytes = UsableMemory() / 4 * 3;
  CLI::App app("Hosts Orrery's simulation sessions over gRPC.", "orrery-server");
  Declare(app, flags);
  try {
    app.parse(argc, argv);
    if (flags.tls_cert.empty() != flags.tls_key.empty())
      throw CLI::ValidationError("--tls-cert and --tls-key need each other");
    if (flags.service.syncs_replies && flags.service.data_dir.empty())
      throw CLI::ValidationError("--sync-replies needs --data-dir");
    if (flags.create_token && flags.service.token_file.empty())
      throw CLI::ValidationError("--create-token needs --token-file");
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::cerr << "orrery-server: " << Printable(error.what()) << "\nTry orrery-server --help.\n";
    return kBadInput;
  }
  return std::nullopt;
}

}  // namespace orrery
