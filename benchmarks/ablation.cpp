// Turns off or changes each tuning constant of "auto" in turn, and prints what that costs, under Model::paper().
//
//   cmake -B build -DPMBIP_TESTS=ON && cmake --build build -t ablation && build/ablation [seeds]
//
// It takes about two CPU minutes with the default of 2 seeds. For each length, the columns are the time, the time times
// the squared log_bf_se and the time times the squared error, all relative to the defaults; then how often 2 log_bf_se
// covers the error, and how often the status is not ok. The third is the figure of merit, but is uncertain by a third,
// and by more at the longest. Constants that guard against rare misses need many more seeds to show.
#include <cmath>
#include <ctime>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <pmbip/simulate.hpp>
#include <random>
#include <string>

#include "paper/inference/method.hpp"
#include "paper/market/target.hpp"

using namespace pmbip;
using namespace pmbip::detail;

namespace {

struct Variant {
  const char* name;
  Tuning tuning;
};

const std::vector<Variant> kVariants{
    {"defaults", {}},
    {"draws_per_dimension 20", {.draws_per_dimension = 20}},
    {"growth 1", {.growth = 1}},
    {"least_share 0.5", {.least_share = 0.5}},
    {"least_overlap 0", {.least_overlap = 0}},
    {"size_per_coordinate 0.8", {.size_per_coordinate = 0.8}},
    {"sizes_per_round 0", {.sizes_per_round = 0}},
    {"largest_round 500", {.largest_round = 500}},
    {"window 1", {.window = 1}},
    {"cluster_factor 0.8", {.cluster_factor = 0.8}},
    {"em_steps_per_cluster 0", {.em_steps_per_cluster = 0}},
    {"memory 1", {.memory = 1}},
    {"shrinkage 0.01", {.shrinkage = 0.01}},
    {"outlier_share 1", {.outlier_share = 1}},
    {"search_observations inf", {.search_observations = HUGE_VAL}},
    {"search_starts 16", {.search_starts = 16}},
    {"narrow 0", {.narrow = 0}},
    {"flattening inf", {.flattening = HUGE_VAL}},
    {"defensive_share 0", {.defensive_share = 0}},
    {"surrogate_error 0.1", {.surrogate_error = 0.1}},
    {"prior_work 0", {.prior_work = 0}},
    {"credit_power 0", {.credit_power = 0}},
    {"discard_errors inf", {.discard_errors = HUGE_VAL}},
    {"even_share 0", {.even_share = 0}},
    {"size_per_dimension 0", {.size_per_dimension = 0}},
    {"dominance 0", {.dominance = 0}},
    {"tail_slope 0", {.tail_slope = 0}},
    {"patience 1", {.patience = 1}},
};

struct Workload {
  std::size_t periods, histories;
};
constexpr std::array kWorkloads{Workload{25, 48}, Workload{100, 24}, Workload{2000, 4}};

/// At the paper's true values. Every other history has volumes large enough to wake the manipulator.
std::vector<FastPeriod> simulated(const Model& model, std::size_t periods, std::size_t index) {
  Random random(derive(periods, index));
  std::vector<double> volumes(periods);
  for (double& volume : volumes) volume = std::gamma_distribution(2.0, index % 2 == 0 ? 2.0 : 0.5)(random);
  const std::array<std::int64_t, 2> offsets{0, static_cast<std::int64_t>(periods)};
  std::vector<double> moves =
      simulate(model, {volumes, offsets, std::array{1}, std::array{0.0}, paper_theta()}, random());
  std::adjacent_difference(moves.begin(), moves.end(), moves.begin());
  return narrow(prepare_moves({}, std::span(moves).subspan(1), volumes));
}

struct Totals {
  double seconds = 0, variance = 0, square_error = 0, covered = 0, doubted = 0, runs = 0;
};

std::vector<Totals> measure(const Workload& workload, std::uint64_t seeds) {
  const Model model = Model::paper();
  Team team({.threads = 1});
  std::vector<Totals> totals(kVariants.size());
  for (std::size_t index = 0; index < workload.histories; ++index) {
    const std::vector<FastPeriod> periods = simulated(model, workload.periods, index);
    const MarketTarget target(model.layout(), periods);
    const Marginals reference = run_method({target, {.tol = 0.015, .max_draws = 1U << 22U}, seeds, team}, nullptr);
    // Variants take turns, so that a drift in the machine's speed reaches them all alike.
    for (std::size_t run = 0; run < seeds * kVariants.size(); ++run) {
      const std::size_t variant = run % kVariants.size();
      const std::clock_t start = std::clock();
      const Marginals result = run_method({target, {}, derive(index, run), team, kVariants[variant].tuning}, nullptr);
      const double error = result.log_m[1] - result.log_m[0] - (reference.log_m[1] - reference.log_m[0]);
      Totals& total = totals[variant];
      total.seconds += static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
      total.variance += result.log_bf_se * result.log_bf_se;
      total.square_error += error * error;
      total.covered += std::abs(error) <= 2 * std::hypot(result.log_bf_se, reference.log_bf_se) ? 1 : 0;
      total.doubted += result.status != 0 ? 1 : 0;
      total.runs += 1;
    }
  }
  return totals;
}

}  // namespace

int main(int count, char** arguments) {
  const std::uint64_t seeds = count > 1 ? std::stoul(arguments[1]) : 2;
  std::vector<std::vector<Totals>> tables;
  std::cout << std::setw(24) << "" << std::fixed << std::setprecision(2);
  for (const Workload& workload : kWorkloads) {
    tables.push_back(measure(workload, seeds));
    std::cout << " | T = " << std::setw(20) << std::left << workload.periods;
  }
  for (std::size_t variant = 0; variant < kVariants.size(); ++variant) {
    std::cout << '\n' << std::setw(24) << kVariants[variant].name;
    for (const std::vector<Totals>& table : tables) {
      const Totals& own = table[variant];
      const double time = own.seconds / table[0].seconds;
      std::cout << " | " << time << ' ' << time * own.variance / table[0].variance << ' '
                << time * own.square_error / table[0].square_error << ' ' << own.covered / own.runs << ' '
                << own.doubted / own.runs;
    }
  }
  std::cout << '\n';
}
