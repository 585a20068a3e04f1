// A start from steady state. The equations are followed, with the clock stopped, over ever longer stretches
// until one changes neither the states nor their mixed tangent. So the tangents settle too, conserved totals
// need no special care, and the state that is found is the stable one that the initial values lead to.
#pragma once

#include "kernels/math.hpp"
#include "kernels/status.hpp"

namespace shoal::kernel {

template <class Model>
class Settler {
 public:
  Real stretch{};

  /// The first stretch is long beside the data's span, so that a slow drift does not pass for rest.
  template <class Control>
  SHOAL_INLINE void begin(Control& control, Mask is_settling) {
    span_ = control.span();
    stretch = larger(10.0 * span_, splat(100));
    control.cover(stretch, is_settling, is_settling);
  }

  template <class Control>
  SHOAL_INLINE void end_stretch(Model& model, const Real* y, Control& control, Mask mask) {
    if (!any(mask)) return;
    Mask is_steady = mask & (stretches_ > 0.0);
    for (int n = 0; n < Model::controlled; ++n) {
      const int i = n % Model::states;
      // An explicit method jitters by about its tolerance. A state that is dying away need only be gone.
      const Real allowed = control.tolerance(i, abs(y[i]) + abs(y[n])) + control.resolution(i);
      if (Model::must_settle(i)) is_steady = is_steady & (abs(y[n] - before_[n]) <= 20.0 * allowed);
      before_[n] = select(mask, y[n], before_[n]);
    }
    stretches_ += indicator(mask);
    stretch = select(mask, 8.0 * stretch, stretch);
    model.held[0] = select(is_steady, splat(0), model.held[0]);
    control.status =
        select(mask & !is_steady & (stretches_ >= most_stretches), code(no_steady_state), control.status);
    control.t = select(mask, splat(0), control.t);
    control.cover(select(is_steady, span_, stretch), mask, model.held[0] != 0.0);
  }

 private:
  static constexpr Scalar most_stretches = 14;

  Real span_{};
  Real stretches_{};
  Reals<Model::controlled> before_{};
};

}  // namespace shoal::kernel
