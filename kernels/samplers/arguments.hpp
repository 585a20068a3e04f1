// The arguments of the sampler kernels, which know nothing of the model but its dimension.
#pragma once

#include "kernels/arguments.hpp"

namespace shoal::kernel {

/// A lower-triangular L with L L' the metric. Row i holds the entries from row_starts[i] up to
/// row_starts[i + 1], ending on the diagonal, so one form serves diagonal, dense and block metrics. A row
/// past the `border` begins with an entry for each coordinate before that, which ties a group to the
/// population.
struct MetricFactor {
  Span<Index> row_starts;
  Span<Scalar> entries;
  Index border = 0;
};

/// The tuning: these, then each coordinate's anchor, then each anchor's precision. An anchor is the
/// normal that stands in for a flat prior while tempering.
enum TuningEntry { tuning_temperature, tuning_step_size, tuning_anchors };

/// A Student-t component of the jump proposal: these, then its mean, then the rows of its Cholesky factor.
enum ComponentEntry { component_cumulative_weight, component_log_scale, component_half_df, component_mean };

/// What a chain has counted since the host last cleared it.
enum TallyRow {
  tally_evaluations,
  tally_moves,
  tally_acceptance,
  tally_jumps,
  tally_jump_acceptance,
  tally_divergences,
  tally_too_many_steps,
  tally_step_underflow,
  tally_chatter,
  tally_no_steady_state,
  tally_undefined_density,
  tally_deepest_trees,
  tally_rows
};

/// The failures are tallied in the order of their statuses.
SHOAL_INLINE constexpr TallyRow tally_of(Status failure) {
  return static_cast<TallyRow>(tally_too_many_steps + (failure - too_many_steps));
}

/// A saved draw: these, then the position. The ratios are of the density to the jump proposal's, at the
/// chain and at its proposal.
enum DrawRow { draw_log_density, draw_diverged, draw_chain_ratio, draw_proposal_ratio, draw_position };

/// A chain's working rows: these, then `scratch_vectors` vectors of the model's dimension.
enum ScratchRow {
  scratch_step,
  scratch_energy,
  scratch_acceptance,
  scratch_diverged,
  scratch_chain_ratio,
  scratch_proposal_ratio,
  scratch_scalars
};
enum ScratchVector { scratch_momentum, scratch_force, scratch_work, scratch_vectors };

/// A NUTS chain's rows: these, then `tree_vectors` vectors, then its candidate point.
enum TreeRow {
  tree_phase,
  tree_iteration,
  tree_depth,
  tree_leaves,
  tree_log_weight,
  tree_branch_log_weight,
  tree_acceptance,
  tree_leapfrogs,
  tree_scalars
};
enum TreePhase { phase_idle, phase_jumping, phase_building };
constexpr int deepest_tree = 10;
enum TreeVector {
  tree_far_position,
  tree_far_momentum,
  tree_far_force,
  tree_momentum_sum,
  tree_branch_momentum_sum,
  tree_checkpoints,
  tree_vectors = tree_checkpoints + 2 * deepest_tree
};

struct ChainArguments {
  Grid grid;
  PointLayout layout;
  Rows current;
  Rows proposal;
  Rows scratch;
  Rows tallies;
  Rows draws;  ///< Where iterations are saved, if anywhere.
  Rows tree;
  MetricFactor metric;
  Span<Scalar> walls;  ///< Each coordinate's lower and upper wall, or empty.
  Span<Scalar> tuning;
  Span<Scalar> components;
  Word seed = 0;
  Index iteration = 0;
  Index uses_gradient = 1;
  Index draw = 0;      ///< The number of the draw to save; for NUTS, how many iterations to make.
  Index thinning = 1;  ///< NUTS iterations for each draw.
};

}  // namespace shoal::kernel
