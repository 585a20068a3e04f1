// What the posterior says at each row of the data: log-likelihoods, states and the reports that vary.
#pragma once

#include "host/inference/sampler.hpp"

namespace shoal {

/// A state or a report at one row.
struct Band {
  std::string variable;
  std::size_t row = 0;  ///< Of the schedule.
  double mean = NAN;
  double sd = NAN;
  double q5 = NAN;
  double q50 = NAN;
  double q95 = NAN;
};

struct Pointwise {
  /// A row for each draw that was used, and a column for each value of each observation in turn. It has
  /// no columns if so few draws fit that they would be of no use.
  Matrix log_likelihood;
  std::vector<Band> bands;
};

/// The schedule's rows that an observation scores, in the order of the table.
std::vector<std::size_t> scored_rows(const Schedule& schedule, std::size_t observation);

/// Uses as many draws, evenly spread, as fit in a fixed amount of memory: all of them for most data sets.
Pointwise compute_pointwise(Target& target, const Posterior& posterior);

}  // namespace shoal
