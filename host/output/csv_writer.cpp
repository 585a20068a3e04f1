#include "host/output/csv_writer.hpp"

#include <csv.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <cmath>

#include "host/data/table.hpp"
#include "host/support/files.hpp"

namespace shoal {

void CsvWriter::save(const std::filesystem::path& path) const { write_file(path, text_); }

void CsvWriter::put(double value) {
  if (!std::isnan(value)) fmt::format_to(std::back_inserter(text_), FMT_COMPILE("{}"), value);
}

void CsvWriter::put(std::string cell) {
  if (cell.find_first_of(formula_starts) == 0) cell.insert(cell.begin(), '\'');
  if (cell.find_first_of(",;\"#\r\n") == std::string::npos) {
    text_ += cell;
    return;
  }
  std::string quoted(2 * cell.size() + 2, '\0');
  text_.append(quoted.data(), csv_write(quoted.data(), quoted.size(), cell.data(), cell.size()));
}

}  // namespace shoal
