// What happens between steps: switches flip, doses are given, and the states and their tangents jump.
//
// At an event y+ = g(y-, p, T), whose time T may depend on the parameters, the tangent is
//
//   s+ = g_y (s- + f- dT) + g_p dp + (g_t - f+) dT.
//
// Events at one time are taken one cause at a time, since each has its own dT. What a cause sets off shares
// it.
#pragma once

#include "kernels/ode/agenda.hpp"
#include "kernels/ode/settler.hpp"
#include "kernels/ode/stages.hpp"
#include "kernels/ode/switches.hpp"
#include "kernels/ode/tape.hpp"

namespace shoal::kernel {

/// `Directions` tangents are carried, besides any mixed one.
template <class Model, int Directions>
class Events {
 public:
  Real time;   ///< Of the next event that is known.
  Real order;  ///< Its place among the rows at that time.
  Agenda<Model> agenda;
  Switches<Model> switches;
  Settler<Model> settler;

  /// Sets the held values to suit the initial states.
  SHOAL_INLINE Events(Model& model, const Records& records, Index segment, const Real* y)
      : agenda(records, segment), switches(model), model_(model) {
    switches.settle(splat(0), y, y, !no_lanes());
    model.conditions(y, was_true_);
  }

  SHOAL_INLINE Mask is_settling() const { return Model::settles ? model_.held[0] != 0.0 : no_lanes(); }
  /// Whether the rows must wait, for the solve to reach its start or its final steady state.
  SHOAL_INLINE Mask is_early() const {
    return Model::settles ? agenda.is_cycling | is_settling() | settler.is_ending : agenda.is_cycling;
  }

  /// Finds the next event, once the step has been started afresh.
  template <class Step, class Control>
  SHOAL_INLINE void look_ahead(const Step& step, Control& control, Mask mask, Mask in_agenda) {
    switches.refresh(control.t, step.y, step.k[0], mask);
    if constexpr (Model::has_agenda)
      if (any(in_agenda))
        control.status = select(agenda.find(model_, in_agenda), code(undefined_density), control.status);
    schedule(control.t);
  }

  SHOAL_INLINE void schedule(Real t) {
    const Real listed =
        select(rests_next(), settler.stretch, select(wraps_next(), splat(agenda.period), agenda.time));
    const Real flips = switches.next_time(t);
    const Mask is_switch = flips <= listed * (1 + time_rounding);
    time = select(is_switch, flips, listed);
    order = select(is_switch, splat(before_rows), agenda.order);
  }

  /// Takes the next event in the lanes of `due`. `record(entry, row, t)` is told of each change to the
  /// tangents.
  template <class Step, class Control, class Record>
  SHOAL_INLINE void fire(Mask due, Step& step, Control& control, Reals<Model::states>* tangents,
                         const Record& record) {
    Real t = control.t;
    Real* const causes = model_.causes;
    const Mask unswitched = due & !switches.pick(t, due, causes + first_when + Model::whens);
    const Mask rests = unswitched & rests_next();
    const Mask listed = unswitched & !rests;
    const Mask wraps = listed & wraps_next();
    causes[cause_begin] = indicator(listed & !wraps & !agenda.is_end());
    causes[cause_end] = indicator(listed & !wraps & agenda.is_end());
    causes[cause_wrap] = indicator(wraps);
    for (int k = 0; k < Model::whens; ++k) causes[first_when + k] = splat(0);
    const LaneRows row = agenda.size() > 0 ? agenda.row() : LaneRows{blank_, Int{}};

    Reals<Directions + 1> delays{};
    if constexpr (Model::has_delays) {
      record(Entry::event_begins, row, t);
      each_tangent(step, tangents, [&](int n, Real* s, const Real* weights) {
        delays[n] = model_.delay(row, t, step.y, step.k[0], s, weights);
        shift(s, step.k[0], delays[n]);
      });
    }
    Mask chatters = switches.flip(t, causes + first_when + Model::whens);
    if constexpr (Model::settles) {
      settler.end_stretch(model_, step.y, control, switches.next_time(t), rests);
      switches.forget_flips(rests);
      t = control.t;
    }
    Mask acting = listed;
    for (int round = 1; round == 1 || any(acting); ++round) {
      if (any(acting)) {
        record(Entry::jump, row, t);
        each_tangent(step, tangents, [&](int n, Real* s, const Real* weights) {
          model_.jump_tangent(row, t, step.y, weights, delays[n], s);
        });
        model_.jump(row, t, step.y);
      }
      causes[cause_begin] = causes[cause_end] = causes[cause_wrap] = splat(0);
      switches.settle(t, step.y, step.k[0], due);
      acting = triggered(step.y, due & !chatters);
      if (round == longest_cascade) chatters = chatters | acting;
    }

    if constexpr (Model::has_agenda) {
      agenda.take(listed & !wraps);
      if (any(wraps)) end_cycle(step.y, control, wraps);
    }
    step.restart(model_, control.t, due);
    if constexpr (Model::has_delays) {
      record(Entry::event_ends, row, t);
      each_tangent(step, tangents, [&](int n, Real* s, const Real*) { shift(s, step.k[0], -delays[n]); });
    }
    // The mixed tangent's slope follows from the tangent, which has just moved again.
    if (Model::has_delays && is_mixed) step.restart(model_, control.t, due);
    control.restart(model_, step, due, 0.3);
    control.spend((due & !listed) | wraps);
    control.status = select(chatters, code(chatter), control.status);
    look_ahead(step, control, due, listed);
  }

 private:
  static constexpr int states = Model::states;
  static constexpr bool is_mixed = Model::controlled > states;
  static constexpr int longest_cascade = 32;

  SHOAL_INLINE Mask rests_next() const {
    return Model::settles ? is_settling() | (settler.is_ending & (agenda.time == infinity())) : no_lanes();
  }
  SHOAL_INLINE Mask wraps_next() const { return agenda.is_cycling & !(agenda.time < agenda.end_of_cycle()); }

  /// Calls visit(n, tangent, weights) for the mixed tangent and then for each direction.
  template <class Step, class Visit>
  SHOAL_INLINE void each_tangent(Step& step, Reals<states>* tangents, const Visit& visit) const {
    SHOAL_ROLL
    for (int n = is_mixed ? 0 : 1; n <= Directions; ++n) {
      Reals<Model::directions> weights;
      direction_weights(model_, n == 0 ? Model::directions : n - 1, weights);
      visit(n, n == 0 ? step.y + states : tangents[n - 1], weights);
    }
  }

  SHOAL_INLINE static void shift(Real* tangent, const Real* slope, Real delay) {
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) tangent[i] += scale(delay, slope[i]);
  }

  /// Marks each `when` whose condition has just turned true, and gives the lanes that have one.
  SHOAL_INLINE Mask triggered(const Real* y, Mask mask) {
    Reals<Model::whens> is_true;
    model_.conditions(y, is_true);
    Mask some = no_lanes();
    for (int k = 0; k < Model::whens; ++k) {
      const Mask fires = mask & (abs(is_true[k]) > 0.0) & (was_true_[k] == 0.0);
      model_.causes[first_when + k] = indicator(fires);
      was_true_[k] = select(mask, is_true[k], was_true_[k]);
      some = some | fires;
    }
    return some;
  }

  /// A state is steady once what a geometric series leaves of its change is within tolerance, or that change
  /// is the solver's own error, which turns back and forth. Tangents lag behind by about the number of
  /// cycles.
  template <class Control>
  SHOAL_INLINE void end_cycle(const Real* y, Control& control, Mask wraps) {
    cycles_ += indicator(wraps);
    const Mask is_checked = wraps & (cycles_ == next_check_);
    Mask is_steady = agenda.has_filled();
    Mask is_stuck = no_lanes();
    for (int i = 0; i < states; ++i) {
      const Real change = y[i] - troughs_[i];
      const Real size = abs(change) / control.tolerance(i, abs(y[i]));
      const Real left = size * abs(change) / (abs(changes_[i]) - abs(change));
      const Mask has_turned = (size < 5.0) & (has_turned_[i] | (change * changes_[i] < 0.0));
      // A compartment that has all but drained is emptied in some cycles and not in others.
      const Mask is_drained =
          larger(abs(y[i]), abs(troughs_[i])) <
          (Model::drains(i) && !Model::logged(i) ? 30.0 : 0.0) * control.tolerance(i, splat(0));
      const Mask has_settled =
          (size < 1e-5) | is_drained | has_turned | ((size * cycles_ < 5.0) & (left >= 0.0) & (left < 2.0));
      is_steady = is_steady & has_settled;
      is_stuck = is_stuck | (!has_settled & (cycles_ > 100.0) & (abs(change) > 0.95 * checked_changes_[i]));
      checked_changes_[i] = select(is_checked, abs(change), checked_changes_[i]);
      has_turned_[i] = (wraps & has_turned) | (!wraps & has_turned_[i]);
      changes_[i] = select(wraps, change, changes_[i]);
      troughs_[i] = select(wraps, y[i], troughs_[i]);
    }
    next_check_ = select(is_checked, 4.0 * cycles_, next_check_);
    control.status = select(is_checked & is_stuck, code(no_steady_state), control.status);
    agenda.is_cycling = agenda.is_cycling & !(wraps & is_steady);
    agenda.wrap(wraps);
    switches.forget_flips(wraps);
    control.t = select(wraps, splat(0), control.t);
  }

  Model& model_;
  Reals<Model::whens> was_true_;
  Reals<states> troughs_{};
  Real cycles_{};
  Reals<states> changes_{};
  Mask has_turned_[states]{};
  Reals<states> checked_changes_{};  ///< At the last of the cycles at which they must have fallen.
  Real next_check_ = splat(100);
  Scalar blank_[Model::event_columns] = {};
};

}  // namespace shoal::kernel
