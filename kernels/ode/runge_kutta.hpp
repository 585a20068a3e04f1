// One step of an explicit Runge-Kutta method: first the states, then each tangent replayed through the
// partial derivatives that the states' stages left behind.
#pragma once

#include "kernels/ode/controller.hpp"

namespace shoal::kernel {

template <class Model, class Method>
struct RungeKutta : Stages<Model, Method::stages> {
  using Control = Controller<Model, RungeKutta>;
  static constexpr int order = Method::order;
  static constexpr bool is_dense = true;
  static constexpr int stages = Method::stages;
  static constexpr int last = stages - 1;
  static constexpr int recorded_stages = last;
  static constexpr int states = Model::states;
  using Stages<Model, stages>::y;
  using Stages<Model, stages>::end;
  using Stages<Model, stages>::k;
  using Stages<Model, stages>::partials;

  SHOAL_INLINE void attempt(const Model& model, Real t, Real h) {
    constexpr Method method;
    SHOAL_UNROLL
    for (int s = 1; s < stages; ++s) {
      combine(s, h, y, k, end);
      model.slope(t + method.c[s] * h, end, k[s], partials[s]);
    }
  }

  /// The local error of component i, for each unit of step size.
  SHOAL_INLINE Real error(int i) const {
    constexpr Method method;
    Real sum = method.error[0] * k[0][i];
    SHOAL_UNROLL
    for (int s = 1; s < stages; ++s) sum += method.error[s] * k[s][i];
    return sum;
  }

  /// The last two stages are at one time, so the change of slope between them over the change of argument
  /// measures the fastest rate (Hairer and Wanner, Solving ODEs II, IV.2). The limit is near 3.5 / h.
  SHOAL_INLINE Mask is_at_stability_limit(const Real* scales) const {
    constexpr Method method;
    Real slopes{};
    Real arguments{};
    SHOAL_UNROLL_STATES
    for (int i = 0; i < Model::controlled; ++i) {
      const Real weight = rough_reciprocal(scales[i % states] + 1e-100);
      Real change{};
      SHOAL_UNROLL
      for (int s = 0; s < last; ++s) change += (method.a[last][s] - method.a[last - 1][s]) * k[s][i];
      arguments += abs(change * weight);
      slopes += abs((k[last][i] - k[last - 1][i]) * weight);
    }
    return slopes > 1.5 * arguments;
  }

  /// The states at `fraction` of the step, and the weight that each stage has in them.
  SHOAL_INLINE void interpolate(Real fraction, Real h, Real* weights, Real* between) const {
    constexpr Method method;
    SHOAL_UNROLL
    for (int s = 0; s < stages; ++s) {
      const Scalar* r = method.dense[s];
      weights[s] = h * fraction * (r[0] + fraction * (r[1] + fraction * (r[2] + fraction * r[3])));
    }
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) {
      Real sum = y[i];
      SHOAL_UNROLL
      for (int s = 0; s < stages; ++s) sum += weights[s] * k[s][i];
      between[i] = sum;
    }
  }

  SHOAL_INLINE const Real* recorded_stage(int s) const { return k[s]; }

  /// The transpose of `replay`, for a step on a tape. `by_end` holds the derivatives by the states at its
  /// end, and `by_slope` any by its stages' slopes. Those by the states at its start are added to `by_start`.
  template <class Taken>
  SHOAL_INLINE static void undo(const Model& model, const Taken& step, const Real* by_end,
                                Reals<states> (&by_slope)[stages], bool has_rows, Real* by_start,
                                Real* adjoints) {
    static constexpr Method method;
    Reals<states> by_argument[stages];
    SHOAL_UNROLL_STAGES
    for (int s = last; s >= 0; --s) {
      Reals<states> argument;
      SHOAL_UNROLL_STATES
      for (int i = 0; i < states; ++i) {
        Real ahead{};
        Real back{};
        SHOAL_UNROLL
        for (int j = last; j >= 0; --j) {
          if (j < s) ahead += method.a[s][j] * step.k[j][i];
          if (j > s) back += method.a[j][s] * by_argument[j][i];
        }
        argument[i] = step.y[i] + step.h * ahead;
        by_slope[s][i] += step.h * back;
        by_argument[s][i] = splat(0);
      }
      if (s < last || has_rows)
        model.slope_adjoint(step.t + method.c[s] * step.h, argument, by_slope[s], by_argument[s], adjoints);
      SHOAL_UNROLL_STATES
      for (int i = 0; i < states; ++i) {
        if (s == last) by_argument[s][i] += by_end[i];
        by_start[i] += by_argument[s][i];
      }
    }
  }

  /// Takes one tangent through the step, giving its slopes at the stages and its value at the end.
  SHOAL_INLINE void replay(const Model& model, int direction, Real h, const Reals<states>& tangent,
                           Reals<states> (&slopes)[stages], Reals<states>& tangent_end) const {
    model.tangent_slope(direction, partials[0], tangent, slopes[0]);
    SHOAL_UNROLL
    for (int s = 1; s < stages; ++s) {
      combine(s, h, tangent, slopes, tangent_end);
      model.tangent_slope(direction, partials[s], tangent_end, slopes[s]);
    }
  }

 private:
  /// The argument of stage s. The newest slope enters last, since it is the one being waited for.
  template <int Count>
  SHOAL_INLINE static void combine(int s, Real h, const Real (&from)[Count],
                                   const Real (&slopes)[stages][Count], Real (&to)[Count]) {
    constexpr Method method;
    SHOAL_UNROLL_STATES
    for (int i = 0; i < Count; ++i) {
      Real sum = from[i];
      SHOAL_UNROLL
      for (int j = 0; j < last; ++j)
        if (j < s) sum += (h * method.a[s][j]) * slopes[j][i];
      to[i] = sum;
    }
  }
};

}  // namespace shoal::kernel
