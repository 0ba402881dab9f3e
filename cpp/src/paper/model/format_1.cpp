// The numbers here are those of format 1, and do not follow Model::market().
#include "paper/model/format_1.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <utility>

#include "paper/model/parameters.hpp"

namespace pmbip::detail {

namespace {

/// Format 1 had `detect_stalls` where `fair_price` now stands. It kept noise out of the tilts' sum by rules, and the
/// filter takes that job over. A model with no tilt had no use for it.
void adopt_filter(ModelSpec& spec) {
  const auto has_tilt = [](const TraderType& type) { return type.drift.kind == "tilt"; };
  Preparation& preparation = spec.preparation;
  preparation.fair_price = preparation.fair_price && std::ranges::any_of(spec.types, has_tilt);
  if (!preparation.fair_price) return;
  preparation.skip_flat = false;
  // A model with a bounce of its own already allows for the noise in ordinary prints.
  if (spec.dynamics.bounce.prior != Prior::fixed(0)) spec.filter = {.tick = 0.001, .noise_ratio = 0.02, .learn = false};
}

void declare_what_is_learnt(ModelSpec& spec) {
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

}  // namespace

void upgrade_format_1(ModelSpec& spec) {
  adopt_filter(spec);
  declare_what_is_learnt(spec);
}

}  // namespace pmbip::detail
