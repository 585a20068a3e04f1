// A table matched to a model: the rows that are scored, in time order, with everything checked.
#pragma once

#include "host/data/table.hpp"
#include "host/graph/interpreter.hpp"
#include "host/model/model.hpp"

namespace shoal {

struct Schedule {
  struct Scored {
    std::vector<double> mask;  ///< 1 at the rows that the observation scores.
    std::size_t count = 0;
    std::size_t missing = 0;  ///< Cells dropped.
  };

  std::string file;
  std::vector<std::size_t> lines;       ///< The line in the file of each of the table's rows.
  std::vector<std::size_t> table_rows;  ///< The table's row behind each row here.
  std::vector<double> elapsed;          ///< Time since the start.
  std::vector<std::vector<double>> columns;
  std::vector<Scored> scored;  ///< For each observation.
  std::vector<double> settings;
  std::vector<std::string> notes;  ///< What is allowed, but may not be meant.

  std::size_t rows() const { return table_rows.size(); }
  double start() const { return settings[start_time]; }
  std::size_t observations() const;
  /// "file:line".
  std::string line_of(std::size_t row) const { return file + ":" + std::to_string(lines[table_rows[row]]); }

  /// The values of expressions of data at each row.
  std::vector<std::vector<double>> at_rows(const std::vector<Expr>& expressions) const;
};

/// The names of the columns that a table for this model should have.
std::vector<std::string> wanted_columns(const Model& model);

/// Throws InputError, naming the row and the statement, if the data do not suit the model.
Schedule make_schedule(const Model& model, const Table& table);

/// A schedule with no rows, for a model without its data.
Schedule empty_schedule(const Model& model);

}  // namespace shoal
