// The tuning constants of adaptive importance sampling. benchmarks/ablation.cpp measures what each is worth.
#pragma once

namespace pmbip::detail {

struct Tuning {
  // Rounds.
  double draws_per_dimension = 80;  ///< In the smallest round, counting at least three dimensions.
  double growth = 1.6;              ///< After tempering, a round has up to this many times the draws of the last.
  double least_share = 0.15;        ///< Of a round, for either hypothesis.
  double least_overlap = 0.1;       ///< Posteriors with less in common gain too little from each other's draws.
  double prior_work = 2000;  ///< Adapting costs about as much as the smallest round would at this many observations.

  // Tempering.
  double size_per_coordinate = 2.3;  ///< The effective draws that a step keeps, for each dimension of each cluster.
  double sizes_per_round = 1.8;      ///< A round brings this many times that size. A fit with less loses modes.
  double largest_round = 45;         ///< In those sizes, however few of its draws are effective.
  double window = 3;                 ///< The latest rounds that a fit learns from.

  // Fitting the mixture. Dearer draws repay a finer fit.
  double cluster_factor = 2.35;  ///< The most clusters are this times the fourth root of the observations.
  double em_steps_per_cluster = 0.25;
  double memory = 8;            ///< A cluster's former covariance counts as this many points, or it can collapse.
  double shrinkage = 2;         ///< A partial correlation is halved when its square is this times its variance.
  double outlier_share = 0.25;  ///< A draw with this share of its round's squared weights gets a cluster of its own.
  double search_observations = 800;  ///< From this many on, an optimiser looks for modes that tempering has lost,
  double search_starts = 64;         ///< from this many starts.

  // Drawing from it.
  double narrow = 0.75;  ///< A coordinate whose conditional sd is under this, against the prior's 1, gets heavy tails.
  double flattening = 5.5;        ///< With more clusters than this, light ones get more than their share.
  double defensive_share = 0.14;  ///< Of the draws come from one wide Student-t, which finds what the clusters miss.
  double surrogate_error = 0.4;   ///< The sd of a surrogate's error in the tempered log-likelihood.

  // The estimate, and when to stop.
  double credit_power = 1.8;    ///< A draw counts as its position to this power.
  double discard_errors = 3.5;  ///< Earlier rounds are dropped if a round exceeds them by this many standard errors.
  double even_share = 0.25;  ///< With less than this share of the draws effective, each log m must reach half of tol.
  double size_per_dimension = 25;  ///< The effective draws below which an error bar is not believed.
  double dominance = 0.1;          ///< Tails count as heavy only if one draw holds this share of the variance.
  double tail_slope = 4;           ///< The error bar then grows by this for each unit of Pareto k above 0.45.
  double patience = 3;             ///< Heavy tails prolong a run by at most this factor.
};

}  // namespace pmbip::detail
