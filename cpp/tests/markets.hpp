// Simulated markets for the C++ tests.
#pragma once

#include <cstddef>
#include <cstdint>
#include <pmbip/pmbip.hpp>
#include <span>
#include <vector>

namespace pmbip::testing {

/// Histories at the paper's true parameters, with outcomes that alternate. Not to be copied: they view its vectors.
struct Markets {
  Markets(std::size_t count, std::size_t periods) {
    std::vector<std::int64_t> offsets{0};
    for (std::size_t market = 0; market < count; ++market) {
      for (std::size_t t = 0; t < periods; ++t) volume.push_back(0.5 + static_cast<double>((market + 3 * t) % 8));
      offsets.push_back(static_cast<std::int64_t>(volume.size()));
      outcomes.push_back(static_cast<int>(market % 2));
    }
    const std::vector<double> first(count, 0.0);
    log_odds = simulate(Model::paper(), {volume, offsets, outcomes, first, paper_theta()}, 1);
    for (std::size_t market = 0; market < count; ++market) {
      histories.push_back({.volume = std::span(volume).subspan(market * periods, periods),
                           .log_odds = std::span(log_odds).subspan(market * (periods + 1), periods + 1)});
    }
  }
  Markets(const Markets&) = delete;
  Markets& operator=(const Markets&) = delete;

  std::vector<double> volume;
  std::vector<double> log_odds;
  std::vector<int> outcomes;
  std::vector<History> histories;
};

}  // namespace pmbip::testing
