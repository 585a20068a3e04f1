#include "host/output/run_record.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <xxhash.h>

#include <set>

#include "host/support/files.hpp"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

Json heading(const char* command) {
  return {{"format_version", format_version}, {"shoal_version", SHOAL_VERSION}, {"command", command}};
}

void save(const std::filesystem::path& folder, Json record) {
  std::set<std::string> files{"run.json"};
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder))
    files.insert(file.filename());
  record["files"] = files;
  write_file(folder / "run.json", record.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

Json whole(double count) { return std::llround(count); }

Json settings(const Run& run, const RunDetails& details) {
  const RunOptions& options = details.options;
  Json json{{"model", details.model}, {"data", details.data}};
  if (!details.source_run.empty()) json["run"] = details.source_run;
  if (!run.method.empty()) json["method"] = run.method;
  if (run.chains > 0) json.update(Json{{"chains", run.chains}, {"draws", run.draws}, {"ess", details.ess}});
  if (!details.by.empty()) json["by"] = details.by;
  if (run.replicates > 0) json["replicates"] = run.replicates;
  if (run.starts > 0) json["starts"] = run.starts;
  if (run.trajectories > 0) json["trajectories"] = run.trajectories;
  if (options.dt) json["dt"] = *options.dt;
  json.update(Json{{"solver", name_of(options.solver)},
                   {"stiff", details.is_stiff},
                   {"rtol", details.solver.rtol},
                   {"atol", details.solver.atol},
                   {"step_budget", whole(details.solver.step_budget)},
                   {"threads", options.threads},
                   {"set", options.set},
                   {"init", details.init}});
  return json;
}

Json of_sampler(const Posterior& posterior) {
  const Tallies& tallies = posterior.tallies;
  return {{"sampler",
           {{"tempered", posterior.has_tempered},
            {"step_size", posterior.tuning.step_size},
            {"leapfrogs", posterior.tuning.leapfrogs},
            {"thinning", posterior.thinning},
            {"moves", whole(tallies[kernel::tally_moves])},
            {"acceptance", tallies.per_move(kernel::tally_acceptance)},
            {"jump_acceptance", tallies.jump_acceptance()},
            {"deepest_trees", whole(tallies[kernel::tally_deepest_trees])}}},
          {"divergences", whole(tallies[kernel::tally_divergences])},
          {"failed_solves",
           {{"too_many_steps", whole(tallies[kernel::tally_too_many_steps])},
            {"step_underflow", whole(tallies[kernel::tally_step_underflow])},
            {"chatter", whole(tallies[kernel::tally_chatter])},
            {"no_steady_state", whole(tallies[kernel::tally_no_steady_state])},
            {"undefined_density", whole(tallies[kernel::tally_undefined_density])}}}};
}

/// The figures that only some commands have.
Json results(const Run& run) {
  Json json = Json::object();
  for (const Mode& mode : run.modes) {
    Json entry{{"weight", mode.weight}};
    if (mode.starts > 0) entry.update(Json{{"starts", mode.starts}, {"objective", mode.objective}});
    for (const auto& [name, value] : mode.location) entry["location"][name] = value;
    json["modes"].push_back(entry);
  }
  if (run.log_evidence)
    json.update(Json{{"log_evidence", run.log_evidence->value},
                     {"log_evidence_se", run.log_evidence->standard_error}});
  if (run.loo)
    json.update(Json{{"elpd_loo", run.loo->elpd.value},
                     {"elpd_loo_se", run.loo->elpd.standard_error},
                     {"p_loo", run.loo->effective_parameters},
                     {"pareto_k", run.loo->pareto_k}});
  if (run.elbo)
    json.update(
        Json{{"elbo", run.elbo->value}, {"elbo_se", run.elbo->standard_error}, {"pareto_k", run.pareto_k}});
  if (!run.networks.empty()) json["networks"] = run.networks;
  if (run.log_likelihood) json["log_likelihood"] = *run.log_likelihood;
  if (run.trajectories > 0) json["failed_trajectories"] = run.failed_trajectories;
  for (const Prediction& prediction : run.predictions)
    json["predictions"][prediction.variable] = {{"parameter_variance", prediction.parameter_variance},
                                                {"noise_variance", prediction.noise_variance},
                                                {"observed", prediction.observed},
                                                {"coverage", prediction.coverage},
                                                {"mean_squared_error", prediction.mean_squared_error},
                                                {"excess_error", prediction.excess_error},
                                                {"error_correlation", prediction.error_correlation}};
  return json;
}

}  // namespace

std::string observed_fingerprint(const Model& model, const Schedule& schedule) {
  std::vector<double> values;
  for (std::size_t k = 0; k < model.observations.size(); ++k) {
    const std::vector<double> observed = schedule.at_rows({model.observations[k].observed})[0];
    for (const std::size_t row : schedule.scored_rows(k)) values.push_back(observed[row] + 0.0);
  }
  std::ranges::sort(values);
  return fmt::format("{:016x}", XXH3_64bits(values.data(), values.size() * sizeof(double)));
}

void write_run_record(const std::filesystem::path& folder, const Run& run, const RunDetails& details) {
  const Cost& warmup = details.warmup;
  const Cost& sampling = details.sampling;
  Json record = heading(name_of(run.command));
  record.update(
      Json{{"settings", settings(run, details)},
           {"seed", run.seed},
           {"device", run.device},
           {"device_note", run.device_note},
           {"converged", run.converged()},
           {"problems", run.problems},
           {"notes", run.notes},
           {"gradients", {{"warmup", whole(warmup.gradients)}, {"sampling", whole(sampling.gradients)}}},
           {"evaluations_without_gradient",
            {{"warmup", whole(warmup.values)}, {"sampling", whole(sampling.values)}}},
           {"seconds",
            {{"compile", details.compile_seconds},
             {"warmup", warmup.seconds},
             {"sampling", sampling.seconds},
             {"total", run.seconds}}},
           {"modules_compiled", details.modules_compiled},
           {"modes", Json::array()}});
  if (details.posterior != nullptr) record.update(of_sampler(*details.posterior));
  if (!details.observed.empty()) record["observed_values"] = details.observed;
  if (!details.job.empty()) record["job"] = details.job;
  record.update(results(run));
  save(folder, record);
}

void write_comparison_record(const std::filesystem::path& folder) { save(folder, heading("compare")); }

}  // namespace shoal
