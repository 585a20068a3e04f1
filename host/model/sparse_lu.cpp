#include "host/model/sparse_lu.hpp"

#include <algorithm>
#include <set>

namespace shoal {

SparseLu::SparseLu(int size, const std::vector<Cell>& pattern) {
  // The entries off the diagonal that are left in each row and column.
  std::vector<std::set<int>> rows(size);
  std::vector<std::set<int>> columns(size);
  const auto add = [&](int row, int column) {
    slots.try_emplace({row, column}, static_cast<int>(slots.size()));
    if (row == column) return;
    rows[row].insert(column);
    columns[column].insert(row);
  };
  std::set<int> left;
  for (int i = 0; i < size; ++i) add(*left.insert(i).first, i);
  for (const auto& [row, column] : pattern) add(row, column);

  while (!left.empty()) {
    const int at =
        *std::ranges::min_element(left, {}, [&](int i) { return rows[i].size() * columns[i].size(); });
    left.erase(at);
    const Pivot& pivot = pivots.emplace_back(
        Pivot{at, {columns[at].begin(), columns[at].end()}, {rows[at].begin(), rows[at].end()}});
    for (const int row : pivot.below) rows[row].erase(at);
    for (const int column : pivot.right) columns[column].erase(at);
    for (const int row : pivot.below)
      for (const int column : pivot.right) add(row, column);
  }
}

std::vector<std::array<int, 3>> SparseLu::updates(const Pivot& pivot) const {
  std::vector<std::array<int, 3>> list;
  for (const int row : pivot.below)
    for (const int column : pivot.right)
      list.push_back({slots.at({row, column}), slots.at({row, pivot.at}), slots.at({pivot.at, column})});
  return list;
}

}  // namespace shoal
