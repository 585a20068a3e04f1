// One chain's view of its memory and its tempered target.
#pragma once

#include "kernels/entry.hpp"
#include "kernels/random.hpp"
#include "kernels/samplers/arguments.hpp"

namespace shoal::kernel {

/// Products with the metric's factor L.
class Metric {
 public:
  SHOAL_INLINE explicit Metric(const MetricFactor& factor)
      : starts_(factor.row_starts.data()), entries_(factor.entries.data()), border_(factor.border) {}

  /// Entry i of L v.
  SHOAL_INLINE Real row_times(Index i, const Cells& v) const {
    Real sum{};
    each_entry(i, [&](Index j, Scalar entry) { sum += entry * v[j]; });
    return sum;
  }

  /// Adds `weight` times row i to v.
  SHOAL_INLINE void add_row(Index i, Real weight, const Cells& v) const {
    each_entry(i, [&](Index j, Scalar entry) { v.add(j, entry * weight); });
  }

  SHOAL_INLINE Scalar row_norm_squared(Index i) const {
    Scalar sum = 0;
    each_entry(i, [&](Index /*j*/, Scalar entry) { sum += entry * entry; });
    return sum;
  }

 private:
  template <class Visit>
  SHOAL_INLINE void each_entry(Index i, const Visit& visit) const {
    const Scalar* row = entries_ + starts_[i];
    const Index count = starts_[i + 1] - starts_[i];
    const Index ties = i < border_ ? 0 : border_;
    for (Index k = 0; k < ties; ++k) visit(k, row[k]);
    for (Index k = ties; k < count; ++k) visit(i + 1 - count + k, row[k]);
  }

  const Index* starts_;
  const Scalar* entries_;
  Index border_;
};

struct Chain {
  const ChainArguments& arguments;
  Item item;
  PointLayout layout = arguments.layout;
  Index dimension = layout.dimension;
  Cells current{arguments.current, item};
  Cells proposal{arguments.proposal, item};
  Cells scratch{arguments.scratch, item};
  Cells tallies{arguments.tallies, item};
  Cells momentum = scratch.from(scratch_scalars + scratch_momentum * dimension);
  Cells force = scratch.from(scratch_scalars + scratch_force * dimension);
  Cells work = scratch.from(scratch_scalars + scratch_work * dimension);
  Metric metric{arguments.metric};
  const Scalar* tuning = arguments.tuning.data();
  Int iteration = Int{} + arguments.iteration;

  SHOAL_INLINE Random random(Purpose purpose) const {
    return {arguments.seed, lane_numbers() + item.column, iteration, purpose};
  }

  SHOAL_INLINE Mask is_valid(const Cells& point) const { return point[layout.status()] == code(ok); }

  SHOAL_INLINE Real log_density(const Cells& point) const {
    const Scalar temperature = tuning[tuning_temperature];
    Real sum = temperature * point[layout.log_likelihood()] + point[layout.log_prior()];
    for (Index i = 0; i < dimension && temperature < 1; ++i)
      sum += 0.5 * (point[i] - tuning[tuning_anchors + i]) * anchor_gradient(point, i);
    return select(is_valid(point), sum, -infinity());
  }

  SHOAL_INLINE Real gradient(const Cells& point, Index i) const {
    return tuning[tuning_temperature] * point[layout.likelihood_gradient(i)] +
           point[layout.prior_gradient(i)] + anchor_gradient(point, i);
  }

  SHOAL_INLINE Real anchor_gradient(const Cells& point, Index i) const {
    const Scalar precision = (1 - tuning[tuning_temperature]) * tuning[tuning_anchors + dimension + i];
    return precision * (tuning[tuning_anchors + i] - point[i]);
  }

  /// Saves the current point as the draw whose number each lane gives.
  SHOAL_FUNCTION void save(Int draw, Mask mask) const {
    const Cells draws(arguments.draws, item);
    const Int first = draw * (draw_position + dimension);
    draws.set_at(first + Index{draw_log_density}, mask, log_density(current));
    draws.set_at(first + Index{draw_diverged}, mask, scratch[scratch_diverged]);
    draws.set_at(first + Index{draw_chain_ratio}, mask, scratch[scratch_chain_ratio]);
    draws.set_at(first + Index{draw_proposal_ratio}, mask, scratch[scratch_proposal_ratio]);
    for (Index i = 0; i < dimension; ++i) draws.set_at(first + (draw_position + i), mask, current[i]);
    scratch.set(scratch_diverged, mask, splat(0));
  }
};

}  // namespace shoal::kernel
