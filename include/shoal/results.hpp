// What Shoal gives back. A figure that does not apply is NaN, or an empty optional.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace shoal {

using OrderedValues = std::vector<std::pair<std::string, double>>;

/// The columns of a `series` statement, and their cells in each series. Without one there is one series.
struct SeriesLabels {
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> values{{}};
};

struct Description {
  struct Parameter {
    std::string name;
    std::string prior;
  };
  struct Observation {
    std::string name;
    std::string distribution;
    std::size_t count = 0;
    std::size_t missing = 0;
  };
  struct Evaluation {
    double log_likelihood = 0;
    double log_prior = 0;
    OrderedValues gradient;  ///< Of the log-likelihood.
    std::string failure;     ///< Empty unless something is not finite.
  };

  std::vector<Parameter> parameters;
  std::vector<std::string> states;
  std::vector<std::string> reports;
  std::vector<Observation> observations;
  std::optional<std::size_t> rows;  ///< If there are data.
  std::size_t series = 1;
  std::size_t doses = 0;  ///< With those that `addl` adds.
  std::optional<double> start_time;
  std::optional<Evaluation> evaluation;  ///< If there are data and every parameter is set.
  std::vector<std::string> unset;
  std::vector<std::string> notes;
};

struct VariableSummary {
  std::string variable;
  double mean = NAN;
  double sd = NAN;
  double mcse_mean = NAN;
  double q5 = NAN;
  double q50 = NAN;
  double q95 = NAN;
  double ess_bulk = NAN;
  double ess_tail = NAN;
  double rhat = NAN;            ///< The larger of nested and rank-normalised split R-hat.
  double mcse_quantiles = NAN;  ///< The largest of the three quantiles' errors. It is not saved.
  std::size_t group = 0;        ///< Among the run's.
};

struct Estimate {
  double value = NAN;
  double standard_error = NAN;
};

/// A mode of the posterior, or an optimum.
struct Mode {
  double weight = 0;  ///< Its share of the draws, or of the starts.
  OrderedValues location;
  double objective = NAN;  ///< Of an optimum, as are the starts that reached it.
  std::int64_t starts = 0;
};

struct PointEstimate {
  std::string variable;
  double estimate = NAN;
  double std_error = NAN;
  std::size_t group = 0;
};

/// The band of a state, of a report that varies, or, named obs.NAME, of an observation with its noise.
struct Curve {
  struct Point {
    double row = NAN;  ///< Of the data, from 1; NaN on a grid.
    double time = NAN;
    double mean = NAN;
    double sd = NAN;
    double q5 = NAN;
    double q50 = NAN;
    double q95 = NAN;
    std::size_t series = 0;  ///< Among the run's.
  };

  std::string variable;
  std::vector<Point> points;
};

/// Where an observation's predictive variance comes from and, over the rows that hold a value, how well it is
/// predicted. The figures are means over rows.
struct Prediction {
  struct Point {
    double row = NAN;
    double time = NAN;
    double observed = NAN;
    double mean = NAN;
    double parameter_variance = NAN;
    double noise_variance = NAN;
    std::size_t series = 0;
  };

  std::string variable;
  double parameter_variance = 0;  ///< The variance of the observation's mean.
  double noise_variance = 0;      ///< The mean of its variance.
  std::int64_t observed = 0;
  double coverage = NAN;  ///< Of the 90% intervals.
  double mean_squared_error = NAN;
  double excess_error = NAN;       ///< What the two variances leave unexplained of that.
  double error_correlation = NAN;  ///< Between neighbouring errors.
  std::vector<Point> points;
};

struct Loo {
  Estimate elpd;
  double effective_parameters = 0;
  std::vector<double> pareto_k;  ///< For each observed value; above 0.7 its term is unreliable.
};

/// Of one group of a run with `by`.
struct GroupVerdict {
  std::size_t rows = 0;
  std::vector<std::string> problems;
  Estimate log_evidence;
};

/// How the posteriors of simulated data sets lie around a variable's true values.
struct RankTest {
  std::string variable;
  double bias = NAN;     ///< In posterior sds.
  double width = NAN;    ///< Over what it should be.
  double p_value = NAN;  ///< Adjusted for all the run's tests.
};

enum class Command { sample, simulate, optimize, variational, predict, calibrate };
constexpr auto names_of(Command /*type*/) {
  return std::array{"sample", "simulate", "optimize", "variational", "predict", "calibrate"};
}

/// A finished run. Each command fills in what applies to it.
struct Run {
  Command command = Command::sample;
  std::vector<VariableSummary> summary;
  std::vector<PointEstimate> estimates;
  std::vector<std::string> networks;  ///< Their weights are the variables NAME.W1[i,j], NAME.b1[i], ...
  SeriesLabels groups;
  std::vector<GroupVerdict> verdicts;
  std::vector<RankTest> rank_tests;
  SeriesLabels series;
  std::vector<Curve> bands;
  std::vector<Prediction> predictions;
  std::vector<std::string> problems;  ///< Why the result cannot be trusted, and what to try.
  std::vector<std::string> notes;
  std::vector<Mode> modes;
  std::optional<Estimate> log_evidence;
  std::optional<Loo> loo;
  std::optional<double> log_likelihood;  ///< At the best optimum.
  std::optional<Estimate> elbo;
  std::vector<double> elbo_trace;
  double pareto_k = NAN;  ///< Of a variational fit.
  std::string method;     ///< The sampler, the objective or the family.
  std::string device;
  std::string device_note;  ///< What the device is, and why it was chosen.
  std::uint64_t seed = 0;
  std::int64_t chains = 0;
  std::int64_t draws = 0;  ///< For each chain.
  std::int64_t starts = 0;
  std::int64_t trajectories = 0;
  std::int64_t failed_trajectories = 0;
  std::int64_t replicates = 0;
  double seconds = 0;

  bool converged() const { return problems.empty(); }
  /// A network's weight means nothing by itself, and so is not shown.
  bool is_weight(const std::string& variable) const {
    return std::any_of(networks.begin(), networks.end(), [&](const std::string& name) {
      return variable.starts_with(name + ".W") || variable.starts_with(name + ".b");
    });
  }
};

/// The draws of a variable, or of an array of them.
struct DrawArray {
  std::string name;
  std::size_t chains = 0;
  std::size_t draws = 0;                         ///< For each chain.
  std::vector<std::vector<std::string>> labels;  ///< Along each of an array's own dimensions.
  std::vector<double> values;                    ///< By chain, draw and those dimensions, the last fastest.
};

/// Normalised log densities at some points, on the scale written and with no Jacobian. Where a solve failed
/// they are NaN. The gradients lie point after point, and are empty unless they were asked for.
struct Densities {
  std::vector<double> log_likelihood;
  std::vector<double> log_prior;
  std::vector<double> likelihood_gradient;
  std::vector<double> prior_gradient;
};

struct Comparison {
  std::string run;
  Estimate log_evidence;
  double probability = NAN;  ///< With equal prior probabilities.
  Estimate elpd_loo;
  std::vector<std::string> problems;
};

struct Device {
  std::string name;
  std::string description;  ///< Or why it cannot be used.
  bool usable = true;
};

}  // namespace shoal
