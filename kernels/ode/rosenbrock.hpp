// One step of a Rosenbrock method, for stiff equations. With W = I / (h gamma) - J, each stage solves
//
//   W g_s = f(t + c_s h, y + sum a_sj g_j) + h d_s f_t + sum coupling_sj g_j / h.
//
// A tangent is the exact derivative of that, so it reuses the factors of W and gains the term dJ g_s.
#pragma once

#include "kernels/ode/controller.hpp"

namespace shoal::kernel {

template <class Model, class Method>
struct Rosenbrock : Stages<Model, Method::stages + 1> {
  using Control = Controller<Model, Rosenbrock>;
  static constexpr int order = Method::order;
  /// Its dense output is far less accurate than its steps on stiff components, so it stops at each row.
  static constexpr bool is_dense = false;
  static constexpr int stages = Method::stages;
  /// The increments and, where a slope can be infinite, the slope at the start.
  static constexpr int recorded_stages = stages + Model::is_singular;
  static constexpr int states = Model::states;

  SHOAL_INLINE void attempt(const Model& model, Real t, Real h) {
    static constexpr Method method;
    per_step_ = 1.0 / h;
    Linear linear;
    const Mask is_sound =
        linearize(model, t, h, this->y, this->k[0], this->end, linear, curvatures_, factors_);
    Linear bend;
    if constexpr (is_mixed) bend_of(model, Model::directions, this->y + states, bend);

    SHOAL_UNROLL_STAGES
    for (int s = 0; s < stages; ++s) {
      prepare(s, h, this->y, increments_, linear, this->end);
      if constexpr (is_mixed) prepare(s, h, this->y + states, mixed_, bend, this->end + states);
      if (s > 0) model.slope(t + method.c[s] * h, this->end, this->k[s], this->partials[s]);
      solve(this->k[s], increments_[s]);
      if constexpr (is_mixed) solve_tangent(s, bend, this->k[s] + states, mixed_[s]);
    }
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) {
      this->end[i] =
          select(h > no_length, this->end[i] + select(is_sound, increments_[stages - 1][i], not_a_number()),
                 this->y[i]);
      if constexpr (is_mixed) this->end[states + i] += mixed_[stages - 1][i];
    }
    model.slope(t + h, this->end, this->k[stages], this->partials[stages]);
  }

  /// The local error of component i, for each unit of step size.
  SHOAL_INLINE Real error(int i) const {
    const Real increment = i < states ? increments_[stages - 1][i] : mixed_[stages - 1][i - states];
    return increment * per_step_ + 0.0 * this->k[stages][i];
  }

  SHOAL_INLINE void replay(const Model& model, int direction, Real h, const Reals<states>& tangent,
                           Reals<states> (&increments)[stages], Reals<states>& tangent_end) const {
    Linear bend;
    bend_of(model, direction, tangent, bend);
    SHOAL_UNROLL_STAGES
    for (int s = 0; s < stages; ++s) {
      prepare(s, h, tangent, increments, bend, tangent_end);
      Reals<states> slope;
      model.tangent_slope(direction, this->partials[s], tangent_end, slope);
      solve_tangent(s, bend, slope, increments[s]);
    }
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) tangent_end[i] += increments[stages - 1][i];
  }

  SHOAL_INLINE const Real* recorded_stage(int s) const { return s < stages ? increments_[s] : this->k[0]; }

  /// The transpose of `replay`, for a step on a tape. `by_end` holds the derivatives by the states at its
  /// end, and `by_side` is filled with those by each stage's right side. Those by the states at its start are
  /// added to `by_start`.
  template <class Taken>
  SHOAL_INLINE static void undo(const Model& model, const Taken& step, const Real* by_end,
                                Reals<states> (&by_side)[stages], bool /*has_rows*/, Real* by_start,
                                Real* adjoints) {
    static constexpr Method method;
    const Real h = larger(step.h, splat(no_length));
    const Real per_step = 1.0 / h;
    Reals<states> origin;
    Linear linear;
    Reals<Model::curvatures> curvatures;
    Reals<Model::factor_entries> factors;
    linearize(model, step.t, h, step.y, step.k[recorded_stages - 1], origin, linear, curvatures, factors);
    Linear by_linear{};
    Reals<states> by_argument[stages];
    SHOAL_UNROLL_STAGES
    for (int s = stages - 1; s >= 0; --s) {
      Reals<states> argument;
      SHOAL_UNROLL_STATES
      for (int i = 0; i < states; ++i) {
        Real ahead = step.y[i];
        Real back = s == stages - 1 ? by_end[i] : splat(0);
        Real coupled{};
        SHOAL_UNROLL
        for (int j = 0; j < stages; ++j) {
          if (j < s) ahead += method.a[s][j] * step.k[j][i];
          if (j > s) back += method.a[j][s] * by_argument[j][i];
          if (j > s) coupled += method.coupling[j][s] * by_side[j][i];
        }
        argument[i] = ahead;
        by_side[s][i] = back + coupled * per_step;
      }
      Model::substitute_transposed(factors, by_side[s]);
      Model::add_outer(by_side[s], step.k[s], by_linear);
      model.slope_adjoint(step.t + method.c[s] * h, argument, by_side[s], by_argument[s], adjoints);
      SHOAL_UNROLL_STATES
      for (int i = 0; i < states; ++i) {
        if constexpr (Model::uses_time) by_linear[i] += (h * method.d[s]) * by_side[s][i];
        if (s == stages - 1) by_argument[s][i] += by_end[i];
        by_start[i] += by_argument[s][i];
      }
    }
    Reals<states> by_origin;
    if constexpr (Model::is_singular) {
      Reals<Model::directions> own{};
      model.linear_adjoint(step.t, origin, by_linear, by_origin, own);
      for (int j = 0; j < Model::directions; ++j) adjoints[j] += if_finite(own[j]);
    } else {
      model.linear_adjoint(step.t, origin, by_linear, by_origin, adjoints);
    }
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) by_start[i] += if_finite(by_origin[i]);
  }

 private:
  static constexpr bool is_mixed = Model::controlled > states;
  /// f_t and then the entries of J that are not always zero, or their tangents.
  using Linear = Reals<states + Model::jacobian_entries>;

  /// An infinite slope, as of a root at zero, lasts only an instant, and is left out.
  SHOAL_INLINE static Real if_finite(Real x) {
    return Model::is_singular ? select(is_finite(x), x, splat(0)) : x;
  }

  SHOAL_INLINE static void keep_finite(Linear& linear) {
    for (int n = 0; Model::is_singular && n < states + Model::jacobian_entries; ++n)
      linear[n] = if_finite(linear[n]);
  }

  /// Factors W, with J taken at `origin`. Gives the lanes in which the factors are sound.
  SHOAL_INLINE static Mask linearize(const Model& model, Real t, Real h, const Real* y, const Real* slope,
                                     Real* origin, Linear& linear, Real* curvatures, Real* factors) {
    // A root's slope is vast near zero, so a state that this step will swamp counts as zero.
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i)
      origin[i] = Model::is_singular ? select(abs(y[i]) < 1e-6 * h * abs(slope[i]), splat(0), y[i]) : y[i];
    model.linearize(t, origin, linear, curvatures);
    keep_finite(linear);
    const Real shift = (1.0 / h) * (1 / Method().gamma);
    // There is no pivoting. A small pivot rejects the step, and a shorter one has a heavier diagonal.
    return Model::factor(shift, linear, factors) > 1e-5 * shift;
  }

  SHOAL_INLINE void bend_of(const Model& model, int direction, const Real* tangent, Linear& bend) const {
    Reals<Model::directions> weights;
    direction_weights(model, direction, weights);
    model.bend(curvatures_, tangent, weights, bend);
    keep_finite(bend);
  }

  /// The argument of stage s, and in increments[s] the part of its right side that earlier stages give.
  SHOAL_INLINE void prepare(int s, Real h, const Real* from, Reals<states> (&increments)[stages],
                            const Linear& linear, Real* argument) const {
    static constexpr Method method;
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) {
      Real sum = from[i];
      Real coupled{};
      SHOAL_UNROLL
      for (int j = 0; j < stages - 1; ++j) {
        if (j >= s) break;
        sum += method.a[s][j] * increments[j][i];
        coupled += method.coupling[s][j] * increments[j][i];
      }
      argument[i] = sum;
      increments[s][i] = coupled * per_step_;
      if constexpr (Model::uses_time) increments[s][i] += (h * method.d[s]) * linear[i];
    }
  }

  SHOAL_INLINE void solve(const Real* slope, Real* increment) const {
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) increment[i] += slope[i];
    Model::substitute(factors_, increment);
  }

  SHOAL_INLINE void solve_tangent(int s, const Linear& bend, const Real* slope, Real* increment) const {
    Model::add_bend(bend, increments_[s], increment);
    solve(slope, increment);
  }

  Real per_step_;
  Reals<Model::factor_entries> factors_;
  Reals<Model::curvatures> curvatures_;  ///< What the second derivatives share between directions.
  Reals<states> increments_[stages];
  Reals<states> mixed_[stages];
};

/// w[a] -= w[b] * w[c] for each of some triples: the inner loop of a factorisation too long to write out.
SHOAL_OUTLINE void eliminate(Real* w, const int* triples, int count) {
  for (const int* at = triples; at < triples + 3 * count; at += 3) w[at[0]] -= w[at[1]] * w[at[2]];
}

}  // namespace shoal::kernel
