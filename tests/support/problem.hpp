// A model and its data on a device, from two strings: where tests and benchmarks begin.
#pragma once

#include "host/inference/sampler.hpp"

namespace shoal::testing {

/// One CPU backend for the whole program.
Backend& cpu();

/// The text of a file in examples/.
std::string example(const std::string& file);

struct Problem {
  Problem(const std::string& model_text, const std::string& data_text,
          Coordinates coordinates = Coordinates::natural, Backend& backend = cpu(),
          Solver method = Solver::automatic, Differentiation mode = Differentiation::automatic);
  Problem(const Problem&) = delete;
  Problem& operator=(const Problem&) = delete;

  Points at(const std::vector<double>& position);
  /// What a simulation at these parameters gives, row after row; see OutputLayout.
  Vector outputs(const std::vector<double>& parameters);
  /// The model must have been given in unconstrained coordinates.
  Posterior sample(const SamplerOptions& options = {}, Method method = Method::hmc);

  Model model;
  Schedule schedule;
  Target target;
};

/// The lynx-hare example's parameters near the posterior's centre, in the order of its file.
Vector lynx_hare_centre();

/// `count` points around `centre`, each number changed by a lognormal factor of this sd.
Matrix scattered(const Vector& centre, Index count, double sd);

}  // namespace shoal::testing
