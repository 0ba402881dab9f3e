// The paper's latent-type family (sections 3.3 to 3.8).
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pmbip/fair_price.hpp"
#include "pmbip/history.hpp"
#include "pmbip/prior.hpp"

namespace pmbip {

namespace detail {
struct Layout;
}

/// A drift, a scale or a base noise: its kind, and its arguments by symbol. docs/model.md lists the kinds.
///
/// An argument named after one of the model's covariates is its coefficient in a linear term, which is added to a drift
/// and to the logarithm of a scale.
struct Part {
  std::string kind;
  std::map<std::string, Parameter> parameters{};
};

struct TraderType {
  std::string name{};
  Part drift{"zero"};
  Part scale{"constant"};
  Part noise{"gaussian"};
  bool against = false;                     ///< The drift points away from the outcome, as the manipulator's does.
  bool is_signed = false;                   ///< Lifts the orientation constraint of Remark 3.2 for this type.
  std::optional<Parameter> active_above{};  ///< The type has no weight at or below this volume.
  Part common_drift{"zero"};                ///< Added to the mean under both outcomes.
};

/// The softmax gate (1). Each entry of `parameters` holds one value for each type. Covariates add linear terms to
/// the logits, as in a Part.
struct Gate {
  std::string kind = "log_volume";
  Omega omega{};  ///< Equal shares if empty.
  std::map<std::string, std::vector<Parameter>> parameters{};
};

/// Serial dependence (section 6), common to all types. At zero, moves are independent as in Assumption 3.1.
struct Dynamics {
  Parameter bounce{};      ///< rho: every mean gains -rho * the previous move.
  Parameter clustering{};  ///< phi: every scale gains the factor (recent volatility)^phi.
  Parameter level{};       ///< eta: every scale gains the factor (4 p (1 - p))^-eta.
};

/// Where the free parameters lie in the latent space z, in which the stated prior is N(0, I):
/// z = mean + factor * N(0, I).
struct Population {
  std::vector<double> mean;    ///< One value for each of Model::latent_names().
  std::vector<double> factor;  ///< Row-major, with a row for each of those and any number of columns, even 0.
};

struct ModelSpec {
  std::vector<TraderType> types;
  Gate gate{};
  Dynamics dynamics{};
  Preparation preparation{};
  std::optional<Population> population{};
  std::vector<Covariate> covariates{};  ///< At most kMaxCovariates. Every history must hold them.
  /// It gives every result its fair price, and gives the types their moves if preparation.fair_price is set.
  FairPriceFilter filter{};
};

/// A checked, immutable model. Copies are cheap, and threads may share one.
///
/// A parameter vector `theta` follows parameter_names(): omega1..omegaK, then every other parameter, fixed or not.
class Model {
 public:
  /// Throws std::invalid_argument for a model outside the orientation constraint or Proposition A.1.
  explicit Model(ModelSpec spec);

  /// Example 3.1 with the log-volume gate, under the reference prior.
  static Model paper();
  /// The default, for real venues: tilts on the moves of the fair price. It has no free parameter.
  static Model market();

  /// Reads what this or any earlier version wrote.
  static Model from_json(std::string_view text);
  [[nodiscard]] std::string to_json() const;

  /// These parameters get the new priors, in a fit as well.
  [[nodiscard]] Model with_priors(const std::map<std::string, Prior>& priors) const;
  [[nodiscard]] Model with_omega(Omega omega) const;
  [[nodiscard]] Model with_preparation(const Preparation& preparation) const;
  [[nodiscard]] Model with_filter(const FairPriceFilter& filter) const;
  [[nodiscard]] Model with_population(std::optional<Population> population) const;
  /// The model whose population a fit learns: each fit_prior takes its prior's place, and there is no population yet.
  [[nodiscard]] Model for_fitting() const;

  /// The description, with every parameter named and every default filled in.
  [[nodiscard]] const ModelSpec& spec() const;
  [[nodiscard]] const std::vector<std::string>& parameter_names() const;
  /// The stated prior of each parameter. A Dirichlet share appears as its support, [0, 1].
  [[nodiscard]] const std::vector<Prior>& priors() const;
  /// The coordinates of z: a Dirichlet's K - 1 sticks, then the other free parameters.
  [[nodiscard]] const std::vector<std::string>& latent_names() const;
  /// How many standard normals make one draw of the parameters.
  [[nodiscard]] std::size_t dimension() const;

  /// The parameter vectors of points in the samplers' space, each of dimension() values; row-major.
  [[nodiscard]] std::vector<double> parameters_at(std::span<const double> points, std::size_t count) const;
  /// Throws unless `theta` is a possible parameter vector. It may lie outside the prior's support.
  void check_parameters(std::span<const double> theta) const;
  /// Equation (3) for each period, in double precision.
  [[nodiscard]] std::vector<double> log_density(std::span<const Period> periods, std::span<const double> theta,
                                                int outcome) const;

  [[nodiscard]] const detail::Layout& layout() const { return *layout_; }

 private:
  std::shared_ptr<const detail::Layout> layout_;
};

/// The true values of the paper's experiments (section 5.2), as a parameter vector of Model::paper().
std::vector<double> paper_theta();

}  // namespace pmbip
