#include "host/output/tables.hpp"

#include <fmt/format.h>

#include <numeric>

#include "host/data/schedule.hpp"
#include "host/data/series.hpp"
#include "host/data/table.hpp"
#include "host/output/csv_writer.hpp"
#include "host/support/files.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

namespace fs = std::filesystem;

/// The numeric columns of a table, and the members that they hold.
template <class Record>
using Columns = std::initializer_list<std::pair<const char*, double Record::*>>;

const Columns<VariableSummary> summary_columns{{"mean", &VariableSummary::mean},
                                               {"sd", &VariableSummary::sd},
                                               {"mcse_mean", &VariableSummary::mcse_mean},
                                               {"q5", &VariableSummary::q5},
                                               {"q50", &VariableSummary::q50},
                                               {"q95", &VariableSummary::q95},
                                               {"ess_bulk", &VariableSummary::ess_bulk},
                                               {"ess_tail", &VariableSummary::ess_tail},
                                               {"rhat", &VariableSummary::rhat}};
const Columns<PointEstimate> estimate_columns{{"estimate", &PointEstimate::estimate},
                                              {"std_error", &PointEstimate::std_error}};
const Columns<Curve::Point> band_columns{{"row", &Curve::Point::row},   {"time", &Curve::Point::time},
                                         {"mean", &Curve::Point::mean}, {"sd", &Curve::Point::sd},
                                         {"q5", &Curve::Point::q5},     {"q50", &Curve::Point::q50},
                                         {"q95", &Curve::Point::q95}};
const Columns<Prediction::Point> variance_columns{
    {"row", &Prediction::Point::row},
    {"time", &Prediction::Point::time},
    {"observed", &Prediction::Point::observed},
    {"mean", &Prediction::Point::mean},
    {"parameter_variance", &Prediction::Point::parameter_variance},
    {"noise_variance", &Prediction::Point::noise_variance}};

const Columns<RankTest> test_columns{
    {"bias", &RankTest::bias}, {"width", &RankTest::width}, {"p_value", &RankTest::p_value}};

/// The member that says which labels a record has.
template <class Record>
auto* labels_of(Record& record) {
  if constexpr (requires { record.series; }) {
    return &record.series;
  } else if constexpr (requires { record.group; }) {
    return &record.group;
  } else {
    return static_cast<std::size_t*>(nullptr);
  }
}

/// Each item has a `variable`, and either is one record or has `points`.
template <class Item, class Record>
void write_items(const fs::path& path, const std::vector<Item>& items, Columns<Record> columns,
                 const SeriesLabels& series = {}) {
  CsvWriter csv;
  for (const std::string& column : series.columns) csv.add(column);
  csv.add("variable");
  for (const auto& column : columns) csv.add(column.first);
  csv.end_row();
  const auto add = [&](const Item& item, const Record& record) {
    if (const std::size_t* number = labels_of(record))
      for (const std::string& label : series.values[*number]) csv.add(label);
    csv.add(item.variable);
    for (const auto& column : columns)
      csv.add(std::isfinite(record.*column.second) ? record.*column.second : NAN);
    csv.end_row();
  };
  for (const Item& item : items) {
    if constexpr (std::is_same_v<Item, Record>) {
      add(item, item);
    } else {
      for (const Record& point : item.points) add(item, point);
    }
  }
  csv.save(path);
}

template <class Item, class Record>
SeriesLabels read_items(const fs::path& path, std::vector<Item>& items, Columns<Record> columns) {
  const Table table(path.string(), read_file(path), {"variable"});
  const auto find = [&](const char* name) {
    if (const auto column = table.find(name)) return *column;
    throw InputError(fmt::format("{} has no column '{}'", path.string(), name));
  };
  std::vector<Record> records(table.rows());
  for (const auto& [name, member] : columns) {
    const std::vector<double> values = table.numbers(find(name));
    for (std::size_t row = 0; row < table.rows(); ++row) records[row].*member = values[row];
  }
  const std::size_t names = find("variable");
  Grouping series = group_rows(table, all_rows(names));
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::string variable(table.cell(row, names));
    if (std::size_t* number = labels_of(records[row])) *number = series.of_row[row];
    if constexpr (std::is_same_v<Item, Record>) {
      items.emplace_back(records[row]).variable = variable;
    } else {
      if (items.empty() || items.back().variable != variable) items.push_back({variable});

      items.back().points.push_back(records[row]);
    }
  }
  return series.labels;
}

void write_optima(const fs::path& path, const std::vector<Mode>& optima) {
  CsvWriter csv;
  csv.add(".objective", ".starts");
  for (const auto& [name, value] : optima.front().location) csv.add(name);
  csv.end_row();
  for (const Mode& optimum : optima) {
    csv.add(optimum.objective, static_cast<double>(optimum.starts));
    for (const auto& [name, value] : optimum.location) csv.add(value);
    csv.end_row();
  }
  csv.save(path);
}

void write_groups(const fs::path& path, const Run& run) {
  CsvWriter csv;
  for (const std::string& column : run.groups.columns) csv.add(column);
  csv.add("rows", "converged", "problems", "log_evidence", "log_evidence_se").end_row();
  for (std::size_t k = 0; k < run.verdicts.size(); ++k) {
    const GroupVerdict& verdict = run.verdicts[k];
    for (const std::string& label : run.groups.values[k]) csv.add(label);
    csv.add(static_cast<double>(verdict.rows), verdict.problems.empty() ? "true" : "false",
            fmt::to_string(fmt::join(verdict.problems, " ")), verdict.log_evidence.value,
            verdict.log_evidence.standard_error)
        .end_row();
  }
  csv.save(path);
}

void write_trace(const fs::path& path, const std::vector<double>& trace) {
  CsvWriter csv;
  csv.add("iteration", "elbo").end_row();
  for (std::size_t k = 0; k < trace.size(); ++k) csv.add(static_cast<double>(k + 1), trace[k]).end_row();
  csv.save(path);
}

}  // namespace

void write_tables(const fs::path& folder, const Run& run) {
  if (run.command == Command::optimize) {
    write_items(folder / "summary.csv", run.estimates, estimate_columns, run.groups);
    if (!run.modes.empty()) write_optima(folder / "optima.csv", run.modes);
  } else if (run.command == Command::calibrate) {
    write_items(folder / "summary.csv", run.rank_tests, test_columns);
  } else {
    write_items(folder / "summary.csv", run.summary, summary_columns, run.groups);
  }
  if (!run.verdicts.empty()) write_groups(folder / "groups.csv", run);
  if (!run.bands.empty()) write_items(folder / "bands.csv", run.bands, band_columns, run.series);
  if (!run.predictions.empty())
    write_items(folder / "variance.csv", run.predictions, variance_columns, run.series);
  if (!run.elbo_trace.empty()) write_trace(folder / "elbo.csv", run.elbo_trace);
}

void read_tables(const fs::path& folder, Run& run) {
  const fs::path summary = folder / "summary.csv";
  run.groups = run.command == Command::optimize    ? read_items(summary, run.estimates, estimate_columns)
               : run.command == Command::calibrate ? read_items(summary, run.rank_tests, test_columns)
                                                   : read_items(summary, run.summary, summary_columns);
  if (run.trajectories > 0 && exists(folder / "bands.csv"))
    run.series = read_items(folder / "bands.csv", run.bands, band_columns);
}

void write_draws_csv(const fs::path& path, const Draws& draws) {
  CsvWriter csv;
  for (const VariableSummary& row : draws.summary) csv.add(row.variable);
  csv.add(".chain", ".iteration", ".draw").end_row();
  const Index length = draws.shape.size() / draws.shape.groups();
  for (Index draw = 0; draw < draws.shape.size();) {
    std::vector<Index> next(
        std::min(DrawStore::values_at_once / draws.variables.width() + 1, draws.shape.size() - draw));
    std::iota(next.begin(), next.end(), draw);
    const Matrix rows = draws.variables.rows(next);
    for (Index k = 0; k < rows.rows(); ++k, ++draw) {
      for (const double value : rows.row(k)) csv.add(value);
      for (const Index number : {draw / length, draw % length, draw})
        csv.add(static_cast<double>(number + 1));
      csv.end_row();
    }
    write_file(path, std::exchange(csv, {}).text(), std::ios::app);
  }
}

void write_comparison(const fs::path& path, const std::vector<Comparison>& comparison) {
  CsvWriter csv;
  csv.add("run", "log_evidence", "log_evidence_se", "probability", "elpd_loo", "elpd_loo_se").end_row();
  for (const Comparison& row : comparison)
    csv.add(row.run, row.log_evidence.value, row.log_evidence.standard_error, row.probability,
            row.elpd_loo.value, row.elpd_loo.standard_error)
        .end_row();
  csv.save(path);
}

}  // namespace shoal
