#include "host/inference/scouts.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/QR>

#include "host/diagnostics/statistics.hpp"
#include "host/inference/bfgs.hpp"

namespace shoal {
namespace {

constexpr std::size_t most_peaks = 12;
constexpr double negligible_mass = 10;  // nats below the heaviest peak
constexpr double final_tolerance = 1e-6;
constexpr double stage_tolerance = 0.03;

/// Chains reflect at walls, but an optimiser would stop on one and learn nothing of the peak's width. So
/// scouts unfold each walled coordinate to the whole line.
struct Folded {
  double position;
  double slope = 1;
  double log_slope_derivative = 0;
};

Folded fold(const Walls& walls, double v) {
  if (std::isinf(walls.upper)) return {v};
  const double below = 1 / (1 + std::exp(-v));
  const double above = 1 / (1 + std::exp(v));
  if (std::isinf(walls.lower)) return {walls.upper + std::log(below), above, -below};
  return {std::lerp(walls.lower, walls.upper, below), (walls.upper - walls.lower) * below * above,
          above - below};
}

Matrix unfold(const Model& model, Matrix positions) {
  for (Index i = 0; i < positions.cols(); ++i) {
    const Walls& walls = model.parameters[i].walls;
    if (std::isinf(walls.upper)) continue;
    for (double& u : positions.col(i)) {
      const double odds =
          std::isinf(walls.lower) ? 1 / std::expm1(walls.upper - u) : (u - walls.lower) / (walls.upper - u);
      u = std::log(std::clamp(odds, 1e-300, 1e6));
    }
  }
  return positions;
}

/// The lower-triangular L with L L' = root root', without squaring the condition number.
Matrix triangular_root(const Matrix& root) {
  const Matrix upper =
      Eigen::HouseholderQR<Matrix>(root.transpose()).matrixQR().triangularView<Eigen::Upper>();
  return upper.transpose() * upper.diagonal().cwiseSign().asDiagonal();
}

/// The columns of Scouts::evaluate's result.
enum { value_column, steps_column, gradient_column };

}  // namespace

struct Scouts::Summit {
  Vector position;
  double value;
  Matrix covariance;
};

Scouts::Scouts(Target& target, const Matrix& prior, Progress progress)
    : target_(target), progress_(std::move(progress)), scales_(prior.cols()) {
  const Matrix unfolded = unfold(target.model(), prior);
  for (Index i = 0; i < scales_.size(); ++i) {
    const double spread = 0.74 * (quantile(unfolded.col(i), 0.75) - quantile(unfolded.col(i), 0.25));
    const Parameter& parameter = target.model().parameters[i];
    // In a logarithmic coordinate, a step of a vague prior's size would overflow.
    scales_[i] = !(spread > 0) ? 1 : parameter.lower || parameter.upper ? std::min(spread, 2.0) : spread;
  }
}

Matrix Scouts::evaluate(const Matrix& unfolded, const Matrix& limits) {
  const auto folded = [&](Index k, Index i) {
    return fold(target_.model().parameters[i].walls, unfolded(k, i));
  };
  const Points points =
      target_.evaluate(Matrix::NullaryExpr(unfolded.rows(), unfolded.cols(),
                                           [&](Index k, Index i) { return folded(k, i).position; }),
                       Derivatives::gradient, limits);
  Matrix result(unfolded.rows(), gradient_column + unfolded.cols());
  result.col(steps_column) = points.steps();
  result.rightCols(unfolded.cols()) = points.likelihood_gradients() + points.prior_gradients();
  for (Index k = 0; k < result.rows(); ++k) {
    result(k, value_column) = points.log_density(k);
    for (Index i = 0; i < unfolded.cols(); ++i) {
      if (std::isinf(target_.model().parameters[i].walls.upper)) continue;
      const Folded f = folded(k, i);
      result(k, value_column) += std::log(f.slope);
      result(k, gradient_column + i) = result(k, gradient_column + i) * f.slope + f.log_slope_derivative;
    }
  }
  return result;
}

/// The shortest first span still holds two observations for each parameter.
Vector Scouts::first_horizons(Index count) const {
  const Schedule& schedule = target_.schedule();
  Vector horizons = Vector::Ones(count);
  if (target_.model().states.empty() || schedule.elapsed.back() == 0) return horizons;
  const std::size_t rows = 2 * target_.dimension() * schedule.rows() / schedule.observations();
  const double shortest = schedule.elapsed[std::min(rows, schedule.rows() - 1)] / schedule.elapsed.back();
  for (Index k = 1; k < count; k += 2)
    horizons[k] = std::max(shortest, std::ldexp(1.0, -2 - static_cast<int>(k / 2 % 6)));
  return horizons;
}

std::vector<Scouts::Summit> Scouts::climb(const Matrix& starts, Vector horizons) {
  const auto begin_run = [&](const Vector& from, double horizon) {
    const int budget = 200 + 20 * static_cast<int>(from.size());
    return horizon < 1 ? Bfgs(from, scales_, stage_tolerance, budget / 3)
                       : Bfgs(from, scales_, final_tolerance, budget);
  };
  std::vector<Bfgs> runs;
  std::vector<Index> active = spread_indices(starts.rows(), starts.rows());
  runs.reserve(active.size());
  for (const Index k : active) runs.push_back(begin_run(starts.row(k), horizons[k]));

  // A trial that takes many times the steps of the scout's best point counts as a step too far, and scouts of
  // like cost share a vector, so that a stiff corner does not hold up the rest.
  Vector budgets = Vector::Constant(starts.rows(), HUGE_VAL);
  std::vector<int> exhaustions(starts.rows());
  double best = -HUGE_VAL;
  while (!active.empty()) {
    if (progress_)
      progress_("searching", 1 - static_cast<double>(active.size()) / static_cast<double>(runs.size()));
    std::ranges::stable_sort(active, {}, [&](Index k) { return budgets[k]; });
    Matrix trials(std::ssize(active), starts.cols());
    for (Index n = 0; n < trials.rows(); ++n) trials.row(n) = runs[active[n]].trial();
    const Matrix results = evaluate(
        trials, (Matrix(trials.rows(), kernel::limit_rows) << horizons(active), budgets(active)).finished());
    for (Index n = 0; n < trials.rows(); ++n) {
      const Index k = active[n];
      runs[k].report(results(n, value_column), results.row(n).tail(starts.cols()));
      if (runs[k].value() == results(n, value_column)) budgets[k] = 50 + 3 * results(n, steps_column);
      if (results(n, steps_column) >= target_.solver.step_budget) ++exhaustions[k];
      if (horizons[k] == 1) best = std::max(best, runs[k].value());
      if (!runs[k].is_done() || horizons[k] == 1) continue;
      budgets[k] = HUGE_VAL;
      horizons[k] = horizons[k] > 0.4 ? 1 : 2 * horizons[k];
      runs[k] = begin_run(runs[k].position(), horizons[k]);
    }
    // A scout that keeps running into the solver's budget, far below the best, is called back.
    std::erase_if(active, [&](Index k) {
      return runs[k].is_done() || (exhaustions[k] >= 3 && runs[k].value() < best - 50);
    });
  }

  std::vector<Summit> summits;
  for (const Bfgs& run : runs) {
    if (run.has_converged()) summits.push_back({run.position(), run.value(), run.covariance()});
    if (!run.has_converged()) highest_unconverged_ = std::max(highest_unconverged_, run.value());
  }
  std::ranges::stable_sort(summits, std::greater{}, &Summit::value);
  return summits;
}

void Scouts::search(const Matrix& starts, bool grow_span) {
  launched_ += static_cast<int>(starts.rows());
  const Vector horizons = grow_span ? first_horizons(starts.rows()) : Vector::Ones(starts.rows());
  for (const Summit& summit : climb(unfold(target_.model(), starts), horizons))
    if (!joins_known_peak(summit)) add_peak(summit);
}

/// Two summits are one peak if they are close, or if no valley lies on the line between them.
bool Scouts::joins_known_peak(const Summit& summit) {
  std::size_t nearest = 0;
  double least = HUGE_VAL;
  for (std::size_t k = 0; k < peaks_.size(); ++k) {
    const double distance = unfolded_[k].distances(summit.position.transpose())[0];
    if (!(distance < least) || summit.value > peaks_[k].log_density + 0.5) continue;
    least = distance;
    nearest = k;
  }
  if (std::isinf(least)) return false;
  if (least > 0.5) {
    const Vector shares = Vector::LinSpaced(8, 0.05, 0.95);
    const Matrix line = shares * summit.position.transpose() +
                        (1 - shares.array()).matrix() * unfolded_[nearest].mean.transpose();
    if (!(evaluate(line).col(value_column).minCoeff() > summit.value - 0.1)) return false;
  }
  ++peaks_[nearest].finders;
  return true;
}

void Scouts::add_peak(const Summit& summit) {
  const Index d = summit.position.size();
  const Eigen::LLT<Matrix> cholesky(summit.covariance);
  Matrix root =
      cholesky.info() == Eigen::Success ? Matrix(cholesky.matrixL()) : Matrix(1e-3 * scales_.asDiagonal());
  double steps = 0;
  // Differences of gradients over half a standard deviation give the curvature that matters for mass, even
  // at a kink. Each pass corrects the last one's idea of a standard deviation.
  const bool is_far_down = std::ranges::any_of(peaks_, [&](const Peak& peak) {
    return summit.value < peak.log_density - 50 - 5 * static_cast<double>(d);
  });
  for (int pass = 0; pass < 6 && !is_far_down; ++pass) {
    Matrix around(2 * d, d);
    around << 0.5 * root.transpose(), -0.5 * root.transpose();
    const Matrix results = evaluate(around.rowwise() + summit.position.transpose());
    const Matrix curvature = (results.bottomRightCorner(d, d) - results.topRightCorner(d, d)) * root;
    if (!results.allFinite() || !curvature.allFinite()) {
      root *= 0.1;
      continue;
    }
    steps = results.col(steps_column).maxCoeff();
    const Eigen::SelfAdjointEigenSolver<Matrix> parts(0.5 * (curvature + curvature.transpose()));
    const Vector stretch =
        parts.eigenvalues().cwiseAbs().cwiseSqrt().cwiseInverse().cwiseMin(10).cwiseMax(0.01);
    root = triangular_root(root * parts.eigenvectors() * stretch.asDiagonal());
    if (stretch.maxCoeff() < 1.5 && stretch.minCoeff() > 0.67) break;
  }

  unfolded_.push_back({1, summit.position, root});
  Peak peak{{1, summit.position, root, jump_df(d)},
            summit.value,
            summit.value + unfolded_.back().log_determinant(),
            steps};
  for (Index i = 0; i < d; ++i) {
    const Folded f = fold(target_.model().parameters[i].walls, summit.position[i]);
    peak.shape.mean[i] = f.position;
    peak.shape.factor.row(i) *= f.slope;
  }
  if (is_far_down || !std::isfinite(peak.shape.log_determinant())) peak.log_mass = -HUGE_VAL;
  peaks_.push_back(peak);
}

std::vector<Peak> Scouts::peaks() const {
  std::vector<Peak> kept = peaks_;
  std::ranges::stable_sort(kept, std::greater{}, &Peak::log_mass);
  const double least = kept.empty() ? 0 : kept.front().log_mass - negligible_mass;
  std::erase_if(kept, [&](const Peak& peak) { return !(peak.log_mass > least); });
  if (kept.size() > most_peaks) kept.resize(most_peaks);
  return kept;
}

Mixture Scouts::mixture() const {
  const std::vector<Peak> kept = peaks();
  Vector masses(std::ssize(kept));
  std::ranges::transform(kept, masses.begin(), &Peak::log_mass);
  Mixture mixture;
  for (const Peak& peak : kept) {
    mixture.components.push_back(peak.shape);
    mixture.components.back().weight =
        0.7 * std::exp(peak.log_mass - log_sum_exp(masses)) + 0.3 / static_cast<double>(kept.size());
  }
  return mixture;
}

double Scouts::chance_of_new_peak() const {
  return static_cast<double>(std::ranges::count(peaks_, 1, &Peak::finders)) / launched_;
}

bool Scouts::has_runaway() const {
  return std::ranges::all_of(peaks_,
                             [&](const Peak& peak) { return peak.log_density + 1 < highest_unconverged_; });
}

}  // namespace shoal
