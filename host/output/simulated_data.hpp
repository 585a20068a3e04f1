// A synthetic data set, as a table that a fit can read, and the parameters that made it.
#pragma once

#include "host/data/schedule.hpp"
#include "host/inference/device_rows.hpp"
#include "host/output/csv_writer.hpp"

namespace shoal {

struct SimulatedData {
  CsvWriter table;
  CsvWriter truth;

  void save(const std::filesystem::path& folder) const;
};

/// Throws InputError unless each observation's draws can be written as cells of a table.
void require_writable_data(const Model& model, const Schedule& schedule);

/// `draws` has a row for each observation and a column for each row of the schedule. The cells of `source`,
/// if the schedule came from a table, are kept.
SimulatedData simulated_data(const Model& model, const Schedule& schedule, const Table* source,
                             const Vector& parameters, const NamedValues& set, const Matrix& draws);

}  // namespace shoal
