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

}  // namespace
}  // namespace orrery
