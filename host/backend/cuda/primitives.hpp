// Reduce and sort on device memory, by Thrust. C linkage lets the tests' stand-in wrap them.
#pragma once

extern "C" {

double shoal_thrust_sum(const double* values, long long count);

/// Sorts `keys`, and fills `order` with where each came from.
void shoal_thrust_sort(double* keys, int* order, long long count);
}
