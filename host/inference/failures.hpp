// Why a model could not be evaluated, in words, with what to try.
#pragma once

#include "host/inference/target.hpp"

namespace shoal {

/// Completes "... failed because".
std::string_view cause_of(kernel::Status status);

/// Why the model failed at `points`, none of which is valid.
std::string explain_failure(Target& target, const Points& points);

}  // namespace shoal
