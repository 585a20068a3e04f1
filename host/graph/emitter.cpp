#include "host/graph/emitter.hpp"

#include <fmt/format.h>

#include <cmath>
#include <stdexcept>

namespace shoal::graph {
namespace {

bool is_loop(Expr x) { return x->op == Op::sum || x->op == Op::array; }

std::string literal_code(double value) {
  if (std::isnan(value)) return "not_a_number()";
  if (std::isinf(value)) return value > 0 ? "infinity()" : "(-infinity())";
  return fmt::format("splat({:.17e})", value);
}

}  // namespace

void Emitter::assign(std::string_view target, Expr value) {
  const std::string name = name_of(value);
  code_ += fmt::format("    {} = {};\n", target, name);
}

bool Emitter::is_named(Expr x) {
  if (names_.contains(x)) return true;
  const std::string name = x->op == Op::literal ? literal_code(*x->known) : given_(x);
  if (!name.empty()) names_[x] = name;
  return !name.empty();
}

std::string Emitter::name_of(Expr root) {
  for (const Expr x : reachable({root}, [&](Expr y) { return is_named(y) || is_loop(y); }))
    if (!is_named(x)) write(x);
  return names_.at(root);
}

void Emitter::write(Expr x) {
  const std::string name = fmt::format("v{}", variables_++);
  std::vector<std::string> operands;
  if (!is_loop(x))
    for (const Expr operand : x->operands) operands.push_back(names_.at(operand));

  if (is_loop(x)) {
    write_loop(x, name);
  } else if (x->op == Op::list) {
    code_ += fmt::format("    const Real {}[] = {{{}}};\n", name, fmt::join(operands, ", "));
  } else if (x->op == Op::element) {
    code_ += fmt::format("    const Real {} = {}[{}];\n", name, operands[0], subscript(x->operands[1]));
  } else {
    operands.resize(3);
    code_ +=
        fmt::format("    const Real {} = {};\n", name,
                    fmt::format(fmt::runtime(arithmetic(x->op).code), operands[0], operands[1], operands[2]));
  }
  names_[x] = name;
}

void Emitter::write_loop(Expr loop, const std::string& name) {
  const Expr index = loop->operands[0];
  const Expr body = loop->operands[1];
  for (const Expr fixed : frontier({body}, [&](Expr x) { return x->open_loops < index->open_loops; }))
    name_of(fixed);

  const auto outside = names_;
  const std::string counter = subscript(index);
  code_ += loop->op == Op::sum ? fmt::format("    Real {}{{}};\n", name)
                               : fmt::format("    Real {}[{}];\n", name, loop->extent);
  code_ += fmt::format("    for (int {0} = 0; {0} < {1}; ++{0}) {{\n", counter, index->extent);
  names_[index] = fmt::format("splat({})", counter);
  const std::string value = name_of(body);
  code_ += loop->op == Op::sum ? fmt::format("    {} += {};\n    }}\n", name, value)
                               : fmt::format("    {}[{}] = {};\n    }}\n", name, counter, value);
  names_ = outside;
}

/// Subscripts are the same in every lane, so they are written in integers.
std::string Emitter::subscript(Expr x) const {
  if (x->known) return fmt::format("({})", static_cast<long>(*x->known));
  if (x->op == Op::index) return fmt::format("i{}", x->number);
  if (x->op != Op::add && x->op != Op::subtract && x->op != Op::multiply)
    throw std::logic_error("a subscript must be a polynomial in loop indices");
  return "(" +
         fmt::format(fmt::runtime(arithmetic(x->op).code), subscript(x->operands[0]),
                     subscript(x->operands[1])) +
         ")";
}

}  // namespace shoal::graph
