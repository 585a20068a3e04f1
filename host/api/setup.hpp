// Steps that the public functions share.
#pragma once

#include "host/inference/target.hpp"

namespace shoal {

/// Throws InputError, which gives the option, its value and the rule, unless `holds`.
void require_option(bool holds, std::string_view name, double value, std::string_view rule);

kernel::SolverSettings solver_settings(const Options& options);

std::vector<std::string> parameter_names(const Model& model);

}  // namespace shoal
