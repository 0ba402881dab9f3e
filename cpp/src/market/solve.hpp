// From one market's periods to its marginal likelihoods, and from those to its Evidence.
#pragma once

#include <span>

#include "inference/method.hpp"
#include "market/state.hpp"
#include "market/target.hpp"
#include "pmbip/infer.hpp"

namespace pmbip::detail {

/// Runs options.method. Copes with no periods and with no free parameters, where the answer is exact.
/// The random stream depends on options.seed and on the periods.
Marginals solve(const Model& model, std::span<const Period> periods, const Options& options, Team& team,
                Sample* sample = nullptr);
/// At known parameters, the marginal likelihood is the likelihood.
Marginals solve_at(const Layout& model, std::span<const double> theta, std::span<const Period> periods);

/// Equation (7) and what goes with it.
Evidence conclude(const Summary& summary, const Marginals& marginals);
/// That of a history with a fault.
Evidence invalid_evidence();

}  // namespace pmbip::detail
