// Priors of the nuisance parameters (section 3.8). All have compact support, as Proposition A.1 requires.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace pmbip {

/// A fixed value or the prior of one number.
struct Prior {
  enum class Kind : unsigned char { fixed, uniform, log_uniform, truncated_normal };

  Kind kind = Kind::fixed;
  double lower = 0;  ///< For a fixed value, lower and upper both hold it.
  double upper = 0;
  double mean = 0;  ///< Of a truncated normal, before truncation.
  double sd = 0;

  static Prior fixed(double value) { return {Kind::fixed, value, value}; }
  static Prior uniform(double lower, double upper) { return {Kind::uniform, lower, upper}; }
  static Prior log_uniform(double lower, double upper) { return {Kind::log_uniform, lower, upper}; }
  static Prior truncated_normal(double mean, double sd, double lower, double upper) {
    return {Kind::truncated_normal, lower, upper, mean, sd};
  }

  [[nodiscard]] bool is_fixed() const { return kind == Kind::fixed; }
  friend bool operator==(const Prior&, const Prior&) = default;
};

/// One argument of a model part. Without a name it is called by its symbol and its type's number, as `mu1` is.
struct Parameter {
  Prior prior;
  std::string name;
  bool shared = false;  ///< Stands for the parameter called `name`, which another part defines.
  /// The prior under which a fit learns it, if that is not `prior`, which then serves the unfitted model alone.
  /// If `prior` is a fixed number, the fit learns one number for all markets.
  std::optional<Prior> fit_prior{};

  Parameter(double value = 0) : prior(Prior::fixed(value)) {}
  Parameter(Prior distribution, std::string label = {}) : prior(distribution), name(std::move(label)) {}

  static Parameter learnt(Parameter unfitted, Prior prior) {
    unfitted.fit_prior = prior;
    return unfitted;
  }
  static Parameter same_as(std::string name) {
    Parameter parameter(Prior{}, std::move(name));
    parameter.shared = true;
    return parameter;
  }
};

/// The base weights omega: fixed shares, or the concentrations of a Dirichlet prior.
struct Omega {
  std::vector<double> values;
  bool is_dirichlet = false;
  /// The concentrations of the Dirichlet prior under which a fit learns them, if that is not the above.
  std::vector<double> fit_prior{};

  static Omega fixed(std::vector<double> shares) { return {std::move(shares), false}; }
  static Omega dirichlet(std::vector<double> concentration) { return {std::move(concentration), true}; }
};

}  // namespace pmbip
