// Shoal's public interface: what the command does, as functions. They throw shoal::InputError for a bad
// model, data set or option, and shoal::Error for anything else.
#pragma once

#include <filesystem>

#include "shoal/error.hpp"
#include "shoal/options.hpp"
#include "shoal/results.hpp"

namespace shoal {

/// Reads a file of up to 2 GB. One that is not UTF-8 needs its `encoding`, such as "windows-1252" or
/// "utf-16".
Input read_input(const std::filesystem::path& path, const std::string& encoding = "");
/// The same, within the 4 MB that a model may have.
Input read_model(const std::filesystem::path& path);

/// Reads a problem of PEtab format 1 or 2 from its YAML file.
PetabProblem read_petab(const std::filesystem::path& yaml);

/// Reads `name=value` and `@file.csv` items.
NamedValues read_values(const std::vector<std::string>& items);

/// Reads START:STOP:STEP. The times include both ends.
std::vector<double> read_grid(std::string_view text);

/// What Shoal understands of a model and its data. `options.set` may give the point to evaluate.
Description check(const Input& model, const std::optional<Input>& data, const Options& options = {});

/// Samples the posterior and writes the run's folder, which may replace only an earlier run.
Run sample(const Input& model, const Input& data, const std::filesystem::path& folder,
           const SampleOptions& options = {});

/// Fits a normal approximation to the posterior, and writes a folder as `sample` does.
Run variational(const Input& model, const Input& data, const std::filesystem::path& folder,
                const VariationalOptions& options = {});

/// Finds the optima, with standard errors at the best.
Run optimize(const Input& model, const Input& data, const std::filesystem::path& folder,
             const OptimizeOptions& options = {});

/// Follows trajectories with parameters from their priors, at the rows of `data` or at `options.times`.
Run simulate(const Input& model, const std::optional<Input>& data, const std::filesystem::path& folder,
             const SimulateOptions& options = {});

/// The same with the draws of the run in `fit`, and by default at its rows.
Run predict(const std::filesystem::path& fit, const std::optional<Input>& data,
            const std::filesystem::path& folder, const SimulateOptions& options = {});

/// Checks the sampler on data sets that are drawn from the prior at the rows of `data`.
Run calibrate(const Input& model, const Input& data, const std::filesystem::path& folder,
              const CalibrateOptions& options = {});

/// Under mpirun, makes later calls share their work with the other ranks, which must all make the same calls.
/// Returns whether this is the first rank, which alone saves and has the whole result. Otherwise it does
/// nothing.
bool join_ranks();
/// Waits for the other ranks. A rank that exits without it ends the job.
void leave_ranks();

Run read_run(const std::filesystem::path& folder);

/// Throws InputError unless the runs observed the same values.
std::vector<Comparison> compare(const std::vector<std::filesystem::path>& folders);

/// Writes compare.csv in a folder of its own, which may replace only an earlier run.
void save_comparison(const std::vector<Comparison>& comparison, const std::filesystem::path& folder);

std::vector<Device> devices();

std::string to_json(const Description& description);

}  // namespace shoal
