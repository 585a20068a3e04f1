// Reads the posterior back from draws.nc, with each array's elements under their own names.
#include <fmt/format.h>
#include <netcdf.h>

#include "host/output/draws_file.hpp"
#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

class DrawsReader {
 public:
  explicit DrawsReader(const std::filesystem::path& path) : path_(path) {
    require(nc_open(absolute(path).c_str(), NC_NOWRITE, &file_));
  }
  DrawsReader(const DrawsReader&) = delete;
  DrawsReader& operator=(const DrawsReader&) = delete;
  ~DrawsReader() { nc_close(file_); }

  Matrix read(const std::vector<std::string>& names) {
    std::map<std::string, Index> wanted;
    for (const std::string& name : names) wanted.emplace(composed(name).value_or(name), std::ssize(wanted));
    int count = 0;
    require(nc_inq_grp_ncid(file_, "posterior", &group_));
    require(nc_inq_nvars(group_, &count));
    Matrix draws;
    for (int variable = 0; variable < count; ++variable) {
      std::array<int, NC_MAX_VAR_DIMS> dimensions{};
      int rank = 0;
      require(nc_inq_var(group_, variable, nullptr, nullptr, &rank, dimensions.data(), nullptr));
      if (rank < 2) continue;
      const Index size = length(dimensions[0]) * length(dimensions[1]);
      if (draws.rows() == 0) draws.setConstant(size, std::ssize(names), NAN);
      if (size != draws.rows()) require(NC_EEDGE);
      const std::vector<std::string> elements =
          element_names(variable, std::span(dimensions).first(rank).subspan(2));
      Matrix values(elements.size(), size);
      require(nc_get_var_double(group_, variable, values.data()));
      for (Index k = 0; k < values.rows(); ++k)
        if (const auto found = wanted.find(composed(elements[k]).value_or(elements[k]));
            found != wanted.end())
          draws.col(found->second) = values.row(k);
    }
    if (draws.rows() == 0) require(NC_ENOTVAR);
    return draws;
  }

 private:
  void require(int status) const {
    if (status != NC_NOERR)
      throw InputError(fmt::format("{} is damaged: {}", path_.string(), nc_strerror(status)));
  }

  Index length(int dimension) const {
    std::size_t size = 0;
    require(nc_inq_dimlen(group_, dimension, &size));
    return static_cast<Index>(size);
  }

  std::vector<std::string> labels(int dimension) const {
    std::array<char, NC_MAX_NAME + 1> name{};
    int variable = 0;
    nc_type type = NC_NAT;
    require(nc_inq_dimname(group_, dimension, name.data()));
    require(nc_inq_varid(group_, name.data(), &variable));
    require(nc_inq_vartype(group_, variable, &type));
    std::vector<std::string> texts(length(dimension));
    if (type == NC_STRING) {
      std::vector<char*> cells(texts.size());
      require(nc_get_var_string(group_, variable, cells.data()));
      std::ranges::transform(cells, texts.begin(), printable);
      nc_free_string(cells.size(), cells.data());
    } else {
      std::vector<long long> numbers(texts.size());
      require(nc_get_var_longlong(group_, variable, numbers.data()));
      std::ranges::transform(numbers, texts.begin(), [](long long number) { return std::to_string(number); });
    }
    return texts;
  }

  std::vector<std::string> element_names(int variable, std::span<const int> dimensions) const {
    std::array<char, NC_MAX_NAME + 1> legal{};
    require(nc_inq_varname(group_, variable, legal.data()));
    std::vector<std::string> names{legal.data()};
    if (std::size_t size = 0; nc_inq_attlen(group_, variable, "long_name", &size) == NC_NOERR) {
      names[0].resize(size);
      require(nc_get_att_text(group_, variable, "long_name", names[0].data()));
    }
    for (std::size_t d = 0; d < dimensions.size(); ++d) {
      const std::vector<std::string> own = labels(dimensions[d]);
      std::vector<std::string> longer;
      for (const std::string& name : names)
        for (const std::string& label : own)
          longer.push_back(fmt::format("{}{}{}{}", name, d == 0 ? "[" : ",", label,
                                       d + 1 == dimensions.size() ? "]" : ""));
      names = std::move(longer);
    }
    return names;
  }

  const std::filesystem::path& path_;
  int file_ = 0;
  int group_ = 0;
};

}  // namespace

Matrix read_draws_file(const std::filesystem::path& path, const std::vector<std::string>& names) {
  return DrawsReader(path).read(names);
}

}  // namespace shoal
