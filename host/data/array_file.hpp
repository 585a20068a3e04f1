// The files that `read` takes constant arrays from.
#pragma once

#include "host/model/model.hpp"

namespace shoal {

/// An ArrayReader for a file of bare numbers beside the model. Its text is kept in `model.files`.
std::vector<double> read_array(Model& model, const syntax::Name& file, const std::vector<int>& shape);

}  // namespace shoal
