// Least squares whose normal equations are banded.
#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <vector>

namespace pmbip::detail {

/// The unknowns are x_1 to x_n. A term in x_0 or x_{n+1} is dropped, as those stand for fixed ends.
class BandedLeastSquares {
 public:
  struct Term {
    std::size_t at;
    double factor;
  };
  /// In rising order of `at`, and at most the bandwidth apart.
  using Terms = std::initializer_list<Term>;

  void reset(std::size_t unknowns, std::size_t bandwidth) {
    size_ = unknowns;
    width_ = bandwidth;
    band_.assign((size_ + 2) * (width_ + 1), 0);
    x_.assign(size_ + 2, 0);
  }

  /// Adds weight * (the sum of the terms - target)^2 to the objective.
  void add(Terms terms, double target, double weight) {
    for_each_pair(terms, [&](const Term& a, const Term& b) { entry(a.at, b.at) += weight * a.factor * b.factor; });
    for (const Term& term : terms) x_[term.at] += weight * term.factor * target;
  }

  /// By the factorisation L D L'. The diagonal then holds 1 / D, and the rest L.
  void solve() {
    for (std::size_t j = 1; j <= size_; ++j) {
      const double inverse = entry(j, j) = 1 / entry(j, j);
      for (std::size_t i = j + 1; i <= last(j); ++i) {
        const double factor = entry(j, i) * inverse;
        for (std::size_t k = i; factor != 0 && k <= last(j); ++k) entry(i, k) -= factor * entry(j, k);
        x_[i] -= factor * x_[j];
        entry(j, i) = factor;
      }
    }
    for (std::size_t j = size_; j >= 1; --j) {
      x_[j] *= entry(j, j);
      for (std::size_t i = j + 1; i <= last(j); ++i) x_[j] -= entry(j, i) * x_[i];
    }
    x_.front() = x_.back() = 0;
  }

  [[nodiscard]] double value(Terms terms) const {
    double sum = 0;
    for (const Term& term : terms) sum += term.factor * x_[term.at];
    return sum;
  }

  /// Replaces the factors with the band of the inverse (Takahashi, Fagan and Chen 1973).
  void invert() {
    for (std::size_t j = size_; j >= 1; --j) {
      column_.assign(&entry(j, j), &entry(j, last(j)) + 1);
      for (std::size_t i = j + 1; i <= last(j); ++i) {
        double sum = 0;
        for (std::size_t k = j + 1; k <= last(j); ++k) sum -= column_[k - j] * entry(std::min(i, k), std::max(i, k));
        entry(j, i) = sum;
        entry(j, j) -= column_[i - j] * sum;
      }
    }
  }

  /// Of the sum of the terms, after invert().
  double variance(Terms terms) {
    double sum = 0;
    for_each_pair(terms, [&](const Term& a, const Term& b) {
      sum += (a.at == b.at ? 1 : 2) * a.factor * b.factor * entry(a.at, b.at);
    });
    return sum;
  }

 private:
  template <class Use>
  void for_each_pair(Terms terms, const Use& use) const {
    for (const Term* a = terms.begin(); a != terms.end(); ++a) {
      for (const Term* b = a; a->at >= 1 && b != terms.end() && b->at <= size_; ++b) use(*a, *b);
    }
  }
  double& entry(std::size_t low, std::size_t high) { return band_[low * width_ + high]; }
  [[nodiscard]] std::size_t last(std::size_t j) const { return std::min(j + width_, size_); }

  std::size_t size_ = 0, width_ = 0;
  std::vector<double> band_, x_, column_;
};

}  // namespace pmbip::detail
