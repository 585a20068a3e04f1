// The meaning of `at`, `when` and `dose`, and the rules that tie them to the equations.
#pragma once

#include "host/model/resolver.hpp"

namespace shoal {

Event resolve_event(const syntax::Event& written, Resolver& resolver, const Model& model);
DoseTarget resolve_dose(const syntax::Dose& written, Resolver& resolver, const Model& model);

/// Whether an expression uses the start time or a column's value then, which differ between series.
bool uses_segment(Expr x);

/// Throws InputError at what the solver could not follow.
void check_dynamics(const Model& model);

}  // namespace shoal
