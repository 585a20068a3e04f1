// Shares a schedule's rows out among solves, and lists the events that each solve meets.
#pragma once

#include "host/data/dose_records.hpp"
#include "host/data/knots.hpp"

namespace shoal {

/// What a table says of the course of its series, apart from the rows that are wanted.
struct Course {
  Schedule table;  ///< Every row, in the table's order, if any doses or equations need its columns.
  Dosing dosing;
  std::map<std::pair<std::size_t, int>, Knots> knots;  ///< By era and column.

  /// Reads the knots of the interpolated columns, and fills those columns' missing cells.
  void interpolate(const Model& model);
  double input_at(const Occasion& occasion, int column, double time) const;
};

/// Puts the rows in the order of solving, and fills in the segments and their events.
void arrange(const Model& model, const Course& course, Schedule& schedule);

}  // namespace shoal
