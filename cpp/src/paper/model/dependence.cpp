// What a model's density depends on, from the fields that its parts declare.
#include <algorithm>

#include "paper/model/layout.hpp"

namespace pmbip::detail {
namespace {

constexpr FieldSet kBuiltInFields = only(kBuiltIn.size()) - 1;

bool is_zero(const PartLayout& drift) { return drift.kind == Drifts::position<ZeroDrift>() && drift.terms == 0; }

std::optional<std::vector<std::size_t>> gate_slopes(const TypeLayout& type) {
  const PartInfo& info = Gates::infos[type.gate.kind];
  if (type.activation != kNoRow || (info.reads != 0 && info.slope.empty())) return std::nullopt;
  std::vector<std::size_t> rows;
  for (std::size_t i = 0; i < type.gate.rows.size(); ++i) {
    const std::size_t row = type.gate.rows[i];
    if (row != kNoRow && (i >= kMaxArguments || info.arguments[i].symbol == info.slope)) rows.push_back(row);
  }
  return rows;
}

/// The common drift must change sign with the signed fields, and all else must stay as it is.
bool is_symmetric(const Layout& layout, const TypeLayout& type) {
  const auto is_absent = [&](std::size_t row) { return row == kNoRow || layout.priors[row] == Prior::fixed(0); };
  const PartLayout& common = type.common_drift;
  return ((type.drift.reads | type.scale.reads | type.gate.reads) & layout.signed_fields) == 0 &&
         (common.reads & (kBuiltInFields | ~layout.signed_fields)) == 0 &&
         std::all_of(common.rows.begin(), common.rows.begin() + kMaxArguments, is_absent);
}

}  // namespace

void find_dependence(Layout& layout) {
  const std::vector<Covariate>& named = layout.spec.covariates;
  for (std::size_t field = 0; field < kBuiltIn.size() + named.size(); ++field) {
    const bool is_signed =
        field < kBuiltIn.size() ? kBuiltIn[field].is_signed : named[field - kBuiltIn.size()].is_signed;
    if (is_signed) layout.signed_fields |= only(field);
  }
  for (const std::size_t row : {layout.bounce, layout.clustering, layout.level}) {
    layout.dynamic = layout.dynamic || layout.priors[row].lower != 0 || layout.priors[row].upper != 0;
  }
  layout.reads = fields("move") | (layout.dynamic ? fields("previous_move", "log_volatility", "log_level") : 0);
  for (TypeLayout& type : layout.types) {
    type.traits = {.outcome_free = is_zero(type.drift), .steady = type.scale.reads == 0};
    type.has_common_drift = !is_zero(type.common_drift);
    type.gate_slopes = gate_slopes(type);
    for (const PartLayout* part : type.law_parts()) layout.reads |= part->reads;
    layout.reads |= type.gate.reads | (type.activation == kNoRow ? 0 : fields("volume"));
    layout.has_common_drift = layout.has_common_drift || type.has_common_drift;
    layout.symmetric = layout.symmetric && is_symmetric(layout, type);
  }
}

}  // namespace pmbip::detail
