#include "host/model/builtins.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>

#include "host/graph/algebra.hpp"
#include "host/support/text.hpp"

namespace shoal {
namespace {

using graph::Op;
using Operands = const std::vector<Expr>&;

struct Function {
  std::size_t arity;
  Expr (*apply)(Operands);
};

template <Op op>
Expr direct(Operands x) {
  return x[0].graph().make(op, x);
}

const std::map<std::string_view, Function>& functions() {
  static const std::map<std::string_view, Function> table{
      {"exp", {1, direct<Op::exp>}},
      {"log", {1, direct<Op::log>}},
      {"log1p", {1, direct<Op::log1p>}},
      {"expm1", {1, direct<Op::expm1>}},
      {"sqrt", {1, direct<Op::sqrt>}},
      {"sin", {1, direct<Op::sin>}},
      {"cos", {1, direct<Op::cos>}},
      {"tan", {1, direct<Op::tan>}},
      {"atan", {1, direct<Op::atan>}},
      {"tanh", {1, direct<Op::tanh>}},
      {"floor", {1, direct<Op::floor>}},
      {"abs", {1, direct<Op::abs>}},
      {"min", {2, direct<Op::min>}},
      {"max", {2, direct<Op::max>}},
      {"if", {3, direct<Op::choose>}},
      {"log10", {1, [](Operands x) { return log(x[0]) / x[0].graph().literal(std::numbers::ln10); }}},
      {"logit", {1, [](Operands x) { return log(x[0]) - log1p(-x[0]); }}},
      {"inv_logit", {1, [](Operands x) { return inv_logit(x[0]); }}},
  };
  return table;
}

const Distribution& find_distribution(const Source& source, const syntax::Name& name) {
  const auto found = std::ranges::find(distributions(), name.text, &Distribution::name);
  if (found != distributions().end()) return *found;
  if (name.text == "mlp") source.fail(name.place, "write a network as net = mlp(1, 16, 1) ~ normal(0, 1)");
  if (name.text == "lkj" || name.text == "multinormal")
    source.fail(name.place, fmt::format("{} can only be the prior of an array", name.text));
  std::vector<std::string> names;
  for (const Distribution& family : distributions()) names.emplace_back(family.name);
  const std::string hint = name.text.starts_with("half") ? "; for a half distribution add 'in (0, inf)'"
                                                         : suggestion(name.text, names);
  source.fail(name.place, fmt::format("unknown distribution '{}'{}", name.text, hint));
}

/// How the call is written, in each of its spellings.
std::string usage(const Distribution& family) {
  std::vector<std::string> parts;
  for (const auto& argument : family.arguments)
    parts.push_back(fmt::format("{}{}", argument.name, argument.must_be_named ? " = ..." : ""));
  std::string text = fmt::format("{}({})", family.name, fmt::join(parts, ", "));
  if (!parts.empty() && !family.arguments.back().reciprocal.empty()) {
    parts.back() = fmt::format("{} = ...", family.arguments.back().reciprocal);
    text += fmt::format(" or {}({})", family.name, fmt::join(parts, ", "));
  }
  return text;
}

}  // namespace

Expr apply_operator(std::string_view symbol, Operands operands) {
  const Expr a = operands.front();
  const Expr b = operands.back();
  if (symbol == "not") return is_zero(a);
  if (operands.size() == 1) return symbol == "-" ? -a : a;
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (symbol == "/") return a / b;
  if (symbol == "^") return node(Op::pow, a, b);
  if (symbol == "<") return less(a, b);
  if (symbol == ">") return less(b, a);
  if (symbol == "<=") return 1 - less(b, a);
  if (symbol == ">=") return 1 - less(a, b);
  if (symbol == "==") return node(Op::equal, a, b);
  if (symbol == "!=") return 1 - node(Op::equal, a, b);
  return symbol == "and" ? choose(a, 1 - is_zero(b), 0.0) : choose(a, 1.0, 1 - is_zero(b));
}

bool is_builtin_function(std::string_view name) { return functions().contains(name); }

std::vector<std::string> builtin_function_names() {
  std::vector<std::string> names;
  for (const auto& entry : functions()) names.emplace_back(entry.first);
  return names;
}

Expr apply_function(const Source& source, const syntax::Expression& call, Operands arguments) {
  const Function& function = functions().at(call.head.text);
  if (arguments.size() != function.arity)
    source.fail(call.place, fmt::format("{} takes {}, not {}", call.head.text,
                                        counted(function.arity, "argument"), arguments.size()));
  return function.apply(arguments);
}

Law make_law(const Source& source, const syntax::Expression& call, Operands arguments) {
  const Distribution& family = find_distribution(source, call.head);
  const auto fail = [&](Place place, const std::string& cause) {
    source.fail(place, fmt::format("{}; write {}", cause, usage(family)));
  };
  if (arguments.size() != family.arguments.size())
    fail(call.place, fmt::format("{} takes {}, not {}", family.name,
                                 counted(family.arguments.size(), "argument"), arguments.size()));

  Law law{&family, std::vector<Expr>(arguments.size())};
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const syntax::Expression& written = call.operands[k];
    auto slot = family.arguments.begin() + static_cast<std::ptrdiff_t>(k);
    if (written.label) {
      const std::string& label = written.label->text;
      slot = std::ranges::find_if(family.arguments,
                                  [&](const auto& a) { return a.name == label || a.reciprocal == label; });
      if (slot == family.arguments.end())
        fail(written.label->place, fmt::format("{} has no argument '{}'", family.name, label));
    } else if (slot->must_be_named) {
      fail(written.place, "this argument must be named, since programs disagree on its meaning");
    }
    Expr& target = law.arguments[slot - family.arguments.begin()];
    if (target) fail(written.place, fmt::format("'{}' is given twice", slot->name));
    const std::string_view name = written.label ? written.label->text : slot->name;
    if (const auto known = arguments[k]->known; known && !contains(slot->domain, *known))
      source.fail(written.place, fmt::format("{}'s {} must be {}, but is {}", family.name, name,
                                             describe(slot->domain), *known));
    target = name == slot->name ? arguments[k] : 1 / arguments[k];
  }
  return law;
}

}  // namespace shoal
