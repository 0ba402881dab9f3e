#include "pmbip/model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "paper/model/layout.hpp"
#include "paper/model/parameters.hpp"
#include "support/check.hpp"

namespace pmbip {
namespace {

using detail::for_each_parameter;
using detail::require;

/// A population is tied to the priors that define its latent space.
ModelSpec restated(const Model& model) {
  require(!model.spec().population, "the priors of a model with a learnt population cannot be changed");
  return model.spec();
}

}  // namespace

Model::Model(ModelSpec spec) : layout_(std::make_shared<detail::Layout>(detail::compile(std::move(spec)))) {}

const ModelSpec& Model::spec() const { return layout_->spec; }
const std::vector<std::string>& Model::parameter_names() const { return layout_->names; }
const std::vector<Prior>& Model::priors() const { return layout_->priors; }
const std::vector<std::string>& Model::latent_names() const { return layout_->latent_names; }
std::size_t Model::dimension() const { return layout_->dimension; }

Model Model::with_priors(const std::map<std::string, Prior>& priors) const {
  ModelSpec changed = restated(*this);
  for (const auto& entry : priors) {
    bool found = false;
    std::string known;
    for_each_parameter(changed, [&](Parameter& parameter) {
      if (parameter.shared) return;
      known += ", " + parameter.name;
      if (parameter.name != entry.first) return;
      parameter.prior = entry.second;
      parameter.fit_prior.reset();
      found = true;
    });
    require(found, "no parameter is called '", entry.first, "'; the model has omega", known);
  }
  return Model(std::move(changed));
}

Model Model::with_omega(Omega omega) const {
  ModelSpec changed = restated(*this);
  changed.gate.omega = std::move(omega);
  return Model(std::move(changed));
}

Model Model::with_preparation(const Preparation& preparation) const {
  ModelSpec changed = spec();
  changed.preparation = preparation;
  return Model(std::move(changed));
}

Model Model::with_filter(const FairPriceFilter& filter) const {
  ModelSpec changed = spec();
  changed.filter = filter;
  return Model(std::move(changed));
}

Model Model::with_population(std::optional<Population> population) const {
  ModelSpec changed = spec();
  changed.population = std::move(population);
  return Model(std::move(changed));
}

Model Model::for_fitting() const {
  ModelSpec changed = spec();
  changed.population.reset();
  for_each_parameter(changed, [](Parameter& parameter) {
    parameter.prior = std::exchange(parameter.fit_prior, std::nullopt).value_or(parameter.prior);
  });
  Omega& omega = changed.gate.omega;
  if (!omega.fit_prior.empty()) omega = Omega::dirichlet(omega.fit_prior);
  return Model(std::move(changed));
}

void Model::check_parameters(std::span<const double> theta) const {
  const detail::Layout& model = *layout_;
  require(theta.size() == model.rows(), "theta has ", theta.size(), " values for ", model.rows(), " parameters");
  for (std::size_t row = 0; row < theta.size(); ++row) {
    const detail::Argument& domain = model.domains[row];
    const double lowest = domain.role == detail::Role::magnitude ? 0 : domain.lowest;
    require(theta[row] >= lowest && theta[row] <= domain.highest, model.names[row], " must lie in [", lowest, ", ",
            domain.highest, "], not ", theta[row]);
  }
  double total = 0;
  double always_active = 0;
  for (std::size_t k = 0; k < model.types.size(); ++k) {
    total += theta[k];
    if (model.types[k].activation == detail::kNoRow) always_active += theta[k];
  }
  require(std::abs(total - 1) < 1e-5, "omega must sum to 1, not ", total);
  require(always_active > 0, "omega must give weight to a type that is active at every volume");
  for (const std::size_t row : {model.bounce, model.clustering, model.level}) {
    require(model.dynamic || theta[row] == 0, model.names[row], " is ", theta[row],
            " in a model without dynamics; give the model that value or a prior for it");
  }
}

}  // namespace pmbip
