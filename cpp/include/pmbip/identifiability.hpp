// Whether a history can reveal its outcome (sections 4.1 to 4.4, and Definition 4.3).
//
// Divergences are those of each move given the past, as in Proposition A.2, so they hold for dependent moves. A model
// that reads the fair price and has no free parameter gives a move's size the same law under both outcomes, and there
// they are also given that size. NaN means "not applicable".
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "pmbip/infer.hpp"

namespace pmbip {

inline constexpr double kNotApplicable = std::numeric_limits<double>::quiet_NaN();

/// The first item of Proposition 4.1 that explains a gap of 0.
enum class Mechanism : unsigned char { none, confounding, symmetry, mimicry };

struct GapOptions {
  std::size_t n_starts = 128;       ///< Of the global search.
  std::size_t n_simulations = 0;    ///< Histories behind each error rate; 0 leaves the rates out.
  double target_error = 0.05;       ///< The error rate that `periods_needed` reaches.
  std::size_t max_periods = 10000;  ///< Where the search for it ends.
  /// Normal priors and populations are cut to their central 99.9% unless this is set. Their far tails as a rule hold
  /// an exact imitation of the truth, which closes the gap but has no weight in a history of any real length.
  bool whole_support = false;
  /// For a model that reads the fair price and has no free parameter: the standard error of its tilts' common factor,
  /// which is 1. The wrong outcome may take any factor in the central 99.9%.
  double tilt_se = 0;
  bool direction_is_known = true;  ///< False for a fit whose outcomes did not show which way any type's moves point.
};

/// What is known of one true pair (outcome, theta). Divergences are in nats a period.
struct Separation {
  double gap = 0;             ///< Definition 4.1: the least divergence found over the prior's support.
  double kl_at_truth = 0;     ///< With the outcome flipped and the parameters kept.
  bool identifiable = false;  ///< The gap is above 0, and neither the history nor a fit leaves that in doubt.
  Mechanism mechanism = Mechanism::none;
  /// The p-value of the hypothesis that the price only bounces about one level, which would leave no gap.
  double p_no_lasting_move = kNotApplicable;
  /// exp(-B), with B the sum of the moves' Bhattacharyya distances. It bounds the chance that a history reaches B and
  /// yet fits the projection as well as the truth, whatever the dependence between its moves.
  double error_bound = kNotApplicable;
  double two_sided = kNotApplicable;  ///< Definition 4.2: 1 or 0 where that can be proved.
  double informativeness = 0;         ///< The mean of Definition 4.3 over the periods.

  // Theorem 4.1. A period is clean if informed flow is present and nothing in the support drifts against the outcome.
  double clean_share = 0;
  double theorem_holds = kNotApplicable;         ///< 1 or 0, for an oriented model with a known bounce.
  double least_informed_share = kNotApplicable;  ///< This and the next three are its constants, over clean periods.
  double least_drift_difference = kNotApplicable;
  double least_scale = kNotApplicable;
  double largest_scale = kNotApplicable;

  // Proposition 4.2 and Corollary 4.1 as printed, at epsilon = gap / 2. A bound of 1 or more is vacuous.
  double radius = kNotApplicable;                  ///< An R with P(E_R^c) at most 0.01.
  double ratio_bound = kNotApplicable;             ///< An upper bound on B_R.
  double printed_error_level = kNotApplicable;     ///< exp(-T (gap - epsilon))
  double printed_tail_bound = kNotApplicable;      ///< (13): on the chance of an error above that level.
  double printed_expected_error = kNotApplicable;  ///< Corollary 4.1.

  // By simulation, from an even prior.
  double error_rate = kNotApplicable;  ///< How often the posterior favours the wrong outcome.
  double error_rate_se = kNotApplicable;
  double expected_error = kNotApplicable;  ///< The mean posterior of the wrong outcome.
  double periods_needed = kNotApplicable;  ///< With the periods repeated in turn; infinite past max_periods.
};

struct Gap {
  Separation separation;
  std::vector<double> truth;       ///< The true parameters.
  std::vector<double> projection;  ///< The wrong outcome's closest ones.
};

/// The periods of a volume design. Covariates other than volume are those of a quiet market at a price of one half.
/// Where kl_gap simulates histories, the volumes stay as given.
std::vector<Period> design_periods(const Model& model, std::span<const double> volume);

/// `options` gives the seed, and the method of the simulated histories' posteriors. The periods' own moves are ignored:
/// where sizes matter, they come from histories that are simulated at the periods' volumes.
Gap kl_gap(const Model& model, std::span<const Period> periods, std::span<const double> theta, int outcome,
           const GapOptions& gap_options = {}, const Options& options = {}, const Execution& execution = {});

struct Identifiability {
  Evidence evidence;
  int outcome = 1;                 ///< The one that the Bayes factor favours.
  Gap favoured;                    ///< If that is true.
  std::array<double, 2> kl_gap{};  ///< By the outcome that is taken as true.
};

/// Each market's gaps at `theta` or, if that is empty, at the centre of its posterior under each outcome.
std::vector<Identifiability> identifiability(const Model& model, std::span<const History> histories,
                                             std::span<const double> theta = {}, const GapOptions& gap_options = {},
                                             const Options& options = {}, const Execution& execution = {});

/// Each type's term of Definition 4.3 (columns) at each volume (rows), which is relative if the model's volumes are.
std::vector<double> effective_informativeness(const Model& model, std::span<const double> volume,
                                              std::span<const double> theta);

}  // namespace pmbip
