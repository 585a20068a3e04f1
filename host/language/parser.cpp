// Recursive descent over one statement's tokens at a time.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "host/language/lexer.hpp"
#include "host/language/syntax.hpp"
#include "host/support/text.hpp"

namespace shoal::syntax {
namespace {

constexpr int deepest_nesting = 200;
constexpr std::size_t longest_statement = 4000;  // tokens

enum Precedence { none, disjunction, conjunction, negation, comparison, sum, product, sign, power };

Precedence binary_precedence(const Token& token) {
  if (token.kind != Token::symbol) return none;
  if (token.is("or")) return disjunction;
  if (token.is("and")) return conjunction;
  if (token.is("+") || token.is("-")) return sum;
  if (token.is("*") || token.is("/")) return product;
  if (token.is("^")) return power;
  constexpr std::array comparisons{"<", ">", "<=", ">=", "==", "!="};
  return std::ranges::find(comparisons, token.spelling) != comparisons.end() ? comparison : none;
}

class Parser {
 public:
  Parser(const Source& source, const std::vector<Token>& tokens, Model& model)
      : source_(source), tokens_(tokens), model_(model) {}

  void statement() {
    if (tokens_.size() > longest_statement)
      source_.fail(peek().place,
                   fmt::format("this statement is too long, with over {} tokens; split it into definitions",
                               longest_statement));
    if (!keyword_statement()) named_statement();
    if (peek().kind == Token::end_of_statement) return;
    if (peek().is_name() || peek().kind == Token::number || peek().is("("))
      source_.fail(peek().place,
                   fmt::format("unexpected '{}'; is an operator such as * missing?", peek().spelling));
    expected("the end of the statement");
  }

 private:
  const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  const Token& take() { return tokens_[std::min(at_++, tokens_.size() - 1)]; }
  Place since(Place start) const { return {start.begin, tokens_[at_ - 1].place.end}; }

  bool accept(std::string_view word) {
    if (!peek().is(word)) return false;
    ++at_;
    return true;
  }

  [[noreturn]] void expected(std::string_view what) const {
    const bool ended = peek().kind == Token::end_of_statement;
    source_.fail(peek().place, fmt::format("expected {}, but found {}", what,
                                           ended ? "the end of the line" : "'" + peek().spelling + "'"));
  }

  void expect(std::string_view word) {
    if (!accept(word)) expected(fmt::format("'{}'", word));
  }

  Name name() {
    if (!peek().is_name()) expected("a name");
    const Token& token = take();
    return {token.spelling, token.place};
  }

  Name new_name() {
    const Token& token = peek();
    for (const char* word : {"t", "pi", "inf", "if", "in", "and", "or", "not"})
      if (token.is(word) || (token.is_name() && token.spelling == word))
        source_.fail(token.place, fmt::format("'{}' is reserved; choose another name", word));
    return name();
  }

  /// A keyword counts only where an ordinary statement could not go on as this one does.
  bool keyword_statement() {
    const bool has_tilde = std::ranges::any_of(tokens_, [](const Token& token) { return token.is("~"); });
    const bool before_operand = peek(1).is("(") || peek(1).is("-") || peek(1).is("not");
    const bool before_word = peek(1).is_name() || peek(1).kind == Token::number;
    const bool has_colon = std::ranges::any_of(tokens_, [](const Token& token) { return token.is(":"); });
    if (!before_word && !((has_tilde || has_colon) && before_operand)) return false;
    if (accept("observe")) {
      observation();
    } else if (accept("data")) {
      columns();
    } else if (accept("report")) {
      const Name defined = new_name();
      definition(defined, subscripts(), std::nullopt, true);
    } else if (accept("time")) {
      time();
    } else if ((peek().is("start") || peek().is("end")) && peek(1).is("steady")) {
      steady(peek().is("start") ? model_.steady : model_.ends_steady);
    } else if (accept("series")) {
      series();
    } else if (accept("dose")) {
      dose();
    } else if (peek().is("at") || peek().is("when")) {
      event(take().is("at"));
    } else if (before_word && peek().is_name()) {
      source_.fail(peek().place, fmt::format("unknown statement '{}'{}", peek().spelling,
                                             suggestion(peek().spelling, {"observe", "data", "report", "time",
                                                                          "series", "dose", "when"})));
    } else {
      return false;
    }
    return true;
  }

  void columns() {
    do {
      model_.inputs.push_back({new_name(), accept("linear")     ? Interpolation::linear
                                           : accept("previous") ? Interpolation::previous
                                           : accept("next")     ? Interpolation::next
                                                                : Interpolation::none});
      if (peek().is_name()) expected("a comma, or 'linear', 'previous' or 'next'");
    } while (accept(","));
  }

  void series() {
    if (!model_.series.empty())
      source_.fail(tokens_[0].place, "there is already a 'series' statement; list all its columns there");
    do {
      model_.series.push_back(name());
    } while (accept(","));
  }

  /// Reads `word expression` into `slot`, if that comes next.
  bool clause(std::string_view word, std::optional<Expression>& slot) {
    if (slot && peek().is(word)) source_.fail(peek().place, fmt::format("'{}' is given twice", word));
    if (!accept(word)) return false;
    if (peek().is("="))
      source_.fail(peek().place, fmt::format("write '{}' and then its value, with no =", word));
    slot = expression();
    return true;
  }

  void dose() {
    Dose dose{name(), subscripts()};
    while (clause("cmt", dose.compartment) || clause("fraction", dose.fraction) || clause("lag", dose.lag) ||
           clause("duration", dose.duration) || clause("rate", dose.rate)) {
    }
    if (peek().kind != Token::end_of_statement) expected("'cmt', 'fraction', 'lag', 'duration' or 'rate'");
    model_.doses.push_back(std::move(dose));
  }

  void event(bool is_timed) {
    if (is_timed && !(accept("t") && accept("="))) expected("'t =', as in 'at t = 5: x = x + 1'");
    std::vector<Expression> triggers;
    do {
      triggers.push_back(expression());
    } while (is_timed && accept(","));
    if (!is_timed && peek().is("="))
      source_.fail(peek().place,
                   "'when' takes a comparison such as x < 0; for a time, write 'at t = 5: ...'");
    expect(":");
    std::vector<Equation> assignments;
    do {
      const Name state = name();
      const std::vector<Expression> picked = subscripts();
      const int order = accept("'") ? 1 : 0;
      expect("=");
      assignments.push_back({state, order, expression(), picked});
    } while (accept(","));
    for (Expression& trigger : triggers) model_.events.push_back({is_timed, std::move(trigger), assignments});
  }

  void time() {
    if (model_.time) source_.fail(tokens_[0].place, "there is already a 'time' statement");
    model_.time = Time{name(), std::nullopt};
    if (accept("from")) model_.time->from = expression();
  }

  void steady(std::optional<Expression>& condition) {
    const Place place = peek().place;
    if (condition)
      source_.fail(place, fmt::format("there is already one '{} steady' statement", peek().text));
    at_ += 2;
    condition = accept("if") ? expression() : Expression{.place = place, .value = 1};
  }

  void observation() {
    Observation observation;
    if (peek(1).is(":")) {
      observation.label = name();
      take();
    }
    observation.observed = expression();
    expect("~");
    observation.distribution = distribution();
    while (clause("if", observation.condition) || clause("censored", observation.censored) ||
           (observation.censored && clause("limit", observation.limit))) {
    }
    if (peek().is("limit")) source_.fail(peek().place, "'limit' follows 'censored COLUMN'");
    if (peek().is("in")) source_.unsupported(peek().place, "truncated observations");
    model_.observations.push_back(std::move(observation));
  }

  void named_statement() {
    if (binary_precedence(peek()) != none)
      source_.fail(peek().place,
                   "a line cannot begin with an operator; to continue a line, end it with the operator");
    if (peek(1).is("<") && peek(2).is("-")) source_.fail(peek(1).place, "write = to define a name");
    const Name first = new_name();
    const std::vector<Expression> picked = subscripts();
    if (peek().is(",") || peek().is("~")) return prior(first, picked);
    int order = 0;
    while (accept("'")) ++order;
    if (order > 2) source_.fail(since(first.place), "equations may be of first or second order");
    if (peek().is("(") && (order > 0 || peek(1).kind == Token::number))
      return initial_value(first, picked, order);
    if (order > 0) {
      expect("=");
      return model_.equations.push_back({first, order, expression(), picked});
    }
    if (peek().is("/") && first.text.starts_with('d') && peek(1).is("dt"))
      source_.fail({first.place.begin, peek(1).place.end},
                   fmt::format("write a derivative as {}' = ...", first.text.substr(1)));
    if (!picked.empty() || !accept("(")) return definition(first, picked, std::nullopt, false);
    std::vector<Name> arguments;
    if (!peek().is(")")) {
      do {
        arguments.push_back(name());
      } while (accept(","));
    }
    expect(")");
    definition(first, {}, arguments, false);
  }

  void initial_value(const Name& state, const std::vector<Expression>& picked, int order) {
    expect("(");
    if (peek().kind != Token::number || parse_number(peek().spelling) != 0)
      source_.fail(peek().place,
                   fmt::format("write {}(0): 0 stands for the start, which 'time COLUMN from START' sets",
                               state.text));
    take();
    expect(")");
    expect("=");
    model_.initial_values.push_back({state, order, expression(), picked});
  }

  void definition(const Name& defined, const std::vector<Expression>& picked,
                  std::optional<std::vector<Name>> arguments, bool reported) {
    if (!accept("=")) expected(reported || arguments ? "'='" : "'=' or '~'");
    Expression body = expression();
    if (body.kind == Expression::call && body.head.text == "mlp" && !arguments && !reported) {
      if (!picked.empty())
        source_.fail(picked[0].place,
                     "there are no arrays of networks; give one network more inputs or outputs");
      if (!peek().is("~")) expected("a prior for the weights, as in '~ normal(0, 1)'");
      return add_network(source_, body, prior_of(defined), model_);
    }
    model_.definitions.push_back({defined, std::move(arguments), std::move(body), reported, picked});
  }

  Prior prior_of(const Name& name) {
    expect("~");
    Prior prior{name, distribution(), {}};
    if (accept("in")) {
      if (peek().is("[")) source_.fail(peek().place, "write bounds in round brackets: in (0, inf)");
      expect("(");
      prior.bounds.push_back(expression());
      expect(",");
      prior.bounds.push_back(expression());
      expect(")");
    }
    prior.place = since(prior.distribution.place);
    return prior;
  }

  void prior(const Name& first, const std::vector<Expression>& picked) {
    std::vector<std::pair<Name, std::vector<Expression>>> names{{first, picked}};
    while (accept(",")) {
      const Name next = new_name();
      names.emplace_back(next, subscripts());
    }
    Prior prior = prior_of(first);
    for (const auto& [parameter, own] : names) {
      prior.name = parameter;
      prior.subscripts = own;
      model_.priors.push_back(prior);
    }
  }

  /// An expression, `first:last`, or `counter in first:last`.
  Expression subscript() {
    const Place start = peek().place;
    Name counter;
    if (peek(1).is("in")) {
      counter = new_name();
      take();
    }
    Expression first = expression();
    if (counter.text.empty() && !peek().is(":")) return first;
    expect(":");
    Expression range{Expression::range, counter, {}, 0, {std::move(first), expression()}};
    range.place = since(start);
    return range;
  }

  std::vector<Expression> subscripts() {
    std::vector<Expression> list;
    if (!accept("[")) return list;
    do {
      list.push_back(subscript());
    } while (accept(","));
    expect("]");
    return list;
  }

  Expression distribution() {
    if (!peek().is_name() || !peek(1).is("(")) expected("a distribution such as normal(0, 1)");
    return primary();
  }

  Expression operation(const Token& symbol, Place start, Expression first) const {
    Expression result{Expression::operation, {symbol.spelling, symbol.place}, since(start)};
    result.operands.push_back(std::move(first));
    return result;
  }

  /// An expression whose operators all bind tighter than `floor`.
  Expression expression(Precedence floor = none) {
    if (++depth_ > deepest_nesting)
      source_.fail(peek().place,
                   fmt::format("this expression is nested too deeply, past {} levels", deepest_nesting));
    const Place start = peek().place;
    Expression left = prefixed();
    for (Precedence level = none; (level = binary_precedence(peek())) > floor;) {
      const Token& symbol = take();
      Expression right = expression(level == power ? sign : level);
      if (level == comparison && binary_precedence(peek()) == comparison)
        source_.fail(peek().place, "a < b < c has two readings; write 'a < b and b < c', or '(a < b) < c'");
      left = operation(symbol, start, std::move(left));
      left.operands.push_back(std::move(right));
    }
    --depth_;
    return left;
  }

  Expression prefixed() {
    if (!peek().is("-") && !peek().is("+") && !peek().is("not")) return primary();
    const Token& symbol = take();
    Expression operand = expression(symbol.is("not") ? negation : sign);
    return operation(symbol, symbol.place, std::move(operand));
  }

  Expression primary() {
    const Token& token = peek();
    if (accept("(")) {
      Expression inner = expression();
      expect(")");
      inner.place = since(token.place);
      return inner;
    }
    if (token.is("[")) {
      Expression list{.kind = Expression::list, .operands = subscripts()};
      list.place = since(token.place);
      return list;
    }
    if (token.kind == Token::symbol || token.kind == Token::end_of_statement) expected("a value");
    take();
    Expression result{Expression::name, {token.spelling, token.place}};
    if (token.kind == Token::number) {
      const auto value = parse_number(token.spelling);
      if (!value)
        source_.fail(token.place, fmt::format("'{}' is not a number that Shoal can hold", token.spelling));
      result.kind = Expression::number;
      result.value = *value;
    } else if (token.kind == Token::text) {
      result.kind = Expression::text;
    } else if (peek().is("[") || peek().is("'")) {
      result.operands = subscripts();
      result.kind = accept("'") ? Expression::derivative : Expression::element;
      if (result.kind == Expression::element && peek().is("(") && peek(1).spelling == "0" &&
          peek(2).is(")")) {
        result.kind = Expression::initial;
        at_ += 3;
      }
    } else if (token.is("sum") && peek().is("(") && peek(2).is("in")) {
      take();
      result.kind = Expression::sum;
      result.operands.push_back(subscript());
      expect(",");
      result.operands.push_back(expression());
      expect(")");
    } else if (accept("(")) {
      result.kind = Expression::call;
      result.operands = arguments();
      result.place = since(token.place);
      if (accept("[")) {
        Expression call = std::exchange(result, {Expression::output, result.head});
        result.operands = {std::move(call), expression()};
        expect("]");
      }
    }
    result.place = since(token.place);
    return result;
  }

  std::vector<Expression> arguments() {
    std::vector<Expression> list;
    while (!accept(")")) {
      if (!list.empty() && !accept(",")) expected("',' or ')'");
      std::optional<Name> label;
      if (peek().is_name() && peek(1).is("=")) {
        label = name();
        take();
      }
      list.push_back(expression());
      list.back().label = label;
    }
    return list;
  }

  const Source& source_;
  const std::vector<Token>& tokens_;
  Model& model_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

Model parse(const Source& source) {
  Model model;
  for (const std::vector<Token>& tokens : tokenize(source)) Parser(source, tokens, model).statement();
  return model;
}

}  // namespace shoal::syntax
