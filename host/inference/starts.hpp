// Starting points: draws from the prior at which the model can be evaluated.
#pragma once

#include "host/inference/streams.hpp"
#include "host/inference/target.hpp"

namespace shoal {

constexpr Index tempering_groups = 8;

/// The normal that stands in for each flat prior. Its precision is 0 for the other coordinates.
struct Anchors {
  Vector centre;
  Vector precision;
};

Anchors default_anchors(const Model& model);
/// Anchors that are centred on the user's starting values, and of their size.
Anchors anchors_around(const Target& target, const NamedValues& init, Streams& streams);

/// Positions drawn from the prior, but for the parameters in `given`.
Matrix draw_prior(const Target& target, Index count, const Anchors& anchors, const NamedValues& given,
                  Streams& streams);

/// `count` valid points, redrawing those that fail. The step budget is raised while it is what fails many.
/// Throws InputError, with the cause, if the model cannot be evaluated anywhere.
Points valid_prior_points(Target& target, Index count, const Anchors& anchors, const NamedValues& given,
                          Streams& streams);

/// Valid points from the prior, of which the first in each tempering group begins at the user's values. Those
/// serve for all if no other point works.
Points first_points(Target& target, Index count, const Anchors& anchors, const NamedValues& init,
                    Streams& streams);

}  // namespace shoal
