#include "pmbip/online.hpp"

#include <stdexcept>

#include "data/bar_faults.hpp"
#include "support/check.hpp"

namespace pmbip {

OnlinePosterior::OnlinePosterior(const Model& model, const Options& options, std::optional<double> outcome_prior)
    : OnlinePosterior(Forecaster{.model = model, .options = options}, outcome_prior) {}

OnlinePosterior::OnlinePosterior(const Forecaster& forecaster, std::optional<double> outcome_prior)
    : live_(forecaster) {
  detail::require_prior(outcome_prior);
  live_.add("", outcome_prior);
}

void OnlinePosterior::update(double price, std::optional<double> volume, const Execution& execution) {
  update(History{.price = {&price, 1}, .volume = volume ? std::span(&*volume, 1) : std::span<double>()}, execution);
}

void OnlinePosterior::update(const History& bars, const Execution& execution) {
  const std::size_t only = 0;
  try {
    live_.update({&only, 1}, {&bars, 1}, execution);
  } catch (const InvalidHistory& error) {
    throw std::invalid_argument(std::string(error.fault()));
  }
}

OnlinePosterior OnlinePosterior::from_bytes(std::string_view bytes) {
  LiveMarkets live = LiveMarkets::from_bytes(bytes);
  detail::require(live.size() == 1, "the bytes hold ", live.size(), " markets; read them with LiveMarkets");
  return OnlinePosterior(std::move(live));
}

}  // namespace pmbip
