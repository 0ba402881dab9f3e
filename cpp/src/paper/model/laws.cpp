#include "paper/model/laws.hpp"

#include <cmath>

#include "paper/model/density.hpp"

namespace pmbip::detail {

void type_laws_at(const Layout& model, std::span<const double> theta, const Period& period, std::span<TypeLaw> laws) {
  const ExactSource source{theta.data(), &period};
  const SerialTerms<double> serial(model, source, 1);
  double top = -kHuge;
  for (std::size_t k = 0; k < laws.size(); ++k) {
    TypeLaw& out = laws[k];
    gate_logits(model, k, source, 1, [&](std::size_t /*t*/, double logit) { out.share = logit; });
    top = larger(top, out.share);
    type_laws(model, k, source, serial, 1, [&](std::size_t /*t*/, const auto& law) {
      out.centre = period.move - law.move;
      out.drift = model.types[k].direction * law.drift;
      out.scale = 1 / std::sqrt(law.precision);
    });
  }
  double total = 0;
  for (TypeLaw& law : laws) total += law.share = std::exp2(law.share - top);
  for (TypeLaw& law : laws) law.share /= total;
}

double draw_move(const Layout& model, std::span<const double> theta, std::span<const TypeLaw> laws, int outcome,
                 Random& random) {
  std::size_t k = 0;
  for (double rest = random.uniform(); k + 1 < laws.size() && rest > laws[k].share; ++k) rest -= laws[k].share;
  double noise = 0;
  with_part(Noises{}, model.types[k].noise, ExactSource{theta.data(), nullptr},
            [&](const auto& law) { noise = law.draw(random); });
  return laws[k].centre + (2 * outcome - 1) * laws[k].drift + laws[k].scale * noise;
}

}  // namespace pmbip::detail
