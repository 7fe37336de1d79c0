#include "client/cli/options.h"

#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/clashes.h"
#include "client/cli/flag_kinds.h"
#include "client/cli/output/image_formats.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

void AddPictureFlags(CLI::App& app, OutputOptions& output) {
  render::Style& style = output.style;
  const std::string group = "Pictures";
  AddNumbers(app, "--size", "W[xH]", "Size in pixels (default: 800, and a height that suits the scene)",
             {.most = 2, .low = 16, .high = 4096, .whole = true, .separators = "xX,"},
             [&style](const auto& n) {
               style.width = static_cast<int>(n[0]);
               style.height = n.size() > 1 ? static_cast<int>(n[1]) : 0;
             })
      ->group(group);
  AddNumbers(app, "--camera", "AZIMUTH,ELEVATION",
             "Degrees; 0,0 looks along +Y and 0,90 down (default: 24,20)",
             {.least = 2, .most = 2, .low = -360, .high = 360},
             [&style](const auto& n) {
               style.view.azimuth = n[0];
               style.view.elevation = n[1];
               style.view_is_chosen = true;
             })
      ->group(group);
  AddNumbers(app, "--zoom", "FACTOR", "1 just fits the domain (default: 1)", {.low = 0.01, .high = 1000},
             [&style](const auto& n) { style.view.zoom = n[0]; })
      ->group(group);
  AddNumbers(app, "--look-at", "X,Y,Z", "The point in the middle of the picture, m", {.least = 3, .most = 3},
             [&style](const auto& n) {
               style.view.look_at = render::Vec{n[0], n[1], n[2]};
             })
      ->group(group);
  app.add_flag_callback(
         "--orthographic", [&style] { style.view.perspective = false; }, "No perspective")
      ->group(group);
  app.add_option("--color,--colour", style.color,
                 "An array, or \"group\" (default: velocity, or group if there are several)")
      ->type_name("ARRAY")
      ->group(group);
  AddNumbers(app, "--color-range", "LOW,HIGH",
             "The values at the ends of the colour ramp (default: from the frames)", {.least = 2, .most = 2},
             [&style](const auto& n) {
               if (n[0] >= n[1]) throw CLI::ValidationError("--color-range", "LOW must be less than HIGH");
               style.color_range = render::Range{n[0], n[1]};
             })
      ->group(group);
  AddNumbers(app, "--fps", "RATE", "Frames a second of a GIF (default: 25)",
             {.low = 0.01, .high = GifEncoder::kMaxFramesPerSecond},
             [&output](const auto& n) { output.frames_per_second = n[0]; })
      ->group(group);
  app.add_flag_callback(
         "--no-caption", [&style] { style.caption = false; }, "Leave out the time and the colour key")
      ->group(group);
}

void ParseSlice(const std::string& text, v1::Slice& slice) {
  for (const absl::string_view part : absl::StrSplit(text, ',')) {
    int64_t index = 0;
    if (part.size() < 3 || part[0] < 'x' || part[0] > 'z' || part[1] != '=' ||
        !absl::SimpleAtoi(part.substr(2), &index))
      throw CLI::ValidationError("--slice",
                                 "must be an axis and the index of a cell, as in y=32, not " + Quote(text));
    part[0] == 'x' ? slice.set_x(index) : part[0] == 'y' ? slice.set_y(index) : slice.set_z(index);
  }
}

void AddOutputFlags(CLI::App& app, Options& options) {
  app.add_flag("--jsonl", options.output.jsonl, "Print each frame as a line of JSON");
  AddList(app, "-o,--out", "PATH",
          "Write a .gif, .csv, .svg, .jsonl, .npz, .pvd (ParaView), .usda (Blender), or a .png or .ply (the "
          "last frame; f%04d.png is all). Repeatable",
          options.output.paths);
  AddList(app, "--arrays", "A,B|none",
          "Arrays in JSON lines and exports, as position or water.position (default: the main ones)",
          options.output.arrays)
      ->delimiter(',');
  AddCount(app, "--stride", "Take every N-th row of each array, or cell along each axis (default: 1)", 1,
           options.output.stride);
  app.add_option_function<std::string>(
         "--slice", [&options](const std::string& text) { ParseSlice(text, options.output.slice); },
         "Take only the cells of a grid with this index, as in y=32, or x=8,y=32")
      ->type_name("AXIS=N");
  app.add_flag("--surface", options.output.surface, "Add a mesh of each liquid to a .pvd, .usda or .npz");
  app.add_flag("-q,--quiet", options.quiet, "No progress bar and no summary");
  AddPictureFlags(app, options.output);
}

void AddSceneFlags(CLI::App& app, Options& options, bool many) {
  app.add_option("scene", options.scenes,
                 "A JSON, YAML, URDF or MJCF file or a snapshot, or - for standard input")
      ->type_name("FILE")
      ->required()
      ->expected(1, many ? -1 : 1)
      ->allow_extra_args(many);
  AddList(app, "--set", "PATH=VALUE", "Change a field, as in 'liquids[0].spacing=0.005'. Repeatable",
          options.overrides);
}

void AddPrivateServerFlags(CLI::App& app, Options& options) {
  const auto pass_on = [&](const std::string& flag, const std::string& form, const std::string& help) {
    const auto store = [&options, flag](const std::string& value) {
      options.server_flags.push_back(flag + "=" + value);
    };
    app.add_option_function<std::string>(flag, store, help)->type_name(form)->group("The private server");
  };
  pass_on("--threads", "N", "Cores (default: all)");
  pass_on("--simd", "TARGET", "Instruction set: avx512, avx2, sse4, neon or scalar (default: the best)");
  pass_on("--max-memory", "SIZE", "Memory limit (default: 3/4 of the machine's)");
  pass_on("--max-substeps", "N", "Limit in one step (default: 1000000)");
}

CLI::Option* AddSession(CLI::App& app, Options& options) {
  return app.add_option("session", options.sessions, "An id from create or list")
      ->type_name("ID")
      ->expected(1)
      ->allow_extra_args(false);
}

void AddSave(CLI::App& app, Options& options) {
  app.add_option("--save", options.save,
                 "Write a snapshot of the last state, from which run and create can go on")
      ->type_name("SNAPSHOT");
}

void AddKeep(CLI::App& app, Options& options) {
  AddTime(app, "--keep", "Let it be idle this long, or forever, whatever the server's --idle-timeout",
          options.keep_seconds);
}

CLI::App& AddCommand(CLI::App& app, Options& options, Command command, const std::string& name,
                     const std::string& help, const std::vector<std::string>& examples) {
  CLI::App& sub = *app.add_subcommand(name, help);
  sub.footer("Examples:\n  " + absl::StrJoin(examples, "\n  "));
  sub.callback([&options, command] { options.command = command; });
  const bool is_private = StandsAlone(command);
  sub.add_option("--server", options.server,
                 absl::StrCat("HOST:PORT or unix:PATH (default: ",
                              is_private ? "start a private server)" : "127.0.0.1:50051)"))
      ->type_name("ADDR")
      ->envname("ORRERY_SERVER");
  const std::string group = "Access to a server";
  sub.add_option("--token", options.token, "Other users of this machine can read flags, but not the variable")
      ->type_name("T")
      ->envname("ORRERY_TOKEN")
      ->group(group);
  sub.add_option("--token-file", options.token_file, "Take the first token in this file")
      ->type_name("FILE")
      ->envname("ORRERY_TOKEN_FILE")
      ->group(group);
  sub.add_flag("--tls", options.tls, "Connect by TLS, and trust what the system does")
      ->envname("ORRERY_TLS")
      ->group(group);
  sub.add_option("--tls-ca", options.tls_ca, "Connect by TLS, and trust the certificates in this file")
      ->type_name("FILE")
      ->envname("ORRERY_TLS_CA")
      ->group(group);
  if (is_private) AddPrivateServerFlags(sub, options);
  return sub;
}

void AddSceneCommands(CLI::App& app, Options& options) {
  CLI::App& run =
      AddCommand(app, options, Command::kRun, "run", "Simulate a scene from start to end",
                 {"orrery run examples/dam_break.json --out dam.gif --out dam.csv",
                  "orrery run tank.yaml --set 'liquids[0].viscosity=0.01' --steps 50 --out last.png",
                  "orrery run tank.yaml --server 127.0.0.1:50051 --jsonl --every 10 --arrays position"});
  AddSceneFlags(run, options, false);
  AddCount(run, "--steps", "Steps to take (default: the scene's)", 0, options.steps);
  AddCount(run, "--every", "Send the first frame, every N-th and the last (default: 1)", 1, options.every);
  AddSave(run, options);
  AddTime(run, "--reconnect",
          "How long to wait for a server that has gone (default: 60s if it has a data directory)",
          options.reconnect_seconds);
  AddOutputFlags(run, options);

  CLI::App& check =
      AddCommand(app, options, Command::kCheck, "check", "Find a scene's errors and estimate its memory",
                 {"orrery check examples/*.json", "orrery check tank.yaml --set 'liquids[0].spacing=0.001'"});
  AddSceneFlags(check, options, true);

  CLI::App& create =
      AddCommand(app, options, Command::kCreate, "create", "Make a session on a server, and print its id",
                 {"id=$(orrery create examples/dam_break.json)"});
  AddSceneFlags(create, options, false);
  AddKeep(create, options);

  CLI::App& view = AddCommand(app, options, Command::kView, "view",
                              "Show a scene live in the browser, or with none, the examples",
                              {"orrery view", "orrery view examples/splash.yaml"});
  AddSceneFlags(view, options, false);
  view.get_option("scene")->required(false);
  view.add_flag_callback(
      "--no-open", [&options] { options.opens = false; }, "Only print the address");

  CLI::App& pack =
      *app.add_subcommand("pack", "Print a scene as plain JSON, with the files that it names inside");
  pack.footer("Examples:\n  orrery pack examples/boat.yaml > boat.json");
  pack.callback([&options] { options.command = Command::kPack; });
  AddSceneFlags(pack, options, false);
  CLI::Option* const binary = pack.add_flag("--binary", options.is_binary,
                                            "Print a serialised orrery.v1.Scene, which is quicker to read");
  pack.add_flag("--list-files", options.lists_files, "Only print the paths of those files, one on each line")
      ->excludes(binary);
}

void AddCompareCommand(CLI::App& app, Options& options) {
  CLI::App& compare = AddCommand(
      app, options, Command::kCompare, "compare",
      "Run a scene's equations with several methods and step sizes",
      {"orrery compare examples/oscillator.json --methods explicit_euler,verlet,rk4 --dt 0.2,0.1,0.05"});
  AddSceneFlags(compare, options, false);
  AddList(compare, "--methods", "A,B", "Integrators (default: explicit_euler,midpoint,rk4)", options.methods)
      ->delimiter(',');
  AddNumbers(compare, "--dt", "H1,H2", "Step sizes, s (default: the scene's dt, its half and its quarter)",
             {.most = 50, .low = 1e-30, .high = 1e30}, [&options](const auto& n) { options.step_sizes = n; });
  AddNumbers(compare, "--rtol", "R1,R2",
             "Tolerances of the adaptive runs, which are then printed too (default: from 1e-2 down, while "
             "they are quick)",
             {.most = 50, .low = 1e-14, .high = 1}, [&options](const auto& n) { options.tolerances = n; });
  AddCount(compare, "--steps", "The length of the run, in steps of the scene's dt (default: the scene's)", 1,
           options.steps);
  AddList(compare, "-o,--out", "PATH", "An .html page, or its plots as .svg (default: compare.html)",
          options.pages);
}

void AddFitCommand(CLI::App& app, Options& options) {
  CLI::App& fit =
      AddCommand(app, options, Command::kFit, "fit",
                 "Fit the parameters of a scene's equations to measurements, by least squares",
                 {"orrery fit examples/epidemic.yaml examples/epidemic.csv --parameters beta,gamma"});
  AddSceneFlags(fit, options, false);
  fit.add_option(
         "data", options.data,
         "A table with a column of times, and one for each variable or observed value that was measured")
      ->type_name("CSV")
      ->required();
  AddList(fit, "--parameters", "A,B", "Those to fit. The scene's values are the first guess",
          options.parameters)
      ->delimiter(',')
      ->required();
  AddList(fit, "--column", "HEADING=FORMULA", "Fit this column, as this formula, and no others. Repeatable",
          options.columns);
  fit.add_option("--time", options.time_column, "The column of times (default: time, t, or else the first)")
      ->type_name("HEADING");
  fit.add_option("--decimal-mark", options.decimal_mark, "For a table whose numbers can be read in two ways")
      ->check(CLI::IsMember({".", ","}));
  fit.add_option("-o,--out", options.fit_plot, "An .svg of the data and the fit (default: fit.svg)")
      ->type_name("PATH");
  fit.add_flag("--json", options.json, "Print JSON");
}

void AddSweepCommand(CLI::App& app, Options& options) {
  CLI::App& sweep = AddCommand(app, options, Command::kSweep, "sweep",
                               "Run a scene with many values of some fields, and write a row for each",
                               {"orrery sweep examples/dam_break.json --vary 'gravity=[0,0,-1.6],[0,0,-9.8]' "
                                "--vary 'liquids[0].viscosity=geomspace(1e-4,1e-2,3)' --out cases.csv"});
  AddSceneFlags(sweep, options, false);
  AddList(sweep, "--vary", "PATH=VALUES",
          "A,B,C; FIRST:LAST:STEP; linspace or geomspace(FIRST,LAST,COUNT); uniform or loguniform(LOW,HIGH); "
          "or normal(MEAN,DEVIATION). Repeatable",
          options.variations)
      ->required();
  AddCount(sweep, "--samples", "Draws of the random values, for each combination of the others", 1,
           options.samples);
  AddCount(sweep, "--seed", "Of those draws (default: 0)", 0, options.seed);
  AddCount(sweep, "--steps", "For each case (default: the scene's)", 0, options.steps);
  AddNumbers(sweep, "--jobs", "N", "Cases at a time (default: one more than the server's threads)",
             {.low = 1, .high = 1000, .whole = true},
             [&options](const auto& n) { options.jobs = static_cast<int64_t>(n[0]); });
  AddList(sweep, "-o,--out", "PATH", "A .csv (default: standard output), or an .svg of --plot. Repeatable",
          options.tables);
  AddList(sweep, "--plot", "COLUMN",
          "Such as water.kinetic_energy, against the first varied field. Repeatable", options.plots);
  sweep.add_flag("-q,--quiet", options.quiet, "No progress bar and no summary");
}

void AddSessionCommands(CLI::App& app, Options& options) {
  CLI::App& step = AddCommand(app, options, Command::kStep, "step", "Move a session on",
                              {"orrery step $id --steps 10", "orrery step $id --steps 0 --out now.png",
                               "orrery step $id --steps 100 --every 2 --out next.gif"});
  AddSession(step, options)->required();
  AddCount(step, "--steps", "Steps to take; 0 just reads (default: 1)", 0, options.steps);
  AddCount(step, "--every", "Send the present frame and every N-th, not just the last", 1, options.every);
  AddCount(step, "--expect", "Do nothing unless the session is at this step, so that a retry is safe", 0,
           options.expected_step);
  AddSave(step, options);
  AddOutputFlags(step, options);

  CLI::App& watch = AddCommand(app, options, Command::kWatch, "watch",
                               "Follow a session that others step, until it is deleted",
                               {"orrery watch $id", "orrery watch $id --frames 50 --out glimpse.gif"});
  AddSession(watch, options)->required();
  AddCount(watch, "--frames", "Stop after N frames", 1, options.frames);
  AddOutputFlags(watch, options);

  AddCommand(app, options, Command::kList, "list", "List a server's sessions",
             {"orrery list --server 127.0.0.1:50051"})
      .add_flag("--json", options.json, "Print JSON");
  AddCommand(app, options, Command::kDelete, "delete", "End sessions", {"orrery delete $id"})
      .add_option("session", options.sessions, "Ids from create or list")
      ->type_name("ID")
      ->required();
  CLI::App& info =
      AddCommand(app, options, Command::kInfo, "info", "Describe a server, or one of its sessions",
                 {"orrery info", "orrery info $id --json"});
  AddSession(info, options);
  info.add_flag("--json", options.json, "Print JSON");
}

void AddKeepingCommands(CLI::App& app, Options& options) {
  const auto add = [&](Command command, const std::string& name, const std::string& help,
                       const std::string& example) -> CLI::App& {
    CLI::App& sub = AddCommand(app, options, command, name, help, {example});
    AddSession(sub, options)->required();
    return sub;
  };
  CLI::App& play =
      add(Command::kPlay, "play", "Have a session step by itself", "orrery play $id --speed 0.25");
  AddNumbers(play, "--speed", "FACTOR", "Simulated seconds for each second; 0 is flat out (default: 1)",
             {.low = 0}, [&options](const auto& n) { options.speed = n[0]; });
  AddCount(play, "--steps", "Pause after so many (default: never)", 0, options.steps);
  add(Command::kPause, "pause", "Stop a session that plays", "orrery pause $id");
  add(Command::kReset, "reset", "Take a session back to step 0", "orrery reset $id");
  add(Command::kSave, "save", "Write a snapshot of a session", "orrery save $id tank.snapshot")
      .add_option("file", options.save, "Where to write it")
      ->type_name("SNAPSHOT")
      ->required();
  CLI::App& fork =
      add(Command::kFork, "fork", "Copy a session, and print the copy's id", "twin=$(orrery fork $id)");
  AddKeep(fork, options);
  AddCount(fork, "--before", "Copy its last checkpoint at or before this step, as after a failure", 0,
           options.before);
  AddTime(
      add(Command::kKeep, "keep", "Let a session outlive the server's --idle-timeout", "orrery keep $id 7d"),
      "time", "How long it may be idle, or forever", options.keep_seconds)
      ->required();
  add(Command::kShare, "share", "Print a token that can only watch a session",
      "orrery watch $id --token $(orrery share $id)")
      .add_flag("--renew", options.renew, "End the token that was given out, and make a new one");
}

// Says which command or flag was probably meant.
std::string Explain(CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> extras = app.remaining(true);
  if (extras.empty()) return Printable(error.what());
  std::vector<std::string> names;
  if (app.get_subcommands().empty()) {
    for (const CLI::App* sub : app.get_subcommands({})) names.push_back(sub->get_name());
    return absl::StrCat("unknown command ", Quote(extras[0]), ".", DidYouMean(extras[0], names));
  }
  if (!extras[0].starts_with('-')) return absl::StrCat("unexpected argument ", Quote(extras[0]), ".");
  for (const CLI::Option* option : app.get_subcommands()[0]->get_options())
    names.push_back(option->get_name());
  const std::string flag = extras[0].substr(0, extras[0].find('='));
  return absl::StrCat("unknown flag ", Quote(flag), ".", DidYouMean(flag, names));
}

}  // namespace

std::variant<Options, ExitCode> ParseOptions(int argc, char** argv) {
  Options options;
  CLI::App app("Runs physics simulations on an Orrery server, and saves what they show.", "orrery");
  app.set_version_flag("--version", "orrery " ORRERY_VERSION);
  app.require_subcommand(1);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.group("Commands");
  AddSceneCommands(app, options);
  AddCompareCommand(app, options);
  AddFitCommand(app, options);
  AddSweepCommand(app, options);
  AddSessionCommands(app, options);
  AddKeepingCommands(app, options);
  app.footer(
      "Examples:\n"
      "  orrery run examples/dam_break.json --out dam.gif\n"
      "  orrery run --help\n\n"
      "Exit codes: 0 done, 2 bad input or over a limit, 3 the simulation failed, 4 no server, or it refused "
      "the token.");
  if (argc < 2) {
    std::cerr << app.help();
    return kBadInput;
  }
  if (std::string_view(argv[1]) == "help") {
    const auto named =
        app.get_subcommands([&](CLI::App* sub) { return argc > 2 && sub->check_name(argv[2]); });
    std::cout << (named.empty() ? app.help() : named[0]->help("orrery"));
    return kDone;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kDone;
  } catch (const CLI::ParseError& error) {
    const std::string command =
        app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
    std::cerr << "orrery: " << Explain(app, error) << "\nTry orrery " << command << "--help.\n";
    return kBadInput;
  }
  if (const absl::Status status = CheckClashes(options); !status.ok()) {
    std::cerr << "orrery: " << status.message() << '\n';
    return kBadInput;
  }
  return options;
}

}  // namespace orrery::cli
