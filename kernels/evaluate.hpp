// The kernels that know the model: one sums each segment's log-likelihood, and one adds up the segments
// in a fixed order and adds the prior.
#pragma once

#include "kernels/likelihood.hpp"
#include "kernels/special.hpp"

namespace shoal::kernel {

template <class Model, bool WithGradient>
SHOAL_INLINE void evaluate_segment(const EvaluateArguments& arguments, const Item& item) {
  constexpr PointLayout layout{Model::parameters};
  const Cells point(arguments.points, item);
  const Cells partial =
      Cells(arguments.workspace, item).from(item.segment * (partial_gradient + Model::parameters));
  Mask wanted = point[layout.status()] == code(ok);
  if (arguments.share == only_stiff) wanted = wanted & (partial[partial_status] == code(stiff));
  if (!any(wanted)) return;

  const Index segment = item.problem * arguments.grid.segments + item.segment;
  Model model;
  model.prepare(point, arguments.data.constants.data() + segment * Model::constants);
  Likelihood<Model, WithGradient> likelihood(model);
  const Outcome outcome = likelihood.sum(arguments, item, segment, wanted);

  partial.set(partial_likelihood, wanted,
              select(outcome.status == code(ok), likelihood.value, not_a_number()));
  partial.set(partial_status, wanted, outcome.status);
  partial.set(partial_steps, wanted, outcome.steps);
  Reals<Model::parameters> gradient{};
  if constexpr (WithGradient) model.pull_back(likelihood.adjoints, gradient);
  for (int i = 0; i < Model::parameters; ++i) partial.set(partial_gradient + i, wanted, gradient[i]);
}

template <class Model>
SHOAL_INLINE void evaluate_total(const EvaluateArguments& arguments, const Item& item) {
  constexpr PointLayout layout{Model::parameters};
  const Cells point(arguments.points, item);
  const Mask wanted = point[layout.status()] == code(ok);
  if (!any(wanted)) return;

  // This kernel has one item a chain, so the number of segments is read off the table of their rows.
  const Index segments = (arguments.data.rows.ranges.size() - 1) / arguments.grid.problems;
  Real log_likelihood{};
  Real status{};
  Real steps{};
  Reals<Model::parameters> gradient{};
  for (Index segment = 0; segment < segments; ++segment) {
    const Cells partial =
        Cells(arguments.workspace, item).from(segment * (partial_gradient + Model::parameters));
    log_likelihood += partial[partial_likelihood];
    status = larger(status, partial[partial_status]);
    steps = larger(steps, partial[partial_steps]);
    for (int i = 0; i < Model::parameters; ++i) gradient[i] += partial[partial_gradient + i];
  }

  Reals<Model::parameters> prior_gradient;
  const Real log_prior = Model::log_prior(
      point, arguments.data.constants.data() + item.problem * segments * Model::constants, prior_gradient);
  Real check = log_likelihood + log_prior;
  for (int i = 0; i < Model::parameters; ++i) {
    point.set(layout.likelihood_gradient(i), wanted, gradient[i]);
    point.set(layout.prior_gradient(i), wanted, prior_gradient[i]);
    check += gradient[i] + prior_gradient[i];
  }
  status = select((status == code(ok)) & !is_finite(check), code(undefined_density), status);
  const Mask impossible = (log_prior == -infinity()) | (log_likelihood == -infinity());
  status = select(impossible & (status == code(undefined_density)), code(zero_density), status);
  point.set(layout.log_likelihood(), wanted, log_likelihood);
  point.set(layout.log_prior(), wanted, log_prior);
  point.set(layout.steps(), wanted, steps);
  point.set(layout.status(), wanted, status);
}

}  // namespace shoal::kernel

#define SHOAL_MODEL_ENTRIES(Model)                              \
  SHOAL_ENTRY(shoal_gradient, shoal::kernel::EvaluateArguments, \
              (shoal::kernel::evaluate_segment<Model, true>))   \
  SHOAL_ENTRY(shoal_value, shoal::kernel::EvaluateArguments,    \
              (shoal::kernel::evaluate_segment<Model, false>))  \
  SHOAL_ENTRY(shoal_total, shoal::kernel::EvaluateArguments, shoal::kernel::evaluate_total<Model>)
