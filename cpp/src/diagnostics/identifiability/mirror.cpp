#include "diagnostics/identifiability/mirror.hpp"

#include <algorithm>
#include <cmath>

#include "paper/model/laws.hpp"

namespace pmbip::detail {
namespace {

/// Type k's rows, place by place, with kNoRow in those that it lacks. The drift's come first.
std::vector<std::size_t> rows_of(const Layout& model, std::size_t k) {
  const TypeLayout& type = model.types[k];
  std::vector<std::size_t> rows;
  for (const PartLayout* part : type.law_parts()) rows.insert(rows.end(), part->rows.begin(), part->rows.end());
  rows.insert(rows.end(), type.gate.rows.begin(), type.gate.rows.end());
  rows.insert(rows.end(), {k, type.activation});
  return rows;
}

bool opposes(const TypeLayout& a, const TypeLayout& b) {
  const auto alike = [](const PartLayout* x, const PartLayout* y) {
    return x->kind == y->kind && x->reads == y->reads;
  };
  return a.direction != b.direction && std::ranges::equal(a.law_parts(), b.law_parts(), alike) &&
         (a.activation == kNoRow) == (b.activation == kNoRow);
}

/// Whether the drift changes sign with the parameter at place i of rows_of().
bool turns_drift(const PartLayout& drift, std::size_t i) {
  if (i >= kMaxArguments) return i < drift.rows.size();
  const Role role = Drifts::infos[drift.kind].arguments[i].role;
  return role == Role::magnitude || role == Role::turning;
}

}  // namespace

std::optional<Mirror> Mirror::of(const Layout& model) {
  const std::size_t types = model.types.size();
  std::vector<std::size_t> partner(types, kNoRow);
  for (std::size_t k = 0; k < types; ++k) {
    const bool drifts = !model.types[k].traits.outcome_free;
    if (partner[k] == kNoRow && (!drifts || model.spec.types[k].is_signed)) partner[k] = k;
    for (std::size_t j = k + 1; j < types && partner[k] == kNoRow; ++j) {
      if (partner[j] == kNoRow && opposes(model.types[k], model.types[j])) partner[partner[k] = j] = k;
    }
    if (partner[k] == kNoRow) return std::nullopt;
  }

  Mirror mirror;
  mirror.sources_.assign(model.rows(), {kNoRow, 1});
  for (const std::size_t row : {model.bounce, model.clustering, model.level}) mirror.sources_[row] = {row, 1};
  for (std::size_t k = 0; k < types; ++k) {
    const std::vector<std::size_t> rows = rows_of(model, k);
    const std::vector<std::size_t> from = rows_of(model, partner[k]);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (rows[i] == kNoRow) continue;
      const bool turned = partner[k] == k && turns_drift(model.types[k].drift, i);
      const Source source{from[i], turned ? -1.0 : 1.0};
      Source& known = mirror.sources_[rows[i]];
      if (known.from != kNoRow && known != source) return std::nullopt;  // a shared parameter cannot go both ways
      known = source;
    }
  }
  return mirror;
}

std::vector<double> Mirror::operator()(std::span<const double> theta) const {
  std::vector<double> image;
  for (const Source& source : sources_) image.push_back(source.sign * theta[source.from] + 0.0);
  return image;
}

bool Mirror::holds(const Layout& model, std::span<const double> theta, std::span<const Period> periods) const {
  const std::vector<double> image = (*this)(theta);
  std::vector<TypeLaw> laws(model.types.size());
  std::vector<TypeLaw> mirrored(laws.size());
  return std::ranges::all_of(periods, [&](const Period& period) {
    type_laws_at(model, theta, period, laws);
    type_laws_at(model, image, period, mirrored);
    for (std::size_t k = 0; k < laws.size(); ++k) {
      // Row k is type k's omega, which comes from its partner.
      const TypeLaw& law = laws[sources_[k].from];
      if (std::abs(law.drift + mirrored[k].drift) > 1e-12 * law.scale) return false;
    }
    return true;
  });
}

bool Mirror::preserves(const Box& box) const {
  return std::ranges::equal(sources_, box, [&](const Source& source, const Interval& range) {
    return box[source.from] * source.sign == range;
  });
}

}  // namespace pmbip::detail
