#include "host/output/saved_run.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "host/output/run_record.hpp"
#include "host/output/tables.hpp"
#include "host/support/files.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

Json parse_record(const std::filesystem::path& folder) {
  return is_regular_file(folder / "run.json") ? Json::parse(read_file(folder / "run.json"), nullptr, false)
                                              : Json();
}

/// JSON has no NaN or infinity, so they are saved as null.
double number(const Json& value, double if_null = NAN) {
  return value.is_null() ? if_null : value.get<double>();
}

std::optional<Estimate> estimate(const Json& record, const std::string& key) {
  if (!record.contains(key)) return std::nullopt;
  return Estimate{number(record.at(key)), number(record.at(key + "_se"))};
}

void read_results(const Json& record, Run& run) {
  for (const Json& entry : record.at("modes")) {
    Mode& mode = run.modes.emplace_back(Mode{.weight = entry.at("weight"),
                                             .objective = number(entry.value("objective", Json())),
                                             .starts = entry.value("starts", 0)});
    for (const auto& [name, value] : entry.at("location").items())
      mode.location.emplace_back(name, number(value));
  }
  run.log_evidence = estimate(record, "log_evidence");
  run.elbo = estimate(record, "elbo");
  if (run.elbo) run.pareto_k = number(record.at("pareto_k"), HUGE_VAL);
  if (const auto elpd = estimate(record, "elpd_loo")) {
    run.loo = Loo{*elpd, number(record.at("p_loo"))};
    for (const Json& k : record.at("pareto_k")) run.loo->pareto_k.push_back(number(k, HUGE_VAL));
  }
  if (record.contains("log_likelihood")) run.log_likelihood = number(record.at("log_likelihood"));
  run.networks = record.value("networks", std::vector<std::string>{});
  run.failed_trajectories = record.value("failed_trajectories", 0);
  const Json predictions = record.value("predictions", Json::object());
  for (const auto& [name, entry] : predictions.items())
    run.predictions.push_back({name, number(entry.at("parameter_variance")),
                               number(entry.at("noise_variance")), entry.at("observed"),
                               number(entry.at("coverage")), number(entry.at("mean_squared_error")),
                               number(entry.at("excess_error")), number(entry.at("error_correlation"))});
}

SavedRun from_record(const Json& record, Command command) {
  const Json& settings = record.at("settings");
  SavedRun saved{
      {.command = command,
       .problems = record.at("problems"),
       .notes = record.at("notes"),
       .method = settings.value("method", ""),
       .device = record.at("device"),
       .device_note = record.at("device_note"),
       .seed = record.at("seed"),
       .chains = settings.value("chains", 0),
       .draws = settings.value("draws", 0),
       .starts = settings.value("starts", 0),
       .trajectories = settings.value("trajectories", 0),
       .replicates = settings.value("replicates", 0),
       .seconds = record.at("seconds").at("total")},
      {.solver = choice_named<Solver>(settings.at("solver"), "the saved solver"), .set = settings.at("set")},
      record.value("observed_values", "")};
  if (settings.contains("dt")) saved.options.dt = settings.at("dt");
  if (settings.at("rtol") < default_rtol) saved.options.rtol = settings.at("rtol");
  read_results(record, saved.run);
  return saved;
}

}  // namespace

RunOptions SavedRun::continued_by(RunOptions later) const {
  later.set.insert(options.set.begin(), options.set.end());
  if (!later.rtol) later.rtol = options.rtol;
  if (later.solver == Solver::automatic && options.dt) {
    later.solver = options.solver;
    later.dt = later.dt.value_or(*options.dt);
  }
  return later;
}

bool is_run_folder(const std::filesystem::path& folder) {
  return parse_record(folder).contains("shoal_version");
}

std::string command_of_run(const std::filesystem::path& folder) {
  return parse_record(folder).value("command", "");
}

std::string job_of_run(const std::filesystem::path& folder) {
  return is_run_folder(folder) ? parse_record(folder).value("job", "") : "";
}

std::vector<std::string> files_of_run(const std::filesystem::path& folder) {
  const Json record = parse_record(folder);
  if (record.contains("files")) {
    // The folder may be someone else's, and these files are copied and removed.
    std::vector<std::string> names = record.at("files");
    std::erase_if(names, [](const std::string& name) {
      return name.find('/') != std::string::npos || name.empty() || name == "." || name == "..";
    });
    return names;
  }
  return {"run.json",  "summary.csv", "bands.csv",   "draws.nc",
          "draws.csv", "compare.csv", "model.shoal", "data.csv"};
}

SavedRun read_saved_run(const std::filesystem::path& folder) {
  const Json record = parse_record(folder);
  if (!record.contains("shoal_version"))
    throw InputError(fmt::format("{} is not a run's folder: it has no run.json of Shoal's", folder.string()));
  try {
    if (record.at("format_version") > format_version)
      throw InputError(fmt::format("{} has format {}, which needs a later Shoal", folder.string(),
                                   record.at("format_version").dump()));
    if (std::ranges::count(names_of(Command{}), record.at("command").get<std::string>()) == 0)
      throw InputError(fmt::format("{} is not a run of a model", folder.string()));
    SavedRun saved = from_record(record, choice_named<Command>(record.at("command"), "the saved command"));
    read_tables(folder, saved.run);
    return saved;
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("{} is damaged: {}", (folder / "run.json").string(), error.what()));
  }
}

}  // namespace shoal
