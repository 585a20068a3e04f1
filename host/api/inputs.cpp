// Reading what callers give as files, text or columns, and listing the devices that they may name.
#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <algorithm>

#include "host/backend/cpu/cpu_backend.hpp"
#include "host/backend/devices.hpp"
#include "host/data/table.hpp"
#include "host/output/csv_writer.hpp"
#include "host/petab/plugin.hpp"
#include "host/support/files.hpp"
#include "host/support/plugin.hpp"
#include "host/support/text.hpp"
#include "shoal/shoal.hpp"

namespace shoal {
namespace {

constexpr double most_grid_times = 1e7;

void add_value(NamedValues& values, std::string_view name, double value) {
  if (name.size() > 2 && name.starts_with('`') && name.ends_with('`')) name = name.substr(1, name.size() - 2);
  // The numbers of an element may have spaces between them, as they do in a model.
  const std::size_t open = name.find('[');
  std::string key(name);
  if (open != std::string::npos && name.find_first_not_of("0123456789, ]", open + 1) == std::string::npos)
    boost::replace_all(key, ", ", ",");
  values[key] = value;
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

Input read_input(const std::filesystem::path& path, const std::string& encoding) {
  return {path.string(),
          encoding.empty() ? read_file(path) : decoded(read_file(path), encoding, path.string())};
}

Problem read_problem(const std::filesystem::path& model, const std::filesystem::path& data,
                     const std::string& encoding) {
  Problem problem;
  if (model.extension() == ".yaml" || model.extension() == ".yml") {
    if (!data.empty()) throw InputError("a PEtab problem brings its own data, so give no table");
    reinterpret_cast<decltype(&shoal_petab_read)>(
        plugin_function("petab", "shoal_petab_read", "libSBML with yaml-cpp"))(model, encoding, problem);
    return problem;
  }
  if (model.extension() == ".xml" || model.extension() == ".sbml")
    throw InputError(fmt::format("{}: give the YAML file of the PEtab problem that this model belongs to",
                                 model.string()));
  if (data.extension() == ".shoal")
    throw InputError(
        fmt::format("the model comes first, and then the data: {} {}", data.string(), model.string()));
  problem.model = {model.string(), read_file(model, 4'000'000)};
  if (!data.empty()) problem.data = read_input(data, encoding);
  return problem;
}

Input make_table(const std::vector<DataColumn>& columns) {
  if (columns.empty()) throw InputError("the data have no column");
  const auto length = [](const DataColumn& column) { return column.numbers.size() + column.labels.size(); };
  CsvWriter table;
  for (const DataColumn& column : columns) {
    if (length(column) != length(columns[0]) || !(column.numbers.empty() || column.labels.empty()))
      throw InputError(fmt::format("the column '{}' has {}, but '{}' has {}", column.name,
                                   counted(length(column), "value"), columns[0].name, length(columns[0])));
    table.add(column.name);
  }
  // A row of empty cells would be skipped, and the later rows numbered wrongly.
  for (std::size_t row = 0; table.end_row(), row < length(columns[0]); ++row)
    for (const DataColumn& column : columns)
      if (column.labels.empty()) {
        std::isnan(column.numbers[row]) ? table.add("NA") : table.add(column.numbers[row]);
      } else {
        table.add(column.labels[row].empty() ? "NA" : column.labels[row]);
      }
  return {"data", table.text()};
}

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

std::vector<double> read_grid(std::string_view text) {
  const auto fail = [&](const std::string& cause) {
    throw InputError(fmt::format("--times {}: {}", text, cause));
  };
  const std::size_t first = text.find(':');
  const std::size_t last = text.rfind(':');
  const auto number = [&](std::size_t from, std::size_t to) {
    return first == last ? NAN : parse_number(trimmed(text.substr(from, to - from))).value_or(NAN);
  };
  const double start = number(0, first);
  const double stop = number(first + 1, last);
  const double step = number(last + 1, text.size());
  if (std::isnan(start + stop + step)) fail("expected three numbers, START:STOP:STEP, such as 0:10:0.1");
  if (!(step > 0) || stop < start)
    fail("the order is START:STOP:STEP, with STOP after START and a positive STEP");
  if (step > (stop - start) * (1 + 1e-9))
    fail(fmt::format("the step, {}, is larger than the span; the order is START:STOP:STEP", step));
  if ((stop - start) / step > most_grid_times)
    fail(fmt::format("there may be at most {:.0f} times", most_grid_times));

  std::vector<double> times{start};
  const double rounding = 1e-9 * step;
  for (int k = 1; start + k * step < stop - rounding; ++k) {
    // Rounding to 15 digits of the larger term makes 3 steps of 0.1 end at 0.3.
    const double unit = std::pow(10, 14 - std::floor(std::log10(std::max(std::abs(start), k * step))));
    times.push_back(unit < 1e22 ? std::round((start + k * step) * unit) / unit + 0.0 : start + k * step);
  }
  times.push_back(stop);
  return times;
}

bool join_ranks() {
  join_team();
  return team().rank == 0;
}

void leave_ranks() { team().leave(); }

std::string version() { return SHOAL_VERSION; }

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
