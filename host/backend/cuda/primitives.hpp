// Reduce and sort on device memory, by Thrust. C linkage lets the tests' stand-in wrap them.
#pragma once

extern "C" {

/// The sum of the first `count` values of each of `rows` rows.
void shoal_thrust_sums(const double* values, long long stride, long long count, double* sums, long long rows);

/// Sorts each run of `length` values. `runs` is room for as many numbers as there are values.
void shoal_thrust_sort_runs(double* values, int* runs, long long count, long long length);

/// Sorts `keys`, and fills `order` with where each came from.
void shoal_thrust_sort(double* keys, int* order, long long count);
}
