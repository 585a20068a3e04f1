// A model's equations, events and doses as one system that the solver can follow: smooth slopes that use held
// values, levels whose crossings change those, and one map for every jump.
#pragma once

#include "host/model/model.hpp"

namespace shoal {

/// The Op::column leaves of an event's record, besides its time, its order and the columns of a dose's row.
enum Field {
  field_period,
  field_target,  ///< The number of the dose's statement, or -1.
  field_amount,
  field_rate,     ///< As in the data: 0, a rate, or a code below.
  field_flow,     ///< The number of the flow whose window opens, or -1.
  field_is_knot,  ///< Whether the inputs take new pieces.
  field_pieces    ///< Plus each input's Piece values in turn.
};
constexpr int field_column(int field) { return -3 - field; }
constexpr double modelled_rate = -1;
constexpr double modelled_duration = -2;

/// An input is value + slope * (t - origin).
enum Piece { piece_value, piece_slope, piece_origin, piece_size };

struct Switch {
  Expr level;
  bool is_floor = false;  ///< Otherwise it holds whether the level is above 0.
  bool is_timed = false;  ///< The level is linear in time.
};

struct Dynamics {
  /// The model's states, and then any that only the solver needs.
  std::vector<Expr> initials;
  std::vector<Expr> slopes;
  /// The Op::held leaves are whether the solve is settling, if any does, the inputs' pieces, and then the
  /// switches.
  std::vector<Expr> first_pieces;
  std::vector<Switch> switches;
  std::vector<Expr> conditions;  ///< Of each event statement.
  /// The states and the pieces after an event, given its Op::cause leaves and its record.
  std::vector<Expr> jumps;
  std::vector<Expr> next_pieces;
  Expr lag;  ///< Of a record, as is the next.
  Expr duration;
  bool has_agenda = false;
  bool is_autonomous = true;  ///< Nothing but an input changes with time between events.

  bool has_events() const { return has_agenda || !switches.empty() || !conditions.empty(); }
  std::vector<Expr> levels() const;
  std::vector<Expr> expressions() const;
};

struct DynamicsOptions {
  bool has_given_rates = false;  ///< Whether the data hold infusions.
  bool stops_at_corners = true;  ///< At those of abs, min and max, where their times are known.
};

Dynamics lower_dynamics(const Model& model, const DynamicsOptions& options = {});

}  // namespace shoal
