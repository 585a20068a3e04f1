// A table matched to a model: the rows that are scored and the events between them, in the order of solving.
#pragma once

#include "host/data/table.hpp"
#include "host/graph/interpreter.hpp"
#include "host/model/model.hpp"
#include "shoal/results.hpp"

namespace shoal {

/// A fit keeps the rows that it scores. The others keep every row, and do without the observed columns.
enum class Use { fit, simulate, predict };

struct Schedule {
  struct Scored {
    std::vector<double> mask;     ///< 1 at the rows that the observation scores.
    std::vector<double> applies;  ///< 1 where its condition does not rule it out, with or without a value.
    std::size_t count = 0;
    std::size_t missing = 0;  ///< Cells dropped.
  };

  struct Slot {
    std::size_t place = 0;  ///< The parameter that fills it.
    bool is_owned = false;  ///< Whether this is the segment that adds its prior.
    std::optional<double> fixed;
  };

  /// What one solve covers. Its rows and events begin where the last one's end.
  struct Segment {
    std::size_t end_row = 0;
    std::size_t end_event = 0;
    std::vector<double> settings;
    std::vector<Slot> slots;  ///< Those of the model's that are not shared.
  };

  /// The values of one grouping's columns.
  struct Levels {
    SeriesLabels labels;
    std::vector<std::size_t> of_row;                   ///< For each row of the table.
    std::vector<std::vector<std::size_t>> companions;  ///< For each level, every grouping's at its first row.
    std::map<int, std::vector<double>> values;         ///< Of the columns that its priors use, at each level.
  };

  std::string file;
  std::vector<std::size_t> lines;       ///< The line in the file of each of the table's rows.
  std::vector<std::size_t> numbers;     ///< And its number among the file's rows, from 0.
  std::vector<std::size_t> table_rows;  ///< The table's row behind each row here.
  std::vector<double> order;            ///< Each row's place in the table or the grid.
  std::vector<std::size_t> series;      ///< Each row's, among `labels`.
  std::vector<std::size_t> occasions;
  std::vector<double> times;    ///< The model's t; NaN if it has none.
  std::vector<double> elapsed;  ///< Time since the segment's start.
  std::vector<std::vector<double>> columns;
  std::vector<Scored> scored;  ///< For each observation.

  std::vector<Segment> segments;
  std::map<int, std::vector<double>> events;  ///< By the numbers of their Op::column leaves.
  SeriesLabels labels;
  std::vector<Levels> levels;
  std::size_t doses = 0;
  bool has_given_rates = false;
  std::vector<std::string> notes;  ///< What is allowed, but may not be meant.
  TimeAxis axis;                   ///< With the start that the data settled.
  double start = 0;                ///< As the model's t.
  bool is_grid = false;            ///< Its rows are not those of a table.

  std::size_t rows() const { return table_rows.size(); }
  std::size_t observations() const;

  /// "file:line".
  std::string line_of(std::size_t row) const { return file + ":" + std::to_string(lines[table_rows[row]]); }
  /// Throws an InputError that names the row's line, or its time on a grid.
  [[noreturn]] void fail(std::size_t row, std::string_view message) const;
  /// Counts the table's rows from 1. NaN on a grid.
  double row_number(std::size_t row) const {
    return is_grid ? NAN : static_cast<double>(numbers[table_rows[row]] + 1);
  }
  std::vector<std::size_t> rows_in_table_order() const;
  /// A row's level in each grouping.
  std::vector<std::size_t> levels_at(std::size_t row) const;
  /// The rows that an observation scores, in that order.
  std::vector<std::size_t> scored_rows(std::size_t observation) const;

  /// Keeps these rows, in this order, as one segment.
  void select(const std::vector<std::size_t>& rows);

  /// The values of expressions of data at each row. `local` gives the Op::local leaf's.
  std::vector<std::vector<double>> at_rows(const std::vector<Expr>& expressions,
                                           std::span<const double> local = {}) const;
  std::vector<std::vector<double>> at_events(const std::vector<Expr>& expressions) const;

  /// 1 at the rows where the value of `root` depends on `leaf`: a branch not taken needs nothing.
  std::vector<double> needs(Expr root, Expr leaf) const;
  /// Calls `visit(row, column)` for each missing cell that `root` needs.
  void each_missing(Expr root, const std::function<void(std::size_t, int)>& visit) const;
  /// 1 at the rows where `root` needs a flow whose window does not lie after the start.
  std::vector<double> lacks_window(Expr root, const Flow& flow) const;
  /// Whether each row lacks a cell or a window that one of `roots` needs.
  std::vector<bool> lacks_inputs(const Model& model, const std::vector<Expr>& roots) const;
};

bool is_data(Expr x);
/// 0, 1, ..., count - 1.
std::vector<std::size_t> all_rows(std::size_t count);

/// The names of the columns that a table for this model should have.
std::vector<std::string> wanted_columns(const Model& model);

/// Throws InputError, naming the row and the statement, if the data do not suit the model. With a `grid` of
/// times, its rows are those, and any table gives the series, the doses and the inputs.
Schedule make_schedule(const Model& model, const Table* table, Use use, const std::vector<double>& grid = {});
inline Schedule make_schedule(const Model& model, const Table& table) {
  return make_schedule(model, &table, Use::fit);
}

/// A schedule with no rows, for a model without its data.
Schedule empty_schedule(const Model& model);

}  // namespace shoal
