// Shares the work of one library call among threads, with progress and cancellation.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <thread>

#include "pmbip/execution.hpp"

namespace pmbip::detail {

class Team {
 public:
  explicit Team(Execution execution);

  /// Runs `body` for each item (a market, as a rule) and reports progress. `nanoseconds` is a rough cost of
  /// one item, which keeps threads out of small jobs. With few items they run in turn, and `split` gets the
  /// threads.
  void for_each(std::size_t count, double nanoseconds, const std::function<void(std::size_t)>& body);

  /// Runs `body` over ranges that cover [0, count), for work within one item. The ranges vary with the
  /// threads, so results must not depend on where they are cut.
  void split(std::size_t count, double nanoseconds,
             const std::function<void(std::size_t begin, std::size_t end)>& body);

  [[nodiscard]] int threads() const { return threads_; }

  /// Throws Cancelled once the caller has cancelled. Cheap; long loops call it.
  void check();

 private:
  void run(std::size_t tasks, bool threaded, const std::function<void(std::size_t)>& body);

  Execution execution_;
  int threads_;
  bool inside_region_ = false;
  std::thread::id owner_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point last_report_ = std::chrono::steady_clock::now();
  std::atomic<bool> stopped_ = false;
  std::atomic<std::size_t> done_ = 0;
  std::size_t total_ = 1;
};

}  // namespace pmbip::detail
