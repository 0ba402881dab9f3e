// Threads, progress and cancellation.
#pragma once

#include <cstddef>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace pmbip {

struct Execution {
  /// 0 takes default_threads(). Results never depend on it.
  int threads = 0;
  /// Called on the calling thread about 20 times a second with the items done and their total.
  /// Return false to cancel: the call then throws Cancelled.
  std::function<bool(std::size_t done, std::size_t total)> progress{};
};

class Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("cancelled") {}
};

/// The cores that the affinity mask, the cgroup's quota and OpenMP's limit all allow; 1 in a forked child.
int default_threads();

/// The instruction sets that this build and processor share, fastest first.
std::vector<std::string> instruction_sets();
/// The one in use: the fastest, or the one that the environment variable PMBIP_ISA names.
std::string instruction_set();

}  // namespace pmbip
