// The saved format. docs/guide-fit.md describes it.
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "data/bar_faults.hpp"
#include "pipeline/outside.hpp"
#include "pmbip/forecaster.hpp"
#include "support/check.hpp"
#include "support/method_names.hpp"

namespace pmbip {

using detail::require;
using nlohmann::json;

// NOLINTBEGIN(misc-use-internal-linkage)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SlopeTerm, centre, reach, coefficient)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Anchor, intercept, slope, trust, terms, until_event_time)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OutsideWeight, weight, intercept, slope, sharpening)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OutsideForecast, name, limit, fresh_age, old_age, fresh, old, weight, weight_se,
                                   n_events)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TypeShare, share, share_se, informed, noise, adversarial, drift)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FitSummary, n_markets, n_events, converged, mean_covariance, anchor_covariance,
                                   types)
// NOLINTEND(misc-use-internal-linkage)

namespace {

constexpr std::string_view kKind = "pmbip forecaster";
constexpr int kDeepest = 32;

/// FNV-1a of the compact text with sorted keys, so that white space and line endings may change.
std::string checksum(const json& content) {
  std::uint64_t hash = 0xCBF29CE484222325ULL;
  for (const char byte : content.dump()) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3ULL;
  return std::to_string(hash);
}

json parse(std::string_view text) {
  return json::parse(text, [](int depth, json::parse_event_t /*event*/, const json& /*value*/) {
    require(depth <= kDeepest, "not a saved pmbip model: it nests more than ", kDeepest, " deep");
    return true;
  });
}

void check(const Forecaster& forecaster) {
  const Anchor& anchor = forecaster.anchor;
  double size = std::abs(anchor.intercept) + std::abs(anchor.slope) + std::abs(anchor.trust);
  for (const auto& [centre, reach, coefficient] : anchor.terms)
    size += reach < 0 ? HUGE_VAL : std::abs(centre) + reach + std::abs(coefficient);
  require(size < 1e100, "the anchor must be finite");
  detail::require_prior(forecaster.outcome_prior.probability);
  validate(forecaster.options);
  detail::validate(forecaster.outside);
  for (const auto& [name, coefficients] : forecaster.price_terms) {
    require(std::ranges::all_of(coefficients, [](double value) { return std::abs(value) < 1e6; }),
            "the price forecast's coefficients must be finite");
  }
  const FitSummary& summary = forecaster.summary;
  const std::size_t latent = forecaster.model.latent_names().size();
  require(summary.types.empty() ||
              (summary.types.size() == forecaster.model.spec().types.size() &&
               summary.mean_covariance.size() == latent * latent && forecaster.model.spec().population),
          "the summary does not match the model");
}

Forecaster read_content(const json& content, int format) {
  const json& options = content.at("inference");
  Forecaster forecaster{.model = Model::from_json(content.at("model").dump()),
                        .anchor = content.at("anchor"),
                        .options = {.method = parse_method(options.at("method").get<std::string>()),
                                    .tol = options.at("tol"),
                                    .max_draws = options.at("max_draws"),
                                    .n_particles = options.at("n_particles"),
                                    .seed = options.at("seed")},
                        .summary = content.at("summary"),
                        .notes = content.at("notes").dump(),
                        .outside = content.value("outside", json::array()),
                        .price_terms = content.value("price_terms", json::object())};
  if (format < 3) {
    // These formats kept the siblings' parameters beside the model, and had none where contracts were read alone.
    const json siblings = content.value("siblings", json());
    FairPriceFilter filter = forecaster.model.spec().filter;
    filter.siblings = !siblings.is_null();
    for (const FilterParameter& parameter : kFilterParameters) {
      if (siblings.contains(parameter.name)) filter.*parameter.member = siblings.at(parameter.name);
    }
    forecaster.model = forecaster.model.with_filter(filter);
  }
  const json& prior = content.at("prior");
  if (prior.contains("probability")) forecaster.outcome_prior.probability = prior.at("probability").get<double>();
  if (prior.contains("column")) forecaster.outcome_prior.column = prior.at("column").get<std::string>();
  check(forecaster);
  return forecaster;
}

std::filesystem::filesystem_error file_error(const char* what, const std::filesystem::path& path) {
  return {what, path, std::error_code(errno, std::generic_category())};
}

}  // namespace

std::string Forecaster::to_json() const {
  check(*this);
  json rule = json::object();
  if (outcome_prior.probability) rule["probability"] = *outcome_prior.probability;
  if (outcome_prior.column) rule["column"] = *outcome_prior.column;
  const json content{{"model", json::parse(model.to_json())},
                     {"anchor", anchor},
                     {"outside", outside},
                     {"price_terms", price_terms},
                     {"prior", rule},
                     {"inference",
                      {{"method", detail::kMethodNames.at(static_cast<std::size_t>(options.method))},
                       {"tol", options.tol},
                       {"max_draws", options.max_draws},
                       {"n_particles", options.n_particles},
                       {"seed", options.seed}}},
                     {"summary", summary},
                     {"notes", parse(notes)}};
  return json{{"about", {{"kind", kKind}, {"format", kSavedFormat}, {"checksum", checksum(content)}}},
              {"content", content}}
             .dump(1) +
         '\n';
}

Forecaster Forecaster::from_json(std::string_view text) {
  require(text.size() <= kMaxSavedBytes, "not a saved pmbip model: it is over ", kMaxSavedBytes, " bytes long");
  try {
    const json file = parse(text);
    require(file.contains(json::json_pointer("/about/kind")) && file["about"]["kind"] == kKind,
            "not a saved pmbip model");
    const json& format = file["about"].at("format");
    require(!format.is_number() || format <= kSavedFormat, "the model was saved in format ", format,
            " by a newer pmbip; this one reads up to format ", kSavedFormat, ". Upgrade pmbip to load it");
    require(format.is_number_integer() && format >= 1, "the saved model is damaged: there is no format ", format);
    require(file["about"].at("checksum") == checksum(file.at("content")),
            "the saved model is damaged: its content does not match its checksum");
    return read_content(file["content"], format);
  } catch (const json::parse_error& error) {
    // Its own message quotes the bytes, which need not be text.
    throw std::invalid_argument(
        detail::concatenate("not a saved pmbip model, or a damaged one: the JSON breaks at byte ", error.byte));
  } catch (const json::exception& error) {
    throw std::invalid_argument(std::string("the saved model is damaged: ") + error.what());
  }
}

void Forecaster::save(const std::filesystem::path& path) const {
  const std::string text = to_json();
  const std::filesystem::path target = std::filesystem::weakly_canonical(path);
  const std::filesystem::path draft = std::filesystem::path(target) += detail::concatenate(".", std::random_device()());
  try {
    std::ofstream file(draft, std::ios::binary);
    file << text;
    file.close();
    if (!file) throw file_error("cannot write the model", path);
    std::filesystem::rename(draft, target);
  } catch (...) {
    std::error_code ignored;
    std::filesystem::remove(draft, ignored);
    throw;
  }
}

Forecaster Forecaster::load(const std::filesystem::path& path) {
  std::string text(std::min<std::uintmax_t>(std::filesystem::file_size(path), kMaxSavedBytes + 1), '\0');
  if (!std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text))) {
    throw file_error("cannot read the model", path);
  }
  try {
    return from_json(text);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(path.string() + ": " + error.what());
  }
}

}  // namespace pmbip
