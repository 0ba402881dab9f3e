#include "support/team.hpp"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <utility>

#include "support/check.hpp"
#include "support/threads.hpp"

namespace pmbip::detail {
namespace {

constexpr auto kReportInterval = std::chrono::milliseconds(50);
/// Waking threads costs some tens of microseconds.
constexpr double kThreadedJobNanoseconds = 1.5e5;
constexpr double kLongestRangeNanoseconds = 1e7;

}  // namespace

Team::Team(Execution execution) : execution_(std::move(execution)) {
  require(execution_.threads >= 0, "threads must be 0 (automatic) or positive, not ", execution_.threads);
  threads_ = usable_threads(execution_.threads);
}

void Team::check() {
  if (execution_.progress && std::this_thread::get_id() == owner_ && !stopped_) {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_report_ >= kReportInterval) {
      last_report_ = now;
      if (!execution_.progress(done_, total_)) stopped_ = true;
    }
  }
  if (stopped_) throw Cancelled();
}

void Team::for_each(std::size_t count, double nanoseconds, const std::function<void(std::size_t)>& body) {
  const bool outermost = !inside_region_;
  if (outermost) {
    done_ = 0;
    total_ = count;
  }
  const bool threaded = count >= static_cast<std::size_t>(threads_) &&
                        static_cast<double>(count) * nanoseconds >= kThreadedJobNanoseconds;
  run(count, threaded, [&](std::size_t item) {
    body(item);
    if (outermost) done_.fetch_add(1, std::memory_order_relaxed);
  });
}

void Team::split(std::size_t count, double nanoseconds, const std::function<void(std::size_t, std::size_t)>& body) {
  const double total = static_cast<double>(count) * nanoseconds;
  const bool threaded = !inside_region_ && threads_ > 1 && total >= kThreadedJobNanoseconds;
  const std::size_t for_threads = threaded ? 4 * static_cast<std::size_t>(threads_) : 1;
  const auto for_checks = static_cast<std::size_t>(total / kLongestRangeNanoseconds);
  const std::size_t ranges = std::min(count, std::max(for_threads, for_checks));
  run(ranges, threaded, [&](std::size_t range) { body(count * range / ranges, count * (range + 1) / ranges); });
}

void Team::run(std::size_t tasks, bool threaded, const std::function<void(std::size_t)>& body) {
  if (!threaded || inside_region_ || threads_ == 1 || tasks < 2) {
    for (std::size_t task = 0; task < tasks; ++task) {
      check();
      body(task);
    }
    return;
  }

  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> finished = 0;
  std::mutex mutex;
  std::condition_variable idle;
  std::exception_ptr failure;
  const auto work = [&] {
    for (std::size_t task = next++; task < tasks; task = next++) {
      check();
      body(task);
      ++finished;
    }
    // The owner alone may call the progress callback, so it keeps doing that while the others finish.
    const auto since = std::chrono::steady_clock::now();
    while (execution_.progress && std::this_thread::get_id() == owner_ && finished < tasks) {
      if (std::chrono::steady_clock::now() - since < std::chrono::microseconds(200)) {
        std::this_thread::yield();
      } else {
        std::unique_lock lock(mutex);
        idle.wait_for(lock, std::chrono::milliseconds(5), [&] { return finished == tasks; });
      }
      check();
    }
  };

  inside_region_ = true;
  run_on_threads(static_cast<int>(std::min(static_cast<std::size_t>(threads_), tasks)), [&] {
    try {
      work();
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (!failure) failure = std::current_exception();
      stopped_ = true;
    }
    idle.notify_one();
  });
  inside_region_ = false;
  if (failure) std::rethrow_exception(failure);
}

}  // namespace pmbip::detail
