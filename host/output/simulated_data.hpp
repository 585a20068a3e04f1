// A synthetic data set, as a table that a fit can read, and the parameters that made it.
#pragma once

#include "host/data/schedule.hpp"
#include "host/inference/device_rows.hpp"
#include "host/inference/simulator.hpp"
#include "host/output/csv_writer.hpp"

namespace shoal {

struct SimulatedData {
  CsvWriter table;
  CsvWriter truth;

  Vector variables;  ///< Model::variables().

  void save(const std::filesystem::path& folder) const;
};

/// Throws InputError unless each observation's draws can be written as cells of a table.
void require_writable_data(const Model& model, const Schedule& schedule);

/// From the first of `tries` trajectories that is solved to its end. `source` is the table of the simulator's
/// rows, if it has one, and `set` goes into the truth.
std::optional<SimulatedData> draw_data_set(Simulator& simulator, const Origin& origin, Index tries,
                                           const Table* source, const NamedValues& set);

}  // namespace shoal
