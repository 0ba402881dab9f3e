// Logistic regression of the outcome, with shrinkage that the data choose.
#pragma once

#include <span>
#include <vector>

#include "paper/population/training.hpp"

namespace pmbip::detail {

/// One normal prior for a coefficient, and how probable that prior is.
struct Hypothesis {
  double probability, mean, sd;
};

/// Features (a row for each market) whose coefficients all follow the same one of the hypotheses, of which the last is
/// the widest.
struct Term {
  MatrixXd features;
  std::span<const Hypothesis> hypotheses;
};

struct Coefficients {
  VectorXd mean;
  MatrixXd covariance;
  double log_evidence = 0;
};

/// The posterior of b in log-odds = offset + features b, from the markets outside `fold` (all for kFolds).
/// A market may have several rows, which share its weight: row i is that of market i modulo their count.
/// A row whose offset is NaN is left out. Which rows a market has may hint at its outcome, so each weighs the same.
/// Every combination of hypotheses is fitted, and the fits are averaged by their Laplace evidence.
Coefficients regress(Training& training, const VectorXd& offset, const std::vector<Term>& terms,
                     std::size_t fold = kFolds);

/// The same from all the markets, where an event's rows are worth as much as the spread of the events' scores shows
/// (the sandwich estimate), and not one observation. Each of an event's brackets can then add to the evidence.
Coefficients regress_by_event(Training& training, const VectorXd& offset, const std::vector<Term>& terms);

}  // namespace pmbip::detail
