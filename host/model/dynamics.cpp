#include "host/model/dynamics.hpp"

#include <algorithm>

#include "host/graph/algebra.hpp"
#include "host/graph/derivative.hpp"
#include "kernels/arguments.hpp"

namespace shoal {
namespace {

using graph::Op;

class Lowering {
 public:
  Lowering(const Model& model, const DynamicsOptions& options)
      : model_(model),
        options_(options),
        graph_(*model.graph),
        zero_(graph_.literal(0)),
        time_(graph_.leaf(Op::time)) {}

  Dynamics run() && {
    if (model_.steady) {
      result_.first_pieces = {choose(model_.steady, 1.0, 0.0)};
      result_.next_pieces = {settling(graph_)};
    }
    hold_inputs();
    for (const State& state : model_.states) add_state(state.initial, held(state.slope));
    for (const Event& event : model_.events) result_.conditions.push_back(held(event.condition));
    watch_levels();
    result_.is_autonomous = !depends_on_time(result_.slopes);
    result_.has_agenda = !model_.doses.empty() || !model_.flows.empty() || !inputs_.empty() || model_.steady;
    result_.lag = result_.duration = zero_;
    result_.jumps = graph_.leaves(Op::state, result_.slopes.size());
    empty_totals();
    for (std::size_t k = 0; k < model_.doses.size(); ++k) add_dose(model_.doses[k], is(field_target, k));
    for (std::size_t k = 0; k < model_.events.size(); ++k)
      add_event(model_.events[k], kernel::first_when + static_cast<int>(k));
    return std::move(result_);
  }

 private:
  Expr field(int which) const { return graph_.leaf(Op::column, field_column(which)); }
  Expr cause(int which) const { return graph_.leaf(Op::cause, which); }
  Expr is(Field which, std::size_t number) const {
    return node(Op::equal, field(which), static_cast<double>(number));
  }

  std::size_t add_state(Expr initial, Expr slope) {
    result_.initials.push_back(initial);
    result_.slopes.push_back(slope);
    return result_.slopes.size() - 1;
  }

  void hold_inputs() {
    for (const int column : model_.inputs()) {
      const auto first = static_cast<int>(result_.first_pieces.size());
      const auto piece = [&](int part) { return graph_.leaf(Op::held, first + part); };
      result_.first_pieces.insert(result_.first_pieces.end(),
                                  {graph_.leaf(Op::setting, first_column_setting + column), zero_, zero_});
      for (int part = 0; part < piece_size; ++part)
        result_.next_pieces.push_back(choose(cause(kernel::cause_begin) * field(field_is_knot),
                                             field(field_pieces + first + part), piece(part)));
      const bool is_linear = model_.columns[column].interpolation == syntax::Interpolation::linear;
      inputs_[graph_.leaf(Op::column, column)] =
          is_linear ? piece(piece_value) + piece(piece_slope) * (time_ - piece(piece_origin))
                    : piece(piece_value);
    }
  }

  bool depends_on_time(const std::vector<Expr>& roots) const {
    const auto is_input = [&](Expr x) {
      return std::ranges::count(inputs_, x, &std::pair<const Expr, Expr>::second) > 0;
    };
    return std::ranges::count(reachable(roots, is_input), time_) > 0;
  }

  bool is_timed(Expr level) const {
    return level.depends(graph::on_time) && !level.depends(graph::on_state) &&
           !graph::jacobian({level}, {time_})[0][0].depends(graph::on_time);
  }

  Expr hold(Expr level, bool is_floor) {
    std::vector<Switch>& switches = result_.switches;
    auto found = std::ranges::find_if(
        switches, [&](const Switch& known) { return known.level == level && known.is_floor == is_floor; });
    if (found == switches.end()) found = switches.insert(found, {level, is_floor, is_timed(level)});
    return graph_.leaf(Op::held,
                       static_cast<int>(std::ssize(result_.first_pieces) + (found - switches.begin())));
  }

  /// One node whose operands are already lowered.
  Expr held_node(Op op, const std::vector<Expr>& operands) {
    const Expr a = operands.front();
    const Expr b = operands.back();
    const Expr plain = graph_.make(op, operands);
    if (!plain.depends(graph::on_time | graph::on_state)) return plain;
    if ((plain->op == Op::pow || plain->op == Op::sqrt) && a.depends(graph::on_state)) {
      const Expr base = choose(less(a, -solver_noise), a, node(Op::max, zero_, a));
      return op == Op::pow ? node(op, base, b) : node(op, base);
    }
    if (op == Op::less) return hold(b - a, false);
    if (op == Op::floor) return hold(a, true);
    // A literal limit is a built-in function's guard against overflow, and no corner of the model's.
    const bool is_corner = options_.stops_at_corners && (op == Op::abs || op == Op::min || op == Op::max) &&
                           b->op != Op::literal;
    if (!is_corner || !is_timed(op == Op::abs ? a : b - a)) return plain;
    if (op == Op::abs) return choose(hold(a, false), a, -a);
    return op == Op::min ? choose(hold(b - a, false), a, b) : choose(hold(b - a, false), b, a);
  }

  /// `root` with held values in place of its inputs, comparisons and floors.
  Expr held(Expr root) {
    std::map<Expr, Expr> images = inputs_;
    if (model_.steady) images[time_] = choose(settling(graph_), 0.0, time_);
    for (const Expr x : graph::reachable({root})) {
      std::vector<Expr> operands;
      for (const Expr operand : x->operands) operands.push_back(images.at(operand));
      images.try_emplace(x, operands.empty() ? x : held_node(x->op, operands));
    }
    return images.at(root);
  }

  /// Error control resolves the states, and so any level that is a simple function of them. A level that can
  /// swing on its own gets a state that follows it.
  void watch_levels() {
    graph::Seeds motion{graph_.leaves(Op::state, result_.slopes.size()), result_.slopes};
    motion.add({time_}, {graph_.literal(1)});
    for (const Switch& one : result_.switches) {
      const bool swings = std::ranges::any_of(graph::reachable({one.level}), [](Expr x) {
        return (x->op == Op::sin || x->op == Op::cos) && x.depends(graph::on_state);
      });
      if (!swings && !depends_on_time(graph::jacobian({one.level}, {time_})[0])) continue;
      const Expr rate = directional({one.level}, motion)[0];
      add_state(zero_, choose(is_finite(rate), rate, 0.0));
    }
  }

  /// A flow is emptied as its window opens. A total that feeds nothing, such as an area under a curve, has no
  /// steady state, and counts from the dose that asks for one.
  void empty_totals() {
    std::vector<Expr>& jumps = result_.jumps;
    const std::vector<Expr> used = leaves_of(result_.slopes, Op::state);
    for (std::size_t i = 0; i < jumps.size() && !model_.doses.empty(); ++i)
      if (!std::ranges::binary_search(used, jumps[i]))
        jumps[i] = choose(cause(kernel::cause_wrap), result_.initials[i], jumps[i]);
    for (std::size_t k = 0; k < model_.flows.size(); ++k) {
      Expr& total = jumps[model_.flows[k].state];
      total = choose(cause(kernel::cause_begin) * is(field_flow, k), 0.0, total);
    }
  }

  /// An infusion's rate is a state with no slope, so that it has tangents. As in NONMEM, a fraction shortens
  /// an infusion of a given rate, and slows one of a given duration.
  void add_dose(const DoseTarget& dose, Expr is_target) {
    const auto at_record = [&](Expr x) {
      return substitute(
          x, [&](Expr y) { return y == time_ ? graph_.leaf(Op::column, elapsed_time_column) : Expr{}; });
    };
    const Expr amount = at_record(dose.fraction) * field(field_amount);
    Expr rate = field(field_rate);
    Expr duration = options_.has_given_rates ? choose(less(0, rate), amount / rate, 0.0) : zero_;
    const auto use = [&](double code, Expr its_rate, Expr its_duration) {
      const Expr applies = node(Op::equal, field(field_rate), code);
      rate = choose(applies, its_rate, rate);
      duration = choose(applies, its_duration, duration);
    };
    if (dose.rate) use(modelled_rate, at_record(dose.rate), amount / at_record(dose.rate));
    if (dose.duration) use(modelled_duration, amount / at_record(dose.duration), at_record(dose.duration));
    // An infusion whose ends only rounding tells apart is a bolus.
    duration =
        choose(less(abs(duration), 1e-9 * graph_.leaf(Op::column, elapsed_time_column)), 0.0, duration);
    result_.lag = choose(is_target, at_record(dose.lag), result_.lag);
    result_.duration = choose(is_target, duration, result_.duration);

    const Expr begins = cause(kernel::cause_begin) * is_target;
    const Expr is_infusion = less(0, duration);
    result_.jumps[dose.state] =
        result_.jumps[dose.state] + choose(begins, choose(is_infusion, 0.0, amount), 0.0);
    if (duration == zero_) return;
    const Expr running = graph_.leaf(Op::state, static_cast<int>(add_state(zero_, zero_)));
    result_.slopes[dose.state] = result_.slopes[dose.state] + running;
    const Expr rest = choose(less(abs(running - rate), 1e-12 * abs(rate)), 0.0, running - rate);
    result_.jumps.push_back(choose(begins * is_infusion, running + rate,
                                   choose(cause(kernel::cause_end) * is_target, rest, running)));
  }

  void add_event(const Event& event, int which) {
    const std::vector<Expr> before = result_.jumps;
    for (const auto& [state, value] : event.assignments) {
      const Expr after = substitute(value, [&](Expr x) {
        return x->op == Op::state ? before[x->number] : x->op == Op::column ? inputs_.at(x) : Expr{};
      });
      result_.jumps[state] = choose(cause(which), after, before[state]);
    }
  }

  const Model& model_;
  const DynamicsOptions& options_;
  graph::Graph& graph_;
  Expr zero_;
  Expr time_;
  std::map<Expr, Expr> inputs_;  ///< What stands for each interpolated column.
  Dynamics result_;
};

}  // namespace

std::vector<Expr> Dynamics::levels() const {
  std::vector<Expr> list(switches.size());
  std::ranges::transform(switches, list.begin(), &Switch::level);
  return list;
}

std::vector<Expr> Dynamics::expressions() const {
  std::vector<Expr> roots{lag, duration};
  for (const std::vector<Expr>& list : {initials, slopes, levels(), jumps})
    roots.insert(roots.end(), list.begin(), list.end());
  return roots;
}

Dynamics lower_dynamics(const Model& model, const DynamicsOptions& options) {
  return Lowering(model, options).run();
}

}  // namespace shoal
