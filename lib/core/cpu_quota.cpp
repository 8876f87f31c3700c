#include "core/cpu_quota.hpp"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

#include "core/integer.hpp"

namespace onnxkit {
namespace {

using std::filesystem::path;

bool lists_cpu(const std::string& controllers) {
  return ("," + controllers + ",").find(",cpu,") != std::string::npos;
}

/// The process's group. Its lines are "4:cpu,cpuacct:/a/b", or for version 2 "0::/a/b".
std::optional<path> own_group(const path& root, bool is_version_2) {
  std::ifstream file(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string group;
  while (getline(file, number, ':') && getline(file, controllers, ':') && getline(file, group)) {
    if (is_version_2 ? controllers.empty() : lists_cpu(controllers)) return group;
  }
  return std::nullopt;
}

/// No limit is written "max" in version 2, and -1 in version 1.
std::optional<int64_t> quota_of(const path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  return quota > 0 && period > 0 ? std::optional(ceil_div(quota, period)) : std::nullopt;
}

}  // namespace

std::optional<int64_t> cores_by_quota(const path& root) {
  std::optional<int64_t> tightest;
  const auto heed = [&](const path& group) {
    if (const auto cores = quota_of(group)) tightest = std::min(*cores, tightest.value_or(*cores));
  };
  std::ifstream mounts(root / "proc/self/mountinfo");
  // A line is "ID PARENT DEVICE TOP_GROUP FOLDER ... - TYPE SOURCE OPTIONS".
  for (std::string line; getline(mounts, line);) {
    if (line.find(" - cgroup") == std::string::npos) continue;
    std::istringstream stream(line);
    const std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
    if (words.size() < 9) continue;
    const bool is_version_2 = words.end()[-3] == "cgroup2";
    const auto group = own_group(root, is_version_2);
    if (!group || !(is_version_2 || lists_cpu(words.back()))) continue;
    path folder = root / path(words[4]).relative_path();
    heed(folder);
    // A container may have only its own part of the tree mounted.
    for (const path& step : group->lexically_relative(words[3])) {
      if (step == "..") break;
      heed(folder /= step);
    }
  }
  return tightest;
}

}  // namespace onnxkit
