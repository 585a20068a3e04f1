#include "host/inference/failures.hpp"

#include <fmt/format.h>

#include "host/inference/simulator.hpp"

namespace shoal {
namespace {

/// The first observed value whose density is not finite at any of the points.
std::string impossible_row(const Target& target, const Points& points) {
  const Model& model = target.model();
  Simulator simulator(target.backend(), model, target.schedule(), target.method());
  simulator.solver = target.solver;
  const Index count = std::min<Index>(8, points.size());
  const Matrix outputs =
      simulator
          .sample({0, target.parameters_at(points.positions().topRows(count))}, count, kernel::with_densities)
          .outputs;
  const OutputLayout layout(model, kernel::with_densities);
  for (std::size_t row = 0; row < target.schedule().rows(); ++row) {
    for (std::size_t k = 0; k < model.observations.size(); ++k) {
      if (outputs.col(layout.at(row, layout.density(k))).array().isFinite().any()) continue;
      if (!outputs.middleCols(layout.at(row, 0), std::ssize(model.states)).array().isFinite().any() &&
          !model.doses.empty())
        return fmt::format(
            "{}: the solution does not reach this row; is a dose's lag, fraction, duration or rate negative?",
            target.schedule().line_of(row));
      const Observation& observation = model.observations[k];
      return fmt::format(
          "{}: '{}' has no density here under {} ({}); is a prediction 0 or negative, or a scale not "
          "positive? To leave such rows out, add a condition such as 'if t > 0'",
          target.schedule().line_of(row), observation.name, observation.law.family->name,
          model.source.line_of(observation.place));
    }
  }
  return "";
}

}  // namespace

std::string_view cause_of(kernel::Status status) {
  switch (status) {
    case kernel::too_many_steps:
      return "the solver ran out of steps. The solution may oscillate very fast or, under --solver tsit5, be "
             "stiff; narrow the priors on the fastest rates";
    case kernel::no_steady_state:
      return "there is no steady state, for 'start steady', 'end steady' or a dose whose 'ss' is 1: a state "
             "keeps "
             "growing, or would need many thousands of doses. Stop a total with settling(), or write the "
             "earlier doses out with 'addl'";
    case kernel::chatter:
      return "a condition switched back and forth without end. Each side may push the solution to the other; "
             "smooth the switch, as with inv_logit, or give it two thresholds";
    case kernel::step_underflow:
      return "the solution blew up or an equation gave NaN. Bound the parameters so that it exists for the "
             "whole time span";
    default:
      return "the density was not a number, as when a scale, a mean or a dose's lag is negative. Bound the "
             "parameters, as "
             "with 'in (0, inf)'";
  }
}

std::string explain_failure(Target& target, const Points& points) {
  const std::string& name = target.model().source.name;
  const std::array causes{kernel::too_many_steps, kernel::step_underflow, kernel::chatter,
                          kernel::no_steady_state};
  const kernel::Status commonest =
      std::ranges::max(causes, {}, [&](kernel::Status cause) { return points.count(cause); });
  if (3 * points.count(commonest) > points.size()) return fmt::format("{}: {}", name, cause_of(commonest));
  if (std::string row = impossible_row(target, points); !row.empty()) return row;
  if (!points.log_priors().array().isFinite().any()) {
    const auto& parameters = target.model().parameters;
    const auto culprit = std::ranges::find_if(parameters, [&](const Parameter& parameter) {
      return !target.compute({parameter.log_prior}, points.positions()).array().isFinite().any();
    });
    return fmt::format(
        "{}: the prior{} has no density here; a value is out of bounds, or a prior's argument is out of "
        "range",
        name, culprit == parameters.end() ? "" : fmt::format(" of '{}'", culprit->name.text));
  }
  if (points.log_likelihoods().array().isFinite().any())
    return fmt::format("{}: the density is finite, but its gradient is not", name);
  return fmt::format("{}: the data have no density here; is a prediction or a scale negative?", name);
}

}  // namespace shoal
