// `sample`, `variational` and `optimize`: from a model's text and a table to a run's folder.
#include <fmt/format.h>

#include "host/api/setup.hpp"
#include "host/diagnostics/psis.hpp"
#include "host/inference/curves.hpp"
#include "host/inference/optimizer.hpp"
#include "host/inference/variational.hpp"
#include "host/output/draws_file.hpp"
#include "host/output/tables.hpp"
#include "shoal/shoal.hpp"

namespace shoal {
namespace {

constexpr Index cpu_chains = 256;
constexpr Index gpu_chains = 32768;
constexpr double most_saved_values = 2e8;
constexpr double gradients_in_a_chain = 200;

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
}

/// A GPU gets as many work items as it runs in about the time of one.
Index default_chains(const Backend& backend, Index segments) {
  return backend.name() == "cpu" ? cpu_chains : std::max(cpu_chains, round_up(gpu_chains / segments, 64));
}

/// The two modules of a model that every fit needs: one for its density, and one for its bands.
struct Fit {
  Fit(Work& of, double chains, Coordinates coordinates)
      : work(of),
        backend(work.open_device(chains, chains * gradients_in_a_chain, work.model.parameters.size())),
        target(backend, work.model, {&work.schedule, 1}, coordinates, work.options.solver),
        simulator(backend, work.model, work.schedule, work.options.solver) {
    target.solver = work.solver;
    target.on_stiffness = [this] { simulator.expect_stiffness(); };
  }

  void await(std::initializer_list<const Module*> others = {}) {
    work.await(others, {&target.kernels(), &simulator.kernels()});
  }

  /// Records what the search spent, and gives the simulator the tolerances that it ended with.
  void conclude(const Cost& sampling = {}) {
    work.details.sampling = sampling;
    work.details.is_stiff = target.is_stiff();
    work.details.warmup = {target.gradient_count - sampling.gradients, target.value_count - sampling.values,
                           fitting.seconds() - work.details.compile_seconds - sampling.seconds};
    work.details.solver = simulator.solver = target.solver;
    simulator.solver.step_budget = largest_step_budget;
  }

  Run save(const Draws& draws) {
    work.run.summary = draws.summary;
    const Matrix log_likelihood = work.add_bands(simulator, draws);
    if (log_likelihood.size() > 0 && work.run.command == Command::sample)
      work.run.loo = leave_one_out(log_likelihood);
    return work.save([&](const std::filesystem::path& fresh) {
      if (work.options.csv) write_draws_csv(fresh / "draws.csv", draws);
      write_draws_file(fresh / "draws.nc", work.model, work.schedule, draws, log_likelihood);
    });
  }

  Work& work;
  Backend& backend;
  Stopwatch fitting;
  Target target;
  Simulator simulator;
};

}  // namespace

Run sample(const Input& model, const Input& data, const std::filesystem::path& folder,
           const SampleOptions& options) {
  Work work(Command::sample, model, folder, options);
  check_options(options, work.model);
  work.read_observations(data, options.init);
  Fit fit(work, options.chains ? *options.chains : std::max<double>(cpu_chains, options.ess / 16),
          Coordinates::unconstrained);
  const SamplerKernels kernels(fit.backend, options.method);
  fit.await({kernels.module.get()});

  const Posterior posterior = sample_posterior(
      fit.target, kernels,
      {work.run.seed, options.chains.value_or(default_chains(fit.backend, fit.target.kernels().segments())),
       options.ess, options.draws, options.init, work.options.progress});
  fit.conclude(posterior.sampling);
  Run& run = work.run;
  run.method = name_of(options.method);
  run.problems = posterior.problems;
  run.notes = posterior.notes;
  run.modes = posterior.modes;
  run.log_evidence = posterior.log_evidence;
  run.chains = posterior.shape.chains;
  run.draws = posterior.shape.draws;
  work.details.ess = options.draws ? NAN : options.ess;
  work.details.posterior = &posterior;
  return fit.save(posterior);
}

Run variational(const Input& model, const Input& data, const std::filesystem::path& folder,
                const VariationalOptions& options) {
  Work work(Command::variational, model, folder, options);
  work.read_observations(data, options.init);
  Fit fit(work, 64, Coordinates::unconstrained);
  fit.await();
  work.run.method = name_of(options.family);
  const Draws draws = approximate_posterior(fit.target, options, work.run);
  fit.conclude();
  work.run.chains = draws.shape.chains;
  work.run.draws = draws.shape.draws;
  return fit.save(draws);
}

Run optimize(const Input& model, const Input& data, const std::filesystem::path& folder,
             const OptimizeOptions& options) {
  Work work(Command::optimize, model, folder, options);
  if (options.starts) require_option(*options.starts >= 1, "--starts", *options.starts, "positive");
  work.read_observations(data, options.init);
  refuse_degenerate_optimum(work.model, options.objective);
  Fit fit(work, std::min(options.starts.value_or(64), 1024), Coordinates::without_jacobian);
  fit.await();
  work.run.method = name_of(options.objective);
  const Matrix best = find_optimum(fit.target, options, work.run);
  fit.conclude();
  work.run.bands =
      curves_of(fit.simulator, run_ensemble(fit.simulator, {.origin = {0, best}, .has_noise = false}));
  return work.save([](const std::filesystem::path&) {});
}

}  // namespace shoal
