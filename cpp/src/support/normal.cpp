#include "support/normal.hpp"

#include <unsupported/Eigen/SpecialFunctions>

namespace pmbip::detail {

double normal_quantile(double probability) { return Eigen::numext::ndtri(probability); }

}  // namespace pmbip::detail
