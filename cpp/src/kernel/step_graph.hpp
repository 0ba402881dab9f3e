// One step of the fair-price filter as a list of operations, so that a kernel can differentiate it in reverse mode
// (Griewank and Walther 2008, chapter 6) without a second copy of its formulas.
#pragma once

#include <cstdint>
#include <vector>

#include "fair/filter.hpp"

namespace pmbip::detail {

/// A value's place among all those of the step.
using Node = std::uint16_t;

struct Operation {
  enum Kind : std::uint16_t { add, subtract, multiply, divide, exp_2, log_2, root, if_above };

  Kind kind;
  Node result;
  Node a, b;         ///< The operands. A function of one reads `a` alone.
  Node over, under;  ///< if_above gives `a` where `over` exceeds `under`, and `b` elsewhere.
};

struct StepGraph {
  std::vector<float> values;          ///< By node: the constants, and 0 for the rest.
  std::vector<Operation> operations;  ///< In order, and only those that the new state needs.
  FilterSettings<Node> settings;
  Reading<Node> reading;
  FilterState<Node> before, after;
};

/// Traced at the first call.
const StepGraph& step_graph();

}  // namespace pmbip::detail
