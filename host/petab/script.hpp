// The model and the table that a PEtab problem is translated to, as they are being written.
#pragma once

#include <map>
#include <vector>

#include "host/petab/tables.hpp"
#include "shoal/options.hpp"

namespace shoal::petab {

class Script {
 public:
  explicit Script(const Tables& tables) : tables_(tables) {}

  void add(const std::string& line) { lines_ += line + "\n"; }

  /// An expression that is `values[k]` at measurement k. What differs between them goes into a column of this
  /// name. An empty value is one that does not matter.
  std::string by_row(const std::string& column, const std::vector<std::string>& values);
  std::string by_experiment(const std::string& column,
                            const std::function<std::string(const Experiment&)>& value);

  std::string model() const { return lines_; }
  std::string table() const;

 private:
  const Tables& tables_;
  std::string lines_;
  std::map<std::string, std::vector<std::string>> columns_;
};

}  // namespace shoal::petab
