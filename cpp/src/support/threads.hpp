// The only place that touches OpenMP or starts a thread.
#pragma once

#include <functional>

namespace pmbip::detail {

/// How many threads a call may use when `requested` (0 for automatic) were asked for.
int usable_threads(int requested);

/// Runs `body`, which must not throw, once on each of up to `threads` threads, the caller's among them.
void run_on_threads(int threads, const std::function<void()>& body);

}  // namespace pmbip::detail
