#include "host/data/series.hpp"

#include <fmt/format.h>

#include <map>

#include "host/support/text.hpp"

namespace shoal {
namespace {

/// Each row's label. Two spellings of a number, or of a word, may or may not be meant as one.
std::vector<std::string_view> labels_in(const Table& table, std::size_t column) {
  std::map<std::string, std::string_view> spellings;
  std::vector<std::string_view> labels(table.rows());
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::string_view cell = table.cell(row, column);
    if (row > 0 && cell == labels[row - 1]) {
      labels[row] = labels[row - 1];
      continue;
    }
    if (Table::is_missing(cell))
      table.fail(
          row, fmt::format("column '{}' is missing, but every row needs its label", table.header()[column]));
    const std::optional<double> number = cell.size() < 16 ? parse_number(cell) : std::nullopt;
    labels[row] = spellings.try_emplace(number ? fmt::to_string(*number) : folded(cell), cell).first->second;
    if (labels[row] != cell && (number || composed(labels[row]) != composed(cell)))
      table.fail(row, fmt::format("column '{}' has '{}' here and '{}' above, which could be one label or "
                                  "two; write them alike, or more differently",
                                  table.header()[column], cell, labels[row]));
  }
  return labels;
}

}  // namespace

Grouping group_rows(const Table& table, const std::vector<std::size_t>& columns) {
  Grouping grouping{.of_row = std::vector<std::size_t>(table.rows())};
  if (columns.empty()) return grouping;
  grouping.labels.values.clear();
  std::vector<std::vector<std::string_view>> cells;
  for (const std::size_t column : columns) {
    grouping.labels.columns.push_back(table.header()[column]);
    cells.push_back(labels_in(table, column));
  }
  std::map<std::vector<std::string_view>, std::size_t> numbers;
  std::vector<std::string_view> key(columns.size());
  for (std::size_t row = 0; row < table.rows(); ++row) {
    for (std::size_t k = 0; k < key.size(); ++k) key[k] = cells[k][row];
    const auto [entry, is_new] = numbers.try_emplace(key, numbers.size());
    if (is_new)
      std::ranges::transform(key, grouping.labels.values.emplace_back(key.size()).begin(), printable);
    grouping.of_row[row] = entry->second;
  }
  return grouping;
}

}  // namespace shoal
