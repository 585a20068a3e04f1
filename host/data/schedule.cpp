#include "host/data/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "host/data/time_axis.hpp"
#include "host/graph/algebra.hpp"
#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

using graph::Op;

bool is_data(Expr x) { return x.depends_only(graph::on_column | graph::on_setting | graph::on_time); }

/// 1 at the rows where the value of `root` depends on `column`: a branch not taken needs nothing.
Expr needs(Expr root, Expr column) {
  std::map<Expr, Expr> needed;
  for (const Expr x : graph::reachable({root})) {
    Expr any = root.graph().literal(x == column ? 1 : 0);
    for (const Expr operand : x->operands) any = node(Op::max, any, needed[operand]);
    if (x->op == Op::choose && is_data(x->operands[0]))
      any = choose(needed[x->operands[0]], 1.0,
                   choose(x->operands[0], needed[x->operands[1]], needed[x->operands[2]]));
    needed[x] = any;
  }
  return needed[root];
}

class Binder {
 public:
  Binder(const Model& model, const Table& table, Use use, const std::vector<double>& grid)
      : model_(model), table_(table), use_(use), grid_(grid), schedule_(empty_schedule(model)) {}

  Schedule bind() && {
    check_names();
    schedule_.file = table_.name();
    schedule_.lines = table_.lines();
    schedule_.table_rows.resize(table_.rows());
    std::iota(schedule_.table_rows.begin(), schedule_.table_rows.end(), 0);
    note_pooled_subjects();
    read_columns();
    if (!grid_.empty()) move_to_grid();
    for (std::size_t k = 0; k < model_.observations.size(); ++k)
      schedule_.scored[k] = score(model_.observations[k]);
    keep_scored_rows();
    fix_equation_columns();
    for (std::size_t k = 0; k < model_.observations.size(); ++k)
      check_values(model_.observations[k], schedule_.scored[k]);
    if (use_ != Use::fit && schedule_.rows() == 0)
      throw InputError(fmt::format("{}: there is no row to predict at", table_.name()));
    return std::move(schedule_);
  }

 private:
  std::size_t find(const syntax::Name& name) const {
    if (const auto column = table_.find(name.text)) return *column;
    std::string hint = suggestion(name.text, table_.header());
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
      throw InputError(fmt::format(
          "{}: the model ignores the column 'amt', so its doses would be lost; dose records are not "
          "supported yet",
          table_.name()));
  }

  void note_pooled_subjects() {
    for (std::size_t column = 0; column < table_.header().size() && !model_.states.empty(); ++column) {
      const std::string name = folded(table_.header()[column]);
      if ((name != "id" && name != "subject") || std::ranges::count(wanted_columns(model_), name, folded) > 0)
        continue;
      if (std::ranges::any_of(schedule_.table_rows, [&](std::size_t row) {
            return table_.cell(row, column) != table_.cell(0, column);
          }))
        schedule_.notes.push_back(
            fmt::format("The model does not use column '{}', so all rows share one trajectory.",
                        table_.header()[column]));
    }
  }

  void read_columns() {
    std::vector<Expr> roots = model_.row_expressions();
    for (const Expr setting : leaves_of(model_.equation_expressions(), Op::setting))
      if (setting->number >= first_column_setting)
        roots.push_back(model_.graph->leaf(Op::column, setting->number - first_column_setting));
    for (const Expr leaf : leaves_of(roots, Op::column)) {
      const Column& column = model_.columns[leaf->number];
      const bool is_observed = is_observed_column(leaf->number);
      const bool is_optional =
          use_ != Use::fit && (is_observed || (!grid_.empty() && !feeds_equations(leaf->number)));
      if (is_optional &&
          (!table_.find(column.name.text) || (is_observed && (use_ == Use::simulate || !grid_.empty())))) {
        schedule_.columns[leaf->number].assign(table_.rows(), NAN);
        continue;
      }
      schedule_.columns[leaf->number] =
          column.text ? matches(column, *column.text) : table_.numbers(find(column.name));
    }
    schedule_.elapsed.assign(table_.rows(), 0);
    schedule_.times.assign(table_.rows(), NAN);
    if (model_.uses_time() &&
        (grid_.empty() || (model_.time.kind == TimeAxis::first && table_.find(model_.time.column.text))))
      set_times(read_times(model_, table_, find(model_.time.column)));
  }

  void set_times(const Times& times) {
    schedule_.settings[start_time] = times.start;
    schedule_.axis = times.axis;
    schedule_.times = schedule_.elapsed = times.values;
    for (double& time : schedule_.elapsed) time -= times.start;
  }

  bool is_observed_column(int column) const {
    return std::ranges::count(model_.observations, column, &Observation::column) > 0 &&
           std::ranges::count(model_.declared_columns, model_.columns[column].name.text,
                              &syntax::Name::text) == 0;
  }

  bool feeds_equations(int column) const {
    return std::ranges::count(leaves_of(model_.equation_expressions(), Op::setting),
                              first_column_setting + column, [](Expr x) { return x->number; }) > 0;
  }

  /// A column that does not vary keeps its value on the grid.
  void move_to_grid() {
    fix_equation_columns();
    for (std::vector<double>& values : schedule_.columns)
      values.assign(
          grid_.size(),
          !values.empty() && std::ranges::count(values, values[0]) == std::ssize(values) ? values[0] : NAN);
    set_times(schedule_.axis.kind == TimeAxis::first || model_.time.kind != TimeAxis::first
                  ? grid_times(model_, grid_)
                  : Times{grid_, schedule_.start(), schedule_.axis});
    schedule_.table_rows.assign(grid_.size(), 0);
    schedule_.is_grid = true;
    if (!model_.uses_time()) schedule_.elapsed = {0};
  }

  std::vector<double> matches(const Column& column, const std::string& text) const {
    const std::size_t number = find(column.name);
    const auto match = [&](std::size_t row, std::string_view cell) -> double {
      if (!composed(cell))
        table_.fail(
            row, fmt::format("column '{}' is not UTF-8 text; save the file as CSV UTF-8", column.name.text));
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

  std::string statement(const Observation& observation) const {
    return fmt::format("{} ({})", observation.law.family->name, model_.source.line_of(observation.place));
  }

  [[noreturn]] void fail(std::size_t row, std::string_view message) const {
    if (schedule_.is_grid) throw InputError(fmt::format("--times: at {}, {}", schedule_.times[row], message));
    table_.fail(schedule_.table_rows[row], message);
  }

  void require_cells(Expr root, const Observation& observation, const std::vector<double>& mask) const {
    schedule_.each_missing(root, [&](std::size_t row, int column) {
      const std::string& name = model_.columns[column].name.text;
      if (mask[row] != 0)
        fail(row, fmt::format("column '{}' is missing, but {} needs it", name, statement(observation)));
    });
  }

  Schedule::Scored score(const Observation& observation) const {
    std::vector<double> present(schedule_.rows(), use_ == Use::simulate || schedule_.is_grid ? 0 : 1);
    schedule_.each_missing(observation.observed, [&](std::size_t row, int) { present[row] = 0; });
    require_cells(observation.condition, observation, present);
    Schedule::Scored scored{schedule_.at_rows({observation.condition})[0]};
    scored.applies.resize(present.size());
    for (std::size_t row = 0; row < present.size(); ++row) {
      const bool applies = scored.mask[row] != 0;
      scored.applies[row] = applies ? 1 : 0;
      if (applies && present[row] != 0) {
        if (std::isnan(schedule_.elapsed[row]))
          fail(row, fmt::format("column '{}' is missing", model_.time.column.text));
        if (std::isnan(scored.mask[row]))
          fail(row, fmt::format("the condition of {} is not a number here", statement(observation)));
      }
      scored.mask[row] = applies ? present[row] : 0;
      if (applies) ++(present[row] != 0 ? scored.count : scored.missing);
    }
    return scored;
  }

  /// Whether a row may go without a prediction. In a table of observed values, one that has none may.
  bool is_spare(std::size_t row) const {
    return schedule_.observations() > 0 &&
           std::ranges::all_of(schedule_.scored,
                               [&](const Schedule::Scored& scored) { return scored.mask[row] == 0; });
  }

  void keep_scored_rows() {
    std::vector<std::size_t> rows(schedule_.rows());
    std::iota(rows.begin(), rows.end(), 0);
    std::erase_if(rows, [&](std::size_t row) {
      if (use_ != Use::fit && !is_spare(row) && std::isnan(schedule_.elapsed[row]))
        fail(row, fmt::format("column '{}' is missing", model_.time.column.text));
      const bool is_unusable = std::isnan(schedule_.elapsed[row]) ||
                               (!model_.states.empty() && schedule_.elapsed[row] < 0 && is_spare(row));
      return (use_ == Use::fit || is_unusable) &&
             std::ranges::all_of(schedule_.scored,
                                 [&](const Schedule::Scored& scored) { return scored.mask[row] == 0; });
    });
    if (!model_.states.empty())
      std::ranges::stable_sort(rows, {}, [&](std::size_t row) { return schedule_.elapsed[row]; });
    const auto reorder = [&]<class T>(std::vector<T>& values) {
      if (values.empty()) return;
      std::vector<T> kept(rows.size());
      std::ranges::transform(rows, kept.begin(), [&](std::size_t row) { return values[row]; });
      values = std::move(kept);
    };
    reorder(schedule_.elapsed);
    reorder(schedule_.times);
    reorder(schedule_.table_rows);
    std::ranges::for_each(schedule_.scored, reorder, &Schedule::Scored::applies);
    std::ranges::for_each(schedule_.columns, reorder);
    std::ranges::for_each(schedule_.scored, reorder, &Schedule::Scored::mask);
    if (!model_.states.empty() && !rows.empty() && schedule_.elapsed[0] < 0)
      fail(0, fmt::format("the time is before the start, {}; write 'time {} from first' in the model, "
                          "or an earlier start",
                          schedule_.start(), model_.time.column.text));
  }

  void fix_equation_columns() {
    for (const Expr setting : leaves_of(model_.equation_expressions(), Op::setting)) {
      if (setting->number < first_column_setting) continue;
      const std::vector<double>& values = schedule_.columns[setting->number - first_column_setting];
      const std::string& name = model_.columns[setting->number - first_column_setting].name.text;
      for (std::size_t row = 0; row < values.size(); ++row) {
        if (std::isnan(values[row]))
          fail(row, fmt::format("column '{}' is missing, but the equations need it", name));
        if (values[row] != values[0])
          fail(row, fmt::format("column '{}' changes here, and the equations use it; inputs that vary and "
                                "several series are "
                                "not supported yet",
                                name));
        schedule_.settings[setting->number] = values[0];
      }
    }
  }

  /// Fails at the first scored row where `value`, if it depends on data alone, fails `test`.
  void require(Expr value, const std::vector<double>& mask, const std::function<bool(double)>& test,
               const std::function<std::string(double)>& message) const {
    if (!is_data(value)) return;
    const std::vector<double> values = schedule_.at_rows({value})[0];
    for (std::size_t row = 0; row < values.size(); ++row)
      if (mask[row] != 0 && !test(values[row])) fail(row, message(values[row]));
  }

  void check_values(const Observation& observation, const Schedule::Scored& scored) const {
    const std::vector<double>& mask = scored.mask;
    const std::vector<double>& predicted =
        schedule_.observations() > 0 || schedule_.is_grid ? mask : scored.applies;
    const Distribution& family = *observation.law.family;
    const std::vector<Expr>& arguments = observation.law.arguments;
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      const Distribution::Argument& argument = family.arguments[k];
      require_cells(arguments[k], observation, predicted);
      require(
          arguments[k], mask, [&](double x) { return contains(argument.domain, x); },
          [&](double x) {
            return fmt::format("the {} of {} is {} here, but must be {}", argument.name,
                               statement(observation), x, describe(argument.domain));
          });
    }
    const Expr y = observation.observed;
    const std::string what = y->op == Op::column
                                 ? fmt::format("column '{}'", model_.columns[y->number].name.text)
                                 : fmt::format("'{}'", model_.source.at(observation.observed_place));
    const auto impossible = [&](double x) {
      return fmt::format("{} is {}, which {} cannot produce", what, x, statement(observation));
    };
    require(
        y, mask, [&](double x) { return contains(family.support, x); }, impossible);
    // Each of these gives the observed value where it is out of range, and NaN elsewhere.
    std::vector<Expr> out_of_range;
    if (family.is_box)
      out_of_range = {choose(less(y, arguments[0]), y, NAN), choose(less(arguments[1], y), y, NAN)};
    if (family.name == "binomial") out_of_range = {choose(less(arguments[0], y), y, NAN)};
    if (family.name == "beta") out_of_range = {choose(y * (1 - y), NAN, y)};
    for (const Expr value : out_of_range)
      require(
          value, mask, [](double x) { return std::isnan(x); }, impossible);
  }

  const Model& model_;
  const Table& table_;
  Use use_;
  const std::vector<double>& grid_;
  Schedule schedule_;
};

}  // namespace

std::size_t Schedule::observations() const {
  return std::accumulate(scored.begin(), scored.end(), std::size_t{0},
                         [](std::size_t sum, const Scored& s) { return sum + s.count; });
}

std::vector<std::size_t> Schedule::rows_in_table_order() const {
  std::vector<std::size_t> order(rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t row) { return table_rows[row]; });
  return order;
}

std::vector<std::size_t> Schedule::scored_rows(std::size_t observation) const {
  std::vector<std::size_t> order = rows_in_table_order();
  std::erase_if(order, [&](std::size_t row) { return scored[observation].mask[row] == 0; });
  return order;
}

void Schedule::each_missing(Expr root, const std::function<void(std::size_t, int)>& visit) const {
  for (const Expr leaf : leaves_of({root}, Op::column)) {
    const std::vector<double>& cells = columns[leaf->number];
    if (std::ranges::none_of(cells, [](double x) { return std::isnan(x); })) continue;
    const std::vector<double> needed = at_rows({needs(root, leaf)})[0];
    for (std::size_t row = 0; row < cells.size(); ++row)
      if (std::isnan(cells[row]) && needed[row] == 1) visit(row, leaf->number);
  }
}

std::vector<bool> Schedule::lacks_inputs(const std::vector<Expr>& roots) const {
  std::vector<bool> lacking(rows());
  for (const Expr root : roots) each_missing(root, [&](std::size_t row, int) { lacking[row] = true; });
  return lacking;
}

std::vector<std::vector<double>> Schedule::at_rows(const std::vector<Expr>& expressions,
                                                   std::span<const double> local) const {
  return interpret(expressions, rows(), [&](Op op, int number) -> std::span<const double> {
    if (op == Op::setting) return {&settings[number], 1};
    if (op == Op::local) return local;
    if (op == Op::time || number == elapsed_time_column) return elapsed;
    return number >= 0 ? columns[number] : scored[scored_column(0) - number].mask;
  });
}

std::vector<std::string> wanted_columns(const Model& model) {
  std::vector<std::string> names;
  if (model.uses_time()) names.push_back(model.time.column.text);
  for (const Column& column : model.columns) names.push_back(column.name.text);
  for (const syntax::Name& name : model.declared_columns) names.push_back(name.text);
  return names;
}

Schedule make_schedule(const Model& model, const Table* table, Use use, const std::vector<double>& grid) {
  if (!grid.empty() && !model.uses_time())
    throw InputError(
        fmt::format("--times: {} does not use t; give a table of the rows to predict at", model.source.name));
  if (table != nullptr) return Binder(model, *table, use, grid).bind();
  if (model.uses_time() && grid.empty())
    throw InputError(fmt::format("{}: give the times to simulate, with --times START:STOP:STEP or as a table",
                                 model.source.name));
  for (const Expr setting : leaves_of(model.equation_expressions(), Op::setting))
    if (setting->number >= first_column_setting)
      model.source.fail(model.columns[setting->number - first_column_setting].name.place,
                        "the equations need this column; give a table that has it");
  if (grid.empty() && !model.declared_columns.empty())
    model.source.fail(model.declared_columns[0].place,
                      "give a table with this column, to simulate at its rows");
  const std::vector<double> times = grid.empty() ? std::vector<double>{NAN} : grid;
  return Binder(model, Table("", "none\n", {}), use, times).bind();
}

Schedule empty_schedule(const Model& model) {
  Schedule schedule;
  schedule.axis = model.time;
  schedule.columns.resize(model.columns.size());
  schedule.scored.resize(model.observations.size());
  if (!model.observations.empty())
    for (const std::string& name : model.unobserved_parameters())
      schedule.notes.push_back(
          fmt::format("No observation depends on '{}', so its posterior is its prior.", name));
  schedule.settings.assign(first_column_setting + model.columns.size(), 0);
  schedule.settings[start_time] = model.time.kind == TimeAxis::number ? model.time.start : 0;
  return schedule;
}

}  // namespace shoal
