#include "paper/model/layout.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <span>
#include <utility>

#include "paper/model/latent_maps.hpp"
#include "support/check.hpp"

namespace pmbip::detail {
namespace {

/// Gives each parameter its row, and remembers every use so that shared ones meet all their bounds.
class Rows {
 public:
  explicit Rows(Layout& layout) : layout_(layout) {}

  void add(const std::string& name, const Prior& prior, const Argument& domain) {
    require(std::ranges::find(layout_.names, name) == layout_.names.end() && name != "omega",
            "two parameters are called '", name, "'; to share one, give its name in place of a prior");
    layout_.names.push_back(name);
    layout_.priors.push_back(prior);
    layout_.domains.push_back(domain);
  }

  void use(Parameter& parameter, Argument argument, const std::string& default_name, std::size_t& row) {
    if (parameter.name.empty()) parameter.name = default_name;
    if (!parameter.shared) add(parameter.name, parameter.prior, argument);
    uses_.push_back({parameter.name, argument, &row});
    if (const std::optional<Prior>& prior = parameter.fit_prior) {
      require(!parameter.shared && !prior->is_fixed(), "a fit needs a prior of its own to learn ", parameter.name);
      (void)scalar_map(parameter.name, *prior, 0);
      fit_priors_.emplace(parameter.name, *prior);
    }
  }

  void resolve() {
    for (const Use& use : uses_) {
      const auto found = std::ranges::find(layout_.names, use.name);
      require(found != layout_.names.end(), "no parameter is called '", use.name, "'");
      *use.row = static_cast<std::size_t>(found - layout_.names.begin());
      require(*use.row >= layout_.types.size(), "'", use.name, "' is a share of omega and cannot be reused");
      Argument& domain = layout_.domains[*use.row];
      require((domain.role == Role::threshold) == (use.argument.role == Role::threshold), "'", use.name,
              "' cannot serve both as a volume threshold and as ", use.argument.symbol);
      domain.lowest = std::max(domain.lowest, use.argument.lowest);
      domain.highest = std::min(domain.highest, use.argument.highest);
      check_prior(use, layout_.priors[*use.row]);
      if (fit_priors_.contains(use.name)) check_prior(use, fit_priors_.at(use.name));
    }
  }

 private:
  struct Use {
    std::string name;
    Argument argument;
    std::size_t* row;
  };

  static void check_prior(const Use& use, const Prior& prior) {
    const Argument& argument = use.argument;
    require(std::isfinite(prior.lower) && std::isfinite(prior.upper), use.name,
            " must be finite and bounded (Proposition A.1), but spans [", prior.lower, ", ", prior.upper, "]");
    require(argument.role != Role::magnitude || prior.lower >= 0, use.name, " can be ", prior.lower,
            ", against the orientation constraint (Remark 3.2): keep it at 0 or above, or declare its type "
            "signed");
    require(argument.role != Role::turning || (prior.lower == 0 && prior.upper == 0), use.name,
            " can turn the drift's sign, against the orientation constraint (Remark 3.2): declare its type "
            "signed");
    require(prior.lower >= argument.lowest && prior.upper <= argument.highest, use.name, " must lie in [",
            argument.lowest, ", ", argument.highest, "], but spans [", prior.lower, ", ", prior.upper, "]");
  }

  Layout& layout_;
  std::vector<Use> uses_;
  std::map<std::string, Prior> fit_priors_;
};

template <class Range, class Name>
std::string listing(const Range& items, const Name& name) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + std::string(std::invoke(name, item));
  return text.empty() ? "none" : text;
}

/// One of the places that a part can take in a type.
struct Slot {
  std::span<const PartInfo> family;
  std::string what;
  std::string term{};     ///< A covariate's coefficient is called `term`_covariate. Empty if the part takes none.
  bool oriented = false;  ///< Whether the orientation constraint applies.
  std::string prefix{};   ///< Of its parameters' names.
};

/// Checks the given symbols against the kind's arguments and the covariates. Then calls use(symbol, argument, name
/// without the type's number, place in PartLayout::rows) for each parameter.
template <class Given, class Use>
void place_part(const Slot& slot, const std::string& kind, const Given& given, std::span<const Covariate> covariates,
                PartLayout& placed, const Use& use) {
  const auto info = std::ranges::find(slot.family, kind, &PartInfo::kind);
  require(info != slot.family.end(), "unknown ", slot.what, " '", kind, "'; the kinds are ",
          listing(slot.family, &PartInfo::kind));
  const auto arguments = std::span(info->arguments).first(info->arity());
  if (slot.term.empty()) covariates = {};
  for (const auto& [symbol, value] : given) {
    const bool is_own = std::ranges::count(arguments, symbol, &Argument::symbol) > 0;
    const bool is_covariate = std::ranges::count(covariates, symbol, &Covariate::name) > 0;
    require(!(is_own && is_covariate), "'", symbol, "' is both a covariate and an argument of the ", kind, " ",
            slot.what);
    require(is_own || is_covariate, "the ", kind, " ", slot.what, " has no argument '", symbol, "'; its arguments are ",
            listing(arguments, &Argument::symbol),
            slot.term.empty() ? "" : ", and the model's covariates are " + listing(covariates, &Covariate::name));
  }
  placed.kind = static_cast<std::size_t>(info - slot.family.begin());
  placed.reads = info->reads;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    Argument argument = arguments[i];
    const std::string symbol(argument.symbol);
    require(argument.optional || given.contains(symbol), "the ", kind, " ", slot.what, " needs '", symbol, "'");
    if (!slot.oriented && argument.role != Role::threshold) argument.role = Role::plain;
    use(symbol, argument, slot.prefix + symbol, i);
  }
  for (std::size_t j = 0; j < covariates.size(); ++j) {
    const std::string& name = covariates[j].name;
    if (!given.contains(name) || std::ranges::count(arguments, name, &Argument::symbol) > 0) continue;
    placed.terms = j + 1;
    placed.reads |= only(kBuiltIn.size() + j);
    use(name, {.symbol = "a coefficient", .role = slot.oriented ? Role::turning : Role::plain},
        slot.prefix + slot.term + "_" + name, kMaxArguments + j);
  }
}

void place_type(ModelSpec& spec, std::size_t k, Rows& rows, TypeLayout& layout) {
  TraderType& type = spec.types[k];
  const std::string number = std::to_string(k + 1);
  const auto place = [&](Part& part, const Slot& slot, PartLayout& placed) {
    place_part(slot, part.kind, part.parameters, spec.covariates, placed,
               [&](const std::string& symbol, const Argument& argument, const std::string& name, std::size_t i) {
                 rows.use(part.parameters[symbol], argument, name + number, placed.rows[i]);
               });
  };
  if (type.name.empty()) type.name = "type" + number;
  layout.direction = type.against ? -1 : 1;
  place(type.drift, {Drifts::infos, "drift", "mu", !type.is_signed}, layout.drift);
  place(type.scale, {Scales::infos, "scale", "sigma"}, layout.scale);
  place(type.noise, {Noises::infos, "noise"}, layout.noise);
  place(type.common_drift, {Drifts::infos, "drift", "mu", false, "common_"}, layout.common_drift);
  if (type.active_above) rows.use(*type.active_above, kActivation, "activation" + number, layout.activation);
}

void place_gate(ModelSpec& spec, Rows& rows, std::vector<TypeLayout>& types) {
  Gate& gate = spec.gate;
  PartLayout shape;
  place_part({Gates::infos, "gate", "gamma"}, gate.kind, gate.parameters, spec.covariates, shape,
             [&](const std::string& symbol, const Argument& argument, const std::string& name, std::size_t place) {
               auto& values = gate.parameters.try_emplace(symbol, types.size()).first->second;
               require(values.size() == types.size(), "the gate's ", symbol, " has ", values.size(), " values for ",
                       types.size(), " types");
               for (std::size_t k = 0; k < types.size(); ++k) {
                 rows.use(values[k], argument, name + std::to_string(k + 1), types[k].gate.rows[place]);
               }
             });
  for (TypeLayout& type : types) type.gate = shape;  // Rows::resolve fills in each type's rows.
}

void check_covariates(std::span<const Covariate> covariates) {
  static constexpr auto kTaken =
      std::to_array<std::string_view>({"", "price", "log_odds", "volume", "bid", "ask", "time", "close_time",
                                       "bid_size", "ask_size", "event_time", "withdrawn_time"});
  require(covariates.size() <= kMaxCovariates, "a model may have ", kMaxCovariates, " covariates, not ",
          covariates.size());
  for (const Covariate& covariate : covariates) {
    require(std::ranges::count(kTaken, covariate.name) == 0, "a covariate cannot be called '", covariate.name,
            "'; copy the column under another name");
    require(std::ranges::count(covariates, covariate.name, &Covariate::name) == 1, "two covariates are called '",
            covariate.name, "'");
  }
}

void place_omega(Layout& layout, Rows& rows) {
  Omega& omega = layout.spec.gate.omega;
  const std::size_t types = layout.types.size();
  if (omega.values.empty()) omega = Omega::fixed(std::vector(types, 1.0 / static_cast<double>(types)));
  require(omega.values.size() == types, "omega has ", omega.values.size(), " values for ", types, " types");
  if (!omega.fit_prior.empty()) {
    require(omega.fit_prior.size() == types, "omega's prior has ", omega.fit_prior.size(), " values for ", types,
            " types");
    check_concentration(omega.fit_prior);
  }
  if (omega.is_dirichlet) {
    layout.sticks = stick_maps(omega.values);
  } else {
    const double total = std::accumulate(omega.values.begin(), omega.values.end(), 0.0);
    require(std::ranges::min(omega.values) >= 0 && std::abs(total - 1) < 1e-6,
            "omega must be at least 0 and sum to 1, but its least value is ", std::ranges::min(omega.values),
            " and its sum ", total);
  }
  bool always_active = false;
  for (std::size_t k = 0; k < types; ++k) {
    const Prior share = layout.sticks.empty() ? Prior::fixed(types == 1 ? 1 : omega.values[k]) : Prior::uniform(0, 1);
    rows.add("omega" + std::to_string(k + 1), share, {"omega", 0, 1});
    if (k < layout.sticks.size()) layout.latent_names.push_back("omega_stick" + std::to_string(k + 1));
    always_active = always_active || (share.upper > 0 && !layout.spec.types[k].active_above);
  }
  require(always_active, "at least one type with weight must be active at every volume");
}

/// Lists the rows that each type's gradient must visit.
void find_smooth_rows(Layout& layout) {
  const auto collect = [&](std::vector<std::size_t>& into, std::span<const std::size_t> rows) {
    for (const std::size_t row : rows) {
      if (row == kNoRow || layout.priors[row].is_fixed() || layout.domains[row].role == Role::threshold) continue;
      if (std::ranges::find(into, row) == into.end()) into.push_back(row);
    }
  };
  for (std::size_t k = 0; k < layout.types.size(); ++k) {
    TypeLayout& type = layout.types[k];
    collect(type.gate_rows, std::array{k});
    collect(type.gate_rows, type.gate.rows);
    for (const PartLayout* part : type.law_parts()) collect(type.density_rows, part->rows);
    collect(type.density_rows, std::array{layout.bounce, layout.clustering, layout.level});
  }
}

std::size_t population_dimension(const Population& population, std::size_t latent) {
  require(population.mean.size() == latent, "the population's mean has ", population.mean.size(), " values for ",
          latent, " free parameters");
  const std::size_t columns = latent == 0 ? 0 : population.factor.size() / latent;
  require(columns <= latent && population.factor.size() == latent * columns, "the population's factor needs ", latent,
          " rows and at most as many columns");
  const auto moderate = [](double value) { return std::abs(value) <= kLargest; };
  require(std::ranges::all_of(population.mean, moderate) && std::ranges::all_of(population.factor, moderate),
          "the population's mean and factor must be finite and at most ", kLargest, " in size");
  return columns;
}

}  // namespace

Layout compile(ModelSpec description) {
  Layout layout;
  layout.spec = std::move(description);
  ModelSpec& spec = layout.spec;
  require(!spec.types.empty() && spec.types.size() <= kMaxTypes, "a model needs 1 to ", kMaxTypes, " types, not ",
          spec.types.size());
  (void)Preparer(spec.preparation, Bar{});
  validate(spec.filter);
  check_covariates(spec.covariates);

  layout.types.resize(spec.types.size());
  Rows rows(layout);
  place_omega(layout, rows);
  for (std::size_t k = 0; k < spec.types.size(); ++k) {
    place_type(spec, k, rows, layout.types[k]);
    require(std::ranges::count(spec.types, spec.types[k].name, &TraderType::name) == 1, "two types are called '",
            spec.types[k].name, "'");
  }
  place_gate(spec, rows, layout.types);
  rows.use(spec.dynamics.bounce, kBounce, "rho", layout.bounce);
  rows.use(spec.dynamics.clustering, kClustering, "phi", layout.clustering);
  rows.use(spec.dynamics.level, kLevel, "eta", layout.level);
  rows.resolve();

  find_dependence(layout);
  for (std::size_t row = layout.types.size(); row < layout.rows(); ++row) {
    if (layout.priors[row].is_fixed()) continue;
    layout.scalars.push_back(scalar_map(layout.names[row], layout.priors[row], row));
    layout.latent_names.push_back(layout.names[row]);
  }
  require(layout.latent() <= kMaxLatent, "a model may have ", kMaxLatent, " free parameters, not ", layout.latent());
  find_smooth_rows(layout);
  layout.dimension = spec.population ? population_dimension(*spec.population, layout.latent()) : layout.latent();
  return layout;
}

}  // namespace pmbip::detail
