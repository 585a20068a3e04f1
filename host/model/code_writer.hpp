// Writes the member functions of a generated `Model`, and keeps track of the values that they share.
#pragma once

#include <fmt/format.h>

#include "host/graph/derivative.hpp"
#include "host/graph/emitter.hpp"
#include "host/model/tangents.hpp"

namespace shoal {

/// Numbers the nodes that are kept in an array, in the order of their first use.
class Slots {
 public:
  std::size_t operator[](Expr x) {
    const auto [entry, is_new] = numbers_.try_emplace(x, nodes.size());
    if (is_new) nodes.push_back(x);
    return entry->second;
  }

  std::vector<Expr> nodes;

 private:
  std::map<Expr, std::size_t> numbers_;
};

/// Targets in the generated code, and what they are given. No value may read a target.
struct Assignments {
  std::vector<graph::Store> list;

  Assignments& set(std::string target, Expr value);
  /// array[first + i] = values[i].
  Assignments& fill(std::string_view array, const std::vector<Expr>& values, std::size_t first = 0);
};

/// The level of a function. What belongs to an outer level is read from a slot, not computed.
enum class Level { chain, stage, tangent, bend, row, event };

class CodeWriter {
 public:
  CodeWriter(const Model& source, const Dynamics& system, Tangents tangents);

  /// A value that the function has under this name.
  Expr local(const std::string& code);
  std::vector<Expr> locals(std::string_view array, std::size_t count, std::size_t first = 0);

  std::string body(const Assignments& assignments, Level level);
  /// Short functions are inlined. One that takes a `Row` is a template.
  void add(std::string_view signature, const std::string& code);
  void add(std::string_view signature, const Assignments& assignments, Level level);
  /// One that also returns `result`.
  void add(std::string_view signature, Assignments assignments, Expr result, Level level);
  /// One that takes weights `w` of `outputs` back to the states, and adds to the directions' `adjoints`.
  void add_adjoint(std::string_view name, const std::vector<Expr>& outputs);
  /// A function that says whether its argument is among `numbers`.
  void add_test(std::string_view name, const std::vector<int>& numbers);
  /// A function of a state's number, which says whether `roots` use it.
  void add_state_test(std::string_view name, const std::vector<Expr>& roots);
  void add_count(std::string_view name, std::size_t count);

  /// The states move by `s`, and the directions by `dq`.
  graph::Seeds tangent_seeds();
  /// The derivatives of the weighted sum of `outputs`: by `inputs` into the array `by`, and by `quantities`
  /// added to `adjoints` from `first` on.
  Assignments pulled_back(const std::vector<Expr>& outputs, const std::vector<Expr>& weights,
                          std::vector<Expr> inputs, const std::vector<Expr>& quantities, bool is_reverse,
                          std::size_t first = 0) const;
  /// start + the sum of slopes times tangents.
  Expr dot(Expr start, const std::vector<Expr>& slopes, const std::vector<Expr>& tangents) const;

  const Model& model;
  const Dynamics& dynamics;
  graph::Graph& graph;
  const Tangents plan;
  const Expr zero;
  const std::vector<Expr> states;
  const std::vector<Expr> positions;
  /// Whether an equation can have an infinite slope at a finite value.
  const bool is_singular;

  Slots constants;
  Slots columns;
  Slots event_columns;
  Slots shared;
  Slots partials;
  Slots curvatures;
  std::string counts;
  std::string members;
  std::string functions;

 private:
  std::string given(Expr x, Level level);

  std::vector<std::string> locals_;
  std::map<std::string, int> local_numbers_;
};

/// `start`, `slope`, `reach`, and `tangent_slope` or the adjoints.
void write_equations(CodeWriter& code);
/// What events.hpp needs. It comes before any other use of the rows' columns.
void write_events(CodeWriter& code);
/// What rosenbrock.hpp needs.
void write_linear_algebra(CodeWriter& code);

}  // namespace shoal
