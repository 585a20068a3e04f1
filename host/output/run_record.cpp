#include "host/output/run_record.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <xxhash.h>

#include "host/output/tables.hpp"
#include "host/support/files.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;
namespace fs = std::filesystem;

Json heading(const char* command) {
  return {{"format_version", format_version}, {"shoal_version", SHOAL_VERSION}, {"command", command}};
}

void save(const fs::path& folder, const Json& record) {
  write_file(folder / "run.json", record.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

std::string fingerprint(const Target& target) {
  std::vector<double> values;
  for (std::size_t k = 0; k < target.model().observations.size(); ++k) {
    const std::vector<double> observed =
        target.schedule().at_rows({target.model().observations[k].observed})[0];
    for (const std::size_t row : scored_rows(target.schedule(), k)) values.push_back(observed[row] + 0.0);
  }
  std::ranges::sort(values);
  return fmt::format("{:016x}", XXH3_64bits(values.data(), values.size() * sizeof(double)));
}

Json whole(double count) { return std::llround(count); }

Json settings(const Run& run, const RunDetails& details) {
  const SampleOptions& options = details.options;
  const kernel::SolverSettings& solver = details.target.solver;
  return {{"model", details.target.model().source.name},
          {"data", details.target.schedule().file},
          {"method", run.method},
          {"chains", run.chains},
          {"draws", run.draws},
          {"ess", options.draws ? Json() : Json(options.ess)},
          {"solver", "tsit5"},
          {"rtol", solver.rtol},
          {"atol", solver.atol},
          {"step_budget", whole(solver.step_budget)},
          {"threads", options.threads},
          {"set", options.set},
          {"init", options.init}};
}

Json sampler(const Posterior& posterior) {
  const Tallies& tallies = posterior.tallies;
  return {{"tempered", posterior.has_tempered},
          {"step_size", posterior.tuning.step_size},
          {"leapfrogs", posterior.tuning.leapfrogs},
          {"thinning", posterior.thinning},
          {"moves", whole(tallies[kernel::tally_moves])},
          {"acceptance", tallies.per_move(kernel::tally_acceptance)},
          {"jump_acceptance", tallies.jump_acceptance()},
          {"deepest_trees", whole(tallies[kernel::tally_deepest_trees])}};
}

/// JSON has no NaN or infinity, so they are saved as null.
double number(const Json& value, double if_null = NAN) {
  return value.is_null() ? if_null : value.get<double>();
}

SavedRun from_record(const Json& record) {
  const Json& settings = record.at("settings");
  Run run{.problems = record.at("problems"),
          .notes = record.at("notes"),
          .method = settings.at("method"),
          .device = record.at("device"),
          .device_note = record.at("device_note"),
          .seed = record.at("seed"),
          .chains = settings.at("chains"),
          .draws = settings.at("draws"),
          .seconds = record.at("seconds").at("total")};
  for (const Json& mode : record.at("modes")) {
    run.modes.push_back({mode.at("weight")});
    for (const auto& [name, value] : mode.at("location").items())
      run.modes.back().location.emplace_back(name, number(value));
  }
  if (record.contains("log_evidence"))
    run.log_evidence = Estimate{number(record.at("log_evidence")), number(record.at("log_evidence_se"))};
  if (record.contains("elpd_loo")) {
    run.loo =
        Loo{{number(record.at("elpd_loo")), number(record.at("elpd_loo_se"))}, number(record.at("p_loo"))};
    for (const Json& k : record.at("pareto_k")) run.loo->pareto_k.push_back(number(k, HUGE_VAL));
  }
  return {run, record.at("observed_values")};
}

}  // namespace

void write_run_record(const fs::path& folder, const Run& run, const RunDetails& details) {
  const Posterior& posterior = details.posterior;
  const Tallies& tallies = posterior.tallies;
  Json record = heading("sample");
  record.update(Json{
      {"settings", settings(run, details)},
      {"seed", run.seed},
      {"device", run.device},
      {"device_note", run.device_note},
      {"converged", run.converged()},
      {"problems", run.problems},
      {"notes", run.notes},
      {"gradients",
       {{"warmup", whole(posterior.warmup.gradients)}, {"sampling", whole(posterior.sampling.gradients)}}},
      {"evaluations_without_gradient",
       {{"warmup", whole(posterior.warmup.values)}, {"sampling", whole(posterior.sampling.values)}}},
      {"seconds",
       {{"compile", details.compile_seconds},
        {"warmup", posterior.warmup.seconds},
        {"sampling", posterior.sampling.seconds},
        {"total", run.seconds}}},
      {"modules_compiled", details.modules_compiled},
      {"sampler", sampler(posterior)},
      {"divergences", whole(tallies[kernel::tally_divergences])},
      {"failed_solves",
       {{"too_many_steps", whole(tallies[kernel::tally_too_many_steps])},
        {"step_underflow", whole(tallies[kernel::tally_step_underflow])},
        {"undefined_density", whole(tallies[kernel::tally_undefined_density])}}},
      {"observed_values", fingerprint(details.target)},
      {"modes", Json::array()}});
  for (const Mode& mode : run.modes) {
    Json location;
    for (const auto& [name, value] : mode.location) location[name] = value;
    record["modes"].push_back({{"weight", mode.weight}, {"location", location}});
  }
  if (run.log_evidence)
    record.update(Json{{"log_evidence", run.log_evidence->value},
                       {"log_evidence_se", run.log_evidence->standard_error}});
  if (run.loo)
    record.update(Json{{"elpd_loo", run.loo->elpd.value},
                       {"elpd_loo_se", run.loo->elpd.standard_error},
                       {"p_loo", run.loo->effective_parameters},
                       {"pareto_k", run.loo->pareto_k}});
  save(folder, record);
}

void write_comparison_record(const fs::path& folder) { save(folder, heading("compare")); }

bool is_run_folder(const fs::path& folder) {
  return is_regular_file(folder / "run.json") &&
         Json::parse(read_file(folder / "run.json"), nullptr, false).contains("shoal_version");
}

SavedRun read_saved_run(const fs::path& folder) {
  if (!is_run_folder(folder))
    throw InputError(fmt::format("{} is not a run's folder: it has no run.json of Shoal's", folder.string()));
  try {
    const Json record = Json::parse(read_file(folder / "run.json"));
    if (record.at("format_version") > format_version)
      throw InputError(fmt::format("{} has format {}, which needs a later Shoal", folder.string(),
                                   record.at("format_version").dump()));
    if (record.at("command") != "sample")
      throw InputError(fmt::format("{} is not a run of 'shoal sample'", folder.string()));
    SavedRun saved = from_record(record);
    saved.run.summary = read_summary(folder / "summary.csv");
    return saved;
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("{} is damaged: {}", (folder / "run.json").string(), error.what()));
  }
}

}  // namespace shoal
