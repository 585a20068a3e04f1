// What the language's operators, functions and distribution calls mean in the graph.
#pragma once

#include "host/model/model.hpp"

namespace shoal {

/// An operator applied to one or two operands.
Expr apply_operator(std::string_view symbol, const std::vector<Expr>& operands);

bool is_builtin_function(std::string_view name);
std::vector<std::string> builtin_function_names();
Expr apply_function(const Source& source, const syntax::Expression& call, const std::vector<Expr>& arguments);

/// Matches a call's arguments, by position and by name, to its distribution's.
Law make_law(const Source& source, const syntax::Expression& call, const std::vector<Expr>& arguments);

}  // namespace shoal
