// What a step leaves behind: each stage's slope, and the partial derivatives through which tangents are then
// replayed. The last stage is at the step's end, and so is the next step's first.
#pragma once

#include "kernels/lanes.hpp"

// Generated code sets these: only tiny models are worth the time that unrolling takes to compile.
#ifndef SHOAL_UNROLL_STATES
#define SHOAL_UNROLL_STATES SHOAL_UNROLL
#define SHOAL_UNROLL_DIRECTIONS SHOAL_UNROLL
#define SHOAL_UNROLL_STAGES SHOAL_UNROLL
#endif

namespace shoal::kernel {

template <class Model, int Count>
struct Stages {
  static constexpr int size = Model::controlled;  // the states, then the mixed tangent
  Reals<size> y;                                  ///< At the step's start.
  Reals<size> end;                                ///< At its end.
  Reals<size> k[Count];
  Reals<Model::partials> partials[Count];

  SHOAL_INLINE const Real* end_slope() const { return k[Count - 1]; }

  SHOAL_INLINE void start(const Model& model, Real t) { model.slope(t, y, k[0], partials[0]); }

  /// Takes the slope afresh where an event has changed the states or the equations.
  SHOAL_INLINE void restart(const Model& model, Real t, Mask mask) {
    SHOAL_UNROLL_STATES
    for (int i = 0; i < size; ++i) end[i] = y[i];
    model.slope(t, end, k[Count - 1], partials[Count - 1]);
    commit(mask);
  }

  SHOAL_INLINE void commit(Mask accepted) {
    SHOAL_UNROLL_STATES
    for (int i = 0; i < size; ++i) {
      y[i] = select(accepted, end[i], y[i]);
      k[0][i] = select(accepted, k[Count - 1][i], k[0][i]);
    }
    SHOAL_UNROLL_STATES
    for (int i = 0; i < Model::partials; ++i)
      partials[0][i] = select(accepted, partials[Count - 1][i], partials[0][i]);
  }
};

/// How much each of the model's directions moves along one of them or, past the last, along their mix.
template <class Model>
SHOAL_INLINE void direction_weights(const Model& model, int direction, Real* weights) {
  if (direction == Model::directions) return model.mix(weights);
  SHOAL_UNROLL_DIRECTIONS
  for (int j = 0; j < Model::directions; ++j) weights[j] = splat(j == direction ? 1 : 0);
}

}  // namespace shoal::kernel
