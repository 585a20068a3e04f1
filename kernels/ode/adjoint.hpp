// Reverse mode through a solve: the transpose of what runge_kutta.hpp and events.hpp do to a tangent, taken
// from the last step to the first. Its cost does not grow with the number of directions.
#pragma once

#include "kernels/math.hpp"
#include "kernels/ode/tape.hpp"

namespace shoal::kernel {

template <class Model>
class Adjoint {
 public:
  /// Adds the derivatives by each direction to `adjoints`.
  SHOAL_INLINE Adjoint(Model& model, Real* adjoints) : model_(model), adjoints_(adjoints) {}

  /// Goes back as far as the tape does. Returns whether that was to the start.
  SHOAL_INLINE bool follow(Tape<Model>& tape) {
    for (tape.turn_back(); tape.can_pop();) {
      if (tape.is_next(Entry::rows)) {
        tape.pop(rows_);
        has_rows_ = true;
      } else if (tape.is_next(Entry::step)) {
        undo_step(tape);
      } else if (tape.is_next(Entry::drain)) {
        Reals<states> emptied;
        tape.pop(emptied);
        for (int i = 0; i < states; ++i) by_state_[i] = select(emptied[i] != 0.0, splat(0), by_state_[i]);
      } else if constexpr (Model::has_events) {
        undo_event(tape);
      }
    }
    if (tape.is_empty()) model_.start_adjoint(by_state_, adjoints_);
    return tape.is_empty();
  }

 private:
  using Step = typename Tape<Model>::Step;
  static constexpr int states = Model::states;
  static constexpr int last = Step::stages - 1;

  /// A lane that did not take the step has weights of zero, whatever its stages hold.
  SHOAL_INLINE void undo_step(Tape<Model>& tape) {
    static constexpr typename Step::Tableau method;
    typename Tape<Model>::Taken step;
    tape.pop(step);
    copy<Model::held_values>(step.held, model_.held);
    const Mask is_scored = (has_rows_ ? step.accepted : splat(0)) != 0.0;
    Reals<states> by_slope[last + 1];
    Reals<states> by_end;
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) {
      for (int s = 0; s <= last; ++s) by_slope[s][i] = select(is_scored, rows_.stage[s][i], splat(0));
      by_end[i] = select(step.kept != 0.0, by_state_[i], splat(0));
      by_state_[i] =
          select(step.kept != 0.0, splat(0), by_state_[i]) + select(is_scored, rows_.state[i], splat(0));
    }
    SHOAL_ROLL for (int s = last; s >= 0; --s) {
      Reals<states> y;
      Reals<states> by_argument{};
      if (s < last || has_rows_) {
        copy<states>(step.y, y);
        for (int j = 0; j < s; ++j) add(step.h * method.a[s][j], step.k[j], y);
        model_.slope_adjoint(step.t + method.c[s] * step.h, y, by_slope[s], by_argument, adjoints_);
      }
      if (s == last) add(splat(1), by_end, by_argument);
      for (int j = 0; j < s; ++j) add(step.h * method.a[s][j], by_argument, by_slope[j]);
      add(splat(1), by_argument, by_state_);
    }
    has_rows_ = false;
  }

  SHOAL_INLINE void undo_event(Tape<Model>& tape) {
    const bool ends = tape.is_next(Entry::event_ends);
    const bool jumps = tape.is_next(Entry::jump);
    typename Tape<Model>::Moment at;
    tape.pop(at);
    copy<Model::held_values>(at.held, model_.held);
    copy<Model::cause_values>(at.causes, model_.causes);
    Real along{};
    for (int i = 0; i < states; ++i) along += product(at.slope[i], by_state_[i]);
    Reals<states + 1> before;
    if (ends) {
      by_delay_ = -along;
    } else if (jumps) {
      model_.jump_adjoint(at.row, at.t, at.y, by_state_, before, adjoints_);
      copy<states>(before, by_state_);
      by_delay_ += before[states];
    } else {
      model_.delay_adjoint(at.row, at.t, at.y, at.slope, by_delay_ + along, before, adjoints_);
      add(splat(1), before, by_state_);
    }
  }

  SHOAL_INLINE static void add(Real factor, const Real* from, Real* to) {
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) to[i] += factor * from[i];
  }

  Model& model_;
  Real* adjoints_;
  Reals<states> by_state_{};
  Real by_delay_{};                  ///< By the time of the event being undone.
  typename Tape<Model>::Rows rows_;  ///< Of the step that comes next, if it has any.
  bool has_rows_ = false;
};

}  // namespace shoal::kernel
