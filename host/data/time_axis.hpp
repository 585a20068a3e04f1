// Reads a table's time column, as numbers or dates, and settles the start time.
#pragma once

#include "host/data/table.hpp"
#include "host/model/model.hpp"

namespace shoal {

struct Times {
  std::vector<double> values;  ///< The model's `t` at each row of the table; NaN where it is missing.
  double start = 0;
  TimeAxis axis;  ///< With `first` replaced by what it turned out to be.
};

Times read_times(const Model& model, const Table& table, std::size_t column);

/// The start for a grid of times, where no table has settled it.
Times grid_times(const Model& model, const std::vector<double>& grid);

}  // namespace shoal
