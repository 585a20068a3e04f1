// What a solve leaves behind for reverse mode, in bounded memory: only its latest records are kept. A solve
// is a pure function of the parameters, so the earlier ones can be had by solving again.
#pragma once

#include "kernels/lanes.hpp"

namespace shoal::kernel {

enum class Entry { step, rows, drain, event_begins, jump, event_ends };

/// The derivatives of a step's rows by the states at its start and by each stage's slope or, without dense
/// output, by the states at its end. The rows need only the states; these sums then serve every direction.
template <int States, int Stages>
struct Sensitivity {
  Reals<States> state;
  Reals<(Stages > 0 ? States : 0)> stage[Stages > 0 ? Stages : 1];
};

template <int Count>
SHOAL_INLINE void copy(const Real* from, Real* to) {
  for (int i = 0; i < Count; ++i) to[i] = from[i];
}

template <class Model>
class Tape {
 public:
  using Step = typename Model::template Step<Model>;
  static constexpr int states = Model::states;

  /// A lane that did not take the step has zeros for its length and its stages.
  struct Taken {
    Real t, h, accepted, kept;
    Reals<states> y;
    Reals<states> k[Step::recorded_stages];
    Reals<Model::held_values> held;
  };
  /// What an event's functions were called with.
  struct Moment {
    Real t;
    Reals<states> y, slope;
    Reals<Model::event_columns> row;
    Reals<Model::held_values> held;
    Reals<Model::cause_values> causes;
  };
  /// Which states were set to zero.
  struct Drain {
    Reals<states> emptied;
  };
  using Rows = Sensitivity<states, Step::is_dense ? Step::stages : 0>;

  static constexpr Index largest_record = 1 + (sizeof(Taken) + sizeof(Moment) + sizeof(Rows)) / sizeof(Real);
  /// A GPU reserves this much for every thread that it can hold.
  static constexpr Index capacity = [] {
    Index room = width > 1 ? (64 << 20) / sizeof(Real) : 1 << 11;
    while (room < 8 * largest_record) room *= 2;
    return room;
  }();

  /// A record that begins near the ring's end runs on past it.
  static constexpr Index cells = capacity + largest_record;
  static_assert(cells * sizeof(Real) <= spare_bytes);

  SHOAL_INLINE explicit Tape(Real* memory) : cells_(memory) {}

  /// Room for the next record, or null if the way back has already passed it.
  template <class Record>
  SHOAL_INLINE Record* push(Entry entry) {
    const Index first = size_;
    size_ += sizeof(Record) / sizeof(Real) + 1;
    if (size_ > limit_) return nullptr;
    cell(size_ - 1) = splat(static_cast<Scalar>(entry));
    end_ = size_;
    return reinterpret_cast<Record*>(&cell(first));
  }

  template <class Record>
  SHOAL_INLINE void push(Entry entry, const Record& record) {
    if (Record* room = push<Record>(entry)) *room = record;
  }

  SHOAL_INLINE void add_step(const Model& model, const Step& step, Real t, Real h, Mask accepted, Mask kept) {
    Taken* taken = push<Taken>(Entry::step);
    if (taken == nullptr) return;
    taken->t = t;
    taken->h = select(accepted, h, splat(0));
    taken->accepted = indicator(accepted);
    taken->kept = indicator(kept);
    SHOAL_UNROLL_STATES
    for (int i = 0; i < states; ++i) {
      taken->y[i] = step.y[i];
      SHOAL_UNROLL
      for (int s = 0; s < Step::recorded_stages; ++s)
        taken->k[s][i] = select(kept, step.recorded_stage(s)[i], splat(0));
    }
    copy<Model::held_values>(model.held, taken->held);
  }

  template <class Row>
  SHOAL_INLINE void add_moment(Entry entry, const Model& model, const Step& step, const Row& row, Real t) {
    Moment* moment = push<Moment>(entry);
    if (moment == nullptr) return;
    moment->t = t;
    copy<states>(step.y, moment->y);
    copy<states>(step.k[0], moment->slope);
    for (int i = 0; i < Model::event_columns; ++i) moment->row[i] = row[i];
    copy<Model::held_values>(model.held, moment->held);
    copy<Model::cause_values>(model.causes, moment->causes);
  }

  SHOAL_INLINE bool has_overflowed() const { return end_ > capacity; }
  /// Whether the last record that is left is still in memory.
  SHOAL_INLINE bool can_pop() const {
    return left_ > 0 && (!has_overflowed() || left_ - 2 * largest_record >= end_ - capacity);
  }
  SHOAL_INLINE bool is_empty() const { return left_ == 0; }
  SHOAL_INLINE bool is_next(Entry entry) const { return any(cell(left_ - 1) == static_cast<Scalar>(entry)); }

  template <class Record>
  SHOAL_INLINE const Record& pop() {
    left_ -= sizeof(Record) / sizeof(Real) + 1;
    return reinterpret_cast<const Record&>(cell(left_));
  }

  SHOAL_INLINE void turn_back() { left_ = end_; }
  /// The next solve records what has not been popped yet.
  SHOAL_INLINE void rewind() {
    limit_ = left_;
    size_ = end_ = 0;
  }

 private:
  SHOAL_INLINE Real& cell(Index at) const { return cells_[at & (capacity - 1)]; }

  Real* cells_;
  Index limit_ = Index{1} << 62;
  Index size_ = 0;  ///< Of all that this solve has pushed,
  Index end_ = 0;   ///< of what it has recorded,
  Index left_ = 0;  ///< and of what is yet to be popped.
};

}  // namespace shoal::kernel
