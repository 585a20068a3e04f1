// What callers pass to Shoal.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace shoal {

/// A model or a table, and the name that messages give it.
struct Input {
  std::string name;
  std::string text;
};

using NamedValues = std::map<std::string, double>;

struct Options {
  std::string device = "auto";  ///< auto, cpu, cuda or cuda:N.
  int threads = 0;              ///< 0 for all cores.
  std::optional<double> rtol;
  std::optional<double> atol;  ///< As a fraction of each state's own scale.
  NamedValues set;             ///< Replaces constants and fixes parameters.
};

enum class Method { hmc, nuts, mh };

/// Called with the name of the current stage, and the share of it that is done.
using Progress = std::function<void(const std::string& stage, double share)>;

struct SampleOptions : Options {
  Method method = Method::hmc;
  std::optional<std::uint64_t> seed;  ///< Chosen at random, and recorded, if not given.
  std::optional<int> chains;
  double ess = 4000;         ///< The least bulk and tail ESS, over all chains together.
  std::optional<int> draws;  ///< For each chain, in place of `ess`.
  NamedValues init;
  bool csv = false;  ///< Also write draws.csv.
  Progress progress;
};

}  // namespace shoal
