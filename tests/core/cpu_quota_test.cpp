#include "core/cpu_quota.hpp"

#include <gtest/gtest.h>

#include <map>

#include "support/paths.hpp"

namespace onnxkit::test {
namespace {

std::optional<int64_t> cores_with(const std::map<Path, std::string>& files) {
  const ScratchFolder root;
  for (const auto& [name, content] : files) {
    make_folder(root / name.parent_path());
    write_file(root / name, content);
  }
  return cores_by_quota(root.path());
}

constexpr const char* kVersion2 = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";

TEST(CpuQuota, TheTightestOfNestedGroupsCounts) {
  EXPECT_EQ(cores_with({{"proc/self/mountinfo", kVersion2},
                        {"proc/self/cgroup", "0::/pods/a/b\n"},
                        {"sys/fs/cgroup/pods/cpu.max", "800000 100000\n"},
                        {"sys/fs/cgroup/pods/a/cpu.max", "250000 100000\n"},
                        {"sys/fs/cgroup/pods/a/b/cpu.max", "max 100000\n"},
                        {"sys/fs/cgroup/pods/other/cpu.max", "100000 100000\n"}}),
            3);
}

TEST(CpuQuota, AContainerOfVersion1HasItsOwnGroupAtTheMount) {
  EXPECT_EQ(
      cores_with({{"proc/self/mountinfo",
                   "40 30 0:3 /docker/f00 /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
                   "41 30 0:4 /docker/f00 /sys/fs/cgroup/c ro - cgroup cgroup rw,cpu,cpuacct\n"},
                  {"proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/f00\n"},
                  {"sys/fs/cgroup/c/cpu.cfs_quota_us", "200000\n"},
                  {"sys/fs/cgroup/c/cpu.cfs_period_us", "100000\n"}}),
      2);
}

TEST(CpuQuota, ThereMayBeNone) {
  EXPECT_EQ(cores_with({}), std::nullopt);
  EXPECT_EQ(cores_with({{"proc/self/mountinfo", kVersion2},
                        {"proc/self/cgroup", "0::/\n"},
                        {"sys/fs/cgroup/cpu.max", "max 100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace onnxkit::test
