// Means, quantiles, effective sample sizes and R-hat, for many short chains.
#pragma once

#include <Eigen/Core>

#include "host/backend/backend.hpp"
#include "shoal/results.hpp"

namespace shoal {

/// Draws are stored chain after chain.
struct DrawShape {
  Index chains = 0;
  Index draws = 0;

  Index size() const { return chains * draws; }

  /// Equal runs of neighbouring chains, which were tempered apart: 8 if the count allows. Each is saved as
  /// one long chain, since split R-hat gives false alarms on chains of a few dozen draws.
  Index groups() const;

  /// The stretches whose means give the Monte Carlo error: whole chains, unless there are few.
  Index batches() const;
};

/// The variance of the mean of `values`, from the spread of their batch means. Unlike an estimate from
/// autocorrelations, it holds for short chains and counts a chain that is stuck.
double variance_of_mean(const Eigen::Ref<const Eigen::VectorXd>& values, DrawShape shape);

/// A summary, without its name, for each column. A column that is constant has no ESS or R-hat, and one that
/// has a NaN has nothing.
std::vector<VariableSummary> summarize(Backend& backend, const Eigen::MatrixXd& values, DrawShape shape);

}  // namespace shoal
