// Many independent fits in one run, shared among threads and ranks.
#pragma once

#include "host/api/fit.hpp"

namespace shoal {

/// What a run keeps of one of its fits.
struct FitRecord {
  std::size_t number = 0;
  std::vector<VariableSummary> summary;
  std::vector<PointEstimate> estimates;
  std::vector<Curve> bands;
  SeriesLabels series;
  std::vector<std::string> problems;
  bool is_refused = false;  ///< Its one problem is an InputError.
  Estimate log_evidence;
  Cost warmup;
  Cost sampling;
  std::vector<Element> elements;
  std::vector<double> values;  ///< Draws, variable after variable, or ranks.
  std::string plots;           ///< Of its data, if it is among the first.
};

/// Calls `fit(part, record)` for each of `count` records, with a Work of the same model that has a device of
/// its own. Gives the records in order, to the first rank alone, and adds their costs to the whole's.
std::vector<FitRecord> fit_each(Work& whole, std::size_t count,
                                const std::function<void(Work&, FitRecord&)>& fit);

/// `sample --by` and `optimize --by`.
template <class Options>
Run fit_groups(Command command, const Problem& problem, const std::filesystem::path& folder,
               const Options& options);

}  // namespace shoal
