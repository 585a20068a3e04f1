// `check`: what Shoal understood, and the density at a point.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <utility>

#include "host/api/setup.hpp"
#include "host/backend/devices.hpp"
#include "host/data/array_file.hpp"
#include "host/data/groups.hpp"
#include "host/inference/failures.hpp"
#include "host/inference/solver_check.hpp"
#include "host/model/symplectic.hpp"
#include "shoal/shoal.hpp"

namespace shoal {
namespace {

/// One point is cheap, so the tolerance is tightened until that no longer changes the answer.
Points converged(Target& target, Points point) {
  while (point.is_valid(0) && !target.model().states.empty() && tighten(target.solver)) {
    const Points tighter = target.evaluate_by_either_method(point.positions());
    if (!tighter.is_valid(0)) break;
    const bool agrees = tighter.log_likelihoods().isApprox(point.log_likelihoods(), 1e-3) &&
                        tighter.likelihood_gradients().isApprox(point.likelihood_gradients(), 1e-3);
    point = tighter;
    if (agrees) break;
  }
  return point;
}

Description::Evaluation evaluate(const Model& model, const Schedule& schedule, const Options& options,
                                 const NamedValues& values) {
  const ChosenDevice device = choose_device(options.device, options.threads, {});
  Target target(*device.backend, model, schedule, Coordinates::natural, options.solver);
  target.solver = solver_settings(options);
  check_step_count(target.solver, schedule);
  const std::vector<std::string> names = model.parameter_names();
  const Matrix position =
      Matrix::NullaryExpr(1, target.dimension(), [&](Index, Index i) { return values.at(names[i]); });
  Points point = target.evaluate_by_either_method(position);
  if (!options.rtol) point = converged(target, point);
  const bool is_solved = point.is_valid(0) || point.status(0) >= kernel::undefined_density;
  Description::Evaluation result{is_solved ? point.log_likelihoods()[0] : NAN, point.log_priors()[0]};
  for (Index i = 0; i < target.dimension(); ++i)
    result.gradient.emplace_back(names[i], is_solved ? point.likelihood_gradients()(0, i) : NAN);
  // A value on a bound may leave only the prior's gradient undefined, and that is not reported.
  if (!is_solved ||
      !std::isfinite(result.log_likelihood + result.log_prior + point.likelihood_gradients().sum()))
    result.failure = explain_failure(target, point);
  return result;
}

}  // namespace

Description check(const Problem& problem, const Options& options) {
  const std::optional<Input>& data = problem.data;
  solver_settings(options);
  Model model = build_model({problem.model.name, problem.model.text}, {}, read_array);
  NamedValues constants = options.set;
  NamedValues values;
  for (const auto& [name, value] : options.set) {
    const std::string array = name.substr(0, name.find('['));
    const std::string& whole = name;
    if (std::ranges::any_of(model.slots, [&](const Parameter& slot) {
          return slot.name.text == whole || slot.element.array == array;
        }))
      values.insert(constants.extract(name));
  }
  values.insert(problem.nominal.begin(), problem.nominal.end());
  if (!constants.empty()) model = build_model(model.source, constants, read_array);
  model.differentiation = options.gradient;
  Description description;

  if (is_symplectic(options.solver)) require_separable(model, options.solver);

  for (const State& state : model.states)
    if (!state.name.empty()) description.states.push_back(state.name);
  for (const Report& report : model.reports) description.reports.push_back(report.name);
  Schedule schedule = empty_schedule(model);
  if (data) {
    const Table table(data->name, data->text, wanted_columns(model));
    schedule = make_schedule(model, table);
    expand_groups(model, schedule);
    description.rows = table.rows();
    description.series = schedule.labels.values.size();
    description.doses = schedule.doses;
  }
  for (std::size_t k = 0; k < model.observations.size(); ++k)
    description.observations.push_back({model.observations[k].name,
                                        std::string(model.source.at(model.observations[k].place)),
                                        schedule.scored[k].count, schedule.scored[k].missing});
  description.notes = schedule.notes;
  const bool is_expanded = data || model.groupings.empty();
  // The mirror image of a correlation may be given for it.
  for (const Report& report : model.reports) {
    const std::vector<std::string>& labels = report.element.labels;
    if (auto value = values.extract(report.name); value && labels[0] != labels[1])
      values.emplace(Element{report.element.array, {}, {}, {labels[1], labels[0]}}.name(), value.mapped());
  }
  if (is_expanded) values = by_parameter(model, values, "--set");
  for (const Parameter& parameter : is_expanded ? model.parameters : model.slots) {
    description.parameters.push_back(
        {parameter.name.text, std::string(model.source.at(parameter.prior_place))});
    if (!values.contains(parameter.name.text)) description.unset.push_back(parameter.name.text);
  }
  if (model.uses_time() && (data || model.time.kind != TimeAxis::first))
    description.start_time = schedule.start;
  if (description.unset.empty() && is_expanded && (data || model.observations.empty()))
    description.evaluation = evaluate(model, schedule, options, values);
  // Published problems have nominal values a rounding error outside their bounds.
  if (auto& point = description.evaluation; !problem.nominal.empty() && point &&
                                            std::isfinite(point->log_likelihood) &&
                                            std::isinf(point->log_prior))
    description.notes.push_back(std::exchange(point->failure, ""));
  return description;
}

std::string to_json(const Description& description) {
  using Json = nlohmann::ordered_json;
  Json json{{"parameters", Json::array()},
            {"states", description.states},
            {"reports", description.reports},
            {"notes", description.notes}};
  for (const auto& parameter : description.parameters) json["parameters"].push_back(parameter.name);
  if (description.start_time) json["start_time"] = *description.start_time;
  if (description.rows) {
    std::size_t count = 0;
    std::size_t missing = 0;
    Json observed = Json::object();
    for (const auto& observation : description.observations) {
      count += observation.count;
      missing += observation.missing;
      observed[observation.name] = {{"observations", observation.count}, {"missing", observation.missing}};
    }
    json.update(Json{{"rows", *description.rows},
                     {"series", description.series},
                     {"doses", description.doses},
                     {"observations", count},
                     {"missing", missing},
                     {"observed", observed}});
  }
  if (const auto& evaluation = description.evaluation) {
    json.update(Json{{"log_likelihood", evaluation->log_likelihood},
                     {"log_prior", evaluation->log_prior},
                     {"gradient", Json::object()}});
    for (const auto& [name, slope] : evaluation->gradient) json["gradient"][name] = slope;
    if (!evaluation->failure.empty()) json["failure"] = evaluation->failure;
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace shoal
