#include "host/petab/formula.hpp"

#include <fmt/args.h>
#include <fmt/format.h>
#include <sbml/SBMLTypes.h>

#include <cmath>
#include <map>
#include <regex>
#include <set>

#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal::petab {
namespace {

/// By MathML's names and PEtab's, with the number of arguments.
const std::map<std::pair<std::string, unsigned>, const char*>& spellings() {
  static const std::map<std::pair<std::string, unsigned>, const char*> table{
      {{"abs", 1}, "abs({0})"},
      {{"exp", 1}, "exp({0})"},
      {{"ln", 1}, "log({0})"},
      {{"floor", 1}, "floor({0})"},
      {{"ceiling", 1}, "(-floor(-{0}))"},
      {{"log", 2}, "(log({1}) / log({0}))"},
      {{"log2", 1}, "(log({0}) / log(2))"},
      {{"petab_log", 1}, "log({0})"},
      {{"petab_log", 2}, "(log({0}) / log({1}))"},
      {{"root", 2}, "({1}^(1 / {0}))"},
      {{"power", 2}, "({0}^{1})"},
      {{"petab_pow", 2}, "({0}^{1})"},
      {{"petab_group", 1}, "{0}"},
      {{"sign", 1}, "(({0} > 0) - ({0} < 0))"},
      {{"sin", 1}, "sin({0})"},
      {{"cos", 1}, "cos({0})"},
      {{"tan", 1}, "tan({0})"},
      {{"arctan", 1}, "atan({0})"},
      {{"arcsin", 1}, "(2 * atan({0} / (1 + sqrt(1 - {0}^2))))"},
      {{"arccos", 1}, "(pi / 2 - 2 * atan({0} / (1 + sqrt(1 - {0}^2))))"},
      {{"tanh", 1}, "tanh({0})"},
      {{"sinh", 1}, "((expm1({0}) - expm1(-{0})) / 2)"},
      {{"cosh", 1}, "((exp({0}) + exp(-{0})) / 2)"},
      {{"arcsinh", 1}, "log1p({0} + {0}^2 / (1 + sqrt(1 + {0}^2)))"},
      {{"arccosh", 1}, "log({0} + sqrt({0}^2 - 1))"},
      {{"arctanh", 1}, "((log1p({0}) - log1p(-{0})) / 2)"},
      {{"min", 2}, "min({0}, {1})"},
      {{"max", 2}, "max({0}, {1})"},
      {{"quotient", 2}, "if({0} / {1} < 0, -floor(-{0} / {1}), floor({0} / {1}))"},
      {{"rem", 2}, "({0} - {1} * if({0} / {1} < 0, -floor(-{0} / {1}), floor({0} / {1})))"},
      {{"implies", 2}, "((not {0}) or {1})"},
      {{"not", 1}, "(not {0})"},
      {{"xor", 2}, "((not {0}) != (not {1}))"},
      {{"eq", 2}, "({0} == {1})"},
      {{"neq", 2}, "({0} != {1})"},
      {{"lt", 2}, "({0} < {1})"},
      {{"leq", 2}, "({0} <= {1})"},
      {{"gt", 2}, "({0} > {1})"},
      {{"geq", 2}, "({0} >= {1})"}};
  return table;
}

class Translator {
 public:
  Translator(const Symbols& symbols, const std::string& where) : symbols_(symbols), where_(where) {}

  /// The result binds as tightly as a name.
  std::string operator()(const ASTNode* node) const {
    if (node == nullptr) fail("a formula is missing");
    if (node->isNumber()) return number_text(node->getValue());
    switch (node->getType()) {
      case AST_NAME:
        return symbols_(node->getName());
      case AST_NAME_TIME:
        return symbols_("");
      case AST_NAME_AVOGADRO:
      case AST_CONSTANT_E:
      case AST_CONSTANT_PI:
      case AST_CONSTANT_TRUE:
      case AST_CONSTANT_FALSE:
        return number_text(node->getType() == AST_CONSTANT_E    ? M_E
                           : node->getType() == AST_CONSTANT_PI ? M_PI
                                                                : node->getValue());
      case AST_PLUS:
        return joined(node, " + ", "0");
      case AST_TIMES:
        return joined(node, " * ", "1");
      case AST_LOGICAL_AND:
        return joined(node, " and ", "1");
      case AST_LOGICAL_OR:
        return joined(node, " or ", "0");
      case AST_MINUS:
        return node->getNumChildren() == 1 ? fmt::format("(-{})", (*this)(node->getChild(0)))
                                           : joined(node, " - ", "0");
      case AST_DIVIDE:
        return joined(node, " / ", "1");
      case AST_POWER:
        return power(node->getChild(0), (*this)(node->getChild(1)));
      case AST_FUNCTION_POWER:
        return call("power", node);
      case AST_FUNCTION_ROOT:
        return call("root", node);
      case AST_FUNCTION_LOG:
        return call("log", node);
      case AST_FUNCTION_PIECEWISE:
        return piecewise(node, 0);
      case AST_FUNCTION_DELAY:
        fail("delays are not supported");
      default:
        return call(node->getName() != nullptr ? node->getName() : "", node);
    }
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError(fmt::format("{}: {}", where_, cause));
  }

  /// A long sum is a deep tree, which is written without its brackets.
  std::string joined(const ASTNode* node, const char* symbol, const char* empty) const {
    std::string text;
    for (unsigned k = 0; k < node->getNumChildren(); ++k) {
      const ASTNode* child = node->getChild(k);
      const std::string part = (*this)(child);
      const bool continues = k == 0 && child->getType() == node->getType() && child->getNumChildren() > 1;
      text += fmt::format("{}{}", k == 0 ? "" : symbol, continues ? part.substr(1, part.size() - 2) : part);
    }
    return fmt::format("({})", text.empty() ? empty : text);
  }

  std::string piecewise(const ASTNode* node, unsigned first) const {
    if (first + 1 >= node->getNumChildren())
      return first < node->getNumChildren() ? (*this)(node->getChild(first)) : "0";
    return fmt::format("if({}, {}, {})", (*this)(node->getChild(first + 1)), (*this)(node->getChild(first)),
                       piecewise(node, first + 2));
  }

  /// libSBML reads a^b^c in a cell from the left, and PEtab from the right. A cell's brackets are nodes, so
  /// (a^b)^c is not taken for it.
  std::string power(const ASTNode* node, const std::string& exponent) const {
    if (node->getType() != AST_POWER) return apply("power", {(*this)(node), exponent});
    return power(node->getChild(0), apply("power", {(*this)(node->getChild(1)), exponent}));
  }

  std::string call(const std::string& name, const ASTNode* node) const {
    std::vector<std::string> arguments;
    for (unsigned k = 0; k < node->getNumChildren(); ++k) arguments.push_back((*this)(node->getChild(k)));
    if (arguments.size() <= 2 || !(node->isRelational() || name == "min" || name == "max" || name == "xor"))
      return apply(name, arguments);
    std::string text = apply(name, {arguments[0], arguments[1]});
    for (std::size_t k = 2; k < arguments.size(); ++k)
      text = node->isRelational()
                 ? fmt::format("({} and {})", text, apply(name, {arguments[k - 1], arguments[k]}))
                 : apply(name, {text, arguments[k]});
    return text;
  }

  std::string apply(const std::string& name, const std::vector<std::string>& arguments) const {
    static const std::map<std::string, std::string> reciprocals{
        {"sec", "cos"}, {"csc", "sin"}, {"cot", "tan"}, {"sech", "cosh"}, {"csch", "sinh"}, {"coth", "tanh"}};
    if (reciprocals.contains(name)) return fmt::format("(1 / {})", apply(reciprocals.at(name), arguments));
    if (name.starts_with("arc") && reciprocals.contains(name.substr(3)) && arguments.size() == 1)
      return apply("arc" + reciprocals.at(name.substr(3)), {fmt::format("(1 / {})", arguments[0])});
    const auto spelling = spellings().find({name, arguments.size()});
    if (spelling == spellings().end())
      fail(fmt::format("the function '{}' of {} is not defined, or not supported", name,
                       counted(arguments.size(), "argument")));
    fmt::dynamic_format_arg_store<fmt::format_context> store;
    for (const std::string& argument : arguments) store.push_back(argument);
    return fmt::vformat(spelling->second, store);
  }

  const Symbols& symbols_;
  const std::string& where_;
};

}  // namespace

std::string backticked(const std::string& id) {
  if (id.find_first_of("`\"\n\r") != std::string::npos)
    throw InputError(fmt::format("'{}' is not an identifier", id));

  static const std::set<std::string> reserved{"t", "pi", "inf", "if", "in", "and", "or", "not"};
  return fmt::format("`{}{}`", id, reserved.contains(id) ? "_" : "");
}

std::string number_text(double value) {
  return std::isnan(value) ? "(0 * inf)" : fmt::format(fmt::runtime(value < 0 ? "({})" : "{}"), value);
}

std::string translate(const ASTNode* formula, const Symbols& symbols, const std::string& where) {
  return Translator(symbols, where)(formula);
}

std::string translate(const std::string& cell, const ::Model& model, const Symbols& symbols,
                      const std::string& where) {
  // PEtab's log is natural, and takes any base second. libSBML would make pow(a, b) the same as a^b.
  static const std::regex own(R"(\b(log|pow)\s*\()");
  static const std::regex power(R"(\*\*)");
  L3ParserSettings settings;
  settings.setModel(&model);
  settings.setParseUnits(false);
  settings.setComparisonCaseSensitivity(L3P_COMPARE_BUILTINS_CASE_SENSITIVE);
  std::string text;
  for (const char c : std::regex_replace(std::regex_replace(cell, own, "petab_$1("), power, "^")) {
    const std::string_view before = trimmed(text);
    const bool is_call = !before.empty() && (std::isalnum(static_cast<unsigned char>(before.back())) != 0 ||
                                             before.back() == '_');
    text += c == '(' && !is_call ? "petab_group(" : std::string(1, c);
  }
  const std::unique_ptr<ASTNode> formula(SBML_parseL3FormulaWithSettings(text.c_str(), &settings));
  if (!formula) throw InputError(fmt::format("{}: '{}' is not a formula", where, cell));
  return translate(formula.get(), symbols, where);
}

}  // namespace shoal::petab
