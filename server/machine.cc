#include "server/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>
#include <vector>

namespace orrery {
namespace {

// The process's control group of version 2 and all above it, any of which may have a limit.
std::vector<std::string> ControlGroups(const std::string& root) {
  std::ifstream file(root + "/proc/self/cgroup");
  std::string line;
  while (std::getline(file, line) && !line.starts_with("0::/")) {
  }
  std::vector<std::string> folders = {root + "/sys/fs/cgroup"};
  for (std::string path = line.starts_with("0::/") ? line.substr(3) : ""; path.size() > 1;
       path.resize(path.rfind('/')))
    folders.push_back(folders[0] + path);
  return folders;
}

}  // namespace

// In these files "max", which is no number, means no limit.

int UsableCores(const std::string& root) {
  cpu_set_t mask;
  int64_t cores =
      sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  for (const std::string& group : ControlGroups(root)) {
    if (int64_t quota = 0, period = 0; std::ifstream(group + "/cpu.max") >> quota >> period && period > 0)
      cores = std::min(cores, quota / period);
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

int64_t UsableMemory(const std::string& root) {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const auto obey = [&](const std::string& path) {
    if (int64_t limit = 0; std::ifstream(path) >> limit) bytes = std::min(bytes, limit);
  };
  for (const std::string& group : ControlGroups(root)) obey(group + "/memory.max");
  obey(root + "/sys/fs/cgroup/memory/memory.limit_in_bytes");  // version 1
  return bytes;
}

}  // namespace orrery
