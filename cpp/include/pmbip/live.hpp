// The posteriors of many live markets, updated as their bars arrive.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pmbip/price_forecast.hpp"

namespace pmbip {

/// A market to follow.
struct NewMarket {
  std::string id;
  std::optional<double> outcome_prior{};  ///< P(Y = 1); by default the forecaster's, or the first price.
  Contract contract{};
};

/// A market's last price, and the quotes that can be taken now. A side is NaN if there is none, or if a trade has gone
/// through it since it last changed. All are NaN if the contract is withdrawn, or its bars stopped before its
/// siblings'.
struct LiveQuote {
  double price = kUnknown;
  double bid = kUnknown;
  double ask = kUnknown;
};

/// Its results are those that a batch gives on the bars so far, with each event's contracts read together.
///
/// Under a model with no free parameter, such as Model::market(), a market takes about 700 bytes whatever its age, and
/// no update rereads its history. Under any other model each market keeps its periods and runs Algorithm 1.
///
/// Results depend neither on the threads nor on the other events. An update that throws, Cancelled included, changes
/// nothing; with no free parameter it is quick, and can be cancelled only as it starts. One thread at a time may use
/// it.
class LiveMarkets {
 public:
  /// Reads options.n_particles and options.seed.
  explicit LiveMarkets(const Model& model, const Options& options = {});
  explicit LiveMarkets(Forecaster forecaster);
  LiveMarkets(const LiveMarkets& other);
  LiveMarkets(LiveMarkets&& other) noexcept;
  LiveMarkets& operator=(const LiveMarkets& other);
  LiveMarkets& operator=(LiveMarkets&& other) noexcept;
  ~LiveMarkets();

  /// Adds a market with no bar yet, and returns its position. Throws std::invalid_argument if the id is taken.
  std::size_t add(const std::string& id, std::optional<double> outcome_prior = {}, const Contract& contract = {});
  /// Forgets these markets. The others keep their order, and move up.
  void remove(std::span<const std::size_t> markets);
  [[nodiscard]] std::optional<std::size_t> find(std::string_view id) const;
  /// The same for many ids, which is several times as quick for each.
  [[nodiscard]] std::vector<std::optional<std::size_t>> find_all(std::span<const std::string_view> ids) const;
  [[nodiscard]] const std::vector<std::string>& ids() const;
  [[nodiscard]] const std::vector<Contract>& contracts() const;
  [[nodiscard]] std::size_t size() const { return ids().size(); }

  /// Market markets[i] takes bars[i]; none may be named twice. The bars have a volume each or none, though a market
  /// with no bar yet also takes T volumes for T + 1 prices. The same holds for covariates. Their `prior` must be empty.
  /// A fault throws InvalidHistory, which gives i.
  ///
  /// A bar with the time, price, volume and quotes of a market's latest bar is that bar sent again. It is dropped, with
  /// those before it in the update, though any outside forecast that comes with it is taken. The `added` markets take
  /// the positions from size() on, if the update succeeds.
  void update(std::span<const std::size_t> markets, std::span<const History> bars, const Execution& execution = {},
              std::span<const NewMarket> added = {});

  [[nodiscard]] const Forecaster& forecaster() const;
  void set_anchor(const Anchor& anchor);
  [[nodiscard]] const Model& model() const { return forecaster().model; }
  /// The bars taken so far.
  [[nodiscard]] std::size_t n_bars(std::size_t market) const;
  // The next six throw std::invalid_argument before a market's first bar.
  /// Each event is read once, so this is faster than asking for its markets one by one.
  [[nodiscard]] std::vector<Forecast> forecasts(std::span<const std::size_t> markets,
                                                const Execution& execution = {}) const;
  [[nodiscard]] Forecast forecast(std::size_t market) const { return forecasts({&market, 1}, {.threads = 1}).front(); }
  [[nodiscard]] Evidence evidence(std::size_t market) const { return forecast(market).evidence; }
  [[nodiscard]] double posterior_log_odds(std::size_t market) const { return evidence(market).posterior_log_odds; }
  [[nodiscard]] double last_log_odds(std::size_t market) const { return evidence(market).last_log_odds; }
  /// The particles, as weighted draws of the parameters.
  [[nodiscard]] PosteriorDraws draws(std::size_t market) const;

  /// As the function of price_forecast.hpp. A fault throws InvalidHistory, which gives the place among `markets`.
  [[nodiscard]] std::vector<PriceForecast> price_forecast(std::span<const std::size_t> markets,
                                                          std::span<const Horizon> when,
                                                          const Execution& execution = {}) const;

  /// For every market.
  [[nodiscard]] std::vector<LiveQuote> quotes() const;

  // As the functions of events.hpp.
  [[nodiscard]] std::vector<EventOutcome> event_distribution(const Execution& execution = {}) const;
  [[nodiscard]] EventSummaries event_summary(const EventQuery& query, const Execution& execution = {}) const;

  /// Text that is saved and loaded untouched. Python keeps the names of the events here.
  [[nodiscard]] const std::string& notes() const;
  void set_notes(std::string notes);

  /// The whole state. On the same build and instruction set, restored markets carry on bit for bit.
  [[nodiscard]] std::string to_bytes() const;
  /// Throws std::invalid_argument for bytes that are damaged or come from a newer library.
  static LiveMarkets from_bytes(std::string_view bytes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pmbip
