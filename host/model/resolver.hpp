// Gives names their meaning. Statements come in any order, so each name is lowered when it is first used.
#pragma once

#include <set>

#include "host/model/model.hpp"

namespace shoal {

class Resolver {
 public:
  /// Outside an observation's distribution, a name is a column unless it is defined from data alone.
  enum class Scope { model, data };

  /// Declares every name of `written`, and makes room in `model` for its parameters and states.
  Resolver(const syntax::Model& written, const NamedValues& fixed, Model& model);

  Expr lower(const syntax::Expression& expression, Scope scope = Scope::model);
  Law law(const syntax::Expression& call);
  Expr value_of(const syntax::Name& name);
  /// Fills in the state or states of an equation.
  void complete(const syntax::Equation& equation);
  /// An expression as equations and events use it: a column that is not interpolated stands for its one
  /// value.
  Expr for_equations(Expr x) const;
  /// The number of the state `name`, or with `order` 1 of its velocity.
  int state(const syntax::Name& name, int order) const;
  /// Reports the mistakes in a function's body, whether or not it is called.
  void check_function(const syntax::Definition& function);

 private:
  struct Symbol {
    Place place;
    const syntax::Prior* prior = nullptr;
    const syntax::Definition* definition = nullptr;
    const syntax::Equation* equation = nullptr;
    syntax::Interpolation interpolation = syntax::Interpolation::none;
    int number = 0;  ///< Of the parameter or the first state.
  };
  using Key = std::pair<std::string, std::vector<Expr>>;

  Symbol& declare(const syntax::Name& name);
  void declare_initial_values(const syntax::Model& written);
  void check_fixed_names() const;
  const Symbol* find(const std::string& name) const;
  [[noreturn]] void unknown(const syntax::Name& name) const;

  /// Computes a value once, and reports a definition that depends on itself.
  Expr remembered(const Key& key, Place use, const std::function<Expr()>& compute);
  Expr constant(const syntax::Name& name, double value);
  Expr definition(const syntax::Definition& written);
  Expr parameter(const Symbol& symbol);
  Expr name(const syntax::Name& name, Scope scope);
  Expr column(const syntax::Name& name, const std::optional<std::string>& text = {});
  Expr derivative(const syntax::Name& name);
  Expr highest_derivative(const syntax::Equation& equation, Place use);
  Expr initial_value(const syntax::Name& name, int order);
  Expr call(const syntax::Expression& call, Scope scope);
  Expr flow(const syntax::Expression& call);
  Expr apply(const syntax::Definition& function, const std::vector<Expr>& arguments, Place use);
  Expr operation(const syntax::Expression& operation, Scope scope);
  std::optional<std::string> text_of(const syntax::Expression& expression) const;
  std::vector<Expr> operands(const syntax::Expression& expression, Scope scope);

  const NamedValues& fixed_;
  Model& model_;
  const Source& source_;
  graph::Graph& graph_;
  std::map<std::string, Symbol> symbols_;
  std::map<std::pair<std::string, int>, const syntax::Equation*> initial_values_;
  std::map<Key, Expr> values_;
  std::vector<std::string> in_progress_;
  std::map<std::string, Expr> arguments_;  ///< Of the function being lowered.
  int depth_ = 0;
};

}  // namespace shoal
