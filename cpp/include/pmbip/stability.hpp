// How far a change in a history can move the Bayes factor (section 4.5).
//
// Posteriors and log BF are those of `infer`. A change is that of the market's own evidence, with the correction that
// its siblings give it held fixed.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "pmbip/infer.hpp"

namespace pmbip {

/// One period's hold on log BF, through all that it does to the filter and to later periods' covariates.
///
/// For a model that reads the fair price, a bar's price is its print as combined with its quote. To change that price
/// is to move the print, the bid and the ask by the same number of points.
struct Sensitivity {
  std::size_t bar = 0;  ///< At which the period ends.
  double move = 0;      ///< Of the price, in log-odds.
  double volume = 0;    ///< As given in the history; 0 if unknown.
  double by_move = 0;   ///< A larger move lifts every later price.
  double by_volume = 0;
  double influence = 0;  ///< log BF, less log BF with this period left out as `leave_out` does it.
  double by_price = 0;   ///< By this price's log-odds alone.
  /// log BF, less log BF with this bar unseen and the later prices kept. NaN unless the model reads the fair price.
  double print_influence = 0;
};

/// The periods of each market; none for one that is skipped as invalid.
std::vector<std::vector<Sensitivity>> sensitivity(const Model& model, std::span<const History> histories,
                                                  const Options& options = {}, const Execution& execution = {});

/// Assumption 4.6. These are upper bounds over the prior's whole support, proved by interval arithmetic.
/// Where log BF is one tilt times the fair price's move, all else in log f is the same under both outcomes and cancels.
/// L_x is then half of that tilt, at any radius and volume.
struct Lipschitz {
  double radius = 0;            ///< R: moves lie in [-R, R].
  double largest_volume = 0;    ///< Prepared volumes lie in [0, largest_volume].
  double lipschitz_move = 0;    ///< L_x(R)
  double lipschitz_volume = 0;  ///< L_v(R), between thresholds.
  double threshold_jump = 0;    ///< The most that log f can jump as the volume crosses thresholds.
};

/// Covariates other than volume are those of a quiet market at a price of one half.
Lipschitz lipschitz_constants(const Model& model, double radius, double largest_volume);

/// A second history against a first. Both posteriors use the first one's prior, as (18) requires.
/// The distance and the bounds compare period with period, so they are NaN if the counts differ.
struct Comparison {
  double log_bf = 0;
  double posterior = 0;
  double change = 0;     ///< In log BF. It reweights the first history's draws, so its error shrinks with it.
  double change_se = 0;  ///< Where that would be worse, the second history gets its own run.
  double posterior_change = 0;
  double distance = 0;         ///< (14)
  double bound = 0;            ///< (17), with the next two added; NaN if a move lies outside the radius.
  double threshold_term = 0;   ///< For volume changes that can cross a threshold.
  double covariate_term = 0;   ///< For the changes in the covariates of a model with dynamics.
  double posterior_bound = 0;  ///< (18)
  /// As `bound`, but over the posterior and at these periods: the change if no period's share offset another's.
  double plausible_bound = 0;
  unsigned status = 0;
};

struct StabilityOptions {
  double noise = 0.02;      ///< The standard deviation added to each period's move.
  double volume_noise = 0;  ///< That added to the logarithm of each volume.
  std::size_t n_perturbations = 8;
  std::optional<double> radius{};  ///< By default the largest move of the histories compared.
  double move_weight = 1;          ///< lambda_x of (14).
  double volume_weight = 1;        ///< lambda_v.
  /// The distance and the bounds on log BF can take most of the time. They may be NaN without.
  bool with_bound = true;
};

struct Stability {
  double move_sensitivity = 0;    ///< The largest |by_move|.
  double noise_sensitivity = 0;   ///< The root sum of squares of by_move: the sd of log BF for each unit of noise.
  double volume_sensitivity = 0;  ///< The largest |volume * by_volume|.
  double largest_influence = 0;   ///< The largest |influence|.
  double price_sensitivity = 0;   ///< The root sum of squares of by_price.
  double largest_print_influence = 0;
  Lipschitz constants;
  Comparison perturbed;  ///< Means over the perturbations, with changes taken in size.
};

std::vector<Stability> stability(const Model& model, std::span<const History> histories,
                                 const StabilityOptions& stability_options = {}, const Options& options = {},
                                 const Execution& execution = {});

/// others[i] against histories[i]. Of `stability_options` it reads the radius and the weights.
std::vector<Comparison> compare(const Model& model, std::span<const History> histories, std::span<const History> others,
                                const StabilityOptions& stability_options = {}, const Options& options = {},
                                const Execution& execution = {});

/// The periods that end at bars [start, stop).
struct Window {
  std::size_t start = 0;
  std::size_t stop = 0;
};

/// Each market with its window left out. A model that reads the fair price filters the rest again, with the later
/// prices moved back by the window's moves. Under any other, the period after the window bounces from the move before
/// it, and all other covariates are kept.
std::vector<Comparison> leave_out(const Model& model, std::span<const History> histories,
                                  std::span<const Window> windows, const Options& options = {},
                                  const Execution& execution = {});

}  // namespace pmbip
