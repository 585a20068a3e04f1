// The kernels that follow trajectories for their own sake: one draws the parameters, and one solves a segment
// and then computes each row's reports and observations.
#pragma once

#include "kernels/draws.hpp"
#include "kernels/ode/solve.hpp"

namespace shoal::kernel {

template <class Model>
SHOAL_INLINE void draw_parameters(const SimulateArguments& arguments, const Item& item) {
  const Cells cells(arguments.positions, item);
  const Scalar* constants = arguments.data.constants.data();
  if (arguments.draws_prior != 0) {
    Random random(arguments.seed, lane_numbers() + (arguments.first_trajectory + item.column), Int{},
                  Purpose::prior);
    Reals<Model::parameters> uniforms;
    Reals<Model::parameters> point;
    for (int i = 0; i < Model::parameters; ++i) uniforms[i] = random.uniform();
    Model::draw_prior(uniforms, constants, point);
    for (int i = 0; i < Model::parameters; ++i) cells.set(i, point[i]);
  }
  Reals<Model::summaries> reports;
  Model::summarize(cells, constants, reports);
  for (int i = 0; i < Model::summaries; ++i) cells.set(Model::parameters + i, reports[i]);
}

/// The rows of a segment that a launch asks for, in its `outputs`.
template <class Model>
class Trace {
 public:
  static constexpr int directions = 0;
  static constexpr bool records = false;
  Reals<0> adjoints;

  SHOAL_INLINE Trace(const SimulateArguments& arguments, const Item& item, Index segment)
      : arguments_(arguments),
        item_(item),
        stride_(Model::outputs + arguments.extras * Model::observations),
        outputs_(Cells(arguments.outputs, item).from(-arguments.first_row * stride_)),
        first_(arguments.data.rows.ranges[segment] > arguments.first_row ? arguments.data.rows.ranges[segment]
                                                                         : arguments.first_row),
        end_(arguments.data.rows.ranges[segment + 1] < arguments.end_row
                 ? arguments.data.rows.ranges[segment + 1]
                 : arguments.end_row) {}

  SHOAL_INLINE bool is_empty() const { return first_ >= end_; }

  SHOAL_INLINE void visit(const LaneRows& /*row*/, Int number, Mask mask, const Real* y, Real* /*by_state*/) {
    reached_ = mask ? number : reached_;
    const Mask saved = mask & (number >= first_) & (number < end_);
    SHOAL_UNROLL_STATES
    for (int i = 0; i < Model::shown; ++i) {
      // What has decayed past the range of numbers has no sign.
      const Mask is_gone = abs(y[i]) < (Model::logged(i) ? 1e-280 : 0.0);
      outputs_.set_at(number * stride_ + i, saved, select(is_gone, splat(0), y[i]));
    }
  }

  /// Lanes reach a row at different steps, so all that follows from the states is left until every lane is
  /// there.
  SHOAL_INLINE void complete(const Model& model, Mask wanted) const {
    const bool has_more = stride_ > Model::shown;
    for (Index number = first_; number < end_; ++number) {
      const Cells cells = outputs_.from(number * stride_);
      const Mask missed = wanted & (reached_ < number);
      if (any(missed))
        for (int i = 0; i < Model::shown; ++i) cells.set(i, missed, not_a_number());
      if (has_more) complete_row(model, number, cells);
    }
  }

 private:
  SHOAL_INLINE void complete_row(const Model& model, Index number, const Cells& cells) const {
    const SharedRow row{arguments_.data.rows.values.data() + number * Model::columns};
    Reals<Model::shown> y;
    for (int i = 0; i < Model::shown; ++i) y[i] = cells[i];
    Random random(arguments_.seed, lane_numbers() + (arguments_.first_trajectory + item_.column),
                  Int{} + number, Purpose::noise);
    Reals<Model::observations> uniforms;
    for (int k = 0; k < Model::observations; ++k) uniforms[k] = random.uniform();
    Reals<Model::outputs + with_moments * Model::observations> values;
    model.output(row, y, uniforms, values);
    if (arguments_.extras >= with_densities) model.densities(row, y, values + Model::outputs);
    if (arguments_.extras >= with_moments)
      model.moments(row, y, values + Model::outputs + Model::observations);
    for (Index k = Model::shown; k < stride_; ++k) cells.set(k, values[k]);
  }

  const SimulateArguments& arguments_;
  Item item_;
  Index stride_;
  Cells outputs_;
  Index first_;
  Index end_;
  Int reached_ = Int{} - 1;
};

template <class Model>
SHOAL_INLINE void simulate_segment(const SimulateArguments& arguments, const Item& item) {
  const Index segment = arguments.first_segment + item.segment;
  const Cells statuses(arguments.statuses, item);
  const Mask wanted = arguments.share == only_stiff ? statuses[item.segment] == code(stiff) : !no_lanes();
  if (!any(wanted)) return;
  statuses.set(item.segment, wanted, code(ok));
  Trace<Model> trace(arguments, item, segment);
  if (trace.is_empty()) return;

  Model model;
  model.prepare(Cells(arguments.positions, item),
                arguments.data.places.data() + segment * (Model::slots - Model::parameters),
                arguments.data.constants.data() + segment * Model::constants);
  if constexpr (Model::states > 0) {
    const Limits limits{splat(1), splat(arguments.solver.step_budget), arguments.share == until_stiff};
    statuses.set(item.segment, wanted,
                 Solve<Model, Trace<Model>>(model, arguments.data, segment, trace)
                     .run(arguments.solver, limits, wanted)
                     .status);
  }
  trace.complete(model, wanted);
}

}  // namespace shoal::kernel

#define SHOAL_MODEL_ENTRIES(Model)                                                                 \
  SHOAL_ENTRY(shoal_draw, shoal::kernel::SimulateArguments, shoal::kernel::draw_parameters<Model>) \
  SHOAL_ENTRY(shoal_simulate, shoal::kernel::SimulateArguments, shoal::kernel::simulate_segment<Model>)
