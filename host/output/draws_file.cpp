#include "host/output/draws_file.hpp"

#include <fmt/format.h>
#include <netcdf.h>
#include <netcdf_mem.h>

#include <cctype>
#include <numeric>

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

  std::vector<int> chain_and_draw(DrawShape shape) const {
    const auto counting = [](Index count) { return spread_indices(count, count); };
    return {dimension("chain", counting(shape.groups())),
            dimension("draw", counting(shape.size() / shape.groups()))};
  }

  void variable(const std::string& name, const std::vector<int>& dimensions, const double* values,
                bool is_flag = false) const {
    const std::string legal = free_name(name);
    int variable = 0;
    check(nc_def_var(id_, legal.c_str(), is_flag ? NC_BYTE : NC_DOUBLE, static_cast<int>(dimensions.size()),
                     dimensions.data(), &variable));
    if (is_flag) attribute(variable, "dtype", "bool");  // xarray's mark of a Boolean
    if (legal != name) attribute(variable, "long_name", name);
    check(nc_put_var_double(id_, variable, values));
  }

 private:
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
};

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
      rows.push_back(static_cast<long long>(schedule.table_rows[row] + 1));
      values.push_back(column[row]);
    }
    if (rows.empty()) continue;
    observed.variable(observation.name, {observed.dimension(observation.name + "_row", rows)}, values.data());
    if (!likelihood) continue;
    const Matrix by_draw = log_likelihood.middleCols(first, std::ssize(rows)).transpose();
    likelihood->variable(observation.name,
                         {draws[0], draws[1], likelihood->dimension(observation.name + "_row", rows)},
                         by_draw.data());
    first += std::ssize(rows);
  }
}

}  // namespace

void write_draws_file(const std::filesystem::path& path, const Model& model, const Schedule& schedule,
                      const Draws& draws, const Matrix& log_likelihood) {
  int file = 0;
  // It is built in memory, since HDF5 crashes at exit once a write of its own has failed.
  check(nc_create_mem("draws.nc", NC_NETCDF4, 0, &file));
  try {
    const Group parameters(file, "posterior");
    const std::vector<int> dimensions = parameters.chain_and_draw(draws.shape);
    for (Index k = 0; k < draws.variables.cols(); ++k)
      parameters.variable(draws.summary[k].variable, dimensions, draws.variables.col(k).data());
    const Group statistics(file, "sample_stats");
    const std::vector<int> own_dimensions = statistics.chain_and_draw(draws.shape);
    for (const auto& [name, values] : draws.statistics)
      statistics.variable(name, own_dimensions, values.data(), name == "diverging");
    write_observations(file, model, schedule, draws.shape, log_likelihood);
  } catch (...) {
    nc_abort(file);
    throw;
  }
  NC_memio image{};
  check(nc_close_memio(file, &image));
  const std::unique_ptr<void, decltype(&std::free)> owner(image.memory, std::free);
  write_file(path, {static_cast<const char*>(image.memory), image.size});
}

Matrix read_draws_file(const std::filesystem::path& path, const std::vector<std::string>& names) {
  const auto require = [&](int status) {
    if (status != NC_NOERR)
      throw InputError(fmt::format("{} is damaged: {}", path.string(), nc_strerror(status)));
  };
  int file = 0;
  require(nc_open(absolute(path).c_str(), NC_NOWRITE, &file));
  const std::unique_ptr<int, void (*)(const int*)> closer(&file, [](const int* id) { nc_close(*id); });
  int group = 0;
  int count = 0;
  require(nc_inq_grp_ncid(file, "posterior", &group));
  require(nc_inq_nvars(group, &count));
  std::map<std::string, Vector> variables;
  for (int variable = 0; variable < count; ++variable) {
    std::array<char, NC_MAX_NAME + 1> legal{};
    std::array<int, NC_MAX_VAR_DIMS> dimensions{};
    int rank = 0;
    require(nc_inq_var(group, variable, legal.data(), nullptr, &rank, dimensions.data(), nullptr));
    if (rank != 2) continue;
    std::string name = legal.data();
    if (std::size_t length = 0; nc_inq_attlen(group, variable, "long_name", &length) == NC_NOERR) {
      name.resize(length);
      require(nc_get_att_text(group, variable, "long_name", name.data()));
    }
    std::size_t chains = 0;
    std::size_t length = 0;
    require(nc_inq_dimlen(group, dimensions[0], &chains));
    require(nc_inq_dimlen(group, dimensions[1], &length));
    Vector& values = variables[composed(name).value_or(name)] = Vector(chains * length);
    require(nc_get_var_double(group, variable, values.data()));
  }
  Matrix draws(variables.empty() ? 0 : variables.begin()->second.size(), names.size());
  for (Index k = 0; k < draws.cols(); ++k) {
    const Vector& values = variables[composed(names[k]).value_or(names[k])];
    if (values.size() == 0 || values.size() != draws.rows())
      throw InputError(
          fmt::format("{} has no draws of '{}'; was the run's model edited?", path.string(), names[k]));
    draws.col(k) = values;
  }
  return draws;
}

}  // namespace shoal
