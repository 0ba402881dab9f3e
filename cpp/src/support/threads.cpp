#include "support/threads.hpp"

#include <algorithm>
#include <cstdlib>
#include <system_error>
#include <thread>
#include <vector>

#include "pmbip/execution.hpp"
#include "support/cgroup.hpp"

#ifdef _OPENMP
#include <omp.h>
#elif defined(__linux__)
#include <sched.h>
#endif
#ifndef _WIN32
#include <unistd.h>
#endif

namespace pmbip {
namespace {

// Constants are set as the library loads: a fork could copy a function-local static half made, with its lock held.
#ifdef _WIN32
bool is_forked() { return false; }
#else
const pid_t kLoadingProcess = getpid();
/// A forked child inherits libgomp's pool without its threads, and would wait for them for ever.
bool is_forked() { return getpid() != kLoadingProcess; }
#endif

const int kQuota = detail::cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup");
const int kCores = static_cast<int>(std::thread::hardware_concurrency());  // 0 if unknown.

/// More never helps, and OpenMP ends the process if it cannot start them.
constexpr int kMostThreadsPerCore = 4;

int cores_in_affinity() {
#if defined(_OPENMP)
  return omp_get_num_procs();  // Unlike the thread's own mask, this is not narrowed by OMP_PROC_BIND.
#elif defined(__linux__)
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : kCores;
#else
  return kCores;
#endif
}

/// From OMP_NUM_THREADS or threadpoolctl; 0 if there is no limit.
int openmp_limit() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  const char* const setting = std::getenv("OMP_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
  return setting == nullptr ? 0 : static_cast<int>(std::strtol(setting, nullptr, 10));
#endif
}

void run_on_new_threads(int threads, const std::function<void()>& body) {
  std::vector<std::thread> others;
  others.reserve(static_cast<std::size_t>(threads));
  for (int started = 1; started < threads; ++started) {
    try {
      others.emplace_back(std::cref(body));
    } catch (const std::system_error&) {
      break;  // The system has no more, so those that did start share the work.
    }
  }
  body();
  for (std::thread& other : others) other.join();
}

}  // namespace

int default_threads() {
  if (is_forked()) return 1;  // As a rule it is one of a pool of workers.
  int threads = std::max(cores_in_affinity(), 1);
  for (const int limit : {openmp_limit(), kQuota}) {
    if (limit > 0) threads = std::min(threads, limit);
  }
  return threads;
}

int detail::usable_threads(int requested) {
#ifdef _OPENMP
  if (omp_in_parallel() != 0) return 1;
#endif
  return requested > 0 ? std::min(requested, kMostThreadsPerCore * std::max(kCores, 1)) : default_threads();
}

void detail::run_on_threads(int threads, const std::function<void()>& body) {
#ifdef _OPENMP
  if (!is_forked()) {
#pragma omp parallel num_threads(threads)
    body();
    return;
  }
#endif
  run_on_new_threads(threads, body);
}

}  // namespace pmbip
