// The shoal command: turns arguments into calls of the public interface, and results into an exit status.
#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "apps/flags.hpp"
#include "apps/progress_bar.hpp"
#include "shoal/shoal.hpp"

namespace shoal::app {
namespace {

enum ExitStatus { trustworthy = 0, other_failure = 1, bad_input = 2, not_trustworthy = 3 };

volatile std::sig_atomic_t was_signalled = 0;

/// The first Ctrl-C or SIGTERM asks the run to save and stop, and a second ends it at once.
void stop_on_signals(SampleOptions& options) {
  struct sigaction action {};
  action.sa_handler = [](int) { was_signalled = 1; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  options.should_stop = [] { return was_signalled != 0; };
}

class Shell {
 public:
  Shell() {
    app_.set_version_flag("--version", "shoal " + version());
    app_.require_subcommand(1);
    app_.footer(
        "Example: shoal sample lynx_hare.shoal lynx_hare.csv\n'shoal COMMAND --help' gives a command's "
        "options.");
    add_check();
    add_fit("sample", "Sample the posterior", "lynx_hare.shoal lynx_hare.csv --seed 1", sampling_, sample);
    add_simulate();
    add_fit("optimize", "Find the best-fitting parameters, with standard errors",
            "decay.shoal decay.csv --objective mle", optimizing_, optimize);
    add_fit("variational", "Approximate the posterior by a normal distribution",
            "lynx_hare.shoal lynx_hare.csv", approximating_, variational);
    add_predict();
    add_compare();
    add_fit("calibrate", "Check the sampler on data simulated from the prior",
            "lynx_hare.shoal lynx_hare.csv", calibrating_, calibrate);
    CLI::App& summary = add("summary", "Print a saved run's results again", "lynx_hare.run",
                            [&] { show(read_run(source_)); });
    summary.add_option("RUN", source_, "The run's folder")->required();
    add("devices", "List the CPU and any GPUs", "", [] { fmt::print("{}", to_text(devices())); });
  }

  int run(int count, char** words) {
    std::vector<std::string> commands;
    for (const CLI::App* command : app_.get_subcommands({})) commands.push_back(command->get_name());
    if (count > 1 && words[1][0] != '-' && std::ranges::count(commands, words[1]) == 0)
      throw InputError(
          fmt::format("there is no command '{}'; the commands are {}", words[1], fmt::join(commands, ", ")));
    try {
      app_.parse(count, words);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? trustworthy : bad_input;
    }
    return status_;
  }

 private:
  CLI::App& add(const char* name, const char* purpose, const char* example,
                const std::function<void()>& action) {
    CLI::App& command = *app_.add_subcommand(name, purpose);
    command.footer(fmt::format("Example: shoal {}{}{}", name, *example != '\0' ? " " : "", example));
    return *command.callback(action);
  }

  void add_inputs(CLI::App& command) {
    command.add_option("MODEL", source_, "The model file, or a PEtab problem's YAML file")->required();
    command.add_option("DATA", data_, "The table of data");
    add_encoding(command);
    command.add_flag("--quiet", quiet_, "Show no progress");
  }

  void add_encoding(CLI::App& command) {
    command.add_option("--encoding", encoding_,
                       "That of the data, if it is not UTF-8: windows-1252, utf-16, ...");
  }

  void add_output(CLI::App& command, const char* by_default) {
    command.add_option("-o,--output", folder_, fmt::format("The folder to write (default: {})", by_default));
  }

  Problem problem() const { return read_problem(source_, data_, encoding_); }

  std::optional<Input> data() const {
    return data_.empty() ? std::nullopt : std::optional(read_input(data_, encoding_));
  }

  void show(const Run& run) {
    const char* no_colour = std::getenv("NO_COLOR");
    fmt::print("{}",
               to_text(run, isatty(STDOUT_FILENO) != 0 && (no_colour == nullptr || *no_colour == '\0')));
    status_ = run.converged() ? trustworthy : not_trustworthy;
  }

  /// Runs `action` under a progress bar, and shows what it saved.
  void show_work(RunOptions& options, const char* suffix, const std::function<Run()>& action) {
    const std::filesystem::path source = absolute(source_).lexically_normal();
    if (folder_.empty())
      folder_ = (source.has_filename() ? source : source.parent_path()).stem().string() + suffix;
    show([&] {
      ProgressBar bar(quiet_);
      options.progress = [&](const std::string& stage, double share) { bar.show(stage, share); };
      return action();
    }());
    fmt::print("Saved in {}\n", folder_);
  }

  void add_check() {
    CLI::App& command = add("check", "Show what Shoal understands of a model and its data",
                            "decay.shoal decay.csv --set k=0.3 --set sigma=0.1 --json", [&] {
                              const Description description = check(problem(), checking_);
                              fmt::print("{}", json_ ? to_json(description) + "\n" : to_text(description));
                              if (description.evaluation && !description.evaluation->failure.empty())
                                throw InputError(description.evaluation->failure);
                            });
    add_inputs(command);
    add_flags(command, checking_);
    command.add_flag("--json", json_, "Print JSON");
  }

  template <class Options, class Fit>
  void add_fit(const char* name, const char* purpose, const char* example, Options& options, Fit* fit) {
    CLI::App& command = add(name, purpose, example, [&, fit] {
      if constexpr (std::is_base_of_v<SampleOptions, Options>) stop_on_signals(options);
      show_work(options, ".run", [&] { return fit(problem(), folder_, options); });
    });
    add_inputs(command);
    add_output(command, "./NAME.run for NAME.shoal");
    add_flags(command, options);
  }

  void add_simulate() {
    CLI::App& command = add(
        "simulate", "Follow trajectories with parameters drawn from their priors",
        "lotka_volterra.shoal --times 0:10:0.1",
        [&] { show_work(simulating_, ".run", [&] { return simulate(problem(), folder_, simulating_); }); });
    add_inputs(command);
    add_output(command, "./NAME.run for NAME.shoal");
    add_flags(command, simulating_);
  }

  void add_predict() {
    CLI::App& command = add("predict", "Predict from a fit, at its rows, new rows or a grid of times",
                            "lynx_hare.run --times 1900:1930:0.5", [&] {
                              show_work(simulating_, ".predict.run",
                                        [&] { return predict(source_, data(), folder_, simulating_); });
                            });
    command.add_option("RUN", source_, "A run of sample or variational")->required();
    command.add_option("DATA", data_, "New rows (default: the fitted ones)");
    add_encoding(command);
    command.add_flag("--quiet", quiet_, "Show no progress");
    add_output(command, "./NAME.predict.run for NAME.run");
    add_flags(command, simulating_);
    add_columns(command, "--new", simulating_.fresh,
                "Draw these columns' parameters anew, as for new subjects");
  }

  void add_compare() {
    CLI::App& command = add(
        "compare", "Compare runs on the same data, by evidence and leave-one-out prediction",
        "linear.run saturating.run", [&] {
          const std::vector<Comparison> comparison = compare(runs_);
          if (folder_.empty()) folder_ = "compare.run";
          save_comparison(comparison, folder_);
          fmt::print("{}Saved in {}\n", to_text(comparison), folder_);
          if (!std::ranges::all_of(comparison, [](const Comparison& row) { return row.problems.empty(); }))
            status_ = not_trustworthy;
        });
    command.add_option("RUN", runs_, "The runs' folders")->required();
    command.add_flag("--quiet", quiet_, "Show no progress");
    add_output(command, "./compare.run");
  }

  CLI::App app_{"Bayesian inference for differential-equation models", "shoal"};
  std::filesystem::path source_;  ///< The model or the run.
  std::string data_;
  std::string encoding_;
  std::string folder_;
  std::vector<std::filesystem::path> runs_;
  RunOptions checking_;
  SampleOptions sampling_;
  CalibrateOptions calibrating_;
  OptimizeOptions optimizing_;
  VariationalOptions approximating_;
  SimulateOptions simulating_;
  bool json_ = false;
  bool quiet_ = false;
  ExitStatus status_ = trustworthy;
};

}  // namespace
}  // namespace shoal::app

int main(int count, char** words) {
  // Large arrays come and go by the dozen, and fresh pages for each would take as long as filling them.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 29);
  bool is_first_rank = true;
  try {
    is_first_rank = shoal::join_ranks();
    if (!is_first_rank && std::freopen("/dev/null", "w", stdout) == nullptr) return shoal::app::other_failure;
    const int status = shoal::app::Shell().run(count, words);
    std::fflush(stdout);
    shoal::leave_ranks();
    return is_first_rank ? status : 0;
  } catch (const std::exception& error) {
    // If the first rank has the same error, its exit ends the job before this one repeats it.
    if (!is_first_rank) std::this_thread::sleep_for(std::chrono::seconds(3));
    std::fflush(stdout);
    const bool lacks_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
    std::fprintf(stderr, "%s\n",
                 lacks_memory ? "Out of memory. Ask for fewer --chains, or use fewer rows or parameters."
                              : error.what());
    return dynamic_cast<const shoal::InputError*>(&error) != nullptr ? shoal::app::bad_input
                                                                     : shoal::app::other_failure;
  }
}
