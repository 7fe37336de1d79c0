// Runs many seeds of the families on all cores, prints a table, and writes each family's worst case as a
// scene file. Each case has a process of its own, so that one which crashes or hangs is only a failed case.
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "server/physics/math/simd_target.h"
#include "tests/support/family.h"

namespace orrery::test {
namespace {

namespace fs = std::filesystem;

constexpr int kDefaultSeeds = 20, kMaxSeeds = 100'000;
constexpr rlim_t kMaxCaseSeconds = 60;
constexpr size_t kFailedSeedsShown = 5;

// A case, in memory that its process shares with the one that prints the table.
struct Job {
  void Set(double new_error, const std::string& new_summary) {
    error = new_error;
    absl::SNPrintF(summary.data(), summary.size(), "%s", new_summary);
  }

  const Family* family;
  int seed;
  double error = HUGE_VAL;
  double cpu_seconds = 0;
  std::array<char, 400> summary = {};
};

fs::path ScratchFile(const fs::path& scratch, const Job& job) {
  return scratch / absl::StrCat(job.family->name(), ".", job.seed);
}

[[noreturn]] void RunInChild(Job& job, const fs::path& scratch) {
  const rlimit cpu = {kMaxCaseSeconds, kMaxCaseSeconds + 1}, no_core = {0, 0};
  setrlimit(RLIMIT_CPU, &cpu);
  setrlimit(RLIMIT_CORE, &no_core);
  const auto write = [&](const std::string& text) { std::ofstream(ScratchFile(scratch, job)) << text; };
  const Outcome outcome = RunCase(*job.family, job.seed, write);
  write(outcome.scene_file);
  job.Set(outcome.error, outcome.summary);
  _exit(0);
}

void RunAll(std::span<Job> jobs, const fs::path& scratch) {
  cpu_set_t allowed;
  const size_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  std::map<pid_t, Job*> running;
  const auto wait_for_one = [&] {
    int status = 0;
    rusage usage = {};
    const pid_t child = wait4(-1, &status, 0, &usage);
    if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot wait for a case");
    Job& job = *running.at(child);
    running.erase(child);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime})
      job.cpu_seconds += static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
    if (WIFSIGNALED(status)) {
      job.Set(HUGE_VAL, absl::StrCat("stopped: ", strsignal(WTERMSIG(status))));
    } else if (WEXITSTATUS(status) != 0) {
      job.Set(HUGE_VAL, absl::StrCat("stopped: exit status ", WEXITSTATUS(status)));
    }
  };
  for (Job& job : jobs) {
    if (running.size() == cores) wait_for_one();
    const pid_t child = fork();
    if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a case");
    if (child == 0) RunInChild(job, scratch);
    running[child] = &job;
  }
  while (!running.empty()) wait_for_one();
}

// Prints the row of one family's cases, and keeps the worst one's file. Returns how many have failed.
size_t Report(std::span<const Job> jobs, int name_width, const fs::path& scratch, const fs::path& folder) {
  std::vector<std::string> failed;
  for (const Job& job : jobs) {
    if (job.error > 1) failed.push_back(std::to_string(job.seed));
  }
  const size_t failures = failed.size();
  if (failures > kFailedSeedsShown) {
    failed.resize(kFailedSeedsShown);
    failed.emplace_back("...");
  }
  const Job& worst = *std::ranges::max_element(jobs, {}, &Job::error);
  const Job& slowest = *std::ranges::max_element(jobs, {}, &Job::cpu_seconds);
  absl::PrintF("%-*s %9s %9.3g %5d %7.2f  %-18s %s\n", name_width, worst.family->name(),
               absl::StrCat(jobs.size() - failures, "/", jobs.size()), worst.error, worst.seed,
               slowest.cpu_seconds, absl::StrJoin(failed, " "), worst.summary.data());

  // A case that crashed before it started a scene has no file.
  const fs::path file = folder / (worst.family->name() + ".yaml");
  fs::remove(file);
  if (fs::exists(ScratchFile(scratch, worst))) fs::rename(ScratchFile(scratch, worst), file);
  return failures;
}

// The families whose names contain any of the words, or all if there are no words.
std::vector<const Family*> Choose(std::span<const std::string> words) {
  std::vector<const Family*> chosen;
  std::set<std::string> matched;
  for (const Family& family : AllFamilies()) {
    bool is_chosen = words.empty();
    for (const std::string& word : words) {
      if (!absl::StrContains(family.name(), word)) continue;
      is_chosen = true;
      matched.insert(word);
    }
    if (is_chosen) chosen.push_back(&family);
  }
  for (const std::string& word : words) {
    if (matched.contains(word)) continue;
    std::string message = "no family has \"" + word + "\" in its name. These are the families:";
    for (const Family& family : AllFamilies()) absl::StrAppend(&message, "\n  ", family.name());
    throw std::invalid_argument(message);
  }
  return chosen;
}

int Trial(std::span<const std::string> arguments) {
  if (arguments.empty()) throw std::invalid_argument("usage: orrery-trial FOLDER [SEEDS] [FAMILY...]");
  const fs::path folder = arguments[0];
  std::span<const std::string> words = arguments.subspan(1);
  int seeds = kDefaultSeeds;
  if (int given = 0; !words.empty() && absl::SimpleAtoi(words[0], &given)) {
    seeds = given;
    words = words.subspan(1);
  }
  if (seeds < 1 || seeds > kMaxSeeds)
    throw std::invalid_argument(absl::StrCat("SEEDS must be from 1 to ", kMaxSeeds));
  const std::vector<const Family*> families = Choose(words);

  const size_t count = families.size() * seeds;
  void* const memory =
      mmap(nullptr, count * sizeof(Job), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot list the cases");
  const std::span jobs(static_cast<Job*>(memory), count);
  for (size_t i = 0; i < count; ++i) new (&jobs[i]) Job{families[i / seeds], static_cast<int>(i % seeds) + 1};

  const fs::path scratch = folder / absl::StrCat(".cases-", getpid());
  fs::create_directories(scratch);
  RunAll(jobs, scratch);

  int name_width = 0;
  for (const Family* family : families)
    name_width = std::max(name_width, static_cast<int>(family->name().size()));
  absl::PrintF("%-*s %9s %9s %5s %7s  %-18s %s\n", name_width, "family", "passed", "worst", "seed", "slowest",
               "failed seeds", "worst measure");
  size_t failures = 0;
  for (size_t first = 0; first < count; first += seeds)
    failures += Report(jobs.subspan(first, seeds), name_width, scratch, folder);
  fs::remove_all(scratch);

  double cpu_seconds = 0;
  for (const Job& job : jobs) cpu_seconds += job.cpu_seconds;
  absl::PrintF(
      "\n%d of %d cases passed, in %.0f CPU seconds on %s. \"worst\" is in tolerances, and \"slowest\" in "
      "seconds.\nEach family's worst case is in %s/FAMILY.yaml, for `orrery run`.\n",
      count - failures, count, cpu_seconds, CurrentSimdTarget(), folder.string());
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace orrery::test

int main(int argc, char** argv) {
  try {
    orrery::test::PinTargetOfKnownFailures();
    return orrery::test::Trial(std::vector<std::string>(argv + 1, argv + argc));
  } catch (const std::exception& error) {
    absl::FPrintF(stderr, "trial: %s\n", error.what());
    return 2;
  }
}
