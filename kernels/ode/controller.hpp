// Step-size control. Each lane has its own time, step, budget and status, and nothing carries over from
// one solve to the next, so a solve is a pure function of the parameters.
#pragma once

#include "kernels/math.hpp"
#include "kernels/ode/stages.hpp"
#include "kernels/status.hpp"

namespace shoal::kernel {

template <class Model, int Order>
class Controller {
 public:
  Real t{};
  Real h{};
  Real status{};
  Real steps{};

  /// `span` is the time to cover, and `step` has been started.
  template <class Step>
  SHOAL_INLINE Controller(const Model& model, const SolverSettings& settings, Real span, Real budget,
                          const Step& step)
      : span_(span), budget_(budget), settings_(settings) {
    const Real* y = step.y;
    const Real* slope = step.k[0];
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) scale_[i] = abs(y[i]);
    model.reach(span, t, y, slope, scale_);
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) scale_[i] = select(is_finite(scale_[i]), scale_[i], splat(0));

    if constexpr (Model::controlled > states) {
      // Where the parameters hardly move the states, the tangent is held to its own small size.
      Real size{};
      SHOAL_UNROLL_STATES
      for (int i = 0; i < states; ++i)
        size = larger((abs(y[states + i]) + span * abs(slope[states + i])) / scale_[i], size);
      mix_size_ = select(size > 1e-14, smaller(size, splat(1)), splat(1));
    }

    // An equation that depends on time may be quiet for long and then have a pulse.
    longest_ = Model::autonomous ? span : span * (1.0 / 64);
    h = smaller(longest_, span * 0.1);
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i)
      h = select(scale_[i] > 0.0, smaller(0.1 * scale_[i] / abs(slope[i]), h), h);
    h = larger(h, span * 1e-9);
  }

  /// Where the step that is about to be tried will end. It ends exactly at `stop` if it comes near.
  SHOAL_INLINE Real plan(Real stop) {
    const Mask closes = t + 1.01 * h >= stop;
    h = select(closes, stop - t, h);
    return select(closes, stop, t + h);
  }

  /// The squared error of a tried step, as a fraction of what is allowed. NaN if the step gave one.
  template <class Step>
  SHOAL_INLINE Real error(const Step& step) const {
    Real sum = splat(1e-20);
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) {
      const Real size = larger(abs(step.y[i]), abs(step.end[i]));
      // A state that the likelihood takes the log of needs relative accuracy however small it gets.
      const Real floor = (Model::logged(i) ? 1e-24 : 1.0) * settings_.atol * scale_[i] + 1e-290;
      const Real allowed = settings_.rtol * size + floor;
      Real squared = square(step.error(i) * (h * rough_reciprocal(allowed)));
      if constexpr (Model::controlled > states) {
        const int m = states + i;
        const Real mixed = larger(abs(step.y[m]), abs(step.end[m]));
        squared +=
            square(step.error(m) *
                   (h * rough_reciprocal(tangent_slack * (mix_size_ * allowed + settings_.rtol * mixed))));
      }
      // No step is relatively accurate as a state with no scale leaves zero, so a short one is let through.
      const Mask leaving = (scale_[i] == 0.0) & (h <= 1e-7 * span_);
      sum += select(leaving, splat(0), squared) + 0.0 * step.end[i];
    }
    return sum * (1.0 / states);
  }

  SHOAL_INLINE Mask keeps(Mask accepted) const { return accepted; }

  /// Moves the accepted lanes to `end`, and chooses the next step of every running lane.
  SHOAL_INLINE void advance(Mask running, Mask accepted, Real error, Real end, const Real* y) {
    // Gustafsson's PI rule, which keeps the step steady where stability is what limits it.
    const Real log_error = rough_log2(smaller(error, splat(1e20)));
    const Real exponent = (0.1 / Order) * previous_log_error_ - (0.5 / Order) * log_error;
    const Real factor = smaller(larger(0.85 * rough_exp2(exponent), splat(0.1)), splat(8));
    previous_log_error_ = select(accepted, larger(log_error, splat(-12)), splat(0));
    t = select(accepted, end, t);
    h = smaller(h * factor, longest_);
    steps += indicator(running);
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) scale_[i] = larger(abs(y[i]), scale_[i]);

    const Mask unfinished = running & !(accepted & (t >= span_));
    status = select(unfinished & (steps >= budget_), code(too_many_steps), status);
    status = select(unfinished & !(h > 4e-16 * t + 1e-30 * span_), code(step_underflow), status);
  }

 private:
  static constexpr int states = Model::states;
  /// Gradients only steer proposals, so the mixed tangent may be this much less accurate than the states.
  static constexpr Scalar tangent_slack = 4;

  SHOAL_INLINE static Real square(Real x) { return x * x; }

  Reals<states> scale_;  ///< The largest size that each state has had, or is expected to reach.
  Real span_;
  Real budget_;
  Real longest_;
  Real mix_size_ = splat(1);
  Real previous_log_error_{};
  SolverSettings settings_;
};

}  // namespace shoal::kernel
