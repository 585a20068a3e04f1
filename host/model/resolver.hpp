// Gives names their meaning. Statements come in any order, so each name is lowered when it is first used.
//
// An array's elements are symbols of their own, with names such as "S[3]". A parameter for each value of a
// column is one symbol for them all, whose slot each segment of the data fills.
#pragma once

#include <functional>
#include <map>

#include "host/model/model.hpp"

namespace shoal {

class Resolver {
 public:
  /// Outside an observation's distribution, a name is a column unless it is defined from data alone.
  enum class Scope { model, data };

  /// Declares every name of `written`, and makes room in `model` for its parameters and states.
  Resolver(const syntax::Model& written, const NamedValues& fixed, const ArrayReader& read, Model& model);

  /// Fills in the parameters, reports and states.
  void complete();

  Expr lower(const syntax::Expression& expression, Scope scope = Scope::model);
  Law law(const syntax::Expression& call);
  /// An expression as equations and events use it: a column that is not interpolated stands for its one
  /// value.
  Expr for_equations(Expr x) const;

  /// Calls `visit` with the number of each state that `name[subscripts]` picks or, with `order` 1, of its
  /// velocity. The subscripts' counters have their values meanwhile.
  void each_state(const syntax::Name& name, const std::vector<syntax::Expression>& subscripts, int order,
                  const std::function<void(int)>& visit);

 private:
  static constexpr std::size_t largest_graph = 1000000;

  using Bindings = std::map<std::string, Expr>;

  /// One element of what a statement declares.
  struct Cell {
    std::vector<int> at;     ///< Its subscripts, without the columns.
    std::vector<int> first;  ///< Those of the statement's first element, and how many it has along each.
    std::vector<int> shape;
    Bindings counters;
    std::optional<int> grouping;
  };

  struct Symbol {
    Place place;
    const syntax::Prior* prior = nullptr;
    const syntax::Definition* definition = nullptr;
    const syntax::Equation* equation = nullptr;
    const syntax::Network* network = nullptr;
    const syntax::Expression* body = nullptr;  ///< Of a definition, unless it has a `value`.
    std::optional<double> value;
    syntax::Interpolation interpolation = syntax::Interpolation::none;
    int number = 0;  ///< Of the slot or the first state.
    int id = 0;
    std::string stem;  ///< The name without its subscripts.
    Cell cell;
  };

  struct Array {
    Place place;
    std::vector<int> shape;  ///< The largest subscripts.
    std::optional<int> grouping;
  };

  using Key = std::pair<std::string, std::vector<Expr>>;

  // declarations.cpp
  Symbol& declare(const syntax::Name& name, const Cell& cell);
  void declare_all(const syntax::Model& written, bool has_subscripts, const ArrayReader& read);
  void declare_definition(const syntax::Definition& definition, const ArrayReader& read);
  void number_symbols();
  void declare_initial_values(const syntax::Model& written);
  void check_fixed_names() const;
  std::vector<Cell> cells(const std::vector<syntax::Expression>& subscripts);
  int whole_number(const syntax::Expression& expression);
  std::optional<double> fixed_value(const std::string& name) const;
  /// The names of a statement's symbols of one kind, in the order written.
  std::vector<std::string> declared(const std::function<bool(const Symbol&)>& test) const;
  Element element_of(const Symbol& symbol) const;

  // elements.cpp
  Expr element(const syntax::Expression& use, const std::function<Expr(const syntax::Name&)>& pick);
  /// `at(k)`, for the k from 1 to `extent` that a subscript gives.
  Expr picked(const syntax::Expression& written, int extent, const std::function<Expr(int)>& at);
  Expr whole_array(const syntax::Name& name);
  Expr sum(const syntax::Expression& expression, Scope scope);
  std::vector<Expr> all_elements(const syntax::Expression& expression, const std::vector<int>& shape);

  // networks.cpp
  void declare_network(const syntax::Network& network);
  std::vector<Expr> network(const syntax::Expression& call, Scope scope);
  Expr network_output(const syntax::Expression& call, const syntax::Expression* subscript, Scope scope);

  // priors.cpp
  Expr parameter(const std::string& name, const Symbol& symbol);
  Law lkj(const Symbol& symbol);
  Law multinormal(const Symbol& symbol);
  Expr multiplier_of(const Symbol& symbol);

  // resolver.cpp
  const Symbol* find(const std::string& name) const;
  [[noreturn]] void unknown(const syntax::Name& name) const;
  [[noreturn]] void too_large(Place place) const;
  /// Computes a value once, within `cell`, and reports a definition that depends on itself.
  Expr remembered(const Key& key, Place use, const Cell& cell, const std::function<Expr()>& compute);
  Expr value_of(const syntax::Name& name);
  Expr constant(const Symbol& symbol, double value);
  Expr definition(const std::string& name, const Symbol& symbol);
  void add_report(const std::string& name, const Symbol& symbol);
  Expr name(const syntax::Name& name, Scope scope);
  Expr column(const syntax::Name& name, const std::optional<std::string>& text = {});
  Expr derivative(const syntax::Name& name);
  Expr highest_derivative(const syntax::Name& name);
  Expr initial_value(const syntax::Name& name, int order);
  Expr call(const syntax::Expression& call, Scope scope);
  Expr flow(const syntax::Expression& call);
  Expr apply(const syntax::Definition& function, const std::vector<Expr>& arguments, Place use);
  Expr operation(const syntax::Expression& operation, Scope scope);
  std::optional<std::string> text_of(const syntax::Expression& expression) const;
  std::vector<Expr> operands(const syntax::Expression& expression, Scope scope);

  const syntax::Model& written_;
  const NamedValues& fixed_;
  Model& model_;
  const Source& source_;
  graph::Graph& graph_;
  std::map<std::string, Symbol> symbols_;
  std::map<std::string, Array> arrays_;
  std::map<std::pair<std::string, int>, std::pair<const syntax::Equation*, Cell>> initial_values_;
  std::map<Key, Expr> values_;
  std::map<Key, std::vector<Expr>> network_outputs_;
  std::vector<std::string> in_progress_;
  Cell cell_;  ///< Being lowered. Its counters include the arguments of a function.
  int depth_ = 0;
  std::size_t lowered_ = 0;
  bool is_declaring_ = true;
};

/// "name[1,2]", or the name itself.
std::string subscripted(const std::string& name, const std::vector<int>& at);

}  // namespace shoal
