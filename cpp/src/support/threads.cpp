#include "support/threads.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace pmbip::detail {

int usable_threads([[maybe_unused]] int requested) {
#ifdef _OPENMP
  if (omp_in_parallel() != 0) return 1;
  return requested > 0 ? requested : omp_get_max_threads();
#else
  return 1;
#endif
}

void run_on_threads([[maybe_unused]] int threads, const std::function<void()>& body) {
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
#endif
  body();
}

}  // namespace pmbip::detail
