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
  Reals<States> stage[Stages];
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

  struct Taken {
    Real t, h, accepted, kept;
    Reals<states> y;
    Reals<states> k[Step::stages - 1];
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
  using Rows = Sensitivity<states, Step::stages>;

  static constexpr Index largest_record = 1 + (sizeof(Taken) + sizeof(Moment) + sizeof(Rows)) / sizeof(Real);
  /// A GPU reserves this much for every thread that it can hold.
  static constexpr Index capacity = [] {
    Index room = 1 << 11;
    while (room < 8 * largest_record || (width > 1 && room < 1024 * largest_record && room < 1 << 20))
      room *= 2;
    return room;
  }();

  SHOAL_INLINE explicit Tape(Real* cells) : cells_(cells) {}

  template <class Record>
  SHOAL_INLINE void push(Entry entry, const Record& record) {
    constexpr int count = sizeof record / sizeof(Real);
    if (size_ + count < limit_) {
      const Real* values = reinterpret_cast<const Real*>(&record);
      SHOAL_ROLL for (int i = 0; i < count; ++i) cell(size_ + i) = values[i];
      cell(size_ + count) = splat(static_cast<Scalar>(entry));
      end_ = size_ + count + 1;
    }
    size_ += count + 1;
  }

  SHOAL_INLINE void add_step(const Model& model, const Step& step, Real t, Real h, Mask accepted, Mask kept) {
    Taken taken{t, select(accepted, h, splat(0)), indicator(accepted), indicator(kept)};
    copy<states>(step.y, taken.y);
    for (int s = 0; s < Step::stages - 1; ++s) copy<states>(step.k[s], taken.k[s]);
    copy<Model::held_values>(model.held, taken.held);
    push(Entry::step, taken);
  }

  template <class Row>
  SHOAL_INLINE void add_moment(Entry entry, const Model& model, const Step& step, const Row& row, Real t) {
    Moment moment{t};
    copy<states>(step.y, moment.y);
    copy<states>(step.k[0], moment.slope);
    for (int i = 0; i < Model::event_columns; ++i) moment.row[i] = row[i];
    copy<Model::held_values>(model.held, moment.held);
    copy<Model::cause_values>(model.causes, moment.causes);
    push(entry, moment);
  }

  SHOAL_INLINE bool has_overflowed() const { return end_ > capacity; }
  /// Whether the last record that is left is still in memory.
  SHOAL_INLINE bool can_pop() const {
    return left_ > 0 && (!has_overflowed() || left_ - largest_record >= end_ - capacity);
  }
  SHOAL_INLINE bool is_empty() const { return left_ == 0; }
  SHOAL_INLINE bool is_next(Entry entry) const { return any(cell(left_ - 1) == static_cast<Scalar>(entry)); }

  template <class Record>
  SHOAL_INLINE void pop(Record& record) {
    constexpr int count = sizeof record / sizeof(Real);
    left_ -= count + 1;
    Real* values = reinterpret_cast<Real*>(&record);
    SHOAL_ROLL for (int i = 0; i < count; ++i) values[i] = cell(left_ + i);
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
