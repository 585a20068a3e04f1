// The shoal command: turns arguments into calls of the public interface, and results into an exit status.
#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>

#include "apps/printing.hpp"
#include "apps/progress_bar.hpp"
#include "shoal/shoal.hpp"

namespace shoal::app {
namespace {

enum ExitStatus { trustworthy = 0, other_failure = 1, bad_input = 2, not_trustworthy = 3 };

struct Arguments {
  std::string model;
  std::string data;
  std::string folder;
  std::vector<std::filesystem::path> runs;
  std::vector<std::string> set;
  std::vector<std::string> init;
  std::string method = "hmc";
  SampleOptions options;
  bool json = false;
  bool quiet = false;
};

/// An option of a later release is refused by name.
void add_unsupported(CLI::App& command, const std::string& flag) {
  command
      .add_option_function<std::string>(
          flag, [flag](const std::string&) { throw InputError("not supported yet: " + flag); })
      ->expected(0, 1)
      ->group("");
}

void add_common(CLI::App& command, Arguments& arguments) {
  command.add_option("MODEL", arguments.model, "The model file")->required();
  command.add_option("DATA", arguments.data, "The table of data")->required(command.get_name() != "check");
  command
      .add_option("--set", arguments.set, "Replace a constant or fix a parameter: name=value or @file.csv")
      ->allow_extra_args(false);
  command.add_option("--device", arguments.options.device, "auto, cpu, cuda or cuda:N")
      ->capture_default_str();
  command.add_option("--threads", arguments.options.threads, "CPU threads (default: all cores)");
  command.add_option("--seed", arguments.options.seed, "The seed (default: random, and recorded)")
      ->check(CLI::NonNegativeNumber.description(""));
  command.add_option("--rtol", arguments.options.rtol, "The solver's relative tolerance (default 1e-6)");
  command.add_option("--atol", arguments.options.atol,
                     "Its absolute tolerance, as a fraction of each state's scale (default rtol/1000)");
  command.add_option_function<std::string>(
      "--solver",
      [](const std::string& solver) {
        if (solver != "auto" && solver != "tsit5")
          throw InputError(fmt::format("not supported yet: --solver {}; there are auto and tsit5", solver));
      },
      "auto or tsit5");
  command.add_flag("--quiet", arguments.quiet, "Show no progress");
  add_unsupported(command, "--dt");
}

void add_sampling(CLI::App& command, Arguments& arguments) {
  SampleOptions& options = arguments.options;
  command.add_option("-o,--output", arguments.folder,
                     "The run's folder (default: ./NAME.run for NAME.shoal)");
  command.add_option("--method", arguments.method, "The sampler")
      ->check(CLI::IsMember({"hmc", "nuts", "mh"}))
      ->capture_default_str();
  command.add_option("--chains", options.chains, "Chains (default: 256 on a CPU, up to 32768 on a GPU)");
  CLI::Option* ess =
      command.add_option("--ess", options.ess, "The least effective sample size, over all chains")
          ->capture_default_str();
  command.add_option("--draws", options.draws, "Draws for each chain")->excludes(ess);
  command.add_option("--init", arguments.init, "A starting value: name=value or @file.csv")
      ->allow_extra_args(false);
  command.add_flag("--csv", options.csv, "Also write draws.csv");
  add_unsupported(command, "--by");
  add_unsupported(command, "--resume");
}

Input read_model(const std::filesystem::path& path) {
  if (path.extension() == ".yaml") throw InputError("not supported yet: PEtab problems");
  return read_input(path);
}

ExitStatus run_check(Arguments& arguments) {
  arguments.options.set = read_values(arguments.set);
  const Input model = read_model(arguments.model);
  const Description description =
      check(model, arguments.data.empty() ? std::nullopt : std::optional(read_input(arguments.data)),
            arguments.options);
  if (arguments.json) {
    fmt::print("{}\n", to_json(description));
  } else {
    print(description);
  }
  if (!description.evaluation || description.evaluation->failure.empty()) return trustworthy;
  throw InputError(description.evaluation->failure);
}

ExitStatus run_sample(Arguments& arguments) {
  SampleOptions& options = arguments.options;
  options.set = read_values(arguments.set);
  options.init = read_values(arguments.init);
  options.method = arguments.method == "nuts" ? Method::nuts
                   : arguments.method == "mh" ? Method::mh
                                              : Method::hmc;
  if (arguments.folder.empty())
    arguments.folder = std::filesystem::path(arguments.model).stem().string() + ".run";
  const Run run = [&] {
    ProgressBar bar(arguments.quiet);
    options.progress = [&](const std::string& stage, double share) { bar.show(stage, share); };
    const Input model = read_model(arguments.model);
    return sample(model, read_input(arguments.data), arguments.folder, options);
  }();
  print(run);
  fmt::print("Saved in {}\n", arguments.folder);
  return run.converged() ? trustworthy : not_trustworthy;
}

ExitStatus run_summary(const Arguments& arguments) {
  const Run run = read_run(arguments.folder);
  print(run);
  return run.converged() ? trustworthy : not_trustworthy;
}

ExitStatus run_compare(const Arguments& arguments) {
  const std::vector<Comparison> comparison = compare(arguments.runs);
  const std::string folder = arguments.folder.empty() ? "compare.run" : arguments.folder;
  save_comparison(comparison, folder);
  print(comparison);
  fmt::print("Saved in {}\n", folder);
  return std::ranges::all_of(comparison, [](const Comparison& row) { return row.problems.empty(); })
             ? trustworthy
             : not_trustworthy;
}

int run_command(int count, char** words) {
  CLI::App app("Bayesian inference for differential-equation models", "shoal");
  app.set_version_flag("--version", "shoal " SHOAL_VERSION);
  app.require_subcommand(1);
  Arguments arguments;

  CLI::App& checking = *app.add_subcommand("check", "Show what Shoal understands of a model and its data");
  add_common(checking, arguments);
  checking.add_flag("--json", arguments.json, "Print JSON");
  checking.footer("Example: shoal check decay.shoal decay.csv --set k=0.3 --set sigma=0.1 --json");
  CLI::App& sampling = *app.add_subcommand("sample", "Sample the posterior");
  add_common(sampling, arguments);
  add_sampling(sampling, arguments);
  sampling.footer("Example: shoal sample lynx_hare.shoal lynx_hare.csv --seed 1");
  CLI::App& summarizing = *app.add_subcommand("summary", "Print a saved run's results again");
  summarizing.add_option("RUN", arguments.folder, "The run's folder")->required();
  CLI::App& comparing = *app.add_subcommand(
      "compare", "Compare runs on the same data, by evidence and leave-one-out prediction");
  comparing.add_option("RUN", arguments.runs, "The runs' folders")->required();
  comparing.add_option("-o,--output", arguments.folder,
                       "The folder for compare.csv (default: ./compare.run)");
  comparing.add_flag("--quiet", arguments.quiet, "Show no progress");
  app.add_subcommand("devices", "List the CPU and any GPUs");
  for (const std::string_view later : {"simulate", "optimize", "variational", "predict", "calibrate"})
    if (count > 1 && words[1] == later) throw InputError(fmt::format("not supported yet: shoal {}", later));

  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? trustworthy : bad_input;
  }
  if (checking.parsed()) return run_check(arguments);
  if (sampling.parsed()) return run_sample(arguments);
  if (summarizing.parsed()) return run_summary(arguments);
  if (comparing.parsed()) return run_compare(arguments);
  print(devices());
  return trustworthy;
}

}  // namespace
}  // namespace shoal::app

int main(int count, char** words) {
  try {
    return shoal::app::run_command(count, words);
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "%s\n", error.what());
    return dynamic_cast<const shoal::InputError*>(&error) != nullptr ? shoal::app::bad_input
                                                                     : shoal::app::other_failure;
  }
}
