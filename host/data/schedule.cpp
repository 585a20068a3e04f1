#include "host/data/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "host/graph/algebra.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

using graph::Op;

/// Gives each setting at each record, of which the segments' `end` member says which are theirs.
class SettingsByRecord {
 public:
  SettingsByRecord(const std::vector<Schedule::Segment>& segments, std::size_t Schedule::Segment::*end)
      : segments_(segments), end_(end) {}

  std::span<const double> operator[](int number) {
    if (segments_.size() == 1) return {&segments_[0].settings[number], 1};
    std::vector<double>& values = expanded_[number];
    if (values.empty())
      for (const Schedule::Segment& segment : segments_)
        values.resize(segment.*end_, segment.settings[number]);
    return values;
  }

 private:
  const std::vector<Schedule::Segment>& segments_;
  std::size_t Schedule::Segment::*end_;
  std::map<int, std::vector<double>> expanded_;
};

}  // namespace

bool is_data(Expr x) { return x.depends_only(graph::on_column | graph::on_setting | graph::on_time); }

std::vector<std::size_t> all_rows(std::size_t count) {
  std::vector<std::size_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

std::size_t Schedule::observations() const {
  return std::accumulate(scored.begin(), scored.end(), std::size_t{0},
                         [](std::size_t sum, const Scored& s) { return sum + s.count; });
}

void Schedule::fail(std::size_t row, std::string_view message) const {
  throw InputError(is_grid ? fmt::format("--times: at {}, {}", times[row], message)
                           : fmt::format("{}: {}", line_of(row), message));
}

std::vector<std::size_t> Schedule::rows_in_table_order() const {
  std::vector<std::size_t> sorted = all_rows(rows());
  std::ranges::sort(sorted, {}, [&](std::size_t row) { return order[row]; });
  return sorted;
}

std::vector<std::size_t> Schedule::scored_rows(std::size_t observation) const {
  std::vector<std::size_t> sorted = rows_in_table_order();
  std::erase_if(sorted, [&](std::size_t row) { return scored[observation].mask[row] == 0; });
  return sorted;
}

std::vector<std::size_t> Schedule::levels_at(std::size_t row) const {
  std::vector<std::size_t> at(levels.size());
  std::ranges::transform(levels, at.begin(),
                         [&](const Levels& grouping) { return grouping.of_row[table_rows[row]]; });
  return at;
}

void Schedule::select(const std::vector<std::size_t>& rows) {
  const bool keeps_all = rows.size() == this->rows() && std::ranges::is_sorted(rows, std::less_equal{});
  const auto reorder = [&]<class T>(std::vector<T>& values) {
    if (values.empty() || keeps_all) return;
    std::vector<T> kept(rows.size());
    std::ranges::transform(rows, kept.begin(), [&](std::size_t row) { return values[row]; });
    values = std::move(kept);
  };
  for (auto* values : {&table_rows, &series, &occasions}) reorder(*values);
  for (auto* values : {&order, &times, &elapsed}) reorder(*values);
  std::ranges::for_each(columns, reorder);
  std::ranges::for_each(scored, reorder, &Scored::applies);
  std::ranges::for_each(scored, reorder, &Scored::mask);
  segments = {{rows.size(), 0, segments.front().settings}};
}

std::vector<double> Schedule::needs(Expr root, Expr leaf) const {
  std::map<Expr, Expr> needed;
  for (const Expr x : graph::reachable({root})) {
    Expr any = root.graph().literal(x == leaf ? 1 : 0);
    for (const Expr operand : x->operands) any = node(Op::max, any, needed[operand]);
    if (x != leaf && x->op == Op::choose && is_data(x->operands[0]))
      any = choose(needed[x->operands[0]], 1.0,
                   choose(x->operands[0], needed[x->operands[1]], needed[x->operands[2]]));
    needed[x] = any;
  }
  return at_rows({needed[root]})[0];
}

void Schedule::each_missing(Expr root, const std::function<void(std::size_t, int)>& visit) const {
  for (const Expr leaf : leaves_of({root}, Op::column)) {
    const std::vector<double>& cells = columns[leaf->number];
    if (std::ranges::none_of(cells, [](double x) { return std::isnan(x); })) continue;
    const std::vector<double> needed = needs(root, leaf);
    for (std::size_t row = 0; row < cells.size(); ++row)
      if (std::isnan(cells[row]) && needed[row] == 1) visit(row, leaf->number);
  }
}

std::vector<double> Schedule::lacks_window(Expr root, const Flow& flow) const {
  std::vector<double> lacking = needs(root, flow.value);
  const std::vector<double> has_window = at_rows({flow.has_window})[0];
  for (std::size_t row = 0; row < rows(); ++row)
    lacking[row] = lacking[row] == 1 && has_window[row] == 0 ? 1 : 0;
  return lacking;
}

std::vector<bool> Schedule::lacks_inputs(const Model& model, const std::vector<Expr>& roots) const {
  std::vector<bool> lacking(rows());
  for (const Expr root : roots) {
    each_missing(root, [&](std::size_t row, int) { lacking[row] = true; });
    for (const Flow& flow : model.flows) {
      const std::vector<double> early = lacks_window(root, flow);
      for (std::size_t row = 0; row < rows(); ++row) lacking[row] = lacking[row] || early[row] != 0;
    }
  }
  return lacking;
}

std::vector<std::vector<double>> Schedule::at_rows(const std::vector<Expr>& expressions,
                                                   std::span<const double> local) const {
  SettingsByRecord settings(segments, &Segment::end_row);
  return interpret(expressions, rows(), [&](Op op, int number) -> std::span<const double> {
    if (op == Op::setting) return settings[number];
    if (op == Op::local) return local;
    if (op == Op::time || number == elapsed_time_column) return elapsed;
    if (number == order_column) return order;
    return number >= 0 ? columns[number] : scored[scored_column(0) - number].mask;
  });
}

std::vector<std::vector<double>> Schedule::at_events(const std::vector<Expr>& expressions) const {
  SettingsByRecord settings(segments, &Segment::end_event);
  return interpret(expressions, segments.back().end_event, [&](Op op, int number) -> std::span<const double> {
    return op == Op::setting ? settings[number] : events.at(number);
  });
}

std::vector<std::string> wanted_columns(const Model& model) {
  std::vector<std::string> names;
  if (model.uses_time()) names.push_back(model.time.column.text);
  if (!model.doses.empty()) names.emplace_back("amt");
  for (const Column& column : model.columns) names.push_back(column.name.text);
  for (const syntax::Name& name : model.declared_columns) names.push_back(name.text);
  for (const syntax::Name& name : model.series) names.push_back(name.text);
  for (const auto& grouping : model.groupings)
    for (const syntax::Name& name : grouping) names.push_back(name.text);
  return names;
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
  schedule.start = model.time.kind == TimeAxis::number ? model.time.start : 0;
  schedule.segments = {{.settings = std::vector<double>(first_column_setting + model.columns.size())}};
  schedule.segments[0].settings[start_time] = schedule.start;
  return schedule;
}

}  // namespace shoal
