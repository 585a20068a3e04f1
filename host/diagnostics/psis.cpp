#include "host/diagnostics/psis.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <numeric>

#include "host/diagnostics/statistics.hpp"
#include "host/diagnostics/summary.hpp"

namespace shoal {
namespace {

using Eigen::ArrayXd;
using Eigen::VectorXd;

struct Pareto {
  double shape;
  double scale;
};

/// Zhang and Stephens's (2009) estimate from sorted exceedances, with the shape drawn a little towards 0.5.
Pareto fit_pareto(const ArrayXd& x) {
  const auto n = static_cast<double>(x.size());
  const Index grid = 30 + static_cast<Index>(std::sqrt(n));
  const ArrayXd steps = ArrayXd::LinSpaced(grid, 0.5, static_cast<double>(grid) - 0.5);
  const ArrayXd rates = 1 / x[x.size() - 1] +
                        (1 - (static_cast<double>(grid) / steps).sqrt()) / (3 * x[std::lround(n / 4) - 1]);
  const ArrayXd shapes = rates.unaryExpr([&](double rate) { return (1 - rate * x).log().mean(); });
  const double rate = normalised_weights(n * ((-rates / shapes).log() - shapes - 1)).dot(rates.matrix());
  const double shape = (-rate * x).log1p().mean();
  return {(n * shape + 5) / (n + 10), -shape / rate};
}

}  // namespace

SmoothedWeights pareto_smooth(const VectorXd& log_weights) {
  SmoothedWeights result{log_weights.array() - log_weights.maxCoeff()};
  VectorXd& x = result.log_weights;
  const auto count = static_cast<double>(x.size());
  const auto most = static_cast<Index>(std::ceil(std::min(count / 5, 3 * std::sqrt(count))));
  if (most < 5 || x.hasNaN()) return result;
  const double cutoff = std::max(quantile(x, (count - 1 - static_cast<double>(most)) / (count - 1)), -700.0);
  std::vector<Index> tail;
  for (Index k = 0; k < x.size(); ++k)
    if (x[k] > cutoff + 1e-12) tail.push_back(k);
  if (tail.empty()) result.pareto_k = 0;  // the largest weights are all equal
  if (tail.size() < 5) return result;

  std::ranges::sort(tail, {}, [&](Index k) { return x[k]; });
  const Pareto fit = fit_pareto(x(tail).array().exp() - std::exp(cutoff));
  if (!std::isfinite(fit.shape)) return result;
  result.pareto_k = fit.shape;
  for (std::size_t k = 0; k < tail.size(); ++k) {
    const double p = (static_cast<double>(k) + 0.5) / static_cast<double>(tail.size());
    const double excess = fit.scale * std::expm1(-fit.shape * std::log1p(-p)) / fit.shape;
    x[tail[k]] = std::min(0.0, std::log(excess + std::exp(cutoff)));
  }
  return result;
}

Loo leave_one_out(const Eigen::MatrixXd& log_likelihood) {
  const Index count = log_likelihood.cols();
  VectorXd held_out(count);
  VectorXd fitted(count);
  Loo loo{.pareto_k = std::vector<double>(count)};
  tbb::parallel_for(Index{0}, count, [&](Index k) {
    const SmoothedWeights smoothed = pareto_smooth(-log_likelihood.col(k));
    loo.pareto_k[k] = smoothed.pareto_k;
    held_out[k] =
        log_sum_exp(smoothed.log_weights + log_likelihood.col(k)) - log_sum_exp(smoothed.log_weights);
    fitted[k] = log_sum_exp(log_likelihood.col(k)) - std::log(log_likelihood.rows());
  });
  loo.elpd = {held_out.sum(), (held_out.array() - held_out.mean()).matrix().norm()};
  loo.effective_parameters = fitted.sum() - held_out.sum();
  return loo;
}

}  // namespace shoal
