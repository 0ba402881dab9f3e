// The ready-made models.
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

// The types are three sizes of lasting move. With every tilt at 1 the posterior is the fair price, whatever their
// scales and weights. Those only decide which tilt a move gets, once outcomes have shown that the tilts differ.
Model Model::market() {
  const auto learnt = Parameter::learnt;
  const Parameter tilt = learnt(1.0, Prior::truncated_normal(1, 1, -9, 11));
  const Parameter volume_tilt = learnt(0.0, Prior::truncated_normal(0, 1, -10, 10));
  const Parameter gate_slope = learnt(1.0, Prior::truncated_normal(1, 1, -6, 8));
  const auto lasting_move = [&](std::string name, const Parameter& sigma, const Parameter& c) {
    return TraderType{.name = std::move(name),
                      .drift = {"tilt", {{"b", tilt}, {"c", c}}},
                      .scale = {"constant", {{"sigma", sigma}}},
                      .is_signed = true};
  };
  return Model({
      .types = {lasting_move("quiet", learnt(0.18, Prior::log_uniform(0.04, 0.8)), volume_tilt),
                lasting_move("busy", learnt(0.4, Prior::log_uniform(0.08, 2)), volume_tilt),
                lasting_move("jump", learnt(1.2, Prior::log_uniform(0.3, 5)), 0.0)},
      .gate = {"log_volume",
               {.values = {0.838, 0.154, 0.008}, .fit_prior = {4, 2, 1}},
               {{"gamma", {0.0, gate_slope, gate_slope}}}},
      .dynamics = {.clustering = learnt(0.7, Prior::uniform(-0.2, 1.2)),
                   .level = learnt(0.3, Prior::uniform(-0.3, 0.9))},
      .preparation = {.relative_volume = true, .fair_price = true},
  });
}

}  // namespace pmbip
