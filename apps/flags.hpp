// The flags that fill each kind of options.
#pragma once

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "shoal/shoal.hpp"

namespace shoal::app {

template <class Choice>
void add_choice(CLI::App& command, const char* flag, Choice& choice, const char* meaning) {
  command
      .add_option_function<std::string>(
          flag, [&choice, flag](const std::string& word) { choice = choice_named<Choice>(word, flag); },
          meaning)
      ->type_name(fmt::to_string(fmt::join(names_of(choice), "|")))
      ->default_str(name_of(choice));
}

inline void add_values(CLI::App& command, const char* flag, NamedValues& values, const char* meaning) {
  command
      .add_option_function<std::vector<std::string>>(
          flag, [&values](const std::vector<std::string>& items) { values = read_values(items); }, meaning)
      ->allow_extra_args(false);
}

inline void add_columns(CLI::App& command, const char* flag, std::vector<std::string>& columns,
                        const char* meaning) {
  command.add_option(flag, columns, meaning)->delimiter(',')->allow_extra_args(false)->type_name("COLUMNS");
}

inline void add_flags(CLI::App& command, RunOptions& options) {
  add_values(command, "--set", options.set, "Replace a constant or fix a parameter: name=value or @file.csv");
  command.add_option("--device", options.device, "auto, cpu, cuda or cuda:N")->capture_default_str();
  command.add_option("--threads", options.threads, "CPU threads (default: all cores)");
  command.add_option("--seed", options.seed, "The seed (default: random, and recorded)")
      ->check(CLI::NonNegativeNumber.description(""));
  add_choice(command, "--solver", options.solver, "The method that solves the equations");
  add_choice(command, "--gradient", options.gradient, "The mode of automatic differentiation");
  command.add_option("--rtol", options.rtol, "The solver's relative tolerance (default 1e-6)");
  command.add_option("--atol", options.atol,
                     "Its absolute tolerance, as a fraction of each state's scale (default rtol/1000)");
  command.add_option("--dt", options.dt, "The step of verlet and kahanli6");
}

inline void add_flags(CLI::App& command, FitOptions& options) {
  add_flags(command, static_cast<RunOptions&>(options));
  add_values(command, "--init", options.init, "A starting value: name=value or @file.csv");
  command.add_flag("--csv", options.csv, "Also write any draws as draws.csv");
}

inline void add_flags(CLI::App& command, SampleOptions& options) {
  add_choice(command, "--method", options.method, "The sampler");
  command.add_option("--chains", options.chains, "Chains (default: 256 on a CPU, up to 32768 on a GPU)");
  CLI::Option* ess =
      command.add_option("--ess", options.ess, "The least effective sample size, over all chains")
          ->capture_default_str();
  command.add_option("--draws", options.draws, "Draws for each chain")->excludes(ess);
  add_flags(command, static_cast<FitOptions&>(options));
  command.add_flag("--resume", options.resume, "Go on from where this command was stopped");
  command
      .add_option("--checkpoint", options.checkpoint_seconds,
                  "The least time between checkpoints, in seconds")
      ->capture_default_str();
  if (command.get_name() == "calibrate") return;
  add_columns(command, "--by", options.by, "Fit each value of these columns apart");
}

inline void add_flags(CLI::App& command, CalibrateOptions& options) {
  command.add_option("--replicates", options.replicates, "Data sets to simulate and fit")
      ->capture_default_str();
  add_flags(command, static_cast<SampleOptions&>(options));
}

inline void add_flags(CLI::App& command, OptimizeOptions& options) {
  add_choice(command, "--objective", options.objective, "The posterior density, or the likelihood alone");
  command.add_option("--starts", options.starts, "Starting points (default: 64, and more while few agree)");
  add_flags(command, static_cast<FitOptions&>(options));
  add_columns(command, "--by", options.by, "Fit each value of these columns apart");
}

inline void add_flags(CLI::App& command, VariationalOptions& options) {
  command.add_option("--batch", options.batch,
                     "Rows, or series, in each step (default: all, but for a network on large data)");
  add_choice(command, "--family", options.family, "With or without correlations");
  add_flags(command, static_cast<FitOptions&>(options));
}

inline void add_flags(CLI::App& command, SimulateOptions& options) {
  const bool is_simulate = command.get_name() == "simulate";
  command.add_option_function<std::string>(
      "--times", [&options](const std::string& text) { options.times = read_grid(text); },
      "A grid of times, START:STOP:STEP, in place of the rows");
  command
      .add_option_function<double>(
          "--trajectories",
          [&options](double count) {
            if (count != std::floor(count)) throw InputError("--trajectories must be a whole number");
            options.trajectories = std::llround(std::clamp(count, -1e18, 1e18));
          },
          is_simulate ? "Trajectories (default: 1000, or 1 if nothing is random)"
                      : "Trajectories (default: one for each draw)")
      ->type_name("INT");
  add_flags(command, static_cast<RunOptions&>(options));
  command.add_flag("--csv", options.csv, "Also write a synthetic data set, simulated.csv")
      ->group(is_simulate ? "Options" : "");
}

}  // namespace shoal::app
