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
                 .drift = {"saturating",
                           {{"mu", Prior::uniform(0, 1.5)}, {"lambda", Prior::log_uniform(0.01, 1)}}},
                 .scale = {"shrinking", {{"sigma", sigma}, {"kappa", Prior::log_uniform(0.005, 0.5)}}}},
                {.name = "noise", .scale = {"constant", {{"sigma", sigma}}}},
                {.name = "manipulator",
                 .drift = {"threshold", {{"mu", unit}, {"tau", Prior::uniform(2, 10)}}},
                 .scale = {"constant", {{"sigma", sigma}}},
                 .noise = {"student", {{"nu", {Prior::log_uniform(2.5, 30), "nu"}}}},
                 .against = true}},
      .gate = {"log_volume", Weights::dirichlet({2, 2, 1}), {{"gamma", {unit, 0.0, unit}}}},
  });
}

std::vector<double> paper_theta() {
  const std::map<std::string, double> truth{
      {"omega1", 0.4}, {"omega2", 0.4},  {"omega3", 0.2}, {"mu1", 0.5},   {"lambda1", 0.1},
      {"sigma1", 0.3}, {"kappa1", 0.05}, {"sigma2", 0.5}, {"mu3", 0.3},   {"tau3", 5},
      {"sigma3", 0.4}, {"nu", 5},        {"gamma1", 0.5}, {"gamma3", 0.3}};
  const Model model = Model::paper();
  std::vector<double> theta;
  for (const std::string& name : model.parameter_names())
    theta.push_back(truth.contains(name) ? truth.at(name) : 0);
  return theta;
}

Model Model::market() {
  const auto regime = [](std::string name, double sigma) {
    return TraderType{.name = std::move(name),
                      .drift = {"tilt", {{"b", Prior::truncated_normal(1, 0.25, -2, 4)}}},
                      .scale = {"constant", {{"sigma", sigma}}},
                      .is_signed = true};
  };
  return Model({
      .types = {regime("small", 0.18), regime("medium", 0.4), regime("large", 1.2)},
      .gate = {"log_volume", Weights::fixed({0.838, 0.154, 0.008}), {{"gamma", {0.0, 1.0, 1.0}}}},
      .dynamics = {.bounce = 0.3, .clustering = 0.7, .level = 0.3},
      .preparation = Preparation::real_bars(),
  });
}

}  // namespace pmbip
