// The derivatives of one step of the filter, by running its graph forward and then back.
#pragma once

#include <utility>
#include <vector>

#include "kernel/records.hpp"
#include "kernel/step_graph.hpp"

namespace pmbip::detail {
namespace {

template <class T, template <class> class Record = FilterState>
using Members = std::array<T, RecordLanes<Record>::kMembers>;

/// The derivatives of some result by one reading, and by the state that it met.
struct Adjoint {
  FilterState<Floats> state;
  Floats log_odds, volume;
};

class ReverseStep {
 public:
  explicit ReverseStep(const FilterSettings<Floats>& venue) : graph_(step_graph()), slots_(graph_.values.size()) {
    for (std::size_t i = 0; i < slots_.size(); ++i) slots_[i] = {Floats(graph_.values[i]), Floats(0.0F)};
    set(graph_.settings, venue);
  }

  /// `later` holds the result's derivatives by the state that the reading leaves.
  Adjoint operator()(const FilterState<Floats>& before, Reading<Floats> reading, const FilterState<Floats>& later) {
    // At a surprise of exactly 0 the filter takes a branch that has no slope. Two units of rounding avoid it.
    reading.log_odds += 0x1p-22F * xsimd::abs(reading.log_odds) + 1e-12F;
    set(graph_.before, before);
    set(graph_.reading, reading);
    forward(slots_.data());
    auto adjoints = std::bit_cast<Members<Floats>>(later);
    const auto outputs = std::bit_cast<Members<Node>>(graph_.after);
    const auto inputs = std::bit_cast<Members<Node>>(graph_.before);
    for (std::size_t i = 0; i < outputs.size(); ++i) slots_[outputs[i]].adjoint += adjoints[i];
    backward(slots_.data());
    for (std::size_t i = 0; i < inputs.size(); ++i) adjoints[i] = slots_[inputs[i]].adjoint;
    return {std::bit_cast<FilterState<Floats>>(adjoints), slots_[graph_.reading.log_odds].adjoint,
            slots_[graph_.reading.volume].adjoint};
  }

 private:
  struct Slot {
    Floats value, adjoint;
  };

  template <template <class> class Record>
  void set(const Record<Node>& record, const Record<Floats>& given) {
    const auto nodes = std::bit_cast<Members<Node, Record>>(record);
    const auto values = std::bit_cast<Members<Floats, Record>>(given);
    for (std::size_t i = 0; i < nodes.size(); ++i) slots_[nodes[i]] = {values[i], Floats(0.0F)};
  }

  [[gnu::flatten]] void forward(Slot* at) const {
    for (const Operation& operation : graph_.operations) {
      const Floats a = at[operation.a].value;
      const Floats b = at[operation.b].value;
      Floats& result = at[operation.result].value;
      // clang-format off
      switch (operation.kind) {
        case Operation::add: result = a + b; break;
        case Operation::subtract: result = a - b; break;
        case Operation::multiply: result = a * b; break;
        case Operation::divide: result = a / b; break;
        case Operation::exp_2: result = exp_2(a); break;
        case Operation::log_2: result = log_2(a); break;
        case Operation::root: result = root(a); break;
        case Operation::if_above: result = if_above(at[operation.over].value, at[operation.under].value, a, b); break;
      }
      // clang-format on
    }
  }

  /// Leaves the adjoint of every operation's result at 0.
  [[gnu::flatten]] void backward(Slot* at) const {
    const Floats zero(0.0F);
    const Operation* const first = graph_.operations.data();
    for (const Operation* operation = first + graph_.operations.size(); operation-- != first;) {
      Slot& a = at[operation->a];
      Slot& b = at[operation->b];
      const Floats& result = at[operation->result].value;
      const Floats pull = std::exchange(at[operation->result].adjoint, zero);
      const auto add = [&](const Floats& to_a, const Floats& to_b) {
        a.adjoint += to_a;
        b.adjoint += to_b;
      };
      // clang-format off
      switch (operation->kind) {
        case Operation::add: add(pull, pull); break;
        case Operation::subtract: add(pull, -pull); break;
        case Operation::multiply: add(pull * b.value, pull * a.value); break;
        case Operation::divide: add(pull / b.value, -(pull / b.value) * result); break;
        case Operation::exp_2: a.adjoint += pull * result * static_cast<float>(kLn2); break;
        case Operation::log_2: a.adjoint += pull * static_cast<float>(kLog2E) / a.value; break;
        case Operation::root: a.adjoint += 0.5F * pull / result; break;
        case Operation::if_above: {
          const Floats chosen = if_above(at[operation->over].value, at[operation->under].value, pull, zero);
          add(chosen, pull - chosen);
        }
      }
      // clang-format on
    }
  }

  const StepGraph& graph_;
  std::vector<Slot> slots_;
};

}  // namespace
}  // namespace pmbip::detail
