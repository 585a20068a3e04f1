// A network's statement, read as the arrays of weights that it declares.
#include <fmt/format.h>

#include "host/language/syntax.hpp"

namespace shoal::syntax {

std::string Network::matrix(std::size_t layer) const { return fmt::format("{}.W{}", name.text, layer); }
std::string Network::biases(std::size_t layer) const { return fmt::format("{}.b{}", name.text, layer); }

void add_network(const Source& source, const Expression& call, Prior prior, Model& model) {
  Network network{prior.name, {}, {"tanh", call.place}};
  for (const Expression& operand : call.operands) {
    if (!operand.label) {
      network.sizes.push_back(operand);
    } else if (operand.label->text == "activation" &&
               (operand.kind == Expression::name || operand.kind == Expression::text)) {
      network.activation = operand.head;
    } else {
      source.fail(operand.label->place,
                  "besides its sizes, mlp takes only an activation, as in 'activation = relu'");
    }
  }
  if (network.sizes.size() < 2)
    source.fail(
        call.place,
        "mlp takes the sizes of its input, of any hidden layers and of its output, as in mlp(1, 16, 1)");
  if (const Name& family = prior.distribution.head;
      family.text == "flat" || family.text == "lkj" || family.text == "multinormal")
    source.fail(family.place, "each weight needs a proper prior of its own, such as normal(0, 1)");

  const auto units = [&](std::size_t layer) {
    return Expression{.kind = Expression::range,
                      .place = network.sizes[layer].place,
                      .operands = {{.value = 1}, network.sizes[layer]}};
  };
  prior.is_weight = true;
  for (std::size_t layer = 1; layer < network.sizes.size(); ++layer) {
    prior.name.text = network.matrix(layer);
    prior.subscripts = {units(layer), units(layer - 1)};
    model.priors.push_back(prior);
    prior.name.text = network.biases(layer);
    prior.subscripts.pop_back();
    model.priors.push_back(prior);
  }
  model.networks.push_back(std::move(network));
}

}  // namespace shoal::syntax
