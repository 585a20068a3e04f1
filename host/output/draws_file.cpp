#include "host/output/draws_file.hpp"

#include <fmt/format.h>
#include <netcdf.h>
#include <netcdf_mem.h>

#include <cctype>
#include <numeric>

#include "host/diagnostics/parallel.hpp"
#include "host/inference/streams.hpp"
#include "host/support/files.hpp"
#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

void check(int status) {
  if (status != NC_NOERR) throw Error(fmt::format("cannot write draws.nc: {}", nc_strerror(status)));
}

class Group {
 public:
  Group(int file, const char* name) {
    check(nc_def_grp(file, name, &id_));
    attribute(NC_GLOBAL, "inference_library", "shoal");
    attribute(NC_GLOBAL, "inference_library_version", SHOAL_VERSION);
  }

  /// A dimension with its coordinate variable.
  int dimension(const std::string& name, const std::vector<long long>& labels) const {
    const std::string legal = free_name(name);
    int dimension = 0;
    int variable = 0;
    check(nc_def_dim(id_, legal.c_str(), labels.size(), &dimension));
    check(nc_def_var(id_, legal.c_str(), NC_INT64, 1, &dimension, &variable));
    check(nc_put_var_longlong(id_, variable, labels.data()));
    return dimension;
  }

  /// Arrays with the same labels share a dimension. Labels that are all whole numbers are saved as numbers.
  int labelled(const std::string& name, const std::vector<std::string>& labels) {
    const auto [entry, is_new] = labelled_.try_emplace({name, labels});
    if (!is_new) return entry->second;
    std::vector<long long> numbers;
    std::vector<const char*> texts;
    for (const std::string& label : labels) {
      texts.push_back(label.c_str());
      if (const long long number = std::strtoll(label.c_str(), nullptr, 10); std::to_string(number) == label)
        numbers.push_back(number);
    }
    if (numbers.size() == labels.size()) return entry->second = dimension(name, numbers);
    const std::string legal = free_name(name);
    int variable = 0;
    check(nc_def_dim(id_, legal.c_str(), labels.size(), &entry->second));
    check(nc_def_var(id_, legal.c_str(), NC_STRING, 1, &entry->second, &variable));
    check(nc_put_var_string(id_, variable, texts.data()));
    return entry->second;
  }

  std::vector<int> chain_and_draw(DrawShape shape) const {
    const auto counting = [](Index count) { return spread_indices(count, count); };
    return {dimension("chain", counting(shape.groups())),
            dimension("draw", counting(shape.size() / shape.groups()))};
  }

  void variable(const std::string& name, const std::vector<int>& dimensions, const double* values,
                bool is_flag = false) const {
    check(nc_put_var_double(id_, define(name, dimensions, is_flag), values));
  }

  /// An array that is written in blocks along its third dimension. `block(first, count)` gives one.
  void array(const std::string& name, const std::vector<int>& dimensions,
             const std::function<Matrix(Index, Index)>& block) const {
    const int variable = define(name, dimensions, false);
    std::vector<std::size_t> counts(dimensions.size());
    std::size_t size = 1;
    for (std::size_t d = 0; d < counts.size(); size *= counts[d++])
      check(nc_inq_dimlen(id_, dimensions[d], &counts[d]));
    const std::size_t length = counts[2];
    const std::size_t step = counts[2] =
        std::clamp<std::size_t>(DrawStore::values_at_once * length / size, 1, length);
    if (step < length) check(nc_def_var_chunking(id_, variable, NC_CHUNKED, counts.data()));
    for (std::vector<std::size_t> start(counts.size()); start[2] < length; start[2] += step) {
      counts[2] = std::min(step, length - start[2]);

      check(nc_put_vara_double(id_, variable, start.data(), counts.data(),
                               block(static_cast<Index>(start[2]), static_cast<Index>(counts[2])).data()));
    }
  }

 private:
  int define(const std::string& name, const std::vector<int>& dimensions, bool is_flag) const {
    const std::string legal = free_name(name);
    int variable = 0;
    check(nc_def_var(id_, legal.c_str(), is_flag ? NC_BYTE : NC_DOUBLE, static_cast<int>(dimensions.size()),
                     dimensions.data(), &variable));
    if (is_flag) attribute(variable, "dtype", "bool");  // xarray's mark of a Boolean
    if (legal != name) attribute(variable, "long_name", name);
    return variable;
  }

  void attribute(int variable, const char* name, const std::string& text) const {
    check(nc_put_att_text(id_, variable, name, text.size(), text.data()));
  }

  /// The nearest name that NetCDF allows and that is not taken, as "chain" and "draw" are.
  std::string free_name(std::string name) const {
    std::ranges::replace_if(
        name, [](unsigned char c) { return c == '/' || c < ' ' || c == 0x7f; }, '_');
    if (std::ispunct(static_cast<unsigned char>(name[0])) != 0 || name[0] == ' ')
      name.insert(0, name[0] == '_' ? "" : "_");
    if (name.size() > 200) name = "long_name";
    for (int unused = 0; name.back() == ' ' || nc_inq_varid(id_, name.c_str(), &unused) == NC_NOERR;)
      name += '_';
    return name;
  }

  int id_ = 0;
  std::map<std::pair<std::string, std::vector<std::string>>, int> labelled_;
};

/// Cells that no variable fills are NaN. If those would be most, the labels are joined along one dimension.
void write_array(Group& group, std::vector<int> dimensions, const DrawStore& draws,
                 const std::vector<Index>& columns, const std::vector<Element>& all) {
  const Element& first = all[columns[0]];
  std::vector<std::vector<std::string>> labels(first.labels.size());
  std::vector<Index> cells(columns.size());
  Index size = 1;
  for (std::size_t d = 0; d < labels.size(); ++d) {
    std::map<std::string, Index> places;
    for (const Index column : columns) places.try_emplace(all[column].labels[d], std::ssize(places));
    // An array's own subscripts are in order, whichever of them the parameters begin with.
    for (const auto& [label, place] : places) labels[d].push_back(label);
    std::ranges::sort(labels[d], {}, [&](const std::string& label) {
      return std::pair(parse_number(label).value_or(HUGE_VAL), places[label]);
    });
    for (Index k = 0; k < std::ssize(labels[d]); ++k) places[labels[d][k]] = k;
    for (std::size_t k = 0; k < cells.size(); ++k)
      cells[k] = cells[k] * std::ssize(places) + places[all[columns[k]].labels[d]];
    size *= std::ssize(places);
  }
  std::vector<std::string> names = first.dimensions;
  if (size > 4 * std::ssize(cells)) {
    size = std::ssize(cells);
    cells = spread_indices(size, size);
    names = {fmt::to_string(fmt::join(names, ","))};
    labels = {{}};
    for (const Index column : columns)
      labels[0].push_back(fmt::to_string(fmt::join(all[column].labels, ",")));
  }
  for (std::size_t d = 0; d < labels.size(); ++d) dimensions.push_back(group.labelled(names[d], labels[d]));
  const Index inner = size / std::ssize(labels[0]);
  group.array(first.array, dimensions, [&](Index from, Index count) {
    std::vector<Index> places;
    std::vector<Index> sources;
    for (std::size_t k = 0; k < cells.size(); ++k) {
      if (cells[k] < from * inner || cells[k] >= (from + count) * inner) continue;
      places.push_back(cells[k] - from * inner);
      sources.push_back(columns[k]);
    }
    Matrix values = Matrix::Constant(count * inner, draws.shape().size(), NAN);
    values(places, Eigen::all) = draws.columns(sources).transpose();
    return values;
  });
}

void write_observations(int file, const Model& model, const Schedule& schedule, DrawShape shape,
                        const Matrix& log_likelihood) {
  const Group observed(file, "observed_data");
  std::optional<Group> likelihood;
  if (log_likelihood.rows() == shape.size() && log_likelihood.cols() > 0)
    likelihood.emplace(file, "log_likelihood");
  const std::vector<int> draws = likelihood ? likelihood->chain_and_draw(shape) : std::vector<int>{};
  Index first = 0;
  for (std::size_t k = 0; k < schedule.scored.size(); ++k) {
    const Observation& observation = model.observations[k];
    const std::vector<double> column = schedule.at_rows({observation.observed})[0];
    std::vector<long long> rows;
    std::vector<double> values;
    for (const std::size_t row : schedule.scored_rows(k)) {
      rows.push_back(static_cast<long long>(schedule.row_number(row)));
      values.push_back(column[row]);
    }
    if (rows.empty()) continue;
    observed.variable(observation.name, {observed.dimension(observation.name + "_row", rows)}, values.data());
    if (!likelihood) continue;
    likelihood->array(observation.name,
                      {draws[0], draws[1], likelihood->dimension(observation.name + "_row", rows)},
                      [&](Index from, Index count) -> Matrix {
                        return evaluated(log_likelihood.middleCols(first + from, count).transpose());
                      });
    first += std::ssize(rows);
  }
}

}  // namespace

void write_draws_file(const std::filesystem::path& path, const Draws& draws,
                      const std::vector<Element>& elements, const Observed& observed) {
  int file = 0;
  // HDF5 crashes at exit once a write of its own has failed. So a small file is built in memory, and a large
  // one only where there has just been room for it.
  const Index values = draws.shape.size() * draws.variables.width() +
                       (observed.model != nullptr ? observed.log_likelihood->size() : 0);
  const bool is_large = values > 2 * DrawStore::values_at_once;
  if (is_large) require_room(path, 10 * values);
  const std::scoped_lock lock(netcdf_mutex);
  check(is_large ? nc_create(path.c_str(), NC_NETCDF4, &file)
                 : nc_create_mem("draws.nc", NC_NETCDF4, 0, &file));
  try {
    Group parameters(file, "posterior");
    const std::vector<int> dimensions = parameters.chain_and_draw(draws.shape);
    std::map<std::string, std::vector<Index>> arrays;
    for (Index k = 0; k < draws.variables.width(); ++k) arrays[elements[k].array].push_back(k);
    for (Index k = 0; k < draws.variables.width(); ++k) {
      const std::string& array = elements[k].array;
      if (array.empty())
        parameters.variable(draws.summary[k].variable, dimensions, draws.variables.column(k).data());
      if (!array.empty() && arrays[array][0] == k)
        write_array(parameters, dimensions, draws.variables, arrays[array], elements);
    }
    const Group statistics(file, "sample_stats");
    const std::vector<int> own_dimensions = statistics.chain_and_draw(draws.shape);
    for (const auto& [name, values] : draws.statistics)
      statistics.variable(name, own_dimensions, values.data(), name == "diverging");
    if (observed.model != nullptr)
      write_observations(file, *observed.model, *observed.schedule, draws.shape, *observed.log_likelihood);
  } catch (...) {
    nc_abort(file);
    throw;
  }
  if (is_large) return check(nc_close(file));
  NC_memio image{};
  check(nc_close_memio(file, &image));
  const std::unique_ptr<void, decltype(&std::free)> owner(image.memory, std::free);
  write_file(path, {static_cast<const char*>(image.memory), image.size});
}

}  // namespace shoal
