// Kernels are compiled once for each instruction set, into tables of functions. One table is chosen at run time.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "pmbip/execution.hpp"

namespace pmbip::detail {

/// The table for this instruction set. Each kernel file, as it is compiled for one, defines its own.
enum class Isa : unsigned char { avx512, avx2, baseline, neon };
template <class Table, Isa>
const Table& table_for();

/// The tables that this processor can run, fastest first.
template <class Table>
std::vector<const Table*> available() {
#if defined(__x86_64__) || defined(_M_X64)
  std::vector tables{&table_for<Table, Isa::avx512>(), &table_for<Table, Isa::avx2>(),
                     &table_for<Table, Isa::baseline>()};
#else
  std::vector tables{&table_for<Table, Isa::neon>()};
#endif
  const std::vector<std::string> names = instruction_sets();
  std::erase_if(tables, [&](const Table* table) { return std::ranges::count(names, table->name) == 0; });
  return tables;
}

/// That of instruction_set().
template <class Table>
const Table& chosen() {
  static const Table* const table = [] {
    const auto tables = available<Table>();
    return *std::ranges::find(tables, instruction_set(), &Table::name);
  }();
  return *table;
}

}  // namespace pmbip::detail
