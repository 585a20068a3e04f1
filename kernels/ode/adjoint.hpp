// Reverse mode through a solve: the transpose of what the steps and events do to a tangent, taken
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
        rows_ = tape.template pop<typename Tape<Model>::Rows>();
        has_rows_ = true;
      } else if (tape.is_next(Entry::step)) {
        undo_step(tape);
      } else if (tape.is_next(Entry::drain)) {
        const Real* emptied = tape.template pop<typename Tape<Model>::Drain>().emptied;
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

  /// A lane that did not take the step has weights of zero. Without dense output, rows lie at the step's end.
  SHOAL_INLINE void undo_step(Tape<Model>& tape) {
    const auto& step = tape.template pop<typename Tape<Model>::Taken>();
    copy<Model::held_values>(step.held, model_.held);
    const Mask is_scored = (has_rows_ ? step.accepted : splat(0)) != 0.0;
    const Mask kept = step.kept != 0.0;
    Reals<states> by_stage[Step::stages];
    Reals<states> by_end;
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) {
      const Real by_rows = select(is_scored, rows_.state[i], splat(0));
      const Real after = Step::is_dense ? by_state_[i] : by_state_[i] + by_rows;
      by_end[i] = select(kept, after, splat(0));
      by_state_[i] = select(kept, splat(0), after);
      if constexpr (Step::is_dense) {
        by_state_[i] += by_rows;
        SHOAL_UNROLL
        for (int s = 0; s < Step::stages; ++s)
          by_stage[s][i] = select(is_scored & kept, rows_.stage[s][i], splat(0));
      }
    }
    Step::undo(model_, step, by_end, by_stage, has_rows_, by_state_, adjoints_);
    has_rows_ = false;
  }

  SHOAL_INLINE void undo_event(Tape<Model>& tape) {
    const bool ends = tape.is_next(Entry::event_ends);
    const bool jumps = tape.is_next(Entry::jump);
    const auto& at = tape.template pop<typename Tape<Model>::Moment>();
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
      for (int i = 0; i < states; ++i) by_state_[i] += before[i];
    }
  }

  Model& model_;
  Real* adjoints_;
  Reals<states> by_state_{};
  Real by_delay_{};                  ///< By the time of the event being undone.
  typename Tape<Model>::Rows rows_;  ///< Of the step that comes next, if it has any.
  bool has_rows_ = false;
};

}  // namespace shoal::kernel
