// The stepping loop of every method. Steps are the outer loop and each lane has its own row cursor, so under
// a method with dense output, rows never force a step. Lanes wait for each other at events, which are then
// taken once for them all.
//
// A Sink receives the states at each row through `visit(row, number, mask, y, by_state)`. If it has
// `directions`, it answers with the derivatives of what it sums by the states, and the loop adds the
// derivatives of that sum by each direction to its `adjoints`. If it `records`, it answers likewise, and the
// loop fills its `tape`.
#pragma once

#include "kernels/entry.hpp"
#include "kernels/ode/events.hpp"
#include "kernels/ode/tape.hpp"

namespace shoal::kernel {

struct Limits {
  Real horizon;  ///< The share of the segment's time span to solve.
  Real budget;
  bool may_hand_over;  ///< Whether a stiff solve ends, for an implicit method to do again.
};

struct Outcome {
  Real status{};
  Real steps{};
};

template <class Model, class Sink>
class Solve {
 public:
  SHOAL_INLINE Solve(Model& model, const SegmentData& data, Index segment, Sink& sink)
      : model_(model), sink_(sink), data_(data), segment_(segment), rows_(data.rows, segment) {}

  SHOAL_INLINE Outcome run(const SolverSettings& settings, const Limits& limits, Mask wanted) {
    model_.start(step_.y, tangents_);
    const Real span = limits.horizon * rows_.last_time();
    if constexpr (Model::has_events) {
      Timeline events(model_, data_.events, segment_, step_.y);
      step_.start(model_, splat(0));
      Control control(model_, settings, larger(span, splat(events.agenda.period)), limits.budget, step_);
      if constexpr (Model::settles) events.settler.begin(model_, control);
      events.look_ahead(step_, control, wanted, wanted);
      const Scalar implicit_cost =
          cost_of_implicit(limits, events.agenda.size() + (events.agenda.period > 0 ? 20 : 0));
      while (true) {
        const Mask running = wanted & (control.status == code(ok)) & (rows_.time <= span);
        if (!any(running)) break;
        const Mask is_here = events.time <= control.t * (1 + time_rounding);
        if (const Mask due = running & is_here & (next_row(&events) == infinity()); any(due)) {
          events.fire(due, step_, control, tangents_, [&](Entry entry, const LaneRows& row, Real t) {
            if constexpr (Sink::records) sink_.tape->add_moment(entry, model_, step_, row, t);
          });
        } else {
          const Real stop =
              select(events.is_early(), events.time, smaller(events.time, span * (1 + 4 * time_rounding)));
          advance(control, &events, stop, settings, implicit_cost, running);
          events.schedule(control.t);
        }
      }
      return {control.status, control.steps};
    } else {
      step_.start(model_, splat(0));
      Control control(model_, settings, span, limits.budget, step_);
      advance(control, nullptr, span, settings, cost_of_implicit(limits, 0), wanted);
      return {control.status, control.steps};
    }
  }

 private:
  using Step = typename Model::template Step<Model>;
  using Control = typename Step::Control;
  using Timeline = Events<Model, Sink::directions>;
  static constexpr int states = Model::states;
  static constexpr int stages = Step::stages;
  static constexpr int directions = Sink::directions;

  static constexpr bool has_gradient = directions > 0 || Sink::records;
  using Sensitivity = kernel::Sensitivity<states, Step::is_dense ? stages : 0>;

  /// In explicit steps, or 0 if there is none to hand over to. An implicit method stops at each row, and
  /// follows each dose's fast transient.
  SHOAL_INLINE Scalar cost_of_implicit(const Limits& limits, Index events) const {
    return limits.may_hand_over ? static_cast<Scalar>(400 + 3 * rows_.size() + 40 * events) : 0;
  }

  /// The time of the next row, or infinity if an event comes first.
  SHOAL_INLINE Real next_row([[maybe_unused]] const Timeline* events) const {
    if constexpr (Model::has_events) {
      const Mask is_first =
          (rows_.time < events->time * (1 - time_rounding)) |
          ((rows_.time <= events->time * (1 + time_rounding)) & (rows_.row()[row_order] < events->order));
      return select(is_first & !events->is_early(), rows_.time, infinity());
    } else {
      return rows_.time;
    }
  }

  /// Steps each lane to `stop`, or to where a switch's level crosses its threshold.
  SHOAL_INLINE void advance(Control& control, Timeline* events, Real stop, const SolverSettings& settings,
                            Scalar implicit_cost, Mask moving) {
    for (Real row_time = next_row(events); any(moving);) {
      Real aim = Step::is_dense ? stop : smaller(row_time, stop);
      if constexpr (Model::locates) aim = smaller(events->switches.aim, aim);
      const Real end = control.plan(aim);
      step_.attempt(model_, control.t, control.h);
      const Real error = control.error(step_);
      Mask accepted = moving & (error <= 1.0);
      Mask retried = no_lanes();
      Mask hit = no_lanes();
      if constexpr (Model::locates) {
        retried = events->switches.locate(step_, control.t, control.h, settings.rtol, accepted, hit);
        accepted = accepted & !retried;
      }
      const Mask kept = control.keeps(accepted);

      const Real until =
          select(accepted, Model::has_events ? end * (1 + 2 * time_rounding) : end, -infinity());
      Sensitivity sensitivity;
      const bool has_rows = any(row_time <= until);
      if (has_rows) row_time = visit_rows(events, control.t, control.h, row_time, until, sensitivity);
      if constexpr (directions > 0)
        if (Step::is_dense || any(accepted)) {
          SHOAL_UNROLL_DIRECTIONS
          for (int j = 0; j < directions; ++j)
            advance_tangent(j, control.h, accepted, kept, has_rows ? &sensitivity : nullptr);
        }

      if constexpr (Sink::records) {
        if (any(accepted)) sink_.tape->add_step(model_, step_, control.t, control.h, accepted, kept);
        if (has_rows) sink_.tape->push(Entry::rows, sensitivity);
      }
      if constexpr (Step::is_dense)
        if (implicit_cost > 0) control.watch_stiffness(step_, accepted, implicit_cost);
      step_.commit(kept);
      if constexpr (Step::is_dense && Model::has_drains) empty_drained(control, kept, end);
      control.advance(model_, step_, moving, accepted, retried, error, end);
      moving = moving & (control.status == code(ok)) & !(accepted & (end >= stop)) & !hit;
    }
  }

  /// A compartment that has drained to the tolerance, such as a gut, would hold an explicit method to its own
  /// fast rate for ever. At exactly zero it does not.
  SHOAL_INLINE void empty_drained(const Control& control, Mask kept, Real t) {
    Mask emptied = no_lanes();
    [[maybe_unused]] Reals<states> marks{};
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) {
      if (!Model::drains(i) || Model::logged(i)) continue;
      const Real y = step_.y[i];
      const Mask empties = kept & (abs(y) < 10.0 * control.tolerance(i, splat(0))) &
                           (control.h * step_.k[0][i] * y < -1.5 * y * y);
      if (!any(empties)) continue;
      for (int n = i; n < Model::controlled; n += states) step_.y[n] = select(empties, splat(0), step_.y[n]);
      for (int j = 0; j < directions; ++j) tangents_[j][i] = select(empties, splat(0), tangents_[j][i]);
      marks[i] = indicator(empties);
      emptied = emptied | empties;
    }
    if constexpr (Sink::records)
      if (any(emptied))
        if (auto* drain = sink_.tape->template push<typename Tape<Model>::Drain>(Entry::drain))
          copy<states>(marks, drain->emptied);
    if (any(emptied)) step_.restart(model_, t, emptied);
  }

  /// Visits every row up to the time `until`, and gives the time of the next.
  SHOAL_INLINE Real visit_rows(const Timeline* events, Real t, Real h, Real row_time, Real until,
                               Sensitivity& sensitivity) {
    if constexpr (has_gradient) sensitivity = {};
    const Real per_step = 1.0 / h;
    Mask due = row_time <= until;
    do {
      Reals<stages> weights;
      Reals<states> between;
      Reals<states> by_state;
      if constexpr (Step::is_dense) {
        Real fraction = (row_time - t) * per_step;
        if constexpr (Model::has_events) fraction = smaller(larger(fraction, splat(0)), splat(1));
        step_.interpolate(select(due, fraction, splat(0)), h, weights, between);
      }
      sink_.visit(rows_.row(), rows_.at, due, Step::is_dense ? between : step_.end, by_state);
      SHOAL_UNROLL_STATES
      for (int i = 0; i < (has_gradient ? states : 0); ++i) {
        if (!Model::observed(i)) continue;
        const Real slope = by_state[i];
        sensitivity.state[i] += slope;
        SHOAL_UNROLL
        for (int s = 0; s < (Step::is_dense ? stages : 0); ++s)
          sensitivity.stage[s][i] += Model::times(weights[s], slope);
      }
      rows_.advance(due);
      row_time = next_row(events);
      due = row_time <= until;
    } while (any(due));
    return row_time;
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
  Reals<states> tangents_[Model::directions > 0 && !Model::is_reverse ? Model::directions : 1] = {};
  Model& model_;
  Sink& sink_;
  const SegmentData& data_;
  Index segment_;
  Cursor<Model::columns> rows_;
};

}  // namespace shoal::kernel
