// NONMEM's event records: which rows are doses, and where each series starts afresh.
#pragma once

#include "host/data/schedule.hpp"

namespace shoal {

struct Dose {
  std::size_t row = 0;
  std::size_t target = 0;  ///< Among the model's statements.
  double time = 0;
  double amount = 0;
  double rate = 0;  ///< 0, a rate, `modelled_rate` or `modelled_duration`.
  double interval = 0;
  double additional = 0;
};

/// A stretch of a series that is solved from the initial values: its first, and one from each reset or
/// steady-state dose.
struct Occasion {
  std::size_t series = 0;
  std::size_t era = 0;  ///< Shared by the occasions of a series between which time does not fall.
  double start = 0;
  double end = HUGE_VAL;   ///< The start of the next in its era.
  bool is_steady = false;  ///< It starts with its first dose at steady state.
  std::vector<Dose> doses;
};

struct Dosing {
  std::vector<Occasion> occasions;  ///< The first of each series comes first.
  std::vector<std::size_t> occasion_of_row;
  std::vector<bool> is_observable;
};

/// `rows` is the whole table, in its own order. Without a `dose` statement each series is one occasion.
Dosing read_dosing(const Model& model, const Table& table, const Schedule& rows);

}  // namespace shoal
