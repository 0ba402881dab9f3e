// Every instruction set's kernels against double precision.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "expect.hpp"
#include "paper/inference/proposal.hpp"
#include "paper/inference/weights.hpp"
#include "paper/kernel/kernels.hpp"
#include "paper/model/layout.hpp"
#include "parts.hpp"
#include "pmbip/pmbip.hpp"

using namespace pmbip;
using namespace pmbip::detail;
using namespace pmbip::testing;

namespace {

/// The fast path's stated tolerance for one period's log density: relative, or absolute below 1.
constexpr double kTolerance = 5e-5;

std::vector<Model> every_combination() {
  std::vector<Model> models{Model::paper(), Model::market()};
  for (const PartInfo& drift : Drifts::infos) {
    for (const PartInfo& scale : Scales::infos) {
      for (const PartInfo& noise : Noises::infos) {
        for (const PartInfo& gate : Gates::infos) {
          const std::size_t types = 1 + models.size() % 5;
          const TraderType type{"", free_part(drift), free_part(scale), free_part(noise), false, true};
          ModelSpec spec{std::vector(types, type), free_gate(gate, types)};
          spec.types.back().against = true;
          if (types > 2) spec.types.back().active_above = Prior::uniform(1, 6);
          if (models.size() % 2 == 0)
            spec.dynamics = {Prior::uniform(-0.5, 0.5), Prior::uniform(0, 1), Prior::uniform(0, 0.5)};
          if (models.size() % 7 < 2) add_covariates(spec);
          models.emplace_back(spec);
        }
      }
    }
  }
  return models;
}

/// Each part's value changes with exactly the fields that it says it reads, and with none once its slope is 0.
template <template <class> class... Parts, class... Rest>
void test_declared_reads(Family<Parts...> /*family*/, const Rest&... rest) {
  const auto reads = [&]<class Part>(std::type_identity<Part>, bool sloped) {
    const auto part = [&]<std::size_t... I>(std::index_sequence<I...>) {
      return Part{(!sloped && Part::info.arguments[I].symbol == Part::info.slope ? 0 : 0.7)...};
    }(std::make_index_sequence<Part::info.arity()>{});
    FieldSet found = 0;
    for (std::size_t field = 0; field < kBuiltIn.size(); ++field) {
      Fields<double> values{};
      values[field] = 0.9;
      if (part(from_fields(values), rest...) != part(Period{}, rest...)) found |= only(field);
    }
    return found;
  };
  (expect(reads(std::type_identity<Parts<double>>{}, true) == Parts<double>::info.reads, Parts<double>::info.kind),
   ...);
  (expect(Parts<double>::info.slope.empty() || reads(std::type_identity<Parts<double>>{}, false) == 0,
          Parts<double>::info.kind, "slope"),
   ...);
}

std::vector<Period> some_periods(bool extreme) {
  Random random(1);
  std::vector<double> moves(101);
  std::vector<double> volumes(moves.size());
  for (double& move : moves) move = 0.4 * random.normal();
  for (double& volume : volumes) volume = 2 * random.gamma(2);
  if (extreme) {
    std::ranges::copy(std::array{0.0, 27.0, -27.0, 1e-12, 1000.0, -1000.0}, moves.end() - 6);
    std::ranges::copy(std::array{0.0, 1e-9, 0.0, 30.0}, volumes.end() - 5);
  }
  std::vector<Period> periods = prepare_moves({}, moves, volumes);
  draw_covariates(periods);
  return periods;
}

void test_likelihood(const Kernels& kernel, const Model& model, const std::vector<Period>& periods, double& worst) {
  const Layout& layout = model.layout();
  const std::string description = model.to_json();
  const std::vector<FastPeriod> fast = narrow(periods);
  Draws points(layout.dimension, kLanes);
  Draws theta(layout.rows(), kLanes);
  sampler_kernels().normals(7, points.rows(), points.block(0));
  kernel.transform(layout, points.block(0), theta.block(0));

  std::array<std::array<double, kLanes>, 2> both{};
  kernel.log_likelihoods(layout, theta.block(0), fast, both[1].data(), both[0].data());
  for (const int y : {0, 1}) {
    std::array<double, kLanes> one{};
    Draws densities(periods.size(), kLanes);
    kernel.log_likelihood(layout, theta.block(0), fast, y, one.data());
    kernel.log_densities(layout, theta.block(0), fast, y, densities.block(0));
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      std::vector<double> parameters(layout.rows());
      for (std::size_t row = 0; row < layout.rows(); ++row) parameters[row] = theta.at(row, lane);
      const std::vector<double> exact = model.log_density(periods, parameters, y);
      double size = 0;
      for (std::size_t t = 0; t < exact.size(); ++t) {
        const double scale = std::max(1.0, std::abs(exact[t]));
        expect_near(densities.at(t, lane), exact[t], kTolerance * scale, kernel.name, "period", t, description);
        worst = std::max(worst, std::abs(densities.at(t, lane) - exact[t]) / scale);
        size += scale;
      }
      // Errors mostly cancel in a sum.
      const double total = std::accumulate(exact.begin(), exact.end(), 0.0);
      expect_near(one[lane], total, kTolerance / 25 * size, kernel.name, "one outcome");
      expect_near(both[y][lane], total, kTolerance / 25 * size, kernel.name, "both outcomes");

      // Every count of periods in the last vector, and none at all.
      for (const std::size_t count : {lane, periods.size() - lane}) {
        std::array<double, 2> sums{};
        kernel.exact_log_likelihoods(layout, parameters.data(), std::span(periods).last(count), &sums[1], &sums[0]);
        const double wanted = std::accumulate(exact.end() - static_cast<std::ptrdiff_t>(count), exact.end(), 0.0);
        expect_near(sums[y], wanted, 1e-13 * size, kernel.name, "double precision", count, description);
      }
    }
  }
}

void test_normals(const SamplerKernels& kernel) {
  constexpr std::size_t kCount = 1 << 16;
  Draws draws(2, kCount);
  for (std::size_t block = 0; block < draws.blocks(); ++block) kernel.normals(derive(3, block), 2, draws.block(block));
  std::vector<double> values;
  double product = 0;
  for (std::size_t i = 0; i < kCount; ++i) {
    values.push_back(draws.at(0, i));
    product += draws.at(0, i) * draws.at(1, i);
  }
  std::ranges::sort(values);
  double distance = 0;
  for (std::size_t i = 0; i < kCount; ++i) {
    const double cdf = 0.5 * std::erfc(-values[i] / std::numbers::sqrt2);
    distance = std::max(distance, std::abs(cdf - static_cast<double>(i) / kCount));
  }
  expect(distance * std::sqrt(kCount) < 1.95, kernel.name, "Kolmogorov-Smirnov at the 0.1% level", distance);
  expect_near(product / std::sqrt(kCount), 0, 4, kernel.name, "rows are uncorrelated");
}

/// prior / proposal has mean 1 only if `draw` and `log_prior_ratio` mean the same law.
void test_proposals(const SamplerKernels& kernel) {
  const Cluster cluster{1, {0.3, -0.2, 0.1}, {0.4, 0.2, 1.6, -0.1, 0.3, 1.4}};
  for (const Component& component : {make_component(Cluster{1, cluster.mean, {1, 0.5, 4, -0.25, 0.75, 3.5}}),
                                     make_student_component(cluster), make_component(cluster, 0.75)}) {
    constexpr std::size_t kCount = 1 << 16;
    Draws points(3, kCount);
    std::vector<float> log_ratio(kCount);
    for (std::size_t block = 0; block < points.blocks(); ++block) kernel.draw(component, 5, block, points.block(block));
    for (std::size_t block = 0; block < points.blocks(); block += kGroup) {
      kernel.log_prior_ratio({&component, 1}, points.block(block), &log_ratio[block * kLanes]);
    }
    std::vector<float> weights(kCount);
    const WeightSums sums = kernel.weigh(std::vector(kCount, 0.0).data(), log_ratio.data(), 1, kCount, weights.data());
    const double se = std::sqrt(1 / sums.effective_size() - 1.0 / kCount);
    expect(se < 0.03, kernel.name, "the weights are even", se);
    expect_near(sums.top + std::log(sums.sum / kCount), 0, 4 * se, kernel.name, "mean weight");
  }
}

void test_weights() {
  Random random(2);
  for (const double shape : {0.2, 0.5, 0.9}) {
    std::vector<float> weights(100'000);
    for (float& weight : weights) weight = static_cast<float>(std::pow(random.uniform(), -shape));
    expect_near(pareto_k(weights), shape, 4 * (1 + shape) / std::sqrt(3 * std::sqrt(1e5)), "Pareto k");
  }
  const std::vector<float> weights{0, 0.5F, 0, 0.125F, 0.375F, 0};
  for (const double offset : {1e-9, 0.5, 1 - 1e-9}) {
    expect(systematic_picks(weights, 8, offset) == std::vector<std::size_t>{1, 1, 1, 1, 3, 4, 4, 4}, "picks", offset);
  }
}

}  // namespace

int main() {
  test_declared_reads(Drifts{}, Setting<double>{1, 0});
  test_declared_reads(Scales{});
  test_declared_reads(Gates{});
  const std::vector<Model> models = every_combination();
  for (const Kernels* kernel : available<Kernels>()) {
    double worst = 0;
    for (const Model& model : models) {
      for (const bool extreme : {false, true}) test_likelihood(*kernel, model, some_periods(extreme), worst);
    }
    std::cout << kernel->name << ": worst error in a log density " << worst << '\n';
  }
  for (const SamplerKernels* kernel : available<SamplerKernels>()) {
    test_normals(*kernel);
    test_proposals(*kernel);
  }
  test_weights();
  return finish();
}
