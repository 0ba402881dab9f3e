#include "kernel/step_graph.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace pmbip::detail {
namespace {

StepGraph& graph() {
  static StepGraph traced;
  return traced;
}

Node add_node(double value) {
  graph().values.push_back(static_cast<float>(value));
  return static_cast<Node>(graph().values.size() - 1);
}

/// A number type whose arithmetic only writes itself into graph().
struct Traced {
  Node node;

  Traced() = default;
  explicit Traced(double constant) : node(add_node(constant)) {}
  Traced(Operation::Kind kind, Traced a, Traced b, Traced over = {}, Traced under = {}) : node(add_node(0)) {
    graph().operations.push_back({kind, node, a.node, b.node, over.node, under.node});
  }

  friend Traced operator-(Traced a) { return Traced(0.0) - a; }
  friend Traced operator+(Traced a, Traced b) { return {Operation::add, a, b}; }
  friend Traced operator-(Traced a, Traced b) { return {Operation::subtract, a, b}; }
  friend Traced operator*(Traced a, Traced b) { return {Operation::multiply, a, b}; }
  friend Traced operator/(Traced a, Traced b) { return {Operation::divide, a, b}; }
};

}  // namespace

template <>
struct Math<Traced> {
  static Traced exp_2(Traced x) { return {Operation::exp_2, x, x}; }
  static Traced log_2(Traced x) { return {Operation::log_2, x, x}; }
  static Traced root(Traced x) { return {Operation::root, x, x}; }
  static Traced if_above(Traced a, Traced b, Traced then, Traced otherwise) {
    return {Operation::if_above, then, otherwise, a, b};
  }
  static Traced larger(Traced a, Traced b) { return if_above(a, b, a, b); }
  static Traced smaller(Traced a, Traced b) { return if_above(b, a, a, b); }
};

namespace {

template <template <class> class Record>
using Nodes = std::array<Node, sizeof(Record<Node>) / sizeof(Node)>;

/// Gives each member a new node.
template <template <class> class Record>
Record<Traced> add_inputs(Record<Node>& record) {
  Nodes<Record> nodes;
  std::ranges::generate(nodes, [] { return add_node(0); });
  record = std::bit_cast<Record<Node>>(nodes);
  return std::bit_cast<Record<Traced>>(nodes);
}

const StepGraph& trace() {
  StepGraph& traced = graph();
  const FilterSettings<Traced> settings = add_inputs(traced.settings);
  const Reading<Traced> reading = add_inputs(traced.reading);
  FilterState<Traced> state = add_inputs(traced.before);
  update(settings, state, reading);
  traced.after = std::bit_cast<FilterState<Node>>(state);

  std::vector<bool> needed(traced.values.size());
  for (const Node node : std::bit_cast<Nodes<FilterState>>(state)) needed[node] = true;
  for (std::size_t i = traced.operations.size(); i-- > 0;) {
    const auto [kind, result, a, b, over, under] = traced.operations[i];
    if (needed[result]) needed[a] = needed[b] = needed[over] = needed[under] = true;
  }
  std::erase_if(traced.operations, [&](const Operation& operation) { return !needed[operation.result]; });
  return traced;
}

}  // namespace

const StepGraph& step_graph() {
  static const StepGraph& traced = trace();
  return traced;
}

}  // namespace pmbip::detail
