#include "host/inference/variational.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <fmt/format.h>

#include "host/diagnostics/psis.hpp"
#include "host/diagnostics/statistics.hpp"
#include "host/inference/advi.hpp"
#include "host/inference/network_search.hpp"
#include "host/inference/propriety.hpp"
#include "host/inference/scouts.hpp"
#include "host/inference/solver_check.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

constexpr DrawShape usual_shape{8, 500};
/// A step of a full-rank fit costs the cube of this.
constexpr Index most_fullrank_parameters = 500;
constexpr Index usual_batch_rows = 256;
constexpr Index draws_in_a_batch = 1000;

constexpr double largest_pareto_k = 0.7;
constexpr double largest_ripple_variance = 0.03;  // of log weights
/// What importance weighting may do to a mean, in sds, and to the log of an sd.
constexpr double largest_correction = 0.3;
constexpr double largest_missed_mass = 0.02;
constexpr double largest_failed_share = 0.005;
constexpr const char* remedy = "Use 'shoal sample'.";

/// Standard normal draws, shifted and scaled to have exactly their mean and covariance.
Matrix standard_draws(Index count, Index dimension, Streams& streams) {
  Matrix z = streams.normals(count * dimension).reshaped(count, dimension);
  if (dimension > largest_dense_dimension) return z;
  z.rowwise() -= z.colwise().mean();
  const Eigen::LLT<Matrix> root(z.transpose() * z / static_cast<double>(z.rows() - 1));
  return root.matrixU().solve<Eigen::OnTheRight>(z);
}

/// One estimate from all the draws has an sd near 0.15, which would make the verdict depend on the seed. So k
/// is the mean over several batches of draws, of which the saved ones are the first.
double mean_pareto_k(const Vector& log_weights) {
  // A generalised Pareto fit has a scale of its own, and so finds a heavy tail even in the ripples of weights
  // that are nearly equal. Those get Hill's estimate, which has none.
  if (variance(log_weights) < largest_ripple_variance)
    return (log_weights.array() - quantile(log_weights, 0.95)).max(0).mean() / 0.05;
  if (log_weights.size() < draws_in_a_batch) return pareto_smooth(log_weights).pareto_k;
  double sum = 0;
  for (Index first = 0; first < log_weights.size(); first += draws_in_a_batch)
    sum += pareto_smooth(log_weights.segment(first, draws_in_a_batch)).pareto_k;
  return sum * draws_in_a_batch / static_cast<double>(log_weights.size());
}

/// A sample sees little of a tail that lies along one narrow ridge. But for a normal posterior k is known:
/// 1 less the smallest ratio of the approximation's variance to the posterior's, which gradients give.
double pareto_k_of_curvature(const Landscape& landscape, const Normal& normal, const Matrix& z) {
  const Matrix some = z.topRows(std::max<Index>(512, 8 * z.cols()));
  const Heights heights = landscape.evaluate(normal.places(some));
  if (!heights.values.allFinite()) return -HUGE_VAL;
  const Matrix centred = some.rowwise() - some.colwise().mean();
  const Matrix slopes = (centred.transpose() * centred).llt().solve(centred.transpose() * heights.gradients) *
                        normal.factor.col(0).asDiagonal();
  return 1 +
         Eigen::SelfAdjointEigenSolver<Matrix>(0.5 * (slopes + slopes.transpose())).eigenvalues().maxCoeff();
}

const char* network_remedy(const Target& target) {
  return std::cmp_greater(2 * target.dimension(), target.schedule().observations())
             ? "With so many weights for so few values, even the fitted curve is likely to be too flat. Use "
               "fewer units, or 'shoal sample'."
             : "That is usual for a network: check the fitted curve on new rows, and take its spread only "
               "from 'shoal sample'.";
}

void judge_weights(const Target& target, const Matrix& places, const Vector& log_weights, Run& run) {
  const Model& model = target.model();
  if (!(run.pareto_k <= largest_pareto_k))
    return run.problems.push_back(fmt::format(
        "The approximation is poor: Pareto k is {:.2f}, and should be under {}. The posterior is wider or of "
        "another shape. {}",
        run.pareto_k, largest_pareto_k,
        !model.networks.empty()     ? network_remedy(target)
        : run.method == "meanfield" ? "Use --family fullrank, or 'shoal sample'."
                                    : remedy));
  const Vector weights = normalised_weights(log_weights);
  for (Index i = 0; i < places.cols(); ++i) {
    if (model.parameters[i].is_weight()) continue;
    const Eigen::ArrayXd z =
        (places.col(i).array() - places.col(i).mean()) / std::sqrt(variance(places.col(i)));
    const double shift = weights.dot(z.matrix());
    const double spread = std::sqrt(weights.dot((z - shift).square().matrix()));
    if (std::max(std::abs(shift), std::abs(std::log(spread))) > largest_correction)
      return run.problems.push_back(
          fmt::format("The approximation is poor: importance weights move the mean of '{}' by {:.2f} sd, and "
                      "multiply its sd "
                      "by {:.2f}. {}",
                      model.parameters[i].name.text, shift, spread, remedy));
  }
}

/// Weights show only what the draws reach, so the scouts' other peaks are checked apart.
void judge_peaks(const std::vector<Peak>& peaks, const Normal& normal, Run& run) {
  Vector masses(std::ssize(peaks));
  std::ranges::transform(peaks, masses.begin(), &Peak::log_mass);
  double missed = 0;
  for (const Peak& peak : peaks)
    if ((peak.unfolded.mean - normal.mean).cwiseQuotient(normal.sds()).lpNorm<Eigen::Infinity>() > 3 &&
        &peak != &peaks.front())
      missed += std::exp(peak.log_mass - log_sum_exp(masses));
  if (missed > largest_missed_mass)
    run.problems.push_back(
        fmt::format("The posterior has {} modes, and the approximation covers one. The others hold about "
                    "{:.0f}% of the mass. {}",
                    peaks.size(), 100 * missed, remedy));
}

Vector best_place(const Landscape& landscape, const Points& prior) {
  Index best = 0;
  (prior.log_likelihoods() + prior.log_priors()).maxCoeff(&best);
  return landscape.unfold(prior.positions().row(best)).transpose();
}

Component first_guess(const Landscape& landscape, const std::vector<Peak>& peaks, const Points& prior) {
  if (!peaks.empty()) return peaks.front().unfolded;
  return {1, best_place(landscape, prior),
          (0.1 * landscape.scales(landscape.unfold(prior.positions()))).asDiagonal()};
}

/// A few places at a time, since each takes room for a gradient in every segment.
Vector heights_at(const Landscape& landscape, const Matrix& places) {
  const Target& target = landscape.target();
  const Index at_once = round_up(
      DrawStore::values_at_once / (std::ssize(target.model().slots) * (target.kernels().segments() + 3)) + 1,
      64);
  Vector heights(places.rows());
  for (Index first = 0; first < places.rows(); first += at_once) {
    const Index count = std::min(at_once, places.rows() - first);
    heights.segment(first, count) =
        landscape.evaluate(places.middleRows(first, count), {}, Derivatives::none).values;
  }
  return heights;
}

/// How many minibatches the data are dealt into.
Index count_batches(const Target& target, std::optional<int> size) {
  const auto rows = static_cast<Index>(target.schedule().rows());
  const Index units = target.model().states.empty() ? rows : target.kernels().segments();
  if (size) return std::max<Index>(1, units / *size);
  return target.model().networks.empty() || rows < 4 * usual_batch_rows
             ? 1
             : std::min(rows / usual_batch_rows, (units + 3) / 4);
}

/// A regression's loss falls from anywhere, but a trajectory must first be brought near its data.
Vector adam_start(const Landscape& landscape, const Points& prior, const Progress& progress) {
  return landscape.target().model().states.empty()
             ? best_place(landscape, prior)
             : search_weights(landscape, prior.positions(), 150, progress).front().place;
}

}  // namespace

Draws approximate_posterior(Target& target, const VariationalOptions& options, Run& run) {
  Streams streams(run.seed);
  target.solver.step_budget = first_step_budget;
  const Index batches = count_batches(target, options.batch);
  const bool uses_adam = batches > 1 || !target.model().networks.empty();
  if (uses_adam && options.family == Family::fullrank && target.dimension() > most_fullrank_parameters)
    throw InputError(
        fmt::format("{} has {} parameters, and a full-rank fit of it may have {}; use --family meanfield",
                    target.model().source.name, target.dimension(), most_fullrank_parameters));
  target.minibatch = {batches, 0};
  const Points prior =
      first_points(target, scouts_at_once, default_anchors(target.model()), options.init, streams);
  Scouts scouts(Landscape(target), prior.positions(), options.progress);
  if (target.model().networks.empty()) scouts.explore(prior.positions(), streams);
  const std::vector<Peak> peaks = scouts.peaks();

  const Landscape landscape(target);
  // Each draw is weighed on all the data, so a large job gets fewer.
  const double cost =
      static_cast<double>(target.schedule().rows()) * static_cast<double>(target.model().slots.size());
  const DrawShape saved_shape = uses_adam && cost > 2e7 ? DrawShape{8, 50} : usual_shape;
  const Index extra_draws = uses_adam ? 0 : 8 * draws_in_a_batch;
  const Matrix z = standard_draws(saved_shape.size(), target.dimension(), streams);
  Approximation fit;
  bool is_inexact = false;
  do {
    fit = uses_adam ? fit_normal_by_adam(landscape,
                                         peaks.empty() ? adam_start(landscape, prior, options.progress)
                                                       : peaks.front().unfolded.mean,
                                         landscape.scales(landscape.unfold(prior.positions())),
                                         options.family, batches, streams, options.progress)
                    : fit_normal(landscape, first_guess(landscape, peaks, prior), options.family, streams,
                                 options.progress);
    is_inexact = solver_error_matters(target, landscape.fold(fit.normal.places(z.topRows(32))), {});
  } while (is_inexact && tighten(target.solver));

  const Matrix places = fit.normal.places(z);
  const Matrix positions = landscape.fold(places);
  const Vector log_densities = heights_at(landscape, places);
  const Vector log_weights = log_densities - fit.normal.log_densities(z);
  std::vector<Index> valid;
  for (Index k = 0; k < log_weights.size(); ++k)
    if (std::isfinite(log_weights[k])) valid.push_back(k);
  const Vector finite = log_weights(valid);
  run.elbo = {finite.mean(), std::sqrt(variance(finite) / static_cast<double>(finite.size()))};
  run.elbo_trace = fit.elbo_trace;
  const Matrix extra = streams.normals(extra_draws * z.cols()).reshaped(extra_draws, z.cols());
  const Vector extra_weights =
      heights_at(landscape, fit.normal.places(extra)) - fit.normal.log_densities(extra);
  run.pareto_k = mean_pareto_k((Vector(z.rows() + extra_draws) << log_weights, extra_weights).finished());
  if (options.family == Family::meanfield && target.model().networks.empty() &&
      target.dimension() <= largest_dense_dimension)
    run.pareto_k = std::max(run.pareto_k, pareto_k_of_curvature(landscape, fit.normal, z));

  judge_weights(target, places, pareto_smooth(log_weights).log_weights, run);
  judge_peaks(peaks, fit.normal, run);
  if (const double failed = 1 - static_cast<double>(finite.size()) / static_cast<double>(z.rows());
      failed > largest_failed_share)
    run.problems.push_back(fmt::format(
        "The model has no density at {:.1f}% of the draws. Bound the parameters, as with 'in (0, inf)'.",
        100 * failed));
  if (!fit.has_settled)
    run.problems.push_back(
        fmt::format("The fit had not settled after {} iterations. {}", fit.elbo_trace.size(), remedy));
  if (const auto problem = scouts.incomplete_search()) run.problems.push_back(*problem);
  if (is_inexact) run.problems.push_back(solver_error_problem(target.solver));
  const Vector scales = fit.normal.sds().cwiseProduct(landscape.fold_slopes(fit.normal.mean));
  if (const auto problem =
          improper_posterior(target, positions, Metric::diagonal(scales), !run.problems.empty()))
    run.problems.insert(run.problems.begin(), *problem);

  Draws draws{saved_shape,
              {target.variables_at(positions), saved_shape.chains},
              {},
              {{"lp", log_densities}, {"log_weight", log_weights}}};
  draws.summary = draws.variables.summarize(target.backend());
  const std::vector<Report> variables = target.model().variables();
  for (std::size_t k = 0; k < variables.size(); ++k) draws.summary[k].variable = variables[k].name;
  return draws;
}

}  // namespace shoal
