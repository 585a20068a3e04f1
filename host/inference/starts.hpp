// Starting points: draws from the prior at which the model can be evaluated.
#pragma once

#include "host/inference/streams.hpp"
#include "host/inference/target.hpp"

namespace shoal {

/// The normal that stands in for each flat prior. Its precision is 0 for the other coordinates.
struct Anchors {
  Vector centre;
  Vector precision;
};

Anchors default_anchors(const Model& model);

/// Positions drawn from the prior, but for the parameters in `given`.
Matrix draw_prior(const Target& target, Index count, const Anchors& anchors, const NamedValues& given,
                  Streams& streams);

/// `count` valid points, redrawing those that fail. The step budget is raised while it is what fails many.
/// Throws InputError, with the cause, if the model cannot be evaluated anywhere.
Points valid_prior_points(Target& target, Index count, const Anchors& anchors, const NamedValues& given,
                          Streams& streams);

/// Why the model failed at `points`, none of which is valid, and what to try.
std::string explain_failure(Target& target, const Points& points);

}  // namespace shoal
