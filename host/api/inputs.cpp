// Reading what the command line gives as text, and listing the devices that it may name.
#include <boost/algorithm/string/replace.hpp>
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>

#include "host/backend/cpu/cpu_backend.hpp"
#include "host/backend/devices.hpp"
#include "host/data/table.hpp"
#include "host/petab/plugin.hpp"
#include "host/support/files.hpp"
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

Input read_model(const std::filesystem::path& path) { return {path.string(), read_file(path, 4'000'000)}; }

PetabProblem read_petab(const std::filesystem::path& yaml) {
  void* library = dlopen("libshoal_petab.so", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    throw Error(fmt::format(
        "cannot read PEtab problems ({}); install libSBML and yaml-cpp, and build Shoal again", dlerror()));
  PetabProblem problem;
  reinterpret_cast<decltype(&shoal_petab_read)>(dlsym(library, "shoal_petab_read"))(yaml, problem);
  return problem;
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
