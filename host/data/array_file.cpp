#include "host/data/array_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "host/data/table.hpp"
#include "host/support/files.hpp"
#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal {

std::vector<double> read_array(Model& model, const syntax::Name& file, const std::vector<int>& shape) {
  const std::filesystem::path path = std::filesystem::path(model.source.name).parent_path() / file.text;
  if (file.text.find('/') != std::string::npos || !is_regular_file(path))
    model.source.fail(file.place, fmt::format("there is no file '{}' in the model's own folder", file.text));
  const Table table = Table::without_header(path.string(), model.files[file.text] = read_file(path));
  const auto rows = static_cast<int>(table.rows());
  auto columns = static_cast<int>(table.header().size());
  const auto is_missing = [](double cell) { return std::isnan(cell); };
  if (columns > 1 && std::ranges::all_of(table.numbers(columns - 1), is_missing))
    --columns;  // Lines end in a separator.
  if (shape.size() == 2 ? shape != std::vector{rows, columns}
                        : rows * columns != shape[0] || std::min(rows, columns) != 1)
    throw InputError(fmt::format(
        "{} has {} of {}, but the array ({}) is {}; the file holds only numbers, with no headings",
        path.string(), counted(rows, "row"), counted(columns, "cell"), model.source.line_of(file.place),
        fmt::join(shape, " by ")));
  std::vector<double> values(table.rows() * columns);
  for (int column = 0; column < columns; ++column) {
    const std::vector<double> cells = table.numbers(column);
    for (int row = 0; row < rows; ++row) {
      if (std::isnan(cells[row])) table.fail(row, fmt::format("column {} is missing", column + 1));
      values[row * columns + column] = cells[row];
    }
  }
  return values;
}

}  // namespace shoal
