// The generator's distributions, and that a seed gives the same results with every compiler and standard library.
#include <cmath>
#include <functional>
#include <numbers>
#include <pmbip/pmbip.hpp>

#include "expect.hpp"
#include "markets.hpp"
#include "support/random.hpp"

using namespace pmbip;
using namespace pmbip::testing;

namespace {

/// The share of draws below each of a few points is within five standard errors of the distribution function.
void expect_law(std::string_view name, const std::function<double()>& draw, double (*cdf)(double)) {
  constexpr int kDraws = 100'000;
  for (const double point : {0.02, 0.3, 1.0, 2.5}) {
    int below = 0;
    for (int i = 0; i < kDraws; ++i) below += draw() <= point ? 1 : 0;
    const double share = cdf(point);
    expect_near(below / double{kDraws}, share, 5 * std::sqrt(share * (1 - share) / kDraws), name, point);
  }
}

void test_laws() {
  detail::Random random(1);
  expect_law(
      "normal", [&] { return random.normal(); }, [](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; });
  expect_law("gamma 1/2", [&] { return random.gamma(0.5); }, [](double x) { return std::erf(std::sqrt(x)); });
  expect_law("gamma 2", [&] { return random.gamma(2); }, [](double x) { return 1 - (1 + x) * std::exp(-x); });
  expect_law("t 2", [&] { return random.student_t(2); }, [](double x) { return (1 + x / std::sqrt(2 + x * x)) / 2; });
}

/// The values are those of GCC on Linux, and .ci/platforms runs this elsewhere. Only rounding may differ.
void test_seeded_results() {
  const Markets markets(3, 200);
  expect_near(markets.log_odds.back(), -8.079784591991, 1e-9, "a simulated history");
  detail::Random random(7);
  expect_near(random.student_t(3), -0.834782440677184, 1e-12, "a seeded draw");
}

}  // namespace

int main() {
  test_laws();
  test_seeded_results();
  return finish();
}
