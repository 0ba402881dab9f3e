// Resolved markets as every stage of a fit reads them.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <vector>

#include "data/calendar.hpp"
#include "paper/population/latent_points.hpp"
#include "pmbip/forecaster.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

inline constexpr std::size_t kFolds = 5;

struct Example {
  History whole;
  History history;  ///< Up to its event_time.
  int outcome = 0;
  double weight = 0;      ///< Its share of its event's weight, which is 1 on average.
  std::size_t event = 0;  ///< Numbered from 0.
  double last_log_odds = 0;
  std::int64_t clock = 0;  ///< Markets with one code are cut at the same moments.
  double prior_log_odds = 0;
  std::vector<FastPeriod> periods{};
  std::vector<std::int32_t> period_bars{};  ///< The bar at which each ends.

  [[nodiscard]] std::size_t fold() const { return event % kFolds; }
};

class Training {
 public:
  /// Checks the markets, and drops those without weight. Their periods are yet to be filled in.
  Training(const Forecaster& start, const Resolved& resolved, const Execution& execution);
  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;

  /// One pass over every `stride`-th market, on the team's threads.
  void for_each(const std::function<void(const Example&, std::size_t)>& body, std::size_t stride = 1);
  /// The weighted sum of `term`, a vector of `size` values, over every `stride`-th market.
  VectorXd sum(Index size, const std::function<VectorXd(const Example&)>& term, std::size_t stride = 1);
  /// At each column of `points`, which lie in the latent space.
  VectorXd log_likelihood(const MatrixXd& points, std::size_t stride = 1);
  /// For work that makes its own team: reports to the caller as one more pass.
  Execution next_pass();
  [[nodiscard]] Team& team() { return team_; }

  [[nodiscard]] std::vector<History> histories(History Example::* which = &Example::history) const;
  /// The cuts at which outcomes may be matched with the markets, in their present order. With `prefers_ends` there is
  /// only the last, if nearly all the markets reach it.
  [[nodiscard]] std::vector<Cut> cuts(bool prefers_ends) const;
  /// The cut at each event's last bar, which could not have been chosen at the time.
  [[nodiscard]] Cut last_cut() const;

  Model model;  ///< Without a population, so that the samplers' space is the latent space.
  std::vector<Example> markets;
  std::size_t events = 0;
  std::size_t periods = 0;

 private:
  /// Sorts the markets by their content, and shares each event's weight among its contracts.
  void arrange();
  Execution reporting();
  [[nodiscard]] Calendar calendar_of(std::span<const History> all) const;

  bool keeps_decided_;
  std::deque<std::vector<Column>> columns_;
  Execution execution_;
  std::size_t passes_ = 0;
  std::size_t reported_ = 0;
  Team team_;
};

}  // namespace pmbip::detail
