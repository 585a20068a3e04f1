// Compiles kernel source for a GPU. This needs the toolkit, but no driver and no card.
#pragma once

#include <string>

namespace shoal {

struct Cubin {
  std::string image;
  std::string report;  ///< The assembler's account of each kernel's registers, stack and spills.
};

/// `architecture` is a compute capability such as 90.
Cubin compile_cubin(const std::string& source, int architecture);

/// What decides a cubin besides its source.
std::string cubin_identity(int architecture);

}  // namespace shoal
