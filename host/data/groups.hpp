// Parameters for each value of a column: their levels in a table, and the model's whole list of parameters.
#pragma once

#include "host/data/schedule.hpp"

namespace shoal {

/// Fills in the levels of each grouping. `rows` is the whole table, and `columns` gives each grouping's in
/// it.
void read_levels(const Model& model, const Table& table, const std::vector<std::vector<std::size_t>>& columns,
                 Schedule& rows);

/// Gives the model a parameter for each slot and level, less those that `fixed` sets, and tells each segment
/// which are its own. A level that has no rows gets an empty segment, for its prior.
void expand_groups(Model& model, Schedule& schedule, const NamedValues& fixed = {});

}  // namespace shoal
