#include "host/api/setup.hpp"

#include <fmt/format.h>

#include "host/backend/cpu/cpu_backend.hpp"
#include "host/backend/devices.hpp"
#include "host/support/files.hpp"
#include "host/support/text.hpp"
#include "shoal/shoal.hpp"

namespace shoal {
namespace {

void add_value(NamedValues& values, std::string_view name, double value) {
  if (name.size() > 2 && name.starts_with('`') && name.ends_with('`')) name = name.substr(1, name.size() - 2);
  values[std::string(name)] = value;
}

/// Rows of name and value, with or without a header.
void add_file(NamedValues& values, const std::string& path) {
  const Table table(path, read_file(path), {"name", "value"});
  const std::size_t names = table.find("name").value_or(0);
  const std::size_t numbers = table.find("value").value_or(1);
  if (table.header().size() < 2 || (table.header().size() > 2 && !table.find("value")))
    throw InputError(fmt::format("{}: expected rows of name,value", path));
  if (const auto first = parse_number(table.header()[numbers]))
    add_value(values, table.header()[names], *first);
  const std::vector<double> column = table.numbers(numbers);
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (std::isnan(column[row])) table.fail(row, "the value is missing");
    add_value(values, table.cell(row, names), column[row]);
  }
}

}  // namespace

void require_option(bool holds, std::string_view name, double value, std::string_view rule) {
  if (!holds) throw InputError(fmt::format("{} is {}, but must be {}", name, value, rule));
}

kernel::SolverSettings solver_settings(const Options& options) {
  const double rtol = options.rtol.value_or(default_rtol);
  const double atol = options.atol.value_or(rtol * default_atol_per_rtol);
  require_option(options.threads >= 0, "--threads", options.threads, "positive");
  require_option(rtol >= 1e-14 && rtol < 1, "--rtol", rtol, "at least 1e-14 and under 1");
  require_option(atol >= 0 && atol < 1, "--atol", atol,
                 "at least 0 and under 1, as a fraction of each state's scale");
  return {rtol, atol, largest_step_budget};
}

std::vector<std::string> parameter_names(const Model& model) {
  std::vector<std::string> names;
  for (const Parameter& parameter : model.parameters) names.push_back(parameter.name.text);
  return names;
}

Input read_input(const std::filesystem::path& path) { return {path.string(), read_file(path)}; }

NamedValues read_values(const std::vector<std::string>& items) {
  NamedValues values;
  for (const std::string_view item : items) {
    if (item.starts_with('@')) {
      add_file(values, std::string(item.substr(1)));
      continue;
    }
    const std::size_t equals = item.rfind('=');
    const auto value =
        equals == std::string_view::npos ? std::nullopt : parse_number(trimmed(item.substr(equals + 1)));
    if (!value || std::ranges::count(item.substr(item.rfind('`') + 1), '=') > 1)
      throw InputError(fmt::format("expected one name=number, or @file.csv, but found '{}'", item));
    add_value(values, trimmed(item.substr(0, equals)), *value);
  }
  return values;
}

std::vector<Device> devices() {
  std::vector<Device> list{{"cpu", make_cpu_backend()->description()}};
  try {
    for (int ordinal = 0, count = gpu_count(); ordinal < count; ++ordinal) {
      const std::unique_ptr<Backend> gpu = open_gpu(ordinal);
      list.push_back({gpu->name(), gpu->description()});
    }
  } catch (const Error& error) {
    list.push_back({"cuda", error.what(), false});
  }
  return list;
}

}  // namespace shoal
