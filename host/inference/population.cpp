#include "host/inference/population.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "host/diagnostics/statistics.hpp"
#include "host/inference/adaptation.hpp"
#include "host/inference/checkpoint.hpp"
#include "host/inference/network_search.hpp"

namespace shoal {
namespace {

constexpr Index largest_border = 48;
constexpr int most_approach_rounds = 60;
constexpr std::size_t most_population_modes = 4;

Vector log_densities(const Points& points) { return points.log_likelihoods() + points.log_priors(); }

/// The chains at one mode, with all that is needed to go on from there.
struct Arrival {
  Points points;
  Tuning tuning;
  std::vector<Centring> centrings;
  double log_mass = 0;
  Matrix shared;  ///< The shared parameters' values.

  template <class Archive>
  void serialize(Archive& archive) {
    archive(points, tuning, centrings, log_mass, shared);
  }
};

class Approach {
 public:
  Approach(Chains& chains, Tuning tuning, Streams& streams, const Progress& progress, Checkpoint& checkpoint)
      : chains_(chains),
        target_(chains.target()),
        model_(target_.model()),
        tuning_(std::move(tuning)),
        streams_(streams),
        progress_(progress),
        checkpoint_(checkpoint) {}

  /// Groups begin close to the population, so that each follows it into its own posterior, and not into a
  /// mode that only a distant start would find.
  void start_at(const Landscape& landscape, const Peak& peak) {
    target_.centre(std::vector<Centring>(target_.dimension()), Matrix(0, target_.dimension()));
    Component near = peak.unfolded;
    near.factor = near.factor * (0.3 / near.factor.colwise().norm().array()).min(1).matrix().asDiagonal();
    near.df = 100;
    const Matrix centres = landscape.fold(Mixture{{near}}.draw(chains_.size(), streams_));
    const Vector sds = Vector::NullaryExpr(
        target_.dimension(), [&](Index i) { return model_.parameters[i].element.grouping ? 0.02 : 0; });
    scatter(centres, sds, target_.evaluate(landscape.fold(near.mean.transpose())).repeated(chains_.size()));
  }

  /// A little noise parts the copies of one point, and gives the first metric a spread to go by.
  void start_near(const Points& centres) {
    scatter(centres.positions(), Vector::Constant(target_.dimension(), 0.002), centres);
  }

  /// Moves in rounds until the log density has stopped rising and the centring has settled.
  Arrival run() {
    Points recent = chains_.points();
    tuning_.step_size = 0.3 * first_step_size(target_.dimension(), chains_.uses_gradient());
    std::vector<double> heights;
    int round = 0;
    int calm_rounds = 0;
    for (const auto kept = checkpoint_.keep(round, calm_rounds, heights, tuning_);
         round < most_approach_rounds && calm_rounds < 2; ++round) {
      checkpoint_.reached();
      progress_("approaching", 1 - 8.0 / (8 + round));
      const double change = round >= 2 && chains_.uses_gradient() ? recentre() : 1;
      recent = chains_.points();
      target_.notice_stiffness(recent.positions(), recent.steps(), 0.005);
      target_.allow_steps(recent.steps().maxCoeff());
      tuning_.metric = metric_of(recent);
      for (int iteration = 0; iteration < 3; ++iteration) {
        tuning_.leapfrogs = std::clamp(1.5 / tuning_.step_size, 2.0, model_.networks.empty() ? 16.0 : 64.0);
        iterate_and_adapt(chains_, tuning_);
      }
      const Vector now = drop_stragglers(recent);
      const double noise = std::sqrt(2 * variance(now) / static_cast<double>(now.size()));
      const bool is_level = heights.size() >= 3 && std::abs(now.mean() - heights.end()[-3]) <
                                                       std::max(3 * noise, 0.25 * std::sqrt(variance(now)));
      calm_rounds = is_level && (change < 0.05 || !chains_.uses_gradient()) ? calm_rounds + 1 : 0;
      heights.push_back(now.mean());
    }
    recent = chains_.points();
    return {recent, tuning_, target_.centrings(),
            log_densities(recent).mean() + metric_of(recent).log_determinant(),
            recent.positions().leftCols(static_cast<Index>(model_.shared_slots))};
  }

 private:
  /// A chain that lands where there is no density takes its fallback.
  void scatter(const Matrix& centres, const Vector& sds, const Points& fallbacks) {
    Points points =
        target_.evaluate(Matrix::NullaryExpr(centres.rows(), centres.cols(), [&](Index k, Index i) {
          const Walls& walls = model_.parameters[i].walls;
          return std::clamp(centres(k, i) + (sds[i] > 0 ? sds[i] * streams_.normal() : 0), walls.lower,
                            walls.upper);
        }));
    for (Index k = 0; k < points.size(); ++k)
      if (!points.is_valid(k)) points.cells.row(k) = fallbacks.cells.row(k);
    chains_.set_points(points);
  }

  Metric metric_of(const Points& points) const {
    return population_metric(
        model_, points.positions().rowwise() - points.positions().colwise().mean(),
        chains_.uses_gradient() ? points.likelihood_gradients() + points.prior_gradients() : Matrix());
  }

  /// Given the rest, a standardised effect has the variance v = 1 / E[gradient^2], whose root goes as the
  /// spread to the power v - 1. So the centring 1 - v takes the spread out of it. Gives the mean change.
  double recentre() {
    const Points points = chains_.points();
    std::vector<Index> effects;
    std::vector<Expr> spreads;
    for (Index i = 0; i < target_.dimension(); ++i) {
      if (!model_.parameters[i].spread) continue;
      effects.push_back(i);
      spreads.push_back(model_.parameters[i].spread);
    }
    const Matrix sizes = target_.compute(spreads, points.positions());
    std::vector<Centring> centrings = target_.centrings();
    double change = 0;
    for (Index n = 0; n < sizes.cols(); ++n) {
      Centring& centring = centrings[effects[n]];
      const Eigen::ArrayXd slopes =
          (points.likelihood_gradients().col(effects[n]) + points.prior_gradients().col(effects[n])).array() *
          (sizes.col(n).array() * centring.per_spread).pow(centring.share);
      // The median goes by the narrow end of a funnel as much as by its mouth.
      const double precision = quantile(slopes.square(), 0.5) / 0.455;
      const double share = std::lerp(centring.share, std::clamp(1 - 1.3 / precision, 0.0, 1.0), 0.6);
      change += std::abs(share - centring.share) / static_cast<double>(effects.size());
      centring = {share, 1 / quantile(sizes.col(n), 0.5)};
    }
    Points moved = target_.evaluate(target_.centre(centrings, points.positions()));
    replace(moved, [&](Index k) { return !moved.is_valid(k); });
    return change;
  }

  /// A chain is given a copy of another if it lags far below them, is caught where the ground is far steeper,
  /// or lies far out and has not moved since `before`, as in the neck where a correlation nears 1.
  Vector drop_stragglers(const Points& before) {
    Points points = chains_.points();
    const Vector heights = log_densities(points);
    const double least = quantile(heights, 0.5) - 10 - 5 * (quantile(heights, 0.84) - quantile(heights, 0.5));
    Eigen::ArrayXXd slopes = (points.likelihood_gradients() + points.prior_gradients()).array().square();
    for (auto column : slopes.colwise()) column /= quantile(column, 0.8) + 1e-300;
    const Vector steepness = slopes.rowwise().mean();
    const double steepest = chains_.uses_gradient() ? 20 * std::max(1.0, quantile(steepness, 0.5)) : HUGE_VAL;
    Matrix scores = points.positions().leftCols(static_cast<Index>(model_.shared_slots));
    for (auto column : scores.colwise())
      column =
          (column.array() - quantile(column, 0.5)) * 2 / (quantile(column, 0.84) - quantile(column, 0.16));
    replace(points, [&](Index k) {
      const bool is_wedged =
          (scores.row(k).array().abs() > 4).any() && points.positions().row(k) == before.positions().row(k);
      return heights[k] < least || steepness[k] > steepest || is_wedged;
    });
    return log_densities(points);
  }

  void replace(Points& points, const std::function<bool(Index)>& is_lost) {
    std::vector<Index> sound = spread_indices(points.size(), points.size());
    std::erase_if(sound, is_lost);
    for (Index k = 0; k < points.size() && !sound.empty(); ++k)
      if (is_lost(k))
        points.cells.row(k) = points.cells.row(
            sound[static_cast<std::size_t>(streams_.uniform() * static_cast<double>(sound.size()))]);
    chains_.set_points(points);
  }

  Chains& chains_;
  Target& target_;
  const Model& model_;
  Tuning tuning_;
  Streams& streams_;
  const Progress& progress_;
  Checkpoint& checkpoint_;
};

/// The shared parameter that tells two arrivals apart best, if any does.
std::optional<Index> distinction(const Arrival& a, const Arrival& b) {
  const Vector gaps = Vector::NullaryExpr(a.shared.cols(), [&](Index i) {
    return std::abs(a.shared.col(i).mean() - b.shared.col(i).mean()) /
           std::sqrt(variance(a.shared.col(i)) + variance(b.shared.col(i)));
  });
  Index widest = 0;
  return gaps.size() > 0 && gaps.maxCoeff(&widest) > 2 ? std::optional(widest) : std::nullopt;
}

}  // namespace

Metric population_metric(const Model& model, const Matrix& offsets, const Matrix& gradients) {
  // Chains hold a network's units in different orders, so they share no correlations.
  if (!model.networks.empty())
    return Metric::diagonal((offsets.colwise().norm().array() / std::sqrt(offsets.rows())).max(1e-12))
        .refitted(offsets, gradients, 1);
  // The parameters of one level of one grouping lie side by side.
  const auto shared = static_cast<Index>(model.shared_slots);
  const bool is_small = shared <= std::min<Index>(largest_dense_dimension, offsets.rows() / 2);
  std::vector<Index> sizes(is_small ? 1 : shared, is_small ? shared : 1);
  for (Index i = shared; i < offsets.cols(); ++i) {
    const Parameter& parameter = model.parameters[i];
    const Parameter& before = model.parameters[std::max<Index>(i - 1, 0)];
    const bool begins_grouping = i == shared || parameter.element.grouping != before.element.grouping;
    // A grouping with few levels joins the population, with which the finer ones are tied too.
    const auto end = std::ranges::find_if(model.parameters.begin() + i, model.parameters.end(),
                                          [&](const Parameter& other) {
                                            return !begins_grouping ||
                                                   other.element.grouping != parameter.element.grouping;
                                          }) -
                     model.parameters.begin();
    if (begins_grouping && sizes.size() == 1 && end <= largest_border) {
      sizes[0] = end;
      i = end - 1;
    } else if (begins_grouping || parameter.slot <= before.slot) {
      sizes.push_back(1);
    } else {
      ++sizes.back();
    }
  }
  std::erase(sizes, 0);
  return Metric::with_border(offsets, gradients, sizes);
}

void bring_networks_to_posterior(Chains& chains, Tuning& tuning, const Points& prior, Streams& streams,
                                 const Progress& progress, Checkpoint& checkpoint) {
  Target& target = chains.target();
  Approach approach(chains, tuning, streams, progress, checkpoint);
  if (!checkpoint.is_resuming()) {
    const Landscape landscape = Landscape::pooled(target);
    const std::vector<Summit> summits = search_weights(landscape, prior.positions(), 150, progress);
    const auto place = [&](Index k, Index i) { return summits[k % summits.size()].place[i]; };
    approach.start_near(
        target.evaluate(landscape.fold(Matrix::NullaryExpr(chains.size(), landscape.dimension(), place))));
  }
  tuning = approach.run().tuning;
}

std::optional<std::string> bring_to_posterior(Chains& chains, Tuning& tuning, const Scouts& scouts,
                                              const Points& prior, Streams& streams, const Progress& progress,
                                              Checkpoint& checkpoint) {
  Target& target = chains.target();
  std::vector<Peak> peaks = scouts.peaks();
  if (peaks.size() > most_population_modes) peaks.resize(most_population_modes);
  std::vector<Arrival> arrivals;
  const auto kept = checkpoint.keep(arrivals);
  for (std::size_t k = arrivals.size(); k == 0 || k < peaks.size(); ++k) {
    Approach approach(chains, tuning, streams, progress, checkpoint);
    peaks.empty() ? chains.set_points(prior.repeated(chains.size()))
                  : approach.start_at(scouts.landscape(), peaks[k]);
    arrivals.push_back(approach.run());
  }
  const Arrival& best = *std::ranges::max_element(arrivals, {}, &Arrival::log_mass);
  target.centre(best.centrings, Matrix(0, target.dimension()));
  chains.set_points(best.points);
  tuning = best.tuning;

  // The masses are those of normal approximations, whose error grows with the number of groups.
  const double margin = 5 + 0.3 * std::sqrt(target.dimension());
  for (const Arrival& other : arrivals) {
    const std::optional<Index> apart = distinction(best, other);
    if (!apart || other.log_mass < best.log_mass - margin) continue;
    const Parameter& parameter = target.model().parameters[*apart];
    const auto typical = [&](const Arrival& at) {
      return quantile(target.compute({parameter.value}, at.points.positions()), 0.5);
    };
    return fmt::format(
        "The population has another mode of like mass, where '{}' is near {:.3g} and not {:.3g}; these draws "
        "cover only one. "
        "Rule the other out with a prior or a bound.",
        parameter.name.text, typical(other), typical(best));
  }
  return std::nullopt;
}

}  // namespace shoal
