// `calibrate`: fits many data sets drawn from the model's own prior, and tests the ranks of their true
// values.
#include <fmt/format.h>

#include "host/api/batch.hpp"
#include "host/diagnostics/calibration.hpp"
#include "host/output/csv_writer.hpp"
#include "host/output/simulated_data.hpp"
#include "shoal/shoal.hpp"

namespace shoal {
namespace {

/// Ranks are taken among the chains' last draws, which are independent. The log-likelihood is ranked too,
/// since a sampler that ignored the data would calibrate every parameter.
std::vector<double> ranks_of_truth(Fit& fit, const Vector& truth, Streams& streams) {
  const DrawShape shape = fit.posterior.shape;
  std::vector<Index> last(shape.chains);
  for (Index chain = 0; chain < shape.chains; ++chain) last[chain] = (chain + 1) * shape.draws - 1;
  const Matrix variables = fit.posterior.variables.rows(last);
  NamedValues given;
  for (Index i = 0; i < fit.target.dimension(); ++i) given[fit.work.model.parameters[i].name.text] = truth[i];
  Matrix positions(shape.chains + 1, fit.target.dimension());
  positions << fit.posterior.positions.rows(last),
      draw_prior(fit.target, 1, default_anchors(fit.work.model), given, streams);
  const Vector log_likelihoods = fit.target.evaluate(positions, Derivatives::none).log_likelihoods();
  std::vector<double> ranks;
  for (Index i = 0; i < truth.size(); ++i)
    ranks.push_back(fractional_rank(variables.col(i), truth[i], streams.uniform()));
  ranks.push_back(
      fractional_rank(log_likelihoods.head(shape.chains), log_likelihoods[shape.chains], streams.uniform()));
  return ranks;
}

void replicate(Work& part, const Table& design, const SampleOptions& options, FitRecord& record) {
  // Each replicate has three seeds of its own: for its data, its fit and its ties.
  const kernel::Word seed = part.run.seed + ((3 * record.number + 1) << 32U);
  Work maker(part, part.open_device(1, 1, 0));
  maker.bind_rows(&design, Use::simulate);
  Simulator simulator(maker.open_device(1, 1, 0), maker.model, maker.schedule, options.solver);
  simulator.solver = {part.solver.rtol / 100, part.solver.atol / 100, largest_step_budget,
                      part.solver.step_size};
  const std::optional<SimulatedData> data = draw_data_set(simulator, {seed}, 32, &design, {});
  if (!data) throw InputError("the trajectories from the prior all failed");
  part.run.seed = seed + (1ULL << 32U);
  part.bind(Table("simulated data", data->table.text(), wanted_columns(part.model)), options.init);
  Fit fit(part, options);
  Streams streams(seed + (2ULL << 32U));
  record.values = ranks_of_truth(fit, data->variables, streams);
}

}  // namespace

Run calibrate(const Problem& problem, const std::filesystem::path& folder, const CalibrateOptions& options) {
  check_options(options);
  require_option(options.replicates >= 20, "--replicates", options.replicates, "at least 20");
  Work whole(Command::calibrate, problem, folder, options);
  const Table design = whole.read_table(required_data(problem));
  whole.bind_rows(&design, Use::simulate);
  require_proper_priors(whole.model);
  require_writable_data(whole.model, whole.schedule);
  if (std::optional<Run> done = whole.prepare_checkpoint(options, options.replicates)) return *done;
  const std::vector<FitRecord> records =
      fit_each(whole, options.replicates,
               [&](Work& part, FitRecord& record) { replicate(part, design, options, record); });
  Run& run = whole.run;
  if (records.empty()) return run;

  std::vector<std::string> names;
  for (const Report& variable : whole.model.variables()) names.push_back(variable.name);
  names.emplace_back("log_likelihood");
  // Whether a fit is flagged depends on its data and not on the truth, so the others' ranks are still
  // uniform.
  std::vector<double> ranks;
  CsvWriter table;
  table.add("replicate", "converged");
  for (const std::string& name : names) table.add(name);
  table.add("problems").end_row();
  for (const FitRecord& record : records) {
    table.add(static_cast<double>(record.number + 1), record.problems.empty() ? "true" : "false");
    for (std::size_t k = 0; k < names.size(); ++k) table.add(record.is_refused ? NAN : record.values[k]);
    table.add(fmt::to_string(fmt::join(record.problems, " "))).end_row();
    if (record.problems.empty()) ranks.insert(ranks.end(), record.values.begin(), record.values.end());
  }
  const Index passed = std::ssize(ranks) / std::ssize(names);
  run.replicates = options.replicates;
  run.method = name_of(options.method);
  if (passed > 1) {
    const Matrix by_variable = Matrix::Map(ranks.data(), std::ssize(names), passed).transpose();
    run.rank_tests = test_ranks(by_variable, names);
    whole.pictures.draws = picture_ranks(run, by_variable);
  }
  run.problems = calibration_problems(run.rank_tests);
  if (passed < options.replicates)
    (2 * passed < options.replicates ? run.problems : run.notes)
        .push_back(
            fmt::format("{} of {} fits failed their own diagnostics, and are left out; ranks.csv says why.",
                        options.replicates - passed, options.replicates));
  return whole.save([&](const std::filesystem::path& fresh) { table.save(fresh / "ranks.csv"); });
}

}  // namespace shoal
