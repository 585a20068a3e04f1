// The comparisons and floors in a model's equations. Each is held at its value, so that the equations are
// smooth within a step, until its level crosses a threshold. A level that is linear in time is `timed`, and
// its crossing is known ahead. Any other is located by taking the step again, to where a cubic puts the
// crossing.
#pragma once

#include "kernels/math.hpp"
#include "kernels/status.hpp"

namespace shoal::kernel {

/// Two times this close, relatively, are one.
constexpr Scalar time_rounding = 1e-14;

template <class Model>
class Switches {
 public:
  Real aim = infinity();  ///< Where a step that is being taken again should end.

  SHOAL_INLINE explicit Switches(Model& model) : model_(model) {}

  /// Gives every held value that no longer suits its level the one that does, after the states or other held
  /// values have jumped. One that is on its threshold is left to cross it in its own turn.
  SHOAL_FUNCTION void settle(Real t, const Real* y, const Real* slope, Mask mask) {
    for (int round = 0; round <= count && count > 0; ++round) {
      Levels levels;
      model_.levels(t, y, slope, levels.value, levels.rate);
      Mask changed = no_lanes();
      for (int s = 0; s < count; ++s) {
        Real x = levels.value[s];
        Mask stays = crossed_[s];
        if (Model::is_timed(s)) {
          const Real rate = levels.rate[s];
          const Real rounding = 2 * time_rounding * (abs(x) + abs(rate * t)) + 1e-300;
          x += rate * t;
          stays = (rate != 0.0) & (x >= lower(s) - rounding) & (x <= upper(s) + rounding);
          x -= select(is_finite(x), sign(rate) * rounding, splat(0));
        }
        const Mask changes = mask & !stays & is_outside(s, x);
        held(s) = select(changes, value_for(s, x), held(s));
        changed = changed | changes;
      }
      if (!any(changed)) return;
    }
  }

  /// Reads the levels where the next step will start.
  SHOAL_INLINE void refresh(Real t, const Real* y, const Real* slope, Mask mask) {
    Levels levels;
    model_.levels(t, y, slope, levels.value, levels.rate);
    keep(levels, mask);
  }

  /// When the first switch flips, if that is known.
  SHOAL_INLINE Real next_time(Real t) const {
    Real first = infinity();
    for (int s = 0; s < count; ++s) first = smaller(time_of(s, t), first);
    return first;
  }

  /// Marks in `causes` one switch that is due in each lane that has one, and gives those lanes.
  SHOAL_INLINE Mask pick(Real t, Mask mask, Real* causes) const {
    Mask left = mask;
    for (int s = 0; s < count; ++s) {
      const Mask picked = left & (time_of(s, t) <= t * (1 + time_rounding));
      causes[s] = indicator(picked);
      left = left & !picked;
    }
    return mask & !left;
  }

  /// Flips the switches that were picked. Gives the lanes where one has flipped three times in no time.
  SHOAL_INLINE Mask flip(Real t, const Real* causes) {
    Mask chatters = no_lanes();
    for (int s = 0; s < count; ++s) {
      const Mask picked = causes[s] != 0.0;
      if (Model::is_timed(s)) {
        held(s) += select(picked, sign(now_.rate[s]), splat(0));
        continue;
      }
      held(s) = select(picked, value_for(s, now_.value[s]), held(s));
      crossed_[s] = crossed_[s] & !picked;
      chatters = chatters | (picked & (flips_[s] >= 2.0) & (abs(t - earlier_[s]) < 1e4 * precision_));
      flips_[s] += indicator(picked);
      earlier_[s] = select(picked, latest_[s], earlier_[s]);
      latest_[s] = select(picked, t, latest_[s]);
    }
    return chatters;
  }

  SHOAL_INLINE void forget_flips(Mask mask) {
    for (int s = 0; s < count; ++s) flips_[s] = select(mask, splat(0), flips_[s]);
  }

  /// Looks for crossings within a good step. Gives the lanes that went too far past one, and must take the
  /// step again to `aim`. In `hit` are those that ended just past one.
  template <class Step>
  SHOAL_INLINE Mask locate(const Step& step, Real t, Real h, Scalar rtol, Mask accepted, Mask& hit) {
    Levels then;
    model_.levels(t + h, step.end, step.end_slope(), then.value, then.rate);
    Real first = splat(1);
    for (int s = 0; s < count; ++s)
      if (!Model::is_timed(s)) first = smaller(crossing(s, then, h, accepted), first);
    const Scalar share = rtol > 1e-6 ? 1e-10 : rtol > 1e-10 ? 1e-4 * rtol : 1e-14;
    precision_ = select(accepted & (tries_ == 0.0), share * (t + h), precision_);
    const Mask retried = accepted & ((1.0 - first) * h > 2.0 * precision_) & (tries_ < 8.0);
    const Mask kept = accepted & !retried;
    aim = select(retried, t + first * h + precision_, select(kept, infinity(), aim));
    tries_ = select(kept, splat(0), tries_ + indicator(retried));
    keep(then, kept);
    for (int s = 0; s < count; ++s) {
      if (Model::is_timed(s)) continue;
      crossed_[s] = crossed_[s] | (kept & is_outside(s, then.value[s]));
      hit = hit | (kept & crossed_[s]);
    }
    return retried;
  }

 private:
  static constexpr int count = Model::switches;
  static constexpr int room = count > 0 ? count : 1;

  /// A timed level is given at time 0.
  struct Levels {
    Reals<count> value;
    Reals<count> rate;
  };

  SHOAL_INLINE static Real sign(Real x) { return indicator(x > 0.0) - indicator(x < 0.0); }
  SHOAL_INLINE static Real value_for(int s, Real x) {
    return Model::is_floor(s) ? floor(x) : indicator(x > 0.0);
  }
  SHOAL_INLINE Real& held(int s) const { return model_.held[Model::first_switch + s]; }
  SHOAL_INLINE Mask is_outside(int s, Real x) const { return (x == x) & (value_for(s, x) != held(s)); }
  SHOAL_INLINE Real lower(int s) const {
    return Model::is_floor(s) ? held(s) : select(held(s) > 0.0, splat(0), -infinity());
  }
  SHOAL_INLINE Real upper(int s) const {
    return Model::is_floor(s) ? held(s) + 1.0 : select(held(s) > 0.0, infinity(), splat(0));
  }

  SHOAL_INLINE Real time_of(int s, Real t) const {
    if (!Model::is_timed(s)) return select(crossed_[s], t, infinity());
    const Real rate = now_.rate[s];
    const Real time = (select(rate > 0.0, upper(s), lower(s)) - now_.value[s]) / rate;
    return select((rate != 0.0) & is_finite(time), time, infinity());
  }

  SHOAL_INLINE void keep(const Levels& levels, Mask mask) {
    for (int s = 0; s < count; ++s) {
      now_.value[s] = select(mask, levels.value[s], now_.value[s]);
      now_.rate[s] = select(mask, levels.rate[s], now_.rate[s]);
    }
  }

  /// The share of the step at which the cubic through a level's ends first leaves its range, or 1. Its
  /// turning points show a level that leaves and comes back.
  SHOAL_FUNCTION Real crossing(int s, const Levels& then, Real h, Mask mask) const {
    const Real a = now_.value[s];
    const Real b = then.value[s];
    const Real da = h * now_.rate[s];
    const Real db = h * then.rate[s];
    const Real bulge = 0.25 * (abs(da) + abs(db));
    const Mask ends_outside = is_outside(s, b);
    if (!any(mask &
             (ends_outside | is_outside(s, smaller(a, b) - bulge) | is_outside(s, larger(a, b) + bulge))))
      return splat(1);
    const Real c2 = 3.0 * (b - a) - 2.0 * da - db;
    const Real c3 = 2.0 * (a - b) + da + db;
    const auto leaves_at = [&](Real x) { return is_outside(s, a + x * (da + x * (c2 + x * c3))); };
    const Real root = sqrt(c2 * c2 - 3.0 * c3 * da);
    const Real q = -(c2 + select(c2 < 0.0, -root, root));
    const Real turns[] = {q / (3.0 * c3), da / q};
    Real high = splat(1);
    for (const Real turn : turns) high = select((turn > 0.0) & (turn < high) & leaves_at(turn), turn, high);
    const Mask found = mask & (ends_outside | (high < 1.0));
    if (!any(found)) return splat(1);
    // Without a cubic, as where a level has no value at one end, the step is halved.
    const Mask has_cubic = is_finite(c3);
    Real length = high;
    for (int halving = 0; halving < 44; ++halving) {
      length *= 0.5;
      high = select(leaves_at(high - length), high - length, high);
    }
    return select(found, select(has_cubic, high, splat(0.5)), splat(1));
  }

  Model& model_;
  Levels now_{};
  Mask crossed_[room]{};  ///< Located, and waiting to flip.
  Reals<count> flips_{};
  Reals<count> latest_{};  ///< The times of the last two flips.
  Reals<count> earlier_{};
  Real precision_{};  ///< Of a located time.
  Real tries_{};
};

}  // namespace shoal::kernel
