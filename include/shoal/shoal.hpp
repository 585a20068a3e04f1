// Shoal's public interface: what the command does, as functions. They throw shoal::InputError for a bad
// model, data set or option, and shoal::Error for anything else.
#pragma once

#include <filesystem>

#include "shoal/error.hpp"
#include "shoal/options.hpp"
#include "shoal/results.hpp"

namespace shoal {

Input read_input(const std::filesystem::path& path);

/// Reads `name=value` and `@file.csv` items.
NamedValues read_values(const std::vector<std::string>& items);

/// What Shoal understands of a model and its data. `options.set` may give the point to evaluate.
Description check(const Input& model, const std::optional<Input>& data, const Options& options = {});

/// Samples the posterior and writes the run's folder, which may replace only an earlier run.
Run sample(const Input& model, const Input& data, const std::filesystem::path& folder,
           const SampleOptions& options = {});

Run read_run(const std::filesystem::path& folder);

/// Throws InputError unless the runs observed the same values.
std::vector<Comparison> compare(const std::vector<std::filesystem::path>& folders);

/// Writes compare.csv in a folder of its own, which may replace only an earlier run.
void save_comparison(const std::vector<Comparison>& comparison, const std::filesystem::path& folder);

std::vector<Device> devices();

std::string to_json(const Description& description);

}  // namespace shoal
