// A container's CPU quota, which GCC's OpenMP ignores.
#pragma once

namespace pmbip::detail {

/// The tightest quota, in cores rounded up, over the groups that the file `membership` lists and their ancestors
/// under the folder `mount`. Reads cgroup v1 and v2. 0 if there is no quota.
int cgroup_cores(const char* membership, const char* mount) noexcept;

}  // namespace pmbip::detail
