// What an ensemble says to the user: its bands, how well they predict, and what went wrong.
#pragma once

#include "host/inference/ensemble.hpp"

namespace shoal {

std::vector<Curve> curves_of(const Simulator& simulator, const Ensemble& ensemble);

std::vector<VariableSummary> summary_of(const Model& model, const Ensemble& ensemble);

/// Adds the failed solves to the run's problems, and says which values were left out of the bands.
void judge_ensemble(const Simulator& simulator, const Ensemble& ensemble, Run& run);

/// One for each observation that applies at some row. The ensemble must have moments.
std::vector<Prediction> predictions_of(const Simulator& simulator, const Ensemble& ensemble);

/// What a prediction's errors say of the model, if anything.
std::optional<std::string> sign_of_misfit(const Prediction& prediction);

}  // namespace shoal
