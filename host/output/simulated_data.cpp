#include "host/output/simulated_data.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "host/graph/algebra.hpp"
#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

using graph::Op;

/// The value of `unknown` at which `expression` equals `value`, or nothing if it cannot be undone.
Expr solve_for(Expr unknown, Expr expression, Expr value) {
  if (expression == unknown || !value) return value;
  const Expr a = expression->operands.front();
  const Expr b = expression->operands.back();
  if (expression->op == Op::subtract && a->op == Op::log && b == log1p(-a->operands[0]))
    return solve_for(unknown, a->operands[0], inv_logit(value));
  const auto holds = [&](Expr x) { return std::ranges::binary_search(graph::reachable({x}), unknown); };
  const bool is_first = holds(a);
  if (expression->operands.size() > 1 && is_first == holds(b)) return {};
  const Expr other = is_first ? b : a;
  const auto undone = [&]() -> Expr {
    switch (expression->op) {
      case Op::add:
        return value - other;
      case Op::subtract:
        return is_first ? value + b : a - value;
      case Op::multiply:
        return value / other;
      case Op::divide:
        return is_first ? value * b : a / value;
      case Op::negate:
        return -value;
      case Op::log:
        return exp(value);
      case Op::log1p:
        return expm1(value);
      case Op::exp:
        return log(value);
      case Op::sqrt:
        return choose(less(value, 0), NAN, square(value));
      default:
        return {};
    }
  };
  return solve_for(unknown, is_first ? a : b, undone());
}

/// An observation's cell, from its draw in the Op::local leaf.
Expr cell_of(const Model& model, const Observation& observation) {
  if (!observation.column) return {};
  return solve_for(model.graph->leaf(Op::column, *observation.column), observation.observed,
                   model.graph->leaf(Op::local));
}

/// A column of the new table: its numbers where it has them, and otherwise the source's text.
struct NewColumn {
  std::string name;
  std::optional<std::size_t> source;
  std::vector<double> numbers;
};

class Writer {
 public:
  Writer(const Model& model, const Schedule& schedule, const Table* source)
      : model_(model), schedule_(schedule), source_(source) {
    if (schedule.is_grid && model.uses_time())
      columns_.push_back({model.time.column.text, {}, schedule.times});
    for (std::size_t k = 0; source != nullptr && k < source->header().size(); ++k)
      if (!schedule.is_grid) columns_.push_back({source->header()[k], k});
    if (model.uses_time() && schedule.axis.kind != TimeAxis::date)
      column(model.time.column.text).numbers = schedule.times;
    for (std::size_t k = 0; k < model.columns.size(); ++k) {
      const std::vector<double>& values = schedule.columns[k];
      if (std::ranges::all_of(values, [](double x) { return std::isnan(x); })) continue;
      NewColumn& copy = column(model.columns[k].name.text);
      if (!model.columns[k].text &&
          (schedule.is_grid || model.columns[k].interpolation == syntax::Interpolation::none))
        copy.numbers = values;
    }
    for (const syntax::Name& name : model.series) column(name.text);
    for (const auto& grouping : model.groupings)
      for (const syntax::Name& name : grouping) column(name.text);
    // Nothing simulated is censored.
    for (const Observation& observation : model.observations) {
      const auto fill_with = [&](Expr clause, double value) {
        if (clause && clause->op == Op::column)
          column(model.columns[clause->number].name.text).numbers.assign(schedule.rows(), value);
      };
      fill_with(observation.censored, 0);
      fill_with(observation.limit, NAN);
    }
  }

  void fill(const Matrix& draws) {
    for (const Observation& observation : model_.observations)
      column_of(observation).numbers.assign(schedule_.rows(), NAN);
    for (std::size_t k = 0; k < model_.observations.size(); ++k) {
      const Observation& observation = model_.observations[k];
      const Vector drawn = draws.row(static_cast<Index>(k));
      const std::vector<double> cells =
          schedule_.at_rows({cell_of(model_, observation)}, {drawn.data(), schedule_.rows()})[0];
      std::vector<double>& numbers = column_of(observation).numbers;
      for (std::size_t row = 0; row < cells.size(); ++row)
        if (schedule_.scored[k].applies[row] != 0 && std::isfinite(cells[row]) &&
            contains(observation.law.family->support, drawn[static_cast<Index>(row)]))
          numbers[row] = cells[row];
    }
  }

  CsvWriter write() const {
    CsvWriter csv;
    for (const NewColumn& column : columns_) csv.add(column.name);
    csv.end_row();
    for (const std::size_t row : schedule_.rows_in_table_order()) {
      for (const NewColumn& column : columns_) {
        const bool is_date =
            schedule_.is_grid && schedule_.axis.kind == TimeAxis::date && &column == columns_.data();
        if (is_date) {
          csv.add(format_date(schedule_.axis.start + column.numbers[row]));
        } else if (!column.numbers.empty()) {
          csv.add(column.numbers[row]);
        } else {
          const std::string text(source_->cell(schedule_.table_rows[row], column.source.value_or(0)));
          text.starts_with('-') && parse_number(text) ? csv.add(parse_number(text).value_or(NAN))
                                                      : csv.add(text);
        }
      }
      csv.end_row();
    }
    return csv;
  }

 private:
  NewColumn& column(const std::string& name) {
    const std::optional<std::size_t> place = source_ != nullptr ? source_->find(name) : std::nullopt;
    const auto found = std::ranges::find_if(columns_, [&](const NewColumn& known) {
      return known.name == name || (place && known.source == place);
    });
    return found != columns_.end() ? *found : columns_.emplace_back(NewColumn{name, place});
  }

  NewColumn& column_of(const Observation& observation) {
    return column(model_.columns[observation.column.value_or(0)].name.text);
  }

  const Model& model_;
  const Schedule& schedule_;
  const Table* source_;
  std::vector<NewColumn> columns_;
};

}  // namespace

void SimulatedData::save(const std::filesystem::path& folder) const {
  table.save(folder / "simulated.csv");
  truth.save(folder / "truth.csv");
}

void require_writable_data(const Model& model, const Schedule& schedule) {
  if (model.observations.empty())
    throw InputError(
        fmt::format("{}: --csv writes what is observed, so add a line such as 'observe y ~ normal(x, "
                    "sigma)'. The states are in bands.csv without it",
                    model.source.name));
  for (const Observation& observation : model.observations) {
    if (!cell_of(model, observation))
      model.source.fail(
          observation.observed_place,
          "--csv cannot work back from this expression to a column; observe a column, or its log, "
          "root, logit, sum or product");
    std::vector<Expr> inputs = observation.law.arguments;
    for (const Expr leaf : leaves_of({observation.condition, observation.observed}, Op::column))
      if (leaf->number != observation.column) inputs.push_back(leaf);
    bool lacks_cells = !model.doses.empty() || !model.inputs().empty();
    for (const Expr input : inputs)
      schedule.each_missing(input, [&](std::size_t, int) { lacks_cells = true; });
    if (schedule.is_grid && lacks_cells)
      model.source.fail(observation.place,
                        "this observation needs doses or columns that a grid of times does not have; for "
                        "--csv, give a table of the rows to simulate in place of --times");
  }
}

std::optional<SimulatedData> draw_data_set(Simulator& simulator, const Origin& origin, Index tries,
                                           const Table* source, const NamedValues& set) {
  const Model& model = simulator.model();
  const Simulator::Sample sample = simulator.sample(origin, tries);
  for (Index k = 0; k < tries; ++k) {
    const Matrix by_row =
        Vector(sample.outputs.row(k))
            .reshaped(OutputLayout(model, kernel::no_extras).per_row, simulator.schedule().rows());
    if (!by_row.topRows(std::ssize(model.states)).allFinite()) continue;
    Writer writer(model, simulator.schedule(), source);
    writer.fill(by_row.bottomRows(std::ssize(model.observations)));
    SimulatedData data{writer.write(), {}, sample.variables.row(k)};
    data.truth.add("name", "value").end_row();
    for (Index i = 0; i < std::ssize(model.parameters); ++i)
      data.truth.add(model.parameters[i].name.text, data.variables[i]).end_row();
    for (const auto& [name, value] : set) data.truth.add(name, value).end_row();
    return data;
  }
  return std::nullopt;
}

}  // namespace shoal
