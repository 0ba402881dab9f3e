// A model as JSON: what Python sends, what pickles hold and what saved files embed.
#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "pmbip/model.hpp"
#include "support/check.hpp"

namespace pmbip {

using nlohmann::json;

namespace {

constexpr std::array<std::string_view, 4> kPriorKinds{"fixed", "uniform", "log_uniform", "truncated_normal"};

template <class T>
json nullable(const std::optional<T>& value) {
  return value ? json(*value) : json();
}

template <class T>
void read_nullable(const json& object, const char* key, std::optional<T>& value) {
  if (object.contains(key) && !object.at(key).is_null()) value = object.at(key).get<T>();
}

}  // namespace

// nlohmann::json finds these by argument-dependent lookup, so they live in the types' own namespace.
// NOLINTBEGIN(misc-use-anonymous-namespace, misc-use-internal-linkage)

static void to_json(json& out, const Parameter& parameter) {
  const Prior& prior = parameter.prior;
  if (parameter.shared) {
    out = {{"same_as", parameter.name}};
    return;
  }
  out = {{"name", parameter.name}, {"kind", kPriorKinds.at(static_cast<std::size_t>(prior.kind))}};
  out.update(prior.is_fixed() ? json{{"value", prior.lower}} : json{{"lower", prior.lower}, {"upper", prior.upper}});
  if (prior.kind == Prior::Kind::truncated_normal) out.update({{"mean", prior.mean}, {"sd", prior.sd}});
}

static void from_json(const json& in, Parameter& parameter) {
  if (in.contains("same_as")) {
    parameter = Parameter::same_as(in.at("same_as"));
    return;
  }
  const std::string kind = in.at("kind");
  const auto position = static_cast<std::size_t>(std::ranges::find(kPriorKinds, kind) - kPriorKinds.begin());
  detail::require(position < kPriorKinds.size(), "unknown kind of prior '", kind, "'");
  Prior prior{static_cast<Prior::Kind>(position)};
  prior.lower = in.at(prior.is_fixed() ? "value" : "lower");
  prior.upper = in.at(prior.is_fixed() ? "value" : "upper");
  if (prior.kind == Prior::Kind::truncated_normal) {
    prior.mean = in.at("mean");
    prior.sd = in.at("sd");
  }
  parameter = Parameter(prior, in.value("name", ""));
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Part, kind, parameters)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Omega, values, is_dirichlet)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gate, kind, omega, parameters)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Dynamics, bounce, clustering, level)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Population, mean, factor)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Preparation, skip_flat, relative_volume, initial_volatility, volatility_memory,
                                   detect_stalls)

static void to_json(json& out, const TraderType& type) {
  out = {{"name", type.name},
         {"drift", type.drift},
         {"scale", type.scale},
         {"noise", type.noise},
         {"against", type.against},
         {"signed", type.is_signed},
         {"active_above", nullable(type.active_above)}};
}

static void from_json(const json& in, TraderType& type) {
  type = {in.at("name"), in.at("drift"), in.at("scale"), in.at("noise"), in.at("against"), in.at("signed")};
  read_nullable(in, "active_above", type.active_above);
}

// NOLINTEND(misc-use-anonymous-namespace, misc-use-internal-linkage)

std::string Model::to_json() const {
  const ModelSpec& model = spec();
  return json{{"types", model.types},
              {"gate", model.gate},
              {"dynamics", model.dynamics},
              {"preparation", model.preparation},
              {"population", nullable(model.population)}}
      .dump();
}

Model Model::from_json(std::string_view text) {
  ModelSpec model;
  try {
    const json in = json::parse(text);
    in.at("types").get_to(model.types);
    in.at("gate").get_to(model.gate);
    in.at("dynamics").get_to(model.dynamics);
    in.at("preparation").get_to(model.preparation);
    read_nullable(in, "population", model.population);
  } catch (const json::exception& error) {
    throw std::invalid_argument(std::string("not a model description: ") + error.what());
  }
  return Model(std::move(model));
}

}  // namespace pmbip
