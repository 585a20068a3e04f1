// report.html: the verdict, and then the pictures that let a reader check it.
#pragma once

#include "host/inference/draws.hpp"
#include "host/inference/simulator.hpp"
#include "shoal/results.hpp"

namespace shoal {

constexpr std::size_t most_fit_plots = 24;

/// The parts of a report that need more than the Run, as HTML.
struct Pictures {
  std::string fit;  ///< Plots, as is the next.
  std::string residuals;
  std::size_t fit_plots = 0;  ///< Shown or not.
  std::string bands;          ///< Whole sections, as is the next.
  std::string draws;
};

/// The data over the bands in `run`, in at most `most` plots, and the other bands. `origin` gives the fitted
/// values.
Pictures picture_rows(Simulator& simulator, const Origin& origin, const Run& run,
                      std::size_t most = most_fit_plots, const std::string& group = "");

/// Each parameter's distribution over its prior, their pairs, and the chains' ranks.
std::string picture_draws(const Model& model, const Schedule& schedule, const Draws& draws, bool has_chains);

/// `ranks` has a column for each of the run's tests.
std::string picture_ranks(const Run& run, const Matrix& ranks);

std::string report_page(const Run& run, const Source& model, const Pictures& pictures);
std::string comparison_page(const std::vector<Comparison>& comparison);

}  // namespace shoal
