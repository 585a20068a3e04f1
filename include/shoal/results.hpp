// What Shoal gives back. A figure that does not apply is NaN, or an empty optional.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace shoal {

using OrderedValues = std::vector<std::pair<std::string, double>>;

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
};

struct Estimate {
  double value = NAN;
  double standard_error = NAN;
};

struct Mode {
  double weight = 0;
  OrderedValues location;
};

struct Loo {
  Estimate elpd;
  double effective_parameters = 0;
  std::vector<double> pareto_k;  ///< For each observed value; above 0.7 its term is unreliable.
};

/// A finished run of the sampler.
struct Run {
  std::vector<VariableSummary> summary;
  std::vector<std::string> problems;  ///< Why the result cannot be trusted, and what to try.
  std::vector<std::string> notes;
  std::vector<Mode> modes;
  std::optional<Estimate> log_evidence;
  std::optional<Loo> loo;
  std::string method;
  std::string device;
  std::string device_note;  ///< What the device is, and why it was chosen.
  std::uint64_t seed = 0;
  std::int64_t chains = 0;
  std::int64_t draws = 0;  ///< For each chain.
  double seconds = 0;

  bool converged() const { return problems.empty(); }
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
