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
  static constexpr int states = Model::states;

  SHOAL_INLINE void attempt(const Model& model, Real t, Real h) {
    static constexpr Method method;
    per_step_ = 1.0 / h;
    Linear linear;
    // A root's slope is vast near zero, so a state that this step will swamp counts as zero.
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i)
      this->end[i] = Model::is_singular
                         ? select(abs(this->y[i]) < 1e-6 * h * abs(this->k[0][i]), splat(0), this->y[i])
                         : this->y[i];
    model.linearize(t, this->end, linear, curvatures_);
    keep_finite(linear);
    const Real shift = per_step_ * (1 / method.gamma);
    // There is no pivoting. A small pivot rejects the step, and a shorter one has a heavier diagonal.
    const Mask is_sound = Model::factor(shift, linear, factors_) > 1e-5 * shift;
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

 private:
  static constexpr bool is_mixed = Model::controlled > states;
  /// f_t and then the entries of J that are not always zero, or their tangents.
  using Linear = Reals<states + Model::jacobian_entries>;

  /// An infinite slope, as of a root at zero, lasts only an instant, and is left out.
  SHOAL_INLINE static void keep_finite(Linear& linear) {
    for (int n = 0; Model::is_singular && n < states + Model::jacobian_entries; ++n)
      linear[n] = select(is_finite(linear[n]), linear[n], splat(0));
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
