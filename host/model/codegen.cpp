#include "host/model/codegen.hpp"

#include <algorithm>

#include "host/graph/algebra.hpp"
#include "host/graph/derivative.hpp"
#include "host/model/code_writer.hpp"
#include "host/model/symplectic.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

using graph::frontier;
using graph::Op;

constexpr std::size_t most_forward_parameters = 600;
constexpr std::size_t most_unrolled_states = 8;
constexpr std::size_t most_unrolled_tangents = 24;

/// A row that sees the end of its trajectory lies at a time beyond any other.
Expr at_row(const Model& model, Expr x) {
  const Expr elapsed = x.graph().leaf(Op::column, elapsed_time_column);
  const Expr time = model.ends_steady ? choose(model.ends_steady, 1e100, elapsed) : elapsed;
  return substitute(x, [&](Expr y) { return y->op == Op::time ? time : Expr{}; });
}

/// Each observation's log density, or 0 at a row that it does not score.
std::vector<Expr> row_densities(const Model& model) {
  std::vector<Expr> terms;
  for (const Observation& observation : model.observations)
    terms.push_back(choose(model.graph->leaf(Op::column, scored_column(terms.size())),
                           at_row(model, observation.log_likelihood()), 0.0));
  return terms;
}

void write_pull_back(CodeWriter& code, const std::vector<Expr>& used_by_rows) {
  std::vector<Expr> quantities = code.plan.directions;
  quantities.insert(quantities.end(), used_by_rows.begin(), used_by_rows.end());

  const std::vector<Expr> adjoints = code.locals("adjoint", quantities.size());

  code.add_count("adjoints", adjoints.size());
  code.add("void pull_back(const Real* adjoint, Real* __restrict__ by) const",
           code.pulled_back(quantities, adjoints, code.positions, {},
                            code.model.is_reverse(code.positions.size())),
           Level::stage);
}

void write_density(CodeWriter& code) {
  Expr total = code.zero;
  for (const Expr term : row_densities(code.model)) total = total + term;
  const std::vector<Expr> used = frontier({total}, is_chain_level);
  const std::size_t inputs = used.size() + leaves_of({total}, Op::state).size();
  code.add(
      "Real score(const Row& row, const Real* y, Real weight, Real* __restrict__ by, Real* __restrict__ "
      "adjoints) const",
      code.pulled_back({total}, {code.local("weight")}, code.states, used, code.model.is_reverse(inputs),
                       code.plan.directions.size()),
      total, Level::row);
  code.add("Real log_density(const Row& row, const Real* y) const", {}, total, Level::row);
  code.add_state_test("observed", {total});
  write_pull_back(code, used);

  const auto write_prior = [&](const char* name, std::size_t first, std::size_t end) {
    Expr prior = code.zero;
    for (std::size_t k = first; k < end; ++k) {
      const Expr term = code.model.slots[k].log_prior;
      prior = prior + (k < code.model.shared_slots
                           ? term
                           : choose(slot_setting(code.graph, static_cast<int>(k), slot_is_owned), term, 0.0));
    }
    code.add(
        fmt::format(
            "static Real {}(const Cells& point, const Index* places, const Scalar* c, Real* __restrict__ by)",
            name),
        code.pulled_back({prior}, {code.graph.literal(1)}, code.graph.leaves(Op::position, end), {},
                         code.model.is_reverse(end)),
        prior, Level::chain);
  };
  write_prior("log_prior", 0, code.model.shared_slots);
  if (code.model.shared_slots < code.positions.size())
    write_prior("own_prior", code.model.shared_slots, code.positions.size());
}

void write_simulation(CodeWriter& code) {
  const Model& model = code.model;
  const std::vector<Expr> uniforms =
      code.locals("u", std::max(model.shared_slots, model.observations.size()));
  std::vector<Expr> draws(model.shared_slots);
  for (const std::size_t i : model.slot_order)
    if (i < model.shared_slots)
      draws[i] = substitute(model.slots[i].draw, [&](Expr x) {
        return x->op == Op::local ? uniforms[i] : x->op == Op::position ? draws[x->number] : Expr{};
      });
  code.add("static void draw_prior(const Real* u, const Scalar* c, Real* point)",
           Assignments().fill("point", draws), Level::chain);

  std::vector<Expr> summaries;
  std::vector<Expr> outputs;
  for (const Report& report : model.reports)
    (report.varies ? outputs : summaries).push_back(at_row(model, report.value));
  std::vector<Expr> moments;
  for (std::size_t k = 0; k < model.observations.size(); ++k) {
    const Law& law = model.observations[k].law;
    outputs.push_back(at_row(model, law.draw(uniforms[k])));
    const Moments of_law = law.family->moments(law.arguments);
    moments.insert(moments.end(), {at_row(model, of_law.mean), at_row(model, of_law.variance)});
  }
  code.add_count("summaries", summaries.size());
  code.add_count("observations", model.observations.size());
  code.add_count("shown", model.states.size());
  code.add_count("outputs", model.states.size() + outputs.size());
  code.add("static void summarize(const Cells& point, const Scalar* c, Real* out)",
           Assignments().fill("out", summaries), Level::chain);
  code.add("void output(const Row& row, const Real* y, const Real* u, Real* out) const",
           Assignments().fill("out", outputs, model.states.size()), Level::row);
  code.add("void densities(const Row& row, const Real* y, Real* out) const",
           Assignments().fill("out", row_densities(model)), Level::row);
  code.add("void moments(const Row& row, const Real* y, Real* out) const", Assignments().fill("out", moments),
           Level::row);
  code.add_state_test("observed", {});
}

/// What the solver must know of how rows use the states.
void write_row_traits(CodeWriter& code, Task task) {
  const bool is_singular = code.is_singular || can_be_singular(code.model.row_expressions(), graph::on_state);
  code.add("static Real times(Real a, Real b)",
           is_singular ? "    return scale(a, b);\n" : "    return a * b;\n");
  std::vector<Expr> roots = row_densities(code.model);
  for (const Report& report : code.model.reports) roots.push_back(report.value);
  std::vector<Expr> logged = frontier(
      roots, [](Expr x) { return (x->op == Op::log || x->op == Op::pow) && x.depends(graph::on_state); });
  // A flow starts afresh in each window, and so is only as accurate as what feeds it.
  for (const Expr leaf : leaves_of(logged, Op::state))
    if (code.model.states[leaf->number].name.empty()) logged.push_back(code.dynamics.slopes[leaf->number]);
  code.add_state_test("logged", logged);
  // No fit depends on a prediction that far below its peak, but a simulation would show a wrong sign.
  code.members +=
      fmt::format("  static constexpr Scalar logged_floor = {};\n", task == Task::evaluate ? 1e-24 : 0);
}

/// The header of a solver's step, and its type.
std::pair<const char*, const char*> step_of(Solver solver) {
  if (solver == Solver::verlet) return {"splitting", "Splitting<M, Verlet>"};
  if (solver == Solver::kahanli6) return {"splitting", "Splitting<M, KahanLi6>"};
  if (solver == Solver::rodas5p) return {"rodas5p", "Rosenbrock<M, Rodas5P>"};
  return {"tsit5", "RungeKutta<M, Tsit5>"};
}

/// The most directions for which tangents cost less than going back through the steps.
std::size_t most_tangents(const CodeOptions& options) {
  if (!options.has_long_tape) return 48;
  return options.solver == Solver::rodas5p ? 2 : 4;
}

void require_room_for_tangents(const Model& model) {
  std::vector<Expr> roots = model.equation_expressions();
  std::ranges::copy(model.dose_expressions(), std::back_inserter(roots));
  if (leaves_of(roots, Op::position).size() > most_forward_parameters)
    throw InputError(
        fmt::format("{}: the equations use over {} parameters, so their gradient needs reverse mode, which "
                    "--gradient forward, verlet and kahanli6 rule out",
                    model.source.name, most_forward_parameters));
}

}  // namespace

ModelCode generate_code(const Model& model, const CodeOptions& options) {
  const Task task = options.task;
  const Solver solver =
      model.states.empty() && options.solver == Solver::rodas5p ? Solver::automatic : options.solver;
  const Dynamics dynamics = lower_dynamics(model, {options.has_given_rates, !is_symplectic(solver)});
  if (task == Task::evaluate && (is_symplectic(solver) || model.differentiation == Differentiation::forward))
    require_room_for_tangents(model);
  Tangents plan = plan_tangents(model, dynamics, task == Task::evaluate,
                                is_symplectic(solver) ? std::nullopt : std::optional(most_tangents(options)));
  if (is_symplectic(solver)) {
    require_separable(model, solver);
    plan.mix.clear();
  }
  CodeWriter code(model, dynamics, std::move(plan));
  write_events(code);
  task == Task::evaluate ? write_density(code) : write_simulation(code);
  write_row_traits(code, task);
  if (solver == Solver::rodas5p) write_linear_algebra(code);
  write_equations(code);
  // This comes last, since it fills the slots that the other functions claimed.
  code.add("void prepare(const Cells& point, const Index* places, const Scalar* table)",
           "    c = table;\n" + code.body(Assignments().fill("q", code.shared.nodes), Level::chain));
  code.add_count("parameters", model.shared_slots);
  code.add_count("slots", code.positions.size());
  code.add_count("columns", code.columns.nodes.size());
  code.add_count("constants", code.constants.nodes.size());

  const std::size_t states = code.states.size();
  const bool is_small = states <= most_unrolled_states;
  const auto unroll = [](bool yes) { return yes ? "SHOAL_UNROLL" : "SHOAL_ROLL"; };
  const auto [header, step] = step_of(solver);
  std::string source = fmt::format(
      R"(#define SHOAL_UNROLL_STATES {}
#define SHOAL_UNROLL_DIRECTIONS {}
#define SHOAL_UNROLL_STAGES {}
#include "kernels/{}.hpp"
#include "kernels/ode/{}.hpp"
namespace shoal::kernel {{
struct Model {{
  template <class M> using Step = {};
{}  Reals<{}> q;
  const Scalar* c;
{}}};
}}
SHOAL_MODEL_ENTRIES(shoal::kernel::Model)
)",
      unroll(is_small),
      unroll(is_small && solver != Solver::rodas5p &&
             states * code.plan.directions.size() <= most_unrolled_tangents),
      unroll(solver == Solver::rodas5p ? 2 * states <= most_unrolled_states : is_small),
      task == Task::evaluate ? "evaluate" : "simulate", header, step, code.counts + code.members,
      code.shared.nodes.size(), code.functions);
  return {std::move(source), std::move(code.constants.nodes), std::move(code.columns.nodes),
          std::move(code.event_columns.nodes)};
}

}  // namespace shoal
