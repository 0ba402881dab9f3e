#include "paper/inference/adaptive.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "paper/inference/estimator.hpp"
#include "paper/inference/modes.hpp"
#include "paper/inference/surrogate.hpp"
#include "paper/inference/weights.hpp"

namespace pmbip::detail {
namespace {

/// Bounds the memory that a fit works in.
constexpr double kLargestRound = 1 << 16;
/// Making a draw from the prior costs as much as its likelihood at this many observations.
constexpr double kObservationsADraw = 15;
/// A mode with less than this share of the mass cannot move log m by much.
constexpr double kLightestMode = 0.003;

class Sampler {
 public:
  Sampler(const Problem& problem, AdaptiveProposal proposal, std::size_t budget)
      : problem_(problem), proposal_(std::move(proposal)), budget_(budget) {}

  Marginals run(Sample* sample) {
    draw_round();
    std::optional<Marginals> result;
    while (!(result = try_to_conclude())) {
      if (proposal_.fits_posterior()) {
        refine_proposal();
      } else if (prior_will_do()) {
        round_size_ = static_cast<double>(std::bit_ceil(batch_.size() * 3 / 2) - batch_.size());
      } else {
        temper();
      }
      draw_round();
    }
    if (sample != nullptr) *sample = exact_sample();
    return *result;
  }

 private:
  void draw_round() {
    const std::size_t first = batch_.size();
    const std::size_t count = std::min(static_cast<std::size_t>(round_size_), budget_ - first);
    const std::vector<Mixture> mixtures = proposal_.mixtures(share_of_1_);
    const std::size_t taken = proposal_.is_prior() ? first : 0;
    if (taken == 0) key_ = random_();
    do {  // A round that shows a surrogate to be far out is evaluated again, on the refined one.
      batch_.resize(first);
      extend(batch_, surrogates_.targets(), mixtures, count, key_, problem_.team, taken);
    } while (!surrogates_.calibrate(batch_, first, proposal_.next_beta()));
    // Later proposals are better, so a draw counts as a power of its position. That schedule is fixed in advance, so it
    // adds no bias, unlike weighing rounds by their own variance.
    if (taken == 0) credit_ = std::pow(static_cast<double>(first + batch_.size()) / 2, tuning_.credit_power);
    const Estimator round(batch_, first, credit_);
    taken == 0 ? pool(round) : estimator_.add(round);
  }

  /// Whether more of the prior's draws would reach tol for about the work of adapting. They lie on one lattice, which
  /// is most even at a power of 2, so their error is then the smaller.
  [[nodiscard]] bool prior_will_do() const {
    if (!proposal_.is_prior() || patience_ends_ < HUGE_VAL) return false;  // Heavy tails call for a better proposal.
    const double draws = static_cast<double>(batch_.size()) * std::max({error_shortfall(), size_shortfall(), 2.0});
    const double work = draws * (static_cast<double>(problem_.target.observations()) + kObservationsADraw);
    return work <= tuning_.prior_work * proposal_.least_round() && 4 * draws <= static_cast<double>(budget_);
  }

  /// Rounds that fall clearly short of a later one had missed some mass, and would bias the estimate.
  void pool(const Estimator& round) {
    if (estimator_.draws() == 0 || round.excess_over(estimator_) > tuning_.discard_errors) {
      estimator_ = round;
    } else {
      estimator_.add(round);
    }
  }

  /// The result, if it is good enough or the budget is spent.
  std::optional<Marginals> try_to_conclude() {
    const bool spent = batch_.size() >= budget_;
    if (!spent && (search_is_due_ || std::max(error_shortfall(), size_shortfall()) > 1)) return std::nullopt;
    Marginals result = estimate_with_tails();
    surrogates_.correct(result, batch_, first_counted());
    if (result.log_bf_se > problem_.options.tol || size_shortfall() > 1) result.status |= Doubt::budget;
    const auto drawn = static_cast<double>(batch_.size());
    patience_ends_ = std::min(patience_ends_, tuning_.patience * drawn);
    const bool settled = result.status == 0 || (result.status == Doubt::heavy_tails && drawn >= patience_ends_);
    return settled || spent ? std::optional(result) : std::nullopt;
  }

  /// Tempering loses narrow modes that gain their mass late on its path. An optimiser finds them.
  void add_modes() {
    search_is_due_ = false;
    for (const int y : {0, 1}) {
      const Draws& suspected = problem_.suspected_modes[y];
      const MatrixXd starts = suspected.size() > 0
                                  ? to_columns(suspected, static_cast<Index>(suspected.size()))
                                  : random_starts(problem_, y, static_cast<Index>(tuning_.search_starts));
      const Modes modes = find_modes(problem_, y, starts, &surrogates_);
      batch_.evaluations += modes.evaluations;
      std::vector<Cluster> clusters;
      modes.append_clusters(clusters);
      for (Cluster& cluster : clusters) {
        if (cluster.weight >= kLightestMode) proposal_.add(y, std::move(cluster));
      }
    }
  }

  /// One step along the path from the prior to the posteriors.
  void temper() {
    proposal_.adapt(batch_, random_);
    if (search_is_due_ && proposal_.fits_posterior()) add_modes();
    estimator_ = {};  // Rounds aimed at a tempered posterior would add only noise.
    round_size_ = proposal_.tempering_round();
  }

  /// Refits at the posteriors, and sizes the next round by how far the errors are from tol.
  void refine_proposal() {
    proposal_.adapt(batch_, random_);
    // The hypothesis with the larger error gets more of the draws.
    const auto [error_0, error_1] = estimator_.estimate().log_m_se;
    share_of_1_ =
        std::clamp((error_1 + 1e-9) / (error_0 + error_1 + 2e-9), tuning_.least_share, 1 - tuning_.least_share);
    double shortfall = std::max(error_shortfall(), size_shortfall());
    if (shortfall <= 1) shortfall = tuning_.growth;  // Heavy tails or the correction's error are in the way.
    const double wanted = (shortfall - 1) * static_cast<double>(estimator_.draws());
    round_size_ = std::max(proposal_.least_round(), std::min({wanted, tuning_.growth * round_size_, kLargestRound}));
  }

  /// By what factor the draws must grow for the errors to reach tol. Where weights are uneven, rare heavy ones bias
  /// each log m, and only more draws find them.
  [[nodiscard]] double error_shortfall() const {
    const Marginals now = estimator_.estimate();
    const bool even = estimator_.effective_size() >= tuning_.even_share * static_cast<double>(estimator_.draws());
    const double error = std::max(now.log_bf_se, std::ranges::max(now.log_m_se) * (even ? 1 : 2));
    return std::pow(error / problem_.options.tol, 2);
  }

  /// The same for the effective size. With a handful of effective draws the error bar means nothing, however small.
  [[nodiscard]] double size_shortfall() const {
    return tuning_.size_per_dimension * static_cast<double>(problem_.target.dimension()) / estimator_.effective_size();
  }

  [[nodiscard]] Marginals estimate_with_tails() const {
    Marginals result = estimator_.estimate();
    result.evaluations = batch_.evaluations;
    result.effective_size = estimator_.effective_size();
    std::array<double, 2> shapes{};
    std::vector<float> weights;
    for (const int y : {0, 1}) {
      batch_.weigh(y, 1, weights, first_counted());
      shapes[y] = pareto_k(weights);
    }
    result.pareto_k = std::ranges::max(shapes);
    // Pareto k reads only the shape of the largest weights, and can be high while they are all but even.
    if (estimator_.dominance() <= tuning_.dominance) return result;
    if (result.pareto_k > kUsableParetoK) result.status |= Doubt::heavy_tails;
    // As k nears 1/2 and passes it, most samples lack the weights that make up the variance, and so understate it.
    const double allowance = std::clamp(1 + tuning_.tail_slope * (result.pareto_k - 0.45), 1.0, 2.0);
    result.log_bf_se *= allowance;
    for (double& error : result.log_m_se) error *= allowance;
    return result;
  }

  Sample exact_sample() {
    Sample sample = to_sample(batch_, first_counted());
    surrogates_.correct(sample, batch_, first_counted());
    return sample;
  }

  [[nodiscard]] std::size_t first_counted() const { return batch_.size() - estimator_.draws(); }

  const Problem& problem_;
  const Tuning& tuning_ = problem_.tuning;
  AdaptiveProposal proposal_;
  std::size_t budget_;
  Surrogates surrogates_{problem_};
  Random random_{problem_.seed};
  Batch batch_{problem_.target.dimension()};
  Estimator estimator_;
  double round_size_ = proposal_.least_round();
  bool search_is_due_ = !proposal_.fits_posterior() &&
                        (problem_.suspected_modes[0].size() > 0 ||
                         static_cast<double>(problem_.target.observations()) >= tuning_.search_observations);
  std::uint64_t key_ = 0;  ///< The key and the credit last as long as the proposal does.
  double credit_ = 1;
  double share_of_1_ = 0.5;
  double patience_ends_ = HUGE_VAL;
};

}  // namespace

Marginals sample_in_rounds(const Problem& problem, AdaptiveProposal proposal, std::size_t budget, Sample* sample) {
  return Sampler(problem, std::move(proposal), budget).run(sample);
}

// The first round draws from the prior, which is all that a short history or a tight prior needs.
Marginals adaptive_importance(const Problem& problem, Sample* sample) {
  return sample_in_rounds(problem, AdaptiveProposal(problem), problem.options.max_draws, sample);
}

}  // namespace pmbip::detail
