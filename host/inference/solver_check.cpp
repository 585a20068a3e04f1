#include "host/inference/solver_check.hpp"

#include "host/diagnostics/statistics.hpp"

namespace shoal {
namespace {

/// Log weights with this sd move no posterior mean by more than as many of its own sds.
constexpr double largest_spread = 0.03;
/// A common shift changes only the evidence.
constexpr double largest_shift = 0.05;
constexpr double largest_gradient_error = 0.3;
constexpr double tightest_rtol = 1e-13;

}  // namespace

bool tighten(kernel::SolverSettings& solver) {
  if (solver.rtol <= tightest_rtol) return false;
  solver = {std::max(solver.rtol / 100, tightest_rtol), solver.atol / 100,
            std::min(3 * solver.step_budget, largest_step_budget)};
  return true;
}

bool solver_error_matters(Target& target, const Matrix& positions, const Matrix& metric_factor) {
  if (target.model().states.empty() || positions.rows() < 2) return false;
  const Derivatives derivatives = metric_factor.size() > 0 ? Derivatives::gradient : Derivatives::none;
  const kernel::SolverSettings settings = target.solver;
  const Points loose = target.evaluate(positions, derivatives);
  target.solver = {std::max(settings.rtol / 100, 0.1 * tightest_rtol), settings.atol / 100,
                   5 * settings.step_budget};
  const Points tight = target.evaluate(positions, derivatives);
  target.solver = settings;

  std::vector<Index> both;
  for (Index k = 0; k < loose.size(); ++k)
    if (loose.is_valid(k) && tight.is_valid(k)) both.push_back(k);
  if (std::ssize(both) < std::max<Index>(2, loose.size() * 9 / 10)) return true;
  const Vector log_weights = (tight.log_likelihoods() - loose.log_likelihoods())(both);
  if (variance(log_weights) > largest_spread * largest_spread || std::abs(log_weights.mean()) > largest_shift)
    return true;
  if (derivatives == Derivatives::none) return false;
  const Matrix errors =
      (tight.likelihood_gradients() - loose.likelihood_gradients())(both, Eigen::all) * metric_factor;
  return quantile(errors.rowwise().norm(), 0.5) > largest_gradient_error;
}

}  // namespace shoal
