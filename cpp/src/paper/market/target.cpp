#include "paper/market/target.hpp"

#include "paper/market/condensed.hpp"

namespace pmbip::detail {

std::vector<std::size_t> MarketTarget::step_coordinates() const {
  std::vector<std::size_t> coordinates;
  for (std::size_t column = 0; column < model_.dimension; ++column) {
    for (std::size_t j = 0; j < model_.scalars.size(); ++j) {
      const std::size_t latent = model_.sticks.size() + j;
      const auto& population = model_.spec.population;
      const bool moves = population ? population->factor[latent * model_.dimension + column] != 0 : latent == column;
      if (!moves || model_.domains[model_.scalars[j].row].role != Role::threshold) continue;
      coordinates.push_back(column);
      break;
    }
  }
  return coordinates;
}

std::span<const double> MarketTarget::dirichlet_prior() const {
  if (model_.spec.population || model_.sticks.empty()) return {};
  return model_.spec.gate.omega.values;
}

std::unique_ptr<Target> MarketTarget::first(std::size_t count) const {
  return std::make_unique<MarketTarget>(model_, periods_.first(count), weights_);
}

std::unique_ptr<Surrogate> MarketTarget::surrogate(int outcome) const {
  return weights_ == nullptr ? condense(model_, periods_, outcome) : nullptr;
}

void MarketTarget::transform(const Lanes* point, Lanes* theta) const { kernels().transform(model_, point, theta); }

void MarketTarget::pull_back(const Lanes* point, const Lanes* by_theta, Lanes* by_point) const {
  kernels().pull_back(model_, point, by_theta, by_point);
}

void MarketTarget::log_likelihood(const Lanes* theta, Range range, int outcome, double* out) const {
  kernels().weighted_log_likelihood(model_, theta, periods(range), weights(range), outcome, out);
}

void MarketTarget::log_likelihoods(const Lanes* theta, Range range, double* out1, double* out0) const {
  kernels().weighted_log_likelihoods(model_, theta, periods(range), weights(range), out1, out0);
}

void MarketTarget::log_densities(const Lanes* theta, Range range, int outcome, Lanes* out) const {
  kernels().log_densities(model_, theta, periods(range), outcome, out);
  for (std::size_t t = 0; weights_ != nullptr && t < range.size(); ++t) {
    for (float& value : out[t]) value *= weights(range)[t];
  }
}

void MarketTarget::gradient(const Lanes* theta, Range range, int outcome, double* value, Lanes* by_theta) const {
  kernels().gradient(model_, theta, periods(range), weights(range), outcome, value, by_theta);
}

}  // namespace pmbip::detail
