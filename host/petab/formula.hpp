// SBML's and PEtab's formulas, as text of the model language.
#pragma once

#include <functional>
#include <memory>
#include <string>

class ASTNode;
class Model;

namespace shoal::petab {

/// Gives the text that stands for a name. The empty name is the time.
using Symbols = std::function<std::string(const std::string&)>;

/// In backticks, so that no identifier can be taken for a keyword.
std::string backticked(const std::string& id);
std::string number_text(double value);

/// `where` begins the message of the InputError for anything that is not supported.
std::string translate(const ASTNode* formula, const Symbols& symbols, const std::string& where);
/// The same for a cell of a PEtab table, in which the model's names come before any built-in ones.
std::string translate(const std::string& cell, const ::Model& model, const Symbols& symbols,
                      const std::string& where);

}  // namespace shoal::petab
