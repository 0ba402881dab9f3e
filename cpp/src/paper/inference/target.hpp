// The one interface between a model and the methods of inference.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "paper/kernel/draws.hpp"
#include "support/random.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

/// The observations [begin, end).
struct Range {
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - begin; }
};

class Surrogate;

/// The likelihood of a sequence of observations under two hypotheses, 0 and 1, which share their parameters and prior.
///
/// Methods move *points*, whose prior is N(0, I). `transform` carries a point to the *parameters* theta that the
/// likelihood reads. Every function works on one block of draws, and several threads may call it at once.
class Target {
 public:
  Target() = default;
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  virtual ~Target() = default;

  /// The rows of a block of points, at most kMaxDimension.
  [[nodiscard]] virtual std::size_t dimension() const = 0;
  /// The rows of a block of parameters.
  [[nodiscard]] virtual std::size_t parameters() const = 0;
  [[nodiscard]] virtual std::size_t observations() const = 0;
  /// The coordinates of which the likelihood is a step function. It has no useful gradient in them.
  [[nodiscard]] virtual std::vector<std::size_t> step_coordinates() const { return {}; }
  /// If the first K parameters have a Dirichlet prior, broken as sticks by the first K - 1 coordinates, its
  /// concentrations. Variational inference then gives them a Dirichlet factor.
  [[nodiscard]] virtual std::span<const double> dirichlet_prior() const { return {}; }

  /// The target of the first `count` observations alone. It must not outlive this one.
  [[nodiscard]] virtual std::unique_ptr<Target> first(std::size_t count) const = 0;
  /// Null, unless the target has a cheaper stand-in under this hypothesis. That must not outlive it either.
  [[nodiscard]] virtual std::unique_ptr<Surrogate> surrogate(int hypothesis) const;

  virtual void transform(const Lanes* point, Lanes* theta) const = 0;
  /// The chain rule through `transform`.
  virtual void pull_back(const Lanes* point, const Lanes* by_theta, Lanes* by_point) const = 0;

  /// Writes one value for each draw.
  virtual void log_likelihood(const Lanes* theta, Range range, int hypothesis, double* out) const = 0;
  /// The same under both hypotheses, for targets that can share work between them.
  virtual void log_likelihoods(const Lanes* theta, Range range, double* out1, double* out0) const {
    log_likelihood(theta, range, 1, out1);
    log_likelihood(theta, range, 0, out0);
  }
  /// The terms of log_likelihood: one row for each observation.
  virtual void log_densities(const Lanes* theta, Range range, int hypothesis, Lanes* out) const = 0;
  /// log_likelihood, and its derivative by each parameter.
  virtual void gradient(const Lanes* theta, Range range, int hypothesis, double* value, Lanes* by_theta) const = 0;

  [[nodiscard]] Range all() const { return {0, observations()}; }
};

/// Of a surrogate's log-likelihood less the exact one, over some draws.
struct SurrogateError {
  double mean, sd;
};

/// An approximation of a target's likelihood under one hypothesis, which is made accurate near the parameters that it
/// is shown.
class Surrogate {
 public:
  Surrogate() = default;
  Surrogate(const Surrogate&) = delete;
  Surrogate& operator=(const Surrogate&) = delete;
  virtual ~Surrogate() = default;

  /// Null once an accurate one would save too little. `refine` must not be called after that.
  [[nodiscard]] virtual const Target* target() const = 0;
  /// Lowers the error's sd at these parameters to about `tolerance`. Returns the error
  /// that it had before.
  virtual SurrogateError refine(const Draws& theta, double tolerance, Team& team) = 0;
};

Draws prior_draws(std::size_t dimension, std::size_t count, Random& random);

/// Target::transform, for every block.
Draws to_parameters(const Target& target, const Draws& points);

/// Target::log_likelihood, for every block.
std::vector<double> log_likelihood_of_each(const Target& target, const Draws& theta, Range range, int hypothesis,
                                           Team& team);

/// Target::log_densities, for every block.
Draws log_densities_of_each(const Target& target, const Draws& theta, Range range, int hypothesis, Team& team);

}  // namespace pmbip::detail
