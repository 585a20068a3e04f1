#include "host/data/scoring.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "host/graph/algebra.hpp"

namespace shoal {
namespace {

class Scorer {
 public:
  Scorer(const Model& model, const Observation& observation, const Schedule& schedule)
      : model_(model),
        observation_(observation),
        schedule_(schedule),
        statement_(
            fmt::format("{} ({})", observation.law.family->name, model.source.line_of(observation.place))) {}

  Schedule::Scored score(Use use, const std::vector<bool>& is_observable) const {
    const bool has_values = use != Use::simulate && !schedule_.is_grid;
    std::vector<double> present(schedule_.rows());
    for (std::size_t row = 0; row < present.size(); ++row)
      present[row] = has_values && is_observable[row] ? 1 : 0;
    schedule_.each_missing(observation_.observed, [&](std::size_t row, int) { present[row] = 0; });
    require_cells(observation_.condition, present);
    Schedule::Scored scored{schedule_.at_rows({observation_.condition})[0],
                            std::vector<double>(present.size())};
    const std::vector<double> codes = observation_.censored && has_values
                                          ? schedule_.at_rows({observation_.censored})[0]
                                          : std::vector<double>(present.size());
    for (std::size_t row = 0; row < present.size(); ++row) {
      const bool applies = scored.mask[row] != 0 && is_observable[row];
      scored.applies[row] = applies ? 1 : 0;
      if (applies && present[row] != 0) {
        if (std::isnan(schedule_.elapsed[row]))
          schedule_.fail(row, fmt::format("column '{}' is missing", model_.time.column.text));
        if (std::isnan(scored.mask[row]))
          schedule_.fail(row, fmt::format("the condition of {} is not a number here", statement_));
      } else if (applies && std::abs(codes[row]) > 0) {
        schedule_.fail(
            row, fmt::format("this row is censored, but {} is missing; record the limit of measurement there",
                             what()));
      }
      scored.mask[row] = applies ? present[row] : 0;
      if (applies) ++(present[row] != 0 ? scored.count : scored.missing);
    }
    return scored;
  }

  void check(const Schedule::Scored& scored) const {
    const std::vector<double>& mask = scored.mask;
    const std::vector<double>& predicted =
        schedule_.observations() > 0 || schedule_.is_grid ? mask : scored.applies;
    const Distribution& family = *observation_.law.family;
    const std::vector<Expr>& arguments = observation_.law.arguments;
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      const Distribution::Argument& argument = family.arguments[k];
      require_cells(arguments[k], predicted);
      require_windows(arguments[k], mask);
      require(
          arguments[k], mask, [&](double x) { return contains(argument.domain, x); },
          [&](double x) {
            return fmt::format("the {} of {} is {} here, but must be {}", argument.name, statement_, x,
                               describe(argument.domain));
          });
    }
    if (observation_.censored) check_censoring(mask);

    const Expr y = observation_.observed;
    const auto impossible = [&](double x) {
      return fmt::format("{} is {}, which {} cannot produce", what(), x, statement_);
    };
    require(
        y, mask, [&](double x) { return contains(family.support, x); }, impossible);
    // Each of these gives the observed value where it is out of range, and NaN elsewhere.
    std::vector<Expr> out_of_range;
    if (family.is_box)
      out_of_range = {choose(less(y, arguments[0]), y, NAN), choose(less(arguments[1], y), y, NAN)};
    if (family.name == "binomial") out_of_range = {choose(less(arguments[0], y), y, NAN)};
    if (family.name == "beta") out_of_range = {choose(y * (1 - y), NAN, y)};
    for (const Expr value : out_of_range)
      require(
          observation_.censored ? choose(observation_.censored, NAN, value) : value, mask,
          [](double x) { return std::isnan(x); }, impossible);
  }

 private:
  std::string what() const {
    const Expr y = observation_.observed;
    return y->op == graph::Op::column ? fmt::format("column '{}'", model_.columns[y->number].name.text)
                                      : fmt::format("'{}'", model_.source.at(observation_.observed_place));
  }

  void require_cells(Expr root, const std::vector<double>& mask) const {
    schedule_.each_missing(root, [&](std::size_t row, int column) {
      if (mask[row] != 0)
        schedule_.fail(row, fmt::format("column '{}' is missing, but {} needs it",
                                        model_.columns[column].name.text, statement_));
    });
  }

  void require_windows(Expr root, const std::vector<double>& mask) const {
    for (const Flow& flow : model_.flows) {
      const std::vector<double> lacking = schedule_.lacks_window(root, flow);
      for (std::size_t row = 0; row < lacking.size(); ++row) {
        if (lacking[row] * mask[row] == 0) continue;
        const double width = schedule_.at_rows({flow.width})[0][row];
        const std::string where = model_.source.line_of(flow.place);
        schedule_.fail(
            row,
            width <= 0
                ? fmt::format("the width of the flow ({}) is {} here, but must be positive", where, width)
                : fmt::format("the window of the flow ({}) opens {:g} before the start, or a reset; start "
                              "earlier with 'time {} from ...', or "
                              "leave the row out with a condition",
                              where, width - schedule_.elapsed[row], model_.time.column.text));
      }
    }
  }

  /// Fails at the first scored row where `value`, if it depends on data alone, fails `test`.
  void require(Expr value, const std::vector<double>& mask, const std::function<bool(double)>& test,
               const std::function<std::string(double)>& message) const {
    if (!is_data(value)) return;
    const std::vector<double> values = schedule_.at_rows({value})[0];
    for (std::size_t row = 0; row < values.size(); ++row)
      if (mask[row] != 0 && !test(values[row])) schedule_.fail(row, message(values[row]));
  }

  void check_censoring(const std::vector<double>& mask) const {
    const Expr code = observation_.censored;
    require_cells(code, mask);
    require(
        code, mask, [](double x) { return x == 0 || std::abs(x) == 1; },
        [&](double x) {
          return fmt::format("the censoring of {} is {} here, but must be 1 (below), -1 (above) or 0",
                             statement_, x);
        });
    if (const Expr limit = observation_.limit)
      require(
          choose(choose(code, less(0, code * (observation_.observed - limit)), 1.0), NAN, limit), mask,
          [](double x) { return std::isnan(x); },
          [&](double x) {
            return fmt::format(
                "the limit of {} is {} here, but must be below the recorded value where the censoring is 1, "
                "and above it where it is -1",
                statement_, x);
          });
  }

  const Model& model_;
  const Observation& observation_;
  const Schedule& schedule_;
  std::string statement_;
};

}  // namespace

Schedule::Scored score_rows(const Model& model, const Observation& observation, const Schedule& schedule,
                            Use use, const std::vector<bool>& is_observable) {
  return Scorer(model, observation, schedule).score(use, is_observable);
}

void check_rows(const Model& model, const Observation& observation, const Schedule& schedule,
                const Schedule::Scored& scored) {
  Scorer(model, observation, schedule).check(scored);
}

void check_subscripts(const Model& model, const Schedule& schedule) {
  if (model.subscripts.empty()) return;
  std::vector<Expr> roots = model.row_expressions();
  std::ranges::copy(model.equation_expressions(), std::back_inserter(roots));
  Expr uses = model.graph->literal(0);
  for (const Expr root : roots) uses = uses + root;
  Expr scores = model.graph->literal(0);
  for (const Observation& observation : model.observations) scores = scores + observation.log_likelihood();
  std::set<std::pair<Expr, int>> seen;
  for (const Subscript& subscript : model.subscripts) {
    if (!seen.emplace(subscript.used, subscript.extent).second) continue;
    // In the equations, its columns have become settings.
    const Expr fixed = substitute(subscript.used, [&](Expr x) {
      const bool is_fixed =
          x->op == graph::Op::column && model.columns[x->number].interpolation == syntax::Interpolation::none;
      return is_fixed ? model.graph->leaf(graph::Op::setting, first_column_setting + x->number) : Expr{};
    });
    const std::vector<double> needed = schedule.needs(uses, subscript.used);
    const std::vector<double> needed_fixed = fixed == subscript.used ? needed : schedule.needs(uses, fixed);
    const std::vector<double> scored = schedule.needs(scores, subscript.used);
    // A step that ends just at a row has not yet begun the next element, but an observation there has.
    const Expr time = model.graph->leaf(graph::Op::time);
    const auto values = schedule.at_rows({subscript.written, substitute(subscript.written, [&](Expr x) {
                                            return x == time ? (1 - 1e-9) * time : Expr{};
                                          })});
    for (std::size_t row = 0; row < schedule.rows(); ++row) {
      const double value = values[0][row];
      const bool is_in_range =
          value >= 1 && value == std::round(value) &&
          (scored[row] == 1 ? value : std::min(value, values[1][row])) <= subscript.extent;
      if ((needed[row] == 1 || needed_fixed[row] == 1) && !is_in_range && !std::isnan(value))
        schedule.fail(
            row, fmt::format("the subscript '{}' ({}) is {} here, but must be a whole number from 1 to {}",
                             model.source.at(subscript.place), model.source.line_of(subscript.place), value,
                             subscript.extent));
    }
  }
}

}  // namespace shoal
