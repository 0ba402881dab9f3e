// A model as JSON: what Python sends, what pickles hold and what saved files embed.
#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "paper/model/format_1.hpp"
#include "pmbip/model.hpp"
#include "support/check.hpp"

namespace pmbip {

using nlohmann::json;

namespace {

/// A description that states none is in format 1.
constexpr int kFormat = 2;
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

static void to_json(json& out, const Prior& prior) {
  out = prior.is_fixed() ? json{{"value", prior.lower}} : json{{"lower", prior.lower}, {"upper", prior.upper}};
  out["kind"] = kPriorKinds.at(static_cast<std::size_t>(prior.kind));
  if (prior.kind == Prior::Kind::truncated_normal) out.update({{"mean", prior.mean}, {"sd", prior.sd}});
}

static void from_json(const json& in, Prior& prior) {
  const std::string kind = in.at("kind");
  const auto position = static_cast<std::size_t>(std::ranges::find(kPriorKinds, kind) - kPriorKinds.begin());
  detail::require(position < kPriorKinds.size(), "unknown kind of prior '", kind, "'");
  prior = {static_cast<Prior::Kind>(position)};
  prior.lower = in.at(prior.is_fixed() ? "value" : "lower");
  prior.upper = in.at(prior.is_fixed() ? "value" : "upper");
  if (prior.kind == Prior::Kind::truncated_normal) {
    prior.mean = in.at("mean");
    prior.sd = in.at("sd");
  }
}

static void to_json(json& out, const Parameter& parameter) {
  if (parameter.shared) {
    out = {{"same_as", parameter.name}};
    return;
  }
  out = parameter.prior;
  out["name"] = parameter.name;
  if (parameter.fit_prior) out["fit_prior"] = *parameter.fit_prior;
}

static void from_json(const json& in, Parameter& parameter) {
  if (in.contains("same_as")) {
    parameter = Parameter::same_as(in.at("same_as"));
    return;
  }
  parameter = Parameter(in.get<Prior>(), in.value("name", ""));
  read_nullable(in, "fit_prior", parameter.fit_prior);
}

static void to_json(json& out, const Omega& omega) {
  out = {{"values", omega.values}, {"is_dirichlet", omega.is_dirichlet}};
  if (!omega.fit_prior.empty()) out["fit_prior"] = omega.fit_prior;
}

static void from_json(const json& in, Omega& omega) {
  omega = {in.at("values").get<std::vector<double>>(), in.at("is_dirichlet"),
           in.value("fit_prior", std::vector<double>())};
}

static void to_json(json& out, const Covariate& covariate) {
  out = {{"name", covariate.name}, {"signed", covariate.is_signed}};
}

static void from_json(const json& in, Covariate& covariate) { covariate = {in.at("name"), in.at("signed")}; }

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Part, kind, parameters)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gate, kind, omega, parameters)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Dynamics, bounce, clustering, level)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Population, mean, factor)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Preparation, skip_flat, relative_volume, initial_volatility, volatility_memory,
                                   fair_price)

static void to_json(json& out, const FairPriceFilter& filter) {
  out = {{"learn", filter.learn}, {"siblings", filter.siblings}};
  for (const FilterParameter& parameter : kFilterParameters) out[parameter.name] = filter.*parameter.member;
}

/// A parameter that was added after the model was saved has its default.
static void from_json(const json& in, FairPriceFilter& filter) {
  filter = {.learn = in.at("learn"), .siblings = in.value("siblings", true)};
  for (const FilterParameter& parameter : kFilterParameters) {
    filter.*parameter.member = in.value(parameter.name, filter.*parameter.member);
  }
}

static void to_json(json& out, const TraderType& type) {
  out = {{"name", type.name},
         {"drift", type.drift},
         {"scale", type.scale},
         {"noise", type.noise},
         {"common_drift", type.common_drift},
         {"against", type.against},
         {"signed", type.is_signed},
         {"active_above", nullable(type.active_above)}};
}

static void from_json(const json& in, TraderType& type) {
  type = {in.at("name"), in.at("drift"), in.at("scale"), in.at("noise"), in.at("against"), in.at("signed")};
  read_nullable(in, "active_above", type.active_above);
  type.common_drift = in.value("common_drift", type.common_drift);
}

// NOLINTEND(misc-use-anonymous-namespace, misc-use-internal-linkage)

std::string Model::to_json() const {
  const ModelSpec& model = spec();
  return json{{"format", kFormat},
              {"types", model.types},
              {"covariates", model.covariates},
              {"gate", model.gate},
              {"dynamics", model.dynamics},
              {"preparation", model.preparation},
              {"filter", model.filter},
              {"population", nullable(model.population)}}
      .dump();
}

Model Model::from_json(std::string_view text) {
  ModelSpec model;
  try {
    json in = json::parse(text);
    const int format = in.value("format", 1);
    detail::require(format >= 1 && format <= kFormat, "the model is in format ", format,
                    ", and this pmbip reads up to ", kFormat, ". Upgrade pmbip to load it");
    if (format == 1) in.at("preparation")["fair_price"] = in.at("preparation").at("detect_stalls");
    in.at("types").get_to(model.types);
    in.at("gate").get_to(model.gate);
    in.at("dynamics").get_to(model.dynamics);
    in.at("preparation").get_to(model.preparation);
    read_nullable(in, "population", model.population);
    model.covariates = in.value("covariates", model.covariates);
    model.filter = in.value("filter", model.filter);
    if (format == 1) detail::upgrade_format_1(model);
  } catch (const json::exception& error) {
    throw std::invalid_argument(std::string("not a model description: ") + error.what());
  }
  return Model(std::move(model));
}

}  // namespace pmbip
