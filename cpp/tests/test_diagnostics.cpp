// The diagnostics through the C++ interface, and the interval arithmetic behind their bounds.
#include <cmath>
#include <vector>

#include "diagnostics/ranges/enclosure.hpp"
#include "expect.hpp"
#include "pmbip/pmbip.hpp"
#include "support/random.hpp"

using namespace pmbip;
using namespace pmbip::detail;
using namespace pmbip::testing;

namespace {

/// For a model of one type, the enclosure of a cell must hold the density at every point of it.
void test_enclosures() {
  const Prior unit = Prior::uniform(0.1, 1);
  const std::vector<Part> drifts{{"saturating", {{"mu", unit}, {"lambda", unit}}},
                                 {"threshold", {{"mu", unit}, {"tau", Prior::uniform(1, 3)}}},
                                 {"tilt", {{"b", Prior::uniform(-1, 2)}, {"c", unit}}}};
  Random random(1);
  for (const Part& drift : drifts) {
    const Model model({.types = {{.drift = drift,
                                  .scale = {"shrinking", {{"sigma", unit}, {"kappa", unit}}},
                                  .noise = {"student", {{"nu", Prior::uniform(2.5, 30)}}},
                                  .is_signed = true}},
                       .dynamics = {Prior::uniform(-0.3, 0.3), unit, unit}});
    const Box box = support(model);
    std::vector<double> moves;
    std::vector<double> volumes;
    for (int t = 0; t < 6; ++t) {
      moves.push_back(2 * random.uniform() - 1);
      volumes.push_back(4 * random.uniform());
    }
    const std::vector<Period> periods = prepare_moves({}, moves, volumes);
    const Cell cell(box, periods);
    const auto extreme = [&](double sign) {
      return sign *
             refine(model.layout(), std::array<std::size_t, 1>{}, cell, 200, [&](std::size_t k, const Cell& part) {
               return (enclose(model.layout(), k, part).log_density * sign).upper;
             });
    };
    const Interval proven(extreme(-1), extreme(1));
    expect(std::isfinite(proven.size()), "a finite enclosure of", drift.kind);
    for (int draw = 0; draw < 200; ++draw) {
      std::vector<double> theta;
      for (const Interval& range : box) theta.push_back(random.uniform() < 0.5 ? range.lower : range.upper);
      for (const double value : model.log_density(periods, theta, draw % 2)) {
        expect(proven.contains(value), "the enclosure of", drift.kind, "misses", value);
      }
    }
  }
}

void test_one_gaussian_type() {
  const Model known({.types = {{.drift = {"constant", {{"mu", 0.2}}}, .scale = {"constant", {{"sigma", 0.5}}}}}});
  const Model unknown = known.with_priors({{"mu1", Prior::uniform(0, 1)}});
  const std::vector<double> theta = known.parameters_at({}, 1);
  const std::vector<double> volume{1, 2, 3};
  expect_near(kl_gap(unknown, design_periods(unknown, volume), theta, 1).separation.gap, 0.08, 1e-6, "the gap");
  expect_near(lipschitz_constants(unknown, 2, 5).lipschitz_move, 12, 1e-6, "L_x");
  expect_near(effective_informativeness(known, volume, theta)[2], 0.4, 1e-12, "informativeness");

  // log BF = 1.6 times the sum of the moves
  const std::vector<double> first{0, 0.3, 0.2, 0.7};
  const std::vector<double> second{0, 0.3, 0.2, 0.2};
  const std::vector<History> histories{{.volume = volume, .log_odds = first}};
  const std::vector<History> others{{.volume = volume, .log_odds = second}};
  expect_near(sensitivity(known, histories)[0][1].by_move, 1.6, 1e-5, "the sensitivity");
  expect_near(stability(known, histories)[0].largest_influence, 0.8, 1e-4, "the largest influence");
  expect_near(compare(known, histories, others)[0].change, -0.8, 1e-4, "the change");
  expect_near(leave_out(known, histories, std::array{Window{1, 3}})[0].change, -0.32, 1e-4, "the window's change");
  expect_near(identifiability(known, histories)[0].kl_gap[0], 0.32, 1e-6, "a market's gap");

  const std::vector<double> many(400, 1.0);
  expect_near(expected_information_gain(known, std::array{VolumeDesign{many}}, 10)[0].gain, std::log(2), 1e-6,
              "a long design");
}

void test_faults_and_cancellation() {
  const Model model = Model::paper();
  const std::vector<double> volume(50, 1.0);
  const std::vector<Period> periods = design_periods(model, volume);
  expect_throws<std::invalid_argument>([&] { (void)kl_gap(model, periods, volume, 1); }, "theta has 50 values");
  expect_throws<std::invalid_argument>([&] { (void)lipschitz_constants(model, NAN, 1); }, "radius");
  const std::vector<double> price{0.5, 2};
  expect_throws<InvalidHistory>([&] { (void)stability(model, std::array{History{price}}); }, "market 0");
  const Execution cancelling{.progress = [](std::size_t, std::size_t) { return false; }};
  expect_throws<Cancelled>(
      [&] { (void)kl_gap(model, periods, paper_theta(), 1, {.n_simulations = 100000}, {}, cancelling); }, "cancelled");
}

}  // namespace

int main() {
  test_enclosures();
  test_one_gaussian_type();
  test_faults_and_cancellation();
  return finish();
}
