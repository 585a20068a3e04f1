// `simulate` and `predict`: ensembles of trajectories, from the prior or from a fit's draws.
#include <fmt/format.h>

#include <set>

#include "host/api/setup.hpp"
#include "host/inference/curves.hpp"
#include "host/inference/solver_check.hpp"
#include "host/output/draws_file.hpp"
#include "host/output/saved_run.hpp"
#include "host/output/simulated_data.hpp"
#include "host/support/text.hpp"
#include "shoal/shoal.hpp"

namespace shoal {
namespace {

constexpr Index default_trajectories = 1000;
/// `predict` uses every draw, unless that would make more values than this.
constexpr Index most_predicted_values = 200'000'000;
/// Steps that one solve may take, and that all of them may take together if that is more.
constexpr double most_steps_in_all = 2e8;
/// What still changes at such a tolerance is chaos, which leaves the bands of a large ensemble as they are.
constexpr double tightest_useful_rtol(Index trajectories) { return trajectories > 100 ? 1e-10 : 1e-12; }

std::optional<Table> read_rows(Work& work, const std::optional<Input>& data, Use use,
                               const SimulateOptions& options) {
  if (options.trajectories)
    require_option(*options.trajectories >= 1 && *options.trajectories <= 1'000'000'000, "--trajectories",
                   static_cast<double>(*options.trajectories), "from 1 to a billion");
  if (!std::ranges::all_of(options.times, [](double time) { return std::isfinite(time); }) ||
      !std::ranges::is_sorted(options.times))
    throw InputError("the times must be finite, and in increasing order");
  std::optional<Table> table;
  if (data) table = work.read_table(*data);
  work.bind_rows(table ? &*table : nullptr, use, options.times);
  return table;
}

/// A solver or tolerance that the user chose is kept.
void choose_tolerance(Work& work, Simulator& simulator, const EnsembleOptions& ensemble) {
  const RunOptions& options = work.options;
  const bool is_free = !options.rtol && options.solver == Solver::automatic;
  simulator.solver = work.solver;
  simulator.solver.step_budget =
      std::max(largest_step_budget, most_steps_in_all / static_cast<double>(ensemble.trajectories));
  for (double error = 0;
       (error = trajectory_error(simulator, ensemble.origin, ensemble.trajectories)) > 0.01;) {
    if (options.dt && error > 10) return work.run.problems.push_back(solver_error_problem(simulator.solver));
    if (is_free && simulator.solver.rtol > 2 * tightest_useful_rtol(ensemble.trajectories) &&
        tighten(simulator.solver))
      continue;
    work.run.notes.push_back(fmt::format(
        "The solver's error moves single trajectories by over 1%. {}",
        options.dt ? "A smaller --dt would reduce it."
        : is_free  ? "The system may be chaotic, so that only the bands of many trajectories mean anything."
                   : "A smaller --rtol would reduce it, unless the system is chaotic."));
    break;
  }
  if (simulator.solver.rtol < work.solver.rtol)
    work.run.notes.push_back(fmt::format("The solver's error showed at rtol {:g}, so this run used {:g}.",
                                         work.solver.rtol, simulator.solver.rtol));
  work.details.solver = simulator.solver;
}

Backend& open_for(Work& work, const EnsembleOptions& ensemble) {
  const auto trajectories = static_cast<double>(ensemble.trajectories);
  return work.open_device(trajectories, trajectories, 0);
}

Ensemble follow(Work& work, Simulator& simulator, const EnsembleOptions& options) {
  work.await({}, {&simulator.kernels()});
  choose_tolerance(work, simulator, options);
  const Stopwatch stopwatch;
  Ensemble ensemble = run_ensemble(simulator, options);
  work.details.sampling.seconds = stopwatch.seconds();
  work.details.is_stiff = simulator.is_stiff();
  Run& run = work.run;
  run.trajectories = options.trajectories;
  run.failed_trajectories = ensemble.failed();
  run.summary = summary_of(work.model, ensemble);
  run.bands = curves_of(simulator, ensemble);
  judge_ensemble(simulator, ensemble, run);
  work.pictures = picture_rows(simulator, options.origin, run);
  return ensemble;
}

/// The fit's draws of each parameter, or NaN for one that is to be drawn anew, as is any whose prior uses
/// such a one.
Matrix fitted_draws(const Model& model, const std::filesystem::path& fit,
                    const std::vector<std::string>& fresh) {
  const auto is_picked_by = [&](int grouping, const std::string& column) {
    return std::ranges::count(model.groupings[grouping], folded(column),
                              [](const syntax::Name& name) { return folded(name.text); }) > 0;
  };
  for (const std::string& column : fresh)
    if (std::ranges::none_of(all_rows(model.groupings.size()), [&](std::size_t grouping) {
          return is_picked_by(static_cast<int>(grouping), column);
        }))
      throw InputError(fmt::format("--new: the model has no parameter for each value of '{}'", column));
  Matrix draws = read_draws_file(fit / "draws.nc", model.parameter_names());
  std::vector<bool> is_new(model.parameters.size());
  const auto has_new_parent = [&](const Parameter& parameter) {
    return std::ranges::any_of(leaves_of({parameter.draw}, graph::Op::position),
                               [&](Expr parent) -> bool { return is_new[parent->number]; });
  };
  for (const std::size_t number : model.prior_order) {
    const auto i = static_cast<Index>(number);
    const Parameter& parameter = model.parameters[i];
    const std::optional<int> grouping = parameter.element.grouping;
    is_new[i] = grouping && std::ranges::any_of(fresh, [&](const std::string& column) {
                  return is_picked_by(grouping.value_or(0), column) || has_new_parent(parameter);
                });
    if (is_new[i]) {
      if (parameter.is_improper()) model.source.fail(parameter.prior_place, "--new cannot draw from flat()");
      draws.col(i).setConstant(NAN);
    } else if (draws.rows() == 0 || std::isnan(draws(0, i))) {
      throw InputError(fmt::format(
          "{} has no draws of '{}'; {}", fit.string(), parameter.name.text,
          grouping ? fmt::format("to predict for new ones, add --new {}", parameter.element.dimensions[0])
                   : "every parameter must be in the fit, even one that no row reaches"));
    }
  }
  return draws;
}

}  // namespace

Run simulate(const Problem& problem, const std::filesystem::path& folder, const SimulateOptions& options) {
  Work work(Command::simulate, problem, folder, options);

  const std::optional<Table> table = read_rows(work, problem.data, Use::simulate, options);
  require_proper_priors(work.model);
  if (options.csv) require_writable_data(work.model, work.schedule);
  const bool is_random = !work.model.parameters.empty() || !work.model.observations.empty();
  const EnsembleOptions settings{
      .origin = {work.run.seed},
      .trajectories = options.trajectories.value_or(is_random ? default_trajectories : 1),
      .progress = work.options.progress};
  Simulator simulator(open_for(work, settings), work.model, work.schedule, options.solver);
  follow(work, simulator, settings);
  const std::optional<SimulatedData> data_set =
      options.csv ? draw_data_set(simulator, settings.origin, std::min<Index>(settings.trajectories, 32),
                                  table ? &*table : nullptr, options.set)
                  : std::nullopt;
  if (options.csv && !data_set)
    work.run.problems.emplace_back("There is no simulated.csv, because the first trajectories all failed.");
  return work.save([&](const std::filesystem::path& fresh) {
    if (data_set) data_set->save(fresh);
  });
}

Run predict(const std::filesystem::path& fit, const std::optional<Input>& data,
            const std::filesystem::path& folder, const SimulateOptions& options) {
  const SavedRun saved = read_saved_run(fit);
  if (saved.run.command != Command::sample && saved.run.command != Command::variational)
    throw InputError(
        fmt::format("{} is a run of 'shoal {}', which has no posterior draws; predict needs one of "
                    "'shoal sample' or 'shoal variational'",
                    fit.string(), name_of(saved.run.command)));
  if (!saved.run.groups.columns.empty())
    throw InputError(
        fmt::format("{} was fitted with --by; to predict for a group, fit its rows alone", fit.string()));
  if (exists(folder) && equivalent(folder, fit))
    throw InputError(
        fmt::format("{} is the run to predict from; choose another folder with -o", folder.string()));
  Work work(Command::predict, read_problem(fit / "model.shoal"), folder, saved.continued_by(options));
  // New rows count their time from the start of the fitted ones.
  const Input fitted = read_input(fit / "data.csv");
  if (work.model.uses_time() && work.model.time.kind == TimeAxis::first)
    work.model.time =
        make_schedule(work.model, Table(fitted.name, fitted.text, wanted_columns(work.model))).axis;
  read_rows(work, data.value_or(fitted), Use::predict, options);

  std::set<std::string> names;
  for (const Parameter& parameter : work.model.slots) names.insert(parameter.name.text);
  for (const VariableSummary& row : saved.run.summary)
    if (saved.run.is_weight(row.variable) && !names.contains(row.variable) &&
        !value_for(options.set, row.variable, {row.variable.substr(0, row.variable.find('['))}))
      throw InputError(
          fmt::format("--set: the fitted network has {}, so its sizes cannot change", row.variable));
  const Matrix draws = fitted_draws(work.model, fit, options.fresh);
  const Index per_trajectory = OutputLayout(work.model, kernel::with_moments).at(work.schedule.rows(), 0);
  const Index all = std::max<Index>(4 * default_trajectories, draws.rows());
  const EnsembleOptions settings{
      .origin = {work.run.seed, draws(interleaved(draws.rows(), draws.rows()), Eigen::all)},
      .trajectories = options.trajectories.value_or(
          std::clamp(most_predicted_values / (per_trajectory + 1), default_trajectories, all)),
      .extras = kernel::with_moments,
      .progress = work.options.progress};
  Simulator simulator(open_for(work, settings), work.model, work.schedule, work.options.solver);
  work.run.predictions = predictions_of(simulator, follow(work, simulator, settings));
  // Under a what-if the observed values are not expected to fit, and a new group's errors go together.
  for (const Prediction& prediction : work.run.predictions)
    if (const auto sign = sign_of_misfit(prediction); sign && options.set.empty() && options.fresh.empty())
      work.run.notes.push_back(*sign);
  for (VariableSummary& summary : work.run.summary) summary.mcse_mean = NAN;
  if (!saved.run.converged())
    work.run.problems.push_back(fmt::format(
        "The run {} did not pass its diagnostics, so neither do predictions from it.", fit.string()));
  work.details.source_run = fit.string();
  return work.save();
}

}  // namespace shoal
