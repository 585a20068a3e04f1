// A Status in each lane, held as a number so that it can be selected and stored like any other.
#pragma once

#include "kernels/arguments.hpp"
#include "kernels/lanes.hpp"

namespace shoal::kernel {

SHOAL_INLINE Real code(Status status) { return splat(static_cast<Scalar>(status)); }

}  // namespace shoal::kernel
