// Splits a model's text into tokens, and joins lines that continue.
#pragma once

#include <string>
#include <vector>

#include "host/language/source.hpp"

namespace shoal {

struct Token {
  enum Kind { name, quoted_name, number, text, symbol, end_of_statement };

  Kind kind = end_of_statement;
  std::string spelling;
  Place place;

  bool is_name() const { return kind == name || kind == quoted_name; }
  /// Whether this is the symbol or the unquoted word.
  bool is(std::string_view word) const { return (kind == symbol || kind == name) && spelling == word; }
};

/// Each statement's tokens, ending in an end_of_statement. Reserved operator words are symbols.
std::vector<std::vector<Token>> tokenize(const Source& source);

}  // namespace shoal
