// The stepping loop of every method. Steps are the outer loop and each lane has its own row cursor, so under
// a method with dense output, rows never force a step.
//
// A Sink receives the states at each row through `visit(row, number, mask, y, by_state)`. If it has
// `directions`, it answers with the derivatives of what it sums by the states, and the loop adds the
// derivatives of that sum by each direction to its `adjoints`.
#pragma once

#include "kernels/cursor.hpp"
#include "kernels/entry.hpp"
#include "kernels/ode/controller.hpp"

namespace shoal::kernel {

/// How much of a segment to solve: a share of its time span, in at most so many steps.
struct Limits {
  Real horizon;
  Real budget;
};

struct Outcome {
  Real status{};
  Real steps{};
};

template <class Model, class Sink>
class Solve {
 public:
  SHOAL_INLINE Solve(Model& model, const SegmentData& data, Index segment, Sink& sink)
      : model_(model), sink_(sink), rows_(data.rows, segment) {}

  SHOAL_INLINE Outcome run(const SolverSettings& settings, const Limits& limits, Mask wanted) {
    model_.start(step_.y, tangents_);
    step_.start(model_, splat(0));
    const Real span = limits.horizon * rows_.last_time();
    typename Step::Control control(model_, settings, span, limits.budget, step_);

    for (Mask running = wanted; any(running);) {
      const Real end = control.plan(Step::is_dense ? span : smaller(rows_.time, span));
      step_.attempt(model_, control.t, control.h);
      const Real error = control.error(step_);
      const Mask accepted = running & (error <= 1.0);
      const Mask kept = control.keeps(accepted);

      Sensitivity sensitivity;
      const bool has_rows = any(accepted & (rows_.time <= end));
      if (has_rows) visit_rows(control.t, control.h, select(accepted, end, -infinity()), sensitivity);
      SHOAL_UNROLL_DIRECTIONS
      for (int j = 0; j < directions; ++j)
        advance_tangent(j, control.h, accepted, kept, has_rows ? &sensitivity : nullptr);

      step_.commit(kept);
      control.advance(running, accepted, error, end, step_.y);
      running = running & (control.status == code(ok)) & !(accepted & (end >= span));
    }
    return {control.status, control.steps};
  }

 private:
  using Step = typename Model::template Step<Model>;
  static constexpr int states = Model::states;
  static constexpr int stages = Step::stages;
  static constexpr int directions = Sink::directions;

  /// The derivatives of a step's rows by the states at its start and by each stage's slope or, without dense
  /// output, by the states at its end. The rows need only the states; these sums then serve every tangent.
  struct Sensitivity {
    Reals<states> state;
    Reals<states> stage[Step::is_dense ? stages : 1];
  };

  /// Visits every row up to the time `until`.
  SHOAL_INLINE void visit_rows(Real t, Real h, Real until, Sensitivity& sensitivity) {
    if constexpr (directions > 0) sensitivity = {};
    const Real per_step = 1.0 / larger(h, splat(1e-300));
    Mask due = rows_.time <= until;
    do {
      Reals<stages> weights;
      Reals<states> between;
      Reals<states> by_state;
      if constexpr (Step::is_dense)
        step_.interpolate(select(due, (rows_.time - t) * per_step, splat(0)), h, weights, between);
      sink_.visit(rows_.row(), rows_.at, due, Step::is_dense ? between : step_.end, by_state);
      SHOAL_UNROLL_STATES
      for (int i = 0; i < (directions > 0 ? states : 0); ++i) {
        if (!Model::observed(i)) continue;
        const Real slope = select(due, by_state[i], splat(0));
        sensitivity.state[i] += slope;
        SHOAL_UNROLL
        for (int s = 0; s < (Step::is_dense ? stages : 0); ++s)
          sensitivity.stage[s][i] += Model::times(weights[s], slope);
      }
      rows_.advance(due);
      due = rows_.time <= until;
    } while (any(due));
  }

  SHOAL_INLINE void advance_tangent(int direction, Real h, Mask accepted, Mask kept,
                                    const Sensitivity* sensitivity) {
    Reals<states>& tangent = tangents_[direction];
    Reals<states> slopes[stages];
    Reals<states> end;
    step_.replay(model_, direction, h, tangent, slopes, end);
    if (sensitivity) {
      Real total{};
      SHOAL_UNROLL_STATES
      for (int i = 0; i < states; ++i) {
        if (!Model::observed(i)) continue;
        Real sum = Model::times(Step::is_dense ? tangent[i] : end[i], sensitivity->state[i]);
        SHOAL_UNROLL
        for (int s = 0; s < (Step::is_dense ? stages : 0); ++s)
          sum += Model::times(slopes[s][i], sensitivity->stage[s][i]);
        total += sum;
      }
      sink_.adjoints[direction] += select(accepted, total, splat(0));
    }
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) tangent[i] = select(kept, end[i], tangent[i]);
  }

  Step step_;
  Reals<states> tangents_[Model::directions > 0 ? Model::directions : 1] = {};
  Model& model_;
  Sink& sink_;
  Cursor<Model::columns> rows_;
};

}  // namespace shoal::kernel
