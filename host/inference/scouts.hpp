// The search for modes. No diagnostic of the chains can see a mode that they all missed, so many
// optimisers look first.
#pragma once

#include "host/inference/mixture.hpp"
#include "host/inference/target.hpp"

namespace shoal {

/// A local maximum of the posterior, with its Laplace approximation.
struct Peak {
  Component shape;
  double log_density = 0;
  double log_mass = 0;
  double steps = 0;  ///< That the solver takes there.
  int finders = 1;
};

class Scouts {
 public:
  /// `prior` is a sample of positions, which sets the size of first steps.
  Scouts(Target& target, const Matrix& prior, Progress progress = {});

  /// Climbs from each row of `starts`. With `grow_span`, every other scout fits the earliest data first and
  /// doubles the time span, which finds an oscillator's true frequency.
  void search(const Matrix& starts, bool grow_span);

  /// The peaks that could matter, heaviest first.
  std::vector<Peak> peaks() const;
  /// Those peaks, weighted partly by mass and partly equally.
  Mixture mixture() const;

  int launched() const { return launched_; }
  /// Good and Turing's estimate of the chance that one more scout would find a new peak.
  double chance_of_new_peak() const;
  /// Whether a scout that did not converge ended above every peak, as on a density without bound.
  bool has_runaway() const;

 private:
  struct Summit;
  std::vector<Summit> climb(const Matrix& starts, Vector horizons);
  Vector first_horizons(Index count) const;
  Matrix evaluate(const Matrix& unfolded, const Matrix& limits = {});
  bool joins_known_peak(const Summit& summit);
  void add_peak(const Summit& summit);

  Target& target_;
  Progress progress_;
  Vector scales_;
  std::vector<Peak> peaks_;
  std::vector<Component> unfolded_;  ///< Each peak's shape in the scouts' own coordinates.
  int launched_ = 0;
  double highest_unconverged_ = -HUGE_VAL;
};

}  // namespace shoal
