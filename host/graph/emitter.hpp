// Writes expressions as C++ statements over lanes. No text of the user's reaches the code.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "host/graph/graph.hpp"

namespace shoal::graph {

/// Writes the body of one function. Sums and arrays stay loops, and what does not vary within a loop is
/// computed before it.
class Emitter {
 public:
  /// `given` names the nodes that the function does not compute itself, and gives "" for the others.
  explicit Emitter(std::function<std::string(Expr)> given) : given_(std::move(given)) {}

  void assign(std::string_view target, Expr value);
  const std::string& code() const { return code_; }

 private:
  bool is_named(Expr x);
  std::string name_of(Expr root);
  void write(Expr x);
  void write_loop(Expr loop, const std::string& name);
  std::string subscript(Expr x) const;

  std::function<std::string(Expr)> given_;
  std::map<Expr, std::string> names_;
  std::string code_;
  int variables_ = 0;
};

}  // namespace shoal::graph
