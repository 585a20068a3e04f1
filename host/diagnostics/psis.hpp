// Pareto-smoothed importance sampling (Vehtari et al., 2024), and leave-one-out prediction by it.
#pragma once

#include <Eigen/Core>

#include "shoal/results.hpp"

namespace shoal {

struct SmoothedWeights {
  Eigen::VectorXd log_weights;  ///< Not normalised.
  double pareto_k = HUGE_VAL;
};

SmoothedWeights pareto_smooth(const Eigen::VectorXd& log_weights);

/// `log_likelihood` has a row for each draw and a column for each observed value.
Loo leave_one_out(const Eigen::MatrixXd& log_likelihood);

}  // namespace shoal
