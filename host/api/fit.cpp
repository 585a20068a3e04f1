// `sample`, `variational` and `optimize`: from a model's text and a table to a run's folder.
#include "host/api/fit.hpp"

#include <fmt/format.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <unistd.h>

#include "host/api/batch.hpp"
#include "host/diagnostics/psis.hpp"
#include "host/inference/curves.hpp"
#include "host/inference/optimizer.hpp"
#include "host/inference/variational.hpp"
#include "host/output/draws_file.hpp"
#include "host/output/tables.hpp"
#include "shoal/shoal.hpp"

namespace shoal {
namespace {

constexpr Index gpu_chains = 32768;
constexpr double gradients_in_a_chain = 200;
/// Bytes of memory that the default number of chains keeps within, and of disk that the draws do which a run
/// adds of its own accord.
constexpr double memory_budget = 3e9;
constexpr double disk_budget = 4e9;
/// What summarising one variable holds in memory.
constexpr double working_bytes_in_a_draw = 200;

/// As a position and as variables.
double bytes_in_a_draw(const Model& model) {
  return 8 * static_cast<double>(model.variables().size() + model.parameters.size());
}

double bytes_in_a_chain(const Work& work, Method method) {
  const Index partials =
      kernel::partial_rows(static_cast<Index>(work.model.shared_slots), std::ssize(work.model.slots));
  return 8 * static_cast<double>((method == Method::nuts ? 70 : 40) * std::ssize(work.model.parameters) +
                                 3 * partials * std::ssize(work.schedule.segments));
}

double checked_chains(const Work& work, const SampleOptions& options) {
  const double chains = options.chains.value_or(usual_chains(work.model));
  const double draws = options.draws ? *options.draws * chains : 2 * std::max(options.ess, 16 * chains);
  const double bytes =
      draws * working_bytes_in_a_draw + std::max(chains, static_cast<double>(usual_chains(work.model))) *
                                            bytes_in_a_chain(work, options.method);
  const double memory =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (bytes > memory)
    throw InputError(
        fmt::format("this run needs about {:.3g} GB, and the machine has {:.3g} GB; to fit in memory, ask "
                    "for fewer --chains, --draws or --ess",
                    bytes / 1e9, memory / 1e9));
  if (const double kept = draws * bytes_in_a_draw(work.model); kept > 1e8) {
    const std::filesystem::path folder = std::filesystem::temp_directory_path();
    if (const auto room = static_cast<double>(space(folder).available); kept > room)
      throw InputError(
          fmt::format("this run's draws need about {:.3g} GB in {}, which has {:.3g} GB free; set TMPDIR to "
                      "another folder, or ask for fewer --chains, --draws or --ess",
                      kept / 1e9, folder.string(), room / 1e9));
  }
  return options.chains ? chains : std::max(chains, options.ess / 16);
}

/// A GPU gets as many work items as it runs in about the time of one, if they fit.
Index default_chains(const Work& work, const Backend& backend, Method method) {
  if (backend.name() == "cpu" || work.is_part()) return usual_chains(work.model);
  const auto affordable =
      static_cast<Index>(memory_budget / (bytes_in_a_chain(work, method) + 32 * bytes_in_a_draw(work.model)));
  return std::max(usual_chains(work.model),
                  std::min(gpu_chains / std::ssize(work.schedule.segments), affordable) / 64 * 64);
}

template <class Options>
Run fit_whole(Command command, const Problem& problem, const std::filesystem::path& folder,
              const Options& options) {
  Work work(command, problem, folder, options);
  work.bind(work.read_table(required_data(problem)), options.init);
  if constexpr (std::is_same_v<Options, SampleOptions>)
    if (std::optional<Run> done = work.prepare_checkpoint(options)) return *done;
  return Fit(work, options).save();
}

}  // namespace

Fit::Fit(Work& of, double chains, Coordinates coordinates)
    : work(of),
      backend(work.open_device(chains, chains * gradients_in_a_chain, work.model.slots.size())),
      target(backend, work.model, work.schedule, coordinates, work.options.solver),
      simulator_(backend, work.model, work.schedule, work.options.solver) {
  target.solver = work.solver;
  target.on_stiffness = [this] { simulator_.expect_stiffness(); };
}

Fit::Fit(Work& of, const SampleOptions& options)
    : Fit(of, checked_chains(of, options), Coordinates::unconstrained) {
  const SamplerKernels kernels(backend, options.method);
  await({kernels.module.get()});
  const auto pointwise = work.model.networks.empty() ? nullptr : std::make_unique<Pointwise>(simulator_);
  posterior =
      sample_posterior(target, kernels,
                       {work.run.seed, options.chains.value_or(default_chains(work, backend, options.method)),
                        options.ess, options.draws, work.details.init, work.options.progress,
                        disk_budget / (bytes_in_a_draw(work.model) + working_bytes_in_a_draw),
                        pointwise.get(), work.checkpoint.get()});
  conclude();
  Run& run = work.run;
  run.method = name_of(options.method);
  run.problems = posterior.problems;
  run.notes = posterior.notes;
  run.modes = posterior.modes;
  run.log_evidence = posterior.log_evidence;
  work.details.ess = options.draws ? NAN : options.ess;
  work.details.posterior = &posterior;
}

Fit::Fit(Work& of, const VariationalOptions& options) : Fit(of, 64, Coordinates::unconstrained) {
  await();
  work.run.method = name_of(options.family);
  VariationalOptions expanded = options;
  expanded.init = work.details.init;
  expanded.progress = work.options.progress;
  static_cast<Draws&>(posterior) = approximate_posterior(target, expanded, work.run);
  conclude();
}

Fit::Fit(Work& of, const OptimizeOptions& options)
    : Fit(of, std::min(options.starts.value_or(64), 1024), Coordinates::without_jacobian) {
  refuse_degenerate_optimum(work.model, options.objective);
  await();
  work.run.method = name_of(options.objective);
  OptimizeOptions expanded = options;
  expanded.init = work.details.init;
  expanded.progress = work.options.progress;
  optimum_ = find_optimum(target, expanded, work.run);
  conclude();
}

void Fit::await(std::initializer_list<const Module*> others) {
  work.await(others, {&target.kernels(), &simulator_.kernels()});
}

/// Records what the search spent, and gives the simulator the tolerances that it ended with.
void Fit::conclude() {
  const Cost& sampling = work.details.sampling = posterior.sampling;
  work.details.is_stiff = target.is_stiff();
  work.details.warmup = {target.gradient_count - sampling.gradients, target.value_count - sampling.values,
                         fitting_.seconds() - work.details.compile_seconds - sampling.seconds};
  work.details.solver = simulator_.solver = target.solver;
  simulator_.solver.step_budget = largest_step_budget;
  work.run.summary = posterior.summary;
  work.run.chains = posterior.shape.chains;
  work.run.draws = posterior.shape.draws;
}

Matrix Fit::add_bands() {
  if (optimum_.size() == 0) return work.add_bands(simulator_, posterior);
  work.run.bands =
      curves_of(simulator_, run_ensemble(simulator_, {.origin = {0, optimum_}, .has_noise = false}));
  return {};
}

Pictures Fit::picture(std::size_t most, const std::string& group) {
  const Matrix parameters =
      optimum_.size() > 0 ? optimum_ : Matrix(posterior.variables.some(256).leftCols(target.dimension()));
  return picture_rows(simulator_, {work.run.seed, parameters}, work.run, most, group);
}

Run Fit::save() {
  const Matrix log_likelihood = add_bands();
  work.pictures = picture(most_fit_plots);
  if (optimum_.size() > 0) return work.save();
  const bool has_chains = work.run.command == Command::sample;
  return work.save(
      [&](const std::filesystem::path& fresh) {
        if (work.options.csv) write_draws_csv(fresh / "draws.csv", posterior);
        std::vector<Element> elements;
        for (const Report& variable : work.model.variables()) elements.push_back(variable.element);
        write_draws_file(fresh / "draws.nc", posterior, elements,
                         {&work.model, &work.schedule, &log_likelihood});
      },
      [&] {
        tbb::parallel_invoke(
            [&] { work.pictures.draws = picture_draws(work.model, work.schedule, posterior, has_chains); },
            [&] {
              if (log_likelihood.size() > 0 && has_chains) work.run.loo = leave_one_out(log_likelihood);
            });
      });
}

void check_options(const SampleOptions& options) {
  if (options.chains)
    require_option(*options.chains >= 1 && *options.chains <= 1 << 20, "--chains", *options.chains,
                   "from 1 to 1048576");
  if (options.draws) require_option(*options.draws >= 1, "--draws", *options.draws, "positive");
  require_option(options.ess >= 1, "--ess", options.ess, "positive");
  require_option(options.checkpoint_seconds >= 0, "--checkpoint", options.checkpoint_seconds, "at least 0");
}

Run sample(const Problem& problem, const std::filesystem::path& folder, const SampleOptions& options) {
  check_options(options);
  return options.by.empty() ? fit_whole(Command::sample, problem, folder, options)
                            : fit_groups(Command::sample, problem, folder, options);
}

Run variational(const Problem& problem, const std::filesystem::path& folder,
                const VariationalOptions& options) {
  if (options.batch) require_option(*options.batch >= 1, "--batch", *options.batch, "positive");
  return fit_whole(Command::variational, problem, folder, options);
}

Run optimize(const Problem& problem, const std::filesystem::path& folder, const OptimizeOptions& options) {
  if (options.starts) require_option(*options.starts >= 1, "--starts", *options.starts, "positive");
  OptimizeOptions chosen = options;
  if (options.objective == Objective::automatic)
    chosen.objective = problem.has_priors ? Objective::map : Objective::mle;
  return options.by.empty() ? fit_whole(Command::optimize, problem, folder, chosen)
                            : fit_groups(Command::optimize, problem, folder, chosen);
}

}  // namespace shoal
