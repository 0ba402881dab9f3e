// What the binding files share. Bindings only convert, release the GIL and call.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pmbip/events.hpp"
#include "pmbip/execution.hpp"
#include "pmbip/history.hpp"
#include "pmbip/posterior.hpp"

namespace pmbip::bindings {

namespace py = pybind11;
using namespace py::literals;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::span<const T> view(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

/// Hands the values to NumPy without a copy, as a flat array.
template <class T>
py::array_t<T> to_array(std::vector<T> values) {
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  const py::capsule owner(owned.get(), [](void* vector) { delete static_cast<std::vector<T>*>(vector); });
  const std::vector<T>& kept = *owned.release();
  return py::array_t<T>(static_cast<py::ssize_t>(kept.size()), kept.data(), owner);
}

template <class T>
std::vector<T> flatten(const std::vector<std::vector<T>>& parts) {
  std::size_t size = 0;
  for (const auto& part : parts) size += part.size();
  std::vector<T> values;
  values.reserve(size);
  for (const auto& part : parts) values.insert(values.end(), part.begin(), part.end());
  return values;
}

using NamedArrays = std::map<std::string, Array<double>>;

inline std::vector<Column> to_columns(const NamedArrays& arrays) {
  std::vector<Column> columns;
  for (const auto& [name, values] : arrays) columns.push_back({name, view(values)});
  return columns;
}

/// The member of History that holds a column of X; null for a covariate.
std::span<const double> History::* member_for(std::string_view name);
/// The same for a time that a market has one of.
std::optional<double> History::* time_member_for(std::string_view name);

/// Histories that view packed arrays, and the arrays that they keep alive.
struct Histories {
  std::vector<History> items;
  std::vector<py::object> arrays;
  std::vector<Covariate> covariates{};  ///< Only their names are known here.
  std::vector<Column> columns{};        ///< Market by market.
  std::vector<Column> outside{};
  std::list<std::string> names{};  ///< Those of the columns, which view them.
};

/// Each market's event, kind, lower and upper bound and step; and whether the bounds are times.
using ContractColumns = std::tuple<Array<std::int64_t>, Array<int>, Array<double>, Array<double>, Array<double>, bool>;
std::vector<Contract> to_contracts(const std::optional<ContractColumns>& columns, std::size_t count);

/// How to run one call: the threads, and an optional function of (done, total).
struct Run {
  int threads = 0;
  py::object progress = py::none();

  /// Returns work(execution), run without the GIL. Ctrl-C cancels it.
  template <class Work>
  auto operator()(const Work& work) const {
    std::optional<py::error_already_set> interruption;
    const Execution execution{threads, [&](std::size_t done, std::size_t total) {
                                const py::gil_scoped_acquire gil;
                                try {
                                  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
                                  if (!progress.is_none()) progress(done, total);
                                } catch (py::error_already_set& error) {
                                  interruption = std::move(error);
                                }
                                return !interruption;
                              }};
    try {
      const py::gil_scoped_release released;
      return work(execution);
    } catch (const Cancelled&) {
      if (interruption) throw std::move(*interruption);
      throw;
    }
  }
};

// What Python gets for each kind of result.
template <class T>
auto to_python(std::vector<T> records) {
  return to_array(std::move(records));
}

template <class T>
auto to_python(const std::vector<std::vector<T>>& parts) {
  return to_array(flatten(parts));
}

inline py::tuple to_python(EventSummaries found) {
  return py::make_tuple(to_array(std::move(found.rows)), to_array(std::move(found.quantiles)),
                        to_array(std::move(found.cdf)));
}

/// The evidence of each market, and its (points, weights, dependence) under each outcome.
py::tuple to_python(std::vector<PosteriorDraws> posteriors);

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): bound_with uses each reference while its argument lives.
/// What Python passes for an argument of the core, and the argument that the core gets for it.
template <class T>
struct Argument {
  using Given = T;
  static const T& from(const T& given, const Execution& /*execution*/) { return given; }
};

template <class T>
struct Argument<std::span<const T>> {
  using Given = Array<T>;
  static auto from(const Given& given, const Execution& /*execution*/) { return view(given); }
};

template <>
struct Argument<std::span<const History>> {
  using Given = Histories;
  static const auto& from(const Given& given, const Execution& /*execution*/) { return given.items; }
};

template <>
struct Argument<FairPriceFilter> {
  using Given = Model;
  static const auto& from(const Given& given, const Execution& /*execution*/) { return given.spec().filter; }
};

template <>
struct Argument<Execution> {
  using Given = Run;
  static const Execution& from(const Given& /*given*/, const Execution& execution) { return execution; }
};
// NOLINTEND(bugprone-return-const-ref-from-parameter)

template <class... Arguments, class Function>
auto bound_with(Function function) {
  return [function](const typename Argument<Arguments>::Given&... given) {
    return to_python(std::get<const Run&>(std::tie(given...))([&](const Execution& execution) {
      return std::invoke(function, Argument<Arguments>::from(given, execution)...);
    }));
  };
}

/// The binding of a function or method of the core that takes an Execution. Python passes a Run in its place.
template <class Result, class... Arguments>
auto bound(Result (*function)(Arguments...)) {
  return bound_with<std::decay_t<Arguments>...>(function);
}

template <class Result, class Class, class... Arguments>
auto bound(Result (Class::*method)(Arguments...) const) {
  return bound_with<Class, std::decay_t<Arguments>...>(method);
}

}  // namespace pmbip::bindings
