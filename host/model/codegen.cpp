#include "host/model/codegen.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "host/graph/algebra.hpp"
#include "host/graph/derivative.hpp"
#include "host/graph/emitter.hpp"
#include "host/model/tangents.hpp"

namespace shoal {
namespace {

using graph::frontier;
using graph::Op;
using Assignments = std::vector<std::pair<std::string, Expr>>;

/// Limits on unrolling, and on the operations in a function that is inlined at every stage.
constexpr std::size_t most_unrolled_states = 8;
constexpr std::size_t most_unrolled_tangents = 24;
constexpr std::size_t most_inlined_lines = 150;

/// Numbers the nodes that are kept in an array, in the order of their first use.
class Slots {
 public:
  std::size_t operator[](Expr x) {
    const auto [entry, is_new] = numbers_.try_emplace(x, nodes.size());
    if (is_new) nodes.push_back(x);
    return entry->second;
  }

  std::vector<Expr> nodes;

 private:
  std::map<Expr, std::size_t> numbers_;
};

void assign(Assignments& list, std::string_view array, const std::vector<Expr>& values) {
  for (std::size_t i = 0; i < values.size(); ++i)
    list.emplace_back(fmt::format("{}[{}]", array, i), values[i]);
}

class Generator {
 public:
  explicit Generator(const Model& model)
      : model_(model), graph_(*model.graph), plan_(plan_tangents(model)), zero_(graph_.literal(0)) {
    columns_[graph_.leaf(Op::column, elapsed_time_column)];
    for (std::size_t i = 0; i < model.states.size(); ++i)
      states_.push_back(graph_.leaf(Op::state, static_cast<int>(i)));
    for (std::size_t i = 0; i < model.parameters.size(); ++i)
      positions_.push_back(graph_.leaf(Op::position, static_cast<int>(i)));
    singular_ = can_be_singular(model.equation_expressions(), graph::on_state);
  }

  ModelCode generate() && {
    // Each part claims slots as it is written, so the order matters: `prepare` fills what the others use.
    std::string functions = rows();
    functions += start();
    functions += tangent_slope();
    functions += reach();
    functions += slope();
    functions += log_prior();
    functions += prepare();
    const std::size_t states = states_.size();
    const std::size_t directions = plan_.directions.size();
    const auto unroll = [](bool yes) { return yes ? "SHOAL_UNROLL" : "SHOAL_ROLL"; };
    const bool autonomous =
        std::ranges::none_of(model_.states, [](const State& s) { return s.slope.depends(graph::on_time); });
    std::string source =
        fmt::format(R"(#define SHOAL_UNROLL_STATES {}
#define SHOAL_UNROLL_DIRECTIONS {}
#include "kernels/evaluate.hpp"
namespace shoal::kernel {{
struct Model {{
  static constexpr int parameters = {}, states = {}, directions = {}, controlled = {}, partials = {};
  static constexpr int adjoints = {}, outputs = {}, columns = {}, constants = {};
  static constexpr bool autonomous = {};
  Reals<{}> q;
  const Scalar* c;
{}}};
}}
SHOAL_MODEL_ENTRIES(shoal::kernel::Model)
)",
                    unroll(states <= most_unrolled_states),
                    unroll(states <= most_unrolled_states && states * directions <= most_unrolled_tangents),
                    positions_.size(), states, directions, directions > 0 ? 2 * states : states,
                    partials_.nodes.size(), adjoints_, outputs_, columns_.nodes.size(),
                    constants_.nodes.size(), autonomous, shared_.nodes.size(), functions);
    return {std::move(source), std::move(constants_.nodes), std::move(columns_.nodes), outputs_};
  }

 private:
  /// The level of a function. What belongs to an outer level is read from a slot, not computed.
  enum class Level { chain, stage, tangent, row };

  std::string given(Expr x, Level level) {
    if (!x->is_closed_scalar()) return "";
    if (x.depends_only(graph::on_setting)) return fmt::format("splat(c[{}])", constants_[x]);
    if (level == Level::chain) return x->op == Op::position ? fmt::format("point[{}]", x->number) : "";
    if (is_chain_level(x)) return fmt::format("q[{}]", shared_[x]);
    if (x.depends_only(graph::on_setting | graph::on_column)) return fmt::format("row[{}]", columns_[x]);
    // A sign is free to apply, and not worth a slot at every stage.
    const bool only_signs = x->op == Op::negate || x->op == Op::abs;
    if (level == Level::tangent && !x.depends(graph::on_local) && !only_signs)
      return fmt::format("p[{}]", partials_[x]);
    if (x->op == Op::state) return fmt::format("y[{}]", x->number);
    if (x->op == Op::local) return locals_.at(x->number);
    return x->op == Op::time ? "t" : "";
  }

  Expr local(const std::string& code) {
    const auto number = std::ranges::find(locals_, code) - locals_.begin();
    if (number == std::ssize(locals_)) locals_.push_back(code);
    return graph_.leaf(Op::local, static_cast<int>(number));
  }

  std::vector<Expr> locals(std::string_view array, std::size_t count, std::size_t first = 0) {
    std::vector<Expr> elements;
    for (std::size_t i = 0; i < count; ++i)
      elements.push_back(local(fmt::format("{}[{}]", array, first + i)));
    return elements;
  }

  std::string body(const Assignments& assignments, Level level) {
    graph::Emitter emitter([&](Expr x) { return given(x, level); });
    for (const auto& [target, value] : assignments) emitter.assign(target, value);
    return emitter.code();
  }

  static std::string function(std::string_view signature, const std::string& code,
                              std::string_view head = "") {
    const bool is_short = static_cast<std::size_t>(std::ranges::count(code, '\n')) <= most_inlined_lines;
    return fmt::format("  {}{} {} {{\n{}  }}\n", head, is_short ? "SHOAL_INLINE" : "SHOAL_OUTLINE", signature,
                       code);
  }

  /// start + the sum of slopes times tangents.
  Expr dot(Expr start, const std::vector<Expr>& slopes, const std::vector<Expr>& tangents) const {
    for (std::size_t k = 0; k < slopes.size(); ++k)
      start = start + (singular_ && slopes[k].depends(graph::on_state) ? scale(tangents[k], slopes[k])
                                                                       : tangents[k] * slopes[k]);
    return start;
  }

  std::string state_test(std::string_view name, const std::vector<Expr>& roots) const {
    std::string test = "false";
    for (const Expr x : frontier(roots, [](Expr y) { return y->op == Op::state; }))
      test += fmt::format(" || i == {}", x->number);
    return function(fmt::format("static bool {}(int i)", name), fmt::format("    return {};\n", test));
  }

  Expr at_row(Expr x) const {
    return substitute(
        x, [&](Expr y) { return y->op == Op::time ? graph_.leaf(Op::column, elapsed_time_column) : Expr{}; });
  }

  std::string rows() {
    Expr total = zero_;
    std::vector<Expr> outputs;
    for (const Observation& observation : model_.observations) {
      const Expr scored = graph_.leaf(Op::column, scored_column(outputs.size()));
      outputs.push_back(choose(scored, at_row(observation.law.log_density(observation.observed)), 0.0));
      total = total + outputs.back();
    }
    outputs.insert(outputs.end(), states_.begin(), states_.end());
    for (const Report& report : model_.reports)
      if (report.varies()) outputs.push_back(at_row(report.value));
    outputs_ = outputs.size();
    Assignments output;
    assign(output, "out", outputs);

    const std::vector<Expr> used = frontier({total}, is_chain_level);
    Assignments score{{"const Real total", total}};
    assign(score, "by_state", jacobian({total}, states_)[0]);
    assign(score, "(by_shared + directions)", jacobian({total}, used)[0]);
    const auto needs_relative_accuracy = [](Expr x) {
      return (x->op == Op::log || x->op == Op::pow) && x.depends(graph::on_state);
    };
    const bool singular = singular_ || can_be_singular(model_.row_expressions(), graph::on_state);
    constexpr std::string_view for_rows = "template <class Row> ";
    std::string code =
        function("Real score(const Row& row, const Real* y, Real* by_state, Real* by_shared) const",
                 body(score, Level::row) + "    return total;\n", for_rows);
    code += function("void output(const Row& row, const Real* y, Real* out) const", body(output, Level::row),
                     for_rows);
    code += function("static Real times(Real a, Real b)",
                     singular ? "    return scale(a, b);\n" : "    return a * b;\n");
    return code + state_test("observed", {total}) +
           state_test("logged", frontier({total}, needs_relative_accuracy)) + pull_back(used);
  }

  std::string pull_back(const std::vector<Expr>& used_by_rows) {
    std::vector<Expr> quantities = plan_.directions;
    quantities.insert(quantities.end(), used_by_rows.begin(), used_by_rows.end());
    adjoints_ = quantities.size();
    const Tangents::Matrix by_position = jacobian(quantities, positions_);
    const std::vector<Expr> adjoints = locals("adjoint", adjoints_);
    std::vector<Expr> gradient(positions_.size(), zero_);
    for (std::size_t k = 0; k < adjoints_; ++k)
      for (std::size_t i = 0; i < gradient.size(); ++i)
        gradient[i] = gradient[i] + scale(adjoints[k], by_position[k][i]);
    Assignments list;
    assign(list, "gradient", gradient);
    return function("void pull_back(const Real* adjoint, Real* gradient) const", body(list, Level::stage));
  }

  std::string start() {
    Assignments list;
    for (std::size_t i = 0; i < states_.size(); ++i) {
      list.emplace_back(fmt::format("y[{}]", i), model_.states[i].initial);
      if (!plan_.mix.empty())
        list.emplace_back(fmt::format("y[states + {}]", i), dot(zero_, plan_.initial[i], plan_.mix));
      for (std::size_t j = 0; j < plan_.directions.size(); ++j)
        if (!plan_.initial[i][j].is_literal(0))
          list.emplace_back(fmt::format("tangents[{}][{}]", j, i), plan_.initial[i][j]);
    }
    return function("void start(Real* y, Reals<states>* tangents) const", body(list, Level::stage));
  }

  /// ds = J s + the direction's own forcing, from the partial derivatives that `slope` left in p.
  std::string tangent_slope() {
    std::string code = "    Reals<states> forcing{};\n    switch (direction) {\n";
    for (std::size_t j = 0; j < plan_.directions.size(); ++j) {
      Assignments list;
      for (std::size_t i = 0; i < states_.size(); ++i)
        if (!plan_.by_direction[i][j].is_literal(0))
          list.emplace_back(fmt::format("forcing[{}]", i), plan_.by_direction[i][j]);
      code += fmt::format("    case {}: {{\n{}    }} break;\n", j, body(list, Level::tangent));
    }
    const std::vector<Expr> forcing = locals("forcing", states_.size());
    const std::vector<Expr> tangent = locals("s", states_.size());
    Assignments list;
    for (std::size_t i = 0; i < states_.size(); ++i)
      list.emplace_back(fmt::format("ds[{}]", i), dot(forcing[i], plan_.by_state[i], tangent));
    return function(
        "void tangent_slope(int direction, const Real* p, const Real* __restrict__ s, Real* __restrict__ ds) "
        "const",
        code + "    }\n" + body(list, Level::tangent));
  }

  /// The states, with each that starts at zero after one that feeds it.
  std::vector<std::size_t> order_of_filling() const {
    std::vector<std::size_t> order;
    const auto add = [&](std::size_t i) {
      if (std::ranges::count(order, i) == 0) order.push_back(i);
    };
    for (std::size_t i = 0; i < states_.size(); ++i)
      if (model_.states[i].initial->known != 0.0) add(i);
    for (std::size_t done = 0; done < states_.size(); ++done) {
      for (std::size_t i = 0; done == order.size(); ++i) add(i);
      for (std::size_t i = 0; i < states_.size(); ++i)
        if (!plan_.by_state[i][order[done]].is_literal(0)) add(i);
    }
    return order;
  }

  /// A state that starts at zero has no scale of its own, so it gets the size that its inflow could bring
  /// it to within the span or its own time constant.
  std::string reach() {
    std::vector<Expr> scales = locals("scales", states_.size());
    const std::vector<Expr> slopes = locals("f", states_.size());
    Assignments list;
    for (const std::size_t i : order_of_filling()) {
      Expr inflow = abs(slopes[i]);
      for (std::size_t k = 0; k < states_.size(); ++k)
        inflow = inflow + scale(scales[k], abs(plan_.by_state[i][k]));
      const Expr size = inflow / (abs(plan_.by_state[i][i]) + 1 / local("span"));
      list.emplace_back(fmt::format("scales[{}]", i), choose(scales[i], scales[i], size));
    }
    return function("void reach(Real span, const Real* f, const Real* p, Real* scales) const",
                    body(list, Level::tangent));
  }

  std::string slope() {
    const std::vector<Expr> mixed = locals("y", states_.size(), states_.size());
    Assignments list;
    for (std::size_t i = 0; i < states_.size(); ++i) {
      list.emplace_back(fmt::format("f[{}]", i), model_.states[i].slope);
      if (plan_.mix.empty()) continue;
      list.emplace_back(fmt::format("f[states + {}]", i),
                        dot(dot(zero_, plan_.by_direction[i], plan_.mix), plan_.by_state[i], mixed));
    }
    assign(list, "p", partials_.nodes);
    return function(
        "void slope(Real t, const Real* __restrict__ y, Real* __restrict__ f, Real* __restrict__ p) const",
        body(list, Level::stage));
  }

  std::string log_prior() {
    Expr total = zero_;
    for (const Parameter& parameter : model_.parameters) total = total + parameter.log_prior;
    Assignments list{{"const Real total", total}};
    assign(list, "gradient", jacobian({total}, positions_)[0]);
    return function("static Real log_prior(const Cells& point, const Scalar* c, Real* gradient)",
                    body(list, Level::chain) + "    return total;\n");
  }

  std::string prepare() {
    Assignments list;
    assign(list, "q", shared_.nodes);
    return function("void prepare(const Cells& point, const Scalar* table)",
                    "    c = table;\n" + body(list, Level::chain));
  }

  const Model& model_;
  graph::Graph& graph_;
  Tangents plan_;
  Expr zero_;
  std::vector<Expr> states_;
  std::vector<Expr> positions_;
  bool singular_ = false;
  Slots constants_;
  Slots columns_;
  Slots shared_;
  Slots partials_;
  std::vector<std::string> locals_;
  std::size_t adjoints_ = 0;
  std::size_t outputs_ = 0;
};

}  // namespace

ModelCode generate_code(const Model& model) { return Generator(model).generate(); }

}  // namespace shoal
