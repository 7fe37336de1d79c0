// orrery: reads the scenes, finds a server, runs the command, and turns its result into an exit code.
#include <csignal>
#include <exception>
#include <iostream>

#include "absl/strings/str_split.h"
#include "client/assets/embed.h"
#include "client/assets/named_files.h"
#include "client/cli/commands.h"
#include "client/cli/credentials.h"
#include "client/cli/interruption.h"
#include "client/cli/wording.h"
#include "client/cpp/private_server.h"
#include "common/problems.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

absl::Status Dispatch(const Context& context) {
  switch (context.options.command) {
    case Command::kRun:
      return Run(context);
    case Command::kCheck:
      return Check(context);
    case Command::kCompare:
      return Compare(context);
    case Command::kFit:
      return Fit(context);
    case Command::kSweep:
      return Sweep(context);
    case Command::kCreate:
      return Create(context);
    case Command::kStep:
      return Step(context);
    case Command::kWatch:
      return Watch(context);
    case Command::kList:
      return List(context);
    case Command::kDelete:
      return Delete(context);
    case Command::kSave:
      return Save(context);
    case Command::kFork:
      return Fork(context);
    case Command::kPlay:
      return Play(context);
    case Command::kPause:
      return Pause(context);
    case Command::kKeep:
      return Keep(context);
    case Command::kShare:
      return Share(context);
    case Command::kReset:
      return Reset(context);
    case Command::kView:
      return View(context);
    case Command::kPack:
    case Command::kInfo:
      break;
  }
  return Info(context);
}

absl::Status Execute(Options& options, const std::vector<SceneFile>& scenes, const std::stop_token& stop) {
  if (options.command == Command::kPack) {
    const v1::Scene& scene = scenes[0].scene;
    return File::StandardOutput(stop).Write(options.is_binary ? scene.SerializeAsString()
                                                              : JsonText(scene, /*with_defaults=*/false));
  }
  std::unique_ptr<PrivateServer> own_server;
  if (!options.server.empty()) {
    for (const std::string& flag : options.server_flags) {
      std::cerr << "orrery: warning: " << Printable(flag) << " is for a private server; "
                << Printable(options.server) << " keeps its own\n";
    }
  } else if (StandsAlone(options.command)) {
    auto started = PrivateServer::Start(options.server_flags, options.command == Command::kView);
    if (!started.ok()) return started.status();
    own_server = *std::move(started);
    options.server = own_server->address();
  } else {
    options.server = kDefaultServer;
  }
  const absl::StatusOr<Credentials> credentials =
      own_server ? Credentials{own_server->token()} : CredentialsOf(options);
  if (!credentials.ok()) return credentials.status();
  Client client(options.server, *credentials);
  client.OnRecoveryWarning([](const std::string& id, const std::string& warning) {
    std::cerr << "orrery: warning: session " + Printable(id) + ": " + Printable(warning) + '\n';
  });
  client.WaitForServer(std::chrono::seconds(1));  // If it does not come, the first call says why.
  absl::Status status = Dispatch({options, scenes, client, stop, own_server.get()});
  const std::string message(status.message());
  const bool is_about_tls =
      message.find(credentials->tls ? "Ssl handshake" : "Socket closed") != std::string::npos;
  if (!absl::IsUnavailable(status) || !is_about_tls || own_server) return status;
  return absl::UnavailableError(
      message + (credentials->tls
                     ? "\nit may not use TLS, or its certificate may need --tls-ca or be for another name"
                     : "\nif it uses TLS, give --tls or --tls-ca"));
}

ExitCode Report(const absl::Status& status) {
  if (status.ok()) return kDone;
  for (const absl::string_view line : absl::StrSplit(status.message(), '\n'))
    std::cerr << "orrery: " + Printable(std::string(line)) + '\n';
  if (absl::IsUnauthenticated(status))
    std::cerr << "orrery: give a token by --token, --token-file or ORRERY_TOKEN\n";
  if (IsFailedSimulation(status)) return kSimulationFailed;
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kResourceExhausted:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kOutOfRange:
    case absl::StatusCode::kFailedPrecondition:
      return kBadInput;
    case absl::StatusCode::kAborted:
    case absl::StatusCode::kInternal:
      return kSimulationFailed;
    default:
      return kNoServer;
  }
}

absl::StatusOr<SceneFile> ReadScene(const std::string& path, const std::vector<std::string>& overrides) {
  absl::StatusOr<SceneFile> file = ReadSceneFile(path, overrides);
  if (!file.ok() || !file->snapshot.empty()) return file;
  const auto warnings = assets::EmbedFiles(std::filesystem::path(path).parent_path(), *file);
  if (!warnings.ok()) return warnings.status();
  for (const std::string& warning : *warnings) std::cerr << warning << '\n';
  return file;
}

absl::Status ListFiles(const std::string& path, const std::vector<std::string>& overrides) {
  const absl::StatusOr<SceneFile> file = ReadSceneFile(path, overrides);
  if (!file.ok()) return file.status();
  std::string lines;
  for (const auto& named : assets::NamedFiles(std::filesystem::path(path).parent_path(), *file))
    lines += named.string() + '\n';
  return File::StandardOutput({}).Write(lines);
}

int Main(Options& options) {
  if (options.lists_files) return Report(ListFiles(options.scenes[0], options.overrides));
  if (const absl::Status status = Outputs::Check(options.output); !status.ok()) return Report(status);
  if (const absl::Status status = options.save.empty() ? absl::OkStatus() : File::Prepare(options.save);
      !status.ok())
    return Report(status);
  // `check` goes on to the other files when one cannot be read.
  ExitCode unreadable = kDone;
  std::vector<SceneFile> scenes;
  for (const std::string& path : options.scenes) {
    absl::StatusOr<SceneFile> scene = ReadScene(path, options.overrides);
    if (scene.ok()) {
      scenes.push_back(*std::move(scene));
    } else {
      unreadable = Report(scene.status());
    }
  }
  if (unreadable != kDone && scenes.empty()) return unreadable;

  const Interruption interruption(options.output.jsonl ||
                                  (options.command == Command::kWatch && !options.quiet));
  const absl::Status status = Execute(options, scenes, interruption.token());
  if (interruption.signal() != 0) DieOf(interruption.signal());
  // With no signal, only a closed pipe cancels a command.
  if (absl::IsCancelled(status)) DieOf(SIGPIPE);
  return status.ok() ? unreadable : Report(status);
}

}  // namespace
}  // namespace orrery::cli

int main(int argc, char** argv) {
  using namespace orrery::cli;  // NOLINT(google-build-using-namespace)
  try {
    std::variant<Options, ExitCode> parsed = ParseOptions(argc, argv);
    return std::holds_alternative<Options>(parsed) ? Main(std::get<Options>(parsed))
                                                   : std::get<ExitCode>(parsed);
  } catch (const std::exception& error) {
    std::cerr << "orrery: " << error.what() << '\n';
    return kBadInput;
  }
}
