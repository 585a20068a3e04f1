#include "host/output/tables.hpp"

#include <csv.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <array>

#include "host/support/files.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

/// A spreadsheet would run a cell that begins with one of these, so it gets an apostrophe first.
constexpr std::string_view formula_starts = "=+-@\t'";

constexpr std::array<std::pair<const char*, double VariableSummary::*>, 9> summary_columns{
    {{"mean", &VariableSummary::mean},
     {"sd", &VariableSummary::sd},
     {"mcse_mean", &VariableSummary::mcse_mean},
     {"q5", &VariableSummary::q5},
     {"q50", &VariableSummary::q50},
     {"q95", &VariableSummary::q95},
     {"ess_bulk", &VariableSummary::ess_bulk},
     {"ess_tail", &VariableSummary::ess_tail},
     {"rhat", &VariableSummary::rhat}}};

class CsvWriter {
 public:
  template <class... Cells>
  CsvWriter& add(const Cells&... cells) {
    ((put(cells), text_ += ','), ...);
    return *this;
  }

  void end_row() { text_.back() = '\n'; }
  void save(const std::filesystem::path& path) const { write_file(path, text_); }

 private:
  void put(double value) {
    if (!std::isnan(value)) fmt::format_to(std::back_inserter(text_), FMT_COMPILE("{}"), value);
  }

  void put(std::string cell) {
    if (cell.find_first_of(formula_starts) == 0) cell.insert(0, "'");
    if (cell.find_first_of(",;\"#\r\n") == std::string::npos) {
      text_ += cell;
      return;
    }
    std::string quoted(2 * cell.size() + 2, '\0');
    text_.append(quoted.data(), csv_write(quoted.data(), quoted.size(), cell.data(), cell.size()));
  }

  std::string text_;
};

}  // namespace

void write_summary(const std::filesystem::path& path, const std::vector<VariableSummary>& summary) {
  CsvWriter csv;
  csv.add("variable");
  for (const auto& column : summary_columns) csv.add(column.first);
  csv.end_row();
  for (const VariableSummary& row : summary) {
    csv.add(row.variable);
    for (const auto& column : summary_columns)
      csv.add(std::isfinite(row.*column.second) ? row.*column.second : NAN);
    csv.end_row();
  }
  csv.save(path);
}

std::vector<VariableSummary> read_summary(const std::filesystem::path& path) {
  const Table table(path.string(), read_file(path), {"variable", "mean"});
  const auto find = [&](const char* name) {
    if (const auto column = table.find(name)) return *column;
    throw InputError(fmt::format("{} has no column '{}'", path.string(), name));
  };
  std::vector<VariableSummary> summary(table.rows());
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::string_view cell = table.cell(row, find("variable"));
    summary[row].variable = cell.substr(cell.starts_with('\'') ? 1 : 0);
  }
  for (const auto& [name, member] : summary_columns) {
    const std::vector<double> values = table.numbers(find(name));
    for (std::size_t row = 0; row < table.rows(); ++row) summary[row].*member = values[row];
  }
  return summary;
}

void write_draws_csv(const std::filesystem::path& path, const Posterior& posterior) {
  CsvWriter csv;
  for (const VariableSummary& row : posterior.summary) csv.add(row.variable);
  csv.add(".chain", ".iteration", ".draw").end_row();
  const Index length = posterior.shape.size() / posterior.shape.groups();
  for (Index draw = 0; draw < posterior.shape.size(); ++draw) {
    for (const double value : posterior.variables.row(draw)) csv.add(value);
    for (const Index number : {draw / length, draw % length, draw}) csv.add(static_cast<double>(number + 1));
    csv.end_row();
  }
  csv.save(path);
}

void write_bands(const std::filesystem::path& path, const std::vector<Band>& bands, const Target& target) {
  const Schedule& schedule = target.schedule();
  const bool has_time = target.model().uses_time();
  CsvWriter csv;
  csv.add("variable", "row", "time", "mean", "sd", "q5", "q50", "q95").end_row();
  for (const Band& band : bands) {
    csv.add(band.variable, static_cast<double>(schedule.table_rows[band.row] + 1),
            has_time ? schedule.start() + schedule.elapsed[band.row] : NAN);
    csv.add(band.mean, band.sd, band.q5, band.q50, band.q95).end_row();
  }
  csv.save(path);
}

void write_comparison(const std::filesystem::path& path, const std::vector<Comparison>& comparison) {
  CsvWriter csv;
  csv.add("run", "log_evidence", "log_evidence_se", "probability", "elpd_loo", "elpd_loo_se").end_row();
  for (const Comparison& row : comparison)
    csv.add(row.run, row.log_evidence.value, row.log_evidence.standard_error, row.probability,
            row.elpd_loo.value, row.elpd_loo.standard_error)
        .end_row();
  csv.save(path);
}

}  // namespace shoal
