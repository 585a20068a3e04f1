#include "host/model/symplectic.hpp"

#include <fmt/format.h>

#include "host/model/dynamics.hpp"
#include "shoal/error.hpp"

namespace shoal {

void require_separable(const Model& model, Solver solver) {
  const std::string option = fmt::format("--solver {}", name_of(solver));
  if (model.states.empty())
    throw InputError(fmt::format("{}: the model has no equations for {}", model.source.name, option));
  if (lower_dynamics(model, {.stops_at_corners = false}).has_events())
    throw InputError(
        fmt::format("{}: {} takes steps of one size, and so cannot stop at events, doses, flows, inputs or "
                    "the comparisons in an equation; use --solver auto",
                    model.source.name, option));
  for (const State& state : model.states)
    if (state.order != 2)
      model.source.fail(state.place,
                        fmt::format("{} needs second-order equations, x'' = ...; use --solver auto, "
                                    "or write this one in that form",
                                    option));
  for (std::size_t i = 1; i < model.states.size(); i += 2)
    for (const Expr used : leaves_of({model.states[i].slope}, graph::Op::state))
      if (used->number % 2 == 1)
        model.source.fail(model.states[i].place,
                          fmt::format("{} needs accelerations that do not depend on velocities, but this one "
                                      "uses {}; use --solver auto",
                                      option, model.states[used->number].name));
}

}  // namespace shoal
