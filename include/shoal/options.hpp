// What callers pass to Shoal.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shoal/error.hpp"

namespace shoal {

/// A model or a table, and the name that messages give it.
struct Input {
  std::string name;
  std::string text;
};

using NamedValues = std::map<std::string, double>;

/// A model and its data.
struct Problem {
  Input model;
  std::optional<Input> data{};

  /// What a PEtab problem says beyond those: the values at which `check` evaluates it, the parameters whose
  /// priors `optimize` takes as densities of their logs, and whether any prior does more than bound.
  NamedValues nominal{};
  std::vector<std::string> log_scaled{};
  bool has_priors = true;
};

/// A column of a table: numbers, with NaN for a missing one, or else labels.
struct DataColumn {
  std::string name;
  std::vector<double> numbers{};
  std::vector<std::string> labels{};
};

enum class Solver { automatic, tsit5, rodas5p, verlet, kahanli6 };
enum class Differentiation { automatic, forward, reverse };
enum class Method { hmc, nuts, mh };
enum class Objective { automatic, map, mle };
enum class Family { fullrank, meanfield };

/// The words for each choice, on the command line and in run.json.
constexpr auto names_of(Solver /*type*/) {
  return std::array{"auto", "tsit5", "rodas5p", "verlet", "kahanli6"};
}
constexpr auto names_of(Differentiation /*type*/) { return std::array{"auto", "forward", "reverse"}; }
constexpr auto names_of(Method /*type*/) { return std::array{"hmc", "nuts", "mh"}; }
constexpr auto names_of(Objective /*type*/) { return std::array{"auto", "map", "mle"}; }
constexpr auto names_of(Family /*type*/) { return std::array{"fullrank", "meanfield"}; }

template <class Choice>
constexpr const char* name_of(Choice choice) {
  return names_of(choice).at(static_cast<std::size_t>(choice));
}

/// The choice with this name. Throws InputError, which names `option`, if there is none.
template <class Choice>
Choice choice_named(const std::string& word, const std::string& option) {
  std::string all;
  for (int number = 0; const char* name : names_of(Choice{})) {
    if (name == word) return static_cast<Choice>(number);
    all.append(number++ == 0 ? "" : ", ").append(name);
  }
  throw InputError(option + " is '" + word + "', but must be one of " + all);
}

struct Options {
  std::string device = "auto";  ///< auto, cpu, cuda or cuda:N.
  int threads = 0;              ///< 0 for all cores.
  Solver solver = Solver::automatic;
  Differentiation gradient = Differentiation::automatic;
  std::optional<double> rtol;
  std::optional<double> atol;  ///< As a fraction of each state's own scale.
  std::optional<double> dt;    ///< The step of verlet and kahanli6.
  NamedValues set;             ///< Replaces constants and fixes parameters.
};

/// Called with the name of the current stage, and the share of it that is done.
using Progress = std::function<void(const std::string& stage, double share)>;

/// Of whatever writes a run's folder.
struct RunOptions : Options {
  std::optional<std::uint64_t> seed;  ///< Chosen at random, and recorded, if not given.
  bool csv = false;                   ///< Also write draws.csv or, from `simulate`, simulated.csv.
  Progress progress;
  /// Asked between steps, from any thread. If it says yes, the run saves any checkpoint and throws Stopped.
  std::function<bool()> should_stop;
};

struct FitOptions : RunOptions {
  NamedValues init;
};

struct SampleOptions : FitOptions {
  Method method = Method::hmc;
  std::optional<int> chains;
  double ess = 4000;            ///< The least bulk and tail ESS, over all chains together.
  std::optional<int> draws;     ///< For each chain, in place of `ess`.
  std::vector<std::string> by;  ///< Columns whose every value gets a fit of its own.
  /// Go on from the checkpoint beside the folder, if there is one. A run that has already finished is only
  /// read.
  bool resume = false;
  double checkpoint_seconds = 5;  ///< The least time between checkpoints, or infinity for none.
};

struct CalibrateOptions : SampleOptions {
  int replicates = 200;
};

struct OptimizeOptions : FitOptions {
  Objective objective = Objective::automatic;  ///< `map`, but for a PEtab problem without priors.
  std::optional<int> starts;  ///< By default 64, and more while few of them reach the best optimum.
  std::vector<std::string> by;
};

struct VariationalOptions : FitOptions {
  Family family = Family::fullrank;
  /// Rows, or series, in each step. By default all, but for a network on large data.
  std::optional<int> batch;
};

/// Of `simulate` and `predict`.
struct SimulateOptions : RunOptions {
  std::vector<double> times;  ///< In increasing order. If empty, the rows of the data.
  std::optional<std::int64_t> trajectories;
  std::vector<std::string> fresh;  ///< Columns whose parameters `predict` draws anew.
};

}  // namespace shoal
