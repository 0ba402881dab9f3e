// The numbers here are those of format 1, and do not follow Model::market().
#include "model/format_1.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <utility>

#include "model/parameters.hpp"

namespace pmbip::detail {

void upgrade_format_1(ModelSpec& spec) {
  const auto is_regime = [](const TraderType& type, const char* name) {
    return type.name == name && type.drift.kind == "tilt" && type.scale.kind == "constant" &&
           type.noise.kind == "gaussian" && type.is_signed && !type.active_above;
  };
  if (!std::ranges::equal(spec.types, std::array{"quiet", "busy", "jump"}, is_regime)) return;

  const std::pair tilt(Prior::truncated_normal(1, 0.25, -2, 4), Prior::truncated_normal(1, 1, -9, 11));
  const std::pair volume_tilt(Prior::fixed(0), Prior::truncated_normal(0, 1, -10, 10));
  const std::pair gate_slope(Prior::fixed(1), Prior::truncated_normal(1, 1, -6, 8));
  const std::map<std::string, std::pair<Prior, Prior>> default_and_fit_prior{
      {"b1", tilt},
      {"b2", tilt},
      {"b3", tilt},
      {"c1", volume_tilt},
      {"c2", volume_tilt},
      {"sigma1", {Prior::fixed(0.18), Prior::log_uniform(0.04, 0.8)}},
      {"sigma2", {Prior::fixed(0.4), Prior::log_uniform(0.08, 2)}},
      {"sigma3", {Prior::fixed(1.2), Prior::log_uniform(0.3, 5)}},
      {"gamma2", gate_slope},
      {"gamma3", gate_slope},
      {"rho", {Prior::fixed(0.3), Prior::uniform(-0.3, 0.5)}},
      {"phi", {Prior::fixed(0.7), Prior::uniform(-0.2, 1.2)}},
      {"eta", {Prior::fixed(0.3), Prior::uniform(-0.3, 0.9)}}};
  for_each_parameter(spec, [&](Parameter& parameter) {
    const auto found = default_and_fit_prior.find(parameter.name);
    if (!parameter.shared && found != default_and_fit_prior.end() && found->second.first == parameter.prior) {
      parameter.fit_prior = found->second.second;
    }
  });
  Omega& omega = spec.gate.omega;
  if (!omega.is_dirichlet && omega.values == std::vector{0.838, 0.154, 0.008}) omega.fit_prior = {4, 2, 1};
}

}  // namespace pmbip::detail
