#include "host/data/timeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "kernels/arguments.hpp"

namespace shoal {
namespace {

using graph::Op;

/// A window opens only once the rows at its time have read the last one.
constexpr double after_rows = 1e18;
constexpr double arithmetic_rounding = 1e-12;

struct ListedEvent {
  double elapsed = 0;
  double order = kernel::before_rows;
  const Dose* dose = nullptr;
  int flow = -1;
  std::vector<double> pieces;
};

/// Numbers the rows by their levels of all groupings together. A segment has one level of each.
std::vector<std::size_t> combinations(const Schedule& schedule) {
  std::map<std::vector<std::size_t>, std::size_t> numbers;
  std::vector<std::size_t> of_row(schedule.rows());
  for (std::size_t row = 0; row < of_row.size() && !schedule.levels.empty(); ++row)
    of_row[row] = numbers.try_emplace(schedule.levels_at(row), numbers.size()).first->second;
  return of_row;
}

/// A regression's rows are shared out in tiles, for the sake of threads.
/// Each costs some work for every parameter, and so has more rows than that.
void tile(const Model& model, Schedule& schedule) {
  const std::size_t most_rows =
      std::max<std::size_t>({2048, schedule.rows() / 256 + 1, 5 * model.slots.size()});
  const std::vector<std::size_t> kinds = combinations(schedule);
  std::vector<std::size_t> rows = all_rows(schedule.rows());
  if (!schedule.levels.empty())
    std::ranges::stable_sort(rows, {}, [&](std::size_t row) { return kinds[row]; });
  schedule.select(rows);
  const std::vector<double> settings = std::exchange(schedule.segments, {}).front().settings;
  for (std::size_t first = 0, end = 1; end <= rows.size(); ++end)
    if (end == rows.size() || end - first == most_rows || kinds[rows[end]] != kinds[rows[first]])
      schedule.segments.push_back({first = end, 0, settings});
}

class Arranger {
 public:
  Arranger(const Model& model, const Course& course, Schedule& schedule)
      : model_(model),
        course_(course),
        schedule_(schedule),
        inputs_(model.inputs()),
        dose_columns_(leaves_of(model.dose_expressions(), Op::column)) {}

  void run() {
    settle_constants();
    check_dose_rows();
    for (std::size_t row = 0; row < schedule_.rows(); ++row)
      schedule_.elapsed[row] = schedule_.times[row] - occasion_of(row).start;
    split(combinations(schedule_));
    if (!model_.flows.empty()) split(tracks());
    const std::vector<std::vector<double>> openings = window_openings();
    std::size_t first = 0;
    std::size_t events = 0;
    for (Schedule::Segment& segment : schedule_.segments) {
      segment.end_event = events += add_events(first, segment.end_row, openings);
      first = segment.end_row;
    }
    note_held_inputs();
  }

 private:
  const Occasion& occasion_of(std::size_t row) const {
    return course_.dosing.occasions[schedule_.occasions[row]];
  }
  const std::string& name_of(int column) const { return model_.columns[column].name.text; }

  /// A column that feeds the equations and is not interpolated has one value in each series.
  void settle_constants() {
    if (model_.equation_columns().empty()) return;
    const Schedule& table = course_.table;
    std::vector<std::size_t> rows = schedule_.is_grid ? table.table_rows : schedule_.table_rows;
    for (const Occasion& occasion : course_.dosing.occasions)
      for (const Dose& dose : occasion.doses) rows.push_back(dose.row);
    std::ranges::sort(rows);
    for (const int column : model_.equation_columns()) {
      if (model_.columns[column].interpolation != syntax::Interpolation::none) continue;
      std::vector<double>& values = constants_[column] = std::vector<double>(table.labels.values.size(), NAN);
      for (const std::size_t row : rows) {
        const double cell = table.columns[column][row];
        double& value = values[table.series[row]];
        if (std::isnan(cell) && course_.dosing.is_observable[row] && !schedule_.is_grid)
          table.fail(row, lacking(column));
        if (cell != value && !std::isnan(cell + value))
          table.fail(row, fmt::format(
                              "column '{0}' changes here, and the equations use it. Say how it changes "
                              "between rows, with 'data {0} linear', "
                              "'previous' or 'next'; or, if another subject begins here, add 'series COLUMN'",
                              name_of(column)));
        if (!std::isnan(cell)) value = cell;
      }
    }
  }

  std::string lacking(int column) const {
    return fmt::format("column '{}' is missing, but the equations need it", name_of(column));
  }

  void check_dose_rows() const {
    const Schedule& table = course_.table;
    for (std::size_t k = 0; k < model_.doses.size(); ++k) {
      const DoseTarget& target = model_.doses[k];
      for (const auto& [clause, word] : {std::pair{target.fraction, "fraction"},
                                         {target.lag, "lag"},
                                         {target.duration, "duration"},
                                         {target.rate, "rate"}}) {
        if (!clause) continue;
        std::map<std::size_t, int> missing;
        table.each_missing(clause, [&](std::size_t row, int column) { missing[row] = column; });
        const std::vector<double> values =
            is_data(clause) ? table.at_rows({clause})[0] : std::vector<double>(table.rows());
        const std::string what = fmt::format("the dose's {} ({})", word, model_.source.line_of(target.place));
        const bool is_of_infusions = word == std::string_view("duration") || word == std::string_view("rate");
        for (const Occasion& occasion : course_.dosing.occasions) {
          for (const Dose& dose : occasion.doses) {
            if (dose.target != k || (is_of_infusions && dose.rate >= 0)) continue;
            if (missing.contains(dose.row))
              table.fail(dose.row, fmt::format("column '{}' is missing, but {} needs it",
                                               name_of(missing[dose.row]), what));
            if (values[dose.row] < 0) table.fail(dose.row, what + " is negative here");
          }
        }
      }
    }
  }

  std::vector<double> settings_at(std::size_t row) const {
    const Occasion& occasion = occasion_of(row);
    std::vector<double> settings(first_column_setting + model_.columns.size());
    settings[start_time] = occasion.start;
    for (const int column : equation_columns_) {
      const auto constant = constants_.find(column);
      const double value = constant != constants_.end() ? constant->second[occasion.series]
                                                        : course_.input_at(occasion, column, occasion.start);
      if (std::isnan(value)) course_.table.fail(schedule_.table_rows[row], lacking(column));
      settings[first_column_setting + column] = value;
    }
    return settings;
  }

  /// Makes a segment of each track of each occasion.
  void split(const std::vector<std::size_t>& tracks) {
    std::vector<std::size_t> rows = all_rows(schedule_.rows());
    std::ranges::sort(rows, {}, [&](std::size_t row) {
      return std::tuple(schedule_.occasions[row], tracks[row], schedule_.elapsed[row], schedule_.order[row]);
    });
    schedule_.select(rows);
    schedule_.segments.clear();
    for (std::size_t row = 0; row < rows.size(); ++row)
      if (row + 1 == rows.size() || schedule_.occasions[row + 1] != schedule_.occasions[row] ||
          tracks[rows[row + 1]] != tracks[rows[row]])
        schedule_.segments.push_back({row + 1, 0, settings_at(row)});
  }

  /// For each flow, when its window opens at each row; NaN where the row has no use for it.
  std::vector<std::vector<double>> window_openings() const {
    std::vector<std::vector<double>> openings;
    for (const Flow& flow : model_.flows) {
      const std::vector<double> widths = schedule_.at_rows({flow.width})[0];
      std::vector<double>& times = openings.emplace_back(schedule_.rows(), NAN);
      const auto open_for = [&](Expr root, const std::vector<double>& mask) {
        const std::vector<double> needed = schedule_.needs(root, model_.graph->leaf(Op::state, flow.state));
        for (std::size_t row = 0; row < times.size(); ++row)
          if (needed[row] == 1 && (mask.empty() || mask[row] != 0))
            times[row] = std::max(0.0, schedule_.elapsed[row] - widths[row]);
      };
      for (const Report& report : model_.reports) open_for(report.value, {});
      for (std::size_t k = 0; k < model_.observations.size(); ++k)
        for (const Expr argument : model_.observations[k].law.arguments)
          open_for(argument, schedule_.scored[k].applies);
    }
    return openings;
  }

  /// A flow has one running integral, so rows whose windows overlap go on different tracks, each solved
  /// apart.
  std::vector<std::size_t> tracks() const {
    const std::vector<std::vector<double>> openings = window_openings();
    std::vector<std::size_t> track_of(schedule_.rows());
    std::vector<std::vector<std::pair<double, double>>> last_windows;
    auto segment = schedule_.segments.begin();
    std::size_t first_track = 0;
    for (std::size_t row = 0; row < track_of.size(); ++row) {
      if (row == segment->end_row) {
        ++segment;
        first_track += last_windows.size();
        last_windows.clear();
      }
      const auto window = [&](std::size_t flow) {
        return std::pair(openings[flow][row], schedule_.elapsed[row]);
      };
      const auto has_room = [&](const std::vector<std::pair<double, double>>& last) {
        return std::ranges::none_of(all_rows(openings.size()), [&](std::size_t flow) {
          return window(flow).first < last[flow].second - rounding_at(row) && window(flow) != last[flow];
        });
      };
      track_of[row] = std::ranges::find_if(last_windows, has_room) - last_windows.begin();
      if (track_of[row] == last_windows.size()) last_windows.emplace_back(openings.size());
      for (std::size_t flow = 0; flow < openings.size(); ++flow)
        if (!std::isnan(window(flow).first)) last_windows[track_of[row]][flow] = window(flow);
      track_of[row] += first_track;
    }
    return track_of;
  }

  double rounding_at(std::size_t row) const {
    return arithmetic_rounding * (std::abs(schedule_.times[row]) + schedule_.elapsed[row]);
  }

  /// A time that was computed becomes that of a row, if only rounding tells them apart.
  double snapped(double elapsed, std::size_t first, std::size_t end) const {
    const auto times = std::span(schedule_.elapsed).first(end).subspan(first);
    const std::size_t after = first + (std::ranges::lower_bound(times, elapsed) - times.begin());
    for (const std::size_t row : {std::min(after, end - 1), std::max(after, first + 1) - 1})
      if (std::abs(schedule_.elapsed[row] - elapsed) <= rounding_at(row)) return schedule_.elapsed[row];
    return elapsed;
  }

  void list_knots(const Occasion& occasion, double last, std::vector<ListedEvent>& list) const {
    std::vector<double> times{occasion.start};
    for (const int column : inputs_)
      for (const auto& [time, value] : course_.knots.at({occasion.era, column}).points)
        if (time > occasion.start && time - occasion.start <= last) times.push_back(time);
    std::ranges::sort(times);
    std::vector<double> current;
    for (const double time : times) {
      std::vector<double> pieces;
      for (const int column : inputs_) {
        const auto [value, slope, origin] = course_.knots.at({occasion.era, column}).after(time);
        pieces.insert(pieces.end(), {value, slope, slope == 0 ? 0 : origin - occasion.start});
      }
      if (pieces != current) list.push_back({.elapsed = time - occasion.start, .pieces = current = pieces});
    }
  }

  std::size_t add_events(std::size_t first, std::size_t end,
                         const std::vector<std::vector<double>>& openings) {
    const Occasion& occasion = occasion_of(first);
    const double last = schedule_.elapsed[end - 1];
    std::vector<ListedEvent> list;
    for (const Dose& dose : occasion.doses) {
      list.push_back({dose.time - occasion.start, course_.table.order[dose.row] - 0.5, &dose});
      for (int k = 1; k <= dose.additional && list.back().elapsed <= last; ++k)
        list.push_back({snapped(dose.time - occasion.start + k * dose.interval, first, end),
                        kernel::before_rows, &dose});
    }
    list_knots(occasion, last, list);
    for (std::size_t flow = 0; flow < openings.size(); ++flow)
      for (std::size_t row = first; row < end; ++row)
        if (openings[flow][row] > 0)
          list.push_back({.elapsed = snapped(openings[flow][row], first, end),
                          .order = after_rows,
                          .flow = static_cast<int>(flow)});
    std::erase_if(list, [&](const ListedEvent& event) { return event.elapsed > last; });
    std::ranges::stable_sort(list.begin() + (occasion.is_steady ? 1 : 0), list.end(), {},
                             [](const ListedEvent& event) { return std::pair(event.elapsed, event.order); });
    for (const ListedEvent& event : list)
      add(event, occasion.is_steady && &event == list.data() ? event.dose->interval : 0);
    return list.size();
  }

  void add(const ListedEvent& event, double period) {
    const auto set = [&](int field, double value) { schedule_.events[field_column(field)].push_back(value); };
    const Dose dose = event.dose != nullptr ? *event.dose : Dose{};
    schedule_.events[elapsed_time_column].push_back(event.elapsed);
    schedule_.events[order_column].push_back(event.order);
    set(field_period, period);
    set(field_target, event.dose != nullptr ? static_cast<double>(dose.target) : -1);
    set(field_amount, dose.amount);
    set(field_rate, dose.rate);
    set(field_flow, event.flow);
    set(field_is_knot, event.pieces.empty() ? 0 : 1);
    for (int k = 0; k < piece_size * std::ssize(inputs_); ++k)
      set(field_pieces + k, event.pieces.empty() ? 0 : event.pieces[k]);
    for (const Expr leaf : dose_columns_)
      schedule_.events[leaf->number].push_back(course_.table.columns[leaf->number][dose.row]);
    schedule_.has_given_rates = schedule_.has_given_rates || dose.rate > 0;
  }

  void note_held_inputs() {
    for (const int column : inputs_) {
      const auto is_beyond = [&](const Schedule::Segment& segment) {
        const Occasion& occasion = occasion_of(segment.end_row - 1);
        const Knots& knots = course_.knots.at({occasion.era, column});
        return (knots.kind != syntax::Interpolation::next && occasion.start < knots.points.front().first) ||
               (knots.kind != syntax::Interpolation::previous &&
                schedule_.times[segment.end_row - 1] > knots.points.back().first);
      };
      if (std::ranges::any_of(schedule_.segments, is_beyond))
        schedule_.notes.push_back(fmt::format(
            "Column '{}' does not cover the whole time span, so its first or last value is held beyond it.",
            name_of(column)));
    }
  }

  const Model& model_;
  const Course& course_;
  Schedule& schedule_;
  std::vector<int> inputs_;
  std::vector<Expr> dose_columns_;
  std::vector<int> equation_columns_ = model_.equation_columns();
  std::map<int, std::vector<double>> constants_;  ///< By column, for each series.
};

}  // namespace

void Course::interpolate(const Model& model) {
  for (int column = 0; column < std::ssize(model.columns); ++column) {
    const syntax::Interpolation kind = model.columns[column].interpolation;
    std::vector<double>& cells = table.columns[column];
    if (kind == syntax::Interpolation::none) continue;
    for (const Occasion& occasion : dosing.occasions) knots[{occasion.era, column}].kind = kind;
    const auto occasion_of = [&](std::size_t row) -> const Occasion& {
      return dosing.occasions[table.occasions[row]];
    };
    for (std::size_t row = 0; row < cells.size(); ++row)
      if (!std::isnan(cells[row] + table.times[row]))
        knots[{occasion_of(row).era, column}].points.emplace_back(table.times[row], cells[row]);
    for (auto& [key, of_era] : knots)
      std::ranges::stable_sort(of_era.points, {}, &std::pair<double, double>::first);
    for (std::size_t row = 0; row < cells.size(); ++row)
      if (std::isnan(cells[row])) cells[row] = input_at(occasion_of(row), column, table.times[row]);
  }
}

double Course::input_at(const Occasion& occasion, int column, double time) const {
  return knots.at({occasion.era, column}).at(time);
}

void arrange(const Model& model, const Course& course, Schedule& schedule) {
  if (schedule.rows() == 0) return;
  model.states.empty() ? tile(model, schedule) : Arranger(model, course, schedule).run();
}

}  // namespace shoal
