#include "host/data/time_axis.hpp"

#include <boost/algorithm/string.hpp>
#include <fmt/format.h>

#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

/// A date as a spreadsheet may write it, 21/01/1978 or 1/21/1978, read with the day or the month first.
std::optional<double> date_in(std::string_view cell, bool is_day_first) {
  if (const std::optional<double> iso = parse_date(cell)) return iso;
  const std::size_t space = std::min(cell.find(' '), cell.size());
  std::vector<std::string> parts;
  boost::split(parts, std::string(cell.substr(0, space)), boost::is_any_of("/.-"));
  if (parts.size() != 3) return std::nullopt;
  if (parts[0].size() != 4) parts = {parts[2], parts[is_day_first ? 1 : 0], parts[is_day_first ? 0 : 1]};
  return parse_date(fmt::format("{}{}", fmt::join(parts, "-"), cell.substr(space)));
}

/// 1 if the day comes first. The whole column must allow just one order, unless both give the same dates.
int order_of_dates(const Table& table, std::size_t column) {
  std::optional<std::size_t> ambiguous;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::optional<double> day_first = date_in(table.cell(row, column), true);
    const std::optional<double> month_first = date_in(table.cell(row, column), false);
    if (day_first.has_value() != month_first.has_value()) return day_first ? 1 : 0;
    if (!ambiguous && day_first != month_first) ambiguous = row;
  }
  if (!ambiguous) return 1;
  const std::string_view cell = table.cell(*ambiguous, column);
  table.fail(*ambiguous,
             fmt::format("column '{}' has '{}', which could be {} or {}; write dates in that form",
                         table.header()[column], cell, format_date(date_in(cell, true).value_or(0)),
                         format_date(date_in(cell, false).value_or(0))));
}

std::vector<double> read_dates(const Table& table, std::size_t column) {
  const bool is_day_first = table.convention(column, "dates", [&](const Table& whole) {
    return order_of_dates(whole, column);
  }) == 1;
  std::vector<double> days(table.rows());
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::string_view cell = table.cell(row, column);
    const std::optional<double> date = Table::is_missing(cell) ? NAN : date_in(cell, is_day_first);
    if (!date)
      table.fail(row,
                 fmt::format("column '{}' has '{}', which is not a date that exists, in the order of the "
                             "others; write 1978-01-21 or 1978-01-21 13:30, with no time zone but UTC",
                             table.header()[column], cell));
    days[row] = *date;
  }
  return days;
}

bool is_far_from_default_start(const Model& model, double earliest, double latest) {
  return model.time.kind == TimeAxis::unstated && !model.states.empty() && earliest > 1000 &&
         earliest > latest - earliest;
}

}  // namespace

Times grid_times(const Model& model, const std::vector<double>& grid) {
  const TimeAxis& axis = model.time;
  if (is_far_from_default_start(model, grid.front(), grid.back()))
    throw InputError(
        fmt::format("--times begins at {1}, far from the default start of 0; write 'time {0} from {1}' in "
                    "the model to start there, or 'time {0} from 0' if 0 is meant",
                    axis.column.text, grid.front()));
  if (axis.kind == TimeAxis::first)
    return {grid, grid.front(), {axis.column, TimeAxis::number, grid.front()}};
  return {grid, axis.kind == TimeAxis::date ? 0 : axis.start, axis};
}

Times read_times(const Model& model, const Table& table, std::size_t column) {
  const TimeAxis& axis = model.time;
  std::size_t first = 0;
  while (first < table.rows() && Table::is_missing(table.cell(first, column))) ++first;
  if (first == table.rows())
    return {std::vector<double>(table.rows(), NAN), axis.kind == TimeAxis::date ? 0 : axis.start, axis};

  const std::string_view sample = table.cell(first, column);
  const bool has_dates = axis.kind == TimeAxis::date || parse_date(sample.substr(0, 10)) ||
                         date_in(sample, true) || date_in(sample, false) ||
                         sample.find('/') != std::string_view::npos;
  Times times{has_dates ? read_dates(table, column) : table.numbers(column), axis.start};
  double earliest = HUGE_VAL;
  double latest = -HUGE_VAL;
  for (const double time : times.values) {
    earliest = std::fmin(earliest, time);
    latest = std::fmax(latest, time);
  }
  if (axis.kind == TimeAxis::first) times.start = earliest;
  times.axis = {axis.column, has_dates ? TimeAxis::date : TimeAxis::number, times.start};

  const std::string statement = fmt::format("time {} from", axis.column.text);
  if (has_dates) {
    if (axis.kind != TimeAxis::first && axis.kind != TimeAxis::date)
      table.fail(
          first,
          fmt::format("the times are dates, so the model needs a start: write '{0} first' or '{0} \"{1}\"'",
                      statement, sample));
    // Days since 1970 hold a time of day less exactly than their difference can.
    for (double& time : times.values) time = std::round((time - times.start) * 864e5) / 864e5;
    times.start = 0;
  } else if (is_far_from_default_start(model, earliest, latest)) {
    table.fail(
        first,
        fmt::format(
            "the times begin at {1}, far from the default start of 0; write '{0} first' in the model to "
            "start there, or '{0} 0' if 0 is meant",
            statement, earliest));
  }
  return times;
}

}  // namespace shoal
