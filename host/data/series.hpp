// Which series each row of a table belongs to.
#pragma once

#include "host/data/table.hpp"
#include "shoal/results.hpp"

namespace shoal {

struct Grouping {
  SeriesLabels labels;  ///< In the order in which they first appear.
  std::vector<std::size_t> of_row;
};

/// Groups the rows by these columns. Without any there is one group, with no label.
Grouping group_rows(const Table& table, const std::vector<std::size_t>& columns);

}  // namespace shoal
