// Forecasts from what resolved markets have taught: fit, predict, save and load.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pmbip/anchor.hpp"
#include "pmbip/events.hpp"
#include "pmbip/execution.hpp"
#include "pmbip/history.hpp"
#include "pmbip/infer.hpp"
#include "pmbip/model.hpp"
#include "pmbip/outside.hpp"
#include "pmbip/posterior.hpp"

namespace pmbip {

/// The version of the saved format that this library writes, and the newest that it reads.
inline constexpr int kSavedFormat = 3;
inline constexpr std::size_t kMaxSavedBytes = std::size_t{1} << 24U;

/// P(Y = 1) for a history that brings no prior of its own. With neither member set, it is the first price.
struct OutcomePrior {
  std::optional<double> probability{};
  std::optional<std::string> column{};  ///< The model was fitted on priors from this column, so each needs one.
};

enum class Pooling : unsigned char {
  none,      ///< The model's prior as given.
  complete,  ///< One parameter vector for all markets.
  partial,   ///< Each market has its own parameters, from a learnt population.
};

enum class Anchoring : unsigned char {
  off,
  on,
  only,  ///< Recalibrate the last price, and ignore the history.
};

struct FitOptions {
  Pooling pooling = Pooling::partial;
  Anchoring anchor = Anchoring::on;
  OutcomePrior outcome_prior{};
  Options options{};
  std::vector<std::string> outside{};  ///< The columns of History::outside to pool with the market.
};

/// A view of resolved markets. All members but the first may be empty. Without outcomes, a fit learns only the
/// venue's noise and the price forecast.
struct Resolved {
  std::span<const History> histories;
  std::span<const int> outcomes;           ///< 1 for YES, 0 for NO.
  std::span<const std::int64_t> events{};  ///< Contracts with one code share a fold and one unit of weight.
  std::span<const double> weights{};       ///< Relative: their scale does not matter.
  /// Markets with one code are cut at the same moments, and at their earliest event_time. By default, those are the
  /// contracts of an event.
  std::span<const std::int64_t> clocks{};
  /// Match outcomes also with bars after event_time, and with events whose prices are all next to 0 or 1.
  bool keep_decided = false;
};

/// The share of the training moves that one type made.
struct TypeShare {
  double share = 0;
  double share_se = 0;
  // The share split by Definition 3.1: whether, at a move's volume, the type drifts toward the outcome, not at
  // all, or away from it. The rest is undetermined: outcomes did not show which way the type's moves point.
  double informed = 0;
  double noise = 0;
  double adversarial = 0;
  double drift = 0;  ///< Its mean drift toward the outcome over those moves, in log-odds.
};

/// What a fit learnt besides the numbers that predictions use. Matrices are row-major.
struct FitSummary {
  std::size_t n_markets = 0;
  std::size_t n_events = 0;
  bool converged = true;
  std::vector<double> mean_covariance{};      ///< Of the population's mean; empty if none was learnt.
  std::array<double, 9> anchor_covariance{};  ///< Of (intercept, slope, trust).
  std::vector<TypeShare> types{};
};

struct Forecast {
  double probability = 0;
  double log_odds = 0;
  Evidence evidence{};
};

/// For each term of the price forecast's four regressions, by name, its coefficients. An empty map stands for the
/// defaults. In any other, a term that is absent counts for nothing, as it did in the fit that lacked it.
using PriceTerms = std::map<std::string, std::array<double, 4>, std::less<>>;

/// A model with its learnt population, and the anchor. Threads may share one.
struct Forecaster {
  Model model;
  Anchor anchor{};
  OutcomePrior outcome_prior{};
  Options options{};
  FitSummary summary{};
  std::string notes = "{}";  ///< JSON that is saved and loaded untouched. Python keeps its class labels here.
  std::vector<OutsideForecast> outside{};
  PriceTerms price_terms{};

  /// The result does not depend on the threads or on the order of the markets.
  static Forecaster fit(const Model& model, const Resolved& markets, const FitOptions& fit_options = {},
                        const Execution& execution = {});

  [[nodiscard]] std::vector<Forecast> predict(std::span<const History> histories,
                                              const Execution& execution = {}) const;
  [[nodiscard]] Forecast predict(const History& history, const Execution& execution = {}) const;
  /// The forecasts' log-odds alone. At a trust of 0 they need no inference.
  [[nodiscard]] std::vector<double> predict_log_odds(std::span<const History> histories,
                                                     const Execution& execution = {}) const;
  /// The forecast after every bar; see posterior_path.
  [[nodiscard]] std::vector<std::vector<PathPoint>> path(std::span<const History> histories,
                                                         const Execution& execution = {}) const;
  /// The forecast from evidence that `model` gave elsewhere, for a market with no sibling or outside forecast, in
  /// typical conditions and before its event_time. OnlinePosterior and LiveMarkets know the conditions, and give
  /// predict()'s own.
  [[nodiscard]] Forecast forecast(const Evidence& evidence) const;
  /// The prior that predict() gives a history whose own is `given`. Empty stands for the first price.
  [[nodiscard]] std::optional<double> prior_for(std::optional<double> given) const;

  [[nodiscard]] std::string to_json() const;
  /// Throws std::invalid_argument for text that is damaged, not a saved model, or of a newer format.
  static Forecaster from_json(std::string_view text);
  /// Writes the file whole or not at all. Both throw std::filesystem::filesystem_error if the file fails them.
  void save(const std::filesystem::path& path) const;
  static Forecaster load(const std::filesystem::path& path);
};

}  // namespace pmbip
