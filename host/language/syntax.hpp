// A model as it was written, before names mean anything.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/language/source.hpp"

namespace shoal::syntax {

struct Name {
  std::string text;
  Place place;
};

struct Expression {
  /// An element, a derivative and an initial value have their subscripts as operands. A range has its two
  /// ends, and its counter as its head. A sum has a range and a term. An output has a call of a network and a
  /// subscript.
  enum Kind { number, text, name, element, derivative, initial, call, operation, list, range, sum, output };

  Kind kind = number;
  Name head;  ///< The name, the function, the operator or the text.
  Place place;
  double value = 0;
  std::vector<Expression> operands;
  std::optional<Name> label;  ///< Of a named argument.
};

struct Prior {
  Name name;
  Expression distribution;
  std::vector<Expression> bounds;  ///< None or two.
  Place place;                     ///< Of the distribution and the bounds.
  std::vector<Expression> subscripts;
  bool is_weight = false;
};

/// Its weights are among the priors.
struct Network {
  Name name;
  std::vector<Expression> sizes;  ///< From the input to the output.
  Name activation;

  /// The names of a layer's arrays. Layers count from 1.
  std::string matrix(std::size_t layer) const;
  std::string biases(std::size_t layer) const;
};

struct Definition {
  Name name;
  std::optional<std::vector<Name>> arguments;
  Expression body;
  bool reported = false;
  std::vector<Expression> subscripts;
};

/// `x' = ...` or `x'' = ...`; as an initial value, `x(0) = ...` or `x'(0) = ...`.
struct Equation {
  Name name;
  int order = 0;
  Expression body;
  std::vector<Expression> subscripts;
};

struct Observation {
  std::optional<Name> label;
  Expression observed;
  Expression distribution;
  std::optional<Expression> condition;
  std::optional<Expression> censored;
  std::optional<Expression> limit;
};

enum class Interpolation { none, linear, previous, next };

struct Input {
  Name name;
  Interpolation interpolation = Interpolation::none;
};

/// `at t = trigger: ...` or `when trigger: ...`.
struct Event {
  bool is_timed = false;
  Expression trigger;
  std::vector<Equation> assignments;
};

struct Dose {
  Name state;
  std::vector<Expression> subscripts;
  std::optional<Expression> compartment;
  std::optional<Expression> fraction;
  std::optional<Expression> lag;
  std::optional<Expression> duration;
  std::optional<Expression> rate;
};

struct Time {
  Name column;
  std::optional<Expression> from;
};

struct Model {
  std::vector<Prior> priors;
  std::vector<Network> networks;
  std::vector<Definition> definitions;
  std::vector<Equation> equations;
  std::vector<Equation> initial_values;
  std::vector<Input> inputs;
  std::vector<Name> series;
  std::vector<Event> events;
  std::vector<Dose> doses;
  std::vector<Observation> observations;
  std::optional<Time> time;
  std::optional<Expression> steady;  ///< The condition of `start steady`.
  std::optional<Expression> ends_steady;
};

/// `prior` has the name of the network that `call` makes.
void add_network(const Source& source, const Expression& call, Prior prior, Model& model);

/// Throws InputError at the first mistake.
Model parse(const Source& source);

}  // namespace shoal::syntax
