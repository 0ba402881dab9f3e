#include "bindings.hpp"
#include "pmbip/identifiability.hpp"
#include "pmbip/information.hpp"
#include "pmbip/stability.hpp"

namespace pmbip::bindings {
namespace {

/// The separations, the true parameters and the projections, each as one flat array.
py::tuple to_arrays(std::span<const Gap> gaps) {
  std::vector<Separation> separations;
  std::vector<double> truths;
  std::vector<double> projections;
  for (const Gap& gap : gaps) {
    separations.push_back(gap.separation);
    truths.insert(truths.end(), gap.truth.begin(), gap.truth.end());
    projections.insert(projections.end(), gap.projection.begin(), gap.projection.end());
  }
  return py::make_tuple(to_array(std::move(separations)), to_array(std::move(truths)),
                        to_array(std::move(projections)));
}

void register_identifiability(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Separation, gap, kl_at_truth, identifiable, mechanism, p_no_lasting_move, error_bound, two_sided,
                       informativeness, clean_share, theorem_holds, least_informed_share, least_drift_difference,
                       least_scale, largest_scale, radius, ratio_bound, printed_error_level, printed_tail_bound,
                       printed_expected_error, error_rate, error_rate_se, expected_error, periods_needed);
  py::class_<GapOptions>(module, "GapOptions")
      .def(py::init<std::size_t, std::size_t, double, std::size_t, bool, double, bool>());

  module.def("kl_gap", [](const Model& model, const Array<double>& volume, const Array<double>& theta, int outcome,
                          const GapOptions& gap_options, const Options& options, const Run& run) {
    const Gap gap = run([&](const Execution& execution) {
      return kl_gap(model, design_periods(model, view(volume)), view(theta), outcome, gap_options, options, execution);
    });
    return to_arrays({&gap, 1});
  });
  module.def("identifiability", [](const Model& model, const Histories& histories, const Array<double>& theta,
                                   const GapOptions& gap_options, const Options& options, const Run& run) {
    std::vector<Evidence> evidence;
    std::vector<int> outcomes;
    std::vector<double> by_outcome;
    std::vector<Gap> gaps;
    for (Identifiability& market : run([&](const Execution& execution) {
           return identifiability(model, histories.items, view(theta), gap_options, options, execution);
         })) {
      evidence.push_back(market.evidence);
      outcomes.push_back(market.outcome);
      by_outcome.insert(by_outcome.end(), market.kl_gap.begin(), market.kl_gap.end());
      gaps.push_back(std::move(market.favoured));
    }
    return py::make_tuple(to_array(std::move(evidence)), to_array(std::move(outcomes)), to_array(std::move(by_outcome)),
                          to_arrays(gaps));
  });
  module.def("effective_informativeness",
             [](const Model& model, const Array<double>& volume, const Array<double>& theta) {
               return to_array(effective_informativeness(model, view(volume), view(theta)));
             });
}

void register_stability(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Sensitivity, bar, move, volume, by_move, by_volume, influence, by_price, print_influence);
  PYBIND11_NUMPY_DTYPE(Lipschitz, radius, largest_volume, lipschitz_move, lipschitz_volume, threshold_jump);
  PYBIND11_NUMPY_DTYPE(Comparison, log_bf, posterior, change, change_se, posterior_change, distance, bound,
                       threshold_term, covariate_term, posterior_bound, plausible_bound, status);
  PYBIND11_NUMPY_DTYPE(Stability, move_sensitivity, noise_sensitivity, volume_sensitivity, largest_influence,
                       price_sensitivity, largest_print_influence, constants, perturbed);
  py::class_<StabilityOptions>(module, "StabilityOptions")
      .def(py::init<double, double, std::size_t, std::optional<double>, double, double, bool>());

  module.def("lipschitz_constants", [](const Model& model, double radius, double largest_volume) {
    return to_array(std::vector{lipschitz_constants(model, radius, largest_volume)});
  });
  module.def("sensitivity", [](const Model& model, const Histories& histories, const Options& options, const Run& run) {
    std::vector<Sensitivity> periods;
    std::vector<std::int64_t> counts;
    for (const auto& market :
         run([&](const Execution& execution) { return sensitivity(model, histories.items, options, execution); })) {
      periods.insert(periods.end(), market.begin(), market.end());
      counts.push_back(std::ssize(market));
    }
    return py::make_tuple(to_array(std::move(periods)), to_array(std::move(counts)));
  });
  module.def("stability", bound(&stability));
  module.def("compare", bound(&compare));
  module.def("leave_out", [](const Model& model, const Histories& histories, const Array<std::size_t>& ends,
                             const Options& options, const Run& run) {
    std::vector<Window> windows;
    for (std::size_t i = 0; i + 1 < view(ends).size(); i += 2) windows.push_back({view(ends)[i], view(ends)[i + 1]});
    return to_array(run(
        [&](const Execution& execution) { return leave_out(model, histories.items, windows, options, execution); }));
  });
}

void register_information(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(ExpectedGain, gain, gain_se, prior_entropy);
  module.def("design_gain", [](const Model& model, const std::vector<Array<double>>& volumes, double prior,
                               std::size_t count, const Options& options, const Run& run) {
    std::vector<VolumeDesign> designs;
    for (const Array<double>& volume : volumes) designs.push_back({view(volume), prior});
    return to_array(run([&](const Execution& execution) {
      return expected_information_gain(model, designs, count, options, execution);
    }));
  });
  using OfHistories = std::vector<ExpectedGain> (*)(const Model&, std::span<const History>, std::size_t, const Options&,
                                                    const Execution&);
  module.def("expected_gain", bound(static_cast<OfHistories>(&expected_information_gain)));
}

}  // namespace

void register_diagnostics(py::module_& module) {
  register_identifiability(module);
  register_stability(module);
  register_information(module);
}

}  // namespace pmbip::bindings
