// The ready-made models.
#include "model/presets.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <utility>

#include "pmbip/model.hpp"

namespace pmbip {

Model Model::paper() {
  const Prior sigma = Prior::log_uniform(0.05, 1.5);
  const Prior unit = Prior::uniform(0, 1);
  return Model({
      .types = {{.name = "informed",
                 .drift = {"saturating", {{"mu", Prior::uniform(0, 1.5)}, {"lambda", Prior::log_uniform(0.01, 1)}}},
                 .scale = {"shrinking", {{"sigma", sigma}, {"kappa", Prior::log_uniform(0.005, 0.5)}}}},
                {.name = "noise", .scale = {"constant", {{"sigma", sigma}}}},
                {.name = "manipulator",
                 .drift = {"threshold", {{"mu", unit}, {"tau", Prior::uniform(2, 10)}}},
                 .scale = {"constant", {{"sigma", sigma}}},
                 .noise = {"student", {{"nu", {Prior::log_uniform(2.5, 30), "nu"}}}},
                 .against = true}},
      .gate = {"log_volume", Omega::dirichlet({2, 2, 1}), {{"gamma", {unit, 0.0, unit}}}},
  });
}

std::vector<double> paper_theta() {
  const std::map<std::string, double> truth{{"omega1", 0.4},  {"omega2", 0.4}, {"omega3", 0.2},  {"mu1", 0.5},
                                            {"lambda1", 0.1}, {"sigma1", 0.3}, {"kappa1", 0.05}, {"sigma2", 0.5},
                                            {"mu3", 0.3},     {"tau3", 5},     {"sigma3", 0.4},  {"nu", 5},
                                            {"gamma1", 0.5},  {"gamma3", 0.3}};
  const Model model = Model::paper();
  std::vector<double> theta;
  for (const std::string& name : model.parameter_names()) theta.push_back(truth.contains(name) ? truth.at(name) : 0);
  return theta;
}

// Three regimes of move size, each centred on the calibrated tilt of 1. Fixing the rest leaves three dimensions
// to integrate, which is some forty times as fast as sixteen and forecasts as well.
Model Model::market() {
  const auto regime = [](std::string name, double sigma) {
    return TraderType{.name = std::move(name),
                      .drift = {"tilt", {{"b", Prior::truncated_normal(1, 0.25, -2, 4)}}},
                      .scale = {"constant", {{"sigma", sigma}}},
                      .is_signed = true};
  };
  return Model({
      .types = {regime("quiet", 0.18), regime("busy", 0.4), regime("jump", 1.2)},
      .gate = {"log_volume", Omega::fixed({0.838, 0.154, 0.008}), {{"gamma", {0.0, 1.0, 1.0}}}},
      .dynamics = {.bounce = 0.3, .clustering = 0.7, .level = 0.3},
      .preparation = Preparation::real_bars(),
  });
}

Model detail::for_fitting(const Model& model) {
  Model stated = model.with_population(std::nullopt);
  const Model typical = Model::market();
  const auto shape = [](const TraderType& type) { return std::pair(type.name, type.drift.kind); };
  if (model.parameter_names() != typical.parameter_names() ||
      !std::ranges::equal(model.spec().types, typical.spec().types, {}, shape, shape)) {
    return stated;
  }
  // The bounds on sigma1 and rho matter on a grid of ticks, where a bounce undoes the last move exactly: without
  // them one regime collapses onto that point, and half of a market's last move is taken for a bounce.
  const Prior tilt = Prior::truncated_normal(1, 1, -9, 11);
  const Prior volume_tilt = Prior::truncated_normal(0, 1, -10, 10);
  const Prior gate_slope = Prior::truncated_normal(1, 1, -6, 8);
  const std::map<std::string, Prior> learnable{{"b1", tilt},
                                               {"b2", tilt},
                                               {"b3", tilt},
                                               {"c1", volume_tilt},
                                               {"c2", volume_tilt},
                                               {"sigma1", Prior::log_uniform(0.04, 0.8)},
                                               {"sigma2", Prior::log_uniform(0.08, 2)},
                                               {"sigma3", Prior::log_uniform(0.3, 5)},
                                               {"gamma2", gate_slope},
                                               {"gamma3", gate_slope},
                                               {"rho", Prior::uniform(-0.3, 0.5)},
                                               {"phi", Prior::uniform(-0.2, 1.2)},
                                               {"eta", Prior::uniform(-0.3, 0.9)}};
  const auto numbers = [](const Prior& prior) { return std::array{prior.lower, prior.upper, prior.mean, prior.sd}; };
  std::map<std::string, Prior> freed;
  for (std::size_t row = 0; row < model.priors().size(); ++row) {
    const auto found = learnable.find(model.parameter_names()[row]);
    if (found != learnable.end() && numbers(model.priors()[row]) == numbers(typical.priors()[row])) {
      freed.insert(*found);
    }
  }
  const Omega& omega = model.spec().gate.omega;
  if (!omega.is_dirichlet && omega.values == typical.spec().gate.omega.values) {
    stated = stated.with_omega(Omega::dirichlet({4, 2, 1}));
  }
  return stated.with_priors(freed);
}

}  // namespace pmbip
