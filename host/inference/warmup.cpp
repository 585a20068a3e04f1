#include "host/inference/warmup.hpp"

#include "host/diagnostics/statistics.hpp"
#include "host/inference/adaptation.hpp"
#include "host/inference/checkpoint.hpp"
#include "host/inference/population.hpp"
#include "host/inference/solver_check.hpp"
#include "host/inference/tempering.hpp"

namespace shoal {
namespace {

constexpr Index most_fitted_points = 4096;

constexpr int most_rounds = 16;
constexpr double longest_move = 128;
/// Warm-up only has to tune. In sampling, moves that are cut short make a random walk.
constexpr double longest_network_move_in_warmup = 400;
constexpr double longest_network_move = 1200;
/// Beyond this many coordinates, a jump in a hierarchical model is hardly ever accepted.
constexpr Index most_jumping_effects = 48;

Matrix stacked(const Matrix& top, const Matrix& bottom) {
  if (top.size() == 0 || bottom.size() == 0) return top.size() == 0 ? bottom : top;
  return (Matrix(top.rows() + bottom.rows(), top.cols()) << top, bottom).finished();
}

/// Whether any column's mean or spread moved by more than chance would move it.
bool has_drifted(const Matrix& before, const Matrix& after) {
  const Eigen::RowVectorXd centre = 0.5 * (before + after).colwise().mean();
  Matrix change(before.rows(), 2 * before.cols());
  change << after - before, (after.rowwise() - centre).cwiseAbs() - (before.rowwise() - centre).cwiseAbs();
  // The largest of n normal scores is near the root of 2 log n.
  const double limit = std::max(3.5, 0.45 + std::sqrt(2 * std::log(change.cols())));
  for (Index i = 0; i < change.cols(); ++i) {
    const double noise = std::sqrt(variance(change.col(i)) / static_cast<double>(change.rows()));
    if (std::abs(change.col(i).mean()) > limit * noise) return true;
  }
  return false;
}

Matrix watched(const Points& points) {
  return (Matrix(points.size(), points.layout().dimension + 1) << points.positions(),
          points.log_likelihoods() + points.log_priors())
      .finished();
}

}  // namespace

Warmup::Warmup(Target& target, const SamplerKernels& kernels, Streams& streams, WarmupOptions options)
    : target_(target),
      streams_(streams),
      options_(std::move(options)),
      has_networks_(!target.model().networks.empty()),
      is_hierarchical_(target.model().is_hierarchical() || has_networks_),
      prior_(first_points(target, scouts_at_once, default_anchors(target.model()), options_.init, streams)),
      scouts_(Landscape::pooled(target), prior_.positions(), options_.progress),
      chains_(target, kernels, streams, prior_.repeated(options_.chains)) {
  tuning_.anchors = default_anchors(target.model());
  tuning_.moves = chains_.uses_gradient() ? 1 : std::min<Index>(2 + target.dimension(), 30);
  tuning_.metric = Metric::diagonal(Vector::Ones(target.dimension()));
  tuning_.step_size = first_step_size(target.dimension(), chains_.uses_gradient());
  tuning_.leapfrogs = 2;
  kept_ = options_.checkpoint.keep(tuning_, problems_, has_tempered_, is_placed_, prior_, scouts_, chains_);
  if (!is_placed_) place_chains();
  is_placed_ = true;
}

void Warmup::place_chains() {
  Checkpoint& checkpoint = options_.checkpoint;
  if (has_networks_)
    return bring_networks_to_posterior(chains_, tuning_, prior_, streams_, options_.progress, checkpoint);
  if (!checkpoint.is_resuming()) scouts_.explore(prior_.positions(), streams_);
  if (is_hierarchical_) {
    if (const auto problem =
            bring_to_posterior(chains_, tuning_, scouts_, prior_, streams_, options_.progress, checkpoint))
      problems_.push_back(*problem);
  } else if (has_tempered_ || !start_from_scouts()) {
    start_by_tempering();
  }
}

/// Tempering is skipped when several scouts agree on the best peak, few found anything new, and their
/// approximations work as an importance sample.
bool Warmup::start_from_scouts() {
  const Mixture mixture = scouts_.mixture();
  if (mixture.empty() || scouts_.has_runaway() || scouts_.peaks().front().finders < enough_finders ||
      scouts_.chance_of_new_peak() > 0.15)
    return false;
  const Points points = target_.evaluate(mixture.draw(chains_.size(), streams_));
  const Vector log_weights =
      Vector::NullaryExpr(points.size(), [&](Index k) { return points.log_density(k); }) -
      mixture.log_density(points.positions());
  if (!(effective_share(log_weights) > 0.1)) return false;
  std::vector<Index> chosen = streams_.resample(normalised_weights(log_weights), points.size());
  streams_.shuffle(chosen);
  chains_.set_points(points.select(chosen));
  return true;
}

void Warmup::start_by_tempering() {
  has_tempered_ = true;
  // A flat prior's stand-in covers every peak, with room to spare.
  const std::vector<Peak> peaks = scouts_.peaks();
  for (Index i = 0; i < target_.dimension() && !peaks.empty(); ++i) {
    if (tuning_.anchors.precision[i] == 0) continue;
    const Parameter& parameter = target_.model().parameters[i];
    double reach = 0;
    for (const Peak& peak : peaks)
      reach = std::max(reach, std::abs(peak.shape.mean[i] - peaks[0].shape.mean[i]) +
                                  30 * peak.shape.factor.row(i).norm());
    tuning_.anchors.centre[i] = peaks[0].shape.mean[i];
    tuning_.anchors.precision[i] = std::pow(parameter.is_bounded() ? std::min(reach, 2.0) : reach, -2);
  }
  chains_.set_points(first_points(target_, chains_.size(), tuning_.anchors, options_.init, streams_));
  temper(chains_, tuning_, streams_, options_.progress, options_.checkpoint);
  if (target_.dimension() <= largest_dense_dimension)
    scouts_.search(chains_.points().select(spread_indices(chains_.size(), 4 * tempering_groups)).positions(),
                   false);
}

/// For each position, the mean of those in the same mode.
Matrix Warmup::centres(const Matrix& positions) const {
  const std::vector<Index> labels = peaks().assign(positions);
  Matrix sums = Matrix::Zero(std::ranges::max(labels) + 1, positions.cols());
  Vector counts = Vector::Zero(sums.rows());
  for (Index k = 0; k < positions.rows(); ++k) {
    sums.row(labels[k]) += positions.row(k);
    ++counts[labels[k]];
  }
  return (sums.array().colwise() / counts.array())(labels, Eigen::all);
}

double Warmup::refit_metric(const Points& recent) {
  const Index dimension = target_.dimension();
  const bool is_dense = dimension <= largest_dense_dimension && recent.size() > 2 * dimension;
  const Matrix gradients =
      chains_.uses_gradient() ? recent.likelihood_gradients() + recent.prior_gradients() : Matrix();
  const Matrix offsets = recent.positions() - centres(recent.positions());
  tuning_.metric = is_hierarchical_ ? population_metric(target_.model(), offsets, gradients)
                                    : tuning_.metric.refitted(offsets, gradients, is_dense ? dimension : 1);
  // A quarter of the period of the slowest direction takes a chain from its centre to anywhere along it.
  const double crossing = 1.5 * tuning_.metric.widest_spread(offsets) / tuning_.step_size;
  tuning_.long_leapfrogs = std::min(crossing, longest_move);
  // A network's posterior is a thin sheet that stretches as far as its prior, so every move is a long one.
  if (has_networks_)
    tuning_.leapfrogs = tuning_.long_leapfrogs =
        std::clamp(0.3 * crossing, 8.0, longest_network_move_in_warmup);
  return crossing;
}

void Warmup::refit_jumps(const Points& recent, const Matrix& draws, double scouts_share) {
  const Index dimension = target_.dimension();
  if (has_networks_ || dimension > (is_hierarchical_ ? most_jumping_effects : largest_dense_dimension))
    return;

  const Matrix positions = stacked(recent.positions(), draws);
  const Mixture peaks = this->peaks();
  const Mixture whole{{{1, positions.colwise().mean(), tuning_.metric.factor()}}};
  const Mixture fitted = fit_mixture(positions, peaks.components.size() > 1 ? peaks : whole, streams_);
  // Wide, heavy-tailed copies reach the tails that the chains have not seen yet.
  Mixture wide = fitted;
  for (Component& component : wide.components) {
    component.df = 4;
    component.factor *= 1 + 2 / std::sqrt(dimension + 3);
  }
  tuning_.jumps = {};
  tuning_.jumps.add(fitted, 1 - scouts_share - 0.05);
  tuning_.jumps.add(wide, 0.05);
  tuning_.jumps.add(peaks, scouts_share);
}

bool Warmup::solver_error_matters(const Matrix& positions) {
  const bool compares_gradients = chains_.uses_gradient() && target_.dimension() <= largest_dense_dimension;
  return shoal::solver_error_matters(target_, positions,
                                     compares_gradients ? tuning_.metric.factor() : Matrix());
}

bool Warmup::settle(const Matrix& draws, int caution, bool checks_solver) {
  const std::vector<Index> sampled = spread_indices(chains_.size(), most_fitted_points / 4);
  Points recent = chains_.points().select(sampled);
  double jump_acceptance = 0;
  double crossing = 0;
  int round = 1;
  int calm_rounds = 0;
  for (const auto kept = options_.checkpoint.keep(round, calm_rounds, recent, jump_acceptance);
       round <= most_rounds; ++round) {
    options_.checkpoint.reached();
    options_.progress("tuning", 1 - 1.0 / round);
    crossing = refit_metric(recent);
    refit_jumps(recent, draws, round == 1 ? 0.4 : 0.1);
    if (round % 4 == 1 || !target_.is_stiff())
      target_.notice_stiffness(recent.positions(), recent.steps(), 0.005);
    target_.allow_steps(recent.steps().maxCoeff());
    const Matrix before = watched(chains_.points().select(sampled));
    const double step_before = tuning_.step_size;
    recent = {};
    for (Index iteration = 0; iteration < moves_per_long_move; ++iteration) {
      jump_acceptance = (has_networks_ && chains_.uses_gradient() ? iterate_below_cliff : iterate_and_adapt)(
                            chains_, tuning_, caution)
                            .jump_acceptance();
      recent.cells = stacked(chains_.points().select(sampled).cells, recent.cells);
    }
    const Points latest{recent.cells.topRows(std::ssize(sampled))};
    if (checks_solver && round % 4 == 1 &&
        solver_error_matters(latest.positions()(spread_indices(latest.size(), 32), Eigen::all)))
      return false;
    const bool is_calm =
        !has_drifted(before, watched(latest)) && std::abs(std::log(tuning_.step_size / step_before)) < 0.4;
    calm_rounds = is_calm ? calm_rounds + 1 : 0;

    // The less the jumps do, the slower a drift can be, and the longer it takes to see.
    if (round >= 2 && calm_rounds >= (jump_acceptance > 0.5 ? 1 : jump_acceptance > 0.25 ? 2 : 4)) break;
    if (chains_.uses_gradient() && jump_acceptance < 0.25 && !has_networks_)
      tuning_.leapfrogs = std::clamp(1.5 / tuning_.step_size, 2.0, 20.0);
  }
  refit_jumps(recent, draws, 0.1);
  if (has_networks_)
    tuning_.leapfrogs = tuning_.long_leapfrogs = std::clamp(0.3 * crossing, 8.0, longest_network_move);
  chains_.tune(tuning_);

  if (chains_.uses_gradient() && !has_networks_)
    tuning_.leapfrogs = probe_length(chains_, centres(chains_.points().positions()), jump_acceptance);
  // A jump costs one gradient, so where trajectories are long, jumps that work get a share of the effort.
  const double mean_length = std::lerp(tuning_.leapfrogs, std::max(tuning_.leapfrogs, tuning_.long_leapfrogs),
                                       1.0 / moves_per_long_move);
  tuning_.jumps_per_iteration =
      chains_.uses_gradient() && jump_acceptance > 0.03 ? std::lround(std::max(1.0, 0.6 * mean_length)) : 1;
  return true;
}

}  // namespace shoal
