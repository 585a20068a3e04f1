// What the Resolver makes of a prior: a slot, with its distribution given the slots before it.
#include <fmt/format.h>

#include <algorithm>

#include "host/graph/algebra.hpp"
#include "host/model/correlated.hpp"
#include "host/model/parameter.hpp"
#include "host/model/resolver.hpp"

namespace shoal {

Law Resolver::lkj(const Symbol& symbol) {
  const syntax::Expression& call = symbol.prior->distribution;
  const Cell& cell = symbol.cell;
  const Expr concentration = call.operands.size() == 1 ? lower(call.operands[0]) : Expr{};
  if (!concentration || concentration->known.value_or(1) <= 0)
    source_.fail(call.place,
                 "lkj takes one positive number; 1 is uniform, and more favours weak correlations");
  Law law = lkj_conditional(concentration, cell.shape[0], cell.at[0] - 1, cell.at[1] - 1, [&](int i, int j) {
    return value_of({subscripted(symbol.stem, {i + 1, j + 1}), symbol.place});
  });
  const std::string name = subscripted(symbol.stem, cell.at);
  const std::optional<double> fixed = fixed_value(name);
  if (!fixed) return law;
  // The entries before it are drawn without regard to it, which is right only if its range ignores them.
  const double lowest = law.arguments[0]->known.value_or(NAN);
  const double highest = law.arguments[1]->known.value_or(NAN);
  if (law.arguments[1].depends(graph::on_position))
    source_.fail(call.place, fmt::format("--set cannot fix {} while correlations above it are free; put the "
                                         "effect whose correlations are fixed first",
                                         name));
  if (!(lowest < *fixed && *fixed < highest))
    source_.fail(call.place,
                 fmt::format("--set: {} must lie between {:.4g} and {:.4g} for a correlation matrix", name,
                             lowest, highest));
  return law;
}

Law Resolver::multinormal(const Symbol& symbol) {
  const syntax::Expression& call = symbol.prior->distribution;
  const Cell& cell = symbol.cell;
  std::map<std::string, const syntax::Expression*> given;
  for (const syntax::Expression& operand : call.operands)
    given[operand.label ? operand.label->text : "mean"] = &operand;
  const bool has_covariance = given.contains("cov");
  if (cell.at.empty() || given.size() != call.operands.size() || !given.contains("mean") ||
      (has_covariance ? given.size() != 2
                      : given.size() != 3 || !given.contains("sd") || !given.contains("corr")))
    source_.fail(call.place,
                 "write x[1:2] or x[id, 1:2] ~ multinormal(mean, sd = ..., corr = ...), or multinormal(mean, "
                 "cov = ...)");
  const int size = cell.shape.back();
  const syntax::Expression& written = *given[has_covariance ? "cov" : "corr"];
  const std::vector<Expr> matrix = all_elements(written, {size, size});
  for (int i = 0; i < size; ++i)
    for (int j = 0; j <= i; ++j)
      if (const Expr entry = matrix[i * size + j];
          entry->known != matrix[j * size + i]->known || (i == j && !has_covariance && entry->known != 1.0))
        source_.fail(written.place, has_covariance
                                        ? "a covariance matrix must be symmetric"
                                        : "a correlation matrix must be symmetric, with 1 on its diagonal");
  std::vector<Expr> earlier;
  for (std::vector<int> at = cell.at; std::ssize(earlier) < cell.at.back() - cell.first.back();) {
    at.back() = cell.first.back() + static_cast<int>(earlier.size());
    earlier.push_back(value_of({subscripted(symbol.stem, at), symbol.place}));
  }
  const std::vector<Expr> sds =
      has_covariance ? std::vector(size, graph_.literal(1)) : all_elements(*given["sd"], {size});
  Law law = multinormal_conditional(
      all_elements(*given["mean"], {size}), sds,

      [&](int i, int j) { return matrix[i * size + j]; }, earlier);
  if (!(law.arguments[1]->known.value_or(1) > 0) || sds[earlier.size()]->known.value_or(1) <= 0)
    source_.fail(call.place, "the sds must be positive, and the matrix positive definite");
  return law;
}

/// The parameter s, if the model has `s * element`: an effect that was written non-centred.
Expr Resolver::multiplier_of(const Symbol& symbol) {
  const auto name_in = [&](const syntax::Expression& use) {
    std::vector<int> at;
    for (const syntax::Expression& subscript : use.operands)
      if (subscript.kind == syntax::Expression::number) at.push_back(static_cast<int>(subscript.value));
    return use.kind == syntax::Expression::name || use.kind == syntax::Expression::element
               ? subscripted(use.head.text, at)
               : "";
  };
  std::vector<const syntax::Expression*> pending;
  for (const syntax::Definition& definition : written_.definitions) pending.push_back(&definition.body);
  for (const auto* equations : {&written_.equations, &written_.initial_values})
    for (const syntax::Equation& equation : *equations) pending.push_back(&equation.body);
  for (const syntax::Observation& observation : written_.observations)
    pending.push_back(&observation.distribution);
  while (!pending.empty()) {
    const syntax::Expression& next = *pending.back();
    pending.pop_back();
    for (const syntax::Expression& operand : next.operands) pending.push_back(&operand);
    for (std::size_t side = 0;
         side < 2 && next.kind == syntax::Expression::operation && next.head.text == "*"; ++side) {
      const std::string own = name_in(next.operands[side]);
      const std::string other = name_in(next.operands[1 - side]);
      const Symbol* scale = find(other);
      if ((own != symbol.stem && find(own) != &symbol) || scale == nullptr || scale->prior == nullptr ||
          scale->cell.grouping || scale->number < 0 || std::ranges::count(in_progress_, other) > 0)
        continue;
      const Expr value = value_of({other, next.place});
      if (const Expr lower = model_.slots[scale->number].lower; lower && lower->known >= 0.0) return value;
    }
  }
  return {};
}

Expr Resolver::parameter(const std::string& name, const Symbol& symbol) {
  const syntax::Prior& written = *symbol.prior;
  const std::string& family = written.distribution.head.text;
  const std::vector<int>& at = symbol.cell.at;
  if (is_declaring_) source_.fail(symbol.place, "the size of an array cannot depend on a parameter");
  if (family == "lkj" && (symbol.cell.first != std::vector{1, 1} ||
                          symbol.cell.shape[0] != symbol.cell.shape[1] || symbol.cell.grouping))
    source_.fail(symbol.place, "lkj is the prior of a whole square matrix, as in Rho[1:2, 1:2] ~ lkj(2)");
  if (family == "lkj" && at[0] == at[1] && fixed_.contains(name) && fixed_.at(name) != 1)
    source_.fail(symbol.place, fmt::format("--set: {} is on the diagonal, which is 1", name));
  if (family == "lkj" && at[0] >= at[1])
    return at[0] == at[1] ? graph_.literal(1)
                          : value_of({subscripted(symbol.stem, {at[1], at[0]}), symbol.place});
  if ((family == "lkj" || family == "multinormal") && !written.bounds.empty())
    source_.fail(written.place, fmt::format("{} cannot be truncated", family));

  Law prior = family == "lkj"           ? lkj(symbol)
              : family == "multinormal" ? multinormal(symbol)
                                        : law(written.distribution);
  if (prior.family->is_discrete())
    source_.fail(
        written.distribution.head.place,
        fmt::format("a parameter must be continuous; if '{0}' is a column, write 'observe {0} ~ ...'",
                    symbol.stem));
  std::vector<Expr> bounds;
  for (const syntax::Expression& bound : written.bounds) bounds.push_back(lower(bound));
  for (std::vector<Expr>* list : {&prior.arguments, &bounds}) {
    for (Expr& x : *list) {
      if (symbol.cell.grouping) x = for_equations(x);
      if (!x.depends_only(graph::on_position | graph::on_setting) ||
          (!symbol.cell.grouping && model_.is_grouped(x)))
        source_.fail(symbol.place,
                     written.is_weight ? "the prior of a network's weights can use only shared parameters"
                     : symbol.cell.grouping
                         ? "this prior can use only parameters, and columns that have one value in each group"
                         : fmt::format("a prior cannot use states, time or columns; if '{0}' is a column, "
                                       "write 'observe {0} ~ ...'",
                                       symbol.stem));
    }
  }
  if (const auto fixed = fixed_value(name)) return constant(symbol, *fixed);

  const Element element = element_of(symbol);
  const bool is_effect = !element.array.empty();
  const bool has_fixed_prior =
      std::ranges::none_of(prior.arguments, [](Expr x) { return x.depends(graph::on_position); });
  Parameter slot =
      make_parameter(source_, graph_,
                     {{name, symbol.place},
                      written.place,
                      prior,
                      bounds,
                      symbol.number,
                      is_effect,
                      is_effect && has_fixed_prior && !written.is_weight ? multiplier_of(symbol) : Expr{}});
  slot.element = element;
  slot.slot = symbol.number;
  if (written.is_weight) slot.weight_size = at.size() == 2 ? 1 / std::sqrt(symbol.cell.shape[1]) : 0.5;
  // Error control sees a network move through its biases, which is less work than through all its weights.
  if (written.is_weight && at.size() == 2) slot.typical_size = graph_.literal(0);
  if (element.grouping && sets_elements(fixed_, symbol.stem))
    slot.value = choose(slot_setting(graph_, symbol.number, slot_is_fixed),
                        slot_setting(graph_, symbol.number, slot_fixed_value), slot.value);
  model_.slots[symbol.number] = slot;
  model_.slot_order.push_back(symbol.number);
  return slot.value;
}

}  // namespace shoal
