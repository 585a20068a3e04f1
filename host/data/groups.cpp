#include "host/data/groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "host/data/series.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

using graph::Op;

class Expansion {
 public:
  Expansion(Model& model, Schedule& schedule, const NamedValues& fixed)
      : model_(model), schedule_(schedule), fixed_(fixed) {}

  void run() {
    number_parameters();
    for (const std::size_t slot : model_.slot_order)
      for (std::size_t level = 0; slot >= model_.shared_slots && level < places_[slot].size(); ++level)
        add_parameter(slot, level);
    for (const Report& report : model_.level_reports) {
      const int grouping = report.element.grouping.value_or(0);
      for (std::size_t level = 0; level < count_of(grouping); ++level) {
        const Element element = at_level(report.element, level);
        model_.expanded_reports.push_back(
            {element.name(), for_level(report.value, grouping, level), false, element});
      }
    }
    fill_segments();
  }

 private:
  std::size_t count_of(int grouping) const { return schedule_.levels[grouping].labels.values.size(); }
  int grouping_of(std::size_t slot) const { return model_.slots[slot].element.grouping.value_or(0); }

  Element at_level(Element element, std::size_t level) const {
    const SeriesLabels& labels = schedule_.levels[element.grouping.value_or(0)].labels;
    element.labels.insert(element.labels.begin(), labels.values[level].begin(), labels.values[level].end());
    element.dimensions.insert(element.dimensions.begin(), labels.columns.begin(), labels.columns.end());
    return element;
  }

  /// A level's parameters lie side by side, as one block of the metric. Groupings with few levels come first.
  void number_parameters() {
    std::vector<std::size_t> groupings = all_rows(schedule_.levels.size());
    std::ranges::stable_sort(groupings, {}, [&](std::size_t g) { return count_of(static_cast<int>(g)); });
    places_.resize(model_.slots.size());
    values_.resize(model_.slots.size());
    std::set<std::string> names;
    for (const std::size_t grouping : groupings) {
      for (std::size_t level = 0; level < count_of(static_cast<int>(grouping)); ++level) {
        for (std::size_t slot = model_.shared_slots; slot < model_.slots.size(); ++slot) {
          if (std::cmp_not_equal(grouping_of(slot), grouping)) continue;
          const Element element = at_level(model_.slots[slot].element, level);
          const std::optional<double> value = value_for(fixed_, element.name(), element);
          if (!names.insert(element.name()).second)
            throw InputError(
                fmt::format("{}: two groups would both be named '{}'; take the commas out of their labels",
                            schedule_.file, element.name()));
          values_[slot].push_back(value);
          places_[slot].push_back(value ? 0 : model_.parameters.size());
          if (!value) model_.parameters.emplace_back().element = element;
        }
      }
    }
    for (const auto& [name, value] : fixed_)
      for (const Parameter& slot : model_.slots)
        if (slot.element.grouping && name.starts_with(slot.element.array + "[") && !names.contains(name))
          throw InputError(fmt::format("--set: {} gives no parameter '{}'", schedule_.file, name));
  }

  /// `root` with its slots, and the columns that it uses, as they are at one level.
  Expr for_level(Expr root, int grouping, std::size_t level) const {
    const Schedule::Levels& levels = schedule_.levels[grouping];
    const auto level_for = [&](std::size_t slot) { return levels.companions[level][grouping_of(slot)]; };
    return !root ? root : substitute(root, [&](Expr x) -> Expr {
      if (x->op == Op::setting && x->number >= first_column_setting)
        return model_.graph->literal(levels.values.at(x->number - first_column_setting)[level]);
      const std::size_t slot = x->op == Op::slot_setting ? x->number / slot_settings : x->number;
      if ((x->op != Op::position && x->op != Op::slot_setting) || slot < model_.shared_slots) return {};
      const auto place = static_cast<int>(places_[slot][level_for(slot)]);
      if (x->op == Op::position) return model_.graph->leaf(Op::position, place);
      const std::optional<double> value = values_[slot][level_for(slot)];
      const auto part = static_cast<SlotSetting>(x->number % slot_settings);
      if (part == slot_is_fixed || part == slot_fixed_value)
        return model_.graph->literal(part == slot_is_fixed ? (value ? 1 : 0) : value.value_or(0));
      return slot_setting(*model_.graph, place, part);
    });
  }

  void add_parameter(std::size_t slot, std::size_t level) {
    if (values_[slot][level]) return;
    Parameter& parameter = model_.parameters[places_[slot][level]];
    const Element element = parameter.element;
    parameter = model_.slots[slot];
    parameter.element = element;
    parameter.name.text = element.name();
    parameter.log_prior = parameter.typical_size = {};
    const auto expand = [&](Expr& x) { x = for_level(x, grouping_of(slot), level); };
    for (Expr* x : {&parameter.lower, &parameter.upper, &parameter.value, &parameter.coordinate,
                    &parameter.draw, &parameter.spread})
      expand(*x);
    std::ranges::for_each(parameter.prior.arguments, expand);
    model_.prior_order.push_back(places_[slot][level]);
  }

  void fill_segments() {
    std::vector<Schedule::Segment>& segments = schedule_.segments;
    std::vector<std::vector<bool>> is_owned;
    for (const Schedule::Levels& levels : schedule_.levels) is_owned.emplace_back(levels.companions.size());
    const auto fill = [&](Schedule::Segment& segment, const std::vector<std::size_t>& at) {
      for (std::size_t slot = model_.shared_slots; slot < model_.slots.size(); ++slot) {
        const std::size_t level = at[grouping_of(slot)];
        segment.slots.push_back({places_[slot][level],
                                 !is_owned[grouping_of(slot)][level] && !values_[slot][level],
                                 values_[slot][level]});
      }
      for (std::size_t grouping = 0; grouping < at.size(); ++grouping) {
        is_owned[grouping][at[grouping]] = true;
        for (const auto& [column, values] : schedule_.levels[grouping].values)
          segment.settings[first_column_setting + column] = values[at[grouping]];
      }
    };
    for (Schedule::Segment& segment : segments)
      if (segment.end_row > 0) fill(segment, schedule_.levels_at(segment.end_row - 1));
    const Schedule::Segment empty{segments.back().end_row, segments.back().end_event,
                                  segments.back().settings};
    if (empty.end_row == 0 && schedule_.levels[0].companions.empty())
      throw InputError(fmt::format("{}: there are no rows", schedule_.file));
    if (empty.end_row == 0) segments.clear();
    for (std::size_t grouping = 0; grouping < is_owned.size(); ++grouping)
      for (std::size_t level = 0; level < is_owned[grouping].size(); ++level)
        if (!is_owned[grouping][level])
          fill(segments.emplace_back(empty), schedule_.levels[grouping].companions[level]);
  }

  Model& model_;
  Schedule& schedule_;
  const NamedValues& fixed_;
  std::vector<std::vector<std::size_t>> places_;  ///< By slot and level, as is the next.
  std::vector<std::vector<std::optional<double>>> values_;
};

/// What a grouping's priors and reports use must have one value at each of its levels.
void settle_level_values(const Model& model, std::size_t grouping, Schedule& rows) {
  Schedule::Levels& levels = rows.levels[grouping];
  const std::string name = fmt::to_string(fmt::join(levels.labels.columns, ", "));
  const std::vector<Expr> roots = model.level_expressions(static_cast<int>(grouping));
  const std::vector<int> others = model.groupings_of(roots);
  for (const Expr leaf : leaves_of(roots, Op::setting))
    if (leaf->number >= first_column_setting)
      levels.values[leaf->number - first_column_setting].assign(levels.labels.values.size(), NAN);
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    const std::size_t level = levels.of_row[row];
    if (level == levels.companions.size()) levels.companions.push_back(rows.levels_at(row));
    const auto fail = [&](const std::string& column) {
      rows.fail(row, fmt::format("column '{}' changes here within one '{}', whose prior or report uses it",
                                 column, name));
    };
    for (const int other : others)
      if (rows.levels[other].of_row[row] != levels.companions[level][other])
        fail(rows.levels[other].labels.columns[0]);
    for (auto& [column, values] : levels.values) {
      if (std::abs(rows.columns[column][row] - values[level]) > 0) fail(model.columns[column].name.text);
      if (std::isnan(values[level])) values[level] = rows.columns[column][row];
    }
  }
  for (std::size_t row = 0; row < rows.rows(); ++row)
    for (const auto& [column, values] : levels.values)
      if (std::isnan(values[levels.of_row[row]]))
        rows.fail(row,
                  fmt::format("column '{}' is missing throughout this '{}', whose prior or report needs it",
                              model.columns[column].name.text, name));
}

}  // namespace

void read_levels(const Model& model, const Table& table, const std::vector<std::vector<std::size_t>>& columns,
                 Schedule& rows) {
  for (const std::vector<std::size_t>& own : columns) {
    Grouping grouping = group_rows(table, own);
    rows.levels.push_back({std::move(grouping.labels), std::move(grouping.of_row)});
  }
  for (std::size_t grouping = 0; grouping < columns.size(); ++grouping)
    settle_level_values(model, grouping, rows);

  std::vector<Expr> roots = model.equation_expressions();
  std::ranges::copy(model.dose_expressions(), std::back_inserter(roots));
  for (const int grouping : model.groupings_of(roots)) {
    std::map<std::size_t, std::size_t> of_occasion;
    const Schedule::Levels& levels = rows.levels[grouping];
    for (std::size_t row = 0; row < rows.rows(); ++row)
      if (of_occasion.try_emplace(rows.occasions[row], levels.of_row[row]).first->second !=
          levels.of_row[row])
        rows.fail(row, fmt::format("column '{0}' changes here within a series, and the equations use a "
                                   "parameter for each of its values; "
                                   "give each its own trajectory with 'series {0}'",
                                   fmt::join(levels.labels.columns, ", ")));
  }
}

void expand_groups(Model& model, Schedule& schedule, const NamedValues& fixed) {
  if (!schedule.levels.empty()) Expansion(model, schedule, fixed).run();
}

}  // namespace shoal
