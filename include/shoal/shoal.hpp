// Shoal's public interface: what the command does, as functions. They throw shoal::InputError for a bad
// model, data set or option, and shoal::Error for anything else. Several threads may call them at once.
#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "shoal/error.hpp"
#include "shoal/options.hpp"
#include "shoal/results.hpp"

#pragma GCC visibility push(default)
namespace shoal {

/// Reads a model and any table, or else a PEtab problem from its YAML file.
Problem read_problem(const std::filesystem::path& model, const std::filesystem::path& data = {},
                     const std::string& encoding = "");

/// Reads a file of up to 2 GB. One that is not UTF-8 needs its `encoding`, such as "windows-1252" or
/// "utf-16".
Input read_input(const std::filesystem::path& path, const std::string& encoding = "");

/// A table of columns that are in memory. Messages count its header as line 1.
Input make_table(const std::vector<DataColumn>& columns);

/// Reads `name=value` and `@file.csv` items.
NamedValues read_values(const std::vector<std::string>& items);

/// Reads START:STOP:STEP. The times include both ends.
std::vector<double> read_grid(std::string_view text);

/// What Shoal understands of a model and its data. `options.set` may give the point to evaluate.
Description check(const Problem& problem, const Options& options = {});

/// Samples the posterior and writes the run's folder, which may replace only an earlier run.
Run sample(const Problem& problem, const std::filesystem::path& folder, const SampleOptions& options = {});

/// Fits a normal approximation to the posterior, and writes a folder as `sample` does.
Run variational(const Problem& problem, const std::filesystem::path& folder,
                const VariationalOptions& options = {});

/// Finds the optima, with standard errors at the best.
Run optimize(const Problem& problem, const std::filesystem::path& folder,
             const OptimizeOptions& options = {});

/// Follows trajectories with parameters from their priors, at the rows of the data or at `options.times`.
Run simulate(const Problem& problem, const std::filesystem::path& folder,
             const SimulateOptions& options = {});

/// The same with the draws of the run in `fit`, and by default at its rows.
Run predict(const std::filesystem::path& fit, const std::optional<Input>& data,
            const std::filesystem::path& folder, const SimulateOptions& options = {});

/// Checks the sampler on data sets that are drawn from the prior at the rows of the data.
Run calibrate(const Problem& problem, const std::filesystem::path& folder,
              const CalibrateOptions& options = {});

Run read_run(const std::filesystem::path& folder);
std::vector<DrawArray> read_draws(const std::filesystem::path& folder);

/// Throws InputError unless the runs observed the same values.
std::vector<Comparison> compare(const std::vector<std::filesystem::path>& folders);

/// Writes compare.csv in a folder of its own, which may replace only an earlier run.
void save_comparison(const std::vector<Comparison>& comparison, const std::filesystem::path& folder);

/// A problem's compiled log density, for other samplers and optimisers. Copies share it.
class Density {
 public:
  /// With the device `auto` it is on the CPU.
  explicit Density(const Problem& problem, const Options& options = {});

  std::vector<std::string> parameters() const;
  /// `points` holds a value of each parameter, point after point. A point's result depends on it alone.
  Densities operator()(std::span<const double> points, bool with_gradients = true) const;

 private:
  struct Compiled;
  std::shared_ptr<Compiled> compiled_;
};

/// Under mpirun, makes later calls share their work with the other ranks, which must all make the same calls.
/// Returns whether this is the first rank, which alone saves and has the whole result. Otherwise it does
/// nothing.
bool join_ranks();
/// Waits for the other ranks. A rank that exits without it ends the job.
void leave_ranks();

std::vector<Device> devices();
std::string version();

/// What the command prints. Only the verdict is ever `coloured`, for a terminal.
std::string to_text(const Run& run, bool coloured = false);
std::string to_text(const Description& description);
std::string to_text(const std::vector<Comparison>& comparison);
std::string to_text(const std::vector<Device>& devices);
std::string to_json(const Description& description);

}  // namespace shoal
#pragma GCC visibility pop
