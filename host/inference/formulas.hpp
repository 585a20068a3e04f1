// Expressions of the parameters, computed on the host.
#pragma once

#include "host/data/schedule.hpp"
#include "host/inference/device_rows.hpp"

namespace shoal {

/// Positions are the parameters as written, or coordinates without bounds. In those, a sampler wants the
/// density of the coordinates, and an optimiser still that of the parameters.
enum class Coordinates { natural, unconstrained, without_jacobian };

/// How far an effect's coordinate is centred, from 0 to 1, and the reciprocal of its prior's usual spread.
struct Centring {
  double share = 0;
  double per_spread = 1;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(share, per_spread);
  }
};

/// A segment's Op::setting leaves, with those that the coordinates decide.
std::vector<double> settings_for(const Schedule::Segment& segment, Coordinates coordinates);

struct Formulas {
  Formulas(const Model& of, const Schedule& schedule, Coordinates coordinates)
      : model(of),
        settings(settings_for(schedule.segments.front(), coordinates)),
        centrings(of.parameters.size()) {}

  /// A column for each expression, and a row for each position.
  Matrix operator()(const std::vector<Expr>& expressions, const Matrix& positions,
                    const Vector& local = {}) const;
  /// Model::variables().
  Matrix variables(const Matrix& positions) const;

  const Model& model;
  std::vector<double> settings;
  std::vector<Centring> centrings;  ///< For each parameter.
};

}  // namespace shoal
