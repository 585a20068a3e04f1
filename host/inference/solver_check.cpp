#include "host/inference/solver_check.hpp"

#include <fmt/format.h>

#include "host/diagnostics/statistics.hpp"

namespace shoal {
namespace {

/// Log weights with this sd move no posterior mean by more than as many of its own sds.
constexpr double largest_spread = 0.03;
/// A common shift changes only the evidence.
constexpr double largest_shift = 0.05;
constexpr double largest_gradient_error = 0.3;
constexpr double tightest_rtol = 1e-13;

kernel::SolverSettings for_comparison(const kernel::SolverSettings& solver) {
  return {std::max(solver.rtol / 100, 0.1 * tightest_rtol), solver.atol / 100, 5 * solver.step_budget,
          solver.step_size / 2};
}

}  // namespace

bool tighten(kernel::SolverSettings& solver) {
  if (solver.rtol <= tightest_rtol || solver.step_size > 0) return false;
  solver = {std::max(solver.rtol / 100, tightest_rtol), solver.atol / 100,
            std::max(solver.step_budget, std::min(3 * solver.step_budget, largest_step_budget))};
  return true;
}

bool solver_error_matters(Target& target, const Matrix& positions, const Matrix& metric_factor) {
  if (target.model().states.empty() || positions.rows() < 2) return false;
  const Derivatives derivatives = metric_factor.size() > 0 ? Derivatives::gradient : Derivatives::none;
  const kernel::SolverSettings settings = target.solver;
  const Points loose = target.evaluate(positions, derivatives);
  target.solver = for_comparison(settings);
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

std::string solver_error_problem(const kernel::SolverSettings& solver) {
  if (solver.step_size > 0)
    return fmt::format("The solver's error changes the result at --dt {}. Use a smaller step.",
                       solver.step_size);
  return "The solver's error changes the result even at the tightest tolerance. The system may be chaotic "
         "over this time span.";
}

double trajectory_error(Simulator& simulator, const Origin& origin, Index trajectories) {
  const Index states = std::ssize(simulator.model().states);
  const OutputLayout layout(simulator.model(), kernel::no_extras);
  const auto rows = static_cast<Index>(simulator.schedule().rows());
  if (states == 0) return 0;
  const Index count = std::min<Index>(trajectories, 8);
  const kernel::SolverSettings settings = simulator.solver;
  const Matrix loose = simulator.sample(origin, count).outputs;
  simulator.solver = for_comparison(settings);
  const Matrix tight = simulator.sample(origin, count).outputs;
  simulator.solver = settings;
  double worst = 0;
  for (Index state = 0; state < states; ++state) {
    const auto columns = Eigen::seqN(state, rows, layout.per_row);
    for (Index k = 0; k < count; ++k) {
      const Eigen::RowVectorXd truth = tight(k, columns);
      // A state that is only ever rounding noise has no relative accuracy to lose.
      const double size =
          std::max(truth.lpNorm<Eigen::Infinity>(), 1e-9 * tight.row(k).lpNorm<Eigen::Infinity>());
      if (truth.allFinite())
        worst = std::fmax(worst, (loose(k, columns) - truth).lpNorm<Eigen::Infinity>() / size);
    }
  }
  return worst;
}

}  // namespace shoal
