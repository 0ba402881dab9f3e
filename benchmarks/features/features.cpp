// Times the C++ interface on one thread, or `infer` at each thread count given as an argument.
// Prints lines of feature, input and seconds, separated by tabs.
#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <pmbip/pmbip.hpp>
#include <random>

using namespace pmbip;

namespace {

/// Markets from the paper's set-up.
struct Markets {
  std::vector<double> volume;
  std::vector<double> log_odds;
  std::vector<int> outcomes;
  std::vector<History> histories;

  Markets(std::size_t count, std::size_t periods) : volume(count * periods) {
    std::mt19937 random(count + periods);
    for (double& value : volume) value = std::gamma_distribution(2.0, 0.5)(random);
    std::vector<std::int64_t> offsets{0};
    for (std::size_t market = 0; market < count; ++market) {
      outcomes.push_back(static_cast<int>(market % 2));
      offsets.push_back(offsets.back() + static_cast<std::int64_t>(periods));
    }
    log_odds = simulate(Model::paper(), {volume, offsets, outcomes, std::vector(count, 0.0), paper_theta()}, 0);
    for (std::size_t market = 0; market < count; ++market) {
      histories.push_back({.volume = std::span(volume).subspan(market * periods, periods),
                           .log_odds = std::span(log_odds).subspan(market * (periods + 1), periods + 1)});
    }
  }
};

double best_seconds(const std::function<void()>& work) {
  double best = 1e300;
  double total = 0;
  for (int run = 0; run < 20 && total < 0.2; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    best = std::min(best, seconds);
    total += seconds;
  }
  return best;
}

void time_threads(std::span<char*> counts) {
  const auto time = [&](const std::string& name, const Model& model, const Markets& markets, double tol) {
    for (const char* const count : counts) {
      const double seconds = best_seconds([&] { infer(model, markets.histories, {.tol = tol}, {std::stoi(count)}); });
      std::cout << name << '\t' << count << " threads\t" << seconds << '\n';
    }
  };
  time("market(), 50,000 x 100", Model::market(), Markets(50'000, 100), 0.05);
  time("paper(), 512 x 100", Model::paper(), Markets(512, 100), 0.05);
  time("paper(), 1 x 5,000", Model::paper(), Markets(1, 5000), 0.05);
}

void time_features() {
  const Execution one{.threads = 1};
  const Model model = Model::market();
  const Markets training(200, 50);
  const Forecaster forecaster = Forecaster::fit(model, {training.histories, training.outcomes}, {}, one);
  for (const auto& [count, periods] : {std::pair<std::size_t, std::size_t>{1, 10}, {1, 10'000}, {1000, 100}}) {
    const Markets markets(count, periods);
    const std::span<const History> histories = markets.histories;
    const auto time = [&, name = std::to_string(count) + " x " + std::to_string(periods)](
                          const std::string& feature, const std::function<void()>& work) {
      std::cout << feature << ", market()\t" << name << '\t' << best_seconds(work) << '\n';
    };
    time("infer", [&] { infer(model, histories, {}, one); });
    if (count >= 100) time("Forecaster::fit", [&] { Forecaster::fit(model, {histories, markets.outcomes}, {}, one); });
    time("Forecaster::predict", [&] { (void)forecaster.predict(histories, one); });
    time("OnlinePosterior::update", [&] {
      for (const History& history : histories) OnlinePosterior(model).update(history, one);
    });
    LiveMarkets live(model);
    std::vector<std::size_t> all;
    std::vector<History> next_bars;
    for (const History& history : histories) {
      all.push_back(live.add(std::to_string(live.size())));
      next_bars.push_back({.volume = history.volume.last(1), .log_odds = history.log_odds.last(1)});
    }
    time("LiveMarkets::update, a bar each", [&] { live.update(all, next_bars, one); });
    time("identifiability", [&] { identifiability(model, histories, {}, {}, {.tol = 0.1}, one); });
    time("stability", [&] { stability(model, histories, {}, {.tol = 0.1}, one); });
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count > 1) {
    time_threads(std::span(arguments, static_cast<std::size_t>(count)).subspan(1));
  } else {
    time_features();
  }
}
