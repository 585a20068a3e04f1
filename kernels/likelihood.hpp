// The log-likelihood of one segment, summed row by row, with its derivatives by the model's shared
// quantities. `Model` is generated code; docs/architecture.md lists its members.
#pragma once

#include "kernels/ode/controller.hpp"
#include "kernels/ode/tsit5.hpp"

namespace shoal::kernel {

/// One row of data for all lanes.
struct SharedRow {
  const Scalar* values;
  SHOAL_INLINE Real operator[](int column) const { return splat(values[column]); }
};

/// A row of data for each lane.
struct LaneRows {
  const Scalar* values;
  Int offsets;
  SHOAL_INLINE Real operator[](int column) const { return gather(values + column, offsets); }
};

template <class Model, bool WithGradient>
class Likelihood {
 public:
  Real value{};
  Real status{};
  Real steps{};
  /// By each tangent's direction, then by the other shared quantities that rows use.
  Reals<Model::adjoints> adjoints{};

  SHOAL_INLINE Likelihood(const Model& model, const EvaluateArguments& arguments, const Item& item,
                          Index segment)
      : model_(model),
        arguments_(arguments),
        item_(item),
        first_(arguments.row_ranges[segment]),
        end_(arguments.row_ranges[segment + 1]) {}

  SHOAL_INLINE void sum(Mask wanted) {
    if (first_ == end_) return;
    if constexpr (states == 0) {
      sum_regression(wanted);
    } else {
      sum_along_solution(wanted);
    }
  }

 private:
  using Step = RungeKutta<Model, Tsit5>;
  static constexpr int states = Model::states;
  static constexpr int stages = Step::stages;
  static constexpr int directions = WithGradient ? Model::directions : 0;

  /// The derivatives of a step's rows by the states at its start and by each stage's slope. The rows
  /// need only the states; these sums then serve every tangent at once.
  struct Sensitivity {
    Reals<states> start;
    Reals<states> stage[stages];
  };

  /// Adds a row's terms in the lanes of `mask`, and gives their derivatives by the states.
  template <class Row>
  SHOAL_INLINE void add_row(const Row& row, Int number, Mask mask, const Real* y, Real* by_state) {
    Reals<Model::adjoints> by_shared;
    value += select(mask, model_.score(row, y, by_state, by_shared), splat(0));
    if constexpr (WithGradient) {
      SHOAL_UNROLL
      for (int j = Model::directions; j < Model::adjoints; ++j)
        adjoints[j] += select(mask, by_shared[j], splat(0));
    } else if (arguments_.outputs.values.size() > 0) {
      Reals<Model::outputs> outputs;
      model_.output(row, y, outputs);
      for (int j = 0; j < Model::outputs; ++j)
        Cells(arguments_.outputs, item_).set_at(number * Model::outputs + j, mask, outputs[j]);
    }
  }

  SHOAL_INLINE Real limit(LimitRow row, Scalar most) const {
    return arguments_.limits.values.size() > 0 ? smaller(Cells(arguments_.limits, item_)[row], splat(most))
                                               : splat(most);
  }

  SHOAL_INLINE void sum_regression(Mask wanted) {
    for (Index row = first_; row < end_; ++row)
      add_row(SharedRow{arguments_.data.data() + row * Model::columns}, Int{} + row, wanted, nullptr,
              nullptr);
  }

  SHOAL_INLINE Real time_of(Int row) const {
    const Mask within = row < end_;
    const Int safe = within ? row : Int{} + first_;
    return select(within, gather(arguments_.data.data(), safe * Model::columns), infinity());
  }

  /// Steps are the outer loop and each lane has its own row cursor, so rows never force a step.
  SHOAL_INLINE void sum_along_solution(Mask wanted) {
    Step step;
    Reals<states> tangents[Model::directions > 0 ? Model::directions : 1] = {};
    model_.start(step.y, tangents);
    step.start(model_);
    const Real span = limit(limit_horizon, 1) * arguments_.data[(end_ - 1) * Model::columns];
    Controller<Model, Tsit5::order> control(model_, arguments_.solver, span, step.y, step.k[0],
                                            step.partials[0]);
    control.budget = limit(limit_steps, arguments_.solver.step_budget);
    cursor_ = Int{} + first_;
    next_time_ = time_of(cursor_);

    for (Mask running = wanted; any(running);) {
      const Real end = control.plan();
      step.attempt(model_, control.t, control.h);
      const Real error = control.error(step);
      const Mask accepted = running & (error <= 1.0);

      Sensitivity sensitivity;
      const bool has_rows = any(accepted & (next_time_ <= end));
      if (has_rows) add_rows(step, control.t, control.h, select(accepted, end, -infinity()), sensitivity);
      SHOAL_UNROLL_DIRECTIONS
      for (int j = 0; j < directions; ++j)
        advance_tangent(step, j, control.h, accepted, has_rows ? &sensitivity : nullptr, tangents[j]);

      step.commit(accepted);
      control.advance(running, accepted, error, end, step.y);
      running = running & (control.status == code(ok)) & !(accepted & (end >= span));
    }
    status = control.status;
    steps = control.steps;
  }

  /// Scores every row up to the time `until`.
  SHOAL_INLINE void add_rows(const Step& step, Real t, Real h, Real until, Sensitivity& sensitivity) {
    if constexpr (directions > 0) sensitivity = {};
    const Real per_step = 1.0 / larger(h, splat(1e-300));
    Mask due = next_time_ <= until;
    do {
      Reals<stages> weights;
      Reals<states> y;
      Reals<states> by_state;
      step.interpolate(select(due, (next_time_ - t) * per_step, splat(0)), h, weights, y);
      const Int row = due ? cursor_ : Int{} + first_;
      add_row(LaneRows{arguments_.data.data(), row * Model::columns}, row, due, y, by_state);
      SHOAL_UNROLL_STATES
      for (int i = 0; i < (directions > 0 ? states : 0); ++i) {
        if (!Model::observed(i)) continue;
        const Real slope = select(due, by_state[i], splat(0));
        sensitivity.start[i] += slope;
        SHOAL_UNROLL
        for (int s = 0; s < stages; ++s) sensitivity.stage[s][i] += Model::times(weights[s], slope);
      }
      cursor_ = due ? cursor_ + 1 : cursor_;
      next_time_ = time_of(cursor_);
      due = next_time_ <= until;
    } while (any(due));
  }

  SHOAL_INLINE void advance_tangent(const Step& step, int direction, Real h, Mask accepted,
                                    const Sensitivity* sensitivity, Reals<states>& tangent) {
    Reals<states> slopes[stages];
    Reals<states> end;
    step.replay(model_, direction, h, tangent, slopes, end);
    if (sensitivity) {
      Real total{};
      SHOAL_UNROLL_STATES
      for (int i = 0; i < states; ++i) {
        if (!Model::observed(i)) continue;
        Real sum = Model::times(tangent[i], sensitivity->start[i]);
        SHOAL_UNROLL
        for (int s = 0; s < stages; ++s) sum += Model::times(slopes[s][i], sensitivity->stage[s][i]);
        total += sum;
      }
      adjoints[direction] += select(accepted, total, splat(0));
    }
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) tangent[i] = select(accepted, end[i], tangent[i]);
  }

  Int cursor_{};
  Real next_time_{};
  const Model& model_;
  const EvaluateArguments& arguments_;
  Item item_;
  Index first_;
  Index end_;
};

}  // namespace shoal::kernel
