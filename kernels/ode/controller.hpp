// Step-size control. Each lane has its own time, step, budget and status, and nothing carries over from
// one solve to the next, so a solve is a pure function of the parameters.
#pragma once

#include "kernels/math.hpp"
#include "kernels/ode/stages.hpp"
#include "kernels/status.hpp"

namespace shoal::kernel {

/// An implicit method divides by its step, so none is shorter than this.
constexpr Scalar no_length = 1e-100;

template <class Model, class Step>
class Controller {
 public:
  Real t{};
  Real h;
  Real status{};
  Real steps{};  ///< Those that end at a stop are free.

  /// `span` is the time to cover, and `step` has been started.
  SHOAL_INLINE Controller(const Model& model, const SolverSettings& settings, Real span, Real budget,
                          const Step& step)
      : span_(select(span > 0.0, span, splat(1))), budget_(budget), settings_(settings) {
    // An equation that depends on time may be quiet for long and then have a pulse.
    longest_ = Model::autonomous ? span_ : span_ * (1.0 / 64);
    h = smaller(longest_, span_ * 0.1);
    restart(model, step, !no_lanes(), 0.1);
  }

  /// Changes the time to cover. While a solve settles, nothing depends on time.
  SHOAL_INLINE void cover(Real span, Mask mask, Mask is_settling) {
    span_ = select(mask, span, span_);
    longest_ = Model::autonomous ? span_ : select(is_settling, span_, span_ * (1.0 / 64));
    h = smaller(h, longest_);
  }
  SHOAL_INLINE Real span() const { return span_; }

  /// Takes in states and slopes that have jumped. The next step moves no state by over `share` of its scale.
  SHOAL_INLINE void restart(const Model& model, const Step& step, Mask mask, Scalar share) {
    const Real* y = step.y;
    const Real* slope = step.k[0];
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) {
      scale_[i] = larger(abs(y[i]), scale_[i]);
      is_guessed_[i] = is_guessed_[i] | (mask & (scale_[i] == 0.0));
      guesses_left_ = select(mask & (scale_[i] == 0.0), splat(16), guesses_left_);
    }
    if (any(mask & (guesses_left_ > 0.0))) guess_scales(model, step, mask & (guesses_left_ > 0.0));

    Real rate{};
    Real mix_size = mix_seen_;
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) {
      const Real per_scale = select(scale_[i] > 0.0, 1.0 / scale_[i], splat(0));
      rate = larger(abs(slope[i]) * per_scale, rate);
      if constexpr (is_mixed)
        mix_size = larger((abs(y[states + i]) + span_ * abs(slope[states + i])) * per_scale, mix_size);
    }
    h = select(mask, smaller(h, larger(share / rate, span_ * 1e-9)), h);
    // Where the parameters hardly move the states, the tangent is held to its own small size.
    mix_seen_ = select(mask, mix_size, mix_seen_);
    mix_size_ = select(mix_seen_ > 1e-14, smaller(mix_seen_, splat(1)), splat(1));
  }

  /// Where the step that is about to be tried will end. It ends exactly at `stop` if it comes near.
  SHOAL_INLINE Real plan(Real stop) {
    closes_ = t + 1.01 * h >= stop;
    wanted_ = h;
    h = select(closes_, larger(stop - t, splat(no_length)), h);
    return select(closes_, larger(stop, t), t + h);
  }

  /// The squared error of a tried step, as a fraction of what is allowed. NaN if the step gave one.
  SHOAL_INLINE Real error(const Step& step) const {
    Real sum = splat(1e-20);
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) {
      const Real size = larger(abs(step.y[i]), abs(step.end[i]));
      const Real allowed = tolerance(i, size);
      Real squared = square(step.error(i) * (h * rough_reciprocal(allowed)));
      if constexpr (is_mixed) {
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

  /// The error allowed in a state of this size. One that rows take the log of needs relative accuracy however
  /// small it gets.
  SHOAL_INLINE Real tolerance(int i, Real size) const {
    return settings_.rtol * size +
           ((Model::logged(i) ? Model::logged_floor : 1.0) * settings_.atol * scale_[i] + 1e-290);
  }

  SHOAL_INLINE Real resolution(int i) const { return settings_.atol * scale_[i]; }

  /// A step of no length only reaches the rows between two events.
  SHOAL_INLINE Mask keeps(Mask accepted) const {
    return Model::has_events ? accepted & (h > no_length) : accepted;
  }

  /// Gives up where stability has been what limits the steps, and so many are left that an implicit method,
  /// which would take about `implicit_cost` steps' work, is cheaper.
  SHOAL_INLINE void watch_stiffness(const Step& step, Mask accepted, Scalar implicit_cost) {
    const Mask matters = accepted & (steps >= 16.0) & (span_ - t > (implicit_cost - steps) * h) & !closes_;
    if (!any(matters)) return;
    const Mask is_limited = step.is_at_stability_limit(scale_);
    limited_ =
        select(matters, larger(limited_ + select(is_limited, splat(1), splat(-1)), splat(0)), limited_);
    status = select(matters & (limited_ >= 10.0), code(stiff), status);
  }

  /// Moves the accepted lanes to `end`, and chooses the next step of every moving lane. A `retried` step was
  /// good, but is to be taken again to an earlier stop.
  SHOAL_INLINE void advance(const Model& model, const Step& step, Mask moving, Mask accepted, Mask retried,
                            Real error, Real end) {
    // Gustafsson's PI rule, which keeps the step steady where stability is what limits it.
    const Real log_error = rough_log2(smaller(error, splat(1e20)));
    const Real exponent = (0.1 / Step::order) * previous_log_error_ - (0.5 / Step::order) * log_error;
    const Real factor = smaller(larger(0.85 * rough_exp2(exponent), splat(0.1)), splat(8));
    const Real remembered = select(accepted, larger(log_error, splat(-12)), splat(0));
    const Mask is_forced = accepted & closes_;
    Real next = smaller(h * factor, longest_);
    if constexpr (Model::has_events || !Step::is_dense) {
      // A step that a stop cut short says little about the next.
      const Mask is_idle = !moving | retried;
      next = select(is_idle, wanted_, select(is_forced & (factor > 1.0), larger(next, wanted_), next));
      previous_log_error_ = select(is_idle | is_forced, previous_log_error_, remembered);
    } else {
      previous_log_error_ = remembered;
    }
    h = next;
    t = select(accepted, end, t);
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) {
      scale_[i] = larger(abs(step.y[i]), scale_[i]);
      // Or a restart after a washout would take the tangent for a small one.
      if constexpr (is_mixed && Model::has_events)
        mix_seen_ = larger(abs(step.y[states + i]) * rough_reciprocal(scale_[i] + 1e-290), mix_seen_);
    }
    if (const Mask revises = accepted & (guesses_left_ > 0.0); Model::starts_empty && any(revises))
      guess_scales(model, step, revises);
    spend(moving & !is_forced);
    status = select(moving & !is_forced & !(h > 4e-16 * t + 1e-30 * span_), code(step_underflow), status);
  }

  SHOAL_INLINE void spend(Mask mask) {
    steps += indicator(mask);
    status = select(mask & (steps >= budget_), code(too_many_steps), status);
  }

 private:
  static constexpr int states = Model::states;
  static constexpr bool is_mixed = Model::controlled > states;
  /// Gradients only steer proposals, so the mixed tangent may be this much less accurate than the states.
  static constexpr Scalar tangent_slack = 4;

  SHOAL_INLINE static Real square(Real x) { return x * x; }

  /// An empty state gets the size that its inflow could give it. A nonlinear outflow shows only once it has
  /// begun to fill, so the guess is lowered over the first few steps.
  SHOAL_INLINE void guess_scales(const Model& model, const Step& step, Mask mask) {
    Reals<states> known;
    Reals<states> guesses;
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) known[i] = select(is_guessed_[i], splat(0), scale_[i]);
    model.reach(span_, t, step.y, step.k[0], known, guesses);
    guesses_left_ -= indicator(mask);
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) {
      const Real guess = select(scale_[i] > 0.0, smaller(guesses[i], scale_[i]), guesses[i]);
      scale_[i] = select(mask & is_guessed_[i] & is_finite(guess) & (guess > 0.0),
                         larger(abs(step.y[i]), guess), scale_[i]);
      is_guessed_[i] = is_guessed_[i] & (guesses_left_ > 0.0);
    }
  }

  Reals<states> scale_{};  ///< The largest size that each state has had, or is expected to reach.
  Mask is_guessed_[states]{};
  Real guesses_left_{};
  Real span_;
  Real budget_;
  Real longest_;
  Real wanted_;  ///< The step, before a stop cut it short.
  Mask closes_;

  Real mix_seen_{};
  Real mix_size_;
  Real previous_log_error_{};
  Real limited_{};  ///< Recent steps at the limit of stability, less the others.
  SolverSettings settings_;
};

}  // namespace shoal::kernel
