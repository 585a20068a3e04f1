#include "host/inference/sampler.hpp"

#include <fmt/format.h>

#include <utility>

#include "host/diagnostics/evidence.hpp"
#include "host/diagnostics/parallel.hpp"
#include "host/diagnostics/statistics.hpp"
#include "host/inference/checkpoint.hpp"
#include "host/inference/modes.hpp"
#include "host/inference/propriety.hpp"
#include "host/inference/solver_check.hpp"
#include "host/inference/tempering.hpp"
#include "host/inference/verdict.hpp"
#include "host/inference/warmup.hpp"
#include "host/support/stopwatch.hpp"

namespace shoal {
namespace {

constexpr int most_tries = 5;
/// Enough that a posterior near to normal mostly passes its first check.
constexpr double first_draws_per_ess = 2;
/// A try that would need to be this many times longer is better spent on new tuning.
constexpr double longest_extension = 4.5;
/// The budget: evaluations for each effective draw that is asked for.
constexpr double most_evaluations_per_ess = 2000;
constexpr double least_ess_of_fixed_draws = 400;
/// In posterior sds, times the root of the ESS that is asked for: 0.05 sd at the default. A normal has 2.1.
constexpr double largest_quantile_error = 3.2;
constexpr double longest_extension_for_quantiles = 5;

class Sampler {
 public:
  Sampler(Target& target, const SamplerKernels& kernels, const SamplerOptions& options, Streams& streams,
          Checkpoint& checkpoint)
      : target_(target),
        kernels_(kernels),
        options_(options),
        has_networks_(!target.model().networks.empty()),
        streams_(streams),
        checkpoint_(checkpoint),
        warmup_(
            target, kernels, streams,
            {std::max(usual_chains(target.model()), round_up(options.chains, tempering_groups)), options.init,
             [&](const std::string& stage, double share) {
               if (stage == "searching") checkpoint.allow_stop();
               options.progress(stage, share);
             },
             checkpoint}) {}

  /// Empty if the solver's error matters and `may_stop` allows starting again.
  std::optional<Posterior> run(bool may_stop) {
    Posterior posterior;
    Matrix earlier_draws;
    int tries = 1;
    int caution = 0;
    bool has_settled = false;
    for (const auto kept = checkpoint_.keep(tries, caution, has_settled, earlier_draws, spent_);; ++tries) {
      has_settled = has_settled || warmup_.settle(earlier_draws, caution, may_stop);
      if (!has_settled) return std::nullopt;
      const Verdict verdict = sample(posterior, tries);
      has_settled = false;
      // A network's tuning is simple, and a try goes on for as long as it can be afforded.
      const bool tuning_may_help =
          verdict.diverges ||
          (!has_networks_ && (verdict.lacks_ess() || !verdict.has_mixed()) && can_reach_ess());
      if (!tuning_may_help || tries == most_tries || evaluations_left() < 0) break;
      earlier_draws = draws_to_learn_from(posterior);
      if (verdict.diverges) caution = 2 * caution + 1;
    }
    if (warmup_.solver_error_matters(posterior.positions.some(128))) {
      if (may_stop) return std::nullopt;
      posterior.problems.push_back(solver_error_problem(target_.solver));
    }
    finish(posterior);
    return posterior;
  }

 private:
  bool is_weight(Index variable) const {
    return variable < target_.dimension() && target_.model().parameters[variable].is_weight();
  }

  double needed_ess(DrawShape shape) const {
    const auto batches = static_cast<double>(shape.batches());
    if (!options_.draws) return std::max(options_.ess, least_ess_per_chain * batches);
    return std::max(least_ess_of_fixed_draws,
                    std::min(least_ess_per_chain * batches, static_cast<double>(shape.size()) / 4));
  }

  bool can_reach_ess() const {
    return !options_.draws ||
           static_cast<double>(*options_.draws * options_.chains) > least_ess_of_fixed_draws;
  }

  double evaluations_left() const {
    const double asked =
        options_.draws ? static_cast<double>(*options_.draws * options_.chains) / 4 : options_.ess;
    return (has_networks_ ? 3 : 1) * most_evaluations_per_ess *
               std::max(asked, least_ess_per_chain * static_cast<double>(std::max(
                                                         options_.chains, usual_chains(target_.model())))) -
           spent_;
  }

  /// Some of a failed try's draws. Chains stick where the posterior is far above the jump proposal, so
  /// draws there are favoured, and the next proposal gives them components.
  Matrix draws_to_learn_from(const Posterior& posterior) const {
    if (posterior.tuning.jumps.empty()) return {};
    const std::vector<Index> some = spread_indices(posterior.shape.size(), 32768);
    const Matrix positions = posterior.positions.rows(some);

    const Vector ratios = posterior.records.column(kernel::draw_log_density)(some) -
                          posterior.tuning.jumps.log_density(positions);
    const Vector weights = normalised_weights((ratios.array() - quantile(ratios, 0.5)).max(0).min(2));
    return positions(streams_.resample(weights, std::min<Index>(weights.size() / 4 + 1, 3072)), Eigen::all);
  }

  /// Makes each chain `length` draws long. Pieces keep memory small and a checkpoint near; their size changes
  /// no draw.
  void extend(Posterior& posterior, Chains& chains, Index length) {
    const Index width = kernel::draw_position + target_.dimension();
    const Index largest = std::min(std::max(32 / posterior.thinning, length / 16 + 1),
                                   DrawStore::values_at_once / (width * chains.size()) + 1);
    Index piece = checkpoint_.any_rank(checkpoint_.is_resuming() || stopwatch_.seconds() > 1) ? 1 : largest;
    for (Index done = 0; (done = posterior.records.shape().draws) < length;) {
      checkpoint_.reached();
      options_.progress("sampling", static_cast<double>(done) / static_cast<double>(length));
      const Stopwatch stopwatch;
      const Index draws = std::min(piece, length - done);
      const Matrix saved = chains.sample(draws, posterior.thinning);
      piece = checkpoint_.any_rank(stopwatch.seconds() > 0.5) ? piece : std::min(2 * piece, largest);
      const auto by_chain = [&](Index first, Index count) {
        Matrix rows(chains.size() * draws, count);
        tbb::parallel_for(Index{0}, count, [&](Index k) {
          Matrix::Map(rows.col(k).data(), draws, chains.size()) =
              Matrix::Map(saved.col(first + k).data(), chains.size(), draws,
                          Eigen::OuterStride<>(width * chains.size()))
                  .transpose();
        });
        return rows;
      };
      posterior.records.append(by_chain(0, kernel::draw_position), chains.size());
      Matrix positions = by_chain(kernel::draw_position, target_.dimension());
      Matrix variables = target_.variables_at(positions);
      posterior.positions.append(std::move(positions), chains.size());
      if (options_.pointwise != nullptr)
        posterior.pointwise.append(
            (*options_.pointwise)(variables.leftCols(target_.dimension()), target_.solver), chains.size());
      posterior.variables.append(std::move(variables), chains.size());
    }
    posterior.shape = {chains.size(), length};
    const Tallies tallies = chains.take_tallies();
    std::ranges::transform(tallies.sums, posterior.tallies.sums, posterior.tallies.sums.begin(), std::plus{});
    spent_ += tallies[kernel::tally_evaluations];
  }

  Verdict assess(Posterior& posterior) const {
    std::vector<std::string> names;
    for (const Report& variable : target_.model().variables()) names.push_back(variable.name);

    const Matrix memberships = list_modes(posterior);
    Matrix others(posterior.shape.size(), 1 + memberships.cols());
    others << posterior.records.column(kernel::draw_log_density), memberships;
    std::vector<VariableSummary> summary = posterior.variables.summarize(target_.backend());
    std::ranges::copy(summarize(target_.backend(), others, posterior.shape), std::back_inserter(summary));
    names.emplace_back("the log density");
    names.resize(summary.size(), "the weight of a mode");
    for (std::size_t k = 0; k < summary.size(); ++k) summary[k].variable = names[k];
    posterior.summary.assign(summary.begin(), summary.begin() + posterior.variables.width());
    std::vector<VariableSummary> watched;
    std::vector<VariableSummary> derived(summary.begin() + target_.dimension(), summary.end());
    for (Index i = 0; i < target_.dimension(); ++i)
      if (!is_weight(i)) watched.push_back(summary[i]);
    // The weights' prior is most of the log density, which must therefore mix, but need not be known
    // precisely.
    if (has_networks_) derived.back().ess_bulk = derived.back().ess_tail = NAN;
    for (std::size_t k = 0; const VariableSummary& row : posterior.pointwise.summarize(target_.backend()))
      derived.emplace_back(row).variable = options_.pointwise->names()[k++];

    return judge(watched, derived, posterior.tallies, needed_ess(posterior.shape));
  }

  /// Lists the modes that hold draws. Gives a column for each, if there are several, of which draws it holds.
  Matrix list_modes(Posterior& posterior) const {
    const Mixture peaks = warmup_.peaks();
    const std::vector<ModeOfDraws> modes =
        peaks.empty() ? std::vector<ModeOfDraws>{} : find_modes(peaks, posterior.positions.all());
    Matrix memberships(posterior.shape.size(), modes.size() > 1 ? std::ssize(modes) : 0);
    for (Index k = 0; k < memberships.cols(); ++k) memberships.col(k) = modes[k].members;
    posterior.modes.clear();
    for (const ModeOfDraws& mode : modes) {
      OrderedValues& location = posterior.modes.emplace_back(Mode{mode.members.mean()}).location;
      for (const Parameter& parameter : target_.model().parameters)
        location.emplace_back(parameter.name.text,
                              target_.compute({parameter.value}, mode.peak.transpose())(0, 0));
    }
    return memberships;
  }

  /// How many times longer the run must be for the reported quantiles to be precise. The same ESS that
  /// suits a normal leaves a skewed parameter's far quantile several times less certain.
  double length_for_quantiles(const Posterior& posterior) const {
    double worst = 0;
    for (Index i = 0; const VariableSummary& summary : posterior.summary)
      if (!is_weight(i++)) worst = std::fmax(worst, summary.mcse_quantiles / summary.sd);
    return std::pow(worst / largest_quantile_error, 2) * options_.ess;
  }

  /// One try, with the tuning frozen. It goes on for as long as only more draws are wanted.
  Verdict sample(Posterior& posterior, int tries) {
    const Stopwatch stopwatch;
    Chains& population = warmup_.chains();
    const std::vector<Index> chosen = spread_indices(population.size(), options_.chains);
    Chains chains(target_, kernels_, streams_, population.points().select(chosen));
    posterior = {};
    posterior.tuning = warmup_.tuning();
    posterior.thinning = has_networks_ ? 1 : Index{1} << (tries - 1);
    chains.tune(posterior.tuning);

    const DrawShape long_run{options_.chains, 1000};
    const auto first = static_cast<Index>(
        std::ceil(first_draws_per_ess * needed_ess(long_run) / static_cast<double>(options_.chains)));
    Verdict verdict;
    const double longest =
        (tries == most_tries || has_networks_ ? 8 : 1) * longest_extension * static_cast<double>(first);
    Index length = options_.draws.value_or(first);
    bool has_refined = false;
    for (const auto kept =
             checkpoint_.keep(length, has_refined, chains, posterior.records, posterior.positions,
                              posterior.variables, posterior.pointwise, posterior.tallies.sums);
         ;) {
      extend(posterior, chains, length);
      verdict = assess(posterior);
      if (options_.draws || verdict.diverges) break;
      const auto draws = static_cast<double>(posterior.shape.draws);
      const double affordable =
          std::min(options_.most_draws / static_cast<double>(options_.chains),
                   draws * (1 + evaluations_left() / posterior.tallies[kernel::tally_evaluations]));
      double wanted =
          draws * std::max(1.05 * verdict.needed_ess / verdict.ess, verdict.has_mixed() ? 1.15 : 1.5);
      if (verdict.lacks_ess() || !verdict.has_mixed()) {
        if (wanted > std::min(affordable, longest)) break;
      } else {
        wanted = std::min(affordable,
                          draws * std::min(length_for_quantiles(posterior), longest_extension_for_quantiles));
        if (std::exchange(has_refined, true) || wanted < 1.2 * draws) break;
      }
      length = static_cast<Index>(std::ceil(wanted));
    }

    Points points = population.points();
    points.cells(chosen, Eigen::all) = chains.points().cells;
    population.set_points(points);
    posterior.problems = verdict.problems;
    (chains.uses_gradient() ? posterior.sampling.gradients : posterior.sampling.values) =
        posterior.tallies[kernel::tally_evaluations];
    posterior.sampling.seconds = stopwatch.seconds();
    return verdict;
  }

  void finish(Posterior& posterior) const {
    posterior.has_tempered = warmup_.has_tempered();
    std::ranges::copy(warmup_.problems(), std::back_inserter(posterior.problems));
    posterior.statistics = {{"lp", posterior.records.column(kernel::draw_log_density)},
                            {"diverging", posterior.records.column(kernel::draw_diverged)}};
    if (const auto problem = warmup_.scouts().incomplete_search()) posterior.problems.push_back(*problem);
    const std::vector<Parameter>& parameters = target_.model().parameters;
    if (auto problem = improper_posterior(target_, posterior.positions.some(512), posterior.tuning.metric,
                                          !posterior.problems.empty()))
      posterior.problems.insert(posterior.problems.begin(), *problem);
    for (const VariableSummary& summary : posterior.summary)
      if (!std::isfinite(summary.mean))
        posterior.notes.push_back(fmt::format("'{}' is not finite at some draws.", summary.variable));
    const bool is_proper =
        std::ranges::none_of(parameters, [](const Parameter& p) { return p.prior.family->is_flat(); });
    if (is_proper && !posterior.tuning.jumps.empty())
      posterior.log_evidence =
          bridge_evidence(posterior.records.column(kernel::draw_chain_ratio),
                          posterior.records.column(kernel::draw_proposal_ratio), posterior.shape);
  }

  Target& target_;
  const SamplerKernels& kernels_;
  const SamplerOptions& options_;
  bool has_networks_;
  Streams& streams_;
  Checkpoint& checkpoint_;
  Stopwatch stopwatch_;
  Warmup warmup_;
  double spent_ = 0;
};

}  // namespace

Posterior sample_posterior(Target& target, const SamplerKernels& kernels, const SamplerOptions& options) {
  const double first_rtol = target.solver.rtol;
  target.solver.step_budget = first_step_budget;
  target.gradient_count = target.value_count = 0;
  Streams streams(options.seed);
  Checkpoint none;
  Checkpoint& checkpoint = options.checkpoint != nullptr ? *options.checkpoint : none;
  const auto kept = checkpoint.keep(streams, target);
  while (true) {
    target.centre(std::vector<Centring>(target.dimension()), Matrix(0, target.dimension()));
    kernel::SolverSettings tighter = target.solver;
    std::optional<Posterior> posterior =
        Sampler(target, kernels, options, streams, checkpoint).run(tighten(tighter));
    if (!posterior) {
      tighten(target.solver);
      continue;
    }
    if (target.solver.rtol < first_rtol)
      posterior->notes.push_back(
          fmt::format("The solver's error mattered at rtol {:g}, so this run used {:g}.", first_rtol,
                      target.solver.rtol));

    return std::move(*posterior);
  }
}

}  // namespace shoal
