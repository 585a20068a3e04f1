// Reads the posterior back from draws.nc.
#include <fmt/format.h>
#include <netcdf.h>

#include <utility>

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

  void read(const std::function<void(DrawArray&&)>& visit) {
    int count = 0;
    require(nc_inq_grp_ncid(file_, "posterior", &group_));
    require(nc_inq_nvars(group_, &count));
    std::size_t size = 0;
    for (int variable = 0; variable < count; ++variable) {
      std::array<int, NC_MAX_VAR_DIMS> dimensions{};
      int rank = 0;
      require(nc_inq_var(group_, variable, nullptr, nullptr, &rank, dimensions.data(), nullptr));
      if (rank < 2) continue;
      DrawArray array{name(variable), length(dimensions[0]), length(dimensions[1])};
      std::size_t values = array.chains * array.draws;
      if (const std::size_t before = std::exchange(size, values); before != 0 && before != size)
        require(NC_EEDGE);
      for (int d = 2; d < rank; ++d) values *= array.labels.emplace_back(labels(dimensions[d])).size();
      array.values.resize(values);
      require(nc_get_var_double(group_, variable, array.values.data()));
      visit(std::move(array));
    }
    if (size == 0) require(NC_ENOTVAR);
  }

 private:
  void require(int status) const {
    if (status != NC_NOERR)
      throw InputError(fmt::format("{} is damaged: {}", path_.string(), nc_strerror(status)));
  }

  std::size_t length(int dimension) const {
    std::size_t size = 0;
    require(nc_inq_dimlen(group_, dimension, &size));
    return size;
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

  std::string name(int variable) const {
    std::array<char, NC_MAX_NAME + 1> legal{};
    require(nc_inq_varname(group_, variable, legal.data()));
    std::string text = legal.data();
    if (std::size_t size = 0; nc_inq_attlen(group_, variable, "long_name", &size) == NC_NOERR) {
      text.resize(size);
      require(nc_get_att_text(group_, variable, "long_name", text.data()));
    }
    return text;
  }

  const std::filesystem::path& path_;
  int file_ = 0;
  int group_ = 0;
};

std::vector<std::string> element_names(const DrawArray& array) {
  std::vector<std::string> names{array.name};
  for (std::size_t d = 0; d < array.labels.size(); ++d) {
    std::vector<std::string> longer;
    for (const std::string& name : names)
      for (const std::string& label : array.labels[d])
        longer.push_back(fmt::format("{}{}{}{}", name, d == 0 ? "[" : ",", label,
                                     d + 1 == array.labels.size() ? "]" : ""));
    names = std::move(longer);
  }
  return names;
}

}  // namespace

void read_draws_file(const std::filesystem::path& path, const std::function<void(DrawArray&&)>& visit) {
  const std::scoped_lock lock(netcdf_mutex);
  DrawsReader(path).read(visit);
}

Matrix read_draws_file(const std::filesystem::path& path, const std::vector<std::string>& names) {
  std::map<std::string, Index> wanted;
  for (const std::string& name : names) wanted.emplace(composed(name).value_or(name), std::ssize(wanted));
  Matrix draws;
  read_draws_file(path, [&](const DrawArray& array) {
    const auto size = static_cast<Index>(array.chains) * static_cast<Index>(array.draws);
    if (draws.rows() == 0) draws.setConstant(size, std::ssize(names), NAN);
    const std::vector<std::string> elements = element_names(array);
    const auto values = Matrix::Map(array.values.data(), std::ssize(elements), size);
    for (Index k = 0; k < values.rows(); ++k)
      if (const auto found = wanted.find(composed(elements[k]).value_or(elements[k])); found != wanted.end())
        draws.col(found->second) = values.row(k);
  });
  return draws;
}

}  // namespace shoal
