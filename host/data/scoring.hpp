// Which rows each observation scores, and whether their values suit it.
#pragma once

#include "host/data/schedule.hpp"

namespace shoal {

/// `is_observable` is false at the rows that are doses or other events.
Schedule::Scored score_rows(const Model& model, const Observation& observation, const Schedule& schedule,
                            Use use, const std::vector<bool>& is_observable);

/// Throws InputError at the first row that the observation cannot have produced, or cannot predict.
void check_rows(const Model& model, const Observation& observation, const Schedule& schedule,
                const Schedule::Scored& scored);

/// Throws InputError if the data, or a time that is solved for, put a subscript out of its range.
void check_subscripts(const Model& model, const Schedule& schedule);

}  // namespace shoal
