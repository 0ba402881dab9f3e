// Resolved markets as every stage of a fit reads them.
#pragma once

#include <Eigen/Core>
#include <cstddef>
#include <functional>
#include <vector>

#include "kernel/draws.hpp"
#include "pmbip/forecaster.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Eigen::indexing::all;

inline constexpr std::size_t kFolds = 5;

struct Example {
  History history;
  int outcome = 0;
  double weight = 0;      ///< Its share of its event's weight, which is 1 on average.
  std::size_t event = 0;  ///< Numbered from 0.
  double last_log_odds = 0;
  std::vector<FastPeriod> periods{};

  [[nodiscard]] std::size_t fold() const { return event % kFolds; }
};

class Training {
 public:
  /// Checks the markets, drops those without weight, and sorts the rest by their content.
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
  /// Throws Cancelled once the caller has cancelled.
  void check_cancelled() { team_.check(); }

  Model model;  ///< Without a population, so that the samplers' space is the latent space.
  std::vector<Example> markets;
  std::size_t events = 0;
  std::size_t periods = 0;

 private:
  Execution reporting();

  Execution execution_;
  std::size_t passes_ = 0;
  Team team_;
};

/// Latent points, one a column, ready for the kernels.
class Probes {
 public:
  Probes(const Model& model, const MatrixXd& points);

  [[nodiscard]] VectorXd log_likelihood(Periods periods, int outcome) const;
  [[nodiscard]] VectorXd log_bayes_factor(Periods periods) const;
  /// Of the log-likelihood, a column for each point.
  [[nodiscard]] MatrixXd gradients(Periods periods, int outcome) const;
  /// The probability that each type made each move: a row for each point, and column t * K + k.
  [[nodiscard]] MatrixXd responsibilities(Periods periods, int outcome) const;

 private:
  const Layout& model_;
  Index count_;
  Draws points_;
  Draws theta_;
};

}  // namespace pmbip::detail
