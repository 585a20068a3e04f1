// What the Resolver makes of a call of a network. Its weights are ordinary arrays of parameters, and its
// layers ordinary sums, so it goes wherever an expression can.
#include <fmt/format.h>

#include <numbers>

#include "host/graph/algebra.hpp"
#include "host/model/resolver.hpp"
#include "host/support/text.hpp"

namespace shoal {
namespace {

using Activation = Expr (*)(Expr);

const std::map<std::string, Activation> activations{
    {"tanh", [](Expr x) { return node(graph::Op::tanh, x); }},
    {"relu", [](Expr x) { return node(graph::Op::max, x, 0.0); }},
    {"softplus", [](Expr x) { return softplus(x); }},
    {"gelu", [](Expr x) { return 0.5 * x * (1 + node(graph::Op::erf, std::numbers::sqrt2 / 2 * x)); }}};

Activation activation_of(const Source& source, const syntax::Name& name) {
  std::vector<std::string> names;
  for (const auto& [known, activation] : activations) {
    if (known == name.text) return activation;
    names.push_back(known);
  }
  source.fail(name.place,
              fmt::format("unknown activation '{}'; there are {}", name.text, fmt::join(names, ", ")));
}

}  // namespace

void Resolver::declare_network(const syntax::Network& network) {
  activation_of(source_, network.activation);
  declare(network.name, {}).network = &network;
  model_.networks.push_back(network.name.text);
  for (const syntax::Expression& size : network.sizes) {
    if (size.kind == syntax::Expression::name && activations.contains(size.head.text))
      source_.fail(size.place, fmt::format("write activation = {}", size.head.text));
    if (whole_number(size) < 1) source_.fail(size.place, "a layer must have at least 1 unit");
  }
}

std::vector<Expr> Resolver::network(const syntax::Expression& call, Scope scope) {
  const Symbol* symbol = find(call.head.text);
  if (symbol == nullptr) unknown(call.head);
  if (symbol->network == nullptr) source_.fail(call.place, "only a network has several outputs to pick from");
  const syntax::Network& network = *symbol->network;
  const int inputs = arrays_.at(network.matrix(1)).shape[1];
  if (std::ssize(call.operands) != inputs)
    source_.fail(call.place, fmt::format("{} takes {}, not {}", call.head.text, counted(inputs, "input"),
                                         call.operands.size()));

  std::vector<Expr> values = operands(call, scope);
  const Key key{call.head.text, values};
  if (network_outputs_.contains(key)) return network_outputs_.at(key);
  const Activation activate = activation_of(source_, network.activation);
  for (std::size_t layer = 1; layer < network.sizes.size(); ++layer) {
    const auto weight = [&](const std::string& array, const std::vector<int>& at) {
      return value_of({subscripted(array, at), call.place});
    };
    if (graph_.size() > largest_graph) too_large(call.place);
    std::vector<Expr> units;
    for (int i = 1; i <= arrays_.at(network.matrix(layer)).shape[0]; ++i) {
      Expr sum = weight(network.biases(layer), {i});
      for (int j = 1; j <= std::ssize(values); ++j)
        sum = sum + weight(network.matrix(layer), {i, j}) * values[j - 1];
      units.push_back(layer + 1 < network.sizes.size() ? activate(sum) : sum);
    }
    values = std::move(units);
  }
  return network_outputs_[key] = values;
}

Expr Resolver::network_output(const syntax::Expression& call, const syntax::Expression* subscript,
                              Scope scope) {
  const std::vector<Expr> outputs = network(call, scope);
  const auto count = static_cast<int>(outputs.size());
  if (subscript == nullptr && count > 1)
    source_.fail(call.place, fmt::format("'{}' has {} outputs; pick one, as in {}[1]", call.head.text, count,
                                         source_.at(call.place)));
  if (subscript == nullptr) return outputs[0];
  return picked(*subscript, count, [&](int k) {
    if (k < 1 || k > count)
      source_.fail(subscript->place, fmt::format("'{}' has {}, so this is out of range", call.head.text,
                                                 counted(count, "output")));
    return outputs[k - 1];
  });
}

}  // namespace shoal
