// The plan of an LU factorisation without pivoting, for matrices that share one pattern.
#pragma once

#include <array>
#include <map>
#include <vector>

namespace shoal {

struct SparseLu {
  using Cell = std::pair<int, int>;  ///< Row and column.

  struct Pivot {
    int at = 0;
    std::vector<int> below;  ///< The rows, and the columns, that are eliminated later and have an entry here.
    std::vector<int> right;
  };

  /// The diagonal is added to `pattern`. Each pivot is the diagonal entry that fills in least (Markowitz,
  /// 1957).
  SparseLu(int size, const std::vector<Cell>& pattern);

  /// The slots a, b, c of each update w[a] -= w[b] * w[c] that a pivot makes.
  std::vector<std::array<int, 3>> updates(const Pivot& pivot) const;

  std::map<Cell, int> slots;  ///< Where each entry of the factors is kept.
  std::vector<Pivot> pivots;
};

}  // namespace shoal
