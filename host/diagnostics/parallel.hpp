// Filling large matrices on all threads. Fresh pages cost as much as the copying, so both are shared out.
#pragma once

#include <Eigen/Core>
#include <oneapi/tbb/parallel_for.h>

namespace shoal {

/// Calls `body(first, count)` on stretches of `total` items, each of which is `size` numbers' work.
template <class Body>
void in_stretches(Eigen::Index total, Eigen::Index size, const Body& body) {
  const Eigen::Index step = 1 + (1 << 15) / (size + 1);
  const auto stretch = [&](Eigen::Index first) { body(first, std::min(step, total - first)); };
  total <= step ? stretch(0) : tbb::parallel_for(Eigen::Index{0}, total, step, stretch);
}

template <class Expression>
Eigen::MatrixXd evaluated(const Expression& values) {
  Eigen::MatrixXd result(values.rows(), values.cols());
  in_stretches(values.cols(), values.rows(), [&](Eigen::Index first, Eigen::Index count) {
    result.middleCols(first, count) = values.middleCols(first, count);
  });
  return result;
}

}  // namespace shoal
