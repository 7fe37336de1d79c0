#include "server/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <sstream>
#include <thread>
#include <vector>

namespace orrery {
namespace {

// A mounted hierarchy of control groups. Version 1 has several, each with its own controllers, and version 2
// has one. A hybrid system has both kinds.
struct Mount {
  bool is_version_2 = false;
  std::string options;  // In version 1 they name the controllers, as in "rw,cpu,cpuacct".
  std::string group;  // The group that is seen at the mount point. In a container it may be the container's.
  std::string point;
};

// Empty parts are left out.
std::vector<std::string> Split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) {
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

bool ListHas(const std::string& list, const std::string& item) {
  return ("," + list + ",").find("," + item + ",") != std::string::npos;
}

// The kernel writes a space in a path as \040.
std::string Unescaped(std::string path) {
  for (size_t at = path.find('\\'); at != std::string::npos; at = path.find('\\', at + 1)) {
    const std::string digits = path.substr(at + 1, 3);
    path.replace(at, 4, 1, static_cast<char>(std::strtol(digits.c_str(), nullptr, 8)));
  }
  return path;
}

// A line of mountinfo is "ID PARENT DEVICE ROOT POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS". Without that
// file, the hierarchies are taken to be in their usual places.
std::vector<Mount> Mounts(const std::string& root) {
  std::ifstream file(root + "/proc/self/mountinfo");
  if (!file) {
    return {{true, "", "/", "/sys/fs/cgroup"},
            {false, "cpu", "/", "/sys/fs/cgroup/cpu"},
            {false, "memory", "/", "/sys/fs/cgroup/memory"}};
  }
  std::vector<Mount> mounts;
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = Split(line, ' ');
    const auto dash = std::find(fields.begin(), fields.end(), "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 3) continue;
    const std::string& type = dash[1];
    if (type == "cgroup" || type == "cgroup2")
      mounts.push_back({type == "cgroup2", fields.back(), Unescaped(fields[3]), Unescaped(fields[4])});
  }
  return mounts;
}

// The process's group in a controller's hierarchy, from lines of "ID:CONTROLLERS:PATH". The hierarchy of
// version 2 has the controller "".
std::string OwnGroup(const std::string& root, const std::string& controller) {
  std::ifstream file(root + "/proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path)) {
    if (ListHas(controllers, controller)) return path;
  }
  return "/";
}

std::optional<int64_t> NumberIn(const std::string& path) {
  int64_t number = 0;
  if (std::ifstream(path) >> number) return number;
  return std::nullopt;
}

// The folders of the process's groups, and of all visible groups above them, whose limits bind it.
std::vector<std::string> ControlGroups(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  for (const Mount& mount : Mounts(root)) {
    if (!mount.is_version_2 && !ListHas(mount.options, controller)) continue;
    const std::vector<std::string> own = Split(OwnGroup(root, mount.is_version_2 ? "" : controller), '/');
    const std::vector<std::string> top = Split(mount.group, '/');
    // The mount may show only other groups. A path with ".." leads out of the process's cgroup namespace.
    const auto [unmatched, below] = std::mismatch(top.begin(), top.end(), own.begin(), own.end());
    if (unmatched != top.end() || std::find(below, own.end(), "..") != own.end()) continue;
    std::string folder = root + mount.point;
    for (auto name = below; name != own.end(); ++name) {
      // In version 1, a memory limit can be set not to cover the groups below.
      if (controller != "memory" || NumberIn(folder + "/memory.use_hierarchy") != 0)
        folders.push_back(folder);
      folder += "/" + *name;
    }
    folders.push_back(folder);
  }
  return folders;
}

// Version 1 reports the tightest limit above a group, even where a container cannot see those groups.
std::optional<int64_t> InheritedMemoryLimit(const std::string& folder) {
  std::ifstream file(folder + "/memory.stat");
  std::string name;
  for (int64_t value = 0; file >> name >> value;) {
    if (name == "hierarchical_memory_limit") return value;
  }
  return std::nullopt;
}

}  // namespace

// Version 2 writes "max", which is no number, for no limit. Version 1 writes a quota of -1, and a huge size.

int UsableCores(const std::string& root) {
  cpu_set_t mask;
  int64_t cores =
      sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask) : std::thread::hardware_concurrency();
  const auto obey = [&cores](int64_t quota, int64_t period) {
    if (quota > 0 && period > 0) cores = std::min(cores, quota / period);
  };
  for (const std::string& group : ControlGroups(root, "cpu")) {
    if (int64_t quota = 0, period = 0; std::ifstream(group + "/cpu.max") >> quota >> period)
      obey(quota, period);
    obey(NumberIn(group + "/cpu.cfs_quota_us").value_or(-1),
         NumberIn(group + "/cpu.cfs_period_us").value_or(-1));
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

int64_t UsableMemory(const std::string& root) {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const std::string& group : ControlGroups(root, "memory")) {
    for (const std::optional<int64_t> limit :
         {NumberIn(group + "/memory.max"), NumberIn(group + "/memory.limit_in_bytes"),
          InheritedMemoryLimit(group)}) {
      if (limit > 0) bytes = std::min(bytes, *limit);
    }
  }
  return bytes;
}

}  // namespace orrery
