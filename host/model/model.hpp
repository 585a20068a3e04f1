// A model once its names are resolved: parameters, states and observations as expressions in one graph.
#pragma once

#include <cmath>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "host/language/syntax.hpp"
#include "host/model/distributions.hpp"
#include "shoal/options.hpp"

namespace shoal {

/// The numbers of the Op::setting leaves.
enum Setting {
  natural_scale,  ///< 1 if positions are the parameters as written, 0 if they are the sampler's coordinates.
  with_jacobian,  ///< 1 if the prior is a density of those coordinates.
  start_time,
  first_column_setting,  ///< Plus k: column k at the start, where an equation uses it.
};

/// The numbers of the Op::column leaves that are not in the user's table.
constexpr int elapsed_time_column = -1;
constexpr int order_column = -2;
constexpr int scored_column(std::size_t observation) { return -3 - static_cast<int>(observation); }

/// The Op::slot_setting leaves of each slot or, once a model is expanded, of each parameter.
enum SlotSetting {
  slot_centring,
  slot_per_spread,
  slot_is_owned,
  slot_is_fixed,
  slot_fixed_value,
  slot_settings
};

inline Expr slot_setting(graph::Graph& graph, int slot, SlotSetting part) {
  return graph.leaf(graph::Op::slot_setting, slot * slot_settings + part);
}

/// 1 while a solve is settling to its steady start.
inline Expr settling(graph::Graph& graph) { return graph.leaf(graph::Op::held, 0); }

/// Where a variable lies in an array. A scalar has no `array`.
struct Element {
  std::string array;
  std::optional<int> grouping;  ///< Whose columns give the first subscripts.
  std::vector<std::string> dimensions;
  std::vector<std::string> labels;

  std::string name() const;
};

/// The value that is given for a variable, or else for its whole array.
std::optional<double> value_for(const NamedValues& values, const std::string& name, const Element& element);
bool sets_elements(const NamedValues& values, const std::string& array);

/// Limits on a coordinate at which the sampler reflects.
struct Walls {
  double lower = -HUGE_VAL;
  double upper = HUGE_VAL;
};

struct Parameter {
  syntax::Name name;
  Place prior_place;
  Law prior;
  Expr lower;  ///< Empty where there is no bound.
  Expr upper;
  Expr value;       ///< As written in the model, from the position.
  Expr coordinate;  ///< The position, from a value in the Op::local leaf.
  Expr log_prior;   ///< Normalised.
  Expr
      draw;  ///< A value from the prior, given a uniform number in the Op::local leaf. NaN if it is improper.
  Expr typical_size;  ///< Of a change that error control watches.
  Walls walls;
  std::size_t slot = 0;
  Element element;
  /// Of an effect whose coordinate can be centred: the scale that it is centred by.
  Expr spread;

  /// Of a network's weight, the size that it starts at, which keeps the units from saturating. Otherwise 0.
  double weight_size = 0;

  bool is_weight() const { return weight_size > 0; }
  bool is_bounded() const { return lower || upper; }
  bool is_improper() const { return prior.family->is_flat() && !(lower && upper); }
};

/// One without a name is the running integral of a flow.
struct State {
  std::string name;
  Place place;  ///< Of its equation.
  int order = 1;
  Expr initial;
  Expr slope;
};

struct Flow {
  int state = 0;  ///< It is emptied as each window opens.
  Place place;
  Expr width;
  Expr has_window;  ///< 1 at a row whose window lies after the start.
  Expr value;
};

/// Sets some states, all from the values before it, as its condition turns true.
struct Event {
  Place place;
  bool is_timed = false;
  Expr condition;
  std::vector<std::pair<int, Expr>> assignments;
};

/// Its expressions may use the columns of the dose's row.
struct DoseTarget {
  Place place;
  int state = 0;
  std::optional<std::string> compartment;
  Expr fraction;
  Expr lag;
  Expr duration;  ///< Empty unless the statement has it, as is the next.
  Expr rate;
};

/// A column of the data: its number or, with `text`, whether its cell holds that text.
struct Column {
  syntax::Name name;
  std::optional<std::string> text;
  syntax::Interpolation interpolation = syntax::Interpolation::none;
};

struct Observation {
  std::string name;
  Place place;
  Place observed_place;
  Expr observed;
  Expr condition;
  Law law;
  std::optional<int> column;  ///< The first in `observed` that is not declared as an input.
  Expr censored;              ///< Empty unless the statement has it, as is the next.
  Expr limit;

  /// The log density or, at a censored row, the log probability of its interval.
  Expr log_likelihood() const;
};

struct Report {
  std::string name;
  Expr value;

  bool varies = false;  ///< With time, row or series.
  Element element;
};

/// One that depends on the data or on time, and so is checked against them.
struct Subscript {
  Place place;
  Expr written;
  Expr used;
  int extent = 0;
};

struct TimeAxis {
  enum Start { unstated, number, first, date };

  syntax::Name column{"time", {}};
  Start kind = unstated;
  double start = 0;  ///< A number, or days since 1970.
};

struct Model {
  Source source;
  std::unique_ptr<graph::Graph> graph;
  /// What the kernels know: the parameters that all segments share, and then one for each that a column's
  /// value picks. The Op::position leaves of the equations and observations number these.
  std::vector<Parameter> slots;
  std::size_t shared_slots = 0;
  std::vector<std::size_t> slot_order;
  std::vector<std::vector<syntax::Name>> groupings;
  /// The shared slots and, once `expand_groups` has seen the data, the others at each of their levels. The
  /// leaves of these, and of `expanded_reports`, number the parameters.
  std::vector<Parameter> parameters;
  std::vector<std::size_t> prior_order;  ///< Each parameter comes after those that its prior uses.
  std::vector<std::string> networks;
  std::vector<State> states;
  /// Whether a solve first settles to a steady state, and whether its rows see the one that it ends in. Both
  /// are empty if the model has neither statement.
  Expr steady;
  Expr ends_steady;
  std::vector<Flow> flows;
  std::vector<Event> events;
  std::vector<DoseTarget> doses;
  std::vector<syntax::Name> series;
  std::vector<std::string> constants;  ///< The names that --set can replace.
  std::vector<Column> columns;
  std::vector<syntax::Name> declared_columns;
  std::vector<Observation> observations;
  std::vector<Report> reports;
  std::vector<Report> level_reports;  ///< Declared for each value of a column.
  std::vector<Report> expanded_reports;
  std::vector<Subscript> subscripts;
  std::map<std::string, std::string> files;  ///< The texts that `read` took, by name.
  TimeAxis time;
  Differentiation differentiation = Differentiation::automatic;
  /// Definitions used where a column of the same name would be a second reading.
  std::vector<syntax::Name> shadowing;

  /// The expressions that are computed for each row.
  std::vector<Expr> row_expressions() const;
  /// The expressions that define the solution between doses.
  std::vector<Expr> equation_expressions() const;
  std::vector<Expr> dose_expressions() const;
  /// The columns that those equations use, and those of them that are interpolated.
  std::vector<int> equation_columns() const;
  std::vector<int> inputs() const;
  /// The priors and reports that have one value at each level of a grouping.
  std::vector<Expr> level_expressions(int grouping) const;
  /// Whether an expression uses a slot that is not shared, and the groupings of those that some do.
  bool is_grouped(Expr x) const;
  std::vector<int> groupings_of(const std::vector<Expr>& roots) const;
  /// Whether the sampler must choose centred or non-centred coordinates, or a metric of blocks.
  bool is_hierarchical() const;
  bool uses_time() const;
  /// Whether a gradient by this many quantities is taken in reverse mode, where forward mode is cheaper up to
  /// `most`.
  bool is_reverse(std::size_t inputs, std::size_t most = 12) const;
  std::vector<std::string> parameter_names() const;
  /// The parameters, and then the reports that do not vary by row.
  std::vector<Report> variables() const;
  /// The parameters that appear in no equation, observation or other parameter's prior.
  std::vector<std::string> unobserved_parameters() const;
};

/// Gives the numbers of an array's file, row after row.
using ArrayReader =
    std::function<std::vector<double>(Model&, const syntax::Name& file, const std::vector<int>& shape)>;

/// `fixed` replaces constants and turns parameters into constants. Throws InputError.
Model build_model(Source source, const NamedValues& fixed = {}, const ArrayReader& read = {});

}  // namespace shoal
