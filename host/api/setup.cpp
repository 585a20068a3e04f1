#include "host/api/setup.hpp"

#include <fmt/format.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_group.h>

#include <random>

#include "host/backend/cpu/cpu_backend.hpp"
#include "host/data/array_file.hpp"
#include "host/data/groups.hpp"
#include "host/graph/algebra.hpp"
#include "host/inference/checkpoint.hpp"
#include "host/inference/curves.hpp"
#include "host/model/symplectic.hpp"
#include "host/output/run_folder.hpp"
#include "host/output/tables.hpp"
#include "host/support/files.hpp"
#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

constexpr Index most_pointwise_values = 25'000'000;
constexpr std::size_t always_kept = 64;  // observed values, however many draws a GPU makes
constexpr Index fewest_loo_draws = 400;

double inner_operations(const std::vector<Expr>& roots) {
  return static_cast<double>(std::ranges::count_if(
      reachable(roots), [](Expr x) { return x.depends(graph::on_state | graph::on_column); }));
}

/// Seeds stay below 2^31, so that R and spreadsheets read them back exactly.
std::uint64_t random_seed() {
  kernel::Word seed = team().rank == 0 ? std::random_device()() >> 1U : 0;
  team().merge({&seed, 1});
  return seed;
}

RunOptions for_part(RunOptions options, std::uint64_t seed) {
  options.seed = seed;
  options.progress = {};
  options.should_stop = {};
  return options;
}

/// A group's parameters lie side by side, but are listed array by array, after the shared ones and their
/// reports.
template <class Row>
void sort_by_array(const Model& model, std::vector<Row>& rows) {
  std::map<std::string, std::size_t> arrays;
  std::map<std::string, std::size_t> places;
  for (const Report& variable : model.variables())
    places[variable.name] = variable.element.grouping
                                ? arrays.try_emplace(variable.element.array, arrays.size() + 1).first->second
                                : 0;
  if (!arrays.empty())
    std::ranges::stable_sort(rows, {}, [&](const Row& row) { return places[row.variable]; });
}

}  // namespace

const Input& required_data(const Problem& problem) {
  if (!problem.data) throw InputError("DATA is required: give the table after the model");
  return *problem.data;
}

void require_option(bool holds, std::string_view name, double value, std::string_view rule) {
  if (!holds) throw InputError(fmt::format("{} is {}, but must be {}", name, value, rule));
}

kernel::SolverSettings solver_settings(const Options& options) {
  const double rtol = options.rtol.value_or(default_rtol);
  const double atol = options.atol.value_or(rtol * default_atol_per_rtol);
  require_option(options.threads >= 0, "--threads", options.threads, "positive");
  require_option(rtol >= 1e-14 && rtol < 1, "--rtol", rtol, "at least 1e-14 and under 1");
  require_option(atol >= 0 && atol < 1, "--atol", atol,
                 "at least 0 and under 1, as a fraction of each state's scale");
  if (is_symplectic(options.solver) && !options.dt)
    throw InputError(
        fmt::format("--solver {} takes steps of one size; give it with --dt", name_of(options.solver)));
  if (!is_symplectic(options.solver) && options.dt)
    throw InputError("--dt is the step of --solver verlet and kahanli6; the other solvers follow --rtol");
  if (options.dt)
    require_option(*options.dt > 0 && std::isfinite(*options.dt), "--dt", *options.dt, "positive");
  return {rtol, atol, largest_step_budget, options.dt.value_or(0)};
}

void check_step_count(const kernel::SolverSettings& solver, const Schedule& schedule) {
  if (solver.step_size == 0 || schedule.rows() == 0) return;
  const double least = std::ranges::max(schedule.elapsed) / 1e9;
  require_option(solver.step_size >= least, "--dt", solver.step_size,
                 fmt::format("at least {:g} for this time span", least));
}

void require_proper_priors(const Model& model) {
  for (const Parameter& parameter : model.parameters)
    if (parameter.is_improper())
      model.source.fail(
          parameter.prior_place,
          fmt::format(
              "'{0}' cannot be drawn from flat(); give it a proper prior, or fix it with --set {0}=...",
              parameter.name.text));
}

NamedValues by_parameter(const Model& model, const NamedValues& values, std::string_view flag) {
  NamedValues found;
  NamedValues unused = values;
  for (const Parameter& parameter : model.parameters) {
    if (const auto value = value_for(values, parameter.name.text, parameter.element))
      found[parameter.name.text] = *value;
    unused.erase(parameter.name.text);
    unused.erase(parameter.element.array);
  }
  for (const auto& [name, value] : unused)
    throw InputError(fmt::format("{}: {} has no free parameter '{}'{}", flag, model.source.name, name,
                                 suggestion(name, model.parameter_names())));
  return found;
}

/// A run with a checkpoint stops where it can save one, and any other whenever it reports.
RunOptions Work::with_progress(RunOptions given) {
  given.progress = [this, report = given.progress](const std::string& stage, double share) {
    if (report) report(stage, share);
    if (!keeps_checkpoint_ && options.should_stop && options.should_stop()) throw Stopped("Stopped.");
  };
  return given;
}

Work::Work(Command command, const Problem& problem, std::filesystem::path folder, RunOptions given)
    : options(with_progress(std::move(given))),
      solver(solver_settings(options)),
      model(build_model({problem.model.name, problem.model.text}, options.set, read_array)),
      run{.command = command, .seed = options.seed ? *options.seed : random_seed()},
      details{.options = options, .model = problem.model.name, .solver = solver},
      checkpoint(std::make_shared<Checkpoint>()),
      log_scaled_(problem.log_scaled),
      folder_(std::move(folder)),
      thread_limit_(tbb::global_control::max_allowed_parallelism,
                    options.threads > 0 ? options.threads : cpu_cores()) {
  model.differentiation = options.gradient;
  for (Parameter& slot : model.slots)
    if (command == Command::optimize && std::ranges::count(log_scaled_, slot.name.text) > 0)
      slot.log_prior = slot.log_prior + log(slot.value);
}

Work::Work(const Work& whole, Backend& device)
    : Work(whole.run.command,
           {.model = {whole.model.source.name, whole.model.source.text}, .log_scaled = whole.log_scaled_}, {},
           for_part(whole.options, whole.run.seed)) {
  lent_ = &device;
}

Table Work::read_table(const Input& text, const std::vector<std::string>& others) {
  data = text;
  std::vector<std::string> wanted = wanted_columns(model);
  wanted.insert(wanted.end(), others.begin(), others.end());
  return {text.name, text.text, wanted};
}

void Work::bind_rows(const Table* table, Use use, const std::vector<double>& grid) {
  schedule = make_schedule(model, table, use, grid);
  expand_groups(model, schedule, options.set);
}

void Work::bind(const Table& table, const NamedValues& init) {
  if (model.slots.empty())
    throw InputError(
        fmt::format("{}: there is no parameter to {}; give one a prior, as in 'k ~ normal(0, 1)'",
                    model.source.name, run.command == Command::sample ? "sample" : "estimate"));
  if (model.observations.empty())
    throw InputError(
        fmt::format("{}: the model observes nothing; add a line such as 'observe y ~ normal(x, sigma)'",
                    model.source.name));
  bind_rows(&table, Use::fit);
  // A file of true values also lists what was set.
  NamedValues starts = init;
  std::erase_if(starts, [&](const auto& entry) {
    return options.set.contains(entry.first) && options.set.at(entry.first) == entry.second;
  });
  details.init = by_parameter(model, starts, "--init");
  if (schedule.observations() == 0)
    throw InputError(fmt::format("{}: there is no observation to fit", table.name()));
  details.observed = observed_fingerprint(model, schedule);
}

Backend& Work::open_device(double at_once, double solves, std::size_t tangents) {
  check_step_count(solver, schedule);
  if (lent_ != nullptr) return *lent_;
  check_destination(folder_);
  constexpr double stages_in_a_solve = 600;
  const double per_stage =
      static_cast<double>(tangents + 1) *
      (inner_operations(model.equation_expressions()) + 4 * static_cast<double>(model.states.size()));
  const double per_row = 20 + 2 * inner_operations(model.row_expressions());
  const Job job{at_once * static_cast<double>(schedule.segments.size()),
                solves * (stages_in_a_solve * per_stage * static_cast<double>(schedule.segments.size()) +
                          static_cast<double>(schedule.rows()) * per_row)};
  device_ = choose_device(options.device, options.threads, job);
  if (team().size > 1) device_.backend->team = &team();
  run.device = device_.backend->name();
  run.device_note = device_.backend->description() + (device_.reason.empty() ? "" : "; " + device_.reason);
  if (team().size > 1) run.device_note += fmt::format("; on each of {} ranks", team().size);
  options.progress("compiling", 0);
  compiling_ = {};
  return *device_.backend;
}

void Work::await(std::initializer_list<const Module*> modules,
                 std::initializer_list<const ModelKernels*> models) {
  for (const Module* module : modules) details.modules_compiled += module->was_compiled ? 1 : 0;
  for (const ModelKernels* kernels : models)
    details.modules_compiled += kernels->module().was_compiled ? 1 : 0;
  if (details.modules_compiled > 0) details.compile_seconds = compiling_.seconds();
}

Matrix Work::add_bands(Simulator& simulator, const Draws& draws) {
  const Index per_draw = OutputLayout(model, kernel::no_extras).at(schedule.rows(), 0);
  const Index size = draws.shape.size();
  const Index affordable =
      std::min(schedule.observations() <= always_kept ? size : most_pointwise_values / per_draw,
               2 * most_pointwise_values / std::ssize(model.parameters));
  const std::vector<Index> order = interleaved(size, std::max<Index>(64, affordable));
  Ensemble ensemble = run_ensemble(
      simulator,
      {.origin = {run.seed, draws.variables.rows(order, std::ssize(model.parameters))},
       .trajectories = std::ssize(order),
       .extras = affordable < std::min(fewest_loo_draws, size) ? kernel::no_extras : kernel::with_densities});
  run.bands = curves_of(simulator, ensemble);
  if (std::ssize(order) < size) run.notes.emplace_back("The pointwise log-likelihood is too large to save.");
  if (std::ssize(order) < std::min<Index>(size, 2000))
    run.notes.push_back(fmt::format("Figures for single rows use {} of the draws.", order.size()));
  Matrix log_likelihood = std::move(ensemble.log_likelihood);
  tbb::parallel_for(Index{0}, Index{log_likelihood.rows() == size ? log_likelihood.cols() : 0},
                    [&](Index k) { log_likelihood.col(k)(order) = Vector(log_likelihood.col(k)); });
  return log_likelihood;
}

Run Work::save(const std::function<void(const std::filesystem::path&)>& fill,
               const std::function<void()>& complete) {
  if (team().rank > 0) return std::move(run);
  options.progress("saving", 0);
  sort_by_array(model, run.summary);
  sort_by_array(model, run.estimates);
  run.series = schedule.labels;
  run.networks = model.networks;
  if (details.is_stiff)
    run.notes.emplace_back("The equations were stiff at some parameters, and Rodas5P solved them there.");
  run.notes.insert(run.notes.end(), schedule.notes.begin(), schedule.notes.end());
  for (const auto& [name, value] : options.set)
    if (options.set.size() <= 20) run.notes.push_back(fmt::format("{} was set to {}.", name, value));
  details.data = data ? data->name : "";
  write_run_folder(folder_, [&](const std::filesystem::path& fresh) {
    write_file(fresh / "model.shoal", model.source.text);
    if (data) write_file(fresh / "data.csv", data->text);
    tbb::task_group describing;
    describing.run([&] {
      complete();
      write_tables(fresh, run);
      write_file(fresh / "report.html", report_page(run, model.source, pictures));
    });
    describing.run_and_wait([&] { fill(fresh); });
    for (const auto& [name, text] : model.files) {
      if (exists(fresh / name) && read_file(fresh / name) != text)
        throw InputError(
            fmt::format("the model reads '{}', which is the name of a file of its run; rename it", name));
      write_file(fresh / name, text);
    }
    run.seconds = total_.seconds();
    write_run_record(fresh, run, details);
  });
  checkpoint->finish();
  return std::move(run);
}

}  // namespace shoal
