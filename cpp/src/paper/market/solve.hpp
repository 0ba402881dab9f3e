// From one market's periods to its marginal likelihoods.
#pragma once

#include <span>

#include "paper/inference/method.hpp"
#include "paper/market/target.hpp"
#include "pmbip/infer.hpp"

namespace pmbip::detail {

/// Runs options.method. Copes with no periods and with no free parameters, where the answer is exact.
/// The random stream depends on options.seed and on the periods.
Marginals solve(const Model& model, std::span<const Period> periods, const Options& options, Team& team,
                Sample* sample = nullptr);
/// At known parameters, the marginal likelihood is the likelihood.
Marginals solve_at(const Layout& model, std::span<const double> theta, std::span<const Period> periods);

}  // namespace pmbip::detail
