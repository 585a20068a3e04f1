// A PEtab problem's tables, with formats 1 and 2 read into one form.
#pragma once

#include <cmath>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace shoal::petab {

/// A row's cells that are not empty, by their headings.
struct Row {
  std::map<std::string, std::string> cells;
  std::string where;  ///< "file:line".

  std::string operator[](const std::string& heading) const {
    return cells.contains(heading) ? cells.at(heading) : "";
  }
  /// These throw InputError if the cell is empty, or not a number.
  const std::string& text(const std::string& heading) const;
  double number(const std::string& heading) const;
  /// The parts between semicolons.
  std::vector<std::string> list(const std::string& heading) const;
  [[noreturn]] void fail(const std::string& cause) const;
};

struct Change {
  std::string value;
  std::string where;
};
using Changes = std::map<std::string, Change>;  ///< By target.

/// One trajectory.
struct Experiment {
  std::string name;
  bool settles = false;  ///< Whether `first` holds until a steady state, from which the trajectory starts.
  bool ends_steady = false;  ///< Whether its measurements are of the steady state that it ends in.
  double start = 0;
  Changes first;  ///< These are made before the model's initial assignments.
  std::vector<std::pair<double, Changes>> later;
};

struct Measurement {
  Row row;
  std::size_t experiment = 0;
  double time = 0;  ///< Since its experiment's start.
};

struct Tables {
  std::set<std::string> words;  ///< In the cells of all but the parameter table.
  int version = 1;
  std::filesystem::path sbml;
  std::vector<Row> parameters;
  std::vector<Row> observables;
  std::vector<Experiment> experiments;
  std::vector<Measurement> measurements;
  std::string measurement_file;
  std::vector<Row> aliases;  ///< The rows of mapping tables that give an entity of the model another name.
};

Tables read_tables(const std::filesystem::path& yaml, const std::string& encoding);

}  // namespace shoal::petab
