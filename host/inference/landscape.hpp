// The target as optimisers see it. Chains reflect at walls, but an optimiser would stop on one and learn
// nothing of a peak's width, so here each walled coordinate is unfolded to the whole line.
#pragma once

#include "host/inference/target.hpp"

namespace shoal {

/// Evaluated places, one in each row.
struct Heights {
  Vector values;  ///< -infinity where the evaluation failed.
  Vector steps;
  Matrix gradients;
};

class Landscape {
 public:
  /// Its height is the objective or, without one, the log density of its own coordinates.
  explicit Landscape(Target& target, std::optional<Objective> objective = {});
  /// The population alone: the groups' effects are held at zero, as are those of arrays that could fit any
  /// data, and any other parameter of the groups is the same in
  /// all.
  static Landscape pooled(Target& target);

  Index dimension() const { return std::ssize(parameters_); }

  Target& target() const { return target_; }

  /// From the target's positions to places here, a row each, and back.
  Matrix unfold(const Matrix& all_positions) const;
  Matrix fold(const Matrix& places) const;
  /// The derivative of each position by its place.
  Vector fold_slopes(const Vector& place) const;

  Heights evaluate(const Matrix& places, const Matrix& limits = {},
                   Derivatives derivatives = Derivatives::gradient) const;

  /// The size of a first step in each coordinate, from the spread of a sample of places.
  Vector scales(const Matrix& places) const;

  /// Whether the line between two places stays above a height.
  bool stays_above(const Vector& from, const Vector& to, double height) const;

 private:
  const Parameter& parameter(Index coordinate) const {
    return target_.model().parameters[parameters_[coordinate]];
  }

  Target& target_;
  std::optional<Objective> objective_;
  std::vector<Index> parameters_;  ///< A parameter that each coordinate here stands for.
  std::vector<Index> sources_;     ///< The coordinate behind each parameter, or -1.
};

}  // namespace shoal
