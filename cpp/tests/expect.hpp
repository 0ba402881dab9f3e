// Assertions for the C++ tests. Each test is a program that ends with `return finish();`.
#pragma once

#include <cmath>
#include <iostream>
#include <string_view>

namespace pmbip::testing {

inline int checks = 0;
inline int failures = 0;

template <class... Details>
void expect(bool condition, std::string_view what, const Details&... details) {
  ++checks;
  if (condition) return;
  ++failures;
  std::cerr << "FAILED: " << what;
  ((std::cerr << ' ' << details), ...);
  std::cerr << '\n';
}

/// NaN is near nothing.
template <class... Details>
void expect_near(double actual, double expected, double tolerance, std::string_view what, const Details&... details) {
  expect(std::abs(actual - expected) <= tolerance, what, details..., "gave", actual, "for", expected, "within",
         tolerance);
}

template <class Error, class Action>
void expect_throws(const Action& action, std::string_view message_part) {
  try {
    action();
    expect(false, "nothing was thrown; expected", message_part);
  } catch (const Error& error) {
    expect(std::string_view(error.what()).find(message_part) != std::string_view::npos, error.what(), "lacks",
           message_part);
  }
}

inline int finish() {
  std::cout << checks << " checks, " << failures << " failures\n";
  return checks > 0 && failures == 0 ? 0 : 1;
}

}  // namespace pmbip::testing
