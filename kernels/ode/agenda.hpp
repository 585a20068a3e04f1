// The events that the data give: doses, the knots of inputs, and the openings of windows.
//
// Records are in time order. But a dose's lag and duration may depend on parameters, so each lane searches
// the records that are still open for the first beginning or end after the last one that it took.
#pragma once

#include "kernels/cursor.hpp"

namespace shoal::kernel {

template <class Model>
class Agenda {
 public:
  Real time = infinity();  ///< Of the next event.
  Real order{};            ///< Its place among the rows at that time.
  /// A steady-state dose is a segment's first record. While a lane is cycling it sees that record alone, at
  /// time 0 and at every period before it.
  Scalar period = 0;
  Mask is_cycling = no_lanes();

  SHOAL_INLINE Agenda(const Records& records, Index segment)
      : values_(records.values.data()), first_(records.ranges[segment]), end_(records.ranges[segment + 1]) {
    if (first_ < end_) period = values_[first_ * Model::event_columns + event_period];
    is_cycling = splat(period) > 0.0;
  }

  SHOAL_INLINE Index size() const { return end_ - first_; }
  SHOAL_INLINE LaneRows row() const { return row_at(key_ >> 1); }
  SHOAL_INLINE Mask is_end() const { return (key_ & 1) != 0; }

  /// Marks the next event as taken.
  SHOAL_INLINE void take(Mask mask) {
    taken_time_ = select(mask, time, taken_time_);
    taken_key_ = mask ? key_ : taken_key_;
  }

  /// Whether a dose has run its whole course in this cycle, as one does in each once the train is long
  /// enough.
  SHOAL_INLINE Mask has_filled() const { return open_ > open_at_wrap_; }

  /// Moves the train of doses back by a period.
  SHOAL_INLINE void wrap(Mask mask) {
    open_ = mask ? open_ - 1 : open_;
    open_at_wrap_ = mask ? open_ : open_at_wrap_;
    taken_time_ = select(mask, splat(-wrap_rounding * period), taken_time_);
  }

  /// An event before this time belongs to the current cycle.
  SHOAL_INLINE Scalar end_of_cycle() const { return period * (1 - wrap_rounding); }

  /// Finds the next event. Gives the lanes in which a lag or duration is negative or not a number.
  SHOAL_FUNCTION Mask find(const Model& model, Mask mask) {
    Mask is_broken = no_lanes();
    if (first_ == end_) return is_broken;
    time = select(mask, infinity(), time);
    const Int last = is_cycling ? Int{} + first_ : Int{} + (end_ - 1);
    Mask live = mask;
    Mask leading = mask;
    for (Int at = open_;; at += 1) {
      const LaneRows record = row_at(at);
      const Real due = record[event_time] + smaller(to_real(at - first_), splat(0)) * period;
      live = live & (at <= last) & (due < time);
      if (!any(live)) return is_broken;
      Real lag;
      Real duration;
      model.timing(record, lag, duration);
      is_broken = is_broken | (live & !((lag >= 0.0) & (duration >= 0.0)));
      const Real begin = due + lag;
      const Mask begins = is_ahead(begin, 2 * at);
      const Mask is_open = begins | ((duration > 0.0) & is_ahead(begin + duration, 2 * at + 1));
      leading = leading & live & !is_open;
      open_ = leading ? at + 1 : open_;
      const Real next = select(begins, begin, begin + duration);
      const Mask is_sooner = live & is_open & (next < time);
      time = select(is_sooner, next, time);
      key_ = is_sooner ? (begins ? 2 * at : 2 * at + 1) : key_;
      order =
          select(is_sooner, select(begins & (lag == 0.0), record[event_order], splat(before_rows)), order);
    }
  }

 private:
  static constexpr Scalar wrap_rounding = 1e-12;

  SHOAL_INLINE LaneRows row_at(Int at) const {
    return {values_, (((at > first_) & (at < end_)) ? at : Int{} + first_) * Model::event_columns};
  }

  SHOAL_INLINE Mask is_ahead(Real when, Int key) const {
    return (when > taken_time_) | ((when == taken_time_) & (key > taken_key_));
  }

  const Scalar* values_;
  Index first_;
  Index end_;
  Int open_ = Int{} + first_;  ///< No earlier record has anything left to do.
  Int open_at_wrap_ = open_;
  Int key_{};  ///< Twice the next event's record, plus 1 if it is an infusion's end.
  Real taken_time_ = -infinity();
  Int taken_key_{};
};

}  // namespace shoal::kernel
