// A parameter's bounds, its unconstrained coordinate and its normalised prior.
#pragma once

#include "host/model/model.hpp"

namespace shoal {

struct Declaration {
  syntax::Name name;
  Place prior_place;
  Law prior;
  std::vector<Expr> bounds;  ///< The two of `in (a, b)`, or nothing.
  int slot = 0;
  bool is_effect = false;  ///< An element of an array, whose coordinate may be centred or not.
  Expr multiplier;         ///< The scale that the model multiplies it by, if any.
};

Parameter make_parameter(const Source& source, graph::Graph& graph, const Declaration& written);

}  // namespace shoal
