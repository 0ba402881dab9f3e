// Every method on targets that are not markets, against quadrature.
#include <iomanip>

#include "expect.hpp"
#include "paper/inference/method.hpp"
#include "paper/inference/optimise.hpp"
#include "targets.hpp"

using namespace pmbip;
using namespace pmbip::detail;
using namespace pmbip::testing;

namespace {

constexpr std::size_t kSeeds = 20;

/// The errors of one estimate over the seeds.
class Errors {
 public:
  void add(double error, double reported_se = 0) {
    sum_ += error;
    square_sum_ += error * error;
    reported_square_sum_ += reported_se * reported_se;
  }
  [[nodiscard]] double mean() const { return sum_ / kSeeds; }
  [[nodiscard]] double rms() const { return std::sqrt(square_sum_ / kSeeds); }
  [[nodiscard]] double reported_rms() const { return std::sqrt(reported_square_sum_ / kSeeds); }
  [[nodiscard]] double se_of_mean() const { return std::sqrt((rms() * rms() - mean() * mean()) / (kSeeds - 1)); }

 private:
  double sum_ = 0;
  double square_sum_ = 0;
  double reported_square_sum_ = 0;
};

double mean_of_first(const WeightedDraws& draws) {
  double mean = 0;
  for (std::size_t i = 0; i < draws.weights.size(); ++i) mean += draws.weights[i] * draws.points.at(0, i);
  return mean;
}

void check(const Formula& formula, const char* method) {
  const FormulaTarget target(formula);
  const Options options{.method = parse_method(method)};
  Team team({});
  Errors log_bf;
  std::array<Errors, 2> log_m;
  std::array<Errors, 2> mean;
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    Sample sample;
    const Marginals result = run_method({target, options, seed, team}, &sample);
    log_bf.add(result.log_m[1] - result.log_m[0] - (formula.log_m[1] - formula.log_m[0]), result.log_bf_se);
    for (const int y : {0, 1}) {
      log_m[y].add(result.log_m[y] - formula.log_m[y], result.log_m_se[y]);
      mean[y].add(mean_of_first(sample[y]) - formula.mean[y],
                  std::sqrt(formula.variance[y] / sample[y].effective_size()));
    }
  }
  std::cout << std::setprecision(3) << formula.name << ", " << method << ": log_bf errs by " << log_bf.rms()
            << " and reports " << log_bf.reported_rms() << '\n';

  // With a right error bar, the squared ratio is chi-squared(20) / 20, which passes 1.6^2 once in 7,000 times.
  for (const Errors& errors : {log_bf, log_m[0], log_m[1]}) {
    expect(errors.rms() <= 1.6 * errors.reported_rms(), formula.name, method, "errs by", errors.rms(), "but reports",
           errors.reported_rms());
  }
  if (options.method == Method::automatic) expect(log_bf.reported_rms() <= options.tol, formula.name, "reaches tol");
  // Student's t with 19 degrees of freedom passes 4.5 once in 4,000 times.
  for (const int y : {0, 1}) {
    // One effective size serves all coordinates. It is too high for the one along a funnel, whose neck is seldom drawn.
    expect(mean[y].rms() <= (formula.name == "funnel" ? 4 : 1.6) * mean[y].reported_rms(), formula.name, method,
           "a posterior mean errs by", mean[y].rms(), "but its effective size implies", mean[y].reported_rms());
    if (options.method == Method::laplace) continue;  // The formula is biased, and its error bar says by how much.
    expect_near(log_m[y].mean(), 0, 4.5 * log_m[y].se_of_mean(), formula.name, method, "bias of log m", y);
  }
}

/// Laplace's formula is exact for a Gaussian, up to the optimiser's tolerance.
void check_laplace_is_exact() {
  const Formula formula = gaussian();
  Team team({});
  const Marginals result = laplace({FormulaTarget(formula), {}, 0, team}, nullptr);
  for (const int y : {0, 1}) expect_near(result.log_m[y], formula.log_m[y], 5e-3, "Laplace's formula", y);
}

/// The likelihood has many poles, too narrow to fit, and its square has no finite mean.
void check_doubts() {
  const auto spike = [](std::span<const double> z, int /*y*/) {
    return -0.95 * std::log(std::abs(std::sin(40 * z[0])) + 1e-30);
  };
  const FormulaTarget target({"spikes", 1, spike, {}, {}});
  Team team({});
  for (const char* method : {"auto", "laplace", "vi"}) {
    unsigned doubts = 0;
    for (std::uint64_t seed = 0; seed < 5; ++seed) {
      const Marginals result = run_method({target, {parse_method(method), 0.01, 20'000}, seed, team}, nullptr);
      expect((result.status & Doubt::heavy_tails) == 0 || result.pareto_k > 0.7, method, "gives k", result.pareto_k);
      doubts |= result.status;
    }
    const unsigned wanted =
        Doubt::heavy_tails | (parse_method(method) == Method::automatic ? Doubt::budget : Doubt::unreliable);
    expect(doubts == wanted, method, "on spikes says", describe_status(doubts));
  }
}

/// The staircase's posterior peaks at the foot of its top step, and at the Gaussian's mean in the other coordinate.
void check_optimiser() {
  const FormulaTarget target(staircase());
  Team team({});
  LogPosterior posterior(target, 1, team);
  Draws starts(2, 32);
  for (std::size_t block = 0; block < starts.blocks(); ++block)
    sampler_kernels().normals(block, 2, starts.block(block));
  MatrixXd points = to_columns(starts, 32);
  const VectorXd smooth = maximise_smooth(posterior, points);
  maximise_with_steps(posterior, points, smooth);
  for (const auto& point : points.colwise()) {
    expect_near(point[0], 0.78, 0.03, "the step coordinate's mode");
    expect_near(point[1], 0.5 / 1.04, 0.015, "the smooth coordinate's mode");
  }
}

}  // namespace

int main() {
  for (const Formula& formula : {gaussian(), funnel(), two_modes(), staircase()}) {
    for (const char* method : {"auto", "smc", "laplace", "vi"}) check(formula, method);
  }
  check_laplace_is_exact();
  check_doubts();
  check_optimiser();
  return finish();
}
