// A lynx-hare gradient specialised by hand, which generated kernels are held against. Its source is not part
// of the project: SHOAL_YARDSTICK names the file.
#pragma once

namespace shoal {

/// Each point is 8 parameters in the order of the example, and each result the log-likelihood and then its
/// gradient. `count` is a multiple of 8. Returns the seconds that the kernel itself took.
double run_yardstick(const double* points, int count, double* results);

}  // namespace shoal
