// The log-likelihood of one segment, summed row by row, with its derivatives by the model's shared
// quantities. `Model` is generated code; docs/architecture.md lists its members.
#pragma once

#include "kernels/ode/solve.hpp"

namespace shoal::kernel {

template <class Model, bool WithGradient>
class Likelihood {
 public:
  static constexpr int directions = WithGradient ? Model::directions : 0;

  Real value{};
  /// By each tangent's direction, then by the other shared quantities that rows use.
  Reals<Model::adjoints> adjoints{};

  SHOAL_INLINE explicit Likelihood(Model& model) : model_(model) {}

  SHOAL_INLINE Outcome sum(const EvaluateArguments& arguments, const Item& item, Index segment, Mask wanted) {
    const Records& rows = arguments.data.rows;
    if (rows.ranges[segment] == rows.ranges[segment + 1]) return {};
    if constexpr (Model::states == 0) {
      for (Index row = rows.ranges[segment]; row < rows.ranges[segment + 1]; ++row)
        visit(SharedRow{rows.values.data() + row * Model::columns}, Int{}, wanted, nullptr, nullptr);
      return {};
    } else {
      const auto limit = [&](LimitRow row, Scalar most) {
        return arguments.limits.values.size() > 0 ? smaller(Cells(arguments.limits, item)[row], splat(most))
                                                  : splat(most);
      };
      return Solve<Model, Likelihood>(model_, arguments.data, segment, *this)
          .run(arguments.solver,
               {limit(limit_horizon, 1), limit(limit_steps, arguments.solver.step_budget),
                arguments.share == until_stiff},
               wanted);
    }
  }

  /// Adds a row's terms in the lanes of `mask`, and gives their derivatives by the states.
  template <class Row>
  SHOAL_INLINE void visit(const Row& row, Int /*number*/, Mask mask, const Real* y, Real* by_state) {
    Reals<Model::adjoints> by_shared;
    value += select(mask, model_.score(row, y, by_state, by_shared), splat(0));
    if constexpr (WithGradient) {
      SHOAL_UNROLL
      for (int j = Model::directions; j < Model::adjoints; ++j)
        adjoints[j] += select(mask, by_shared[j], splat(0));
    }
  }

 private:
  Model& model_;
};

}  // namespace shoal::kernel
