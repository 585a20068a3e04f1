#include "host/output/draws_file.hpp"

#include <fmt/format.h>
#include <netcdf.h>
#include <netcdf_mem.h>

#include <cctype>
#include <numeric>

#include "host/support/files.hpp"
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

void write_observations(int file, const Target& target, const Posterior& posterior,
                        const Pointwise& pointwise) {
  const Schedule& schedule = target.schedule();
  const Group observed(file, "observed_data");
  std::optional<Group> likelihood;
  if (pointwise.log_likelihood.rows() == posterior.shape.size() && pointwise.log_likelihood.cols() > 0)
    likelihood.emplace(file, "log_likelihood");
  const std::vector<int> draws =
      likelihood ? likelihood->chain_and_draw(posterior.shape) : std::vector<int>{};
  Index first = 0;
  for (std::size_t k = 0; k < schedule.scored.size(); ++k) {
    const Observation& observation = target.model().observations[k];
    const std::vector<double> column = schedule.at_rows({observation.observed})[0];
    std::vector<long long> rows;
    std::vector<double> values;
    for (const std::size_t row : scored_rows(schedule, k)) {
      rows.push_back(static_cast<long long>(schedule.table_rows[row] + 1));
      values.push_back(column[row]);
    }
    if (rows.empty()) continue;
    observed.variable(observation.name, {observed.dimension(observation.name + "_row", rows)}, values.data());
    if (!likelihood) continue;
    const Matrix by_draw = pointwise.log_likelihood.middleCols(first, std::ssize(rows)).transpose();
    likelihood->variable(observation.name,
                         {draws[0], draws[1], likelihood->dimension(observation.name + "_row", rows)},
                         by_draw.data());
    first += std::ssize(rows);
  }
}

}  // namespace

void write_draws_file(const std::filesystem::path& path, const Target& target, const Posterior& posterior,
                      const Pointwise& pointwise) {
  int file = 0;
  // It is built in memory, since HDF5 crashes at exit once a write of its own has failed.
  check(nc_create_mem("draws.nc", NC_NETCDF4, 0, &file));
  try {
    const Group parameters(file, "posterior");
    const std::vector<int> dimensions = parameters.chain_and_draw(posterior.shape);
    for (Index k = 0; k < posterior.variables.cols(); ++k)
      parameters.variable(posterior.summary[k].variable, dimensions, posterior.variables.col(k).data());
    const Group statistics(file, "sample_stats");
    const std::vector<int> own_dimensions = statistics.chain_and_draw(posterior.shape);
    statistics.variable("lp", own_dimensions, posterior.draws.col(kernel::draw_log_density).data());
    statistics.variable("diverging", own_dimensions, posterior.draws.col(kernel::draw_diverged).data(), true);
    write_observations(file, target, posterior, pointwise);
  } catch (...) {
    nc_abort(file);
    throw;
  }
  NC_memio image{};
  check(nc_close_memio(file, &image));
  const std::unique_ptr<void, decltype(&std::free)> owner(image.memory, std::free);
  write_file(path, {static_cast<const char*>(image.memory), image.size});
}

}  // namespace shoal
