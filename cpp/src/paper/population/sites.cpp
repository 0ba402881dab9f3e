#include "paper/population/sites.hpp"

namespace pmbip::detail {

MatrixXd Estimate::embed(const MatrixXd& points) const {
  MatrixXd whole = latent.replicate(1, points.cols());
  whole(smooth, all) = points;
  return whole;
}

Quadratic Estimate::total(const Training& training, std::size_t fold) const {
  Quadratic sum{mean, -mean, MatrixXd::Identity(mean.size(), mean.size())};
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const Example& market = training.markets[i];
    if (market.fold() == fold || sites[i].slope.size() == 0) continue;
    sum.slope += market.weight * sites[i].slope;
    sum.curvature += market.weight * sites[i].curvature;
  }
  return sum;
}

}  // namespace pmbip::detail
