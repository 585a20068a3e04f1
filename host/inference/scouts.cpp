#include "host/inference/scouts.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <fmt/format.h>

#include "host/diagnostics/statistics.hpp"

namespace shoal {
namespace {

constexpr std::size_t most_peaks = 12;
constexpr double negligible_mass = 10;  // nats below the heaviest peak
constexpr int most_scouts = 8 * scouts_at_once;

/// The lower-triangular L with L L' = root root', without squaring the condition number.
Matrix triangular_root(const Matrix& root) {
  const Matrix upper =
      Eigen::HouseholderQR<Matrix>(root.transpose()).matrixQR().triangularView<Eigen::Upper>();
  return upper.transpose() * upper.diagonal().cwiseSign().asDiagonal();
}

}  // namespace

Scouts::Scouts(const Landscape& landscape, const Matrix& prior, Progress progress)
    : target_(landscape.target()),
      landscape_(landscape),
      progress_(std::move(progress)),
      scales_(landscape_.scales(landscape_.unfold(prior))) {}

void Scouts::search(const Matrix& starts, bool grow_span) {
  launched_ += static_cast<int>(starts.rows());
  for (const Summit& summit : climb(landscape_, landscape_.unfold(starts), scales_, grow_span, progress_)) {
    if (!summit.has_converged) {
      highest_unconverged_ = std::max(highest_unconverged_, summit.value);
    } else if (!joins_known_peak(summit)) {
      add_peak(summit);
    }
  }
}

void Scouts::explore(Matrix starts, Streams& streams) {
  while (landscape_.dimension() <= largest_dense_dimension) {
    search(starts, true);
    const std::vector<Peak> found = peaks();
    const double budget = target_.solver.step_budget;
    for (const Peak& peak : found) target_.allow_steps(peak.steps);
    const bool was_cramped = target_.solver.step_budget > 5 * budget;
    const bool is_thin = std::ranges::any_of(found, [&](const Peak& peak) {
      return peak.finders < enough_finders && peak.log_mass > found.front().log_mass - 4;
    });
    if (!(is_thin || was_cramped) || launched_ >= most_scouts) return;
    starts = draw_prior(target_, scouts_at_once, default_anchors(target_.model()), {}, streams);
  }
}

std::optional<std::string> Scouts::incomplete_search() const {
  const std::vector<Peak> found = peaks();
  if (found.empty() || found.front().finders > 1 || chance_of_new_peak() <= 0.02) return std::nullopt;
  return fmt::format(
      "There are many modes, and only 1 of {} searches found the best, so a better one may be "
      "missed. Narrow the priors, or give starting values with --init.",
      launched_);
}

/// Two summits are one peak if they are close, or if no valley lies on the line between them.
bool Scouts::joins_known_peak(const Summit& summit) {
  std::size_t nearest = 0;
  double least = HUGE_VAL;
  for (std::size_t k = 0; k < peaks_.size(); ++k) {
    const double distance = peaks_[k].unfolded.distances(summit.place.transpose())[0];
    if (!(distance < least) || summit.value > peaks_[k].log_density + 0.5) continue;
    least = distance;
    nearest = k;
  }
  if (std::isinf(least)) return false;
  if (least > 0.5 && !landscape_.stays_above(summit.place, peaks_[nearest].unfolded.mean, summit.value - 0.1))
    return false;
  ++peaks_[nearest].finders;
  return true;
}

void Scouts::add_peak(const Summit& summit) {
  const Index d = summit.place.size();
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
    const Heights heights = landscape_.evaluate(around.rowwise() + summit.place.transpose());
    const Matrix curvature = (heights.gradients.bottomRows(d) - heights.gradients.topRows(d)) * root;
    if (!heights.values.allFinite() || !curvature.allFinite()) {
      root *= 0.1;
      continue;
    }
    steps = heights.steps.maxCoeff();
    const Eigen::SelfAdjointEigenSolver<Matrix> parts(0.5 * (curvature + curvature.transpose()));
    const Vector stretch =
        parts.eigenvalues().cwiseAbs().cwiseSqrt().cwiseInverse().cwiseMin(10).cwiseMax(0.01);
    root = triangular_root(root * parts.eigenvectors() * stretch.asDiagonal());
    if (stretch.maxCoeff() < 1.5 && stretch.minCoeff() > 0.67) break;
  }

  const Component unfolded{1, summit.place, root};
  Peak peak{{1, landscape_.fold(summit.place.transpose()).transpose(),
             landscape_.fold_slopes(summit.place).asDiagonal() * root, jump_df(d)},
            unfolded,
            summit.value,
            summit.value + unfolded.log_determinant(),
            steps};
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
