// The search for modes. No diagnostic of the chains can see a mode that they all missed, so many
// optimisers look first.
#pragma once

#include "host/inference/climb.hpp"
#include "host/inference/mixture.hpp"
#include "host/inference/starts.hpp"

namespace shoal {

constexpr Index scouts_at_once = 64;
constexpr int enough_finders = 4;

/// A local maximum of the posterior, with its Laplace approximation.
struct Peak {
  Component shape;
  Component unfolded;  ///< In the Landscape's coordinates.
  double log_density = 0;
  double log_mass = 0;
  double steps = 0;  ///< That the solver takes there.
  int finders = 1;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(shape, unfolded, log_density, log_mass, steps, finders);
  }
};

class Scouts {
 public:
  /// `prior` is a sample of positions, which sets the size of first steps.
  Scouts(const Landscape& landscape, const Matrix& prior, Progress progress = {});

  /// Climbs from each row of `starts`; see `climb`.
  void search(const Matrix& starts, bool grow_span);
  /// Searches from `starts`, and then from more draws of the prior while a peak that matters has been found
  /// by few: others like it may have been missed.
  void explore(Matrix starts, Streams& streams);
  /// What to tell the user if a better peak may have been missed even so.
  std::optional<std::string> incomplete_search() const;

  const Landscape& landscape() const { return landscape_; }
  /// The peaks that could matter, heaviest first.
  std::vector<Peak> peaks() const;
  /// Those peaks, weighted partly by mass and partly equally.
  Mixture mixture() const;

  /// Good and Turing's estimate of the chance that one more scout would find a new peak.
  double chance_of_new_peak() const;
  /// Whether a scout that did not converge ended above every peak, as on a density without bound.
  bool has_runaway() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(scales_, peaks_, launched_, highest_unconverged_);
  }

 private:
  bool joins_known_peak(const Summit& summit);
  void add_peak(const Summit& summit);

  Target& target_;
  Landscape landscape_;
  Progress progress_;
  Vector scales_;
  std::vector<Peak> peaks_;

  int launched_ = 0;
  double highest_unconverged_ = -HUGE_VAL;
};

}  // namespace shoal
