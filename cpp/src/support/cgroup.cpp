#include "support/cgroup.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <string>

namespace pmbip::detail {
namespace {

constexpr double kUnlimited = std::numeric_limits<int>::max();

/// No quota reads "max" in v2 and -1 in v1. Like a missing file, neither gives a positive number.
double quota_of(const std::string& folder, bool is_v2) {
  double quota = 0;
  double period = 0;
  if (is_v2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : kUnlimited;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): only a lack of memory can throw, as the library loads.
int cgroup_cores(const char* membership, const char* mount) noexcept {
  double cores = kUnlimited;
  std::ifstream lines(membership);
  std::string number;
  std::string controllers;
  std::string group;
  while (std::getline(lines, number, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group)) {
    const bool is_v2 = controllers.empty();
    if (!is_v2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // A container may see its own group at the mount's root, under another name; the walk up ends there too.
    const std::string root = std::string(mount) + (is_v2 ? "" : "/cpu");
    for (std::size_t end = group.size(); end != std::string::npos; end = group.rfind('/')) {
      group.resize(end);
      cores = std::min(cores, quota_of(root + group, is_v2));
    }
  }
  return cores < kUnlimited ? static_cast<int>(std::ceil(cores)) : 0;
}

}  // namespace pmbip::detail
