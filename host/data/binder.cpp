// Matches a table to a model: finds its columns, and picks the rows that are wanted.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "host/data/groups.hpp"
#include "host/data/scoring.hpp"
#include "host/data/series.hpp"
#include "host/data/time_axis.hpp"
#include "host/data/timeline.hpp"
#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

using graph::Op;

/// A grid's rows come after any dose at their time.
constexpr double first_grid_order = 1e15;

class Binder {
 public:
  Binder(const Model& model, const Table& table, Use use, const std::vector<double>& grid)
      : model_(model), table_(table), use_(use), grid_(grid), schedule_(empty_schedule(model)) {}

  Schedule bind() && {
    check_names();
    schedule_.file = table_.name();
    schedule_.lines = table_.lines();
    schedule_.numbers = table_.numbers();
    schedule_.table_rows = all_rows(table_.rows());
    schedule_.order.resize(table_.rows());
    std::iota(schedule_.order.begin(), schedule_.order.end(), 1);
    note_unused_columns();
    read_series();
    read_columns();
    read_course();
    read_groupings();
    if (!grid_.empty()) move_to_grid();
    const std::vector<bool> is_observable =
        grid_.empty() ? course_.dosing.is_observable : std::vector(schedule_.rows(), true);
    for (std::size_t k = 0; k < model_.observations.size(); ++k)
      schedule_.scored[k] = score_rows(model_, model_.observations[k], schedule_, use_, is_observable);
    keep_wanted_rows();
    arrange(model_, course_, schedule_);
    check_subscripts(model_, schedule_);
    for (std::size_t k = 0; k < model_.observations.size(); ++k)
      check_rows(model_, model_.observations[k], schedule_, schedule_.scored[k]);
    if (use_ != Use::fit && schedule_.rows() == 0)
      throw InputError(fmt::format("{}: there is no row to predict at", table_.name()));
    return std::move(schedule_);
  }

 private:
  std::size_t find(const syntax::Name& name) const {
    if (const auto column = table_.find(name.text)) return *column;
    std::string hint = suggestion(name.text, table_.header());
    if (!std::ranges::all_of(table_.header(),
                             [](const std::string& heading) { return composed(heading).has_value(); }))
      hint = fmt::format(", and its header is not UTF-8 text; {}", Table::how_to_decode);
    if (hint.empty()) hint = fmt::format("; its columns are: {}", fmt::join(table_.header(), ", "));
    const std::string message = fmt::format("{} has no column '{}'{}", table_.name(), name.text, hint);
    if (name.place.end > 0) model_.source.fail(name.place, message);
    throw InputError(message + "\nName the time column in the model with 'time COLUMN'.");
  }

  void check_names() const {
    for (const syntax::Name& name : model_.declared_columns)
      if (grid_.empty()) find(name);
    for (const syntax::Name& name : model_.shadowing)
      if (std::ranges::count(table_.header(), name.text) > 0)
        model_.source.fail(name.place,
                           fmt::format("'{}' could be the model's definition or the column of {}; rename the "
                                       "definition, and use the name that you mean",
                                       name.text, table_.name()));
    if (!table_.find("amt") || model_.states.empty()) return;
    if (std::ranges::count(wanted_columns(model_), "amt", folded) == 0)
      throw InputError(
          fmt::format("{}: the model ignores the column 'amt', so its doses would be lost; say which state "
                      "they go to, as in 'dose {}'",
                      table_.name(), model_.states[0].name));
  }

  void note_unused_columns() {
    const std::vector<std::string> wanted = wanted_columns(model_);
    for (std::size_t column = 0; column < table_.header().size(); ++column) {
      const std::string& heading = table_.header()[column];
      const std::string name = folded(heading);
      if (std::ranges::count(wanted, name, folded) > 0) continue;
      const bool varies = std::ranges::any_of(schedule_.table_rows, [&](std::size_t row) {
        return table_.cell(row, column) != table_.cell(0, column);
      });
      if ((name == "id" || name == "subject") && varies && !model_.states.empty())
        schedule_.notes.push_back(
            fmt::format("The model does not use column '{0}', so its values share one trajectory; 'series "
                        "{0}' gives each its own.",
                        heading));
      if (name == "mdv" && varies && model_.doses.empty())
        schedule_.notes.push_back(fmt::format(
            "Without a 'dose' statement, column '{0}' is not read; observe with 'if {0} == 0'.", heading));
      if (name == "cens" && varies)
        schedule_.notes.push_back(fmt::format(
            "The model does not use column '{0}'; observe with 'censored {0}' if it marks censored rows.",
            heading));
      if (std::ranges::count(model_.constants, heading) > 0)
        schedule_.notes.push_back(
            fmt::format("Column '{0}' is not used: the model's constant of that name is. Change that with "
                        "--set, or declare 'data {0}'.",
                        heading));
    }
  }

  std::vector<std::size_t> find_all(const std::vector<syntax::Name>& names) const {
    std::vector<std::size_t> columns(names.size());
    std::ranges::transform(names, columns.begin(), [&](const syntax::Name& name) { return find(name); });
    return columns;
  }

  void read_series() {
    Grouping grouping = group_rows(table_, find_all(model_.series));
    schedule_.labels = std::move(grouping.labels);
    schedule_.series = std::move(grouping.of_row);
  }

  void read_groupings() {
    std::vector<std::vector<std::size_t>> columns;
    for (const std::vector<syntax::Name>& names : model_.groupings) columns.push_back(find_all(names));
    read_levels(model_, table_, columns, schedule_);
    for (const Schedule::Levels& levels : schedule_.levels) {
      std::map<std::size_t, std::size_t> of_series;
      for (std::size_t row = 0; row < table_.rows() && !grid_.empty(); ++row)
        if (of_series.try_emplace(schedule_.series[row], levels.of_row[row]).first->second !=
            levels.of_row[row])
          table_.fail(row, fmt::format("column '{0}' changes within a series, so --times cannot say which "
                                       "value to use; add 'series {0}' to the model, or give a table of rows",
                                       fmt::join(levels.labels.columns, ", ")));
    }
  }

  void read_course() {
    course_.dosing = read_dosing(model_, table_, schedule_);
    schedule_.occasions = course_.dosing.occasion_of_row;
    for (const Occasion& occasion : course_.dosing.occasions)
      for (const Dose& dose : occasion.doses)
        schedule_.doses += 1 + static_cast<std::size_t>(dose.additional);
    const bool interpolates = std::ranges::any_of(model_.columns, [](const Column& column) {
      return column.interpolation != syntax::Interpolation::none;
    });
    if (!model_.uses_time() || (model_.doses.empty() && model_.equation_columns().empty() && !interpolates))
      return;
    course_.table = schedule_;
    course_.interpolate(model_);
    schedule_.columns = course_.table.columns;
  }

  void read_columns() {
    std::vector<Expr> roots = model_.row_expressions();
    std::vector<Expr> essential = model_.dose_expressions();
    for (const int column : model_.equation_columns())
      essential.push_back(model_.graph->leaf(Op::column, column));
    for (int grouping = 0; grouping < std::ssize(model_.groupings); ++grouping)
      for (const Expr leaf : leaves_of(model_.level_expressions(grouping), Op::setting))
        if (leaf->number >= first_column_setting)
          essential.push_back(model_.graph->leaf(Op::column, leaf->number - first_column_setting));
    essential = leaves_of(essential, Op::column);
    roots.insert(roots.end(), essential.begin(), essential.end());
    bool needs_times = grid_.empty() || !model_.doses.empty();
    for (const Expr leaf : leaves_of(roots, Op::column)) {
      const Column& column = model_.columns[leaf->number];
      const bool is_observed = is_observed_column(leaf->number);
      const bool is_optional =
          use_ != Use::fit &&
          (is_observed || (!grid_.empty() && !std::ranges::binary_search(essential, leaf)));
      if (is_optional &&
          (!table_.find(column.name.text) || (is_observed && (use_ == Use::simulate || !grid_.empty())))) {
        schedule_.columns[leaf->number].assign(table_.rows(), NAN);
        continue;
      }
      needs_times = needs_times || column.interpolation != syntax::Interpolation::none;
      schedule_.columns[leaf->number] =
          column.text ? matches(column, *column.text) : table_.numbers(find(column.name));
    }
    schedule_.elapsed.assign(table_.rows(), 0);
    schedule_.times.assign(table_.rows(), NAN);
    if (model_.uses_time() &&
        (needs_times || (model_.time.kind == TimeAxis::first && table_.find(model_.time.column.text)))) {
      set_times(read_times(model_, table_, find(model_.time.column)));
    } else if (model_.uses_time()) {
      set_times(grid_times(model_, grid_));
      schedule_.times.assign(table_.rows(), NAN);
    }
  }

  void set_times(const Times& times) {
    schedule_.start = schedule_.segments[0].settings[start_time] = times.start;
    schedule_.axis = times.axis;
    schedule_.times = schedule_.elapsed = times.values;
    for (double& time : schedule_.elapsed) time -= times.start;
  }

  /// Whether a column only records what was observed, or how that was censored.
  bool is_observed_column(int column) const {
    const auto records = [&](const Observation& observation) {
      std::vector<Expr> clauses{observation.censored, observation.limit};
      std::erase_if(clauses, [](Expr x) { return !x; });
      return observation.column == column ||
             std::ranges::count(graph::reachable(clauses), model_.graph->leaf(Op::column, column)) > 0;
    };
    return std::ranges::any_of(model_.observations, records) &&
           std::ranges::count(model_.declared_columns, model_.columns[column].name.text,
                              &syntax::Name::text) == 0;
  }

  /// Each occasion gets the times that fall in it. A column keeps its value if that is the same in the whole
  /// series.
  void move_to_grid() {
    const std::size_t count = schedule_.labels.values.size();
    std::vector<std::size_t> first_rows(count);
    std::vector<std::vector<double>> constants(model_.columns.size(), std::vector<double>(count, NAN));
    for (std::size_t row = table_.rows(); row-- > 0;) first_rows[schedule_.series[row]] = row;
    for (std::size_t k = 0; k < constants.size(); ++k) {
      std::vector<bool> varies(count);
      for (std::size_t row = 0; row < schedule_.columns[k].size(); ++row) {
        const std::size_t series = schedule_.series[row];
        const double cell = schedule_.columns[k][row];
        varies[series] = varies[series] || std::abs(cell - constants[k][series]) > 0;
        if (!std::isnan(cell)) constants[k][series] = varies[series] ? NAN : cell;
      }
    }
    schedule_.select({});
    schedule_.is_grid = true;
    const std::vector<Occasion>& occasions = course_.dosing.occasions;
    std::vector<std::size_t> numbers = all_rows(occasions.size());
    std::ranges::stable_sort(numbers, {}, [&](std::size_t number) { return occasions[number].series; });
    for (const std::size_t number : numbers) {
      const Occasion& occasion = occasions[number];
      for (const double time : grid_) {
        if (time >= occasion.end || (time < occasion.start && number != occasion.series)) continue;
        schedule_.order.push_back(first_grid_order + static_cast<double>(schedule_.rows()));
        schedule_.table_rows.push_back(first_rows[occasion.series]);
        schedule_.series.push_back(occasion.series);
        schedule_.occasions.push_back(number);
        schedule_.times.push_back(time);
        schedule_.elapsed.push_back(model_.uses_time() ? time - schedule_.start : 0);
        for (int k = 0; k < std::ssize(constants); ++k)
          schedule_.columns[k].push_back(course_.knots.contains({occasion.era, k})
                                             ? course_.input_at(occasion, k, time)
                                             : constants[k][occasion.series]);
      }
    }
  }

  std::vector<double> matches(const Column& column, const std::string& text) const {
    const std::size_t number = find(column.name);
    const auto match = [&](std::size_t row, std::string_view cell) -> double {
      if (!composed(cell))
        table_.fail(row,
                    fmt::format("column '{}' is not UTF-8 text; {}", column.name.text, Table::how_to_decode));
      if (composed(cell) == composed(text)) return 1;
      if (folded(cell) == folded(text))
        table_.fail(row,
                    fmt::format("column '{}' has '{}', which differs only in case from the model's \"{}\"",
                                column.name.text, cell, text));
      return Table::is_missing(cell) ? NAN : 0;
    };
    std::map<std::string_view, double> seen;
    std::vector<double> values(table_.rows());
    for (std::size_t row = 0; row < values.size(); ++row) {
      const auto [entry, is_new] = seen.try_emplace(table_.cell(row, number));
      if (is_new) entry->second = match(row, entry->first);
      values[row] = entry->second;
    }
    if (use_ != Use::predict && !seen.empty() && std::ranges::count(values, 1) == 0) {
      std::vector<std::string_view> cells;
      for (auto entry = seen.begin(); entry != seen.end() && cells.size() < 10; ++entry)
        cells.push_back(entry->first);
      throw InputError(
          fmt::format("{}: no row has \"{}\" in column '{}', which {} compares with it; the column has: {}",
                      table_.name(), text, column.name.text, model_.source.name, fmt::join(cells, ", ")));
    }
    return values;
  }

  bool is_scored(std::size_t row) const {
    return std::ranges::any_of(schedule_.scored,
                               [&](const Schedule::Scored& scored) { return scored.mask[row] != 0; });
  }

  void keep_wanted_rows() {
    // In a table of observed values, a row that has none may go without a prediction.
    const bool has_values = schedule_.observations() > 0;
    std::vector<std::size_t> rows = all_rows(schedule_.rows());
    std::erase_if(rows, [&](std::size_t row) {
      const bool is_spare = (use_ == Use::fit || has_values) && !is_scored(row);
      const double start = course_.dosing.occasions[schedule_.occasions[row]].start;
      const bool is_early = !model_.states.empty() && schedule_.times[row] < start;
      const bool has_no_time = std::isnan(schedule_.elapsed[row]);
      if (has_no_time && !is_spare)
        schedule_.fail(row, fmt::format("column '{}' is missing", model_.time.column.text));
      if (is_early && !is_spare)
        schedule_.fail(row, fmt::format("the time is before the start, {}; write 'time {} from first' in the "
                                        "model, or an earlier start",
                                        start, model_.time.column.text));
      return is_spare && (use_ == Use::fit || is_early || has_no_time);
    });
    schedule_.select(rows);
  }

  const Model& model_;
  const Table& table_;
  Use use_;
  const std::vector<double>& grid_;
  Schedule schedule_;
  Course course_;
};

}  // namespace

Schedule make_schedule(const Model& model, const Table* table, Use use, const std::vector<double>& grid) {
  if (!grid.empty() && !model.uses_time())
    throw InputError(
        fmt::format("--times: {} does not use t; give a table of the rows to predict at", model.source.name));
  if (table != nullptr) return Binder(model, *table, use, grid).bind();
  if (model.uses_time() && grid.empty())
    throw InputError(fmt::format("{}: give the times to simulate, with --times START:STOP:STEP or as a table",
                                 model.source.name));
  for (const int column : model.equation_columns())
    model.source.fail(model.columns[column].name.place,
                      "the equations need this column; give a table that has it");
  if (!model.doses.empty())
    model.source.fail(model.doses[0].place, "give a table of the doses, with columns for the time and 'amt'");
  if (!model.groupings.empty())
    model.source.fail(model.groupings[0][0].place, "give a table with this column, which lists the groups");
  if (!model.series.empty())
    model.source.fail(model.series[0].place, "give a table with this column, which lists the series");
  if (grid.empty() && !model.declared_columns.empty())
    model.source.fail(model.declared_columns[0].place,
                      "give a table with this column, to simulate at its rows");
  const std::vector<double> times = grid.empty() ? std::vector<double>{NAN} : grid;
  return Binder(model, Table("", "none\n", {}), use, times).bind();
}

}  // namespace shoal
