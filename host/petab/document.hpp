// Reads a problem's SBML file, with its entities under the names that the tables give them.
#pragma once

#include <memory>

#include "host/petab/tables.hpp"

class SBMLDocument;

namespace shoal::petab {

/// It has a model, whose parameters are all global. Throws InputError if the file is not valid, or uses what
/// is not supported.
std::unique_ptr<SBMLDocument> read_document(const Tables& tables);

}  // namespace shoal::petab
