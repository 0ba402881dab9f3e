// The group with the most scatter is split at its mean, until there are enough.
#include "diagnostics/identifiability/condense.hpp"

#include <algorithm>
#include <cmath>

#include "diagnostics/fields.hpp"

namespace pmbip::detail {
namespace {

/// Periods that one mean stands for.
struct Group {
  std::span<Fields<double>> members;
  Fields<double> mean{};
  std::size_t widest = kLogVolumeField;
  double scatter = 0;  ///< The sum of squares along that field.

  Group(const Layout& model, std::span<Fields<double>> given) : members(given) {
    for (std::size_t field = 0; field < kFields; ++field) {
      double offset = 0;  // from the first member, so that equal values keep their exact mean
      for (const auto& member : members) offset += member[field] - members[0][field];
      mean[field] = members[0][field] + offset / static_cast<double>(members.size());
      if (field != kLogVolumeField && !is_carried(model, field)) continue;
      double squares = 0;
      for (const auto& member : members) squares += std::pow(member[field] - mean[field], 2);
      if (squares > scatter) std::tie(widest, scatter) = std::pair(field, squares);
    }
  }
};

}  // namespace

WeightedPeriods condense(const Layout& model, std::span<const Period> periods, std::size_t count,
                         std::span<const double> cuts) {
  std::vector<Fields<double>> fields(periods.size());
  std::ranges::transform(periods, fields.begin(), to_fields<double>);
  std::vector<Group> groups{Group(model, fields)};
  const auto divide = [&](std::size_t g, std::size_t field, double cut) {
    const std::span<Fields<double>> members = groups[g].members;
    const std::size_t above = std::ranges::partition(members, [&](const auto& at) { return at[field] <= cut; }).size();
    if (above == 0 || above == members.size()) return false;
    groups[g] = Group(model, members.first(members.size() - above));
    groups.emplace_back(model, members.last(above));
    return true;
  };
  for (const double cut : cuts) {
    for (std::size_t g = groups.size(); g-- > 0;) divide(g, kVolumeField, cut);
  }
  while (groups.size() < count) {
    const auto g = static_cast<std::size_t>(std::ranges::max_element(groups, {}, &Group::scatter) - groups.begin());
    if (groups[g].scatter == 0) break;
    if (!divide(g, groups[g].widest, groups[g].mean[groups[g].widest])) groups[g].scatter = 0;
  }
  std::ranges::stable_sort(groups, {}, [](const Group& group) { return group.mean[kVolumeField]; });
  WeightedPeriods design;
  for (const Group& group : groups) {
    design.periods.push_back(from_fields(group.mean));
    design.weights.push_back(static_cast<double>(group.members.size()) / static_cast<double>(periods.size()));
  }
  return design;
}

}  // namespace pmbip::detail
