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
  Expr typical_size;  ///< Of a change that matters; never zero.
  Walls walls;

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
  std::vector<Parameter> parameters;
  std::vector<std::size_t> prior_order;  ///< Each parameter comes after those that its prior uses.
  std::vector<State> states;
  std::vector<Flow> flows;
  std::vector<Event> events;
  std::vector<DoseTarget> doses;
  std::vector<syntax::Name> series;
  std::vector<std::string> constants;  ///< The names that --set can replace.
  std::vector<Column> columns;
  std::vector<syntax::Name> declared_columns;
  std::vector<Observation> observations;
  std::vector<Report> reports;
  TimeAxis time;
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
  bool uses_time() const;
  std::vector<std::string> parameter_names() const;
  /// The parameters, and then the reports that do not vary by row.
  std::vector<Report> variables() const;
  /// The parameters that appear in no equation, observation or other parameter's prior.
  std::vector<std::string> unobserved_parameters() const;
};

/// `fixed` replaces constants and turns parameters into constants. Throws InputError.
Model build_model(Source source, const NamedValues& fixed = {});

}  // namespace shoal
