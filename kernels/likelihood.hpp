// The log-likelihood of one segment, summed row by row, with its derivatives by the model's shared
// quantities. `Model` is generated code; docs/architecture.md lists its members.
#pragma once

#include "kernels/entry.hpp"
#include "kernels/ode/solve.hpp"
// This needs the unrolling macros, which the solver's headers define.
#include "kernels/ode/adjoint.hpp"

namespace shoal::kernel {

template <class Model, bool WithGradient>
class Likelihood {
 public:
  static constexpr bool records = WithGradient && Model::is_reverse;
  static constexpr int directions = WithGradient && !records ? Model::directions : 0;

  Real value{};
  /// By each direction, then by the other shared quantities that rows use.
  Reals<WithGradient ? Model::adjoints : 0> adjoints{};
  Tape<Model>* tape = nullptr;

  SHOAL_INLINE explicit Likelihood(Model& model) : model_(model) {}

  SHOAL_INLINE Outcome sum(const EvaluateArguments& arguments, const Item& item, Mask wanted) {
    const Records& rows = arguments.data.rows;
    const auto [every, chosen] = arguments.minibatch;
    const Index first = rows.ranges[item.segment];
    const Index end = rows.ranges[item.segment + 1];
    if constexpr (Model::states == 0) {
      for (Index row = first + (chosen + every - first % every) % every; row < end; row += every)
        visit(SharedRow{rows.values.data() + row * Model::columns}, Int{}, !no_lanes(), nullptr, nullptr);
      return {};
    } else {
      if (first == end || (every > 1 && item.segment % every != chosen)) return {};
      if constexpr (records) return solve_and_return(arguments, item, wanted);
      return solve(arguments, item, wanted);
    }
  }

  /// Adds a row's terms in the lanes of `mask`, and gives their derivatives by the states, or 0 in the
  /// others.
  template <class Row>
  SHOAL_INLINE void visit(const Row& row, Int /*number*/, Mask mask, const Real* y, Real* by_state) {
    if constexpr (WithGradient) {
      value += select(mask, model_.score(row, y, indicator(mask), by_state, adjoints), splat(0));
    } else {
      value += select(mask, model_.log_density(row, y), splat(0));
    }
  }

 private:
  SHOAL_INLINE Outcome solve(const EvaluateArguments& arguments, const Item& item, Mask wanted) {
    const auto limit = [&](LimitRow row, Scalar most) {
      return arguments.limits.values.size() > 0 ? smaller(Cells(arguments.limits, item)[row], splat(most))
                                                : splat(most);
    };
    return Solve<Model, Likelihood>(model_, arguments.data, item.segment, *this)
        .run(arguments.solver,
             {limit(limit_horizon, 1), limit(limit_steps, arguments.solver.step_budget),
              arguments.share == until_stiff},
             wanted);
  }

  /// Solves once for each tape's length of steps.
  SHOAL_INLINE Outcome solve_and_return(const EvaluateArguments& arguments, const Item& item, Mask wanted) {
    Real local[width == 1 ? Tape<Model>::cells : 1];
    Real* const cells = width == 1 ? local : static_cast<Real*>(item.spare);
    Tape<Model> own(cells);
    tape = &own;
    Adjoint<Model> adjoint(model_, adjoints);
    for (Outcome outcome;;) {
      const Outcome latest = solve(arguments, item, wanted);
      outcome = {select(wanted, latest.status, outcome.status), select(wanted, latest.steps, outcome.steps)};
      const Mask solved = wanted & (latest.status == code(ok));
      if (!any(solved)) return outcome;
      // A lane that failed may have taken far more steps than the others need.
      if (own.has_overflowed() && any(wanted & !solved)) {
        wanted = solved;
        own = Tape<Model>(cells);
      } else {
        if (adjoint.follow(own)) return outcome;
        own.rewind();
      }
      value = splat(0);
      for (int j = Model::directions; j < Model::adjoints; ++j) adjoints[j] = splat(0);
      for (Real& held : model_.held) held = splat(0);
    }
  }

  Model& model_;
};

}  // namespace shoal::kernel
