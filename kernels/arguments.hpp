// What the host and every kernel agree on: device memory, the grid of work items, and a chain's point.
// A kernel takes one struct of 8-byte fields, so that both compilers lay it out alike.
#pragma once

#include "kernels/portable.hpp"

namespace shoal {
class Backend;
}

namespace shoal::kernel {

/// A range of device memory. Only a backend can make one, and only a kernel can read through it.
template <class T>
class Span {
 public:
  Span() = default;

#ifdef SHOAL_KERNEL
  SHOAL_INLINE T* data() const { return data_; }
  SHOAL_INLINE T& operator[](Index i) const { return data_[i]; }
#else
  Span subspan(Index first, Index count) const { return {data_ + first, count}; }
#endif
  SHOAL_INLINE Index size() const { return size_; }

 private:
  friend class shoal::Backend;
  SHOAL_INLINE Span(T* data, Index size) : data_(data), size_(size) {}

  T* data_ = nullptr;
  Index size_ = 0;
};

/// Rows of numbers with a column for each chain, so neighbouring lanes read neighbouring
/// addresses.
struct Rows {
  Span<Scalar> values;
  Index stride = 0;
};

/// The work items of a launch. A segment is one series or a tile of rows.
/// `chains` is a multiple of the lane width.
struct Grid {
  Index chains = 0;
  Index segments = 1;

  Index rank = 0;  ///< Of this process, among those that share the chains.
  Index ranks = 1;

  /// Chains are dealt out a warp at a time.
  SHOAL_INLINE bool is_own(Index chain) const { return ranks == 1 || chain / 32 % ranks == rank; }
};

/// One launch on behalf of many fits. Each has `segments` of the grid's, and its own struct in `list`.
struct SharedArguments {
  Grid grid;
  Index segments = 1;
  Span<Word> list;
};

/// Why a density has no value. `stiff` only passes a solve from one method to another.
enum Status {
  ok,
  too_many_steps,
  step_underflow,
  chatter,
  no_steady_state,
  undefined_density,
  zero_density,
  stiff,
  skipped
};

/// The rows that describe a point, for a model of `dimension` parameters.
struct PointLayout {
  Index dimension = 0;

  SHOAL_INLINE static Index position(Index i) { return i; }
  SHOAL_INLINE Index likelihood_gradient(Index i) const { return dimension + i; }
  SHOAL_INLINE Index prior_gradient(Index i) const { return 2 * dimension + i; }
  SHOAL_INLINE Index log_likelihood() const { return 3 * dimension; }
  SHOAL_INLINE Index log_prior() const { return 3 * dimension + 1; }
  SHOAL_INLINE Index status() const { return 3 * dimension + 2; }
  SHOAL_INLINE Index steps() const { return 3 * dimension + 3; }
  SHOAL_INLINE Index rows() const { return 3 * dimension + 4; }
};

struct SolverSettings {
  Scalar rtol = 0;
  Scalar atol = 0;  ///< As a fraction of each state's own scale.
  Scalar step_budget = 0;
  Scalar step_size = 0;  ///< Of the methods that do not choose their own.
};

/// A table whose records are shared out among the segments.
struct Records {
  Span<Index> ranges;   ///< Where each segment's records begin, and where the last ends.
  Span<Scalar> values;  ///< Record after record, each with its time since the start first.
};

/// The first columns of an event's record. Only a steady-state dose has a period.
enum EventColumn { event_time, event_order, event_period };
/// A row's column after its time. Rows and events at one time are taken by increasing order, from 0.
constexpr int row_order = 1;
constexpr Scalar before_rows = -1;

/// What sets off an event: these, then each `when`, then each switch.
enum Cause { cause_begin, cause_end, cause_wrap, first_when };

/// Which solves a launch takes on, when two methods share them.
enum Share : Index { all_solves, until_stiff, only_stiff };

/// What the host computes from the data for a model's kernels.
struct SegmentData {
  Records rows;            ///< Model::columns numbers each.
  Records events;          ///< Model::event_columns numbers each.
  Span<Index> places;      ///< For each segment, the coordinates that fill its own slots.
  Span<Scalar> constants;  ///< Model::constants numbers a segment.
};

/// For scouts: the share of the time span to fit, and a budget below the common one.
enum LimitRow { limit_horizon, limit_steps, limit_rows };

/// The rows that one segment leaves in the workspace, to be summed over segments.
enum PartialRow { partial_likelihood, partial_status, partial_steps, partial_gradient };

/// A segment with slots of its own adds their log prior, and then its gradient, after the likelihood's.
SHOAL_INLINE constexpr Index partial_rows(Index shared_slots, Index slots) {
  return partial_gradient + slots + (slots > shared_slots ? 1 + slots : 0);
}

/// The part of the data to score: one in `every` of a regression's rows, or of the solves, from `first` on.
struct Minibatch {
  Index every = 1;
  Index first = 0;
};

/// The model's kernels fill in every point whose status is `ok`, and leave the others as they are.
struct EvaluateArguments {
  Grid grid;
  PointLayout layout;
  Rows points;
  Rows workspace;
  Rows limits;  ///< If not empty, each chain's own LimitRows.
  SegmentData data;
  SolverSettings solver;
  Share share = all_solves;
  Minibatch minibatch;
};

/// How many more values a simulated row gives for each observation: its log density, and then its mean and
/// variance. The densities of all observations come first.
enum Extras { no_extras = 0, with_densities = 1, with_moments = 3 };

struct SimulateArguments {
  Grid grid;
  Rows positions;  ///< The parameters as written, then the reports that do not vary.
  Rows outputs;  ///< For each row: the states, the reports that vary, a draw of each observation, the extras.
  Rows statuses;  ///< For each segment of the grid.
  SegmentData data;
  SolverSettings solver;
  Share share = all_solves;
  Word seed = 0;
  Index draws_prior = 0;
  Index first_trajectory = 0;
  Index first_segment = 0;
  Index first_row = 0;
  Index end_row = 0;
  Index extras = no_extras;
};

/// A band has a window around each of its quantiles. Its bounds are a centre that is taken from the values
/// before they are summed, and then each window's ends.
constexpr int sift_windows = 3;
constexpr int bounds_per_band = 1 + 2 * sift_windows;
/// `sift_below` counts, for each window, the values that are not above its lower end.
enum SiftRow {
  sift_count,
  sift_sum,
  sift_squares,
  sift_kept,
  sift_below,
  sift_rows = sift_below + sift_windows
};

struct SiftArguments {
  Grid grid;  ///< A segment is a band.
  Rows values;
  Span<Index> sources;  ///< Each band's row of `values`.
  Span<Scalar> bounds;
  Rows sums;
  Span<Scalar>
      pockets;  ///< The values inside a window: `capacity` a lane, with infinity in the spare places.
  Index capacity = 0;
  Index count = 0;
  Index is_first = 0;  ///< Whether the sums and pockets start afresh.
};

}  // namespace shoal::kernel
