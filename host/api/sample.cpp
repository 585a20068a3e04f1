// `sample`: from a model's text and a table to a run's folder.
#include <fmt/format.h>
#include <oneapi/tbb/global_control.h>

#include <future>
#include <random>

#include "host/api/setup.hpp"
#include "host/backend/cpu/cpu_backend.hpp"
#include "host/backend/devices.hpp"
#include "host/diagnostics/psis.hpp"
#include "host/output/draws_file.hpp"
#include "host/output/run_folder.hpp"
#include "host/output/run_record.hpp"
#include "host/output/tables.hpp"
#include "host/support/files.hpp"
#include "host/support/stopwatch.hpp"
#include "host/support/text.hpp"
#include "shoal/shoal.hpp"

namespace shoal {
namespace {

constexpr Index cpu_chains = 256;
constexpr Index gpu_chains = 32768;
constexpr double most_saved_values = 2e8;

void check_options(const SampleOptions& options, const Model& model) {
  if (options.chains)
    require_option(*options.chains >= 1 && *options.chains <= 1 << 20, "--chains", *options.chains,
                   "from 1 to 1048576");
  if (options.draws) require_option(*options.draws >= 1, "--draws", *options.draws, "positive");
  require_option(options.ess >= 1, "--ess", options.ess, "positive");
  const double draws = options.draws
                           ? *options.draws * static_cast<double>(options.chains.value_or(cpu_chains))
                           : 2 * options.ess;
  const double most =
      std::floor(most_saved_values / static_cast<double>(model.parameters.size() + kernel::draw_position));
  require_option(draws <= most, "the number of draws asked for", draws,
                 fmt::format("at most {} for this model, to fit in memory", most));
  const std::vector<std::string> names = parameter_names(model);
  if (names.empty())
    throw InputError(
        fmt::format("{}: there is no parameter to sample; give one a prior, as in 'k ~ normal(0, 1)'",
                    model.source.name));
  for (const auto& [name, value] : options.init)
    if (std::ranges::count(names, name) == 0)
      throw InputError(fmt::format("--init: {} has no free parameter '{}'{}", model.source.name, name,
                                   suggestion(name, names)));
}

std::size_t inner_operations(const std::vector<Expr>& roots) {
  return std::ranges::count_if(reachable(roots),
                               [](Expr x) { return x.depends(graph::on_state | graph::on_column); });
}

Job estimate_job(const Model& model, const Schedule& schedule, const SampleOptions& options) {
  constexpr double stages_in_a_solve = 600;
  constexpr double gradients_in_a_chain = 200;
  const double chains = options.chains ? *options.chains : std::max<double>(cpu_chains, options.ess / 16);
  const auto tangents = static_cast<double>(model.parameters.size() + 1);
  const double per_stage = tangents * static_cast<double>(inner_operations(model.equation_expressions()) +
                                                          4 * model.states.size());
  const double per_row = 20 + 2 * static_cast<double>(inner_operations(model.row_expressions()));
  const double per_gradient = stages_in_a_solve * per_stage + static_cast<double>(schedule.rows()) * per_row;
  return {chains * static_cast<double>(segment_count(model, schedule)),
          chains * gradients_in_a_chain * per_gradient};
}

/// A GPU gets as many work items as it runs in about the time of one.
Index default_chains(const Backend& backend, Index segments) {
  return backend.name() == "cpu" ? cpu_chains : std::max(cpu_chains, round_up(gpu_chains / segments, 64));
}

/// Warm-up raises the budget only as far as solves need it.
bool seems_stiff(const Target& target) { return target.solver.step_budget >= 50000; }

const char* method_name(Method method) {
  return method == Method::hmc ? "hmc" : method == Method::nuts ? "nuts" : "mh";
}

void add_loo(Run& run, const Pointwise& pointwise, DrawShape shape) {
  const Index used = pointwise.log_likelihood.rows();
  if (used < shape.size()) run.notes.emplace_back("The pointwise log-likelihood is too large to save.");
  if (used > 0 && used < std::min<Index>(shape.size(), 2000))
    run.notes.push_back(fmt::format("Figures for single rows use {} of the draws.", used));
  if (pointwise.log_likelihood.size() > 0) run.loo = leave_one_out(pointwise.log_likelihood);
}

}  // namespace

Run sample(const Input& model_text, const Input& data, const std::filesystem::path& folder,
           const SampleOptions& options) {
  const Stopwatch total;
  const kernel::SolverSettings solver = solver_settings(options);
  const Model model = build_model({model_text.name, model_text.text}, options.set);
  check_options(options, model);
  if (model.observations.empty())
    throw InputError(
        fmt::format("{}: the model observes nothing; add a line such as 'observe y ~ normal(x, sigma)'",
                    model.source.name));
  const Schedule schedule = make_schedule(model, Table(data.name, data.text, wanted_columns(model)));
  if (schedule.observations() == 0)
    throw InputError(fmt::format("{}: there is no observation to fit", data.name));
  check_destination(folder);

  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism,
                                  options.threads > 0 ? options.threads : cpu_cores());
  const ChosenDevice device =
      choose_device(options.device, options.threads, estimate_job(model, schedule, options));
  Backend& backend = *device.backend;
  // Seeds stay below 2^31, so that R and spreadsheets read them back exactly.
  SamplerOptions settings{options.seed.value_or(std::random_device()() >> 1U),
                          options.chains.value_or(default_chains(backend, segment_count(model, schedule))),
                          options.ess, options.draws, options.init};
  if (options.progress) settings.progress = options.progress;

  settings.progress("compiling", 0);
  const Stopwatch compiling;
  auto pending = std::async(std::launch::async, [&] { return SamplerKernels(backend, options.method); });
  Target target(backend, model, {&schedule, 1}, Coordinates::unconstrained);
  const SamplerKernels kernels = pending.get();
  const int compiled = (target.was_compiled() ? 1 : 0) + (kernels.module->was_compiled ? 1 : 0);
  const double compile_seconds = compiled > 0 ? compiling.seconds() : 0;

  if (options.progress)
    settings.progress = [&](const std::string& stage, double share) {
      options.progress(seems_stiff(target) ? stage + " (slowly: the equations seem stiff)" : stage, share);
    };
  target.solver = solver;
  const Posterior posterior = sample_posterior(target, kernels, settings);
  settings.progress("saving", 0);
  const Pointwise pointwise = compute_pointwise(target, posterior);
  Run run{.summary = posterior.summary,
          .problems = posterior.problems,
          .notes = posterior.notes,
          .modes = posterior.modes,
          .log_evidence = posterior.log_evidence,
          .method = method_name(options.method),
          .device = backend.name(),
          .device_note = backend.description() + (device.reason.empty() ? "" : "; " + device.reason),
          .seed = settings.seed,
          .chains = posterior.shape.chains,
          .draws = posterior.shape.draws};
  run.notes.insert(run.notes.end(), schedule.notes.begin(), schedule.notes.end());
  for (const auto& [name, value] : options.set)
    run.notes.push_back(fmt::format("{} was set to {}.", name, value));
  if (seems_stiff(target))
    run.notes.emplace_back(
        "Some solves took thousands of steps. The equations may be stiff, which makes the one solver slow.");
  add_loo(run, pointwise, posterior.shape);

  write_run_folder(folder, [&](const std::filesystem::path& fresh) {
    write_file(fresh / "model.shoal", model_text.text);
    write_file(fresh / "data.csv", data.text);
    write_summary(fresh / "summary.csv", run.summary);
    if (!pointwise.bands.empty()) write_bands(fresh / "bands.csv", pointwise.bands, target);
    if (options.csv) write_draws_csv(fresh / "draws.csv", posterior);
    write_draws_file(fresh / "draws.nc", target, posterior, pointwise);
    run.seconds = total.seconds();
    write_run_record(fresh, run, {options, target, posterior, compile_seconds, compiled});
  });
  return run;
}

}  // namespace shoal
