#include "server/machine.h"

#include <gtest/gtest.h>

#include "tests/support/temp_dir.h"

namespace orrery {
namespace {

TEST(Machine, TheTightestControlGroupAboveTheProcessCounts) {
  const test::TempDir root;
  const int64_t installed = UsableMemory(root.path());
  root.Write("proc/self/cgroup", "1:name=systemd:/other\n0::/team/server\n");
  root.Write("sys/fs/cgroup/team/server/memory.max", "max\n");
  root.Write("sys/fs/cgroup/team/server/cpu.max", "max 100000\n");
  EXPECT_EQ(UsableMemory(root.path()), installed);
  root.Write("sys/fs/cgroup/team/memory.max", "300000000\n");
  root.Write("sys/fs/cgroup/team/cpu.max", "150000 100000\n");
  EXPECT_EQ(UsableMemory(root.path()), 300'000'000);
  EXPECT_EQ(UsableCores(root.path()), 1);
  root.Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "200000000\n");
  EXPECT_EQ(UsableMemory(root.path()), 200'000'000);
}

// The files of a machine whose control groups are of version 1.
class ControlGroupsV1 : public testing::Test {
 protected:
  void Mount(const std::string& group, const std::string& point, const std::string& type_and_options) {
    mounts_ += "37 36 0:33 " + group + " " + point + " rw,relatime shared:9 - " + type_and_options + "\n";
    root_.Write("proc/self/mountinfo", mounts_);
  }
  void Join(const std::string& groups) { root_.Write("proc/self/cgroup", groups); }
  void SetQuota(const std::string& folder, int microseconds) {
    root_.Write(folder + "/cpu.cfs_quota_us", std::to_string(microseconds) + "\n");
    root_.Write(folder + "/cpu.cfs_period_us", "50000\n");
  }
  void SetMemory(const std::string& folder, int64_t bytes) {
    root_.Write(folder + "/memory.limit_in_bytes", std::to_string(bytes) + "\n");
  }
  int cores() const { return UsableCores(root_.path()); }
  int64_t memory() const { return UsableMemory(root_.path()); }

  static constexpr int64_t kNoLimit = 9'223'372'036'854'771'712;
  const test::TempDir root_;
  const int all_cores_ = cores();
  const int64_t installed_ = memory();
  std::string mounts_ = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n";
};

TEST_F(ControlGroupsV1, TheTightestLimitAtAnyDepthCounts) {
  Mount("/", "/sys/fs/cgroup/cpuset", "cgroup cgroup rw,cpuset");
  Mount("/", "/sys/fs/cgroup/cpu,cpuacct", "cgroup cgroup rw,cpu,cpuacct");
  Mount("/", "/sys/fs/cgroup/memory", "cgroup cgroup rw,memory");
  Join("5:cpuset:/other\n4:memory:/jobs/job:7/step\n3:cpu,cpuacct:/team/server\n");
  SetQuota("sys/fs/cgroup/cpu,cpuacct/other", 50'000);
  for (const char* group : {"", "/team", "/team/server"}) {
    const std::string folder = std::string("sys/fs/cgroup/cpu,cpuacct") + group;
    SetQuota(folder, 75'000);
    EXPECT_EQ(cores(), 1) << group;
    SetQuota(folder, -1);
    EXPECT_EQ(cores(), all_cores_) << group;
  }
  for (const char* group : {"", "/jobs", "/jobs/job:7", "/jobs/job:7/step"}) {
    const std::string folder = std::string("sys/fs/cgroup/memory") + group;
    SetMemory(folder, 200'000'000);
    EXPECT_EQ(memory(), 200'000'000) << group;
    SetMemory(folder, kNoLimit);
    EXPECT_EQ(memory(), installed_) << group;
  }
}

TEST_F(ControlGroupsV1, AContainerSeesItsOwnGroupAtTheMountPoint) {
  Mount("/docker/abc", "/sys/fs/cgroup/cpu", "cgroup cgroup ro,cpu");
  Mount("/docker/abc", "/sys/fs/cgroup/memory", "cgroup cgroup ro,memory");
  Mount("/docker/ab", "/neighbour", "cgroup cgroup ro,memory");
  Join("4:memory:/docker/abc/inner\n3:cpu:/docker/abc\n");
  SetMemory("neighbour", 1'000'000);
  SetQuota("sys/fs/cgroup/cpu", 10'000);
  SetMemory("sys/fs/cgroup/memory", 400'000'000);
  SetMemory("sys/fs/cgroup/memory/inner", 300'000'000);
  EXPECT_EQ(cores(), 1);
  EXPECT_EQ(memory(), 300'000'000);
  // The limit of /docker shows only here.
  root_.Write("sys/fs/cgroup/memory/inner/memory.stat", "cache 4096\nhierarchical_memory_limit 250000000\n");
  EXPECT_EQ(memory(), 250'000'000);
}

TEST_F(ControlGroupsV1, AHybridSystemObeysBothVersionsWhereverTheyAreMounted) {
  Mount("/", "/control\\040groups/cpu", "cgroup none rw,cpuacct,cpu");
  Mount("/", "/sys/fs/cgroup/unified", "cgroup2 cgroup2 rw,nsdelegate");
  Join("3:cpuacct,cpu:/a\n1:name=systemd:/c\n0::/b\n");
  SetQuota("control groups/cpu/a", 50'000);
  root_.Write("sys/fs/cgroup/unified/b/memory.max", "300000000\n");
  EXPECT_EQ(cores(), 1);
  EXPECT_EQ(memory(), 300'000'000);
}

TEST_F(ControlGroupsV1, AMemoryLimitThatIsNotHierarchicalBindsOnlyItsOwnGroup) {
  Mount("/", "/sys/fs/cgroup/memory", "cgroup cgroup rw,memory");
  SetMemory("sys/fs/cgroup/memory/a", 200'000'000);
  root_.Write("sys/fs/cgroup/memory/a/memory.use_hierarchy", "0\n");
  Join("4:memory:/a/b\n");
  EXPECT_EQ(memory(), installed_);
  Join("4:memory:/a\n");
  EXPECT_EQ(memory(), 200'000'000);
}

}  // namespace
}  // namespace orrery
