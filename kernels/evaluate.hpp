// The kernels that know the model: one sums each segment's log-likelihood, and one adds up the segments
// in a fixed order and adds the prior.
#pragma once

#include "kernels/likelihood.hpp"
#include "kernels/special.hpp"

namespace shoal::kernel {

template <class Model, bool WithGradient>
SHOAL_INLINE void evaluate_segment(const EvaluateArguments& arguments, const Item& item) {
  const PointLayout layout = arguments.layout;
  const Cells point(arguments.points, item);
  const Cells partial =
      Cells(arguments.workspace, item).from(item.segment * partial_rows(Model::parameters, Model::slots));
  Mask wanted = point[layout.status()] == code(ok);
  if (arguments.share == only_stiff) wanted = wanted & (partial[partial_status] == code(stiff));
  if (!any(wanted)) return;

  const Index segment = item.segment;
  const Index* places = arguments.data.places.data() + segment * (Model::slots - Model::parameters);
  const Scalar* constants = arguments.data.constants.data() + segment * Model::constants;
  Model model;
  model.prepare(point, places, constants);
  Likelihood<Model, WithGradient> likelihood(model);
  const Outcome outcome = likelihood.sum(arguments, item, wanted);

  partial.set(partial_likelihood, wanted,
              select(outcome.status == code(ok), likelihood.value, not_a_number()));
  partial.set(partial_status, wanted, outcome.status);
  partial.set(partial_steps, wanted, outcome.steps);
  Reals<Model::slots> gradient{};
  if constexpr (WithGradient) model.pull_back(likelihood.adjoints, gradient);
  for (int i = 0; i < Model::slots; ++i) partial.set(partial_gradient + i, wanted, gradient[i]);
  if constexpr (Model::slots > Model::parameters) {
    const Cells prior = partial.from(partial_gradient + Model::slots);
    prior.set(0, wanted, Model::own_prior(point, places, constants, gradient));
    for (int i = 0; i < Model::slots; ++i) prior.set(1 + i, wanted, gradient[i]);
  }
}

template <class Model>
SHOAL_INLINE void evaluate_total(const EvaluateArguments& arguments, const Item& item) {
  const PointLayout layout = arguments.layout;
  const Cells point(arguments.points, item);
  const Mask wanted = point[layout.status()] == code(ok);
  if (!any(wanted)) return;

  // This kernel has one item a chain, so the number of segments is read off the table of their rows.
  const Index segments = arguments.data.rows.ranges.size() - 1;
  Real log_likelihood{};
  Real status{};
  Real steps{};
  Reals<Model::parameters> gradient{};
  Reals<Model::parameters> prior_gradient;
  Real log_prior = Model::log_prior(point, nullptr, arguments.data.constants.data(), prior_gradient);
  constexpr int own = Model::slots - Model::parameters;
  Real own_slopes{};
  for (Index i = Model::parameters; own > 0 && i < layout.dimension; ++i) {
    point.set(layout.likelihood_gradient(i), wanted, splat(0));
    point.set(layout.prior_gradient(i), wanted, splat(0));
  }
  for (Index segment = 0; segment < segments; ++segment) {
    const Cells partial =
        Cells(arguments.workspace, item).from(segment * partial_rows(Model::parameters, Model::slots));
    log_likelihood += partial[partial_likelihood];
    status = larger(status, partial[partial_status]);
    steps = larger(steps, partial[partial_steps]);
    for (int i = 0; i < Model::parameters; ++i) gradient[i] += partial[partial_gradient + i];
    if constexpr (own > 0) {
      const Cells prior = partial.from(partial_gradient + Model::slots);
      log_prior += prior[0];
      for (int i = 0; i < Model::parameters; ++i) prior_gradient[i] += prior[1 + i];
      for (int i = Model::parameters; i < Model::slots; ++i) {
        const Index place = arguments.data.places[segment * own + i - Model::parameters];
        point.add(layout.likelihood_gradient(place), select(wanted, partial[partial_gradient + i], splat(0)));
        point.add(layout.prior_gradient(place), select(wanted, prior[1 + i], splat(0)));
        own_slopes += partial[partial_gradient + i] + prior[1 + i];
      }
    }
  }

  Real check = log_likelihood + log_prior + own_slopes;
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

// Most runs never want a value without its gradient, so that kernel is a module of its own.
#ifdef SHOAL_WITHOUT_GRADIENT
#define SHOAL_MODEL_ENTRIES(Model) \
  SHOAL_ENTRY(shoal_value, shoal::kernel::EvaluateArguments, (shoal::kernel::evaluate_segment<Model, false>))
#else
#define SHOAL_MODEL_ENTRIES(Model)                              \
  SHOAL_ENTRY(shoal_gradient, shoal::kernel::EvaluateArguments, \
              (shoal::kernel::evaluate_segment<Model, true>))   \
  SHOAL_ENTRY(shoal_total, shoal::kernel::EvaluateArguments, shoal::kernel::evaluate_total<Model>)
#endif
