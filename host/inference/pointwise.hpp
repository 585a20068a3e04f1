// What a network's weights mean for the rows. The weights themselves cannot show whether chains agree, since
// units may change places and signs without changing the function.
#pragma once

#include "host/inference/simulator.hpp"

namespace shoal {

/// Each observation's log-likelihood and each report that varies, at up to 128 rows spread over the data.
class Pointwise {
 public:
  explicit Pointwise(Simulator& simulator);

  const std::vector<std::string>& names() const { return names_; }
  /// A column for each name, and a row for each row of `parameters`.
  Matrix operator()(const Matrix& parameters, const kernel::SolverSettings& solver) const;

 private:
  Simulator& simulator_;
  std::vector<std::string> names_;
  std::vector<Index> cells_;
};

}  // namespace shoal
