// `--by`: one fit for each value of some columns, in one folder.
#include <fmt/format.h>

#include "host/api/batch.hpp"
#include "host/data/series.hpp"
#include "host/inference/streams.hpp"
#include "host/output/draws_file.hpp"
#include "host/output/tables.hpp"
#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

/// Of all groups together, though each keeps at least 400 draws.
constexpr Index most_saved_group_values = 20'000'000;

Grouping groups_of(const Table& table, const std::vector<std::string>& names) {
  std::vector<std::size_t> columns;
  for (const std::string& name : names) {
    const std::optional<std::size_t> column = table.find(name);
    if (!column)
      throw InputError(
          fmt::format("--by: {} has no column '{}'{}", table.name(), name, suggestion(name, table.header())));
    columns.push_back(*column);
  }
  if (table.rows() == 0) throw InputError(fmt::format("{}: there is no observation to fit", table.name()));
  return group_rows(table, columns);
}

void record_fit(Fit& fit, Index saved_draws, const std::vector<std::string>& labels, FitRecord& record) {
  fit.add_bands();
  if (record.number < most_fit_plots / 2)
    record.plots = fit.picture(2, fmt::to_string(fmt::join(labels, ", "))).fit;
  Run& run = fit.work.run;
  record.summary = std::move(run.summary);
  record.estimates = std::move(run.estimates);
  record.bands = std::move(run.bands);
  record.series = fit.work.schedule.labels;
  if (fit.posterior.shape.size() == 0) return;
  const Matrix draws = fit.posterior.variables.some(saved_draws);
  for (const Report& variable : fit.work.model.variables())
    record.elements.push_back(variable.element.array.empty() ? Element{variable.name} : variable.element);
  for (Index i = 0; i < draws.cols(); ++i)
    for (Index k = 0; k < saved_draws; ++k) record.values.push_back(draws(k * draws.rows() / saved_draws, i));
}

void merge_results(std::vector<FitRecord>& records, Run& run, SeriesLabels& series) {
  series.values.clear();
  for (FitRecord& record : records) {
    for (VariableSummary& row : record.summary) run.summary.emplace_back(row).group = record.number;
    for (PointEstimate& row : record.estimates) run.estimates.emplace_back(row).group = record.number;
    if (record.is_refused) continue;
    for (Curve& curve : record.bands) {
      for (Curve::Point& point : curve.points) point.series += series.values.size();
      run.bands.push_back(std::move(curve));
    }
    // A series column that is also a group's is not written twice.
    series.columns = run.groups.columns;
    const std::size_t first = series.values.size();
    series.values.resize(first + record.series.values.size(), run.groups.values[record.number]);
    for (std::size_t k = 0; k < record.series.columns.size(); ++k) {
      if (std::ranges::count(run.groups.columns, record.series.columns[k]) > 0) continue;
      series.columns.push_back(record.series.columns[k]);
      for (std::size_t s = 0; s < record.series.values.size(); ++s)
        series.values[first + s].push_back(record.series.values[s][k]);
    }
  }
}

void judge_groups(const std::vector<FitRecord>& records, Run& run) {
  const auto failed =
      std::ranges::count_if(records, [](const FitRecord& record) { return !record.problems.empty(); });
  if (failed == 0) return;
  run.problems.push_back(fmt::format("{} of {} groups failed; groups.csv says why. The others can be used.",
                                     failed, records.size()));
  for (const FitRecord& record : records)
    if (!record.problems.empty() && run.problems.size() <= 3)
      run.problems.push_back(
          fmt::format("{}: {}", fmt::join(run.groups.values[record.number], ", "), record.problems.front()));
}

/// Each variable becomes an array over the groups.
void save_draws(const std::filesystem::path& folder, const std::vector<FitRecord>& records, const Run& run,
                bool as_csv) {
  Draws draws{{run.chains, run.draws}};
  Matrix values(draws.shape.size(), std::ssize(run.summary));
  std::vector<Element> elements;
  for (const FitRecord& record : records) {
    std::ranges::copy(record.values, values.data() + std::ssize(elements) * draws.shape.size());
    for (const Element& own : record.elements) {
      Element& element =
          elements.emplace_back(Element{own.array, {}, run.groups.columns, run.groups.values[record.number]});
      for (std::size_t k = 0; k < own.dimensions.size(); ++k) {
        if (std::ranges::count(run.groups.columns, own.dimensions[k]) > 0) continue;
        element.dimensions.push_back(own.dimensions[k]);
        element.labels.push_back(own.labels[k]);
      }

      draws.summary.push_back({elements.back().name()});
    }
  }
  draws.variables.append(std::move(values), run.chains);
  if (as_csv) write_draws_csv(folder / "draws.csv", draws);
  write_draws_file(folder / "draws.nc", draws, elements);
}

}  // namespace

template <class Options>
Run fit_groups(Command command, const Problem& problem, const std::filesystem::path& folder,
               const Options& options) {
  Work whole(command, problem, folder, options);
  const Table table = whole.read_table(required_data(problem), options.by);
  const Grouping grouping = groups_of(table, options.by);
  std::vector<std::vector<std::size_t>> rows(grouping.labels.values.size());
  for (std::size_t row = 0; row < table.rows(); ++row) rows[grouping.of_row[row]].push_back(row);
  if constexpr (std::is_same_v<Options, SampleOptions>)
    if (std::optional<Run> done = whole.prepare_checkpoint(options)) return *done;
  const Index variables = std::ssize(whole.model.slots) * std::ssize(rows) + 1;
  const Index saved_draws = std::clamp<Index>(most_saved_group_values / variables, 400, 4000) / 8 * 8;

  std::vector<FitRecord> records = fit_each(whole, rows.size(), [&](Work& part, FitRecord& record) {
    part.bind(table.subset(rows[record.number]), options.init);
    Fit fit(part, options);
    record_fit(fit, saved_draws, grouping.labels.values[record.number], record);
  });
  Run& run = whole.run;
  if (records.empty()) return run;
  run.groups = grouping.labels;
  whole.details.by = options.by;
  for (const FitRecord& record : records)
    run.verdicts.push_back({rows[record.number].size(), record.problems, record.log_evidence});
  merge_results(records, run, whole.schedule.labels);
  judge_groups(records, run);
  for (const FitRecord& record : records) whole.pictures.fit += record.plots;
  whole.pictures.fit_plots = records.size() * whole.model.observations.size();
  if constexpr (std::is_same_v<Options, SampleOptions>) {
    run.method = name_of(options.method);
    run.chains = 8;
    run.draws = saved_draws / 8;
  } else {
    run.method = name_of(options.objective);
  }
  return whole.save([&](const std::filesystem::path& fresh) {
    if (run.chains > 0) save_draws(fresh, records, run, options.csv);
  });
}

template Run fit_groups(Command, const Problem&, const std::filesystem::path&, const SampleOptions&);
template Run fit_groups(Command, const Problem&, const std::filesystem::path&, const OptimizeOptions&);

}  // namespace shoal
