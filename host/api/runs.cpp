// `summary` and `compare`: what can be done with saved runs.
#include <fmt/format.h>

#include "host/diagnostics/statistics.hpp"
#include "host/output/draws_file.hpp"
#include "host/output/run_folder.hpp"
#include "host/output/run_record.hpp"
#include "host/output/saved_run.hpp"
#include "host/output/tables.hpp"
#include "host/report/report.hpp"
#include "host/support/files.hpp"
#include "shoal/shoal.hpp"

namespace shoal {

Run read_run(const std::filesystem::path& folder) { return read_saved_run(folder).run; }

std::vector<DrawArray> read_draws(const std::filesystem::path& folder) {
  if (!exists(folder / "draws.nc"))
    throw InputError(fmt::format("a run of 'shoal {}' has no draws", name_of(read_run(folder).command)));
  std::vector<DrawArray> arrays;
  read_draws_file(folder / "draws.nc", [&](DrawArray&& array) { arrays.push_back(std::move(array)); });
  return arrays;
}

std::vector<Comparison> compare(const std::vector<std::filesystem::path>& folders) {
  if (folders.size() < 2) throw InputError("compare needs at least two runs");
  const std::string observed = read_saved_run(folders.front()).observed;
  std::vector<Comparison> rows;
  for (const std::filesystem::path& folder : folders) {
    const SavedRun saved = read_saved_run(folder);
    if (saved.run.command != Command::sample)
      throw InputError(
          fmt::format("{} is a run of 'shoal {}'; only runs of 'shoal sample' have an evidence to compare",
                      folder.string(), name_of(saved.run.command)));
    if (!saved.run.groups.columns.empty())
      throw InputError(
          fmt::format("{} was fitted with --by; its groups.csv has each group's evidence", folder.string()));
    if (saved.observed != observed)
      throw InputError(
          fmt::format("{} and {} observed different values, so their densities cannot be compared; y and "
                      "log(y) count as different",
                      folders.front().string(), folder.string()));
    rows.push_back({folder.string(), saved.run.log_evidence.value_or(Estimate{}), NAN,
                    saved.run.loo.value_or(Loo{}).elpd, saved.run.problems});
  }
  const Vector evidence =
      Vector::NullaryExpr(std::ssize(rows), [&](Index k) { return rows[k].log_evidence.value; });
  for (Comparison& row : rows)
    row.probability = evidence.hasNaN() ? NAN : std::exp(row.log_evidence.value - log_sum_exp(evidence));
  return rows;
}

void save_comparison(const std::vector<Comparison>& comparison, const std::filesystem::path& folder) {
  for (const Comparison& row : comparison)
    if (exists(folder) && equivalent(folder, row.run))
      throw InputError(
          fmt::format("{} is one of the runs compared; choose another folder with -o", folder.string()));
  check_destination(folder);
  if (team().rank > 0) return;
  write_run_folder(folder, [&](const std::filesystem::path& fresh) {
    write_comparison(fresh / "compare.csv", comparison);
    write_file(fresh / "report.html", comparison_page(comparison));
    write_comparison_record(fresh);
  });
}

}  // namespace shoal
