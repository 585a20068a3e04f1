// Symplectic methods for x'' = a(t, x): compositions of velocity Verlet steps, on a fixed grid.
#pragma once

#include "kernels/entry.hpp"
#include "kernels/ode/stages.hpp"

namespace shoal::kernel {

struct Verlet {
  static constexpr int substeps = 1;
  Scalar share[substeps] = {1};
};

/// Kahan and Li's composition of order 6 (Math. Comp. 66, 1997, s9odr6a).
struct KahanLi6 {
  static constexpr int substeps = 9;
  Scalar share[substeps] = {0.39216144400731413928,  0.33259913678935943860, -0.70624617255763935981,
                            0.082213596293550800231, 0.79854399093482996340, 0.082213596293550800231,
                            -0.70624617255763935981, 0.33259913678935943860, 0.39216144400731413928};
};

/// Steps of one size, since changing it would let the energy drift. A row between two points of the grid is
/// reached by a shorter step that is then taken back.
template <class Model>
class FixedSteps {
 public:
  Real t{};
  Real h{};
  Real status{};
  Real steps{};  ///< Stays 0: the user fixed their number, so no budget applies.

  template <class Step>
  SHOAL_INLINE FixedSteps(const Model& /*model*/, const SolverSettings& settings, Real /*span*/,
                          Real /*budget*/, const Step& /*step*/)
      : size_(settings.step_size) {}

  SHOAL_INLINE Real plan(Real stop) {
    const Real next = (taken_ + 1.0) * size_;
    is_aside_ = stop < next - rounding * size_;
    h = select(is_aside_, stop - t, splat(size_));
    return select(is_aside_, stop, next + rounding * size_);
  }

  /// 0, or NaN if the step gave a state that is not finite.
  template <class Step>
  SHOAL_INLINE Real error(const Step& step) const {
    Real sum{};
    SHOAL_UNROLL_STATES
    for (int i = 0; i < Model::states; ++i) sum += 0.0 * step.end[i];
    return sum;
  }

  SHOAL_INLINE Mask keeps(Mask accepted) const { return accepted & !is_aside_; }

  template <class Step>
  SHOAL_INLINE void advance(const Model& /*model*/, const Step& /*step*/, Mask running, Mask accepted,
                            Mask /*retried*/, Real /*error*/, Real /*end*/) {
    taken_ += indicator(keeps(accepted));
    t = taken_ * size_;
    status = select(running & !accepted, code(step_underflow), status);
  }

 private:
  static constexpr Scalar rounding = 1e-9;

  Scalar size_;
  Real taken_{};
  Mask is_aside_ = no_lanes();
};

/// Positions are the even states, and each one's velocity follows it.
template <class Model, class Method>
struct Splitting : Stages<Model, Method::substeps + 1> {
  using Control = FixedSteps<Model>;
  static constexpr bool is_dense = false;
  static constexpr int states = Model::states;
  static constexpr int stages = Method::substeps + 1;

  SHOAL_INLINE void attempt(const Model& model, Real t, Real h) {
    Real now = t;
    compose(h, this->y, this->k, this->end, [&](int s, Real length) {
      now += length;
      model.slope(now, this->end, this->k[s], this->partials[s]);
    });
  }

  SHOAL_INLINE void replay(const Model& model, int direction, Real h, const Reals<states>& tangent,
                           Reals<states> (&slopes)[stages], Reals<states>& tangent_end) const {
    model.tangent_slope(direction, this->partials[0], tangent, slopes[0]);
    compose(h, tangent, slopes, tangent_end, [&](int s, Real /*length*/) {
      model.tangent_slope(direction, this->partials[s], tangent_end, slopes[s]);
    });
  }

 private:
  /// Kick, drift, kick for each substep. `update(s, length)` must fill slopes[s] from `to`.
  template <class Update>
  SHOAL_INLINE static void compose(Real h, const Real* from, const Reals<states> (&slopes)[stages], Real* to,
                                   const Update& update) {
    constexpr Method method;
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) to[i] = from[i];
    SHOAL_UNROLL
    for (int s = 1; s < stages; ++s) {
      const Real length = method.share[s - 1] * h;
      SHOAL_UNROLL_STATES
      for (int i = 0; i < states; i += 2) {
        to[i + 1] += 0.5 * length * slopes[s - 1][i + 1];
        to[i] += length * to[i + 1];
      }
      update(s, length);
      SHOAL_UNROLL_STATES
      for (int i = 0; i < states; i += 2) to[i + 1] += 0.5 * length * slopes[s][i + 1];
    }
  }
};

}  // namespace shoal::kernel
