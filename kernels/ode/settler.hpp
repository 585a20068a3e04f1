// Steady states. The equations are followed over ever longer stretches until one changes neither the states
// nor their mixed tangent. So the tangents settle too, conserved totals need no special care, and the state
// that is found is the stable one that the initial values lead to. Before the start the clock stands still,
// and on the way to the end it runs.
#pragma once

#include "kernels/math.hpp"
#include "kernels/status.hpp"

namespace shoal::kernel {

template <class Model>
class Settler {
 public:
  Real stretch{};               ///< When the current one ends.
  Mask is_ending = no_lanes();  ///< Whether the rows are waiting for a final steady state.

  template <class Control>
  SHOAL_INLINE void begin(const Model& model, Control& control) {
    span_ = control.span();
    stretch = first_stretch();
    is_ending = model.ends_steady() != 0.0;
    control.cover(stretch, (model.held[0] != 0.0) | is_ending, model.held[0] != 0.0);
  }

  /// No state is steady while a switch is known to lie ahead, at `next_switch`.
  template <class Control>
  SHOAL_INLINE void end_stretch(Model& model, const Real* y, Control& control, Real next_switch, Mask mask) {
    if (!any(mask)) return;
    const Mask was_settling = model.held[0] != 0.0;
    Mask is_steady = mask & (stretches_ > 0.0) & (was_settling | (next_switch > never));
    for (int n = 0; n < Model::controlled; ++n) {
      const int i = n % Model::states;
      // An explicit method jitters by about its tolerance. A state that is dying away need only be gone.
      const Real allowed = control.tolerance(i, abs(y[i]) + abs(y[n])) + control.resolution(i);
      if (Model::must_settle(i)) is_steady = is_steady & (abs(y[n] - before_[n]) <= 20.0 * allowed);
      before_[n] = select(mask, y[n], before_[n]);
    }
    stretches_ = select(is_steady, splat(0), stretches_ + indicator(mask));
    stretch = select(is_steady, first_stretch(), select(mask, 8.0 * stretch, stretch));
    model.held[0] = select(is_steady, splat(0), model.held[0]);
    is_ending = is_ending & (was_settling | !is_steady);
    control.status = select(mask & (stretches_ >= most_stretches), code(no_steady_state), control.status);
    control.t = select(mask & was_settling, splat(0), control.t);
    const Mask is_settling = model.held[0] != 0.0;
    control.cover(select(is_settling | is_ending, stretch, span_), mask, is_settling);
  }

 private:
  static constexpr Scalar most_stretches = 14;
  static constexpr Scalar never = 1e100;

  /// Long beside the data's span, so that a slow drift does not pass for rest.
  SHOAL_INLINE Real first_stretch() const { return larger(10.0 * span_, splat(100)); }

  Real span_{};
  Real stretches_{};
  Reals<Model::controlled> before_{};
};

}  // namespace shoal::kernel
