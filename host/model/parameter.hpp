// A parameter's bounds, its unconstrained coordinate and its normalised prior.
#pragma once

#include "host/model/model.hpp"

namespace shoal {

/// `bounds` holds the two of `in (a, b)`, or nothing. `position` is the parameter's leaf.
Parameter make_parameter(const Source& source, const syntax::Prior& written, const Law& prior,
                         const std::vector<Expr>& bounds, Expr position);

}  // namespace shoal
